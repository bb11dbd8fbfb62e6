//! A task is the work of one kernel in `kernels/lapack/`, on matrices of any size.

use super::block::Block;
use super::problem::{Form, Problem, STATUS};
use super::routine::Routine::{
    Chase, Cholesky, Condense, Determinant, Eigen, Inverse, Lu, Qr, Reduce, Reflect, Rescale,
    Resume, Rotate, Solve, Svd, Sweeps, TinySpectrum, TriangularInverse, TruncatedSvd, UnpivotedLu,
};
use super::routine::{Auxiliary, Band, Factors, Reflection, Routine, Rule, Stages};
use super::unblocked::{self, Unblocked};
use crate::plan::schedule::Word;
use crate::problem::lapack::{B, C, LIST, Op, Slots, Solver, dependence_tolerance};
use crate::problem::ops::ScalarId;
use crate::{DType, Diag, Side, Uplo};

/// The index of the scratch in [`Task::blocks`].
const SCRATCH: usize = 4;

/// The scalars of a step. They are zero if α is, because A must then not affect the result of trsm. The other
/// routines have an α of one, except gelsd, which passes its `rcond` there.
pub(super) const ONE: Word = Word::UnlessZero(ScalarId(0), 1.0);
pub(super) const MINUS_ONE: Word = Word::UnlessZero(ScalarId(0), -1.0);
pub(super) const ZERO: Word = Word::Constant(0.0);

/// The head comment of each kernel says what it does with these operands.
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
    /// Whether B is known to have no huge element, so that it needs no scaling before block reflectors are applied.
    pub(in crate::plan) is_bounded: bool,
    /// Whether the B of an eigenvalue problem or SVD is a result, rather than scratch.
    pub(in crate::plan) wants_vectors: bool,
    pub(in crate::plan) rule: Rule,
    /// For [`Rule::FullRank`], in units of the machine epsilon.
    pub(in crate::plan) rank_tolerance: usize,
    pub(in crate::plan) alpha: Word,
    /// The pivot index that refers to A's first row.
    pub(in crate::plan) pivot_base: usize,
    /// The number of groups that share each matrix. Only some kernels allow more than one.
    pub(in crate::plan) slices: usize,
}

impl Task {
    pub(in crate::plan) fn new(routine: Routine, a: Block) -> Self {
        let (n, dtype) = (a.rows().min(a.cols()).max(2), a.form.dtype);
        let scratch_cols = match routine {
            Inverse => Some(1),
            Eigen => Some(5),
            Svd => Some(8),
            TruncatedSvd(Stages::Bounds) => Some(1),
            TruncatedSvd(_) | Routine::LeastSquares => Some(2 * n + 10),
            _ => None,
        };
        let rule = match routine {
            Solve(Factors::Cholesky) => Rule::Positive,
            Solve(Factors::Lu | Factors::TransposedLu) | Routine::LeastSquares => Rule::Invertible,
            _ => Rule::Anything,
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
            wants_vectors: false,
            rule,
            rank_tolerance: 0,
            alpha: ONE,
            pivot_base: 1,
            slices: 1,
        }
    }

    pub(in crate::plan) fn on(routine: Routine, a: Block, b: Block) -> Self {
        Self { b: Some(b), ..Self::new(routine, a) }
    }

    pub(in crate::plan) fn with_list(self, list: Block) -> Self {
        Self { list: Some(list), ..self }
    }

    /// Computes A⁻¹ from its LU factors. Solving X·A = I bounds the same residual as LAPACK's getri does.
    pub(super) fn inverse_from_lu(factors: Block, pivots: Block, inverse: Block) -> Self {
        let solve = Self::on(Solve(Factors::TransposedLu), factors, inverse.t());
        Self { b_is_identity: true, ..solve.with_list(pivots) }
    }

    /// B = A⁻¹·B, for a triangular A.
    pub(in crate::plan) fn triangular(a: Block, uplo: Uplo, diag: Diag, b: Block) -> Self {
        let task = Self::on(Solve(Factors::Triangular), a, b);
        Self { is_lower: uplo == Uplo::Lower, is_unit: diag == Diag::Unit, ..task }
    }

    /// B = R⁻¹·B or R⁻ᵀ·B, for the R in the QR `factors` of a tall matrix. It fails unless the matrix has full rank.
    pub(super) fn solve_with_r(factors: Block, is_transposed: bool, b: Block) -> Self {
        let (r, b) = (factors.of_rows(0..factors.cols()), b.of_rows(0..factors.cols()));
        let (r, uplo) = if is_transposed { (r.t(), Uplo::Lower) } else { (r, Uplo::Upper) };
        Self {
            rule: Rule::FullRank,
            rank_tolerance: dependence_tolerance(r.form.dtype, factors.rows()),
            ..Self::triangular(r, uplo, Diag::NonUnit, b)
        }
    }

