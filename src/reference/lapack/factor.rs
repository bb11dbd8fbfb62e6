use faer::prelude::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};

use super::solve::reflect;
use super::{NAN, divide, exponent, pivot_row, shifted};
use crate::c64;

/// Of the lower triangle. It stops at a pivot that is not positive, which stays as it is.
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

pub(super) fn lu(mut a: MatMut<'_, c64>, mut pivots: MatMut<'_, c64>) {
    let (m, n) = a.shape();
    for k in 0..m.min(n) {
        // NaN counts as infinite, and the first of equals wins.
        let size = |row: usize| a[(row, k)].l1_norm().min(f64::INFINITY);
        let best = (k..m).fold(k, |best, row| if size(row) > size(best) { row } else { best });
        pivots[(k, 0)] = (best as f64 + 1.0).into();
        faer::perm::swap_rows_idx(a.rb_mut(), k, best);
        if a[(k, k)] != c64::ZERO {
            (k + 1..m).for_each(|i| a[(i, k)] = divide(a[(i, k)], a[(k, k)]));
        }
        for j in k + 1..n {
            (k + 1..m).for_each(|i| a[(i, j)] = a[(i, j)] - a[(i, k)] * a[(k, j)]);
        }
    }
}

pub(super) fn qr(mut a: MatMut<'_, c64>, mut tau: MatMut<'_, c64>) {
    for k in 0..tau.nrows() {
        let (mut column, rest) = a.rb_mut().get_mut(k.., k..).split_at_col_mut(1);
        let head = column[(0, 0)];
        let tail = (1..column.nrows()).fold(0.0f64, |norm, i| norm.hypot(column[(i, 0)].norm()));
        tau[(k, 0)] = c64::ZERO;
        if tail != 0.0 || head.im != 0.0 {
            let beta = -head.norm().hypot(tail).copysign(head.re);
            tau[(k, 0)] = (beta - head) / beta;
            (1..column.nrows()).for_each(|i| column[(i, 0)] = divide(column[(i, 0)], head - beta));
            column[(0, 0)] = beta.into();
        }
        reflect(column.rb(), tau[(k, 0)].conj(), rest);
    }
}

/// `fraction` times two to the `exponent`, so that no product on the way overflows.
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
