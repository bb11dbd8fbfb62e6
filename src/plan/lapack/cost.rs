//! A model of a kernel's time, which ranks its teams.
//!
//! A multiprocessor has several resources that work at once, and the busiest sets the pace. The
//! constants are an H100's, fitted to timings from `manymat bench --implementations`.

use super::rooms::{Padding, Rooms};
use super::task::{Factors, Routine, Task};
use super::teams::{Holding, Teams};
use crate::plan::library::{
    self, RESERVED_LOCAL_BYTES, SCHEDULERS, bottleneck, local_memory_per_unit,
};
use crate::{DeviceInfo, DeviceKind};

const LOCKSTEP: f64 = library::LOCKSTEP as f64;
const REGISTERS: usize = 1 << 16;
const MOST_REGISTERS: usize = 232;
const OTHER_REGISTERS: usize = 28;
/// More multiply-adds than this in a kernel's text take too long to compile.
const MOST_UNROLLED: usize = 4500;
/// Ranks teams that work in memory after all that work in registers.
const LAST: f64 = 1e12;

/// One work-item's instructions.
#[derive(Default)]
struct Work {
    steps: f64,
    multiply_adds: f64,
    others: f64,
    /// Accesses to local memory, and the shuffles that wait for each other.
    accesses: f64,
    shuffles: f64,
    rounds: f64,
    barriers: f64,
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

pub(super) fn fits_registers(task: &Task, teams: &Teams) -> bool {
    let [down, across] = teams.tile(task);
    let unrolled = match task.routine {
        Routine::Solve(_) | Routine::Reflect(_) => down,
        _ if task.b.is_some() => down.max(across),
        _ => across,
    };
    registers(task, teams) <= MOST_REGISTERS.min(REGISTERS / teams.group_size())
        && unrolled * down * across * if task.dtype().is_complex() { 2 } else { 1 } <= MOST_UNROLLED
}

impl Work {
    fn new(task: &Task, teams: &Teams) -> Self {
        let mut work = Self::default();
        let order = task.a.rows().min(task.a.cols());
        let solves = match task.routine {
            Routine::Solve(Factors::Triangular) => 1,
            Routine::Solve(_) => 2,
            Routine::Cholesky | Routine::Lu if task.b.is_some() => 2,
            _ => 0,
        };
        for k in 0..order {
            work.factor(task, teams, k);
            (0..solves).for_each(|_| work.solve(task, teams, k));
        }
        work
    }

    fn factor(&mut self, task: &Task, teams: &Teams, k: usize) {
        let ([down, across], tile) = (teams.grid, teams.tile(task));
        let [all_rows, all_cols] = tile.map(|len| len as f64);
        let [rows, cols] = [all_rows - (k / down) as f64, all_cols - (k / across) as f64];
        let (rounds, words) = (f64::from(down.ilog2()), (task.dtype().size() / 4) as f64);
        let shared = if across > 1 { 2.0 } else { 0.0 };
        // Multiply-adds, other instructions, accesses, reductions, those in a row, barriers.
        let step = match task.routine {
            Routine::Cholesky => [
                rows * (cols + 1.0) / 2.0 + rows + cols,
                25.0 + 3.0 * rows,
                rows * (1.0 + shared / 2.0) + cols,
                0.0,
                0.0,
                1.0,
            ],
            Routine::Lu | Routine::Inverse => {
                let cols = if task.routine == Routine::Lu { cols } else { all_cols };
                let others = 30.0 + 14.0 * all_rows + (all_rows - 1.0) * cols * words;
                [
                    all_rows * (cols + 4.0),
                    others,
                    shared * all_rows + 2.0 * cols,
                    2.0,
                    2.0,
                    1.0 + shared / 2.0,
                ]
            }
            Routine::Qr => {
                [rows * (2.0 * cols + 4.0), 55.0 + 3.0 * rows, 2.0 * rows, 2.0 + cols, 3.0, 1.0]
            }
            Routine::Reflect(_) => [2.0 * rows * all_cols, 10.0, rows, all_cols, 1.0, 0.0],
            _ => return,
        };
        self.add(step, rounds);
    }

