//! The cost model that ranks the team shapes of a solver's kernel.
//!
//! Global memory, instruction issue and local memory work concurrently, and resident teams hide each other's latency.
//! Whichever of those four takes longest sets the time.

use super::block::Block;
use super::local_layout::LocalLayout;
use super::routine::{Factors, Routine};
use super::task::Task;
use super::teams::{Placement, Teams};
use super::unblocked::Unblocked;
use crate::plan::Hardware;
use crate::plan::hardware::Footprint;
use crate::plan::schedule::Load;
use crate::plan::search::{bottleneck, weights};
use crate::{DeviceKind, Limits};

/// The largest register estimate that is accepted. The rest of a work-item's registers are a margin for its error.
const MAX_REGISTERS: usize = 232;
/// The registers that a work-item needs besides those for matrix elements.
const OTHER_REGISTERS: usize = 32;
/// A kernel with more unrolled multiply-adds than this takes too long to compile.
const MAX_UNROLLED: usize = 2400;
/// With fewer rows, a warp for each column has too many idle lanes to gain from looking ahead.
const MIN_LOOKAHEAD_ROWS: usize = 49;
/// Ranks every team that works in memory after all that work in registers.
const IN_MEMORY_PENALTY: f64 = 1e12;

weights! {
    /// The solvers' cost model, fitted on an H100 to timings from `manymat bench --implementations`.
    pub(super) struct Weights {
        /// The instructions to load and store one element directly in global memory.
        per_direct_element: 2.0,
        /// The same by way of local memory.
        per_staged_element: 16.0,
        /// The instructions to shuffle one word.
        per_shuffle: 2.2,
        /// The extra instructions of a step whose reductions are wider than a subgroup.
        per_wide_step: 470.0,
        /// The passes of local memory for each word that is staged.
        passes_per_staged_word: 8.0,
        /// The passes of L1, which shares local memory's data path, for each cache line loaded and stored.
        passes_per_line: 3.0,
        /// The cycles that a team waits for its operands.
        start_latency: 5200.0,
        /// The cycles from one of a team's instructions to the next.
        instruction_latency: 3.6,
        /// The same in a kernel that searches for pivots, whose dependency chains are longer.
        pivoting_latency: 5.0,
        /// The further cycles of each step.
        step_latency: 57.0,
        /// The cycles that a team within one subgroup waits at a barrier.
        subgroup_barrier_latency: 35.0,
        /// The same for a larger team.
        group_barrier_latency: 160.0,
        /// The cycles that a team waits for a dependent load from global memory.
        global_latency: 900.0,
        /// The resident subgroups per scheduler beyond which no more latency is hidden.
        useful_subgroups: 12.0,
        /// The same for resident groups.
        useful_groups: 4.0,
        /// The fraction of those latencies, other than global memory's, that remains in an elimination that looks ahead.
        lookahead_fraction: 0.3,
        /// The fraction of the modelled time that `lapack/registers/tiny_lu.h` takes.
        tiny_lu_fraction: 0.5,
    }
}

/// What one work-item does in one step of a factorisation or solve.
#[derive(Clone, Copy, Default)]
struct Work {
    multiply_adds: f64,
    other_instructions: f64,
    /// Loads and stores of local memory.
    accesses: f64,
    reductions: f64,
    barriers: f64,
}

impl Work {
    fn steps(task: &Task, teams: &Teams, device: &Hardware) -> Vec<Self> {
        let solves = match task.routine {
            Routine::Solve(Factors::Triangular) => 1,
            Routine::Solve(_) => 2,
            Routine::Cholesky if task.b.is_some() => 2,
            Routine::Lu if task.b.is_some() => 1,
            _ => 0,
        };
        let of_column = |k| {
            let solving = std::iter::repeat_n(Self::solving(task, teams, k), solves);
            Self::factoring(task, teams, k, device).into_iter().chain(solving)
        };
        (0..task.a.rows().min(task.a.cols())).flat_map(of_column).collect()
    }

