//! A model of a kernel's time, which ranks its teams.
//!
//! A multiprocessor has several resources that work at once, and the busiest sets the pace. The
//! constants are an H100's, fitted to timings from `manymat bench --implementations`.

use super::block::Block;
use super::rooms::{Padding, Rooms};
use super::task::{Factors, Routine, Task};
use super::teams::{Holding, Teams};
use crate::plan::Hardware;
use crate::plan::hardware::{
    LOCKSTEP, REGISTERS, RESERVED_LOCAL_BYTES, SCHEDULERS, local_memory_per_unit,
};
use crate::plan::search::bottleneck;
use crate::{DeviceKind, Limits};

/// The most registers of a work-item, and those that it needs besides its numbers.
const MAX_REGISTERS: usize = 232;
const OTHER_REGISTERS: usize = 32;
const MAX_SUBGROUPS: usize = 48;
const MAX_GROUPS: usize = 16;
/// More multiply-adds than this in a kernel's text take too long to compile.
const MAX_UNROLLED: usize = 2400;
/// Ranks teams that work in memory after all that work in registers.
const LAST: f64 = 1e12;

/// The share of the modelled work that is left where one work-item swaps rows rather than labels.
const TINY_SHARE: f64 = 0.5;

const BYTES_PER_CYCLE: f64 = 14.0;
// Instructions: to move an element directly and through local memory, for a word's shuffle, and for a
// step whose reductions are wider than a subgroup.
const PER_MOVE: [f64; 2] = [2.0, 16.0];
const PER_SHUFFLE: f64 = 2.2;
const PER_WIDE_STEP: f64 = 470.0;
/// Passes of local memory for each word that is staged.
const PASSES_TO_STAGE: f64 = 8.0;
/// Passes of the same cache for each line of global memory that a subgroup loads and stores.
const PASSES_PER_LINE: f64 = 3.0;
// Cycles that a team waits. An instruction waits longer where it leads to a pivot, and a barrier is within a
// subgroup or beyond it.
const START_WAIT: f64 = 5200.0;
const INSTRUCTION_WAIT: [f64; 2] = [3.6, 5.0];
const STEP_WAIT: f64 = 57.0;
const BARRIER_WAIT: [f64; 2] = [35.0, 160.0];
const FAR_WAIT: f64 = 900.0;

/// What one work-item does in a step, or in all.
#[derive(Clone, Copy, Default)]
struct Work {
    multiply_adds: f64,
    others: f64,
    /// To local memory.
    accesses: f64,
    reductions: f64,
    barriers: f64,
}

impl Work {
    fn steps(task: &Task, teams: &Teams) -> Vec<Self> {
        let solves = match task.routine {
            Routine::Solve(Factors::Triangular) => 1,
            Routine::Solve(_) => 2,
            Routine::Cholesky if task.b.is_some() => 2,
            Routine::Lu if task.b.is_some() => 1,
            _ => 0,
        };
        let of_column = |k| {
            let solving = std::iter::repeat_n(Self::solving(task, teams, k), solves);
            Self::factoring(task, teams, k).into_iter().chain(solving)
        };
        (0..task.a.rows().min(task.a.cols())).flat_map(of_column).collect()
    }

    fn factoring(task: &Task, teams: &Teams, k: usize) -> Option<Self> {
        let [down, across] = teams.grid;
        let [all_rows, all_cols] = teams.tile(task).map(|len| len as f64);
        let [rows, cols] = [all_rows - (k / down) as f64, all_cols - (k / across) as f64];
        let (shares_column, words) = (f64::from(across > 1), (task.dtype().size() / 4) as f64);
        let eliminating = |cols: f64| Self {
            multiply_adds: all_rows * (cols + 4.0),
            others: 26.0 + all_rows * (20.0 + cols * words),
            accesses: 2.0 * (shares_column * all_rows + cols),
            // Within a subgroup, one word nearly always finds the pivot.
            reductions: if down > LOCKSTEP { 2.0 } else { 1.0 / words },
            barriers: 1.0 + shares_column,
        };
        Some(match task.routine {
            Routine::Cholesky => Self {
                multiply_adds: rows * (cols + 1.0) / 2.0 + rows + cols,
                others: 22.0 + 3.0 * rows,
                accesses: rows * (1.0 + shares_column) + cols,
                reductions: 0.0,
                barriers: 1.0,
            },
            Routine::Lu => eliminating(cols),
            Routine::Inverse => eliminating(all_cols),
            Routine::Qr => Self {
                multiply_adds: rows * (2.0 * cols + 4.0),
                others: 48.0 + 3.0 * rows,
                accesses: 2.0 * rows,
                reductions: 2.0 + cols,
                barriers: 1.0,
            },
            Routine::Reflect(_) => Self {
                multiply_adds: 2.0 * rows * all_cols,
                others: 9.0,
                accesses: rows,
                reductions: all_cols,
                barriers: 0.0,
            },
            _ => return None,
        })
    }

