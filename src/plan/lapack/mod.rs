//! Planning for factorisations and solves. A small problem runs as one kernel. A large one is split into small tasks,
//! with matrix products between them.

mod auxiliary;
mod banded;
mod block;
mod blocked;
mod choose;
mod compound;
mod cost;
mod divide_and_conquer;
mod formula;
mod launch;
mod least_squares;
mod local_layout;
mod logged;
mod lower;
pub(super) mod padded;
mod problem;
mod rescale;
mod routine;
mod size_class;
mod sliding;
mod tall;
mod task;
mod teams;
#[cfg(test)]
mod tests;
mod unblocked;

pub(super) use block::Block;
pub(super) use lower::{Kernels, Lowering};
use manymat_device::InstructionSet;
pub(super) use problem::Form;
pub(crate) use problem::{Problem, call_axes};
pub(super) use routine::{Factors, Routine, Rule};
pub(super) use task::Task;

use self::choose::Algorithm;
use super::lifecycle::{Candidate, Candidates, Family};
use super::schedule::{Schedule, Word};
use super::{Hardware, Implementation, Request};
use crate::problem::formula::Formula;
use crate::problem::lapack::Solver;
use crate::reference::batch;
use crate::{DType, Result, cpu};

impl Family for Problem {
    fn dtype(&self) -> DType {
        self.dtype
    }

    fn candidates<'a>(
        &'a self,
        hardware: &'a Hardware,
        request: Request,
    ) -> Result<Candidates<'a>> {
        let (task, kernels) = (Task::of(self), Kernels::from(request.policy));
        let algorithms = match self.solver {
            Solver::Gels | Solver::Gelsd => vec![Algorithm::LeastSquares],
            _ if kernels == Kernels::Exact => choose::algorithms(&task, hardware),
            _ => vec![kernels.algorithm(&task, hardware)],
        };
        Ok(Box::new(algorithms.into_iter().map(move |algorithm| {
            Candidate::new(Implementation::new(algorithm.path(), algorithm), move |schedule| {
                let mut lowering = Lowering::new(hardware, schedule, self.usual_count);
                lowering.kernels = kernels;
                lowering.add_by(task, algorithm);
                Ok(())
            })
        })))
    }

    fn delegated(&self, hardware: &Hardware, request: Request) -> Result<Option<Candidates<'_>>> {
        let Solver::Formula(formula) = self.solver else { return Ok(None) };
        formula::Program::new(formula, self)?.candidates(hardware, request).map(Some)
    }

    fn host_candidates(&self, set: InstructionSet) -> Candidates<'_> {
        let problem @ Self { solver, dtype, .. } = *self;
        let [a, b] = self.shapes();
        let blockings = cpu::solver::cost(solver, dtype, a, b).blockings(set, dtype);
        Candidate::on_host(blockings, move |blocking, chunk| {
            let (operands, status) = problem.on_host(&chunk.call);
            let routine = cpu::solver::Routine { solver, dtype, alpha: Word::ALPHA.value(chunk) };
            routine.run(blocking, &operands, status.as_ref())
        })
    }

    fn lower_to_reference(&self, schedule: &mut Schedule) {
        let problem @ Self { solver, dtype, .. } = *self;
        schedule.on_host(move |chunk| {
            let (operands, status) = problem.on_host(&chunk.call);
            batch::solve((solver, dtype), Word::ALPHA.value(chunk), &operands, status.as_ref())
        });
    }

    fn key(&self, _: Request) -> String {
        let operands = self.forms.iter().flatten().map(|form| {
            format!("; {form}, item stride {}, aligned {}", form.item_stride, form.alignment)
        });
        let Self { solver, usual_count, .. } = self;
        format!("solver {solver:?}, count {usual_count}{}", String::from_iter(operands))
    }

    fn has_arbitrary_signs(&self) -> bool {
        matches!(
            self.solver,
            Solver::Heev(_)
                | Solver::Gesvd
                | Solver::Gees
                | Solver::Geev
                | Solver::Formula(Formula::Hegv(_))
        )
    }
}
