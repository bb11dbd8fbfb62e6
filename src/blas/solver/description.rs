//! A solver described ahead, and its plan.

use std::sync::Arc;

use manymat_device::Buffer;

use super::Checked;
use crate::blas::plan::{Plan, Planned};
use crate::plan::Hardware;
use crate::plan::Request;
use crate::plan::lapack::{Call, Problem, Program};
use crate::problem::lapack::{Operands, Reporter, Solver};
use crate::view::{Axes, Axis};
use crate::{Any, Error, Implementation, Queue, Result, View, c64};

/// The layout of a routine's operands.
#[derive(Clone, Debug)]
pub(crate) struct Description {
    solver: Solver,
    problem: Problem,
    batch: Axes<4>,
    count: usize,
}

impl Description {
    pub(crate) fn new(checked: Checked<'_>) -> Self {
        let (count, Checked { solver, views, mut batch, .. }) = (checked.count(), checked);
        // The first axis would drop out at length one.
        if let Some(first) = batch.last_mut() {
            first.len = first.len.max(2);
        }
        let problem = Problem::new(solver, &views, &Call::new(&views, &batch));
        Self { solver, problem: problem.usually(count), batch, count }
    }

    pub(crate) fn implementations(
        &self,
        queue: &Queue,
        request: Request,
    ) -> Result<Vec<Implementation>> {
        queue.device().check_supports(self.problem.dtype())?;
        Ok(self.problem.implementations(queue.device().hardware(), request))
    }

    pub(crate) fn plan<D>(&self, queue: &Queue, request: Request) -> Result<Plan<D>> {
        queue.device().check_supports(self.problem.dtype())?;
        let program = self.problem.prepare(queue.device(), request)?;
        let bytes = program.workspace_bytes(self.count);
        Plan::new(
            queue,
            Planned::Solver(PlannedSolver { description: self.clone(), program }.into()),
            bytes,
        )
    }

    /// Refuses batch axes that differ in more than the length of the first.
    fn check_batch(&self, given: &Checked<'_>) -> Result<()> {
        let is_same = |(index, (given_axis, own)): (usize, (&Axis<4>, &Axis<4>))| {
            (given_axis.len == own.len || index + 1 == self.batch.len())
                && (given_axis.len <= 1 || given_axis.strides == own.strides)
        };
        if given.batch.len() == self.batch.len()
            && given.batch.iter().zip(&self.batch).enumerate().all(is_same)
        {
            return Ok(());
        }
        Err(Error::PlanMismatch {
            difference: "the batch axes have other lengths or strides".into(),
        })
    }
}

pub(in crate::blas) struct PlannedSolver {
    description: Description,
    program: Arc<Program>,
}

impl PlannedSolver {
    pub(in crate::blas) fn implementation(&self) -> &Implementation {
        &self.program.implementation
    }

    pub(in crate::blas) fn explain(&self, device: &Hardware) -> String {
        let (problem, taken) = (&self.description.problem, self.implementation());
        let mut others = problem.implementations(device, Request::default());
        others.retain(|other| other.path() != taken.path());
        let others = itertools::Itertools::unique_by(others.iter(), |other| other.path());
        others.fold(format!("{problem}, on {device}\n{taken}"), |text, other| {
            format!("{text}\n  not {other}")
        })
    }
}

impl<D> Plan<D> {
    /// Runs the plan of a solver. `status` gives the memory for so many items.
    pub(crate) fn run_solver<'a>(
        &self,
        queue: &Queue,
        alpha: c64,
        operands: Operands<View<'a, Any>>,
        status: impl FnOnce(Reporter, usize) -> Result<Option<&'a Buffer>>,
    ) -> Result<()> {
        let Planned::Solver(planned) = self.planned_on(queue)? else {
            unreachable!("only the descriptions of solvers run this")
        };
        let PlannedSolver { description, program } = &**planned;
        let given = Checked::new(description.solver, operands)?;
        let mut call = Call::new(&given.views, &given.batch);
        description.problem.admit(
            &Problem::new(given.solver, &given.views, &call),
            &mut call,
            &given.roles,
        )?;
        description.check_batch(&given)?;
        let alpha = given.check(queue, alpha)?;
        let status = status(given.reporter(), given.count())?;
        if given.has_nothing_to_write(status) {
            return Ok(());
        }
        self.workspace.with(|workspace| given.run(queue, (program, call), alpha, status, workspace))
    }
}
