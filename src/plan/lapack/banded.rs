//! Large eigenvalue problems and SVDs, in three phases: Householder reduction to a tridiagonal or bidiagonal matrix
//! (the band), implicit QR sweeps on that matrix, and back-transformation of its vectors.
//!
//! As a single kernel, each matrix would occupy local memory throughout the sweeps, while only one work-item is busy.

use super::block::Block;
use super::choose;
use super::lower::Lowering;
use super::routine::{Band, Routine};
use super::task::Task;
use super::teams::{Placement, Teams};
use crate::DeviceKind;
use crate::plan::Hardware;
use crate::plan::hardware::largest_group;

/// The number of sweeps whose rotations are applied to the vectors in one pass.
pub(super) const SWEEPS: usize = 16;
/// The number of steps of that pass whose rotations are loaded together, and the number of reals in each step.
pub(super) const STEPS_PER_LOAD: usize = 8;
pub(super) const STEP_REALS: usize = 2 * SWEEPS;
/// The rows of the vectors that each work-item rotates. Small teams leave enough registers for high occupancy.
const ROWS_PER_WORK_ITEM: usize = 4;
const MAX_TEAM_SIZE: usize = 256;

/// The columns of the band, as `lapack/band.h` defines them.
const LEFT_TAU: usize = 1;
const BAND_COLS: usize = 4;

impl Lowering<'_> {
    /// The matrix must have at least two columns.
    pub(super) fn banded(&mut self, task: Task) {
        let ([m, n], dtype) = (task.a.shape(), task.dtype());
        let kind = task.band();
        let vector_sets = if kind == Band::Tridiagonal { 1 } else { 2 };
        let [reflectors, band] = [[m, n], [n, BAND_COLS]].map(|shape| self.temporary(dtype, shape));
        let reduce = Task::on(Routine::Reduce(kind), task.a, reflectors);
        self.add(Task { c: Some(band), list: task.list, ..reduce });

        let rotations = (n + SWEEPS + STEPS_PER_LOAD) * STEP_REALS;
        let scratch = Some(Block::scratch(dtype.real(), [rotations, vector_sets]));
        let sweeps =
            Task { routine: Routine::Sweeps(kind), a: band, b: task.vectors(), scratch, ..task };
        self.launch(sweeps, sweeping_teams(&task, self.device));

        self.back_transform(&task, reflectors, band.of_cols(LEFT_TAU..BAND_COLS));
    }

    /// Multiplies the vectors of `task` by the `reflectors` of its reduction. The first two columns of `taus` belong to
    /// the left and to the right ones.
    pub(super) fn back_transform(&mut self, task: &Task, reflectors: Block, taus: Block) {
        let (n, kind, u, v) = (task.a.cols(), task.band(), task.vectors(), task.c);
        let tau = |col: usize, len| taus.part(0..len, col..col + 1);
        // These reflectors start a row below the diagonal.
        let shifted = |reflectors: Block, col, is_conjugate, vectors: Block| {
            let (reflectors, vectors) = (reflectors.part(1..n, 0..n - 1), vectors.of_rows(1..n));
            Task::reflecting(reflectors, tau(col, n - 1), false, is_conjugate, vectors)
        };
        let lefts = u.map(|u| match kind {
            Band::Tridiagonal => shifted(reflectors, 0, false, u),
            Band::Bidiagonal => Task::reflecting(reflectors, tau(0, n), false, false, u),
        });
        let rights = v.map(|v| shifted(reflectors.t(), 1, true, v));
        for task in lefts.into_iter().chain(rights) {
            self.add(Task { is_bounded: true, ..task });
        }
    }
}

fn sweeping_teams(task: &Task, device: &Hardware) -> Teams {
    let wanted = (task.a.cols() / ROWS_PER_WORK_ITEM).next_power_of_two();
    let wanted = wanted.clamp(device.arch.simd_width, MAX_TEAM_SIZE);
    let size = match device.kind {
        DeviceKind::Cpu => 1,
        _ => wanted.min(largest_group(&device.limits)),
    };
    let placement =
        if choose::has_exact_size(task) { Placement::Memory } else { Placement::Generic };
    Teams { placement, ..Teams::generic([size, 1], 1) }
}
