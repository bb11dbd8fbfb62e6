//! The ratios of the matrix functions, and of the other routines that are formulas.

use manymat::faer::linalg::solvers::DenseSolveCore;
use manymat::faer::{Mat, Scale};
use manymat::lapack::Norm;
use manymat::{DType, Side, c64};

use super::{Item, Ratio, Ratios, condition, is_nan, map, norm, unit_lower, upper};
use crate::Matrix;
use crate::solvers::description::{A, B, C, LIST};
use crate::solvers::inputs::singular_values;
use crate::solvers::matrices::roundoff;
use crate::solvers::{Kind, Solver};
use crate::verify::positions;

/// One of the norms that the tables use.
pub(in crate::solvers) fn matrix_norm(which: Norm, a: &Matrix) -> f64 {
    match which {
        Norm::Infinity => norm(a.transpose()),
        Norm::Two => singular_values(a).first().copied().unwrap_or(0.0),
        Norm::Frobenius => a.norm_l2(),
        _ => norm(a.as_ref()),
    }
}

fn size(a: &Matrix) -> f64 {
    norm(a.as_ref())
}

fn times(factor: f64, a: &Matrix) -> Matrix {
    a * Scale(c64::from(factor))
}

/// A Taylor series for A / 2ˢ, which is then squared s times.
fn exponential(a: &Matrix) -> Matrix {
    let (squarings, identity) =
        (size(a).log2().ceil().max(0.0) as i32, Matrix::identity(a.nrows(), a.nrows()));
    let series = (1..20).rev().fold(identity.clone(), |sum, k| {
        &identity + times(0.5f64.powi(squarings) / f64::from(k), a) * sum
    });
    (0..squarings).fold(series, |x, _| &x * &x)
}

