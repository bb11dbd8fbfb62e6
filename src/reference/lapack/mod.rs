//! Factorisations and solves of one matrix. All arithmetic is complex, which keeps real matrices real.
//!
//! These are plain loops. faer's factors are not packed as LAPACK's are, and it has no result for a singular matrix.
//! In version 0.24, its singular vectors of order 128 and more can be far from orthogonal, and its eigenvalue
//! iteration fails on elements whose squares underflow.

mod banded;
mod factor;
mod householder;
mod indefinite;
mod least_squares;
mod schur;
mod solve;
mod spectral;
mod sweeps;

use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef};

use self::factor::{Determinant, cholesky, lu, pivoted_qr, qr};
use self::least_squares::{least_squares, solve_by_r};
use self::solve::{fill_nan_if_failed, multiply_by_q, solve_cholesky, solve_lu, triangular};
use super::elementwise::elements;
use super::level3::triangle;
use super::scaled;
use crate::problem::lapack::{Op, Solver};
use crate::{DType, Diag, Side, Uplo, c64};

const NAN: c64 = c64::new(f64::NAN, f64::NAN);

/// Runs `solver` on A, B, C and the list, which holds any pivots as numbers. Operands that it does not have are
/// empty. Returns the status that applies once the results are rounded to `dtype`.
pub(crate) fn apply(
    solver: Solver,
    dtype: DType,
    alpha: c64,
    operands: [MatMut<'_, c64>; 4],
) -> i32 {
    let [mut a, mut b, mut c, mut list] = operands;
    match solver {
        Solver::Trsm(side, uplo, diag) => {
            change(b.rb_mut(), |_, _, value| scaled(alpha, value));
            match side {
                _ if alpha == c64::ZERO => {}
                Side::Left => triangular(a.rb(), uplo, diag, b),
                Side::Right => {
                    triangular(a.rb().transpose(), uplo.flipped(), diag, b.transpose_mut())
                }
            }
        }
        Solver::Potrf(uplo) | Solver::Posv(uplo) => {
            cholesky(if uplo == Uplo::Lower { a.rb_mut() } else { a.rb_mut().transpose_mut() });
            let info = solve_cholesky(a.rb(), uplo, b.rb_mut());
            return overflow_status(info, dtype, a.nrows(), b.rb());
        }
        Solver::Potrs(uplo) => return solve_cholesky(a.rb(), uplo, b),
        Solver::Getrf | Solver::Gesv | Solver::GetrfUnpivoted => {
            lu(a.rb_mut(), list.rb_mut());
            if solver == Solver::Gesv {
                solve_lu(a.rb(), list.rb(), Op::Plain, b.rb_mut());
            }
            let order = a.nrows().min(a.ncols());
            let info = first_failure(a.rb(), |_, pivot| is_invertible(dtype.round(pivot)));
            let info = overflow_status(fill_nan_if_failed(info, b.rb_mut()), dtype, order, a.rb());
            return overflow_status(info, dtype, order, b.rb());
        }
        Solver::Getrs(op) => return solve_lu(a.rb(), list.rb(), op, b),
        Solver::Getri => {
            change(b.rb_mut(), identity);
            let info = solve_lu(a.rb(), list.rb(), Op::Transpose, b.rb_mut().transpose_mut());
            return overflow_status(info, dtype, a.nrows(), b.rb());
        }
        Solver::Invert => {
            let (mut factors, mut pivots) = (a.cloned(), Mat::zeros(a.nrows(), 1));
            lu(factors.as_mut(), pivots.as_mut());
            return apply(Solver::Getri, dtype, alpha, [factors.as_mut(), a, c, pivots.as_mut()]);
        }
        Solver::Trtri(uplo, diag) => {
            let (order, is_unit) = (a.nrows(), diag == Diag::Unit);
            let mut inverse = Mat::identity(order, order);
            triangular(a.rb(), uplo, diag, inverse.as_mut());
            let info = first_failure(a.rb(), |_, pivot| is_unit || is_invertible(pivot));
            fill_nan_if_failed(info, inverse.as_mut());
            change(a, |row, col, old| match uplo.holds(row, col) && !(is_unit && row == col) {
                true => inverse[(row, col)],
                false => old,
            });
            return overflow_status(info, dtype, order, inverse.as_ref());
        }
        Solver::Det => b.fill(Determinant::of(a.rb(), list.rb()).value()),
        Solver::LogDet => {
            let determinant = Determinant::of(a.rb(), list.rb());
            b.fill(determinant.sign());
            change(c, |_, _, _| determinant.log_modulus().into());
        }
        Solver::Geqrf | Solver::Geqp3 => {
            if solver == Solver::Geqp3 {
                pivoted_qr(a.rb_mut(), b, list)
            } else {
                qr(a.rb_mut(), list)
            }
            let r = |col: usize| a.rb().get(..a.nrows().min(col + 1), col..col + 1);
            let overflowed = (0..a.ncols()).find(|&col| !fits(dtype, r(col)));
            return overflowed.map_or(0, |col| col.min(a.nrows()) as i32 + 1);
        }
        Solver::Orgqr => {
            change(b.rb_mut(), identity);
            multiply_by_q(a.rb(), list.rb(), Side::Left, Op::Plain, b);
        }
        Solver::Ormqr(side, op) => multiply_by_q(a.rb(), list.rb(), side, op, b),
        Solver::SolveWithR => return solve_by_r(a.rb(), dtype, b),
        Solver::Gels => return least_squares(dtype, None, [a, b, list]),
        Solver::Gelsd => return least_squares(dtype, Some(alpha.re), [a, b, list]),
        Solver::Heev(uplo) | Solver::HeevValues(uplo) => {
            return spectral::eigen(a.rb(), uplo, dtype, [list, b, c]);
        }
        Solver::Gesvd | Solver::GesvdValues => return spectral::svd(a.rb(), dtype, [list, b, c]),
        Solver::Gees | Solver::Geev | Solver::GeevValues => {
            return schur::decompose(a.rb(), dtype, [list, b, c]);
        }
        Solver::Trsyl(op_a, op_b, sign) => {
            return schur::sylvester((op_a, op_b, sign), dtype, [a.rb(), b.rb()], c);
        }
        Solver::Sqrtm => return schur::square_root(a.rb(), dtype, b),
        Solver::Formula(_) => unreachable!("a formula runs as a fused program"),
        Solver::Sytrf(uplo, symmetry) => {
            return indefinite::run(uplo, symmetry, false, [a, b, list]);
        }
        Solver::Sytrs(uplo, symmetry) => {
            return indefinite::run(uplo, symmetry, true, [a, b, list]);
        }
        Solver::Gtsv => return banded::tridiagonal(dtype, [a.rb(), c.rb()], Some(list.rb()), b),
        Solver::Ptsv => return banded::tridiagonal(dtype, [c.rb(), a.rb()], None, b),
        Solver::Gbtrf(widths) | Solver::Gbsv(widths) => {
            return banded::lu(widths, dtype, [a, b, list]);
        }
        Solver::Gbtrs(op, widths) => return banded::solve_lu(op, widths, [a.rb(), list.rb()], b),
        Solver::Pbtrf(uplo) | Solver::Pbsv(uplo) => {
            return banded::cholesky(Solver::Posv(uplo), uplo, dtype, a, b);
        }
        Solver::Pbtrs(uplo) => return banded::cholesky(Solver::Potrs(uplo), uplo, dtype, a, b),
        Solver::PotrfInto(uplo) => {
            c.copy_from(triangle(a.rb(), uplo, Diag::NonUnit));
            return apply(solver.in_place(), dtype, alpha, [c, b, a, list]);
        }
        Solver::GetrfInto | Solver::GeqrfInto | Solver::InvertInto => {
            c.copy_from(a.rb());
            return apply(solver.in_place(), dtype, alpha, [c, b, a, list]);
        }
        Solver::SolveInto => {
            let (mut factors, mut pivots) = (a.cloned(), Mat::zeros(a.nrows(), 1));
            c.copy_from(b.rb());
            return apply(Solver::Gesv, dtype, alpha, [factors.as_mut(), c, b, pivots.as_mut()]);
        }
        Solver::Determinant | Solver::LogDeterminant => {
            let (mut factors, mut pivots) = (a.cloned(), Mat::zeros(a.nrows(), 1));
            lu(factors.as_mut(), pivots.as_mut());
            let of_factors =
                if solver == Solver::Determinant { Solver::Det } else { Solver::LogDet };
            return apply(of_factors, dtype, alpha, [factors.as_mut(), b, c, pivots.as_mut()]);
        }
        Solver::QrInto => {
            let (mut factors, mut tau) = (a.cloned(), Mat::zeros(c.nrows(), 1));
            let info = apply(
                Solver::Geqrf,
                dtype,
                alpha,
                [factors.as_mut(), a, list.rb_mut(), tau.as_mut()],
            );
            change(c, |row, col, _| if row <= col { factors[(row, col)] } else { c64::ZERO });
            apply(Solver::Orgqr, dtype, alpha, [factors.as_mut(), b, list, tau.as_mut()]);
            return info;
        }
        Solver::GelsdInto => {
            let (mut factors, mut both) =
                (a.cloned(), Mat::zeros(a.nrows().max(a.ncols()), b.ncols()));
            both.get_mut(..a.nrows(), ..).copy_from(b.rb());
            let info =
                least_squares(dtype, Some(alpha.re), [factors.as_mut(), both.as_mut(), list]);
            c.copy_from(both.get(..a.ncols(), ..));
            return info;
        }
        Solver::CopyTriangle(uplo, diag) => b.copy_from(triangle(a.rb(), uplo, diag)),
    }
    0
}

fn change(mut matrix: MatMut<'_, c64>, new: impl Fn(usize, usize, c64) -> c64) {
    for (col, row) in itertools::iproduct!(0..matrix.ncols(), 0..matrix.nrows()) {
        matrix[(row, col)] = new(row, col, matrix[(row, col)]);
    }
}

fn operated(op: Op, a: MatRef<'_, c64>) -> Mat<c64> {
    match op {
        Op::Plain => a.to_owned(),
        Op::Transpose => a.transpose().to_owned(),
        Op::Adjoint => a.adjoint().to_owned(),
    }
}

fn identity(row: usize, col: usize, _: c64) -> c64 {
    f64::from(row == col).into()
}

/// The one-based index of the first diagonal element that is not usable, or zero.
pub(super) fn first_failure(
    factor: MatRef<'_, c64>,
    is_usable: impl Fn(usize, c64) -> bool,
) -> i32 {
    let mut diagonal = 0..factor.nrows().min(factor.ncols());
    diagonal.position(|k| !is_usable(k, factor[(k, k)])).map_or(0, |k| k as i32 + 1)
}

pub(super) fn is_positive(pivot: c64) -> bool {
    pivot.re > 0.0 && pivot.re.is_finite()
}

pub(super) fn is_invertible(value: c64) -> bool {
    value.is_finite() && value != c64::ZERO
}

fn fits(dtype: DType, matrix: MatRef<'_, c64>) -> bool {
    elements(matrix).all(|value| dtype.round(value).is_finite())
}

/// `info`, or if that is success but `result` is not finite in `dtype`, one more than the factor's `order`.
fn overflow_status(info: i32, dtype: DType, order: usize, result: MatRef<'_, c64>) -> i32 {
    if info != 0 || fits(dtype, result) { info } else { order as i32 + 1 }
}

/// The zero-based row of pivot `k`, or `None` if that is out of range.
fn pivot_row(pivots: MatRef<'_, c64>, k: usize, rows: usize) -> Option<usize> {
    (pivots[(k, 0)].re as usize).checked_sub(1).filter(|&row| row < rows)
}

/// The binary exponent of the larger part, or zero if that is zero or not finite.
fn exponent(value: c64) -> i32 {
    let largest = value.re.abs().max(value.im.abs());
    if largest > 0.0 && largest.is_finite() { libm::ilogb(largest) } else { 0 }
}

/// The largest [`exponent`] of those `values` that are not zero.
fn largest_exponent(values: impl Iterator<Item = c64>) -> i32 {
    values.filter(|&value| value != c64::ZERO).map(exponent).max().unwrap_or(0)
}

fn shift(matrix: MatMut<'_, c64>, exponent: i32) {
    if exponent != 0 {
        change(matrix, |_, _, value| shifted(value, exponent));
    }
}

/// Scales a matrix with huge elements down, so that no reflection of it overflows. Returns the exponent that
/// undoes the scaling.
fn scale_down(matrix: MatMut<'_, c64>) -> i32 {
    const MAX_EXPONENT: i32 = f64::MAX_EXP - f64::MANTISSA_DIGITS as i32;
    let excess = (largest_exponent(elements(matrix.rb())) - MAX_EXPONENT).max(0);
    shift(matrix, -excess);
    excess
}

/// `value` times a power of two.
fn shifted(value: c64, exponent: i32) -> c64 {
    c64::new(libm::scalbn(value.re, exponent), libm::scalbn(value.im, exponent))
}

/// Complex division that scales its operands first, because squaring `by` could overflow.
fn divide(value: c64, by: c64) -> c64 {
    let shift = -exponent(by);
    if by.im == 0.0 { value / by.re } else { shifted(value, shift) / shifted(by, shift) }
}
