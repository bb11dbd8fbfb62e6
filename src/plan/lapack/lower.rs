//! Lowers tasks to the steps of a schedule.

use super::block::Block;
use super::choose::{self, Algorithm, BLOCK};
use super::launch::{Parts, WHOLE};
use super::routine::Routine;
use super::size_class::{self, DIAGONAL_BLOCK};
use super::task::{ONE, Task, ZERO};
use super::teams::{Placement, Teams};
use super::unblocked::Unblocked;
use super::{cost, sliding};
use crate::plan::blas::Product;
use crate::plan::schedule::{Load, Nested, Schedule, Word};
use crate::plan::{Family, Hardware, Policy, Request};
use crate::problem::blas::Level3;
use crate::problem::call::{Operand, Slot};
use crate::problem::lapack::{B, C};
use crate::view::Axis;
use crate::{DType, Diag, Precision, Uplo};

/// The side of the smallest tile that a size class of products has.
const MIN_TILE_SIDE: usize = 16;

/// How much the kernels of a task are specialised.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::plan) enum Kernels {
    Generic,
    /// The few size classes that all large blocked solvers share. Diagonal blocks and panels have up to so many columns.
    Blocks(usize),
    SizeClass,
    Exact,
}

impl Kernels {
    /// The algorithm that suits `task` best.
    pub(super) fn algorithm(self, task: &Task, device: &Hardware) -> Algorithm {
        let generic = || Algorithm::Kernel(self.generic_teams(task, device));
        match self {
            _ if matches!(task.routine, Routine::Auxiliary(_)) => generic(),
            _ if task.routine == Routine::Unblocked(Unblocked::Eigenpairs) => Algorithm::Eigenpairs,
            Self::Generic if task.is_compound() => Algorithm::InSteps,
            Self::Generic => generic(),
            Self::Blocks(width) => {
                size_class::block_algorithm(task, width, device).unwrap_or_else(generic)
            }
            Self::SizeClass => size_class::algorithm(task, device),
            Self::Exact => choose::algorithms(task, device)[0],
        }
    }

    /// The teams for a task that works in global memory. The blocks of a large solver all get the same, so that they
    /// share kernels.
    pub(super) fn generic_teams(self, task: &Task, device: &Hardware) -> Teams {
        match self {
            Self::Blocks(_) => choose::generic_for(usize::MAX, task, device),
            _ => choose::generic(task, device),
        }
    }
}

impl From<Policy> for Kernels {
    fn from(policy: Policy) -> Self {
        match policy {
            Policy::Generic => Self::Generic,
            Policy::SizeClass => Self::SizeClass,
            _ => Self::Exact,
        }
    }
}

/// Adds tasks and products to a schedule whose first scalar is α.
pub(in crate::plan) struct Lowering<'a> {
    pub(in crate::plan) device: &'a Hardware,
    pub(in crate::plan) schedule: &'a mut Schedule,
    /// The kernels of the next tasks and products.
    pub(in crate::plan) kernels: Kernels,
    /// The precision of the next products, and the number of items that they are tiled for.
    pub(in crate::plan) precision: Precision,
    pub(in crate::plan) usual_count: usize,
}

