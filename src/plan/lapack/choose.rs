//! Lists the algorithms that can run a task on a device, best first.

use std::fmt;

use itertools::iproduct;

use super::local_layout::LocalLayout;
use super::logged::Logged;
use super::routine::Routine;
use super::tall::Tsqr;
use super::task::Task;
use super::teams::{Placement, Teams};
use super::{compound, cost, unblocked};
use crate::DeviceKind;
use crate::plan::hardware::largest_group;
use crate::plan::search::ranked;
use crate::plan::{Hardware, Path};

/// Up to this order, a kernel is compiled for the exact sizes.
pub(super) const MAX_EXACT_ORDER: usize = 128;
/// The limit on the longer dimension of such a kernel's matrix, which it indexes with 32 bits.
pub(super) const MAX_EXACT_LENGTH: usize = 1 << 16;
/// The smallest block size of the blocked algorithms.
pub(super) const BLOCK: usize = 32;
/// Above this order, blocking is faster for solves with many right-hand sides, and for every routine on a CPU.
const MAX_UNBLOCKED_SOLVE: usize = 64;
/// An LU or QR of a larger matrix takes all of a multiprocessor's registers, so no other group can hide its latency.
const MAX_UNBLOCKED_BYTES: usize = 72 << 10;
/// The most elements that a CPU's work-item holds in registers.
const MAX_TILE_ON_CPU: usize = 4 * 5;
/// Up to this many right-hand sides are always solved for in the factorisation's own kernel, if it has one.
const FEW_RHS: usize = 8;
/// With at most this many matrices resident on a multiprocessor, a single eigenvalue or SVD kernel is latency-bound.
const FEW_RESIDENT: usize = 12;
/// Above this order, the unrolled eigenvalue problem or SVD of one work-item overflows the instruction cache.
const MAX_TINY_ORDER: usize = 9;
/// Below this order, a single eigenvalue or SVD kernel in local memory is faster than passing rotations on in a log.
const MIN_LOGGED_ORDER: usize = 7;
/// The longest column that a work-item of a QR team may hold alone.
const SHORT_COLUMN: usize = 4;
const MAX_TEAM_SIZE: usize = 512;
/// The widths of the panels into which B may be split.
const PANELS: [usize; 3] = [64, 32, 16];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Algorithm {
    Kernel(Teams),
    Blocked,
    FactorThenSolve,
    /// The separate tasks of a [compound](Task::is_compound) one.
    InSteps,
    /// QR, a multiplication by Qᴴ and a triangular solve.
    LeastSquares,
    /// An eigenvalue problem or SVD in three phases: reduction, QR iteration and back-transformation.
    Banded,
    /// The same with divide and conquer, and with many groups for each matrix.
    DivideAndConquer,
    /// An eigenvalue problem or SVD in the registers of one work-item.
    Tiny(Teams),
    /// One that a team reduces in its registers, and whose rotations are logged and then applied.
    Logged(Logged),
    /// The QR factorisation of a panel that is too tall for one team.
    Tsqr(Tsqr),
    /// The SVD of a tall matrix, from that of its R.
    QrThenSvd,
    /// The eigenvectors of a general matrix, from its Schur decomposition.
    Eigenpairs,
}

impl Algorithm {
    pub(super) fn path(&self) -> Path {
        match self {
            Self::Kernel(teams) | Self::Tiny(teams) => teams.path(),
            Self::Blocked | Self::Tsqr(_) | Self::DivideAndConquer => Path::Blocked,
            Self::FactorThenSolve
            | Self::InSteps
            | Self::LeastSquares
            | Self::Banded
            | Self::Logged(_)
            | Self::Eigenpairs
            | Self::QrThenSvd => Path::Composed,
        }
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kernel(teams) | Self::Tiny(teams) => return teams.fmt(f),
            Self::Logged(logged) => {
                return write!(f, "logged rotations, after a reduction by {}", logged.condensing);
            }
            Self::Blocked => "small factorisations and solves, with products between them",
            Self::FactorThenSolve | Self::LeastSquares => "a factorisation, and then a solve",
            Self::InSteps => "a factorisation, and then the use of its factors",
            Self::Tsqr(_) => "TSQR, and the reconstruction of its Householder reflectors",
            Self::Eigenpairs => "a Schur decomposition, and then back-substitution",
            Self::QrThenSvd => "a QR factorisation, and then the SVD of its R",
            Self::DivideAndConquer => {
                "Householder reduction, divide and conquer, and back-transformation"
            }
            Self::Banded => "Householder reduction, QR iteration and back-transformation",
        })
    }
}

