//! Eigenvalue problems and SVDs that fit in a team's registers, in kernels that keep every lane busy.
//!
//! A team reduces each matrix to its band and forms the transformation. Then one work-item runs the QR iteration of
//! each band, and logs its Givens rotations. Teams finally apply the logs to rows of the vectors.

use itertools::iproduct;

use super::block::Block;
use super::choose::{self, MAX_EXACT_ORDER};
use super::cost::{self, Weights};
use super::local_layout::LocalLayout;
use super::lower::Lowering;
use super::routine::Routine;
use super::task::Task;
use super::teams::{Placement, Teams};
use crate::DType;
use crate::plan::Hardware;
use crate::plan::hardware::largest_group;
use crate::plan::search::{ranked, weights};

/// The bytes that a work-item writes to its log at once.
pub(super) const BURST_BYTES: usize = 64;
/// The QR iteration takes as long for one matrix as for thousands, so chunks are larger than in other schedules.
const WORKSPACE_PER_MULTIPROCESSOR: usize = 4 << 20;
/// From this order on, a chunk has too few matrices to fill the device. Subgroups that are half empty then lose nothing,
/// and their lanes diverge less.
const FULL_SUBGROUPS_BELOW: usize = 56;
/// The number of team shapes for the reduction that tuning can choose from.
const CANDIDATES: usize = 3;
/// The most rows of the vectors that one work-item rotates.
const MAX_ROTATED_ROWS: usize = 5;
/// The choices for how many of a work-item's registers hold those rows.
const ROTATED_REGISTERS: [usize; 3] = [192, 128, 88];

weights! {
    /// The cost models of the first and the third kernel, fitted on an H200. A cost counts multiply-adds of words.
    struct PhaseWeights {
        /// What a step of the reduction costs for each word of a column of a work-item's tile.
        per_row_word: 3.5,
        /// What it costs to shuffle one word.
        per_shuffle: 1.0,
        /// The further cost of a step whose columns are broadcast.
        per_broadcast: 5.1,
        /// The further cost of a step in a team of several subgroups.
        per_wide_step: 10.0,
        /// The resident subgroups at which stalls take as long as issuing does.
        stall_subgroups: 6.8,
        /// The unrolled multiply-adds at which misses in the instruction cache double the time.
        doubling_code: 8000.0,
        /// How many times longer the reduction is assumed to take without staging.
        unstaged_factor: 9.0,
        /// The further cost of rotating a word in local memory instead of registers.
        per_local_word: 0.4,
        /// What a team pays to decode a rotation.
        per_decoding: 15.0,
        /// The words of local memory for each work-item at which the lower occupancy doubles the time of rotating.
        doubling_local_words: 700.0,
        /// The same for its registers.
        doubling_registers: 1000.0,
    }
}

/// How the kernels of one problem are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Logged {
    pub(super) condensing: Teams,
    pub(super) chasing: Teams,
    /// The entries of each log, which are whole bursts.
    pub(super) log_len: usize,
}

impl Logged {
    /// The best layouts for an eigenvalue problem or SVD. There are none if its matrix does not fit in registers.
    pub(super) fn candidates(task: &Task, device: &Hardware) -> Vec<Self> {
        let (n, real, simd_width) = (task.a.cols(), task.dtype().real(), device.arch.simd_width);
        if n > MAX_EXACT_ORDER {
            return Vec::new();
        }
        // A random matrix takes fewer than n² rotations, and there is room for 1.75 n². The rest is for the headers,
        // the end of the log and a margin for small matrices.
        let burst = BURST_BYTES / real.size();
        let log_len = (n * n * 7 / 4 + 6 * n + 3 * burst).next_multiple_of(burst);

        let (condense, log) = (condensing(task), Block::scratch(real, [log_len, 1]));
        let vectors = [condense.b, condense.c];
        let chase =
            chasing(task, Block::scratch(real, [n, 1]), vectors.map(|it| it.and(Some(log))));
        let staged = Teams { placement: Placement::Memory, is_staged: true, ..items(device) };
        let can_rotate =
            vectors.into_iter().flatten().all(|it| rotating(it, log, device).is_some());
        let Some(largest) = choose::grouped(&chase, staged, device).filter(|_| can_rotate) else {
            return Vec::new();
        };
        // The gain from half a subgroup has been measured only on NVIDIA's GPUs.
        let is_whole = n < FULL_SUBGROUPS_BELOW || device.limits.microarchitecture.is_some();
        let lanes = if is_whole { simd_width } else { simd_width / 2 };
        let chasing = Teams { per_group: largest.per_group.min(lanes), ..largest };

        let is_team = |teams: &Teams| teams.size() > 1 && teams.grid[0] <= simd_width;
        let cost = |teams: &Teams| condensing_cost(&condense, teams, device, &PhaseWeights::FITTED);
        let best = ranked(choose::exact(&condense, device).filter(is_team), cost).take(CANDIDATES);
        best.map(|condensing| Self { condensing, chasing, log_len }).collect()
    }
}

/// The first kernel's task.
fn condensing(task: &Task) -> Task {
    task.with_band(Routine::Condense(task.band()))
}

