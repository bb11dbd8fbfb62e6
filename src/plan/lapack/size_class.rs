//! Solver kernels that serve a whole class of sizes. Their tiles are those for the largest matrix of the class, and they
//! take the real sizes and strides as arguments.

use super::block::Block;
use super::choose::{self, Algorithm, BLOCK};
use super::cost;
use super::routine::{Factors, Routine};
use super::tall::Tsqr;
use super::task::Task;
use super::teams::{Placement, Teams};
use crate::DeviceKind;
use crate::plan::Hardware;
use crate::plan::hardware::largest_group;
use crate::plan::search::ranked;
use crate::plan::size_class::MAX_TINY_SIZE;
use crate::view::Axis;

/// The classes of the rows, columns and right-hand sides of a whole problem, beyond the tiny sizes.
const LENGTHS: [usize; 7] = [16, 24, 32, 48, 64, 96, 128];
/// The order of the diagonal blocks of a large Cholesky factorisation or triangular solve.
pub(super) const DIAGONAL_BLOCK: usize = 64;
/// The classes of a panel's rows are the powers of two from this one on.
const MIN_PANEL_ROWS: usize = 128;
/// A taller panel of a QR is factored by TSQR.
const MAX_QR_PANEL_ROWS: usize = 1024;
/// The widths of an LU's panels. A tall one must be narrow to fit in a team's registers.
const PANEL_WIDTHS: [usize; 3] = [BLOCK, 16, 8];
const MAX_PANEL_TEAM: usize = 512;
/// A kernel with at most this many unrolled multiply-adds compiles in about half a second.
const MAX_UNROLLED: usize = 700;
/// A panel may have more, because it compiles in parallel with the other kernels of its solver.
const MAX_UNROLLED_PANEL: usize = 1024;

/// The most rows and columns of A, and the most right-hand sides of one team.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Class {
    pub(super) rows: usize,
    pub(super) cols: usize,
    pub(super) nrhs: usize,
}

impl Class {
    /// The largest task of this class that is like `task`. Of its strides, only those that are one mean anything.
    pub(super) fn largest(self, task: &Task) -> Task {
        let Self { rows, cols, nrhs } = self;
        let (rhs, square, one) = ([rows, nrhs], [cols, cols], [1, 1]);
        let (whole, list) = ([rows, cols], [rows.min(cols), 1]);
        let shapes = match task.routine {
            Routine::Qr => [one, whole, list, whole],
            Routine::Inverse => [rhs, whole, list, list],
            Routine::LuDeterminant => [one, one, list, whole],
            Routine::Orthogonalize => [whole, square, list, whole],
            Routine::LeastSquares => [rhs, [cols, nrhs], one, [cols.max(2), 2 * cols.max(2) + 10]],
            Routine::Compress => [rhs, [cols, cols + nrhs + 1], [rows, 1], list],
            _ => [rhs, if task.b.is_some() { rhs } else { whole }, list, whole],
        };
        let given = [task.b, task.c, task.list, task.scratch];
        let [b, c, list, scratch] =
            std::array::from_fn(|index| given[index].map(|it| enlarged(it, shapes[index])));
        Task { a: enlarged(task.a, whole), b, c, list, scratch, ..*task }
    }

    /// The best of the `wanted` teams that hold any task of this class in their registers.
    pub(super) fn teams(
        self,
        task: &Task,
        device: &Hardware,
        wanted: impl Fn(&Teams) -> bool,
    ) -> Option<Teams> {
        let (largest, in_place) = (self.largest(task), self.largest(task).in_place());
        let usable = choose::exact(&in_place, device).filter(|teams| {
            teams.placement == Placement::Registers
                && teams.size() > 1
                && cost::unrolled_terms(&in_place, teams) <= MAX_UNROLLED
                && wanted(teams)
        });
        let best = ranked(usable, |teams| cost::of(&largest, teams, device)).next()?;
        let nrhs = best.panel.unwrap_or(self.nrhs);
        let panel = Some(nrhs).filter(|&panel| task.has_panels() && panel < task.nrhs());
        Some(Teams { panel, class: Some(Self { nrhs, ..self }), ..best })
    }

    /// `teams` for any task of this class, if that fits the device.
    pub(super) fn fitting(self, task: &Task, teams: Teams, device: &Hardware) -> Option<Teams> {
        let largest = self.largest(task);
        let fits = teams.placement != Placement::Registers
            || cost::fits_registers(&largest, &teams, device);
        choose::grouped(&largest, Teams { class: Some(self), ..teams }, device).filter(|_| fits)
    }
}

fn enlarged(mut block: Block, shape @ [rows, cols]: [usize; 2]) -> Block {
    let [down, across] = block.form.axes.map(|axis| axis.stride());
    let strides = match (down, across) {
        (1, _) => [1, rows.max(2)],
        (_, 1) if cols > 1 => [cols, 1],
        _ => [2, 2 * rows],
    };
    block.form.axes = [0, 1].map(|axis| Axis::new(shape[axis], strides[axis] as isize));
    block.form.item_stride = 2 * (rows * cols) as isize + 2;
    block
}

