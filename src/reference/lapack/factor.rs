use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef};

use super::householder::{Reflector, columns_of};
use super::{NAN, change, divide, exponent, pivot_row, scale_down, shifted};
use crate::c64;

/// Computes `from − product` in elimination step `step` of the LU factorisation of a matrix with `rows` rows.
///
/// With at most four rows, a result that is within the rounding error of its operands is flushed to zero, so that a
/// singular matrix gets an exactly zero pivot. The kernels do the same.
fn eliminated(from: c64, product: c64, step: usize, rows: usize) -> c64 {
    let rest = from - product;
    if rows > 4 {
        return rest;
    }
    let error = (from * ((1 + 4 * step) as f64 * f64::EPSILON / 2.0)).l1_norm();
    if rest.re.abs() < error && rest.im.abs() < error { c64::ZERO } else { rest }
}

/// Right-looking Cholesky on the lower triangle. It stops at a non-positive pivot and leaves it, as `potf2` does.
pub(super) fn cholesky(mut a: MatMut<'_, c64>) {
    for k in 0..a.nrows() {
        let pivot = a[(k, k)].re;
        if !(pivot > 0.0 && pivot.is_finite()) {
            return;
        }
        a[(k, k)] = pivot.sqrt().into();
        (k + 1..a.nrows()).for_each(|i| a[(i, k)] /= pivot.sqrt());
        for j in k + 1..a.nrows() {
            for i in j..a.nrows() {
                a[(i, j)] = a[(i, j)] - a[(i, k)] * a[(j, k)].conj();
            }
        }
    }
}

/// Right-looking LU (`getf2`) with partial pivoting, or without pivoting if `pivots` is empty.
pub(super) fn lu(mut a: MatMut<'_, c64>, mut pivots: MatMut<'_, c64>) {
    let (m, n) = a.shape();
    for k in 0..m.min(n) {
        if pivots.nrows() > 0 {
            // NaN counts as infinite, and ties go to the first row.
            let size = |row: usize| a[(row, k)].l1_norm().min(f64::INFINITY);
            let best = (k..m).fold(k, |best, row| if size(row) > size(best) { row } else { best });
            pivots[(k, 0)] = (best as f64 + 1.0).into();
            faer::perm::swap_rows_idx(a.rb_mut(), k, best);
        }
        if a[(k, k)] != c64::ZERO {
            (k + 1..m).for_each(|i| a[(i, k)] = divide(a[(i, k)], a[(k, k)]));
        }
        for j in k + 1..n {
            (k + 1..m).for_each(|i| a[(i, j)] = eliminated(a[(i, j)], a[(i, k)] * a[(k, j)], k, m));
        }
    }
}

/// Householder QR (`geqr2`).
pub(super) fn qr(a: MatMut<'_, c64>, tau: MatMut<'_, c64>) {
    pivoted_qr(a, Mat::new().rb_mut(), tau);
}

/// The same with column pivoting, unless `permutation` is empty. A matrix with a huge element is scaled down first, and R
/// is scaled back.
pub(super) fn pivoted_qr(
    mut a: MatMut<'_, c64>,
    mut permutation: MatMut<'_, c64>,
    mut tau: MatMut<'_, c64>,
) {
    let exponent = scale_down(a.rb_mut());
    let mut columns = columns_of::<c64>(a.rb());
    change(permutation.rb_mut(), |col, _, _| (col as f64 + 1.0).into());
    for k in 0..tau.nrows() {
        let norm = |col: usize| columns[col][k..].iter().fold(0f64, |norm, z| norm.hypot(z.norm()));
        if let Some(best) =
            (k..permutation.nrows()).rev().max_by(|&x, &y| norm(x).total_cmp(&norm(y)))
        {
            columns.swap(k, best);
            faer::perm::swap_rows_idx(permutation.rb_mut(), k, best);
        }
        let (reflector, beta) = Reflector::of(&columns[k][k..]);
        columns[k + 1..].iter_mut().for_each(|column| reflector.apply(true, column));
        columns[k][k..].copy_from_slice(&reflector.v);
        (columns[k][k], tau[(k, 0)]) = (beta.into(), reflector.tau);
    }
    change(a, |row, col, _| shifted(columns[col][row], if row <= col { exponent } else { 0 }));
}

/// A determinant stored as `fraction`·2^`exponent`, so that no partial product overflows.
pub(super) struct Determinant {
    fraction: c64,
    exponent: i32,
}

impl Determinant {
    pub(super) fn of(factors: MatRef<'_, c64>, pivots: MatRef<'_, c64>) -> Self {
        let mut product = Self { fraction: c64::ONE, exponent: 0 };
        for k in 0..factors.nrows() {
            let factor = match pivot_row(pivots, k, factors.nrows()) {
                Some(row) if row == k => factors[(k, k)],
                Some(_) => -factors[(k, k)],
                None => NAN,
            };
            let fraction = product.fraction * shifted(factor, -exponent(factor));
            product.fraction = shifted(fraction, -exponent(fraction));
            product.exponent += exponent(factor) + exponent(fraction);
        }
        product
    }

    pub(super) fn value(&self) -> c64 {
        shifted(self.fraction, self.exponent)
    }

    pub(super) fn sign(&self) -> c64 {
        if self.fraction == c64::ZERO { c64::ZERO } else { self.fraction / self.fraction.norm() }
    }

    pub(super) fn log_modulus(&self) -> f64 {
        self.fraction.norm().ln() + f64::from(self.exponent) * std::f64::consts::LN_2
    }
}