    /// Copies A, or one `triangle` of it, to B.
    pub(in crate::plan) fn copy(a: Block, triangle: Option<(Uplo, Diag)>, b: Block) -> Self {
        match triangle {
            Some((uplo, diag)) => Self {
                routine: Routine::Auxiliary(Auxiliary::Triangle),
                ..Self::triangular(a, uplo, diag, b)
            },
            None => Self::on(Routine::Auxiliary(Auxiliary::Copy), a, b),
        }
    }

    /// The task for a whole problem. For least squares, that is the QR factorisation.
    pub(super) fn of(problem: &Problem) -> Self {
        let given =
            std::array::from_fn(|slot| problem.forms[slot].map(|form| Block::operand(slot, form)));
        let status = Block::operand(STATUS, Form::dense(DType::I32, [1, 1]));
        Self::for_solver(problem.solver, problem.dtype, given, Some(status))
    }

    /// The same for operands anywhere in global memory.
    pub(in crate::plan) fn for_solver(
        solver: Solver,
        dtype: DType,
        given: Slots<Block>,
        status: Option<Block>,
    ) -> Self {
        let [_, given_b, given_c, given_list] = given;
        // The routine's roles guarantee the operands that its arm below uses.
        let [a, b, c, list] = given.map(|block| block.unwrap_or(Block::scratch(dtype, [0; 2])));
        let plain =
            |routine, a| Self { b: given_b, c: given_c, list: given_list, ..Self::new(routine, a) };
        let reporting = |routine, a| Self { status, ..plain(routine, a) };
        // The upper triangle of a Hermitian matrix is the lower one of its adjoint.
        let lower = |uplo| if uplo == Uplo::Lower { a } else { a.adjoint() };
        let scratch_like = |block: Block| Block::scratch(dtype, block.shape());
        match solver {
            Solver::Trsm(Side::Left, uplo, diag) => {
                Self { alpha: Word::ALPHA, ..Self::triangular(a, uplo, diag, b) }
            }
            Solver::Trsm(Side::Right, uplo, diag) => {
                Self { alpha: Word::ALPHA, ..Self::triangular(a.t(), uplo.flipped(), diag, b.t()) }
            }
            Solver::Potrf(uplo) | Solver::Posv(uplo) => reporting(Cholesky, lower(uplo)),
            Solver::Potrs(uplo) => plain(Solve(Factors::Cholesky), lower(uplo)),
            Solver::PotrfInto(Uplo::Lower) => reporting(Cholesky, a),
            // The transpose of a Hermitian matrix has the factor Uᵀ.
            Solver::PotrfInto(Uplo::Upper) => Self { c: Some(c.t()), ..reporting(Cholesky, a.t()) },
            Solver::Getrf | Solver::GetrfInto | Solver::Gesv => reporting(Lu, a),
            Solver::GetrfUnpivoted => reporting(UnpivotedLu, a),
            Solver::SolveInto => Self {
                list: Some(Block::scratch(DType::I32, [a.rows(), 1])),
                scratch: Some(scratch_like(a)),
                ..reporting(Lu, a)
            },
            Solver::Getrs(op) => {
                let factors = if op == Op::Plain { Factors::Lu } else { Factors::TransposedLu };
                plain(Solve(factors), a.conj_if(op == Op::Adjoint))
            }
            Solver::Getri => Self { status, ..Self::inverse_from_lu(a, list, b) },
            Solver::Invert | Solver::InvertInto => reporting(Inverse, a),
            Solver::Trtri(uplo, diag) => Self {
                routine: TriangularInverse { is_solved: false },
                rule: if diag == Diag::Unit { Rule::Anything } else { Rule::Invertible },
                status,
                ..Self::triangular(a, uplo, diag, scratch_like(a))
            },
            Solver::Det | Solver::LogDet => plain(Determinant, a),
            Solver::Geqrf | Solver::GeqrfInto | Solver::Gels | Solver::Gelsd => reporting(Qr, a),
            Solver::Orgqr => plain(Reflect(Reflection::FormQ), a),
            Solver::Ormqr(side, op) => {
                // C·op(Q) is the transpose of op(Q)ᵀ·Cᵀ, and Qᵀ is the adjoint of Q's conjugate.
                let is_transposed = (op != Op::Plain) == (side == Side::Left);
                let c = if side == Side::Left { b } else { b.t() };
                Self::reflecting(a, list, is_transposed, (op == Op::Adjoint) != is_transposed, c)
            }
            Solver::Heev(uplo) | Solver::HeevValues(uplo) => Self {
                b: given_b.or(Some(scratch_like(a))),
                wants_vectors: given_b.is_some(),
                ..reporting(Eigen, lower(uplo))
            },
            Solver::Gesvd | Solver::GesvdValues => {
                let (tall, u, v) = match a.rows() < a.cols() {
                    true => (a.adjoint(), given_c, given_b),
                    false => (a, given_b, given_c),
                };
                Self {
                    b: u.or(Some(scratch_like(tall))),
                    c: v,
                    wants_vectors: u.is_some(),
                    ..reporting(Svd, tall)
                }
            }
            Solver::Determinant | Solver::LogDeterminant => plain(Routine::LuDeterminant, a)
                .with_list(Block::scratch(DType::I32, [a.rows(), 1])),
            Solver::QrInto => Self { status, ..Self::orthogonalizing(a, b, c) },
            Solver::GelsdInto => Self { alpha: Word::ALPHA, ..reporting(Routine::LeastSquares, a) },
            Solver::SolveWithR => Self::solve_with_r(a, false, b),
            Solver::CopyTriangle(uplo, diag) => Self::copy(a, Some((uplo, diag)), b),
            _ => unblocked::task_for(solver, reporting(Routine::Conclude, a), [a, b, c, list]),
        }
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
        let [factors, tau] = [factors, tau].map(|block| block.conj_if(is_conjugate));
        Self::on(Reflect(reflection), factors, c).with_list(tau)
    }