/// The algorithm for a whole problem under [`Policy::SizeClass`](crate::Policy::SizeClass).
pub(super) fn algorithm(task: &Task, device: &Hardware) -> Algorithm {
    use Routine::{Cholesky, Inverse, Lu, Qr, Reflect, Solve};
    let exact = choose::algorithms(task, device)[0];
    let has_classes = (task.is_compound()
        || matches!(task.routine, Cholesky | Lu | Inverse | Qr | Solve(_) | Reflect(_)))
        && matches!(exact, Algorithm::Kernel(teams) if teams.placement == Placement::Registers);
    let rounded = |len: usize| match len {
        ..=MAX_TINY_SIZE => Some(len),
        _ => LENGTHS.into_iter().find(|&class| class >= len),
    };
    let in_class = || {
        let nrhs =
            if task.has_panels() { task.nrhs().min(choose::MAX_EXACT_ORDER) } else { task.nrhs() };
        let (rows, cols, nrhs) = (rounded(task.a.rows())?, rounded(task.a.cols())?, rounded(nrhs)?);
        Class { rows, cols, nrhs }.teams(task, device, |teams| {
            !task.is_compound() || teams.grid[0] <= device.arch.simd_width
        })
    };
    has_classes.then(in_class).flatten().map_or(exact, Algorithm::Kernel)
}

/// The class of the panels of a large QR with this many columns.
pub(super) fn qr_panel_width(cols: usize) -> usize {
    cols.next_power_of_two().clamp(4, BLOCK)
}

/// The same for the factorisation itself. Its panels are narrower if TSQR would not fit a team's registers otherwise.
pub(super) fn factored_panel_width(task: &Task, device: &Hardware) -> usize {
    let widest = qr_panel_width(task.a.cols());
    let fits =
        |&width: &usize| device.kind != DeviceKind::Cpu && Tsqr::new(task, width, device).is_some();
    [widest, widest.min(16), widest.min(8)].into_iter().find(fits).unwrap_or(widest)
}

/// The algorithm for a part of a large solver whose diagonal blocks and panels have up to `width` columns. It is `None`
/// if that part takes the generic kernel.
pub(super) fn block_algorithm(task: &Task, width: usize, device: &Hardware) -> Option<Algorithm> {
    let [rows, cols] = task.a.shape();
    let square = |order: usize| {
        let class = Class { rows: order, cols: order, nrhs: DIAGONAL_BLOCK };
        // Everything else waits for a diagonal block, so its team is large enough to keep the latency short.
        let min_size = (2 * order).min(largest_group(&device.limits));
        let is_wanted = |teams: &Teams| teams.is_staged && teams.size() >= min_size;
        (rows <= order).then(|| class.teams(task, device, is_wanted)).flatten()
    };
    let panel = |cols| Class { rows: rows.next_power_of_two().max(MIN_PANEL_ROWS), cols, nrhs: 0 };
    let kernel = match task.routine {
        _ if device.kind == DeviceKind::Cpu => None,
        Routine::Cholesky => square(width).or_else(|| square(BLOCK)),
        Routine::Solve(Factors::Triangular) => [width, BLOCK]
            .into_iter()
            .filter(|&order| rows <= order)
            .find_map(|order| substituting_teams(task, order, device)),
        Routine::Lu => {
            match PANEL_WIDTHS.into_iter().find_map(|cols| lu_teams(task, panel(cols), device)) {
                Some(teams) if teams.class.is_some_and(|class| cols <= class.cols) => Some(teams),
                Some(_) => return Some(Algorithm::Blocked),
                None => None,
            }
        }
        Routine::Qr if rows > MAX_QR_PANEL_ROWS => {
            return Tsqr::new(task, width, device).map(Algorithm::Tsqr);
        }
        // Reductions down a column are cheap only within a subgroup.
        Routine::Qr => {
            match panel(width).teams(task, device, |it| it.grid[0] <= device.arch.simd_width) {
                None => return Tsqr::new(task, width, device).map(Algorithm::Tsqr),
                teams => teams,
            }
        }
        _ => None,
    };
    let can_divide = rows.min(cols) > BLOCK && task.routine != Routine::Qr;
    kernel.map(Algorithm::Kernel).or(can_divide.then_some(Algorithm::Blocked))
}

/// Each member has one column of B, in a panel of its team's size.
fn substituting_teams(task: &Task, order: usize, device: &Hardware) -> Option<Teams> {
    let nrhs = DIAGONAL_BLOCK.min(largest_group(&device.limits));
    let panel = (task.nrhs() > nrhs).then_some(nrhs);
    let teams = Teams { panel, ..Teams::staged([1, nrhs], Placement::Memory) };
    Class { rows: order, cols: order, nrhs }.fitting(task, teams, device)
}

/// Each member has whole rows of the panel, so that no column needs to be broadcast.
fn lu_teams(task: &Task, class: Class, device: &Hardware) -> Option<Teams> {
    let size = class.rows.min(MAX_PANEL_TEAM).min(largest_group(&device.limits));
    let with = |is_staged| {
        let teams = Teams { is_staged, ..Teams::staged([size, 1], Placement::Registers) };
        let is_short = cost::unrolled_terms(&class.largest(task), &teams) <= MAX_UNROLLED_PANEL;
        class.fitting(task, teams, device).filter(|_| is_short)
    };
    with(!task.a.is_col_major()).or_else(|| with(false))
}
