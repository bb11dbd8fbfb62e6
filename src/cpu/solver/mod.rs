//! Each solver as a sequence of loads, routines of [`manymat_cpu::lapack`], checks and stores.

mod banded;
mod schur;

use manymat_cpu::elementwise::{fill, keep_triangle, scale};
use manymat_cpu::lapack::status::{Rule, Status};
use manymat_cpu::lapack::{self, Indefinite, Rank, Triangular};
use manymat_cpu::{Block, Mapping, Matrix, Operand, Triangle};

use super::blocks::{self, L1_BLOCK_BYTES};
use super::{Blocking, Cost};
use crate::problem::lapack::{Op, Slots, Solver, Symmetry, dependence_tolerance};
use crate::problem::matrices::Matrices;
use crate::{DType, Diag, Result, Side, Uplo, c64};

/// Each lane gets its own item if no real matrix has more elements than this, or no complex one more than half as many.
/// A group then still fits in the L2 cache. Somewhat larger batches would gain too, but a single matrix would lose much.
const MAX_LANE_ELEMENTS: usize = 64 * 64;

/// The cost of a solver whose A and B have these shapes.
pub(crate) fn cost(solver: Solver, dtype: DType, a @ [m, n]: [usize; 2], b: [usize; 2]) -> Cost {
    let sizes =
        solver.roles(a, b).map(|role| role.map_or(0, |it| it.shape[0].saturating_mul(it.shape[1])));
    let (largest, elements) =
        (sizes.into_iter().fold(0, usize::max), sizes.into_iter().fold(0, usize::saturating_add));
    let passes = if solver.is_spectral() { 16 } else { 1 };
    // The columns of a band are too short to fill a vector.
    let is_small = match solver.is_banded() {
        true => elements <= blocks::MAX_LANE_ELEMENTS,
        false => largest <= MAX_LANE_ELEMENTS >> usize::from(dtype.is_complex()),
    };
    Cost {
        elements,
        terms: largest.saturating_mul(passes * (m.min(n) + 8)),
        mapping: if is_small { Mapping::MatrixPerLane } else { Mapping::RowPerLane },
        // Divide and conquer takes a block of one item.
        block_bytes: [L1_BLOCK_BYTES, 0],
    }
}

/// A solver with its type and its α.
#[derive(Clone, Copy)]
pub(crate) struct Routine {
    pub(crate) solver: Solver,
    pub(crate) dtype: DType,
    pub(crate) alpha: c64,
}

impl Routine {
    /// Runs it on a batch, and writes the `status` if it has one.
    pub(crate) fn run(
        self,
        blocking: Blocking,
        operands: &Slots<Matrices<'_>>,
        status: Option<&Matrices<'_>>,
    ) -> Result<()> {
        let batch = operands[0].as_ref().map_or(&[][..], |a| &a.batch);
        blocking.run(batch, |block, run| {
            let operands = operands.each_ref().map(|it| it.as_ref().map(|it| run.of(it)));
            self.run_block(block, operands, status.map(|it| run.of(it)))
        })
    }