impl Item<'_> {
    /// Checks that the item fails if it is not finite or `must_fail`, and otherwise applies `ratios` to A without its scale.
    fn formula(&self, must_fail: bool, ratios: impl FnOnce(Matrix) -> Ratios) -> Ratios {
        let must_fail = (must_fail || !self.kind.is_finite()) && self.order() > 0;
        let mut all = vec![condition("the status", must_fail == (self.info != 0))];
        match self.info {
            _ if self.order() == 0 => {}
            0 => all.extend(ratios(self.unscaled(&self.before[A]))),
            _ => all.push(condition("NaN after a failure", is_nan(&self.after[B]))),
        }
        all
    }

    fn unscaled(&self, a: &Matrix) -> Matrix {
        map(a.as_ref(), |_, _, z| z / self.kind.scale(self.case))
    }

    fn overflows(&self, result: &Matrix) -> bool {
        let largest = if self.case.dtype.real() == DType::F32 { f32::MAX.into() } else { f64::MAX };
        positions(result.as_ref()).any(|at| result[at].re.abs().max(result[at].im.abs()) > largest)
    }

    pub(in crate::solvers) fn generalized_eigen(&self) -> Ratios {
        self.formula(false, |a| {
            let (a, b, z, values) = (
                self.whole(&a, true),
                &self.before[C],
                &self.after[B],
                self.unscaled(&self.after[LIST]),
            );
            let residual = &a * z - b * map(z.as_ref(), |_, col, it| it * values[(col, 0)]);
            vec![
                ("A·Z − B·Z·Λ", self.ratio(size(&residual), size(&a) * size(z))),
                (
                    "Zᴴ·B·Z − I",
                    self.distance(&(z.adjoint() * b * z), &Mat::identity(a.nrows(), a.nrows())),
                ),
                condition(
                    "the values' order",
                    (1..a.nrows()).all(|k| values[(k - 1, 0)].re <= values[(k, 0)].re),
                ),
            ]
        })
    }

    /// Penrose's four conditions.
    pub(in crate::solvers) fn pseudo_inverse(&self) -> Ratios {
        self.formula(false, |a| {
            let x = times(self.kind.scale(self.case), &self.after[B]);
            let (left, right, growth) = (&a * &x, &x * &a, (size(&a) * size(&x)).max(1.0));
            vec![
                ("A·X·A − A", self.ratio(size(&(&left * &a - &a)), growth * size(&a))),
                ("X·A·X − X", self.ratio(size(&(&right * &x - &x)), growth * size(&x))),
                ("A·X − (A·X)ᴴ", self.ratio(size(&(&left - left.adjoint())), growth)),
                ("X·A − (X·A)ᴴ", self.ratio(size(&(&right - right.adjoint())), growth)),
            ]
        })
    }

    /// A singular value within a few rounding errors of the cutoff may count either way.
    pub(in crate::solvers) fn rank(&self) -> Ratios {
        self.formula(false, |a| {
            let (values, epsilon) = (singular_values(&a), 2.0 * roundoff(self.case.dtype));
            let cutoff = a.nrows().max(a.ncols()) as f64;
            let above = |units: f64| {
                values.iter().filter(|&&value| value > units * epsilon * values[0]).count()
            };
            let (least, most) = (
                above(2.0 * cutoff + 8.0),
                if cutoff > 16.0 { above(cutoff / 2.0 - 8.0) } else { values.len() },
            );
            vec![condition(
                "the rank",
                (least..=most).contains(&(self.after[LIST][(0, 0)].re as usize)),
            )]
        })
    }

    /// Rounding errors change the reciprocal of a condition number by about n·ε, however small it is.
    fn reciprocal_condition(&self, found: f64, size_of_a: f64, a: &Matrix) -> Ratio {
        let inverse = a.partial_piv_lu().inverse();
        let wanted = match positions(inverse.as_ref()).all(|at| inverse[at].is_finite()) {
            true => 1.0 / (size_of_a * matrix_norm(self.case.norm, &inverse)),
            false => 0.0,
        };
        ("the reciprocal condition number", self.ratio((found - wanted).abs(), 1.0))
    }

    pub(in crate::solvers) fn condition_number(&self) -> Ratios {
        let found = 1.0 / self.after[B][(0, 0)].re;
        self.formula(false, |a| {
            vec![self.reciprocal_condition(found, matrix_norm(self.case.norm, &a), &a)]
        })
    }

    pub(in crate::solvers) fn condition_from_factors(&self) -> Ratios {
        self.formula(false, |_| {
            let a = unit_lower(&self.before[A]) * self.unscaled(&upper(&self.before[A]));
            vec![self.reciprocal_condition(
                self.after[B][(0, 0)].re,
                self.unscaled(&self.before[C])[(0, 0)].re,
                &a,
            )]
        })
    }

    pub(in crate::solvers) fn polar(&self) -> Ratios {
        self.formula(false, |a| {
            let (u, p) = (&self.after[B], self.unscaled(&self.after[C]));
            let product = if self.case.side == Side::Right { u * &p } else { &p * u };
            let tall = if a.nrows() < a.ncols() { u.adjoint().to_owned() } else { u.clone() };
            // Only a semidefinite P has the sum of the singular values as its trace.
            let (trace, wanted) = (
                (0..p.nrows()).map(|k| p[(k, k)].re).sum::<f64>(),
                singular_values(&a).iter().sum::<f64>(),
            );
            vec![
                ("U·P − A", self.distance(&product, &a)),
                ("orthogonality", self.orthogonality(&tall)),
                condition("a Hermitian P", p == p.adjoint().to_owned()),
                ("the trace of P", self.ratio((trace - wanted).abs(), wanted)),
            ]
        })
    }

    /// The exponential's relative condition number is at least ‖A‖.
    pub(in crate::solvers) fn exponential(&self) -> Ratios {
        let wanted = if self.kind.is_finite() { exponential(&self.before[A]) } else { Mat::new() };
        self.formula(self.overflows(&wanted), |a| {
            vec![("the exponential", self.distance(&self.after[B], &wanted) / size(&a).max(1.0))]
        })
    }

    pub(in crate::solvers) fn power(&self) -> Ratios {
        let exponent = self.case.exponent;
        self.formula(exponent < 0 && self.kind == Kind::Zero, |a| {
            let base = if exponent < 0 { a.partial_piv_lu().inverse() } else { a.clone() };
            let wanted = (0..exponent.abs())
                .fold(Mat::identity(a.nrows(), a.nrows()), |power, _| power * &base);
            let bound = size(&base).powi(exponent.abs())
                * if exponent < 0 { size(&a) * size(&base) } else { 1.0 };
            vec![("the power", self.ratio(size(&(&self.after[B] - wanted)), bound))]
        })
    }

    pub(in crate::solvers) fn square_root(&self) -> Ratios {
        self.formula(false, |a| {
            let x = &self.after[B];
            let values = x.eigenvalues().unwrap_or_default();
            let least = -size(x) * roundoff(self.case.dtype).sqrt();
            vec![
                ("X·X − A", self.ratio(size(&(x * x - a)), size(x) * size(x))),
                condition(
                    "a principal root",
                    values.len() == x.nrows() && values.iter().all(|value| value.re >= least),
                ),
            ]
        })
    }

    /// An item whose factorisation had failed has an unspecified factor, and only must not disturb its neighbours.
    pub(in crate::solvers) fn changed_factor(&self) -> Ratios {
        if !self.kind.is_finite()
            || self.kind.may_hide_a_zero_pivot()
            || self.kind.zero_pivot(self.order()).is_some()
        {
            return Vec::new();
        }
        let (x, factor) = (&self.before[B], &self.after[A]);
        let sign = if self.case.solver == Solver::CholeskyUpdate { 1.0 } else { -1.0 };
        let wanted = self.cholesky_product(&self.before[A]) + times(sign, x) * x.adjoint();
        vec![
            condition("the status", self.info == 0),
            ("L·Lᴴ ∓ x·xᴴ − A", self.distance(&self.cholesky_product(factor), &wanted)),
            condition(
                "a positive diagonal",
                (0..self.order()).all(|k| factor[(k, k)].re > 0.0 && factor[(k, k)].im == 0.0),
            ),
        ]
    }
}