/// The list is never empty, because it always has the generic kernel or separate steps.
pub(super) fn algorithms(given: &Task, device: &Hardware) -> Vec<Algorithm> {
    if let Routine::Unblocked(kind) = given.routine {
        return unblocked::algorithms(kind, given, device);
    }
    if given.is_compound() {
        return compound::algorithms(given, device);
    }
    let task = &given.in_place();
    let order = task.a.rows().min(task.a.cols());
    let is_fused = matches!(task.routine, Routine::Cholesky | Routine::Lu) && task.b.is_some();
    let is_tall = task.a.rows() > MAX_EXACT_ORDER && order > 0 && device.kind != DeviceKind::Cpu;
    let in_steps = match task.routine {
        _ if is_fused => Some(Algorithm::FactorThenSolve),
        Routine::Eigen | Routine::Svd => (order > 1).then_some(Algorithm::Banded),
        Routine::Reduce(_)
        | Routine::TruncatedSvd(_)
        | Routine::Determinant
        | Routine::Auxiliary(_) => None,
        Routine::Qr | Routine::Reflect(_) if is_tall => Some(Algorithm::Blocked),
        _ => (order > BLOCK).then_some(Algorithm::Blocked),
    };
    let is_solve = matches!(task.routine, Routine::Solve(_)) && task.nrhs() > FEW_RHS;
    let largest = if is_solve || device.kind == DeviceKind::Cpu {
        MAX_UNBLOCKED_SOLVE
    } else {
        MAX_EXACT_ORDER
    };
    let prefers_steps = (order > largest && !task.is_eigen_or_svd())
        || gains_from_blocks(task)
        || (is_fused
            && (task.nrhs() > order.max(FEW_RHS) || compound::factors_once(given, device)));

    let best_first = ranked(exact(task, device), |teams| cost::of(given, teams, device));
    let kernels: Vec<_> = best_first.collect();
    // These kernels rank ahead of the algorithm in several steps. On a GPU, blocks in registers are faster than a whole
    // matrix in local memory, and than a solve that reads its factor from global memory at every step.
    let leads = |teams: &Teams| match teams.placement {
        _ if device.kind == DeviceKind::Cpu => true,
        _ if task.is_eigen_or_svd() => order <= BLOCK || hides_sweep_latency(task, teams, device),
        placement => placement == Placement::Registers && (teams.is_staged || !is_solve),
    };
    let leading = kernels.iter().take_while(|teams| !prefers_steps && leads(teams)).count();
    let all = kernels.into_iter().chain([generic(task, device)]);
    let mut algorithms: Vec<_> = all.map(Algorithm::Kernel).collect();
    algorithms.splice(leading..leading, in_steps);
    if matches!(task.routine, Routine::Eigen | Routine::Svd)
        && order > 1
        && device.kind != DeviceKind::Cpu
    {
        let place = if order > MAX_EXACT_ORDER { 0 } else { algorithms.len() };
        algorithms.insert(place, Algorithm::DivideAndConquer);
    }
    if task.routine == Routine::Svd && is_tall && task.a.rows() >= 2 * order {
        algorithms.insert(0, Algorithm::QrThenSvd);
    }
    if matches!(task.routine, Routine::Eigen | Routine::Svd)
        && order > 1
        && device.kind != DeviceKind::Cpu
    {
        let logged = Logged::candidates(task, device).into_iter().map(Algorithm::Logged);
        let place = if order < MIN_LOGGED_ORDER && !is_tall { leading } else { 0 };
        algorithms.splice(place..place, logged);
        let is_tiny =
            |teams: &Teams| order <= MAX_TINY_ORDER && teams.size() == 1 && teams.is_staged;
        algorithms.splice(0..0, exact(&as_tiny(task), device).find(is_tiny).map(Algorithm::Tiny));
    }
    algorithms
}

