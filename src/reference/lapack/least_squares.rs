//! Least squares by QR, and by the SVD of R where the rank may not be full.

use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef};

use super::factor::qr;
use super::solve::{fill_nan_if_failed, multiply_by_q, triangular};
use super::{
    change, divide, elements, first_failure, is_invertible, largest_exponent, overflow_status,
    scale_down, shift, spectral, triangle,
};
use crate::problem::lapack::{Op, dependence_tolerance};
use crate::{DType, Diag, Side, Uplo, c64};

/// The one-based index of the first diagonal element of R that is not finite, or negligible compared with its column.
fn first_dependent_column(factors: MatRef<'_, c64>, dtype: DType) -> i32 {
    let tolerance = dependence_tolerance(dtype, factors.nrows()) as f64 * dtype.epsilon();
    first_failure(factors, |k, diagonal| {
        let ratios = (0..=k).map(|i| divide(factors[(i, k)], diagonal).norm_sqr());
        is_invertible(diagonal) && tolerance * ratios.sum::<f64>().sqrt() < 1.0
    })
}

pub(super) fn solve_by_r(factors: MatRef<'_, c64>, dtype: DType, b: MatMut<'_, c64>) -> i32 {
    let (r, mut x) = (factors.get(..factors.ncols(), ..), b.get_mut(..factors.ncols(), ..));
    triangular(r, Uplo::Upper, Diag::NonUnit, x.rb_mut());
    fill_nan_if_failed(first_dependent_column(factors, dtype), x)
}

/// An upper bound on the condition number of the upper triangle of `r`, from Frobenius norms.
fn condition_bound(r: MatRef<'_, c64>) -> f64 {
    let (n, mut squares, mut inverse_squares) = (r.nrows(), 0.0, 0.0);
    let mut r = triangle(r, Uplo::Upper, Diag::NonUnit);
    let exponent = largest_exponent(elements(r.as_ref()));
    shift(r.as_mut(), -exponent);
    for k in 0..n {
        let mut column = Mat::from_fn(k + 1, 1, |row, _| f64::from(row == k).into());
        triangular(r.get(..k + 1, ..k + 1), Uplo::Upper, Diag::NonUnit, column.as_mut());
        inverse_squares += elements(column.as_ref()).map(|z| z.norm_sqr()).sum::<f64>();
        squares += elements(r.subcols(k, 1)).map(|z| z.norm_sqr()).sum::<f64>();
    }
    (squares * inverse_squares).sqrt()
}

/// Overwrites B with the minimum-norm solution for the square `a`, treating singular values of at most `rcond` times
/// the largest as zero. Returns the rank, or `None` if `a` is not finite.
fn solve_by_svd(a: MatRef<'_, c64>, rcond: f64, mut b: MatMut<'_, c64>) -> Option<usize> {
    let n = a.nrows();
    let [mut values, mut u, mut v] = [1, n, n].map(|cols| Mat::zeros(n, cols));
    let info = spectral::svd(a, DType::C64, [values.as_mut(), u.as_mut(), v.as_mut()]);
    (info == 0).then_some(())?;
    let rank =
        elements(values.as_ref()).filter(|value| value.re > rcond * values[(0, 0)].re).count();
    let mut coefficients = u.get(.., ..rank).adjoint() * b.rb();
    change(coefficients.as_mut(), |k, _, z| z / values[(k, 0)].re);
    b.copy_from(v.get(.., ..rank) * coefficients);
    Some(rank)
}

/// Runs `gels`, or `gelsd` if `rcond` is given. Only `gelsd` has a `rank` to write.
pub(super) fn least_squares(
    dtype: DType,
    rcond: Option<f64>,
    [mut a, mut b, mut rank]: [MatMut<'_, c64>; 3],
) -> i32 {
    let ((m, n), is_wide) = (a.shape(), a.nrows() < a.ncols());
    let [a_exponent, b_exponent] = [a.rb_mut(), b.rb_mut().get_mut(..m, ..)].map(scale_down);
    let (mut tall, short) = (if is_wide { a.transpose_mut() } else { a }, m.min(n));
    let mut tau = Mat::zeros(short, 1);
    qr(tall.rb_mut(), tau.as_mut());
    if !is_wide {
        multiply_by_q(tall.rb(), tau.as_ref(), Side::Left, Op::Adjoint, b.rb_mut());
    }

    // A wide A is Rᵀ·Qᵀ, so Xᵀ = (R⁻ᵀ·B)ᵀ·Qᴴ.
    let r = triangle(tall.rb().get(..short, ..), Uplo::Upper, Diag::NonUnit);
    let top = b.rb_mut().get_mut(..short, ..);
    let (t, uplo) = if is_wide { (r.transpose(), Uplo::Lower) } else { (r.as_ref(), Uplo::Upper) };
    let proves_full_rank = |rcond: f64| 2.0 * rcond * condition_bound(r.as_ref()) < 1.0;
    let found = match rcond.filter(|&rcond| !proves_full_rank(rcond)) {
        Some(rcond) => solve_by_svd(t, rcond, top),
        None => {
            triangular(t, uplo, Diag::NonUnit, top);
            Some(short)
        }
    };
    rank.fill((found.unwrap_or(0) as f64).into());
    if is_wide {
        b.rb_mut().get_mut(short.., ..).fill(c64::ZERO);
        let transposed = b.rb_mut().transpose_mut();
        multiply_by_q(tall.rb(), tau.as_ref(), Side::Right, Op::Adjoint, transposed);
    }

    let (mut x, residual) = b.split_at_row_mut(n);
    shift(x.rb_mut(), b_exponent - a_exponent);
    shift(residual, b_exponent);
    let info = match rcond {
        Some(_) => found.is_none().into(),
        None => first_dependent_column(tall.rb(), dtype),
    };
    overflow_status(fill_nan_if_failed(info, x.rb_mut()), dtype, short, x.rb())
}
