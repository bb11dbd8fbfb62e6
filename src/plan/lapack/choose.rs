//! The algorithms to run a task on a device, best first.

use std::fmt;
use std::ops::RangeInclusive;

use itertools::iproduct;

use super::cost;
use super::local_layout::{LocalLayout, Padding};
use super::task::{Routine, Task};
use super::teams::{Placement, Teams};
use crate::DeviceKind;
use crate::plan::Hardware;
use crate::plan::Path;
use crate::plan::hardware::largest_group;

/// Up to this size, a kernel is compiled for the exact problem.
pub(super) const EXACT_UP_TO: usize = 128;
/// So may the longer side be, which exact kernels count in 32 bits.
const LONGEST_EXACT: usize = 1 << 16;
/// Blocks are no smaller than this.
pub(super) const BLOCK: usize = 32;
/// Beyond this size, solves gain from blocks, as does everything on a CPU.
const LARGEST_SOLVE: usize = 64;
/// Beyond so many bytes, an LU or QR has a multiprocessor's registers to itself. Nothing then hides its waits.
const LARGEST_SHARING_BYTES: usize = 72 << 10;
/// The most elements that a CPU's work-item holds in registers.
const MAX_HELD_ON_CPU: usize = 4 * 5;
/// So many right-hand sides are solved for in the factorisation's own kernel, if it has one.
const FEW_SIDES: usize = 8;
/// The right-hand sides that one of OpenCL's vectors can hold.
const LANES: RangeInclusive<usize> = 2..=16;
/// With no more matrices than this on a multiprocessor, a spectrum's one kernel mostly waits.
const FEW_RESIDENT: usize = 12;
const SHORT_COLUMN: usize = 4;
const LARGEST_TEAM: usize = 512;
const PANELS: [usize; 3] = [64, 32, 16];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Algorithm {
    Kernel(Teams),
    Blocked,
    FactorThenSolve,
    /// QR, a multiplication by Qᴴ and a triangular solve.
    LeastSquares,
    /// A spectrum's reduction, sweeps and reflections.
    Banded,
}

impl Algorithm {
    pub(super) fn path(&self) -> Path {
        match self {
            Self::Kernel(teams) => teams.path(),
            Self::Blocked => Path::Blocked,
            Self::FactorThenSolve | Self::LeastSquares | Self::Banded => Path::Composed,
        }
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kernel(teams) => teams.fmt(f),
            Self::Blocked => {
                f.write_str("small factorisations and solves, with products between them")
            }
            Self::FactorThenSolve | Self::LeastSquares => {
                f.write_str("a factorisation, and then a solve")
            }
            Self::Banded => f.write_str("a reduction to a band, sweeps on that, and reflections"),
        }
    }
}

/// It has the generic kernel at least.
pub(super) fn algorithms(given: &Task, device: &Hardware) -> Vec<Algorithm> {
    let task = &given.in_place();
    let order = task.a.rows().min(task.a.cols());
    let is_fused = matches!(task.routine, Routine::Cholesky | Routine::Lu) && task.b.is_some();
    let in_parts = match task.routine {
        _ if is_fused => Some(Algorithm::FactorThenSolve),
        Routine::Eigen | Routine::Svd => (order > 1).then_some(Algorithm::Banded),
        Routine::Reduce(_)
        | Routine::TruncatedSvd(_)
        | Routine::Determinant
        | Routine::Arrange(_) => None,
        _ => (order > BLOCK).then_some(Algorithm::Blocked),
    };
    let is_solve = matches!(task.routine, Routine::Solve(_)) && task.sides() > FEW_SIDES;
    let largest =
        if is_solve || device.kind == DeviceKind::Cpu { LARGEST_SOLVE } else { EXACT_UP_TO };
    let prefers_parts = (order > largest && !task.is_spectral())
        || gains_from_blocks(task)
        || (is_fused && task.sides() > order.max(FEW_SIDES));

    let mut costed: Vec<_> =
        exact(task, device).map(|teams| (cost::of(given, &teams, device), teams)).collect();
    costed.sort_by(|a, b| a.0.total_cmp(&b.0));
    // On a GPU, blocks in registers beat a whole matrix in local memory, and a factor that each step reads afar.
    let leads = |teams: &Teams| match teams.placement {
        _ if device.kind == DeviceKind::Cpu => true,
        _ if task.is_spectral() => order <= BLOCK || hides_the_chase(task, teams, device),
        placement => placement == Placement::Registers && (teams.is_staged || !is_solve),
    };
    let leading = costed.iter().take_while(|(_, teams)| !prefers_parts && leads(teams)).count();
    let all = costed.into_iter().map(|(_, teams)| teams).chain([generic(task, device)]);
    let mut algorithms: Vec<_> = all.map(Algorithm::Kernel).collect();
    algorithms.splice(leading..leading, in_parts);
    algorithms
}

/// The best teams that stage all of `task` in local memory and are `wanted`, if there are any.
pub(super) fn staged(
    task: &Task,
    device: &Hardware,
    wanted: impl Fn(&Teams) -> bool,
) -> Option<Teams> {
    algorithms(task, device).into_iter().find_map(|algorithm| match algorithm {
        Algorithm::Kernel(teams) if teams.is_staged && teams.panel.is_none() && wanted(&teams) => {
            Some(teams)
        }
        _ => None,
    })
}

/// Whether an LU or QR is large enough to gain from blocks, and not so tall that those take the generic kernel.
fn gains_from_blocks(task: &Task) -> bool {
    let [rows, cols] = task.a.shape();
    matches!(task.routine, Routine::Lu | Routine::Qr)
        && rows.min(cols) > BLOCK
        && rows <= EXACT_UP_TO
        && cols.saturating_mul(rows * task.dtype().size()) > LARGEST_SHARING_BYTES
}