    fn solving(task: &Task, teams: &Teams, k: usize) -> Self {
        let [down, across] = teams.grid;
        let rows = (teams.tile(task)[0] - k / down) as f64;
        let (cols, barriers) = (task.sides().div_ceil(across) as f64, f64::from(down > 1));
        Self {
            multiply_adds: (rows + 4.0) * cols,
            others: 18.0 + 2.0 * cols,
            accesses: rows + 2.0 * barriers * cols,
            reductions: 0.0,
            barriers,
        }
    }
}

fn registers(task: &Task, teams: &Teams) -> usize {
    let ([down, across], words) = (teams.tile(task), task.dtype().size() / 4);
    let numbers = match task.routine {
        Routine::Cholesky if task.b.is_none() => down * across / 2 + down + across,
        Routine::Cholesky | Routine::Solve(_) => down * across + across + 2,
        Routine::Inverse => down * across + 4 * down,
        Routine::Lu => down * across + 3 * down,
        _ => down * across + down + 4,
    };
    numbers * words + OTHER_REGISTERS
}

/// The groups that share a multiprocessor.
pub(super) fn resident_groups(
    task: &Task,
    teams: &Teams,
    local_bytes: usize,
    limits: &Limits,
) -> usize {
    let registers = (registers(task, teams) + limits.spare_registers).next_multiple_of(8).min(256);
    let subgroups = SCHEDULERS * (REGISTERS / SCHEDULERS / LOCKSTEP / registers);
    (local_memory_per_unit(limits) / (local_bytes + RESERVED_LOCAL_BYTES))
        .min(subgroups.min(MAX_SUBGROUPS) * LOCKSTEP / teams.group_size())
        .clamp(1, MAX_GROUPS)
}

pub(super) fn fits_registers(task: &Task, teams: &Teams) -> bool {
    let [down, across] = teams.tile(task);
    let unrolled = match task.routine {
        _ if task.holds_sides() => down,
        Routine::Cholesky | Routine::Lu if task.b.is_some() => down.max(across),
        _ => across,
    };
    registers(task, teams) <= MAX_REGISTERS.min(REGISTERS / teams.group_size())
        && unrolled * down * across * if task.dtype().is_complex() { 2 } else { 1 } <= MAX_UNROLLED
}

/// Less is better.
pub(super) fn of(task: &Task, teams: &Teams, device: &Hardware) -> f64 {
    let panels = teams.panel.map_or(1, |panel| task.sides().div_ceil(panel)) as f64;
    match teams.holding {
        Holding::Lanes => 0.0,
        holding if device.kind == DeviceKind::Cpu => {
            panels * (1.0 + f64::from(holding == Holding::Memory))
        }
        Holding::Registers if is_tiny_elimination(task, teams) => {
            TINY_SHARE * in_registers(task, teams, &device.limits)
        }
        Holding::Registers => panels * in_registers(&teams.share(task), teams, &device.limits),
        _ => LAST * (1.0 + in_memory(task, teams, &device.limits)),
    }
}

/// Whether `lapack/registers/tiny.h` serves, for a matrix that is about square.
pub(super) fn is_tiny_elimination(task: &Task, teams: &Teams) -> bool {
    let [rows, cols] = teams.tile(task);
    matches!(task.routine, Routine::Lu | Routine::Inverse)
        && teams.size() == 1
        && rows <= 4
        && cols <= 5
}