/// An eigenvalue problem or SVD as the task of [`Algorithm::Tiny`].
pub(super) fn as_tiny(task: &Task) -> Task {
    task.with_band(Routine::TinySpectrum(task.band()))
}

/// The best teams that stage all of `task` in local memory and are `wanted`, if there are any.
pub(super) fn staged(
    task: &Task,
    device: &Hardware,
    wanted: impl Fn(&Teams) -> bool,
) -> Option<Teams> {
    algorithms(task, device).into_iter().find_map(|algorithm| {
        let Algorithm::Kernel(teams) = algorithm else { return None };
        (teams.is_staged && teams.panel.is_none() && wanted(&teams)).then_some(teams)
    })
}

/// Whether an LU or QR is large enough to gain from blocks, and not so tall that its panels need the generic kernel.
fn gains_from_blocks(task: &Task) -> bool {
    let [rows, cols] = task.a.shape();
    matches!(task.routine, Routine::Lu | Routine::Qr)
        && rows.min(cols) > BLOCK
        && rows <= MAX_EXACT_ORDER
        && cols.saturating_mul(rows * task.dtype().size()) > MAX_UNBLOCKED_BYTES
}

/// Whether enough matrices fit in local memory to hide the latency of each other's serial QR sweeps.
fn hides_sweep_latency(task: &Task, teams: &Teams, device: &Hardware) -> bool {
    let bytes = LocalLayout::new(task, teams, device, false).bytes;
    teams.is_staged && device.arch.local_memory / bytes * teams.per_group > FEW_RESIDENT
}

/// Whether A is small enough for kernels that are compiled for its exact size.
pub(super) fn has_exact_size(task: &Task) -> bool {
    let [rows, cols] = task.a.shape();
    rows.min(cols) <= MAX_EXACT_ORDER && rows.max(cols) <= MAX_EXACT_LENGTH
}

pub(super) fn generic(task: &Task, device: &Hardware) -> Teams {
    let [rows, cols] = task.register_shape();
    let len = match task.routine {
        Routine::Unblocked(kind) => kind.width(task),
        _ => rows.max(cols),
    };
    generic_for(len, task, device)
}

/// The teams of the generic kernel that suits matrices with a side of this `len`.
pub(super) fn generic_for(len: usize, task: &Task, device: &Hardware) -> Teams {
    let subgroup = device.arch.simd_width;
    let (wanted, has_shuffles) = match len {
        _ if device.kind == DeviceKind::Cpu || task.routine == Routine::Determinant => (1, false),
        ..=4 => (1, false),
        5..=32 => (subgroup, false),
        _ => (256, !device.limits.subgroup_widths.is_empty()),
    };
    let limit = largest_group(&device.limits);
    let size = limit.min(wanted);
    let down = size.min(if has_shuffles { subgroup } else { 8 });
    let per_group =
        if size == 1 && device.kind != DeviceKind::Cpu { limit.min(subgroup) } else { 1 };
    let panel = (task.has_panels() && task.nrhs() > PANELS[0]).then_some(PANELS[0]);
    Teams { panel, ..Teams::generic([down, size / down], per_group) }
}