/// Whether enough of a spectrum's matrices fit in local memory for some to work while others wait for a sweep.
fn hides_the_chase(task: &Task, teams: &Teams, device: &Hardware) -> bool {
    let bytes = LocalLayout::new(task, teams, &device.limits, Padding::None).bytes;
    teams.is_staged && device.arch.local_memory / bytes * teams.per_group > FEW_RESIDENT
}

/// Whether A is small enough for kernels of its own.
pub(super) fn has_exact_size(task: &Task) -> bool {
    let [rows, cols] = task.a.shape();
    rows.min(cols) <= EXACT_UP_TO && rows.max(cols) <= LONGEST_EXACT
}

pub(super) fn generic(task: &Task, device: &Hardware) -> Teams {
    let ([rows, cols], subgroup) = (task.held(), device.arch.simd_width);
    let (wanted, has_shuffles) = match rows.max(cols) {
        _ if device.kind == DeviceKind::Cpu || task.routine == Routine::Determinant => (1, false),
        ..=4 => (1, false),
        5..=32 => (subgroup, false),
        _ => (256, !device.limits.subgroup_widths.is_empty()),
    };
    let most = largest_group(&device.limits);
    let size = most.min(wanted);
    let down = size.min(if has_shuffles { subgroup } else { 8 });
    let per_group =
        if size == 1 && device.kind != DeviceKind::Cpu { most.min(subgroup) } else { 1 };
    let panel = (task.has_panels() && task.sides() > PANELS[0]).then_some(PANELS[0]);
    Teams {
        grid: [down, size / down],
        per_group,
        placement: Placement::Generic,
        is_staged: false,
        panel,
    }
}

/// All teams for the exact sizes that the device has room for.
fn exact<'a>(task: &'a Task, device: &'a Hardware) -> impl Iterator<Item = Teams> + 'a {
    let has_kernel = !matches!(task.routine, Routine::Determinant | Routine::Arrange(_))
        && task.blocks().iter().flatten().all(|block| !block.shape().contains(&0))
        && has_exact_size(task);
    let is_whole = !task.has_panels() || task.sides() <= EXACT_UP_TO;
    let panels = PANELS.into_iter().filter(|&panel| task.has_panels() && panel < task.sides());
    let panels: Vec<_> = is_whole.then_some(None).into_iter().chain(panels.map(Some)).collect();
    let holdings = match task.routine {
        _ if !has_kernel => &[][..],
        _ if task.is_spectral() || task.routine == Routine::UnpivotedLu => &[Placement::Memory],
        _ => &[Placement::Lanes, Placement::Registers, Placement::Memory],
    };
    // A CPU gains nothing from teams, and PoCL miscompiles some loops around their barriers.
    let largest = if device.kind == DeviceKind::Cpu { 1 } else { LARGEST_TEAM };
    let sides = |len: usize| {
        (0..=largest.ilog2()).map(|power| 1 << power).filter(move |&side| side < 2 * len)
    };
    let [rows, cols] = task.held();
    let all = iproduct!(holdings, panels, sides(rows), sides(cols), [true, false]);
    all.filter_map(move |(&placement, panel, down, across, is_staged)| {
        let teams = Teams { grid: [down, across], per_group: 1, placement, is_staged, panel };
        grouped(task, teams, device).filter(|teams| is_sensible(task, teams, device))
    })
}

/// With as many teams to a group as is best, if one fits.
fn grouped(task: &Task, teams: Teams, device: &Hardware) -> Option<Teams> {
    let (limits, size, share) = (&device.limits, teams.size(), teams.share(task));
    let wanted = match device.kind {
        _ if !teams.is_staged && size > 1 => 1,
        DeviceKind::Cpu if teams.is_staged => 1,
        DeviceKind::Cpu => 16,
        _ => (2 * device.arch.simd_width / size).max(1),
    };
    let fits = |teams: &Teams| {
        teams.group_size() <= limits.max_group_size.min(LARGEST_TEAM)
            && LocalLayout::new(&share, teams, limits, Padding::None).bytes <= limits.local_memory
    };
    (0..=wanted.ilog2()).map(|halvings| Teams { per_group: wanted >> halvings, ..teams }).find(fits)
}

fn is_sensible(task: &Task, teams: &Teams, device: &Hardware) -> bool {
    let (size, is_cpu, [down, across]) =
        (teams.size(), device.kind == DeviceKind::Cpu, teams.tile(task));
    let subgroup = device.arch.simd_width;
    let fills_subgroup = teams.group_size() >= subgroup.min(device.limits.max_group_size);
    match (teams.placement, is_cpu) {
        (Placement::Lanes, _) => {
            let is_real_solve =
                matches!(task.routine, Routine::Solve(_)) && !task.dtype().is_complex();
            is_cpu
                && is_real_solve
                && !teams.is_staged
                && LANES.contains(&teams.share(task).sides())
        }
        (Placement::Registers, true) => !teams.is_staged && down * across <= MAX_HELD_ON_CPU,
        (Placement::Registers, false) => {
            // NVIDIA's OpenCL runs a QR with a whole column to each work-item at under half the speed.
            let has_long_columns = teams.grid[0] == 1 && size > 1 && down > SHORT_COLUMN;
            fills_subgroup
                && !(task.routine == Routine::Qr && has_long_columns)
                && (teams.is_staged || size >= subgroup || task.a.is_interleaved())
                && cost::fits_registers(task, teams, device)
        }
        (_, true) => teams.is_staged == task.is_spectral(),
        (_, false) => {
            fills_subgroup && (teams.is_staged || (task.is_spectral() && size >= subgroup))
        }
    }
}
