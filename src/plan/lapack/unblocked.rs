//! The solvers that have no blocked form: the Schur decomposition and what follows from it, banded systems, and
//! factorisations that pivot on more than one column. A team works on each matrix in local memory if it fits, and
//! otherwise in global memory. The factorisations can also keep it in registers.

use super::block::Block;
use super::choose::{self, Algorithm};
use super::local_layout::LocalLayout;
use super::lower::Lowering;
use super::routine::{Routine, Rule};
use super::task::{MINUS_ONE, ONE, Task};
use super::teams::{Placement, Teams};
use super::{cost, sliding};
use crate::plan::source::Entry;
use crate::plan::{Hardware, search};
use crate::problem::lapack::{Bandwidths, Op, Sign, Solver, Symmetry};
use crate::{DType, DeviceKind, Uplo};

/// One work-item takes a whole matrix if the local memory of a multiprocessor holds this many subgroups of those. With
/// fewer, nothing hides the latency of their dependent instructions.
const MIN_RESIDENT_SUBGROUPS: usize = 4;
/// A step with at most this many independent columns is not worth a team, most of whose members would be idle.
const MAX_SERIAL_WIDTH: usize = 4;
/// Up to this order, an indefinite factorisation is faster in one work-item's local memory than in a team's registers.
const MAX_TINY_INDEFINITE_ORDER: usize = 6;
/// A longer interleaved tridiagonal system is faster without staging.
const MAX_STAGED_INTERLEAVED_ORDER: usize = 16;
const MAX_TEAM_SIZE: usize = 256;