/// All team shapes for a kernel with exact sizes that fit the device.
pub(super) fn exact<'a>(task: &'a Task, device: &'a Hardware) -> impl Iterator<Item = Teams> + 'a {
    let has_kernel = !matches!(task.routine, Routine::Determinant | Routine::Auxiliary(_))
        && task.blocks().iter().flatten().all(|block| !block.shape().contains(&0))
        && has_exact_size(task);
    let is_whole = !task.has_panels() || task.nrhs() <= MAX_EXACT_ORDER;
    let panels = PANELS.into_iter().filter(|&panel| task.has_panels() && panel < task.nrhs());
    let panels: Vec<_> = is_whole.then_some(None).into_iter().chain(panels.map(Some)).collect();
    let placements = match task.routine {
        _ if !has_kernel => &[][..],
        _ if task.is_compound() => &[Placement::Registers],
        Routine::TinySpectrum(_) | Routine::Condense(_) => &[Placement::Registers],
        _ if task.is_eigen_or_svd() || task.routine == Routine::UnpivotedLu => &[Placement::Memory],
        _ => &[Placement::Registers, Placement::Memory],
    };
    // A CPU gains nothing from teams, and PoCL miscompiles some loops around their barriers.
    let largest = if device.kind == DeviceKind::Cpu { 1 } else { MAX_TEAM_SIZE };
    let extents = |len: usize| {
        (0..=largest.ilog2()).map(|power| 1 << power).filter(move |&extent| extent < 2 * len)
    };
    let [rows, cols] = task.register_shape();
    let all = iproduct!(placements, panels, extents(rows), extents(cols), [true, false]);
    all.filter_map(move |(&placement, panel, down, across, is_staged)| {
        let teams = Teams { is_staged, panel, ..Teams::staged([down, across], placement) };
        grouped(task, teams, device).filter(|teams| is_viable(task, teams, device))
    })
}

/// Sets the number of teams in a group, or returns `None` if not even one fits.
pub(super) fn grouped(task: &Task, teams: Teams, device: &Hardware) -> Option<Teams> {
    let (limits, size, part) = (&device.limits, teams.size(), teams.per_team(task));
    let wanted = match device.kind {
        _ if !teams.is_staged && size > 1 => 1,
        DeviceKind::Cpu if teams.is_staged => 1,
        DeviceKind::Cpu => 16,
        _ => (2 * device.arch.simd_width / size).max(1),
    };
    let fits = |teams: &Teams| {
        teams.group_size() <= limits.max_group_size.min(MAX_TEAM_SIZE)
            && LocalLayout::new(&part, teams, device, false).bytes <= limits.local_memory
    };
    (0..=wanted.ilog2()).map(|halvings| Teams { per_group: wanted >> halvings, ..teams }).find(fits)
}

/// Rules out the shapes that the kernels do not support or that are known to be slow.
fn is_viable(task: &Task, teams: &Teams, device: &Hardware) -> bool {
    let (size, is_cpu, [down, across]) =
        (teams.size(), device.kind == DeviceKind::Cpu, teams.tile(task));
    let subgroup = device.arch.simd_width;
    let fills_subgroup = teams.group_size() >= subgroup.min(device.limits.max_group_size);
    match (teams.placement, is_cpu) {
        (Placement::Registers, true) => {
            !teams.is_staged && !task.is_compound() && down * across <= MAX_TILE_ON_CPU
        }
        (Placement::Registers, false) => {
            // NVIDIA's OpenCL runs a QR at less than half the speed if each work-item has a whole column.
            let is_qr = matches!(
                task.routine,
                Routine::Qr | Routine::Orthogonalize | Routine::LeastSquares | Routine::Compress
            );
            let has_long_columns = teams.grid[0] == 1 && size > 1 && down > SHORT_COLUMN;
            fills_subgroup
                && !(is_qr && has_long_columns)
                && (teams.is_staged
                    || (!task.is_compound() && (size >= subgroup || task.a.is_interleaved())))
                && cost::fits_registers(task, teams, device)
        }
        (_, true) => teams.is_staged == task.is_eigen_or_svd(),
        (_, false) => {
            fills_subgroup && (teams.is_staged || (task.is_eigen_or_svd() && size >= subgroup))
        }
    }
}
