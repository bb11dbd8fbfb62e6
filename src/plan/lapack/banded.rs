//! Large spectra as a reduction to a band, sweeps on that, and the reflections of its vectors.
//!
//! In one kernel, a matrix holds its local memory for all of the sweeps, in which one work-item is busy.

use super::block::Block;
use super::choose;
use super::lower::Lowering;
use super::task::{Band, Routine, Task};
use super::teams::{Placement, Teams};
use crate::DeviceKind;
use crate::plan::Hardware;
use crate::plan::hardware::largest_group;

/// The sweeps whose rotations are applied to the vectors in one pass.
pub(super) const SWEEPS: usize = 16;
/// The steps of that pass whose operands are fetched together, and the reals that describe each.
pub(super) const STEPS_PER_LOAD: usize = 8;
pub(super) const STEP_REALS: usize = 2 * SWEEPS;
/// The rows of the vectors to each work-item. Small teams leave registers for many matrices.
const ROWS_TO_ROTATE: usize = 4;
const LARGEST_TEAM: usize = 256;

/// The columns of `lapack/band.h`.
const LEFT_TAU: usize = 1;
const RIGHT_TAU: usize = 2;
const BAND_COLS: usize = 4;

impl Lowering<'_> {
    /// For a matrix of at least two columns.
    pub(super) fn banded(&mut self, task: Task) {
        let ([m, n], dtype) = (task.a.shape(), task.dtype());
        let (kind, sides) = match task.routine {
            Routine::Eigen => (Band::Tridiagonal, 1),
            _ => (Band::Bidiagonal, 2),
        };
        let [reflectors, band] =
            [[m, n], [n, BAND_COLS]].map(|shape| self.placed(Block::scratch(dtype, shape)));
        let reduce = Task::on(Routine::Reduce(kind), task.a, reflectors);
        self.add(Task { c: Some(band), list: task.list, ..reduce });

        let (u, v) = (task.vectors(), task.c);
        let notes = (n + SWEEPS + STEPS_PER_LOAD) * STEP_REALS;
        let scratch = Some(Block::scratch(dtype.real(), [notes, sides]));
        let sweeps = Task { routine: Routine::Sweeps(kind), a: band, b: u, scratch, ..task };
        self.launch(sweeps, sweeping_teams(&task, self.device), 1);

        let tau = |col: usize, len| band.part(0..len, col..col + 1);
        // These reflectors start a row below the diagonal.
        let shifted = |reflectors: Block, col, is_conjugate, vectors: Block| {
            let (reflectors, vectors) = (reflectors.part(1..n, 0..n - 1), vectors.of_rows(1..n));
            Task::reflecting(reflectors, tau(col, n - 1), false, is_conjugate, vectors)
        };
        let lefts = u.map(|u| match kind {
            Band::Tridiagonal => shifted(reflectors, LEFT_TAU, false, u),
            Band::Bidiagonal => Task::reflecting(reflectors, tau(LEFT_TAU, n), false, false, u),
        });
        let rights = v.map(|v| shifted(reflectors.t(), RIGHT_TAU, true, v));
        lefts
            .into_iter()
            .chain(rights)
            .for_each(|task| self.add(Task { is_bounded: true, ..task }));
    }
}

fn sweeping_teams(task: &Task, device: &Hardware) -> Teams {
    let wanted = (task.a.cols() / ROWS_TO_ROTATE).next_power_of_two();
    let wanted = wanted.clamp(device.arch.simd_width, LARGEST_TEAM);
    let size = match device.kind {
        DeviceKind::Cpu => 1,
        _ => wanted.min(largest_group(&device.limits)),
    };
    let placement =
        if choose::has_exact_size(task) { Placement::Memory } else { Placement::Generic };
    Teams { grid: [size, 1], per_group: 1, placement, is_staged: false, panel: None }
}