/// How far the teams are from the best, in doublings.
fn in_memory(task: &Task, teams: &Teams, limits: &Limits) -> f64 {
    /// No shape makes up for working in global memory.
    const UNSTAGED: f64 = 16.0;
    let [rows, cols] = teams.share(task).held().map(|len| len as f64);
    let [down, across] = teams.grid.map(|len| len as f64);
    let nearly_fits = rows * cols * task.dtype().size() as f64 <= 1.5 * limits.local_memory as f64;
    let size = match task.routine {
        // Only many work-items hide the waits for global memory, but a matrix that nearly fits soon leaves it.
        Routine::Reduce(_) if !teams.is_staged => {
            (rows * cols / 16.0).clamp(1.0, if nearly_fits { 256.0 } else { 512.0 })
        }
        // A sweep's rotations come from one work-item, so small teams waste the least, until too few fit.
        _ => (rows * cols / 56.0).max(cols / 2.0 - 2.0).clamp(1.0, 256.0),
    };
    let best_down = if teams.is_staged { size / size.min(cols) } else { 4.0 };
    let doublings = (down / best_down).log2().abs() + (across * down / size).log2().abs();
    doublings + if teams.is_staged { 0.0 } else { UNSTAGED }
}

/// The lines of global memory that unstaged teams take for single elements. Work-items go down a column together,
/// which in a row-major or interleaved matrix has each element in another line.
fn scattered_lines(task: &Task, teams: &Teams) -> f64 {
    let loaded = [(!task.holds_sides()).then_some(task.a), task.b, task.c].into_iter().flatten();
    let is_scattered = |it: &Block| it.is_interleaved() || (it.cols() > 1 && !it.is_by_cols());
    let elements: usize = loaded.filter(is_scattered).map(|it| it.rows() * it.cols()).sum();
    (elements * teams.grid[0].min(LOCKSTEP)) as f64 / LOCKSTEP as f64
}

/// A multiprocessor's cycles for one team's work.
fn in_registers(given: &Task, teams: &Teams, limits: &Limits) -> f64 {
    let (copies, task) = (given.is_apart() && !teams.is_staged, &given.in_place());
    let (steps, dtype, size) = (Work::steps(task, teams), task.dtype(), teams.size());
    let total = |of: fn(&Work) -> f64| steps.iter().map(of).sum::<f64>();
    let (subgroups, words) = (size as f64 / LOCKSTEP as f64, (dtype.size() / 4) as f64);
    let elements: usize =
        task.blocks().iter().take(4).flatten().map(|it| it.rows() * it.cols()).sum();
    let moved = elements as f64 / size as f64;
    let per_multiply_add =
        (if dtype.is_complex() { 4 } else { 1 } * dtype.real().size() / 4) as f64;
    let accesses = if size == 1 { 0.0 } else { total(|step| step.accesses) };
    let shuffles = total(|step| step.reductions) * f64::from(teams.grid[0].ilog2()) * words;
    let wide_steps =
        if teams.grid[0] > LOCKSTEP { total(|step| step.reductions.min(1.0)) } else { 0.0 };
    let instructions = total(|step| step.multiply_adds) * per_multiply_add
        + total(|step| step.others)
        + accesses
        + PER_SHUFFLE * shuffles
        + PER_WIDE_STEP * wide_steps
        + PER_MOVE[usize::from(teams.is_staged)] * moved;
    let issue = instructions * subgroups / SCHEDULERS as f64;
    let moving = match teams.is_staged {
        true => PASSES_TO_STAGE * words * moved * subgroups,
        // Neighbouring work-items then have neighbouring items, which are interleaved.
        false if size == 1 => 0.0,
        false => PASSES_PER_LINE * scattered_lines(given, teams),
    };
    let local = (accesses + shuffles) * subgroups + moving;
    let memory = 2.0 * (elements * dtype.size()) as f64 / BYTES_PER_CYCLE;

    let reads_far = !teams.is_staged && task.holds_sides();
    let pivots = matches!(task.routine, Routine::Lu | Routine::Inverse);
    let lifetime = START_WAIT
        + INSTRUCTION_WAIT[usize::from(pivots)] * instructions
        + (STEP_WAIT + if reads_far { FAR_WAIT } else { 0.0 }) * steps.len() as f64
        + if copies { FAR_WAIT * moved } else { 0.0 }
        + BARRIER_WAIT[usize::from(size > LOCKSTEP)] * total(|step| step.barriers);
    let groups =
        resident_groups(task, teams, Rooms::new(task, teams, limits, Padding::None).bytes, limits);
    bottleneck([memory, issue, local, lifetime / (groups * teams.to_a_group) as f64])
}
