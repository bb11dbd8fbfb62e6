//! Least squares by QR (`gels`), and by the SVD of R where the rank may not be full (`gelsd`).

use bytemuck::Zeroable;

use super::qr::{self, Application};
use super::scaling::{Scaling, Target};
use super::status::{Status, record};
use super::{Triangular, svd};
use crate::dispatch::for_each_group;
use crate::elementwise::{copy, fill, keep_triangle};
use crate::simd::{Number, Real, Truth};
use crate::view::View;
use crate::{Function, Matrix, Result, Triangle, map, multiply};

/// What is done about a matrix that does not have full rank.
#[derive(Clone, Copy)]
pub enum Rank<'a> {
    /// It fails [`Status::check_independence`] with this tolerance.
    Required(f64),
    /// Singular values of at most `rcond` times the largest count as zero.
    Truncated {
        /// The relative cutoff.
        rcond: f64,
        /// A real 1×1 matrix that gets the number of the other singular values.
        rank: Matrix<'a>,
    },
}

/// Overwrites B with the least-squares solution of minimum norm, and `tall` with its QR factors. `tall` is A, or the
/// transpose of A if that `is_wide`. B has as many rows as `tall`.
pub fn least_squares(
    tall: Matrix<'_>,
    is_wide: bool,
    b: Matrix<'_>,
    rank: Rank<'_>,
    status: Status<'_>,
) -> Result {
    let order = tall.cols();
    let ([top, bottom], r, tau) =
        (b.split_rows(order), tall.part(..order, ..), tall.similar([order, 1])?);
    let of_a = Scaling::apply(tall, Target::BelowOverflow)?;
    let of_b = Scaling::apply(if is_wide { top } else { b }, Target::BelowOverflow)?;
    qr::factor(tall, tau)?;
    if !is_wide {
        qr::apply(tall, tau, Application::Adjoint, b)?;
        of_b.undo(bottom);
    }
    // A wide A is Rᵀ·Qᵀ, so X is conj(Q)·R⁻ᵀ·B.
    let (t, triangle) = if is_wide { (r.t(), Triangle::Lower) } else { (r, Triangle::Upper) };
    match rank {
        Rank::Required(tolerance) => {
            Triangular::new(t, triangle).solve(top)?;
            status.check_independence(r, tolerance);
        }
        Rank::Truncated { rcond, rank } => solve_truncated(t, triangle, top, rcond, rank, status)?,
    }
    if is_wide {
        fill(bottom, 0.0);
        qr::apply(tall.conj_if(true), tau.conj_if(true), Application::Q, b)?;
    }
    let x = if is_wide { b } else { top };
    map(of_b.inverse, Function::Divide, [of_b.inverse, of_a.inverse, of_a.inverse]);
    Scaling { is_used: of_a.is_used || of_b.is_used, ..of_b }.undo(x);
    status.invalidate(x);
    status.check_finite(x, order + 1);
    Ok(())
}

/// Overwrites B with the solution of minimum norm for a `triangle` of T. The SVD is computed only if a bound on the
/// condition number cannot prove that every item has full rank, and it is used only for the items in doubt.
fn solve_truncated(
    t: Matrix<'_>,
    triangle: Triangle,
    b: Matrix<'_>,
    rcond: f64,
    rank: Matrix<'_>,
    status: Status<'_>,
) -> Result {
    let (block, square, status) = (t.block(), t.shape(), status.0);
    let (scaled, inverse, is_doubtful) =
        (t.similar(square)?, t.similar(square)?, t.similar([1, 1])?);
    copy(scaled, t);
    keep_triangle(scaled, triangle);
    let scaling = Scaling::apply(scaled, Target::One)?;
    Triangular::new(scaled, triangle).invert(inverse)?;
    let mut has_doubt = false;
    for_each_group!(N, [scaled, inverse, is_doubtful] => has_doubt |= doubt::<N>([scaled, inverse], rcond, is_doubtful));
    fill(rank, t.rows() as f64);
    if !has_doubt {
        return Triangular::new(t, triangle).solve(b);
    }

    let (values, u, v, of_svd) =
        (block.real_matrix([t.rows(), 1])?, inverse, t.similar(square)?, Status::new(block)?);
    svd(scaled, values, Some([u, v]), of_svd)?;
    scaling.undo(values);
    let (coefficients, solution, of_svd) = (b.similar(b.shape())?, b.similar(b.shape())?, of_svd.0);
    multiply(coefficients, 1.0, u.adjoint(), b, 0.0)?;
    for_each_group!(N, [coefficients, values, is_doubtful, rank, of_svd, status] => {
        let found = truncate::<N>(coefficients, values, rcond);
        conclude::<N>(is_doubtful, found, rank, [of_svd, status]);
    });
    multiply(solution, 1.0, v, coefficients, 0.0)?;
    Triangular::new(t, triangle).solve(b)?;
    map(b, Function::Select, [is_doubtful, solution, b]);
    Ok(())
}

/// Marks the items for which ‖T‖·‖T⁻¹‖, in Frobenius norms, is not safely below 1 / `rcond`. Returns whether there are any.
#[inline(always)]
fn doubt<N: Number>(pair: [View<'_, N>; 2], rcond: f64, is_doubtful: View<'_, N>) -> bool {
    let (one, mut bound) = (N::Real::constant(1.0), N::Real::constant(2.0 * rcond));
    for matrix in pair {
        let mut squares = N::Real::zeroed();
        for col in 0..matrix.cols() {
            squares = squares + matrix.col(col).sum_of_squares(one);
        }
        bound = bound * squares.sqrt();
    }
    is_doubtful.set(0, 0, N::select(bound.less(one), N::zero(), N::one()));
    (!bound.less(one)).any()
}

/// Divides each row by its singular value, or clears it if that counts as zero. Returns the rank.
#[inline(always)]
fn truncate<N: Number>(
    coefficients: View<'_, N>,
    values: View<'_, N::Real>,
    rcond: f64,
) -> N::Real {
    let mut rank = N::Real::zeroed();
    for k in 0..values.rows() {
        let value = values.get(k, 0);
        let is_kept = (values.get(0, 0) * Real::constant(rcond)).less(value);
        rank = Real::blend(is_kept, rank + Real::constant(1.0), rank);
        for col in 0..coefficients.cols() {
            let coefficient = coefficients.get(k, col);
            let quotient = N::from_parts(coefficient.re() / value, coefficient.im() / value);
            coefficients.set(k, col, N::select(is_kept, quotient, N::zero()));
        }
    }
    rank
}

/// Takes the rank that the SVD `found`, and any failure of the SVD, for the items that were in doubt.
#[inline(always)]
fn conclude<N: Number>(
    is_doubtful: View<'_, N>,
    found: N::Real,
    rank: View<'_, N::Real>,
    [of_svd, status]: [View<'_, N::Real>; 2],
) {
    let is_doubtful = !is_doubtful.get(0, 0).is_zero();
    rank.set(0, 0, Real::blend(is_doubtful, found, rank.get(0, 0)));
    record(status, is_doubtful & !of_svd.get(0, 0).is_zero(), 1);
}
