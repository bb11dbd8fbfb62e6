//! LAPACK's test ratios for one item: a relative residual or a loss of orthogonality, divided by n·ε.
//!
//! Each row of `routines.rs` names a method of one of the submodules.

mod dense;
mod formulas;
mod schur;
mod structured;

use manymat::faer::{Mat, MatRef};
use manymat::lapack::Op;
use manymat::{Uplo, c64};

pub(super) use self::formulas::matrix_norm;
use super::description::{A, B, LIST};
use super::inputs::singular_values;
use super::matrices::{reflect, roundoff};
use super::{Case, Kind};
use crate::Matrix;
use crate::verify::positions;

/// Every ratio must be under this, as in LAPACK's tests.
pub(super) const THRESHOLD: f64 = 30.0;

/// The name of a quantity and its ratio. A condition has the ratio zero if it holds, and infinity if not.
type Ratio = (&'static str, f64);
pub(super) type Ratios = Vec<Ratio>;

/// One item of a call. Each array has a matrix for each slot.
#[derive(Clone)]
pub(super) struct Item<'a> {
    pub(super) case: &'a Case,
    pub(super) kind: Kind,
    pub(super) before: [Matrix; 4],
    pub(super) after: [Matrix; 4],
    /// The reference's results, if the routine's row asks for them.
    pub(super) expected: [Matrix; 4],
    /// The call's status. If it has none, this is the status of the factorisation that produced A.
    pub(super) info: i32,
}

fn condition(what: &'static str, holds: bool) -> Ratio {
    (what, if holds { 0.0 } else { f64::INFINITY })
}

/// The 1-norm, or NaN if any element is NaN.
fn norm(a: MatRef<'_, c64>) -> f64 {
    let sums = a.col_iter().map(|column| column.iter().map(|z| z.norm()).sum::<f64>());
    sums.fold(0.0, |max, sum| if sum > max || sum.is_nan() { sum } else { max })
}

fn is_nan(a: &Matrix) -> bool {
    positions(a.as_ref()).all(|at| a[at].re.is_nan())
}

fn map(a: MatRef<'_, c64>, element: impl Fn(usize, usize, c64) -> c64) -> Matrix {
    Mat::from_fn(a.nrows(), a.ncols(), |row, col| element(row, col, a[(row, col)]))
}

fn apply(op: Op, a: Matrix) -> Matrix {
    match op {
        Op::Plain => a,
        Op::Transpose => a.transpose().to_owned(),
        Op::Adjoint => a.adjoint().to_owned(),
    }
}

fn upper(a: &Matrix) -> Matrix {
    map(a.get(..a.nrows().min(a.ncols()), ..), |row, col, z| if row <= col { z } else { c64::ZERO })
}

fn unit_lower(a: &Matrix) -> Matrix {
    map(a.get(.., ..a.nrows().min(a.ncols())), |row, col, z| {
        if row > col { z } else { f64::from(row == col).into() }
    })
}

/// Computes P·L·U. The pivots must be in range.
fn from_lu(factors: &Matrix, pivots: &Matrix) -> Matrix {
    let mut a = unit_lower(factors) * upper(factors);
    for k in (0..pivots.nrows()).rev() {
        manymat::faer::perm::swap_rows_idx(a.as_mut(), k, pivots[(k, 0)].re as usize - 1);
    }
    a
}

/// Computes C·op(Q), for the Q of these Householder reflectors.
fn times_q(c: &Matrix, op: Op, factors: &Matrix, tau: &Matrix) -> Matrix {
    let conjugated =
        |a: &Matrix| if op == Op::Transpose { a.conjugate().to_owned() } else { a.clone() };
    let (mut product, reflectors, count) = (conjugated(c), unit_lower(factors), tau.nrows());
    for step in 0..count {
        let k = if op == Op::Plain { step } else { count - 1 - step };
        let tau = if op == Op::Plain { tau[(k, 0)] } else { tau[(k, 0)].conj() };
        reflect(&mut product, reflectors.get(.., k..k + 1), tau);
    }
    conjugated(&product)
}

/// Forms so many leading columns of Q.
fn q_of(factors: &Matrix, tau: &Matrix, cols: usize) -> Matrix {
    apply(Op::Adjoint, times_q(&Mat::identity(cols, factors.nrows()), Op::Adjoint, factors, tau))
}