    /// A = Q·R, with both factors explicit.
    pub(super) fn orthogonalizing(a: Block, q: Block, r: Block) -> Self {
        let tau = Block::scratch(a.form.dtype, [r.rows(), 1]);
        Self { c: Some(r), ..Self::on(Routine::Orthogonalize, a, q).with_list(tau) }
    }

    /// Whether it is a factorisation together with a use of the factors, which are not stored. Its kernel stages the
    /// matrices and works in registers. Where that does not fit, it runs as separate tasks.
    pub(super) fn is_compound(&self) -> bool {
        matches!(
            self.routine,
            Routine::LuDeterminant | Routine::LeastSquares | Routine::Orthogonalize
        )
    }

    /// Whether a staged kernel copies block `index` only once for all its teams.
    pub(super) fn shares(&self, index: usize) -> bool {
        let is_factor = match self.routine {
            Routine::Unblocked(kind) => kind.only_solves(self) && !kind.writes(self)[index],
            _ => matches!((self.routine, index), (Solve(_), 0 | LIST)),
        };
        is_factor && self.blocks()[index].is_some_and(|block| block.form.is_shared)
    }

    fn is_factorisation(&self) -> bool {
        matches!(self.routine, Cholesky | Lu | UnpivotedLu | Inverse | Qr)
    }

    pub(super) fn searches_for_pivots(&self) -> bool {
        matches!(self.routine, Lu | Routine::LuDeterminant | Inverse)
    }

    /// Whether it computes eigenvalues or singular values, or is one phase of that.
    pub(super) fn is_eigen_or_svd(&self) -> bool {
        matches!(
            self.routine,
            Eigen
                | Svd
                | Reduce(_)
                | Sweeps(_)
                | TruncatedSvd(_)
                | TinySpectrum(_)
                | Condense(_)
                | Chase(_)
                | Resume(_)
        )
    }

    /// The form to which an eigenvalue problem or SVD reduces its matrix.
    pub(super) fn band(&self) -> Band {
        if self.routine == Eigen { Band::Tridiagonal } else { Band::Bidiagonal }
    }

    /// An eigenvalue problem or SVD as a `routine` that keeps its matrix in registers, and needs only a band as scratch.
    pub(super) fn with_band(self, routine: Routine) -> Self {
        let band = Block::scratch(self.dtype().real(), [self.a.cols(), 1]);
        Self { routine, b: self.vectors(), scratch: Some(band), ..self }
    }

    /// Whether block `index` stays in global memory even if the others are staged.
    pub(super) fn is_never_staged(&self, index: usize) -> bool {
        matches!(
            (self.routine, index),
            (Chase(_), B | C)
                | (Rotate { .. }, 0 | C)
                | (Routine::Unblocked(Unblocked::Tridiagonal { .. }), SCRATCH)
        )
    }

    /// Whether it is a factorisation or solve that writes its result to C, and does not modify A and B.
    pub(super) fn is_out_of_place(&self) -> bool {
        (self.is_factorisation() || matches!(self.routine, Solve(_))) && self.c.is_some()
    }

