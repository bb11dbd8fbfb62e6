//! LAPACK's test ratios for one item: residuals and losses of orthogonality, over n·ε.

use manymat::faer::{Mat, MatRef};
use manymat::lapack::Op;
use manymat::{Side, Uplo, c64};

use super::inputs::singular_values;
use super::matrices::{reflect, roundoff};
use super::{Case, Kind, Solver};
use crate::verify::{is_same, positions};

/// Every ratio must be under this, as in LAPACK's tests.
pub(super) const THRESHOLD: f64 = 30.0;

type Matrix = Mat<c64>;
/// What is measured, and its ratio. A condition that fails has an infinite one.
type Ratios = Vec<(&'static str, f64)>;

/// A, B, C and the list.
pub(super) struct Item<'a> {
    pub(super) case: &'a Case,
    pub(super) kind: Kind,
    pub(super) before: [Matrix; 4],
    pub(super) after: [Matrix; 4],
    pub(super) expected: [Matrix; 4],
    /// The call's status, or that of the factorisation that it follows.
    pub(super) info: i32,
}

fn condition(what: &'static str, holds: bool) -> (&'static str, f64) {
    (what, if holds { 0.0 } else { f64::INFINITY })
}

/// The greatest sum of a column's moduli, or NaN.
fn norm(a: MatRef<'_, c64>) -> f64 {
    let sums = a.col_iter().map(|column| column.iter().map(|z| z.norm()).sum::<f64>());
    sums.fold(0.0, |most, sum| if sum > most || sum.is_nan() { sum } else { most })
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

/// The matrix whose factors these are. Pivots are taken to be in range.
fn from_lu(factors: &Matrix, pivots: &Matrix) -> Matrix {
    let mut a = unit_lower(factors) * upper(factors);
    for k in (0..pivots.nrows()).rev() {
        manymat::faer::perm::swap_rows_idx(a.as_mut(), k, pivots[(k, 0)].re as usize - 1);
    }
    a
}

fn q_of(factors: &Matrix, tau: &Matrix) -> Matrix {
    let (mut q, reflectors) =
        (Mat::identity(factors.nrows(), factors.nrows()), unit_lower(factors));
    (0..tau.nrows()).for_each(|k| reflect(&mut q, reflectors.get(.., k..k + 1), tau[(k, 0)]));
    q
}

impl Item<'_> {
    /// `error` over `size`, n and ε.
    fn ratio(&self, error: f64, size: f64) -> f64 {
        let ([m, n, _], solver) = (self.case.sizes, self.case.solver);
        // LAPACK's tests of spectra count in whole units of the last place.
        let unit = roundoff(self.case.dtype) * if solver.has_values() { 2.0 } else { 1.0 };
        if error == 0.0 { 0.0 } else { error / size / (m.max(n) as f64 * unit) }
    }

    fn distance(&self, found: &Matrix, wanted: &Matrix) -> f64 {
        // The norms of a matrix near overflow would overflow.
        let scale = if self.kind == Kind::NearOverflow { 2f64.powi(-16) } else { 1.0 };
        let [found, wanted] = [found, wanted].map(|a| map(a.as_ref(), |_, _, z| z * scale));
        self.ratio(norm((&found - &wanted).as_ref()), norm(wanted.as_ref()))
    }

    fn orthogonality(&self, q: &Matrix) -> f64 {
        self.distance(&(q.adjoint() * q), &Mat::identity(q.ncols(), q.ncols()))
    }

    /// The stored triangle of `a`, with zeros or its mirror image.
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

    /// For A·X = B, the worst column's.
    fn residual(&self, a: &Matrix, x: &Matrix, b: &Matrix) -> (&'static str, f64) {
        let (left, size) = (a * x - b, norm(a.as_ref()).max(f64::MIN_POSITIVE));
        let of = |col: usize| {
            self.ratio(norm(left.get(.., col..col + 1)) / size, norm(x.get(.., col..col + 1)))
        };
        (
            "the residual",
            (0..x.ncols()).map(of).max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0),
        )
    }

    fn status(&self) -> (&'static str, f64) {
        let [m, n, _] = self.case.sizes;
        let can_be_singular = !self.case.solver.is_orthogonal() || self.case.solver == Solver::Gels;
        let holds = match self.kind.zero_pivot(m.min(n)).filter(|_| can_be_singular) {
            _ if !self.kind.is_finite() && m.min(n) > 0 => {
                (1..=m.min(n) as i32).contains(&self.info)
            }
            Some(pivot) => self.info == pivot as i32,
            None if self.info == 0 => true,
            None if self.case.solver == Solver::Gels => self.is_nearly_singular(),
            None => can_be_singular && self.kind.may_hide_a_zero_pivot(),
        };
        condition("the status", holds)
    }

    /// Whether a change of A that the ratios allow would make it singular.
    fn is_nearly_singular(&self) -> bool {
        let values = singular_values(&self.before[0]);
        self.ratio(values[values.len() - 1], values[0]) < THRESHOLD
    }

    pub(super) fn ratios(&self) -> Ratios {
        use Solver::*;
        let (
            Self { case, before: [a, b, _, list], after: [factors, x, _, pivots], .. },
            has_failed,
        ) = (self, self.info != 0);
        let solution = |a: &dyn Fn() -> Matrix| match has_failed {
            true => condition("NaN after a failure", is_nan(x)),
            false => self.residual(&a(), x, b),
        };
        match case.solver {
            Trsm if case.alpha() == c64::ZERO => vec![condition("zero", norm(x.as_ref()) == 0.0)],
            // Nothing is promised of these, but to spare their neighbours.
            Trsm | Orgqr | Ormqr if has_failed => Vec::new(),
            Det | LogDet if !self.kind.is_finite() => Vec::new(),
            Trsm => {
                let turn =
                    |a| apply(if case.side == Side::Left { Op::Plain } else { Op::Transpose }, a);
                let b = map(b.as_ref(), |_, _, z| z * case.alpha());
                vec![self.residual(&turn(self.whole(a, false)), &turn(x.clone()), &turn(b))]
            }
            Potrf => self.cholesky(),
            Potrs => vec![solution(&|| self.cholesky_product(a))],
            Posv => [self.cholesky(), vec![solution(&|| self.whole(a, true))]].concat(),
            Getrf => self.lu(),
            Getrs => vec![solution(&|| apply(case.op, from_lu(a, list)))],
            Gesv => [self.lu(), vec![solution(&|| a.clone())]].concat(),
            Invert if has_failed => {
                vec![self.status(), condition("NaN after a failure", is_nan(factors))]
            }
            Invert => {
                let error = norm((factors * a - Matrix::identity(a.nrows(), a.nrows())).as_ref());
                vec![
                    self.status(),
                    ("X·A − I", self.ratio(error, norm(a.as_ref()) * norm(factors.as_ref()))),
                ]
            }
            Det | LogDet => self.determinant(),
            Geqrf if has_failed => vec![self.status()],
            Geqrf => {
                let (q, r) = (q_of(factors, pivots), upper(factors));
                let is_real = (0..r.nrows()).all(|k| r[(k, k)].im == 0.0);
                let residual = ("Q·R − A", self.distance(&(q.get(.., ..r.nrows()) * r), a));
                vec![
                    self.status(),
                    residual,
                    ("Qᴴ·Q − I", self.orthogonality(&q)),
                    condition("a real diagonal", is_real),
                ]
            }
            Orgqr => vec![("Q", self.distance(x, &q_of(a, list).get(.., ..x.ncols()).to_owned()))],
            Ormqr => {
                let q = apply(case.op, q_of(a, list));
                vec![(
                    "Q·C",
                    self.distance(x, &if case.side == Side::Left { q * b } else { b * q }),
                )]
            }
            Gels => self.least_squares(),
            Gelsd => [self.least_squares(), self.least_norm()].concat(),
            Heev | HeevValues => self.spectrum(self.whole(a, true), x, 1.0),
            Gesvd | GesvdValues => self.spectrum(a.clone(), &self.after[2], -1.0),
            PotrfInto | GetrfInto | GeqrfInto | InvertInto => self.apart(),
            SolveInto if has_failed => {
                vec![self.status(), condition("NaN after a failure", is_nan(&self.after[2]))]
            }
            SolveInto => vec![self.status(), self.residual(a, &self.after[2], b)],
        }
    }

    /// Those of the routine that works in place, with C for its A.
    fn apart(&self) -> Ratios {
        let (case, c) =
            (&Case { solver: self.case.solver.in_place(), ..self.case.clone() }, &self.after[2]);
        let [before, mut after, expected] =
            [&self.before, &self.after, &self.expected].map(Clone::clone);
        after.swap(0, 2);
        let mut ratios = Item { case, before, after, expected, ..*self }.ratios();
        let is_clean = positions(c.as_ref())
            .all(|(row, col)| case.stores(row, col) || c[(row, col)] == c64::ZERO);
        ratios.push(condition("zeros beside the triangle", is_clean));
        ratios
    }

    fn cholesky(&self) -> Ratios {
        let (a, factor) = (self.whole(&self.before[0], true), &self.after[0]);
        // Only the block before a failure is factored.
        let done = if self.info > 0 { a.nrows().min(self.info as usize - 1) } else { a.nrows() };
        let lead = |a: &Matrix| a.get(..done, ..done).to_owned();
        let is_positive = (0..done).all(|k| factor[(k, k)].re > 0.0 && factor[(k, k)].im == 0.0);
        let residual = self.distance(&self.cholesky_product(&lead(factor)), &lead(&a));
        vec![self.status(), ("L·Lᴴ − A", residual), condition("a positive diagonal", is_positive)]
    }

    fn lu(&self) -> Ratios {
        let (a, [factors, _, _, pivots]) = (&self.before[0], &self.after);
        let is_in_range = (0..pivots.nrows())
            .all(|k| (k + 1..=a.nrows()).contains(&(pivots[(k, 0)].re as usize)));
        let mut ratios = vec![self.status(), condition("the pivots' range", is_in_range)];
        if is_in_range && self.kind.is_finite() {
            // Complex pivots are picked by the sum of their parts.
            let (l, most) =
                (unit_lower(factors), if self.case.dtype.is_complex() { 1.415 } else { 1.0 });
            ratios.push(condition(
                "the multipliers' size",
                positions(l.as_ref()).all(|at| l[at].norm() <= most),
            ));
            ratios.push(("P·L·U − A", self.distance(&from_lu(factors, pivots), a)));
        }
        ratios
    }

    fn determinant(&self) -> Ratios {
        let least = if roundoff(self.case.dtype) > 1e-10 {
            f32::MIN_POSITIVE.into()
        } else {
            f64::MIN_POSITIVE
        };
        let of = |slot: usize, least: f64| {
            positions(self.after[slot].as_ref()).map(move |at| {
                match (self.after[slot][at], self.expected[slot][at]) {
                    (found, wanted)
                        if is_same(found, wanted)
                            || (found.is_infinite() && wanted.is_infinite()) =>
                    {
                        0.0
                    }
                    (found, wanted) => {
                        self.ratio((found - wanted).norm(), wanted.norm().max(least))
                    }
                }
            })
        };
        of(1, least).chain(of(2, 1.0)).map(|ratio| ("the determinant", ratio)).collect()
    }

    fn least_squares(&self) -> Ratios {
        let ([a, b, ..], [m, n, _]) = (&self.before, self.case.sizes);
        if self.info != 0 {
            return vec![
                self.status(),
                condition("NaN after a failure", is_nan(&self.after[1].get(..n, ..).to_owned())),
            ];
        }
        let unscaled = |a| map(a, |_, _, z| z / self.kind.scale(self.case));
        let (a, b, x) =
            (unscaled(a.as_ref()), unscaled(b.get(..m, ..)), self.after[1].get(..n, ..).to_owned());
        let size = norm(a.as_ref());
        let error = norm((a.adjoint() * (&a * &x - &b)).as_ref());
        let bound = norm(a.transpose()) * (size * norm(x.as_ref()) + norm(b.as_ref()));
        let mut ratios = vec![
            self.status(),
            if m < n && self.case.solver == Solver::Gels {
                self.residual(&a, &x, &b)
            } else {
                ("Aᴴ·(A·X − B)", self.ratio(error, bound))
            },
        ];
        // Where the problem is well conditioned, this shows that the norm is the least.
        if self.kind == Kind::Repeated && m < n {
            ratios.push(("X", self.distance(&self.after[1], &self.expected[1])));
        }
        ratios
    }

    /// What gelsd adds: the rank, and the solution where the pseudo-inverse is a known multiple of Aᴴ.
    fn least_norm(&self) -> Ratios {
        let ([a, b, ..], [m, n, _]) = (&self.before, self.case.sizes);
        let (k, rank) = (m.min(n), self.after[3][(0, 0)].re as usize);
        let (ranks, squared_value) = match self.kind {
            _ if self.info != 0 || k == 0 => return Vec::new(),
            Kind::Zero => (0..=0, Some(1.0)),
            Kind::Constant => (1..=1, Some((m * n) as f64)),
            // In a smaller one, the rounding errors that made it can exceed the cutoff.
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
            let error = norm((self.after[1].get(..n, ..) - wanted).as_ref());
            ("X", self.ratio(error, norm(a.transpose()) * norm(b.get(..m, ..)) / squared_value))
        });
        solution.into_iter().chain([condition("the rank", ranks.contains(&rank))]).collect()
    }

    /// `direction` is that in which the values are sorted.
    fn spectrum(&self, a: Matrix, v: &Matrix, direction: f64) -> Ratios {
        let [_, u, _, values] = &self.after;
        if self.info != 0 {
            return vec![
                self.status(),
                condition("NaN after a failure", [u, v, values].into_iter().all(is_nan)),
            ];
        }
        let value = |k: usize| values[(k, 0)].re;
        let is_sorted =
            (1..values.nrows()).all(|k| direction * value(k - 1) <= direction * value(k));
        let is_signed_right = direction > 0.0 || (0..values.nrows()).all(|k| value(k) >= 0.0);
        let error = norm((values - &self.expected[3]).transpose());
        let mut ratios = vec![
            self.status(),
            condition("the values' order and signs", is_sorted && is_signed_right),
            ("the values", self.ratio(error, norm(self.expected[3].transpose()))),
        ];
        if u.ncols() > 0 {
            let product = map(u.as_ref(), |_, col, z| z * value(col)) * v.adjoint();
            ratios.push(("U·S·Vᴴ − A", self.distance(&product, &a)));
            ratios.extend([u, v].map(|vectors| ("orthogonality", self.orthogonality(vectors))));
        }
        ratios
    }
}