impl<'a> Lowering<'a> {
    pub(in crate::plan) fn new(
        device: &'a Hardware,
        schedule: &'a mut Schedule,
        usual_count: usize,
    ) -> Self {
        Self { device, schedule, kernels: Kernels::Exact, precision: Precision::Full, usual_count }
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

    /// The same, but row-major if `like` is.
    pub(super) fn temporary_like(&mut self, like: Block, [rows, cols]: [usize; 2]) -> Block {
        match like.is_col_major() || like.cols() == 1 {
            true => self.temporary(like.form.dtype, [rows, cols]),
            false => self.temporary(like.form.dtype, [cols, rows]).t(),
        }
    }

    /// Adds `task` by the algorithm that suits it best.
    pub(in crate::plan) fn add(&mut self, task: Task) {
        self.add_by(task, self.kernels.algorithm(&task, self.device));
    }

    pub(super) fn add_generic(&mut self, task: Task) {
        self.add_by(task, Algorithm::Kernel(self.kernels.generic_teams(&task, self.device)));
    }

    pub(super) fn add_by(&mut self, task: Task, algorithm: Algorithm) {
        // A kernel that stages the whole of B makes the identity in local memory.
        let makes_identity = matches!(task.routine, Routine::Solve(_))
            && matches!(algorithm, Algorithm::Kernel(teams) if teams.is_staged && teams.panel.is_none());
        if let Some(b) = task.b.filter(|_| task.b_is_identity && !makes_identity) {
            self.set_diagonal(ONE, b);
        }
        let task = Task { b_is_identity: task.b_is_identity && makes_identity, ..task };
        match algorithm {
            _ if matches!(task.routine, Routine::Auxiliary(_)) => self.elementwise(task),
            Algorithm::Kernel(teams)
                if matches!(task.routine, Routine::Unblocked(Unblocked::Tridiagonal { .. })) =>
            {
                let task = sliding::with_checkpoints(task, &teams);
                let scratch = task.scratch.map(|block| self.allocate(block));
                self.launch(Task { scratch, ..task }, teams);
            }
            Algorithm::Kernel(teams) => self.launch_in_panels(task, teams),
            Algorithm::FactorThenSolve => self.factor_then_solve(task),
            _ if task.is_out_of_place() => {
                let task = self.copied(task);
                self.add_by(task, algorithm);
            }
            Algorithm::Blocked => self.blocked(task),
            Algorithm::Tiny(teams) => self.launch(choose::as_tiny(&task), teams),
            Algorithm::Logged(teams) => self.logged(task, teams),
            Algorithm::Tsqr(tsqr) => self.tsqr(task.a, task.list.unwrap_or(task.a), tsqr),
            Algorithm::QrThenSvd => self.qr_then_svd(task),
            Algorithm::DivideAndConquer => self.divide_and_conquer(task),
            Algorithm::Banded => self.banded(task),
            Algorithm::LeastSquares => self.least_squares(task),
            Algorithm::InSteps => self.in_steps(task),
            Algorithm::Eigenpairs => self.eigenpairs(task),
        }
    }

    /// Copies the input of an out-of-place task to its output, and returns the task that works on that in place.
    fn copied(&mut self, task: Task) -> Task {
        let (Some(c), in_place) = (task.c, task.in_place()) else { return task };
        let triangle = (task.routine == Routine::Cholesky).then_some((Uplo::Lower, Diag::NonUnit));
        self.add(Task::copy(task.b.unwrap_or(task.a), triangle, c));
        if task.b.is_some() { Task { b: Some(c), ..in_place } } else { Task { a: c, ..in_place } }
    }

    pub(super) fn launch_in_panels(&mut self, task: Task, teams: Teams) {
        let Some((panel, b)) = teams.panel.zip(task.b) else { return self.launch(task, teams) };
        // A status depends on all panels, so it takes a step of its own.
        let (whole, panelled) = (b.cols() / panel, Task { status: None, ..task });
        if teams.class.is_some() && matches!(task.routine, Routine::Solve(_)) && task.c.is_none() {
            // This kernel shortens the last panel by itself, which saves a launch.
            self.launch(Task { slices: b.cols().div_ceil(panel), ..panelled }, teams);
        } else {
            let mut parts = Parts { len: whole, ..WHOLE };
            let apart = |block: Block| block.form.axes[1].stride().wrapping_mul(panel as isize);
            [parts.strides[B], parts.strides[C]] =
                [task.b, task.c.filter(|_| task.is_out_of_place())].map(|it| it.map_or(0, apart));
            self.launch_parts(panelled.with_rhs_cols(0..panel), teams, parts);
            if whole * panel < b.cols() {
                self.launch(panelled.with_rhs_cols(whole * panel..b.cols()), teams);
            }
        }
        if task.status.is_some() {
            self.conclude(Task { b: task.c.or(task.b), ..task });
        }
    }

    /// Adds one kernel.
    pub(super) fn launch(&mut self, task: Task, teams: Teams) {
        self.launch_parts(task, teams, WHOLE);
    }

    /// Adds one kernel, which repeats `task` for each of `parts`.
    pub(super) fn launch_parts(&mut self, mut task: Task, teams: Teams, parts: Parts) {
        if !teams.is_staged {
            [task.b, task.c, task.list, task.scratch] = [task.b, task.c, task.list, task.scratch]
                .map(|block| block.map(|block| self.allocate(block)));
        }
        if !self.schedule.scope.is_shared {
            let groups = (parts.len * task.slices) as f64 / teams.per_group as f64;
            self.schedule.loads.push(Load { work: parts.len as f64 * cost::work(&task), groups });
        }
        // Planning again with spare registers changes the choice only for kernels that hold their matrices in them. A
        // size class is there to save compilations, so it is not planned again.
        let avoids_spills = teams.placement == Placement::Registers && teams.class.is_none();
        self.schedule.launch(
            teams.source(&task, self.device),
            avoids_spills,
            move |chunk, launcher| task.launch(chunk, launcher, teams.per_group, parts),
        );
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
        let policy = match self.kernels {
            Kernels::Generic => Policy::Generic,
            Kernels::Blocks(_) | Kernels::SizeClass => Policy::SizeClass,
            Kernels::Exact => Policy::Auto,
        };
        let class_side = match self.kernels {
            // The inner products of a panel with other columns have few rows, and their sums are long.
            Kernels::Blocks(width @ ..=BLOCK) if beta == ZERO => {
                Some(width.max(MIN_TILE_SIDE) as u8)
            }
            Kernels::Blocks(_) => Some(DIAGONAL_BLOCK as u8),
            _ => None,
        };
        let blocks = [a, b, c];
        let request =
            Request { policy, class_side, precision: self.precision, ..Request::default() };
        let items =
            Axis { len: self.usual_count, strides: blocks.map(|block| block.form.item_stride) };
        let product = Product::of(routine, blocks.map(|block| block.matrices()), &[items]);
        let operand = |Block { slot, form, offset }| {
            let operand = Operand::new("block", slot.unwrap_or(Slot::Workspace), form.dtype);
            Operand { offset: offset as usize, ..operand.with_strides([form.item_stride]) }
        };
        self.schedule.nest(Nested {
            lower: Box::new(move |hardware| {
                (&product as &dyn Family).choose(hardware, request)?.schedule()
            }),
            operands: blocks.map(operand).into(),
            scalars: vec![alpha, beta],
            usual_count: product.usual_count(),
        });
    }
}