impl Item<'_> {
    /// Computes error / (size·n·ε).
    fn ratio(&self, error: f64, size: f64) -> f64 {
        let ([m, n, _], solver) = (self.case.sizes, self.case.solver);
        // LAPACK's eigenvalue and SVD tests use the ulp as ε, and its other tests the unit roundoff.
        let unit = roundoff(self.case.dtype) * if solver.is_spectral() { 2.0 } else { 1.0 };
        if error == 0.0 { 0.0 } else { error / size / (m.max(n) as f64 * unit) }
    }

    /// Without this factor, the norm of a matrix near overflow would itself overflow.
    fn safe_scale(&self) -> f64 {
        if self.kind == Kind::NearOverflow { 2f64.powi(-16) } else { 1.0 }
    }

    fn distance(&self, found: &Matrix, wanted: &Matrix) -> f64 {
        let scale = self.safe_scale();
        let [found, wanted] = [found, wanted].map(|a| map(a.as_ref(), |_, _, z| z * scale));
        self.ratio(norm((&found - &wanted).as_ref()), norm(wanted.as_ref()))
    }

    fn orthogonality(&self, q: &Matrix) -> f64 {
        self.distance(&(q.adjoint() * q), &Mat::identity(q.ncols(), q.ncols()))
    }

    /// Expands the stored triangle of `a` to a full Hermitian or triangular matrix.
    fn whole(&self, a: &Matrix, is_hermitian: bool) -> Matrix {
        map(a.as_ref(), |row, col, z| match (self.case.stores(row, col), is_hermitian) {
            (true, true) if row == col => z.re.into(),
            (true, _) => z,
            (false, true) => a[(col, row)].conj(),
            (false, false) => f64::from(row == col).into(),
        })
    }

    fn cholesky_product(&self, factor: &Matrix) -> Matrix {
        let t = self.whole(factor, false);
        if self.case.uplo == Uplo::Lower { &t * t.adjoint() } else { t.adjoint() * &t }
    }

    /// The residual ratio of A·X = B, for the worst column.
    fn residual(&self, a: &Matrix, x: &Matrix, b: &Matrix) -> Ratio {
        let (left, size) = (a * x - b, norm(a.as_ref()).max(f64::MIN_POSITIVE));
        let of = |col: usize| {
            self.ratio(norm(left.get(.., col..col + 1)) / size, norm(x.get(.., col..col + 1)))
        };
        (
            "the residual",
            (0..x.ncols()).map(of).max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0),
        )
    }

    /// The residual of the solution in `slot`, which must be all NaN instead if the item failed.
    fn solution(&self, slot: usize, a: impl FnOnce() -> Matrix) -> Ratio {
        match self.info {
            0 => self.residual(&a(), &self.after[slot], &self.before[B]),
            _ => condition("NaN after a failure", is_nan(&self.after[slot])),
        }
    }

    fn inverse_residual(&self, a: &Matrix, x: &Matrix) -> Ratio {
        let error = norm((x * a - Matrix::identity(a.nrows(), a.nrows())).as_ref());
        ("X·A − I", self.ratio(error, norm(a.as_ref()) * norm(x.as_ref())))
    }

    /// The number of pivots, reflectors or values.
    fn order(&self) -> usize {
        self.case.sizes[0].min(self.case.sizes[1])
    }

    /// A matrix that is not finite must fail at some step. For any other, `is_right` decides.
    fn status_if_finite(&self, is_right: impl FnOnce() -> bool) -> Ratio {
        let holds = match self.kind.is_finite() || self.order() == 0 {
            true => is_right(),
            false => (1..=self.order() as i32).contains(&self.info),
        };
        condition("the status", holds)
    }

    /// Checks the status of a routine that accepts singular matrices.
    fn finite_status(&self) -> Ratio {
        self.status_if_finite(|| self.info == 0)
    }

    /// Checks the status of a routine that reports the first zero pivot. If the matrix was not built
    /// to have one, `may_fail` says whether rounding could produce one.
    fn pivot_status(&self, may_fail: impl FnOnce() -> bool) -> Ratio {
        self.status_if_finite(|| match self.kind.zero_pivot(self.order()) {
            Some(pivot) => self.info == pivot as i32,
            None => self.info == 0 || may_fail(),
        })
    }

    fn elimination_status(&self) -> Ratio {
        self.pivot_status(|| self.kind.may_hide_a_zero_pivot())
    }

    /// Whether a perturbation of A that is within the threshold would make it singular.
    fn is_nearly_singular(&self) -> bool {
        let values = singular_values(&self.before[A]);
        self.ratio(values[values.len() - 1], values[0]) < THRESHOLD
    }

    /// Checks the normal equations, or the residual itself if the system `is_consistent`.
    fn least_squares(&self, is_consistent: bool) -> Ratios {
        let ([a, b, ..], [m, n, _]) = (&self.before, self.case.sizes);
        let x = self.after[B].get(..n, ..).to_owned();
        if self.info != 0 {
            return vec![condition("NaN after a failure", is_nan(&x))];
        }
        let unscaled = |a| map(a, |_, _, z| z / self.kind.scale(self.case));
        let (a, b) = (unscaled(a.as_ref()), unscaled(b.get(..m, ..)));
        let size = norm(a.as_ref());
        let error = norm((a.adjoint() * (&a * &x - &b)).as_ref());
        let bound = norm(a.transpose()) * (size * norm(x.as_ref()) + norm(b.as_ref()));
        let mut ratios = vec![match is_consistent {
            true => self.residual(&a, &x, &b),
            false => ("Aᴴ·(A·X − B)", self.ratio(error, bound)),
        }];
        // This problem is well conditioned, so agreement with the reference shows that X has minimum norm.
        if self.kind == Kind::Repeated && m < n {
            ratios.push(("X", self.distance(&self.after[B], &self.expected[B])));
        }
        ratios
    }

    /// Checks gelsd's rank, and its solution where the pseudo-inverse is a known multiple of Aᴴ.
    fn rank_and_known_solution(&self) -> Ratios {
        let ([a, b, ..], [m, n, _]) = (&self.before, self.case.sizes);
        let (k, rank) = (m.min(n), self.after[LIST][(0, 0)].re as usize);
        let (ranks, squared_value) = match self.kind {
            _ if self.info != 0 || k == 0 => return Vec::new(),
            Kind::Zero => (0..=0, Some(1.0)),
            Kind::Constant => (1..=1, Some((m * n) as f64)),
            // In a smaller matrix, the rounding errors from generating it can exceed the cutoff.
            Kind::RankDeficient if m.max(n) >= 16 => (k / 2..=k / 2, Some(1.0)),
            Kind::SingularIntegers => (0..=k / 2, None),
            Kind::Periodic => (0..=4, None),
            Kind::ZeroColumn => (k - 1..=k - 1, None),
            Kind::Diagonal | Kind::Repeated | Kind::ShiftedConstant => (k..=k, None),
            Kind::Huge | Kind::Tiny | Kind::NearOverflow => (k..=k, None),
            _ => (0..=k, None),
        };
        let solution = squared_value.map(|squared_value| {
            let wanted = map((a.adjoint() * b.get(..m, ..)).as_ref(), |_, _, z| z / squared_value);
            let error = norm((self.after[B].get(..n, ..) - wanted).as_ref());
            ("X", self.ratio(error, norm(a.transpose()) * norm(b.get(..m, ..)) / squared_value))
        });
        solution.into_iter().chain([condition("the rank", ranks.contains(&rank))]).collect()
    }

    /// Checks A = U·S·Vᴴ. `direction` is 1 for values in ascending order, and −1 for descending order.
    fn spectrum(&self, a: &Matrix, v: &Matrix, direction: f64) -> Ratios {
        let [_, u, _, values] = &self.after;
        if self.info != 0 {
            return vec![
                self.finite_status(),
                condition("NaN after a failure", [u, v, values].into_iter().all(is_nan)),
            ];
        }
        let value = |k: usize| values[(k, 0)].re;
        let is_sorted =
            (1..values.nrows()).all(|k| direction * value(k - 1) <= direction * value(k));
        let is_signed_right = direction > 0.0 || (0..values.nrows()).all(|k| value(k) >= 0.0);
        let error = norm((values - &self.expected[LIST]).transpose());
        let mut ratios = vec![
            self.finite_status(),
            condition("the values' order and signs", is_sorted && is_signed_right),
            ("the values", self.ratio(error, norm(self.expected[LIST].transpose()))),
        ];
        if u.ncols() > 0 {
            let product = map(u.as_ref(), |_, col, z| z * value(col)) * v.adjoint();
            ratios.push(("U·S·Vᴴ − A", self.distance(&product, a)));
            ratios.extend([u, v].map(|vectors| ("orthogonality", self.orthogonality(vectors))));
        }
        ratios
    }
}