    /// Step `k`, without any substitution. A routine with no formula of its own is costed as Gauss-Jordan elimination.
    fn factoring(task: &Task, teams: &Teams, k: usize, device: &Hardware) -> Option<Self> {
        let ([down, across], simd_width) = (teams.grid, device.arch.simd_width);
        let [all_rows, all_cols] = teams.tile(task).map(|len| len as f64);
        let [rows, cols] = [all_rows - (k / down) as f64, all_cols - (k / across) as f64];
        let (broadcasts_column, words) = (f64::from(across > 1), (task.dtype().size() / 4) as f64);
        let is_by_one_warp = teams.pivots_in_one_warp(task, device);
        let searching = if is_by_one_warp { 1.0 / across as f64 } else { 1.0 };
        let eliminating = |cols: f64| Self {
            multiply_adds: all_rows * (cols + 4.0 * searching),
            other_instructions: if is_by_one_warp { 60.0 } else { 8.0 }
                + searching * (18.0 + all_rows * 14.0)
                + all_rows * (6.0 + cols * words),
            accesses: 2.0 * (broadcasts_column * all_rows + cols),
            // Within a subgroup, reducing one word nearly always finds the pivot.
            reductions: if down > simd_width { 2.0 } else { searching / words },
            barriers: 1.0 + if is_by_one_warp { 0.5 } else { broadcasts_column },
        };
        Some(match task.routine {
            Routine::Cholesky => Self {
                multiply_adds: rows * (cols + 1.0) / 2.0 + rows + cols,
                other_instructions: 22.0 + 3.0 * rows,
                accesses: rows * (1.0 + broadcasts_column) + cols,
                reductions: 0.0,
                barriers: 1.0,
            },
            Routine::Lu | Routine::LuDeterminant => eliminating(cols),
            Routine::Qr | Routine::Orthogonalize | Routine::LeastSquares | Routine::Compress => {
                Self {
                    multiply_adds: rows * (2.0 * cols + 4.0),
                    other_instructions: 48.0 + 3.0 * rows,
                    accesses: 2.0 * rows,
                    reductions: 2.0 + cols,
                    barriers: 1.0,
                }
            }
            Routine::Unblocked(Unblocked::PivotedQr) => Self {
                multiply_adds: rows * (3.0 * cols + 4.0),
                other_instructions: 80.0 + 3.0 * rows + cols * (6.0 + all_rows * words / 2.0),
                accesses: 2.0 * rows + all_rows * cols * words / 2.0,
                reductions: 4.0 + 2.0 * cols,
                barriers: 1.0,
            },
            Routine::Unblocked(_) => Self {
                multiply_adds: all_rows * (all_cols + 16.0) + 30.0,
                other_instructions: 110.0 + all_rows * (30.0 + all_cols * words / 2.0),
                accesses: (all_rows + 0.5) * all_cols * words / 2.0 + 3.0 * all_rows,
                reductions: 1.0 + 1.0 / words,
                barriers: 3.0,
            },
            Routine::Reflect(_) => Self {
                multiply_adds: 2.0 * rows * all_cols,
                other_instructions: 9.0,
                accesses: rows,
                reductions: all_cols,
                barriers: 0.0,
            },
            Routine::Solve(_) => return None,
            _ => eliminating(all_cols),
        })
    }

    fn solving(task: &Task, teams: &Teams, k: usize) -> Self {
        let [down, across] = teams.grid;
        let rows = (teams.tile(task)[0] - k / down) as f64;
        let (cols, barriers) = (task.nrhs().div_ceil(across) as f64, f64::from(down > 1));
        Self {
            multiply_adds: (rows + 4.0) * cols,
            other_instructions: 18.0 + 2.0 * cols,
            accesses: rows + 2.0 * barriers * cols,
            reductions: 0.0,
            barriers,
        }
    }
}

/// Whether an elimination finds the next pivot while it applies the current one, and gains from that.
fn looks_ahead(task: &Task, teams: &Teams, device: &Hardware) -> bool {
    teams.pivots_in_one_warp(task, device) && task.a.rows() >= MIN_LOOKAHEAD_ROWS
}

/// An estimate of the 32-bit registers that each work-item needs.
fn registers(task: &Task, teams: &Teams, device: &Hardware) -> usize {
    let ([down, across], words) = (teams.tile(task), task.dtype().size() / 4);
    let numbers = match task.routine {
        Routine::Cholesky if task.b.is_none() => down * across / 2 + down + across,
        Routine::Cholesky | Routine::Solve(_) => down * across + across + 2,
        // Looking ahead keeps the pivot row in registers too.
        Routine::Inverse if looks_ahead(task, teams, device) => down * across + 4 * down + across,
        Routine::Inverse => down * across + 4 * down,
        Routine::Lu | Routine::LuDeterminant => down * across + 3 * down,
        // Its SVD needs registers too.
        Routine::LeastSquares => (down * across + down + 4).max(32),
        Routine::Condense(_) => down * across + down + across + 1,
        Routine::TinySpectrum(_) => {
            let vectors = task.c.map_or(0, |v| v.rows() * across);
            down * across + vectors + 2 * across + 4
        }
        Routine::Rotate { .. } => down * across + 4,
        Routine::Unblocked(Unblocked::Indefinite(_)) => down * across + 4 * down + 16,
        _ => down * across + down + 4,
    };
    numbers * words + OTHER_REGISTERS
}

/// The registers that each work-item takes in effect, with any that are to be kept spare.
pub(super) fn allocated_registers(task: &Task, teams: &Teams, device: &Hardware) -> usize {
    let wanted = registers(task, teams, device) + device.spare_registers;
    device.allocated_registers(wanted.min(device.arch.max_item_registers))
}