/// What `lapack/schur.cl` computes. The discriminants of this enum and the next are the kernels' codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Wanted {
    Values,
    SchurForm,
    FormForEigenvectors,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum BandStep {
    /// It also solves, if there are right-hand sides.
    Factor,
    Solve,
    SolveTransposed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Unblocked {
    Schur(Wanted),
    /// It has no kernel of its own, and runs as `Schur` and then `Eigenvectors`.
    Eigenpairs,
    Eigenvectors,
    Sylvester,
    SquareRoot,
    PivotedQr,
    /// A factorisation, or a solve if there are right-hand sides.
    Indefinite(Symmetry),
    Tridiagonal {
        is_definite: bool,
    },
    BandedLu {
        step: BandStep,
        subdiagonals: usize,
    },
    BandedCholesky(BandStep),
}

impl Unblocked {
    /// The kernel, and its `KIND`.
    pub(super) fn entry(self) -> (&'static Entry, usize) {
        use super::routine::entry;
        match self {
            Self::Schur(wanted) => (entry!("schur"), wanted as usize),
            Self::Eigenpairs | Self::Eigenvectors => (entry!("eigenvectors"), 0),
            Self::Sylvester => (entry!("sylvester"), 0),
            Self::SquareRoot => (entry!("square_root"), 0),
            Self::PivotedQr => (entry!("pivoted_qr"), 0),
            Self::Indefinite(symmetry) => (entry!("indefinite"), symmetry as usize),
            Self::Tridiagonal { is_definite } => (entry!("tridiagonal"), is_definite.into()),
            Self::BandedLu { step, .. } => (entry!("banded_lu"), step as usize),
            Self::BandedCholesky(step) => (entry!("banded_cholesky"), step as usize),
        }
    }

    /// Whether `task` only solves with the matrix that A and the list hold, and so does not modify them.
    pub(super) fn only_solves(self, task: &Task) -> bool {
        match self {
            Self::BandedLu { step, .. } | Self::BandedCholesky(step) => step != BandStep::Factor,
            Self::Indefinite(_) => task.b.is_some(),
            _ => matches!(self, Self::Tridiagonal { .. } | Self::Sylvester),
        }
    }

    /// Which of the [blocks](Task::blocks) of `task` it writes.
    pub(super) fn writes(self, task: &Task) -> [bool; 6] {
        let (factors, is_sylvester) = (!self.only_solves(task), self == Self::Sylvester);
        let is_schur = matches!(self, Self::Schur(_));
        [
            factors && !is_schur && self != Self::SquareRoot,
            !is_sylvester,
            is_schur || is_sylvester,
            factors,
            true,
            true,
        ]
    }

    pub(super) fn is_banded(self) -> bool {
        matches!(self, Self::Tridiagonal { .. } | Self::BandedLu { .. } | Self::BandedCholesky(_))
    }

    /// The number of columns that the members of a team can work on at once.
    pub(super) fn width(self, task: &Task) -> usize {
        match self {
            Self::Tridiagonal { .. } => 1,
            Self::Sylvester => task.a.rows().min(task.nrhs()),
            _ if self.only_solves(task) => task.nrhs(),
            Self::BandedLu { .. } | Self::BandedCholesky(_) => {
                task.a.rows() - task.subdiagonals() - 1
            }
            _ => task.a.cols(),
        }
    }
}

/// The task for one of these solvers. `whole` has the call's operands in their slots.
pub(super) fn task_for(solver: Solver, whole: Task, [a, b, c, list]: [Block; 4]) -> Task {
    let (dtype, with) = (whole.dtype(), |kind| Task { routine: Routine::Unblocked(kind), ..whole });
    let scratch = |shape| Some(Block::scratch(dtype, shape));
    let banded_lu = |step, widths: Bandwidths| Task {
        rule: Rule::Invertible,
        status: whole.status.filter(|_| step == BandStep::Factor),
        ..with(Unblocked::BandedLu { step, subdiagonals: widths.below as usize })
    };
    let banded_cholesky = |step, uplo| Task {
        rule: Rule::Positive,
        status: whole.status.filter(|_| step == BandStep::Factor),
        is_lower: uplo == Uplo::Lower,
        ..with(Unblocked::BandedCholesky(step))
    };
    let tridiagonal = |is_definite| with(Unblocked::Tridiagonal { is_definite });
    match solver {
        Solver::Gees => with(Unblocked::Schur(Wanted::SchurForm)),
        Solver::Geev => with(Unblocked::Eigenpairs),
        Solver::GeevValues => Task {
            c: scratch(a.shape()),
            scratch: scratch([a.rows(), 1]),
            ..with(Unblocked::Schur(Wanted::Values))
        },
        // The transpose of an upper Schur form is upper again once its rows and columns are reversed.
        Solver::Trsyl(op_a, op_b, sign) => {
            let upper = |t: Block, op| match op {
                Op::Plain => t,
                _ => t.t().conj_if(op == Op::Adjoint).reversed([true; 2]),
            };
            Task {
                a: upper(a, op_a),
                b: Some(upper(b, op_b)),
                c: Some(c.reversed([op_a, op_b].map(|op| op != Op::Plain))),
                alpha: if sign == Sign::Plus { ONE } else { MINUS_ONE },
                ..with(Unblocked::Sylvester)
            }
        }
        Solver::Sqrtm => {
            Task { scratch: scratch([a.rows(), 2 * a.cols() + 1]), ..with(Unblocked::SquareRoot) }
        }
        Solver::Geqp3 => Task { scratch: scratch([a.cols(), 2]), ..with(Unblocked::PivotedQr) },
        Solver::Sytrf(uplo, symmetry) | Solver::Sytrs(uplo, symmetry) => {
            let is_upper = uplo == Uplo::Upper;
            Task {
                a: a.reversed([is_upper; 2]),
                b: whole.b.map(|b| b.reversed([is_upper, false])),
                list: Some(list.reversed([is_upper, false])),
                is_lower: !is_upper,
                status: whole.status.filter(|_| whole.b.is_none()),
                ..with(Unblocked::Indefinite(symmetry))
            }
        }
        Solver::Gtsv => Task { a: c, c: Some(a), ..tridiagonal(false) },
        Solver::Ptsv => tridiagonal(true),
        Solver::Gbtrf(widths) | Solver::Gbsv(widths) => banded_lu(BandStep::Factor, widths),
        Solver::Gbtrs(Op::Plain, widths) => banded_lu(BandStep::Solve, widths),
        Solver::Gbtrs(op, widths) => {
            Task { a: a.conj_if(op == Op::Adjoint), ..banded_lu(BandStep::SolveTransposed, widths) }
        }
        Solver::Pbtrf(uplo) | Solver::Pbsv(uplo) => banded_cholesky(BandStep::Factor, uplo),
        Solver::Pbtrs(uplo) => banded_cholesky(BandStep::Solve, uplo),
        _ => unreachable!("a formula has no task, and `Task::for_solver` has the others"),
    }
}

/// The algorithms for `task`, best first.
///
/// The control flow of most of the kernels in memory depends on the data. So a team is either one work-item, which has
/// no barriers, or a whole group.
pub(super) fn algorithms(kind: Unblocked, task: &Task, device: &Hardware) -> Vec<Algorithm> {
    if kind == Unblocked::Eigenpairs {
        return vec![Algorithm::Eigenpairs];
    }
    let (simd_width, width) = (device.arch.simd_width, kind.width(task));
    let has_exact_kernel = task.blocks().iter().flatten().all(|block| {
        let lens = block.shape();
        !lens.contains(&0) && lens.iter().all(|&len| len <= choose::MAX_EXACT_LENGTH)
    }) && choose::has_exact_size(task);
    let fitting = |teams| has_exact_kernel.then(|| choose::grouped(task, teams, device)).flatten();
    let local_bytes = |teams: &Teams| LocalLayout::new(task, teams, device, false).bytes;

    let one = Teams::staged([1, 1], Placement::Memory);
    let direct = fitting(Teams { is_staged: false, ..one });
    let mut ranked = Vec::from_iter(direct.map(|teams| (2, teams)));
    if device.kind != DeviceKind::Cpu && kind.is_banded() {
        let teams =
            has_exact_kernel.then(|| sliding::teams(kind, task, device)).into_iter().flatten();
        // An interleaved batch needs no staging to coalesce its accesses.
        let is_direct_best = matches!(kind, Unblocked::Tridiagonal { .. })
            && task
                .b
                .is_some_and(|b| b.is_interleaved() && b.rows() > MAX_STAGED_INTERLEAVED_ORDER);
        ranked.extend(teams.map(|teams| (if is_direct_best { 4 } else { 0 }, teams)));
    } else if device.kind != DeviceKind::Cpu {
        let is_tiny = kind != Unblocked::PivotedQr && task.a.rows() <= MAX_TINY_INDEFINITE_ORDER;
        ranked.extend(in_registers(kind, task, device).map(|teams| (is_tiny.into(), teams)));
        if let Some(teams) = fitting(one).filter(|teams| teams.per_group >= simd_width) {
            let resident = device.arch.local_memory / local_bytes(&teams) * teams.per_group;
            let is_best = resident >= MIN_RESIDENT_SUBGROUPS * simd_width;
            ranked.push((if is_best { 0 } else { 4 }, teams));
        }
        let best = width.next_power_of_two().clamp(simd_width, MAX_TEAM_SIZE.max(simd_width));
        for (size, rank) in [(best, 1), (2 * best, 5), (best / 2, 5)] {
            let teams = Teams::staged([1, size], Placement::Memory);
            let is_viable = width > MAX_SERIAL_WIDTH && size >= simd_width;
            let teams = fitting(teams).filter(|_| is_viable);
            ranked.extend(teams.map(|teams| (rank, Teams { per_group: 1, ..teams })));
        }
    }
    let generic = choose::generic(task, device);
    ranked.push((if generic.size() > 1 { 1 } else { 3 }, generic));
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, teams)| Algorithm::Kernel(teams)).collect()
}