    pub(super) fn run_block(
        self,
        block: &Block,
        operands: Slots<Operand<'_>>,
        status: Option<Operand<'_>>,
    ) -> manymat_cpu::Result {
        let Some(a) = operands[0] else { return Ok(()) };
        let [a, b, c, list] = operands.map(|operand| operand.unwrap_or(a.part(..0, ..0)));
        let job = Job { block, status: Status::new(block)?, dtype: self.dtype };
        match self.solver {
            Solver::Trsm(side, uplo, diag) => job.trsm((side, uplo, diag), self.alpha, a, b),
            Solver::Trtri(uplo, diag) => job.trtri(uplo, diag, a),
            Solver::CopyTriangle(uplo, diag) => job.copy_triangle(uplo, diag, a, b),
            Solver::Potrf(uplo) | Solver::Posv(uplo) => job.posv(uplo, a, b),
            Solver::PotrfInto(uplo) => job.potrf_into(uplo, a, c),
            Solver::Potrs(uplo) => job.potrs(uplo, a, b),
            Solver::Getrf | Solver::GetrfUnpivoted | Solver::Gesv => {
                job.gesv([a, b], [Some(a), Some(b)], Some(list))
            }
            Solver::GetrfInto => job.gesv([a, b], [Some(c), None], Some(list)),
            Solver::SolveInto => job.gesv([a, b], [None, Some(c)], None),
            Solver::Getrs(op) => job.getrs(op, a, list.of_pivots(), b),
            Solver::Getri => job.invert(block.read(a)?, block.load(list.of_pivots())?, b),
            Solver::Invert | Solver::InvertInto => {
                let (factors, pivots) = job.factor(a, a.shape()[0])?;
                job.invert(factors, pivots, if self.solver == Solver::Invert { a } else { c })
            }
            Solver::Det | Solver::LogDet => {
                job.determinant(block.read(a.diagonal())?, block.load(list.of_pivots())?, b, c)
            }
            Solver::Determinant | Solver::LogDeterminant => {
                let (factors, pivots) = job.factor(a, a.shape()[0])?;
                job.determinant(factors.diagonal(), pivots, b, c)
            }
            Solver::QrInto => job.qr_into(a, b, c),
            Solver::GelsdInto => job.gelsd_into(self.alpha.re, [a, b], c, list),
            Solver::Geqrf => job.geqrf(a, a, list),
            Solver::GeqrfInto => job.geqrf(a, c, list),
            Solver::Orgqr => job.orgqr(a, list, b),
            Solver::Ormqr(side, op) => job.ormqr(side, op, a, list, b),
            Solver::SolveWithR => job.solve_with_r(a, b),
            Solver::Gels => job.least_squares(a, b, None),
            Solver::Gelsd => job.least_squares(a, b, Some((self.alpha.re, list))),
            Solver::Heev(uplo) => job.heev(uplo, a, list, Some(b)),
            Solver::HeevValues(uplo) => job.heev(uplo, a, list, None),
            Solver::Gesvd => job.gesvd(a, list, Some([b, c])),
            Solver::GesvdValues => job.gesvd(a, list, None),
            Solver::Gees => job.schur(a, list, b, Some(c)),
            Solver::Geev | Solver::GeevValues => job.schur(a, list, b, None),
            Solver::Trsyl(op_a, op_b, sign) => job.trsyl((op_a, op_b, sign), [a, b, c]),
            Solver::Sqrtm => job.sqrtm(a, b),
            Solver::Formula(_) => unreachable!("a formula runs as a fused program"),
            Solver::Geqp3 => job.geqp3(a, b, list),
            Solver::Sytrf(uplo, symmetry) => job.indefinite(uplo, symmetry, [a, list], None),
            Solver::Sytrs(uplo, symmetry) => job.indefinite(uplo, symmetry, [a, list], Some(b)),
            Solver::Gtsv => job.gtsv([a, c, list], b),
            Solver::Ptsv => job.ptsv([a, c], b),
            Solver::Gbtrf(widths) | Solver::Gbsv(widths) => job.gbsv(widths, a, list, b),
            Solver::Gbtrs(op, widths) => job.gbtrs((op, widths), a, list, b),
            Solver::Pbtrf(uplo) | Solver::Pbsv(uplo) => job.pbsv(uplo, false, a, b),
            Solver::Pbtrs(uplo) => job.pbsv(uplo, true, a, b),
        }?;
        status.map_or(Ok(()), |status| block.store(job.status.0, status))
    }
}

/// The work on one block. An operand that a routine lacks is empty.
struct Job<'a> {
    block: &'a Block,
    status: Status<'a>,
    dtype: DType,
}

type Outcome = manymat_cpu::Result;

