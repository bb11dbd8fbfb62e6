//! What one launch of a kernel in `kernels/lapack/` can do, whatever the size.

use super::block::Block;
use super::problem::{Form, Problem, STATUS};
use crate::plan::schedule::Word;
use crate::plan::source::Entry;
use crate::problem::call::Slot;
use crate::problem::lapack::{B, C, Op, Solver, dependence_tolerance};
use crate::problem::ops::ScalarId;
use crate::view::Axis;
use crate::{DType, Diag, Error, Result, Side, Uplo};

/// Among a task's blocks.
const SCRATCH: usize = 4;

/// The values of these are the kernels' codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Factors {
    Triangular,
    Cholesky,
    Lu,
    TransposedLu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Reflection {
    ByQ,
    ByAdjoint,
    FormQ,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Band {
    Tridiagonal,
    Bidiagonal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Arrangement {
    Copy,
    Triangle,
    Diagonal,
    Reflectors,
    Swap,
    Unswap,
    Judge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Rescaling {
    Down,
    Back,
    RBack,
    SolutionBack,
}

/// Of a truncated SVD.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Stages {
    Bounds = 1,
    Svd,
    Both,
}

/// What a factor's diagonal must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Rule {
    Anything,
    Invertible,
    Positive,
    /// Invertible, and no element negligible beside the rest of its column of R.
    FullRank,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::plan) enum Routine {
    Cholesky,
    Lu,
    UnpivotedLu,
    Inverse,
    /// Inverts the triangle A by way of the scratch B. If it `is_solved`, B holds the inverse already.
    TriangularInverse {
        is_solved: bool,
    },
    Qr,
    Solve(Factors),
    Reflect(Reflection),
    Eigen,
    Svd,
    /// The two halves of those.
    Reduce(Band),
    Sweeps(Band),
    /// Finds the rank of a triangle, and solves with it by the SVD where that may not be full.
    TruncatedSvd(Stages),
    Determinant,
    Arrange(Arrangement),
    Rescale(Rescaling),
}

/// The constants of a step. They are zero if α is, because then no step of trsm may let A affect the result. The other
/// routines have an α of one, except gelsd, which passes its `rcond` there.
pub(super) const ONE: Word = Word::UnlessZero(ScalarId(0), 1.0);
pub(super) const MINUS_ONE: Word = Word::UnlessZero(ScalarId(0), -1.0);
pub(super) const ZERO: Word = Word::Constant(0.0);

/// Each kernel's file says what it does with these.
#[derive(Clone, Copy, Debug)]
pub(in crate::plan) struct Task {
    pub(in crate::plan) routine: Routine,
    pub(in crate::plan) a: Block,
    pub(in crate::plan) b: Option<Block>,
    pub(in crate::plan) c: Option<Block>,
    pub(in crate::plan) list: Option<Block>,
    pub(in crate::plan) scratch: Option<Block>,
    pub(in crate::plan) status: Option<Block>,
    pub(in crate::plan) is_lower: bool,
    pub(in crate::plan) is_unit: bool,
    /// Whether B is to be set to the identity first.
    pub(in crate::plan) b_is_identity: bool,
    /// Whether B is known to have no huge element, so that blocks of reflectors need not look for one.
    pub(in crate::plan) is_bounded: bool,
    pub(in crate::plan) rule: Rule,
    /// For [`Rule::FullRank`], in units of the machine epsilon.
    pub(in crate::plan) rank_tolerance: usize,
    pub(in crate::plan) alpha: Word,
    /// The pivot that means A's first row.
    pub(in crate::plan) pivot_base: usize,
}

impl Task {
    pub(in crate::plan) fn new(routine: Routine, a: Block) -> Self {
        let (n, dtype) = (a.rows().min(a.cols()).max(2), a.form.dtype);
        let scratch_cols = match routine {
            Routine::Inverse => Some(1),
            Routine::Eigen => Some(5),
            Routine::Svd => Some(8),
            Routine::TruncatedSvd(Stages::Bounds) => Some(1),
            Routine::TruncatedSvd(_) => Some(2 * n + 10),
            _ => None,
        };
        Self {
            routine,
            a,
            b: None,
            c: None,
            list: None,
            scratch: scratch_cols.map(|cols| Block::scratch(dtype, [n, cols])),
            status: None,
            is_lower: true,
            is_unit: false,
            b_is_identity: false,
            is_bounded: false,
            rule: Rule::Anything,
            rank_tolerance: 0,
            alpha: ONE,
            pivot_base: 1,
        }
    }

    pub(in crate::plan) fn on(routine: Routine, a: Block, b: Block) -> Self {
        Self { b: Some(b), ..Self::new(routine, a) }
    }

    /// B = A⁻¹·B.
    pub(in crate::plan) fn triangular(a: Block, uplo: Uplo, diag: Diag, b: Block) -> Self {
        let task = Self::on(Routine::Solve(Factors::Triangular), a, b);
        Self { is_lower: uplo == Uplo::Lower, is_unit: diag == Diag::Unit, ..task }
    }

    /// B = R⁻¹·B for the R in the QR `factors` of a tall matrix, or R⁻ᵀ·B. It fails unless the matrix has full rank.
    pub(super) fn by_r(factors: Block, is_transposed: bool, b: Block) -> Self {
        let (r, b) = (factors.of_rows(0..factors.cols()), b.of_rows(0..factors.cols()));
        let (r, uplo) = if is_transposed { (r.t(), Uplo::Lower) } else { (r, Uplo::Upper) };
        Self {
            rule: Rule::FullRank,
            rank_tolerance: dependence_tolerance(r.form.dtype, factors.rows()),
            ..Self::triangular(r, uplo, Diag::NonUnit, b)
        }
    }

    /// B = A, or a `triangle` of it. Neighbouring work-items write neighbouring elements.
    pub(in crate::plan) fn copy(a: Block, triangle: Option<(Uplo, Diag)>, b: Block) -> Self {
        match triangle {
            _ if !b.is_by_cols() => {
                Self::copy(a.t(), triangle.map(|(uplo, diag)| (uplo.flipped(), diag)), b.t())
            }
            Some((uplo, diag)) => Self {
                routine: Routine::Arrange(Arrangement::Triangle),
                ..Self::triangular(a, uplo, diag, b)
            },
            None => Self::on(Routine::Arrange(Arrangement::Copy), a, b),
        }
    }

    /// The one task of a problem. For least squares, that is the factorisation.
    pub(super) fn of(problem: &Problem) -> Result<Self> {
        let reason = || format!("{:?} lacks an operand", problem.solver);
        Self::on_operands(problem).ok_or_else(|| Error::NoImplementation { reason: reason() })
    }

    fn on_operands(problem: &Problem) -> Option<Self> {
        let block = |slot, form| Block { slot: Some(Slot::Operand(slot)), form, offset: 0 };
        let [a, b, c, list] =
            std::array::from_fn(|slot| problem.forms[slot].map(|form| block(slot, form)));
        let single = [Axis::new(1, 0); 2];
        let status = Form {
            dtype: DType::I32,
            axes: single,
            conjugate: false,
            item_stride: 1,
            alignment: 1,
        };
        let (a, status) = (a?, Some(block(STATUS, status)));
        let plain = |routine, a| Self { b, c, list, ..Self::new(routine, a) };
        let reporting = |routine, a| Self { status, ..plain(routine, a) };
        // The upper triangle of a Hermitian matrix is the lower one of its adjoint.
        let lower = |uplo| if uplo == Uplo::Lower { a } else { a.adjoint() };
        let room = |like: Block| Block::scratch(problem.dtype, like.shape());
        Some(match problem.solver {
            Solver::Trsm(Side::Left, uplo, diag) => {
                Self { alpha: Word::ALPHA, ..Self::triangular(a, uplo, diag, b?) }
            }
            Solver::Trsm(Side::Right, uplo, diag) => {
                Self { alpha: Word::ALPHA, ..Self::triangular(a.t(), uplo.flipped(), diag, b?.t()) }
            }
            Solver::Potrf(uplo) | Solver::Posv(uplo) => reporting(Routine::Cholesky, lower(uplo)),
            Solver::Potrs(uplo) => Self {
                rule: Rule::Positive,
                ..plain(Routine::Solve(Factors::Cholesky), lower(uplo))
            },
            Solver::PotrfInto(Uplo::Lower) => reporting(Routine::Cholesky, a),
            // The transpose of a Hermitian matrix has the factor Uᵀ.
            Solver::PotrfInto(Uplo::Upper) => {
                Self { c: Some(c?.t()), ..reporting(Routine::Cholesky, a.t()) }
            }
            Solver::Getrf | Solver::GetrfInto | Solver::Gesv => reporting(Routine::Lu, a),
            Solver::SolveInto => Self {
                list: Some(Block::scratch(DType::I32, [a.rows(), 1])),
                scratch: Some(room(a)),
                ..reporting(Routine::Lu, a)
            },
            Solver::Getrs(op) => {
                let factors = if op == Op::Plain { Factors::Lu } else { Factors::TransposedLu };
                let task = plain(Routine::Solve(factors), a.conj_if(op == Op::Adjoint));
                Self { rule: Rule::Invertible, ..task }
            }
            // Solving X·A = I bounds the same residual as LAPACK's inverse does.
            Solver::Getri => Self {
                b: Some(b?.t()),
                b_is_identity: true,
                rule: Rule::Invertible,
                ..reporting(Routine::Solve(Factors::TransposedLu), a)
            },
            Solver::Invert | Solver::InvertInto => reporting(Routine::Inverse, a),
            Solver::Trtri(uplo, diag) => Self {
                routine: Routine::TriangularInverse { is_solved: false },
                rule: if diag == Diag::Unit { Rule::Anything } else { Rule::Invertible },
                status,
                ..Self::triangular(a, uplo, diag, room(a))
            },
            Solver::Det | Solver::LogDet => plain(Routine::Determinant, a),
            Solver::Geqrf | Solver::GeqrfInto | Solver::Gels | Solver::Gelsd => {
                reporting(Routine::Qr, a)
            }
            Solver::Orgqr => plain(Routine::Reflect(Reflection::FormQ), a),
            Solver::Ormqr(side, op) => {
                // C·op(Q) is the transpose of op(Q)ᵀ·Cᵀ, and Qᵀ is the adjoint of Q's conjugate.
                let is_transposed = (op != Op::Plain) == (side == Side::Left);
                let c = if side == Side::Left { b? } else { b?.t() };
                Self::reflecting(a, list?, is_transposed, (op == Op::Adjoint) != is_transposed, c)
            }
            Solver::Heev(uplo) | Solver::HeevValues(uplo) => {
                Self { b: b.or(Some(room(a))), ..reporting(Routine::Eigen, lower(uplo)) }
            }
            Solver::Gesvd | Solver::GesvdValues => {
                let (tall, u, v) =
                    if a.rows() < a.cols() { (a.adjoint(), c, b) } else { (a, b, c) };
                Self { b: u.or(Some(room(tall))), c: v, ..reporting(Routine::Svd, tall) }
            }
            Solver::SolveWithR => Self::by_r(a, false, b?),
            Solver::GetrfUnpivoted => reporting(Routine::UnpivotedLu, a),
            Solver::CopyTriangle(uplo, diag) => Self::copy(a, Some((uplo, diag)), b?),
        })
    }

    /// C = Q·C or Qᴴ·C, for the Q of `factors` and `tau` or its conjugate.
    pub(super) fn reflecting(
        factors: Block,
        tau: Block,
        is_adjoint: bool,
        is_conjugate: bool,
        c: Block,
    ) -> Self {
        let reflection = if is_adjoint { Reflection::ByAdjoint } else { Reflection::ByQ };
        let task = Self::on(Routine::Reflect(reflection), factors.conj_if(is_conjugate), c);
        Self { list: Some(tau.conj_if(is_conjugate)), ..task }
    }

    /// The solve that follows this factorisation. It finds the status again, and adds that of the solution.
    pub(super) fn solve(&self) -> Self {
        let (factors, rule) = match self.routine {
            Routine::Cholesky => (Factors::Cholesky, Rule::Positive),
            _ => (Factors::Lu, Rule::Invertible),
        };
        Self { routine: Routine::Solve(factors), rule, ..*self }
    }

    fn factors(&self) -> bool {
        use Routine::{Cholesky, Inverse, Lu, Qr, UnpivotedLu};
        matches!(self.routine, Cholesky | Lu | UnpivotedLu | Inverse | Qr)
    }

    /// Whether it finds eigenvalues or singular values, or is a part of that.
    pub(super) fn is_spectral(&self) -> bool {
        matches!(
            self.routine,
            Routine::Eigen
                | Routine::Svd
                | Routine::Reduce(_)
                | Routine::Sweeps(_)
                | Routine::TruncatedSvd(_)
        )
    }

    /// Whether it is a factorisation that leaves A and B as they are.
    pub(super) fn is_apart(&self) -> bool {
        self.factors() && self.c.is_some()
    }

    /// The same work, overwriting A and B.
    pub(super) fn in_place(self) -> Self {
        match self.is_apart() {
            true => Self { c: None, scratch: self.scratch.filter(|_| self.b.is_none()), ..self },
            false => self,
        }
    }

    /// The earlier one of [`blocks`](Self::blocks) whose place in local memory block `index` takes over.
    pub(super) fn shares_room(&self, index: usize) -> Option<usize> {
        let solves_apart = self.is_apart() && self.b.is_some();
        match (self.routine, index) {
            (Routine::TruncatedSvd(_), _) => None,
            (_, B) if self.is_spectral() => Some(0),
            (_, C) if solves_apart => Some(B),
            (_, C) if self.is_apart() => Some(0),
            (_, SCRATCH) if solves_apart => Some(0),
            _ => None,
        }
    }

    /// Whether a team's registers are for B, while A is only read.
    pub(super) fn holds_sides(&self) -> bool {
        matches!(
            self.routine,
            Routine::Solve(_) | Routine::Reflect(_) | Routine::TriangularInverse { .. }
        )
    }

    /// The rows and columns that a team's registers must hold. LU also has B beside them.
    pub(super) fn held(&self) -> [usize; 2] {
        match self.routine {
            _ if self.holds_sides() => [self.a.rows(), self.sides()],
            Routine::Lu => self.a.shape(),
            _ => [self.a.rows(), self.a.cols().max(self.sides())],
        }
    }

    pub(super) fn dtype(&self) -> DType {
        self.a.form.dtype
    }

    /// In the order of the kernels' parameters.
    pub(super) fn blocks(&self) -> [Option<Block>; 6] {
        [Some(self.a), self.b, self.c, self.list, self.scratch, self.status]
    }

    /// Which of those it writes.
    pub(super) fn writes(&self) -> [bool; 6] {
        let (factors, is_apart) = (self.factors(), self.is_apart());
        let rescales = matches!(self.routine, Routine::Rescale(_));
        let changes_a = (factors && !is_apart)
            || rescales
            || matches!(
                self.routine,
                Routine::Sweeps(_) | Routine::TruncatedSvd(_) | Routine::TriangularInverse { .. }
            );
        [changes_a, !is_apart, true, factors || rescales || self.is_spectral(), true, true]
    }

    /// Whether B's columns are independent, so that they can be cut into panels.
    pub(super) fn has_panels(&self) -> bool {
        match self.routine {
            Routine::Reflect(reflection) => reflection != Reflection::FormQ,
            Routine::Solve(_) | Routine::Arrange(Arrangement::Swap | Arrangement::Unswap) => true,
            _ => false,
        }
    }

    /// A spectrum's B, unless that is only room to work in.
    pub(super) fn vectors(&self) -> Option<Block> {
        self.b.filter(|b| matches!(b.slot, Some(Slot::Operand(_))))
    }

    pub(super) fn sides(&self) -> usize {
        self.b.map_or(0, |b| b.cols())
    }

    /// The same for some of B's columns.
    pub(super) fn of_sides(self, cols: std::ops::Range<usize>) -> Self {
        Self { b: self.b.map(|b| b.of_cols(cols)), ..self }
    }

    /// The kernel, and its `KIND`.
    pub(super) fn entry(&self) -> (&'static Entry, usize) {
        macro_rules! entry {
            ($name:literal) => {{
                static ENTRY: Entry =
                    Entry::new(concat!("lapack_", $name), concat!("lapack/", $name, ".cl"));
                &ENTRY
            }};
        }
        match self.routine {
            Routine::Cholesky => (entry!("cholesky"), 0),
            Routine::Lu => (entry!("lu"), 0),
            Routine::UnpivotedLu => (entry!("unpivoted"), 0),
            Routine::Inverse => (entry!("inverse"), 0),
            Routine::TriangularInverse { is_solved } => {
                (entry!("triangular_inverse"), is_solved.into())
            }
            Routine::Qr => (entry!("qr"), 0),
            Routine::Solve(factors) => (entry!("solve"), factors as usize),
            Routine::Reflect(reflection) => (entry!("reflect"), reflection as usize),
            Routine::Eigen => (entry!("eigen"), self.vectors().is_some().into()),
            Routine::Svd => (entry!("svd"), 0),
            Routine::Reduce(band) => (entry!("band"), band as usize),
            Routine::Sweeps(band) => (entry!("sweeps"), band as usize),
            Routine::TruncatedSvd(stages) => (entry!("truncated_svd"), stages as usize),
            Routine::Rescale(rescaling) => (entry!("rescale"), rescaling as usize),
            Routine::Determinant => (entry!("determinant"), 0),
            Routine::Arrange(arrangement) => (entry!("auxiliary"), arrangement as usize),
        }
    }
}
