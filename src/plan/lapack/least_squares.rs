//! gels and gelsd: a QR factorisation, a multiplication by Q, and a solve with R.

use super::block::Block;
use super::choose;
use super::lower::{Kernels, Lowering};
use super::routine::{Rescaling, Routine, Rule, Stages};
use super::task::{Task, ZERO};
use super::teams::Teams;
use crate::DeviceKind;
use crate::plan::schedule::Word;

/// Above this order, gelsd's scratch is so large that too few matrices would fit in local memory.
const MAX_STAGED_ORDER: usize = 64;
const ROWS_PER_WORK_ITEM: usize = 2;

impl Lowering<'_> {
    /// Only gelsd has a list, which receives the ranks. For a wide A with Aᵀ = Q·R, the minimum-norm solution is
    /// conj(Q)·R⁻ᵀ·B.
    pub(super) fn least_squares(&mut self, Task { a, b, list: ranks, status, .. }: Task) {
        let (Some(b), is_wide) = (b, a.rows() < a.cols()) else { return };
        let tall = if is_wide { a.t() } else { a };
        let [long, short] = tall.shape();
        let tau = self.temporary(a.form.dtype, [short, 1]);
        let solve = Task { status, ..Task::solve_with_r(tall, is_wide, b) };

        // Huge matrices and right-hand sides are scaled down, and only the solution is scaled back.
        let factors = self.temporary(a.form.dtype, [2, 1]);
        self.add(Task::on(Routine::Qr, tall, factors.of_rows(0..1)).with_list(tau));
        self.scale_down(b.of_rows(0..a.rows()), Some(factors.of_rows(1..2)));
        if !is_wide {
            self.add(Task::reflecting(tall, tau, true, false, b));
        }
        match ranks {
            Some(ranks) => self.solve_truncated(solve, ranks),
            None => self.add(solve),
        }
        if is_wide {
            self.set_diagonal(ZERO, b.of_rows(short..long));
            self.add(Task::reflecting(tall, tau, false, true, b));
        }
        let [x, residual] = [0..a.cols(), a.cols()..long].map(|rows| b.of_rows(rows));
        let back = Task::on(Routine::Rescale(Rescaling::SolutionBack), x, residual);
        self.rescale(Task { c: Some(solve.a), status, ..back }, factors);
    }

    /// Adds the triangular `solve`, but with the minimum-norm solution for the items that are rank-deficient.
    fn solve_truncated(&mut self, solve: Task, ranks: Block) {
        let solve = Task { rule: Rule::Invertible, ..solve };
        let task = |stages| {
            let Task { routine, scratch, .. } = Task::new(Routine::TruncatedSvd(stages), solve.a);
            Task { routine, list: Some(ranks), scratch, alpha: Word::ALPHA, ..solve }
        };
        let (order, device) = (solve.a.rows(), self.device);
        let may_stage = self.kernels != Kernels::Generic && order <= MAX_STAGED_ORDER;
        // The condition bounds are computed by back substitution, which is fastest with a single column of work-items.
        let rows =
            (order.next_power_of_two() / ROWS_PER_WORK_ITEM).clamp(1, device.arch.simd_width);
        let is_column = |teams: &Teams| teams.grid == [rows, 1] || device.kind == DeviceKind::Cpu;
        let staged = || {
            let for_svd = choose::staged(&task(Stages::Svd), device, |_| true)?;
            Some((choose::staged(&task(Stages::Bounds), device, is_column)?, for_svd))
        };
        if let Some((for_bounds, for_svd)) = may_stage.then(staged).flatten() {
            self.launch(task(Stages::Bounds), for_bounds);
            self.launch(task(Stages::Svd), for_svd);
            return;
        }
        let mut truncating = task(Stages::Both);
        if self.kernels != Kernels::Generic && device.kind != DeviceKind::Cpu {
            // One group would take far longer to invert the triangle than all of them took to factor A.
            let scratch = truncating.scratch.map(|block| self.allocate(block));
            let b = scratch.map(|block| block.part(0..order, 0..order));
            self.add(Task { b, b_is_identity: true, rule: Rule::Anything, status: None, ..solve });
            truncating = Task { scratch, ..task(Stages::BothWithInverse) };
        }
        self.add_generic(Task { status: None, ..truncating });
        self.add(solve);
    }
}