/// The stored triangle of a Hermitian matrix or of its Cholesky factor, as a lower triangle.
fn as_lower(a: Operand<'_>, uplo: Uplo) -> Operand<'_> {
    a.t_if(uplo == Uplo::Upper).conj_if(uplo == Uplo::Upper).only(Triangle::Lower)
}

impl<'a> Job<'a> {
    /// Stores a result that is NaN for the items that have failed. For the others, it records whether it has overflowed.
    fn store_checked(&self, result: Matrix<'_>, order: usize, to: Operand<'_>) -> Outcome {
        self.status.invalidate(result);
        self.status.check_finite(result, order + 1);
        self.block.store(result, to)
    }

    fn trsm(
        &self,
        (side, uplo, diag): (Side, Uplo, Diag),
        alpha: c64,
        a: Operand<'_>,
        b: Operand<'_>,
    ) -> Outcome {
        let x = self.block.load(b)?;
        scale(x, alpha);
        if alpha != c64::ZERO {
            let a = Triangular::new(self.block.read(a.only(Triangle::from(uplo)))?, uplo.into())
                .unit_if(diag == Diag::Unit);
            if side == Side::Left { a.solve(x) } else { a.t().solve(x.t()) }?;
        }
        self.block.store(x, b)
    }

    fn trtri(&self, uplo: Uplo, diag: Diag, a: Operand<'_>) -> Outcome {
        let (order, a) = (a.shape()[0], a.only(Triangle::from(uplo)));
        let (given, inverse) = (self.block.read(a)?, self.block.matrix_for(a)?);
        Triangular::new(given, uplo.into()).unit_if(diag == Diag::Unit).invert(inverse)?;
        if diag == Diag::NonUnit {
            self.status.check_diagonal(given, Rule::Invertible, None);
        }
        // A unit diagonal is not written, which leaves a triangle of one order less.
        let skipped = usize::from(diag == Diag::Unit).min(order);
        let (rows, cols) = if uplo == Uplo::Lower { (skipped, 0) } else { (0, skipped) };
        self.store_checked(inverse.part(rows.., cols..), order, a.part(rows.., cols..))
    }

    fn copy_triangle(&self, uplo: Uplo, diag: Diag, a: Operand<'_>, b: Operand<'_>) -> Outcome {
        let triangle = self.block.load(a.only(Triangle::from(uplo)))?;
        keep_triangle(triangle, uplo.into());
        if diag == Diag::Unit {
            fill(triangle.diagonal(), 1.0);
        }
        self.block.store(triangle, b)
    }

    /// The factor of the transpose of a Hermitian matrix is the transpose of its other factor, so this needs no conjugate.
    fn cholesky(&self, uplo: Uplo, a: Operand<'_>) -> manymat_cpu::Result<Matrix<'a>> {
        let l = self.block.load(a.t_if(uplo == Uplo::Upper).only(Triangle::Lower))?;
        lapack::cholesky(l)?;
        self.status.check_diagonal(l, Rule::Positive, None);
        Ok(l)
    }

    fn posv(&self, uplo: Uplo, a: Operand<'_>, b: Operand<'_>) -> Outcome {
        let l = self.cholesky(uplo, a)?;
        if !b.is_empty() {
            let x = self.block.load(b)?;
            lapack::solve_cholesky(l.conj_if(uplo == Uplo::Upper), x)?;
            self.store_checked(x, l.rows(), b)?;
        }
        self.block.store(l, a.t_if(uplo == Uplo::Upper).only(Triangle::Lower))
    }

    fn potrf_into(&self, uplo: Uplo, a: Operand<'_>, factor: Operand<'_>) -> Outcome {
        let l = self.cholesky(uplo, a)?;
        keep_triangle(l, Triangle::Lower);
        self.block.store(l, factor.t_if(uplo == Uplo::Upper))
    }

    fn potrs(&self, uplo: Uplo, factor: Operand<'_>, b: Operand<'_>) -> Outcome {
        let (l, x) = (self.block.read(as_lower(factor, uplo))?, self.block.load(b)?);
        lapack::solve_cholesky(l, x)?;
        self.status.check_diagonal(l, Rule::Positive, None);
        self.store_checked(x, l.rows(), b)
    }

    /// The LU factors of A, and its pivots. There are none if their `count` is zero.
    fn factor(
        &self,
        a: Operand<'_>,
        count: usize,
    ) -> manymat_cpu::Result<(Matrix<'a>, Matrix<'a>)> {
        let (factors, pivots) = (self.block.load(a)?, self.block.real_matrix([count, 1])?);
        lapack::lu(factors, pivots)?;
        Ok((factors, pivots))
    }

    /// LU, and a solve if B is not empty. It stores those of the factors, the solution and the pivots that are wanted.
    fn gesv(
        &self,
        [a, b]: [Operand<'_>; 2],
        [to_factors, to_x]: [Option<Operand<'_>>; 2],
        to_pivots: Option<Operand<'_>>,
    ) -> Outcome {
        let order = a.shape().into_iter().fold(usize::MAX, usize::min);
        let (factors, pivots) = self.factor(a, to_pivots.map_or(order, |list| list.shape()[0]))?;
        self.status.check_diagonal(factors, Rule::Invertible, None);
        if let Some(to_x) = to_x.filter(|_| !b.is_empty()) {
            let x = self.block.load(b)?;
            lapack::solve_lu(factors, pivots, false, x)?;
            self.store_checked(x, order, to_x)?;
        }
        // Elimination carries an infinity or NaN down its column, so only a column without a pivot can hide one.
        self.status.check_finite(factors.part(.., order..), order + 1);
        to_factors.map_or(Ok(()), |to| self.block.store(factors, to))?;
        to_pivots
            .filter(|list| !list.is_empty())
            .map_or(Ok(()), |to| self.block.store(pivots, to.of_pivots()))
    }

    fn getrs(&self, op: Op, factors: Operand<'_>, pivots: Operand<'_>, b: Operand<'_>) -> Outcome {
        let (factors, pivots, x) =
            (self.block.read(factors)?, self.block.load(pivots)?, self.block.load(b)?);
        lapack::solve_lu(factors.conj_if(op == Op::Adjoint), pivots, op != Op::Plain, x)?;
        self.status.check_diagonal(factors, Rule::Invertible, Some(pivots));
        self.store_checked(x, factors.rows(), b)
    }

    fn invert(&self, factors: Matrix<'_>, pivots: Matrix<'_>, to: Operand<'_>) -> Outcome {
        let inverse = self.block.matrix_for(to)?;
        lapack::invert_lu(factors, pivots, inverse)?;
        self.status.check_diagonal(factors, Rule::Invertible, Some(pivots));
        self.store_checked(inverse, factors.rows(), to)
    }

    /// `sytrs` if B is given, and otherwise `sytrf`. An upper triangle in reverse order is a lower one.
    fn indefinite(
        &self,
        uplo: Uplo,
        symmetry: Symmetry,
        [a, list]: [Operand<'_>; 2],
        b: Option<Operand<'_>>,
    ) -> Outcome {
        let (is_reversed, is_hermitian) = (uplo == Uplo::Upper, symmetry == Symmetry::Hermitian);
        let (a, list) = (
            a.reversed([is_reversed; 2]).only(Triangle::Lower),
            list.reversed([is_reversed, false]),
        );
        let pivots = if b.is_some() { self.block.load(list) } else { self.block.matrix_for(list) }?;
        let factors = Indefinite { a: self.block.load(a)?, pivots, is_hermitian, is_reversed };
        let Some(b) = b.map(|b| b.reversed([is_reversed, false])) else {
            factors.factor();
            factors.check(self.status);
            self.block.store(factors.a, a)?;
            return self.block.store(pivots, list);
        };
        let x = self.block.load(b)?;
        factors.solve(x);
        factors.check(self.status);
        self.store_checked(x, x.rows(), b)
    }

    /// `to_logarithm` is empty unless `to` is to get only the sign.
    fn determinant(
        &self,
        diagonal: Matrix<'_>,
        pivots: Matrix<'_>,
        to: Operand<'_>,
        to_logarithm: Operand<'_>,
    ) -> Outcome {
        let (result, logarithm) = (self.block.matrix([1, 1])?, self.block.real_matrix([1, 1])?);
        let logarithm = Some(logarithm).filter(|_| !to_logarithm.is_empty());
        lapack::determinant(diagonal, pivots, result, logarithm);
        self.block.store(result, to)?;
        logarithm.map_or(Ok(()), |logarithm| self.block.store(logarithm, to_logarithm))
    }

    fn qr_into(&self, a: Operand<'_>, to_q: Operand<'_>, to_r: Operand<'_>) -> Outcome {
        let order = to_r.shape()[0];
        let (factors, tau, q) =
            (self.block.load(a)?, self.block.matrix([order, 1])?, self.block.matrix_for(to_q)?);
        lapack::qr(factors, tau, self.status)?;
        lapack::generate_q(factors, tau, q)?;
        keep_triangle(factors.part(..order, ..), Triangle::Upper);
        self.block.store(q, to_q)?;
        self.block.store(factors.part(..order, ..), to_r)
    }

    fn geqrf(&self, a: Operand<'_>, to_factors: Operand<'_>, to_tau: Operand<'_>) -> Outcome {
        let (factors, tau) = (self.block.load(a)?, self.block.matrix(to_tau.shape())?);
        lapack::qr(factors, tau, self.status)?;
        self.block.store(factors, to_factors)?;
        self.block.store(tau, to_tau)
    }

    fn geqp3(&self, a: Operand<'_>, to_permutation: Operand<'_>, to_tau: Operand<'_>) -> Outcome {
        let (factors, tau) = (self.block.load(a)?, self.block.matrix(to_tau.shape())?);
        let permutation = self.block.real_matrix(to_permutation.shape())?;
        lapack::pivoted_qr(factors, permutation, tau, self.status)?;
        self.block.store(factors, a)?;
        self.block.store(permutation, to_permutation.of_pivots())?;
        self.block.store(tau, to_tau)
    }

    fn orgqr(&self, factors: Operand<'_>, tau: Operand<'_>, to: Operand<'_>) -> Outcome {
        let q = self.block.matrix_for(to)?;
        lapack::generate_q(self.block.load(factors)?, self.block.load(tau)?, q)?;
        self.block.store(q, to)
    }

    fn ormqr(
        &self,
        side: Side,
        op: Op,
        factors: Operand<'_>,
        tau: Operand<'_>,
        c: Operand<'_>,
    ) -> Outcome {
        // C·op(Q) is the transpose of op(Q)ᵀ·Cᵀ, and Qᵀ is the adjoint of conj(Q).
        let is_right = side == Side::Right;
        let (is_adjoint, conjugates) =
            ((op != Op::Plain) != is_right, (op == Op::Transpose) != is_right);
        let [factors, tau] = [factors, tau].map(|it| self.block.load(it.conj_if(conjugates)));
        let product = self.block.load(c.t_if(is_right))?;
        lapack::multiply_by_q(factors?, tau?, is_adjoint, product)?;
        self.block.store(product, c.t_if(is_right))
    }

    /// The tolerance below which a diagonal element of R is negligible, for a matrix with so many `rows`.
    fn tolerance(&self, rows: usize) -> f64 {
        dependence_tolerance(self.dtype, rows) as f64 * self.dtype.epsilon()
    }

    fn solve_with_r(&self, factors: Operand<'_>, b: Operand<'_>) -> Outcome {
        let [rows, order] = factors.shape();
        let (r, top) = (self.block.load(factors.part(..order, ..))?, b.part(..order, ..));
        let x = self.block.load(top)?;
        Triangular::new(r, Triangle::Upper).solve(x)?;
        self.status.check_independence(r, self.tolerance(rows));
        self.store_checked(x, order, top)
    }

    /// `gels`, or `gelsd` if its `rcond` and its operand for the rank are given.
    fn least_squares(
        &self,
        a: Operand<'_>,
        b: Operand<'_>,
        truncation: Option<(f64, Operand<'_>)>,
    ) -> Outcome {
        let is_wide = a.shape()[0] < a.shape()[1];
        let (tall, x, rank) = (
            self.block.load(a.t_if(is_wide))?,
            self.block.load(b)?,
            self.block.real_matrix([1, 1])?,
        );
        let required = Rank::Required(self.tolerance(tall.rows()));
        let rule = truncation.map_or(required, |(rcond, _)| Rank::Truncated { rcond, rank });
        lapack::least_squares(tall, is_wide, x, rule, self.status)?;
        self.block.store(tall, a.t_if(is_wide))?;
        self.block.store(x, b)?;
        truncation.map_or(Ok(()), |(_, to)| self.block.store(rank, to))
    }

    fn gelsd_into(
        &self,
        rcond: f64,
        [a, b]: [Operand<'_>; 2],
        to_x: Operand<'_>,
        to_rank: Operand<'_>,
    ) -> Outcome {
        let [m, n] = a.shape();
        let (tall, rank) = (self.block.load(a.t_if(m < n))?, self.block.real_matrix([1, 1])?);
        let x = self.block.matrix([m.max(n), b.shape()[1]])?;
        self.block.load_into(x.part(..m, ..), b)?;
        lapack::least_squares(tall, m < n, x, Rank::Truncated { rcond, rank }, self.status)?;
        self.block.store(x.part(..n, ..), to_x)?;
        self.block.store(rank, to_rank)
    }

    fn heev(
        &self,
        uplo: Uplo,
        a: Operand<'_>,
        to_values: Operand<'_>,
        to_vectors: Option<Operand<'_>>,
    ) -> Outcome {
        let (a, values) =
            (self.block.load(as_lower(a, uplo))?, self.block.real_matrix(to_values.shape())?);
        let vectors = to_vectors.map(|to| self.block.matrix(to.shape())).transpose()?;
        lapack::eigen(a, values, vectors, self.status)?;
        self.block.store(values, to_values)?;
        vectors.zip(to_vectors).map_or(Ok(()), |(vectors, to)| self.block.store(vectors, to))
    }

    fn gesvd(
        &self,
        a: Operand<'_>,
        to_values: Operand<'_>,
        to_vectors: Option<[Operand<'_>; 2]>,
    ) -> Outcome {
        // The adjoint of a wide matrix has the same singular vectors, with U and V exchanged.
        let is_wide = a.shape()[0] < a.shape()[1];
        let to_vectors = to_vectors.map(|[u, v]| if is_wide { [v, u] } else { [u, v] });
        let (tall, values) = (
            self.block.load(a.t_if(is_wide).conj_if(is_wide))?,
            self.block.real_matrix(to_values.shape())?,
        );
        let vectors = match to_vectors {
            Some([u, v]) => Some([self.block.matrix(u.shape())?, self.block.matrix(v.shape())?]),
            None => None,
        };
        lapack::svd(tall, values, vectors, self.status)?;
        self.block.store(values, to_values)?;
        let mut results = vectors.into_iter().flatten().zip(to_vectors.into_iter().flatten());
        results.try_for_each(|(vectors, to)| self.block.store(vectors, to))
    }
}
