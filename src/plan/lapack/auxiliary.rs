//! The steps between the blocks of a solver: copies, row interchanges and the status.

use super::block::Block;
use super::choose;
use super::lower::Lowering;
use super::routine::{Auxiliary, Routine};
use super::task::Task;
use crate::plan::schedule::Word;

/// About how many elements a group takes of a large matrix, and the most groups that share one.
const SLICE_LEN: usize = 1 << 14;
const MAX_SLICES: usize = 1 << 12;
/// A copy of a few matrices has shorter slices, down to this length, until each multiprocessor has so many groups.
const MIN_SLICE_LEN: usize = 1 << 10;
const GROUPS_PER_UNIT: usize = 4;
/// The columns in which one group interchanges rows.
const SWAPPED_COLS: usize = 32;

/// The number of groups that share a step which touches each element of `block`.
pub(super) fn slices_of(block: Block) -> usize {
    block.rows().saturating_mul(block.cols()).div_ceil(SLICE_LEN).clamp(1, MAX_SLICES)
}

impl Lowering<'_> {
    /// Adds a task of [`Routine::Auxiliary`].
    pub(super) fn elementwise(&mut self, task: Task) {
        let wanted =
            (GROUPS_PER_UNIT * self.device.limits.compute_units).div_ceil(self.usual_count.max(1));
        let slices = task.b.map_or(1, |b| {
            slices_of(b).max(wanted.min(b.rows().saturating_mul(b.cols()) / MIN_SLICE_LEN))
        });
        self.launch(Task { slices, ..task }, self.kernels.generic_teams(&task, self.device));
    }

    /// B = α·I.
    pub(in crate::plan) fn set_diagonal(&mut self, alpha: Word, b: Block) {
        self.elementwise(Task { alpha, ..Task::on(Routine::Auxiliary(Auxiliary::Diagonal), b, b) });
    }

    /// Applies the interchanges in `pivots` to the rows of `b`. The pivot `pivot_base` refers to its first row.
    pub(super) fn swap(&mut self, pivots: Block, pivot_base: usize, is_reversed: bool, b: Block) {
        if pivots.rows() == 0 || b.cols() == 0 {
            return;
        }
        let task = Task::on(Routine::Swap { is_reversed }, b, b).with_list(pivots);
        let slices = b.cols().div_ceil(SWAPPED_COLS).min(MAX_SLICES);
        self.launch(
            Task { pivot_base, slices, ..task },
            choose::generic_for(usize::MAX, &task, self.device),
        );
    }

    /// Writes the status of the factor A and the solution B of `task`, and fills B with NaN if A is unusable.
    pub(in crate::plan) fn conclude(&mut self, task: Task) {
        let task = Task { routine: Routine::Conclude, c: None, scratch: None, ..task };
        let (slices, teams) =
            (task.b.map_or(1, slices_of), self.kernels.generic_teams(&task, self.device));
        if slices > 1 && task.status.is_some() {
            self.launch(task.with_rhs_cols(0..0), teams);
        }
        let b = task.b.map(|b| if b.is_col_major() { b } else { b.t() });
        self.launch(Task { b, slices, ..task }, teams);
    }
}