/// The teams that factor a matrix in their registers, best first.
fn in_registers(kind: Unblocked, task: &Task, device: &Hardware) -> impl Iterator<Item = Teams> {
    let is_usable = |teams: &Teams| {
        let suits = match kind {
            Unblocked::PivotedQr => true,
            // This kernel indexes its exchange buffers at run time, which a team of one has in registers.
            Unblocked::Indefinite(_) => task.b.is_none() && teams.size() > 1,
            _ => false,
        };
        suits && teams.placement == Placement::Registers && teams.is_staged
    };
    let usable = Vec::from_iter(choose::exact(task, device).filter(is_usable));
    search::ranked(usable, |teams| cost::of(task, teams, device))
}

impl Lowering<'_> {
    /// The Schur form and its vectors pass through the workspace, so the iteration needs no local memory for the
    /// complex results.
    pub(super) fn eigenpairs(&mut self, task: Task) {
        let (dtype, order) = (task.dtype(), task.a.rows());
        let [t, z] = [(); 2].map(|()| self.temporary(dtype, [order; 2]));
        self.add(Task {
            routine: Routine::Unblocked(Unblocked::Schur(Wanted::FormForEigenvectors)),
            b: Some(z),
            c: Some(t),
            scratch: Some(Block::scratch(dtype, [order, 1])),
            ..task
        });
        self.add(Task {
            b: task.b,
            c: Some(z),
            list: Some(Block::scratch(DType::I32, [order, 1])),
            ..Task::new(Routine::Unblocked(Unblocked::Eigenvectors), t)
        });
    }
}
