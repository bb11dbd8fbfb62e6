//! Planning for factorisations and solves. A small problem runs as one kernel. A large one is split into small tasks,
//! with matrix products between them.

mod banded;
mod block;
mod blocked;
mod choose;
mod cost;
mod launch;
mod least_squares;
mod local_layout;
mod lower;
pub(super) mod padded;
mod problem;
mod rescale;
mod task;
mod teams;
#[cfg(test)]
mod tests;

pub(super) use block::Block;
pub(super) use lower::Lowering;
pub(super) use problem::Form;
pub(crate) use problem::{Problem, call_axes};
pub(super) use task::{Auxiliary, Factors, Routine, Rule, Task};

use self::choose::Algorithm;
use self::problem::STATUS;
use super::lifecycle::{Candidate, Candidates, Family};
use super::schedule::{Schedule, Word};
use super::{Hardware, Implementation, Policy, Request};
use crate::problem::lapack::Solver;
use crate::reference::batch::{self, Matrices};
use crate::{DType, Result};

impl Family for Problem {
    fn dtype(&self) -> DType {
        self.dtype
    }

    fn candidates<'a>(
        &'a self,
        hardware: &'a Hardware,
        request: Request,
    ) -> Result<Candidates<'a>> {
        let (task, is_generic) = (Task::of(self), request.policy == Policy::Generic);
        let algorithms = match self.solver {
            Solver::Gels | Solver::Gelsd => vec![Algorithm::LeastSquares],
            _ if is_generic => vec![Algorithm::Kernel(choose::generic(&task, hardware))],
            _ => choose::algorithms(&task, hardware),
        };
        Ok(Box::new(algorithms.into_iter().map(move |algorithm| {
            Candidate::new(Implementation::new(algorithm.path(), algorithm), move |schedule| {
                let mut lowering = Lowering::new(hardware, schedule, self.usual_count);
                lowering.is_generic = is_generic;
                lowering.add_by(task, algorithm);
                Ok(())
            })
        })))
    }

    fn lower_to_reference(&self, schedule: &mut Schedule) {
        let Self { solver, dtype, forms, .. } = *self;
        schedule.on_host(move |chunk| {
            let call = &chunk.call;
            let operands = std::array::from_fn(|slot| {
                forms[slot].map(|form| Matrices::of(call, slot, form.axes, form.conjugate))
            });
            let status = call.operands[STATUS].is_written.then(|| Matrices::scalars(call, STATUS));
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
        matches!(self.solver, Solver::Heev(_) | Solver::Gesvd)
    }
}
