//! Tridiagonal and banded systems, which are solved as dense ones.

use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef};

use super::solve::{fill_nan_if_failed, triangular};
use super::{
    apply, change, divide, first_failure, is_invertible, operated, overflow_status, pivot_row,
};
use crate::problem::lapack::{Bandwidths, Op, Solver};
use crate::{DType, Diag, Uplo, c64};

/// The matrix in band storage whose main diagonal is in the row `diagonal`.
fn unpacked(band: MatRef<'_, c64>, diagonal: usize) -> Mat<c64> {
    Mat::from_fn(band.ncols(), band.ncols(), |i, j| {
        (diagonal + i)
            .checked_sub(j)
            .filter(|&row| row < band.nrows())
            .map_or(c64::ZERO, |row| band[(row, j)])
    })
}

fn pack(a: MatRef<'_, c64>, diagonal: usize, band: MatMut<'_, c64>) {
    change(band, |row, j, old| {
        (row + j).checked_sub(diagonal).filter(|&i| i < a.nrows()).map_or(old, |i| a[(i, j)])
    });
}

/// `gtsv`, or `ptsv` if there is no superdiagonal `du`.
pub(super) fn tridiagonal(
    dtype: DType,
    [dl, d]: [MatRef<'_, c64>; 2],
    du: Option<MatRef<'_, c64>>,
    b: MatMut<'_, c64>,
) -> i32 {
    let element = |row, j: usize| match (row, du) {
        (1, Some(du)) if j > 0 => du[(j - 1, 0)],
        (2, _) => d[(j, 0)],
        (3, _) if j < dl.nrows() => dl[(j, 0)],
        _ => c64::ZERO,
    };
    let (mut band, mut pivots) = (Mat::from_fn(4, d.nrows(), element), Mat::zeros(d.nrows(), 1));
    match du {
        Some(_) => lu(Bandwidths::new(1, 1), dtype, [band.rb_mut(), b, pivots.rb_mut()]),
        None => cholesky(Solver::Posv(Uplo::Lower), Uplo::Lower, dtype, band.get_mut(2.., ..), b),
    }
}

/// Applies the `dense` solver to the matrix in `band`. A Cholesky factor has no fill-in.
pub(super) fn cholesky(
    dense: Solver,
    uplo: Uplo,
    dtype: DType,
    band: MatMut<'_, c64>,
    b: MatMut<'_, c64>,
) -> i32 {
    let diagonal = if uplo == Uplo::Lower { 0 } else { band.nrows() - 1 };
    let (mut a, [mut c, mut list]) = (unpacked(band.rb(), diagonal), [Mat::new(), Mat::new()]);
    let info = apply(dense, dtype, c64::ONE, [a.rb_mut(), b, c.rb_mut(), list.rb_mut()]);
    pack(a.rb(), diagonal, band);
    info
}

/// `gbsv`. Unlike in a dense LU, an interchange leaves the earlier columns of L as they are.
pub(super) fn lu(
    widths: Bandwidths,
    dtype: DType,
    [mut band, mut b, mut pivots]: [MatMut<'_, c64>; 3],
) -> i32 {
    let (below, above, order) = (widths.below as usize, widths.above as usize, band.ncols());
    let mut a = unpacked(band.rb().get(below.., ..), above);
    for k in 0..order {
        let (bottom, right) = (order.min(k + below + 1), order.min(k + below + above + 1));
        let size = |row: usize| a[(row, k)].l1_norm().min(f64::INFINITY);
        let best = (k..bottom).fold(k, |best, row| if size(row) > size(best) { row } else { best });
        pivots[(k, 0)] = (best as f64 + 1.0).into();
        faer::perm::swap_rows_idx(a.get_mut(.., k..), k, best);
        for i in k + 1..bottom {
            let multiplier =
                if a[(k, k)] == c64::ZERO { c64::ZERO } else { divide(a[(i, k)], a[(k, k)]) };
            (k + 1..right).for_each(|j| a[(i, j)] = a[(i, j)] - multiplier * a[(k, j)]);
            a[(i, k)] = multiplier;
        }
    }
    pack(a.rb(), below + above, band.rb_mut());
    let info = solve_lu(Op::Plain, widths, [band.rb(), pivots.rb()], b.rb_mut());
    overflow_status(overflow_status(info, dtype, order, a.rb()), dtype, order, b.rb())
}

pub(super) fn solve_lu(
    op: Op,
    widths: Bandwidths,
    [band, pivots]: [MatRef<'_, c64>; 2],
    mut b: MatMut<'_, c64>,
) -> i32 {
    let (order, a) = (band.ncols(), unpacked(band, (widths.below + widths.above) as usize));
    let (row, t) = (|k| pivot_row(pivots, k, order), operated(op, a.rb()));
    let below = |k: usize| k + 1..order.min(k + widths.below as usize + 1);
    if b.ncols() > 0 && op == Op::Plain {
        for k in 0..order {
            faer::perm::swap_rows_idx(b.rb_mut(), k, row(k).unwrap_or(k));
            itertools::iproduct!(below(k), 0..b.ncols())
                .for_each(|(i, j)| b[(i, j)] = b[(i, j)] - t[(i, k)] * b[(k, j)]);
        }
        triangular(t.rb(), Uplo::Upper, Diag::NonUnit, b.rb_mut());
    } else if b.ncols() > 0 {
        triangular(t.rb(), Uplo::Lower, Diag::NonUnit, b.rb_mut());
        for k in (0..order).rev() {
            itertools::iproduct!(below(k), 0..b.ncols())
                .for_each(|(i, j)| b[(k, j)] = b[(k, j)] - t[(k, i)] * b[(i, j)]);
            faer::perm::swap_rows_idx(b.rb_mut(), k, row(k).unwrap_or(k));
        }
    }
    fill_nan_if_failed(
        first_failure(a.rb(), |k, pivot| is_invertible(pivot) && row(k).is_some()),
        b,
    )
}