    fn solve(&mut self, task: &Task, teams: &Teams, k: usize) {
        let [down, across] = teams.grid;
        let rows = (teams.tile(task)[0] - k / down) as f64;
        let (cols, shares) = (task.sides().div_ceil(across) as f64, f64::from(down > 1));
        self.add(
            [(rows + 4.0) * cols, 20.0 + 2.0 * cols, rows + 2.0 * shares * cols, 0.0, 0.0, shares],
            0.0,
        );
    }

    fn add(
        &mut self,
        [multiply_adds, others, accesses, sums, in_a_row, barriers]: [f64; 6],
        rounds: f64,
    ) {
        self.steps += 1.0;
        self.multiply_adds += multiply_adds;
        self.others += others;
        self.accesses += accesses;
        self.shuffles += sums * rounds;
        self.rounds += in_a_row * rounds;
        self.barriers += barriers;
    }
}

/// Less is better.
pub(super) fn of(task: &Task, teams: &Teams, device: &DeviceInfo) -> f64 {
    let panels = teams.panel.map_or(1, |panel| task.sides().div_ceil(panel)) as f64;
    match teams.holding {
        holding if device.kind == DeviceKind::Cpu => {
            panels * (1.0 + f64::from(holding == Holding::Memory))
        }
        Holding::Registers => panels * in_registers(&teams.share(task), teams, device),
        _ => LAST * (1.0 + in_memory(task, teams)),
    }
}

/// How far the teams are from the best, in doublings.
fn in_memory(task: &Task, teams: &Teams) -> f64 {
    let ([rows, cols], [down, across]) = (teams.share(task).held(), teams.grid);
    let size = ((rows * cols) as f64 / 16.0).clamp(1.0, 256.0);
    let best_across = size.min(cols as f64);
    (across as f64 / best_across).log2().abs() + (down as f64 * best_across / size).log2().abs()
}

/// A multiprocessor's cycles for one team's work.
fn in_registers(task: &Task, teams: &Teams, device: &DeviceInfo) -> f64 {
    let (work, dtype, limits) = (Work::new(task, teams), task.dtype(), &device.limits);
    let (size, words) = (teams.size() as f64, (dtype.size() / 4) as f64);
    let elements: usize =
        task.blocks().iter().take(4).flatten().map(|it| it.rows() * it.cols()).sum();
    let moved = elements as f64 / size;
    let per_multiply_add =
        (if dtype.is_complex() { 4 } else { 1 } * dtype.real().size() / 4) as f64;
    let accesses = if teams.size() == 1 { 0.0 } else { work.accesses };
    let instructions = work.multiply_adds * per_multiply_add
        + work.others
        + accesses
        + 2.0 * words * work.shuffles
        + moved * if teams.is_staged { 20.0 } else { 6.0 };
    let issue = instructions * size / LOCKSTEP / SCHEDULERS as f64;
    let local = (accesses + words * (work.shuffles + 4.0 * moved)) * size / LOCKSTEP;
    let memory = 2.0 * (elements * dtype.size()) as f64 / 12.8;

    let bytes = Rooms::new(task, teams, limits, Padding::None).bytes + RESERVED_LOCAL_BYTES;
    let groups = (local_memory_per_unit(limits) / bytes)
        .min(REGISTERS / (registers(task, teams) * teams.group_size()))
        .min(2048 / teams.group_size())
        .clamp(1, 32);
    let per_barrier = if size > LOCKSTEP { 70.0 } else { 40.0 };
    let lifetime = 3000.0
        + 2.0 * instructions
        + 120.0 * work.steps
        + 35.0 * work.rounds
        + per_barrier * work.barriers;
    bottleneck([memory, issue, local, lifetime / (groups * teams.to_a_group) as f64])
}