/// The number of groups worth keeping resident on a multiprocessor: the occupancy, as far as it hides latency.
pub(super) fn resident_groups(
    task: &Task,
    teams: &Teams,
    local_bytes: usize,
    device: &Hardware,
    weights: &Weights,
) -> usize {
    let (group_size, registers) = (teams.group_size(), allocated_registers(task, teams, device));
    let useful = (weights.useful_subgroups * device.issue_width() as f64 / group_size as f64)
        .min(weights.useful_groups * device.arch.schedulers as f64);
    device.occupancy(Footprint { group_size, registers, local_bytes }).min(useful as usize).max(1)
}

/// Whether the tile fits in a work-item's registers, and its unrolled code is short enough to compile quickly.
pub(super) fn fits_registers(task: &Task, teams: &Teams, device: &Hardware) -> bool {
    let available = device.arch.max_item_registers.min(device.register_budget(teams.group_size()));
    registers(task, teams, device) <= MAX_REGISTERS.min(available)
        && unrolled_steps(task, teams) <= device.arch.max_unrolled_steps
        && unrolled_terms(task, teams) <= MAX_UNROLLED
}

/// The number of times that the code of a step is repeated in a kernel that works in registers.
fn unrolled_steps(task: &Task, teams: &Teams) -> usize {
    let [down, across] = teams.tile(task);
    match task.routine {
        _ if task.holds_rhs() => down,
        Routine::Unblocked(Unblocked::Indefinite(_)) => 1,
        Routine::Unblocked(_) => 2 * across,
        Routine::Cholesky | Routine::Lu if task.b.is_some() => down.max(across),
        _ => across,
    }
}

/// The number of multiply-adds in the code of a kernel that works in registers. Its time to compile follows that.
pub(super) fn unrolled_terms(task: &Task, teams: &Teams) -> usize {
    let [down, across] = teams.tile(task);
    unrolled_steps(task, teams) * down * across * if task.dtype().is_complex() { 2 } else { 1 }
}

/// The cost by which candidates are ranked. Lower is better.
pub(super) fn of(task: &Task, teams: &Teams, device: &Hardware) -> f64 {
    let panels = teams.panel.map_or(1, |panel| task.nrhs().div_ceil(panel)) as f64;
    match teams.placement {
        placement if device.kind == DeviceKind::Cpu => {
            panels * (1.0 + f64::from(placement == Placement::Memory))
        }
        Placement::Registers => {
            panels * in_registers(&teams.per_team(task), teams, device, &Weights::FITTED)
        }
        _ => IN_MEMORY_PENALTY * (1.0 + in_memory(task, teams, &device.limits)),
    }
}

/// A rough measure of a task's work, as [`Load`] counts it.
pub(super) fn work(task: &Task) -> f64 {
    let elements = |block: Block| block.rows() as f64 * block.cols() as f64;
    let (largest, order) =
        (elements(task.a).max(task.b.map_or(0.0, elements)), task.a.rows().min(task.a.cols()));
    match task.routine {
        Routine::NextReflector(_)
        | Routine::Determinant
        | Routine::Merge { .. }
        | Routine::Conclude
        | Routine::Rescale(_) => Load::PER_ELEMENT * order as f64,
        Routine::Auxiliary(_)
        | Routine::Swap { .. }
        | Routine::Normalize { .. }
        | Routine::UpdateTrailing(_) => Load::PER_ELEMENT * largest,
        _ => Load::PER_ELEMENT.max(order as f64) * largest,
    }
}

/// Whether the kernel uses `lapack/registers/tiny_lu.h`, on a matrix that is nearly square.
pub(super) fn is_tiny_elimination(task: &Task, teams: &Teams) -> bool {
    let [rows, cols] = teams.tile(task);
    task.searches_for_pivots() && teams.size() == 1 && rows <= 4 && cols <= 5
}

/// A heuristic for teams that work in memory: how many doublings their shape is from the ideal one.
fn in_memory(task: &Task, teams: &Teams, limits: &Limits) -> f64 {
    /// The penalty for working in global memory, which no shape can make up for.
    const UNSTAGED: f64 = 16.0;
    let [rows, cols] = teams.per_team(task).register_shape().map(|len| len as f64);
    let [down, across] = teams.grid.map(|len| len as f64);
    let nearly_fits = rows * cols * task.dtype().size() as f64 <= 1.5 * limits.local_memory as f64;
    let size = match task.routine {
        // It takes many work-items to hide global memory's latency. A matrix that nearly fits in local memory needs
        // fewer, because its trailing submatrix soon moves there.
        Routine::Reduce(_) if !teams.is_staged => {
            (rows * cols / 16.0).clamp(1.0, if nearly_fits { 256.0 } else { 512.0 })
        }
        // One work-item generates a sweep's rotations while the rest wait, so small teams waste the least. They grow
        // with the matrix because fewer matrices are then resident.
        _ => (rows * cols / 56.0).max(cols / 2.0 - 2.0).clamp(1.0, 256.0),
    };
    let best_down = if teams.is_staged { size / size.min(cols) } else { 4.0 };
    let doublings = (down / best_down).log2().abs() + (across * down / size).log2().abs();
    doublings + if teams.is_staged { 0.0 } else { UNSTAGED }
}

