//! Checking a solver's views, and running it.

use manymat_device::Buffer;

use crate::plan::lapack::{Call, Problem, Program};
use crate::problem::lapack::{Operands, Reporter, Role, Slots, Solver};
use crate::reference::host;
use crate::runtime::workspace;
use crate::view::{Axes, Axis};
use crate::{Any, Error, Queue, Result, View, c64};

/// A routine on views whose shapes and types fit together.
pub(crate) struct Checked<'a> {
    pub(super) solver: Solver,
    pub(super) views: Slots<View<'a, Any>>,
    /// With A in the place of those that are absent.
    all_views: [View<'a, Any>; 4],
    pub(super) roles: Slots<Role>,
    pub(super) batch: Axes<4>,
}

impl<'a> Checked<'a> {
    pub(crate) fn new(
        solver: Solver,
        Operands { a, all: views }: Operands<View<'a, Any>>,
    ) -> Result<Self> {
        let roles =
            solver.check(views.map(|view| view.map(|view| (view.matrix_shape(), view.dtype()))))?;
        let names = roles.map(|role| role.map_or("a", |role| role.name));
        let mut outputs = (0..4).filter(|&slot| roles[slot].is_some_and(|role| role.is_written));
        let (all_views, lead) = (views.map(|view| view.unwrap_or(a)), outputs.next().unwrap_or(0));
        let batch = View::broadcast(names, all_views.each_ref(), lead)?;
        // Items would overwrite each other in an output that is broadcast.
        if let Some(slot) = outputs.find(|&slot| all_views[slot].count() != Axis::count(&batch)) {
            let requirement = format!("must have a matrix for each of `{}`", names[lead]);
            return Err(Error::shape(names[slot], &all_views[slot].layout().shape(), requirement));
        }
        Ok(Self { solver, views, all_views, roles, batch })
    }

    pub(crate) fn count(&self) -> usize {
        Axis::count(&self.batch)
    }

    pub(crate) fn reporter(&self) -> Reporter {
        let [m, n] = self.all_views[0].matrix_shape();
        Reporter { solver: self.solver, order: Some(m.min(n)) }
    }

    pub(super) fn has_nothing_to_write(&self, status: Option<&Buffer>) -> bool {
        let is_filled = |(role, view): (&Option<Role>, &View<'_, Any>)| {
            role.is_some_and(|role| role.is_written) && !view.layout().is_empty()
        };
        self.count() == 0
            || (status.is_none() && !self.roles.iter().zip(&self.all_views).any(is_filled))
    }

    /// α as the kernels are to see it, if `queue` can take the operands.
    pub(crate) fn check(&self, queue: &Queue, alpha: c64) -> Result<c64> {
        let mut operands =
            self.roles.iter().zip(&self.views).filter_map(|(role, view)| role.zip(*view));
        operands.try_for_each(|(role, view)| queue.check_operand(role.name, &view))?;
        self.all_views[0].dtype().scalar_from("alpha", alpha)
    }

    pub(super) fn run(
        &self,
        queue: &Queue,
        (program, mut call): (&Program, Call<'a>),
        alpha: c64,
        status: Option<&'a Buffer>,
        workspace: Option<&Buffer>,
    ) -> Result<()> {
        if queue.is_on_host() {
            return self.run_on_host(alpha, status);
        }
        call.report_to(status);
        program.launch(queue, &call, alpha, workspace)
    }

    pub(crate) fn run_on_host(&self, alpha: c64, status: Option<&Buffer>) -> Result<()> {
        let (routine, views) = ((self.solver, &self.roles), self.all_views.each_ref());
        host::solve(routine, alpha, views, &self.batch, status.zip(Some(0)))
    }

    /// A one-line call. A `status` has an element for each item.
    pub(crate) fn call(&self, queue: &Queue, alpha: c64, status: Option<&'a Buffer>) -> Result<()> {
        let (alpha, count) = (self.check(queue, alpha)?, self.count());
        if self.has_nothing_to_write(status) {
            return Ok(());
        }
        let call = Call::new(&self.views, &self.batch);
        let problem = Problem::new(self.solver, &self.views, &call);
        let request = queue.request_for(problem.bytes().saturating_mul(count), problem.terms());
        let program = problem.prepare(queue.device(), request)?;
        let workspace = workspace::from_pool(queue, program.workspace_bytes(count))?;
        self.run(queue, (&program, call), alpha, status, workspace.as_ref())
    }
}
