//! Bunch and Kaufman's factorisation of a symmetric or Hermitian matrix (`sytf2`, `hetf2`), and solves with it.

use faer::perm::{swap_cols_idx, swap_rows_idx};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef};

use super::factor::lu;
use super::solve::{fill_nan_if_failed, solve_lu};
use super::{change, operated};
use crate::problem::lapack::{Op, Symmetry};
use crate::{Uplo, c64};

/// Runs `sytrs` if it `solves`, and otherwise `sytrf`. An upper triangle in reverse order is a lower one.
pub(super) fn run(
    uplo: Uplo,
    symmetry: Symmetry,
    solves: bool,
    [a, b, pivots]: [MatMut<'_, c64>; 3],
) -> i32 {
    let (order, mirror) =
        (a.nrows(), if symmetry == Symmetry::Hermitian { Op::Adjoint } else { Op::Transpose });
    let (mut a, mut b, mut pivots) = match uplo {
        Uplo::Lower => (a, b, pivots),
        Uplo::Upper => {
            (a.reverse_rows_and_cols_mut(), b.reverse_rows_mut(), pivots.reverse_rows_mut())
        }
    };
    // This converts a row that is counted from one, in either direction.
    let counted = |row: f64| if uplo == Uplo::Lower { row } else { order as f64 + 1.0 - row };
    let recounted = |_, _, pivot: c64| c64::from(counted(pivot.re.abs()) * pivot.re.signum());
    let mirrored = operated(mirror, a.rb());
    let mut whole = Mat::from_fn(order, order, |i, j| match i >= j {
        true if i == j && mirror == Op::Adjoint => a[(i, i)].re.into(),
        true => a[(i, j)],
        false => mirrored[(i, j)],
    });
    let is_in_range = |k: usize| (1.0..=order as f64).contains(&pivots[(k, 0)].re.abs());
    let mut own_pivots = Mat::from_fn(order, 1, |k, _| {
        if is_in_range(k) { recounted(k, 0, pivots[(k, 0)]) } else { c64::ZERO }
    });
    if !solves {
        factor(whole.rb_mut(), mirror, own_pivots.rb_mut());
        change(a.rb_mut(), |i, j, _| whole[(i, j)]);
        change(pivots.rb_mut(), |k, _, _| recounted(k, 0, own_pivots[(k, 0)]));
    }
    let mut none = Mat::zeros(order, 0);
    let failure =
        solve(whole.rb(), mirror, own_pivots.rb(), if solves { b.rb_mut() } else { none.rb_mut() });
    fill_nan_if_failed(failure.map_or(0, |k| counted(k as f64 + 1.0) as i32), b)
}

/// Overwrites B with D⁻¹·B, and returns whether the block D is regular.
fn divide_by(d: MatRef<'_, c64>, b: MatMut<'_, c64>) -> bool {
    let (mut factors, mut pivots) = (d.cloned(), Mat::zeros(d.nrows(), 1));
    lu(factors.rb_mut(), pivots.rb_mut());
    solve_lu(factors.rb(), pivots.rb(), Op::Plain, b) == 0
}

/// Works on both triangles, and leaves L below the blocks of D.
fn factor(mut a: MatMut<'_, c64>, mirror: Op, mut pivots: MatMut<'_, c64>) {
    let (order, threshold, mut k) = (a.nrows(), (1.0 + 17f64.sqrt()) / 8.0, 0);
    while k < order {
        let size = |i: usize, j: usize| a[(i, j)].l1_norm().min(f64::INFINITY);
        let largest_beside = |j: usize| {
            (k..order).rev().filter(|&i| i != j).max_by(|&x, &y| size(x, j).total_cmp(&size(y, j)))
        };
        let (other, rows) =
            match largest_beside(k).filter(|&row| size(k, k) < threshold * size(row, k)) {
                None => (k, 1),
                Some(row) => {
                    let (in_column, in_row) =
                        (size(row, k), largest_beside(row).map_or(0.0, |i| size(i, row)));
                    match size(k, k) > threshold * in_column * (in_column / in_row) {
                        true => (k, 1),
                        false => (row, if size(row, row) >= threshold * in_row { 1 } else { 2 }),
                    }
                }
            };
        let mut rest = a.rb_mut().get_mut(k.., k..);
        swap_rows_idx(rest.rb_mut(), rows - 1, other - k);
        swap_cols_idx(rest.rb_mut(), rows - 1, other - k);
        let (d, beside, mut l, mut trailing) = rest.split_at_mut(rows, rows);
        let mut multipliers = beside.cloned();
        if d.norm_max() != 0.0 {
            divide_by(d.rb(), multipliers.rb_mut());
        }
        trailing -= l.rb() * &multipliers;
        let mirrored = operated(mirror, trailing.rb());
        change(trailing, |i, j, value| {
            if i < j {
                mirrored[(i, j)]
            } else if i == j {
                value / 2.0 + mirrored[(i, i)] / 2.0
            } else {
                value
            }
        });
        l.copy_from(operated(mirror, multipliers.rb()));
        pivots
            .rb_mut()
            .get_mut(k..k + rows, ..)
            .fill((if rows == 2 { -1.0 } else { 1.0 } * (other + 1) as f64).into());
        k += rows;
    }
}

/// Overwrites B with the solution. It returns the row of the first block that is not usable.
fn solve(
    a: MatRef<'_, c64>,
    mirror: Op,
    pivots: MatRef<'_, c64>,
    mut b: MatMut<'_, c64>,
) -> Option<usize> {
    let (order, mut blocks, mut k) = (a.nrows(), Vec::new(), 0);
    while k < order {
        let pivot = pivots[(k, 0)].re;
        let end = k + 1 + usize::from(pivot < 0.0);
        if pivot == 0.0 || end > order || pivots[(end - 1, 0)].re != pivot {
            return Some(k);
        }
        let other = pivot.abs() as usize - 1;
        swap_rows_idx(b.rb_mut(), end - 1, other);
        let (top, mut bottom) = b.rb_mut().get_mut(k.., ..).split_at_row_mut(end - k);
        bottom -= a.get(end.., k..end) * top.rb();
        if !divide_by(a.get(k..end, k..end), top) {
            return Some(k);
        }
        blocks.push((k, end, other));
        k = end;
    }
    for (k, end, other) in blocks.into_iter().rev() {
        let (mut top, bottom) = b.rb_mut().get_mut(k.., ..).split_at_row_mut(end - k);
        top -= operated(mirror, a.get(end.., k..end)) * bottom;
        swap_rows_idx(b.rb_mut(), end - 1, other);
    }
    None
}