/// The second kernel's task.
fn chasing(task: &Task, band: Block, [b, c]: [Option<Block>; 2]) -> Task {
    Task { routine: Routine::Chase(task.band()), a: band, b, c, scratch: None, ..*task }
}

/// One work-item for each matrix, in global memory.
fn items(device: &Hardware) -> Teams {
    Teams::generic([1, 1], device.arch.simd_width.min(largest_group(&device.limits)))
}

fn condensing_cost(task: &Task, teams: &Teams, device: &Hardware, weights: &PhaseWeights) -> f64 {
    let (dtype, simd_width) = (task.dtype(), device.arch.simd_width);
    let [rows, cols] = teams.tile(task).map(|len| len as f64);
    let (words, is_wide) = ((dtype.size() / 4) as f64, teams.size() > simd_width);
    let parts = if dtype.is_complex() { 2.0 } else { 1.0 };
    let shuffles = (cols + 4.0) * f64::from(teams.grid[0].ilog2());
    let step = words
        * (parts * rows * cols + weights.per_row_word * rows + weights.per_shuffle * shuffles)
        + weights.per_broadcast * f64::from(teams.grid[1] > 1)
        + weights.per_wide_step * f64::from(is_wide);

    let local_bytes = LocalLayout::new(task, teams, device, false).bytes;
    let groups = cost::resident_groups(task, teams, local_bytes, device, &Weights::FITTED);
    let stalls = weights.stall_subgroups * simd_width as f64 / (groups * teams.group_size()) as f64;
    // The subgroups of a wide team run the same code at the same time.
    let sides = if task.c.is_some() { 1.5 } else { 1.0 };
    let code = if is_wide { 0.0 } else { sides * parts * parts * rows * cols * cols };
    teams.size() as f64
        * step
        * (1.0 + stalls)
        * (1.0 + (code / weights.doubling_code).powi(2))
        * if teams.is_staged { 1.0 } else { weights.unstaged_factor }
}

/// The best way to apply `log` to `vectors`.
fn rotating(vectors: Block, log: Block, device: &Hardware) -> Option<(Task, Teams)> {
    let ([rows, n], words) = (vectors.shape(), vectors.form.dtype.size() / 4);
    let sizes = (1..=device.arch.simd_width.ilog2()).map(|power| 1 << power);
    let option = |(size, own_rows, registers): (usize, usize, usize)| {
        let registers = registers.min(device.arch.max_item_registers * 4 / 5);
        let in_registers = n.min((registers - device.spare_registers) / (own_rows * words));
        let task = Task::on(Routine::Rotate { in_registers }, vectors.t(), vectors.t());
        let task = Task { c: Some(log), ..task };
        let panel = Some(size * own_rows).filter(|&panel| panel < rows);
        let teams = Teams { panel, ..Teams::staged([1, size], Placement::Registers) };
        Some((task, choose::grouped(&task, teams, device)?))
    };
    let all = iproduct!(sizes, 1..=MAX_ROTATED_ROWS, ROTATED_REGISTERS).filter_map(option);
    ranked(all, |(task, teams)| rotating_cost(task, teams, device, &PhaseWeights::FITTED)).next()
}

/// The cost of one rotation.
fn rotating_cost(task: &Task, teams: &Teams, device: &Hardware, weights: &PhaseWeights) -> f64 {
    let ([in_registers, own_rows], n) = (teams.tile(task), task.a.rows());
    let words = (own_rows * task.dtype().size() / 4) as f64;
    let in_local = 1.0 - in_registers as f64 / n as f64;
    let per_team = teams.size() as f64 * words * (1.0 + weights.per_local_word * in_local);
    task.nrhs().div_ceil(own_rows * teams.size()) as f64
        * (per_team + weights.per_decoding)
        * (1.0 + (n as f64 * words / weights.doubling_local_words).powi(2))
        * (1.0 + cost::allocated_registers(task, teams, device) as f64 / weights.doubling_registers)
}

impl Lowering<'_> {
    /// The logs are aligned to their bursts only if they are the schedule's first temporaries. That affects only speed.
    pub(super) fn logged(&mut self, task: Task, logged: Logged) {
        let (n, real, device) = (task.a.cols(), task.dtype().real(), self.device);
        let condense = condensing(&task);
        let vectors = [condense.b, condense.c];
        let logs = vectors.map(|it| it.map(|_| self.temporary(real, [logged.log_len, 1])));
        let band = self.temporary(real, [n, 1]);
        self.schedule.workspace.max_bytes =
            device.limits.compute_units * WORKSPACE_PER_MULTIPROCESSOR;

        self.launch(Task { scratch: Some(band), status: None, ..condense }, logged.condensing);
        self.launch(chasing(&task, band, logs), logged.chasing);
        let sides = vectors.into_iter().zip(logs);
        for (rotate, teams) in sides.filter_map(|(vectors, log)| rotating(vectors?, log?, device)) {
            self.launch_in_panels(rotate, teams);
        }
        if let Some(u) = condense.b {
            let (routine, swaps) =
                (Routine::Resume(task.band()), Block::scratch(DType::I32, [n, 1]));
            let resume = Task { routine, a: u, b: Some(swaps), scratch: Some(band), ..task };
            self.launch(resume, items(device));
        }
    }
}