/// The cache lines that an unstaged team fetches for the sake of a single element. Adjacent work-items go down a
/// column, and in a row-major or interleaved matrix each element of a column is in a different line.
fn scattered_lines(task: &Task, teams: &Teams, simd_width: usize) -> f64 {
    let loaded = [(!task.holds_rhs()).then_some(task.a), task.b, task.c].into_iter().flatten();
    let is_scattered = |it: &Block| it.is_interleaved() || (it.cols() > 1 && !it.is_col_major());
    let elements: usize = loaded.filter(is_scattered).map(|it| it.rows() * it.cols()).sum();
    (elements * teams.grid[0].min(simd_width)) as f64 / simd_width as f64
}

/// The estimated cycles of a multiprocessor per team, for teams that work in registers.
fn in_registers(given: &Task, teams: &Teams, device: &Hardware, weights: &Weights) -> f64 {
    let (task, simd_width) = (&given.in_place(), device.arch.simd_width);
    let (steps, dtype, size) = (Work::steps(task, teams, device), task.dtype(), teams.size());
    let total = |of: fn(&Work) -> f64| steps.iter().map(of).sum::<f64>();
    let (subgroups, words) = (size as f64 / simd_width as f64, (dtype.size() / 4) as f64);
    let own = (0..4).filter(|&index| !task.shares(index)).filter_map(|index| task.blocks()[index]);
    let elements: usize = own.map(|it| it.rows() * it.cols()).sum();
    let moved = elements as f64 / size as f64;
    let per_multiply_add =
        (if dtype.is_complex() { 4 } else { 1 } * dtype.real().size() / 4) as f64;
    let accesses = if size == 1 { 0.0 } else { total(|step| step.accesses) };
    let shuffles = total(|step| step.reductions) * f64::from(teams.grid[0].ilog2()) * words;
    let wide_steps =
        if teams.grid[0] > simd_width { total(|step| step.reductions.min(1.0)) } else { 0.0 };
    let per_element =
        if teams.is_staged { weights.per_staged_element } else { weights.per_direct_element };
    let instructions = total(|step| step.multiply_adds) * per_multiply_add
        + total(|step| step.other_instructions)
        + accesses
        + weights.per_shuffle * shuffles
        + weights.per_wide_step * wide_steps
        + per_element * moved;
    let issue = instructions * subgroups / device.arch.schedulers as f64;
    let moving = match teams.is_staged {
        true => weights.passes_per_staged_word * words * moved * subgroups,
        // Unstaged teams of one are used only for interleaved batches, where their accesses are coalesced.
        false if size == 1 => 0.0,
        false => weights.passes_per_line * scattered_lines(given, teams, simd_width),
    };
    let local = (accesses + shuffles) * subgroups + moving;
    let memory = 2.0 * (elements * dtype.size()) as f64 / device.arch.memory_bytes_per_cycle;

    // An unstaged team reads its factor from global memory at every step, and copies an out-of-place input there.
    let factor_loads = if task.holds_rhs() { steps.len() as f64 } else { 0.0 };
    let global_loads = factor_loads + if given.is_out_of_place() { moved } else { 0.0 };
    let per_instruction = if task.searches_for_pivots() {
        weights.pivoting_latency
    } else {
        weights.instruction_latency
    };
    let per_barrier = if size > simd_width {
        weights.group_barrier_latency
    } else {
        weights.subgroup_barrier_latency
    };
    let on_chip = weights.start_latency
        + per_instruction * instructions
        + weights.step_latency * steps.len() as f64
        + per_barrier * total(|step| step.barriers);
    let latency = on_chip
        * if looks_ahead(task, teams, device) { weights.lookahead_fraction } else { 1.0 }
        + if teams.is_staged { 0.0 } else { weights.global_latency * global_loads };
    let local_bytes = LocalLayout::new(task, teams, device, false).bytes;
    let resident = resident_groups(task, teams, local_bytes, device, weights) * teams.per_group;
    let fraction = if is_tiny_elimination(task, teams) { weights.tiny_lu_fraction } else { 1.0 };
    fraction * bottleneck([memory, issue, local, latency / resident as f64])
}