    /// The same work, overwriting A and B.
    pub(super) fn in_place(self) -> Self {
        match self.is_out_of_place() {
            true => Self { c: None, scratch: self.scratch.filter(|_| self.b.is_none()), ..self },
            false => self,
        }
    }

    /// The earlier one of [`blocks`](Self::blocks), if any, whose local memory is reused for block `index`.
    pub(super) fn aliased_block(&self, index: usize) -> Option<usize> {
        let solves_out_of_place = self.is_out_of_place() && self.b.is_some();
        match (self.routine, index) {
            (TruncatedSvd(_), _) => None,
            (Routine::Unblocked(Unblocked::Schur(_)), C) => Some(0),
            (Condense(_), C)
            | (Routine::Orthogonalize, B)
            | (Routine::LeastSquares, B | C)
            | (Routine::Compress, B) => Some(0),
            (_, B) if self.is_eigen_or_svd() => Some(0),
            (_, C) if solves_out_of_place => Some(B),
            (_, C) if self.is_out_of_place() => Some(0),
            (_, SCRATCH) if solves_out_of_place => Some(0),
            _ => None,
        }
    }

    /// Whether a team's registers hold the right-hand sides B, while A is read from memory.
    pub(super) fn holds_rhs(&self) -> bool {
        matches!(
            self.routine,
            Solve(_) | Reflect(_) | TriangularInverse { .. } | Routine::Premultiply
        )
    }

    /// The rows and columns that a team's registers must hold. For LU, that does not count B, which is appended to A.
    pub(super) fn register_shape(&self) -> [usize; 2] {
        match self.routine {
            _ if self.holds_rhs() => [self.a.rows(), self.nrhs()],
            Lu | Routine::Unblocked(_) => self.a.shape(),
            Routine::LeastSquares | Routine::Compress => {
                [self.a.rows(), self.a.cols() + self.nrhs()]
            }
            Rotate { in_registers } => [in_registers, self.nrhs()],
            _ => [self.a.rows(), self.a.cols().max(self.nrhs())],
        }
    }

    pub(super) fn dtype(&self) -> DType {
        self.a.form.dtype
    }

    /// Its operands, in the order of the kernels' parameters.
    pub(super) fn blocks(&self) -> [Option<Block>; 6] {
        [Some(self.a), self.b, self.c, self.list, self.scratch, self.status]
    }

    /// Which of its blocks it writes.
    pub(super) fn writes(&self) -> [bool; 6] {
        if let Routine::Unblocked(kind) = self.routine {
            return kind.writes(self);
        }
        if self.routine == Routine::Compress {
            return [false, false, true, false, true, true];
        }
        let (factors, is_in_place) = (self.is_factorisation(), !self.is_out_of_place());
        if let Routine::NextReflector(_) | Routine::UpdateTrailing(_) | Routine::Merge { .. } =
            self.routine
        {
            return [true; 6];
        }
        let a = match self.routine {
            Rescale(_)
            | Sweeps(_)
            | TruncatedSvd(_)
            | Chase(_)
            | Resume(_)
            | TriangularInverse { .. } => true,
            _ => factors && is_in_place,
        };
        let list = factors
            || self.is_eigen_or_svd()
            || matches!(
                self.routine,
                Rescale(_) | Routine::Reconstruct | Routine::Normalize { .. }
            );
        let solves_into = self.routine == Routine::LeastSquares;
        [a, is_in_place && !solves_into, true, list || solves_into, true, true]
    }

    /// Whether B's columns are independent, so that they can be split into panels.
    pub(super) fn has_panels(&self) -> bool {
        match self.routine {
            Reflect(reflection) => reflection != Reflection::FormQ,
            Solve(_) | Rotate { .. } => true,
            _ => false,
        }
    }

    /// The eigenvectors or left singular vectors, if they are wanted. Otherwise B is only scratch.
    pub(super) fn vectors(&self) -> Option<Block> {
        self.b.filter(|_| self.wants_vectors)
    }

    /// The number of right-hand sides.
    pub(super) fn nrhs(&self) -> usize {
        self.b.map_or(0, |b| b.cols())
    }

    /// The same task for a range of the right-hand sides.
    pub(super) fn with_rhs_cols(self, cols: std::ops::Range<usize>) -> Self {
        let c = self.c.map(|c| if self.is_out_of_place() { c.of_cols(cols.clone()) } else { c });
        Self { b: self.b.map(|b| b.of_cols(cols)), c, ..self }
    }

    /// The subdiagonals of a banded LU, and zero for any other routine.
    pub(super) fn subdiagonals(&self) -> usize {
        match self.routine {
            Routine::Unblocked(Unblocked::BandedLu { subdiagonals, .. }) => subdiagonals,
            _ => 0,
        }
    }
}
