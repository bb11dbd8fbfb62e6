//! Lowers tasks to the steps of a schedule.

use super::block::Block;
use super::choose::{self, Algorithm};
use super::task::{Auxiliary, Factors, ONE, Routine, Task};
use super::teams::{Placement, Teams};
use crate::plan::blas::Product;
use crate::plan::schedule::{Nested, Schedule, Word};
use crate::plan::{Hardware, Problem, Request};
use crate::problem::blas::Level3;
use crate::problem::call::{Operand, Slot};
use crate::view::Axis;
use crate::{DType, Diag, Uplo};

/// Adds tasks and products to a schedule whose first scalar is α.
pub(in crate::plan) struct Lowering<'a> {
    pub(in crate::plan) device: &'a Hardware,
    pub(in crate::plan) schedule: &'a mut Schedule,
    /// Whether the next tasks take the generic kernels.
    pub(in crate::plan) is_generic: bool,
    /// The request for the next products, and the number of items that they are tiled for.
    pub(in crate::plan) product_request: Request,
    pub(in crate::plan) usual_count: usize,
}

impl<'a> Lowering<'a> {
    pub(in crate::plan) fn new(
        device: &'a Hardware,
        schedule: &'a mut Schedule,
        usual_count: usize,
    ) -> Self {
        let product_request = Request::default();
        Self { device, schedule, is_generic: false, product_request, usual_count }
    }

    /// Allocates `block` in the workspace, unless it is in global memory already.
    pub(in crate::plan) fn allocate(&mut self, block: Block) -> Block {
        let (dtype, len) = (block.form.dtype, block.form.item_stride.unsigned_abs());
        Block { slot: block.slot.or_else(|| Some(self.schedule.temporary(dtype, len))), ..block }
    }

    /// Allocates a column-major matrix for each item in the workspace.
    pub(super) fn temporary(&mut self, dtype: DType, shape: [usize; 2]) -> Block {
        self.allocate(Block::scratch(dtype, shape))
    }

    /// Adds `task` by the algorithm that suits it best.
    pub(in crate::plan) fn add(&mut self, task: Task) {
        match self.is_generic {
            true => self.add_generic(task),
            false => self.add_by(task, choose::algorithms(&task, self.device)[0]),
        }
    }

    pub(super) fn add_generic(&mut self, task: Task) {
        self.add_by(task, Algorithm::Kernel(choose::generic(&task, self.device)));
    }

    pub(super) fn add_by(&mut self, task: Task, algorithm: Algorithm) {
        if let Some(b) = task.b.filter(|_| task.b_is_identity) {
            self.set_diagonal(ONE, if b.is_col_major() { b } else { b.t() });
        }
        let task = Task { b_is_identity: false, ..task };
        match algorithm {
            Algorithm::Kernel(teams) => self.launch_in_panels(task, teams),
            _ if task.is_out_of_place() => {
                let task = self.copied(task);
                self.add_by(task, algorithm);
            }
            Algorithm::Blocked => self.blocked(task),
            Algorithm::Tiny(teams) => self.launch(choose::as_tiny(&task), teams, 1),
            Algorithm::Logged(teams) => self.logged(task, teams),
            Algorithm::Banded => self.banded(task),
            Algorithm::LeastSquares => self.least_squares(task),
            Algorithm::FactorThenSolve => {
                // The solve finds the factor's status again, and adds that of the solution.
                let Task { routine, a, b, list, status, .. } = task;
                let factors = if routine == Routine::Lu { Factors::Lu } else { Factors::Cholesky };
                self.add(Task { b: None, status: None, ..task });
                self.add(Task { b, list, status, ..Task::new(Routine::Solve(factors), a) });
            }
        }
    }

    /// Copies the inputs of an out-of-place task to its outputs, and returns the task that works on those in place.
    fn copied(&mut self, task: Task) -> Task {
        let [c, list, scratch] = [task.c, task.list, task.scratch.filter(|_| task.b.is_some())]
            .map(|block| block.map(|block| self.allocate(block)));
        let a = scratch.or(c).unwrap_or(task.a);
        let triangle = (task.routine == Routine::Cholesky).then_some((Uplo::Lower, Diag::NonUnit));
        self.add(Task::copy(task.a, triangle, a));
        if let Some((b, x)) = task.b.zip(c) {
            self.add(Task::copy(b, None, x));
        }
        Task { a, b: task.b.and(c), list, ..task.in_place() }
    }

    pub(super) fn launch_in_panels(&mut self, task: Task, teams: Teams) {
        let Some(panel) = teams.panel else { return self.launch(task, teams, 1) };
        // A status depends on all panels, so it takes a step of its own.
        let (whole, panelled) = (task.nrhs() / panel, Task { status: None, ..task });
        self.launch(panelled.with_rhs_cols(0..panel), teams, whole);
        if whole * panel < task.nrhs() {
            self.launch(panelled.with_rhs_cols(whole * panel..task.nrhs()), teams, 1);
        }
        if task.status.is_some() {
            self.add(Task { routine: Routine::Auxiliary(Auxiliary::Status), ..task });
        }
    }

    /// Adds one kernel, which repeats `task` for this number of `panels` of B.
    pub(super) fn launch(&mut self, mut task: Task, teams: Teams, panels: usize) {
        if !teams.is_staged {
            [task.b, task.list, task.scratch] = [task.b, task.list, task.scratch]
                .map(|block| block.map(|block| self.allocate(block)));
        }
        // Planning again with spare registers changes the choice only for kernels that hold their matrices in them.
        let (source, avoids_spills) =
            (teams.source(&task, self.device), teams.placement == Placement::Registers);
        self.schedule.launch(source, avoids_spills, move |chunk, launcher| {
            task.launch(chunk, launcher, teams.per_group, panels)
        });
    }

    /// Adds a level-3 routine, such as C = α·A·B + β·C. All three blocks are in global memory.
    pub(in crate::plan) fn update(
        &mut self,
        routine: Level3,
        alpha: Word,
        [a, b]: [Block; 2],
        beta: Word,
        c: Block,
    ) {
        if c.shape().contains(&0) {
            return;
        }
        let (blocks, request) = ([a, b, c], self.product_request);
        let items =
            Axis { len: self.usual_count, strides: blocks.map(|block| block.form.item_stride) };
        let product = Product::of(routine, blocks.map(|block| block.matrices()), &[items]);
        let operand = |Block { slot, form, offset }| {
            let operand = Operand::new("block", slot.unwrap_or(Slot::Workspace), form.dtype);
            Operand { offset: offset as usize, ..operand.with_strides([form.item_stride]) }
        };
        self.schedule.nest(Nested {
            compile: Box::new(move |queue| {
                Ok(Problem::from(product).prepare(queue, request)?.executable.clone())
            }),
            operands: blocks.map(operand).into(),
            scalars: vec![alpha, beta],
            usual_count: product.usual_count(),
        });
    }

    /// B = α·I.
    pub(in crate::plan) fn set_diagonal(&mut self, alpha: Word, b: Block) {
        self.add(Task { alpha, ..Task::on(Routine::Auxiliary(Auxiliary::Diagonal), b, b) });
    }
}
