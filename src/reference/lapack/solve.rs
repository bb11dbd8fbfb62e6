//! Solves with factored matrices. The functions that return a status fill B with NaN when they fail.

use faer::prelude::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};

use super::householder::{Reflector, columns_of};
use super::{
    NAN, change, divide, elements, first_failure, is_invertible, is_positive, operated, pivot_row,
    scale_down, shifted,
};
use crate::problem::lapack::Op;
use crate::{Diag, Side, Uplo, c64};

pub(super) fn triangular(a: MatRef<'_, c64>, uplo: Uplo, diag: Diag, mut b: MatMut<'_, c64>) {
    if uplo == Uplo::Upper {
        return triangular(a.reverse_rows_and_cols(), Uplo::Lower, diag, b.reverse_rows_mut());
    }
    for (j, k) in itertools::iproduct!(0..b.ncols(), 0..b.nrows()) {
        if diag == Diag::NonUnit {
            b[(k, j)] = divide(b[(k, j)], a[(k, k)]);
        }
        (k + 1..b.nrows()).for_each(|i| b[(i, j)] = b[(i, j)] - a[(i, k)] * b[(k, j)]);
    }
}

pub(super) fn fill_nan_if_failed(info: i32, mut b: MatMut<'_, c64>) -> i32 {
    if info != 0 {
        b.fill(NAN);
    }
    info
}

pub(super) fn solve_cholesky(factor: MatRef<'_, c64>, uplo: Uplo, mut b: MatMut<'_, c64>) -> i32 {
    let l = if uplo == Uplo::Lower { factor.to_owned() } else { factor.adjoint().to_owned() };
    triangular(l.as_ref(), Uplo::Lower, Diag::NonUnit, b.rb_mut());
    triangular(l.adjoint().to_owned().as_ref(), Uplo::Upper, Diag::NonUnit, b.rb_mut());
    fill_nan_if_failed(first_failure(factor, |_, pivot| is_positive(pivot)), b)
}

pub(super) fn solve_lu(
    factors: MatRef<'_, c64>,
    pivots: MatRef<'_, c64>,
    op: Op,
    mut b: MatMut<'_, c64>,
) -> i32 {
    let row = |k| pivot_row(pivots, k, factors.nrows());
    let swaps = (0..b.nrows()).filter_map(|k| Some((k, row(k)?)));
    let a = operated(op, factors);
    if op == Op::Plain {
        swaps.for_each(|(k, row)| faer::perm::swap_rows_idx(b.rb_mut(), k, row));
        triangular(a.as_ref(), Uplo::Lower, Diag::Unit, b.rb_mut());
        triangular(a.as_ref(), Uplo::Upper, Diag::NonUnit, b.rb_mut());
    } else {
        triangular(a.as_ref(), Uplo::Lower, Diag::NonUnit, b.rb_mut());
        triangular(a.as_ref(), Uplo::Upper, Diag::Unit, b.rb_mut());
        swaps.rev().for_each(|(k, row)| faer::perm::swap_rows_idx(b.rb_mut(), k, row));
    }
    let info = first_failure(factors, |k, value| is_invertible(value) && row(k).is_some());
    fill_nan_if_failed(info, b)
}

pub(super) fn multiply_by_q(
    factors: MatRef<'_, c64>,
    tau: MatRef<'_, c64>,
    side: Side,
    op: Op,
    c: MatMut<'_, c64>,
) {
    // Reduce to Q·C or Qᴴ·C, using Qᵀ·C = conj(Qᴴ·conj(C)) and C·op(Q) = (op(Q)ᴴ·Cᴴ)ᴴ.
    let is_right = side == Side::Right;
    let (is_adjoint, conjugates) =
        ((op != Op::Plain) != is_right, (op == Op::Transpose) != is_right);
    let mut c = if is_right { c.transpose_mut() } else { c };
    let conjugate = |_, _, value: c64| if conjugates { value.conj() } else { value };
    change(c.rb_mut(), conjugate);
    let exponent = scale_down(c.rb_mut());
    let mut columns = columns_of::<c64>(c.rb());
    for step in 0..tau.nrows() {
        let k = if is_adjoint { step } else { tau.nrows() - 1 - step };
        let v = std::iter::once(c64::ONE).chain(elements(factors.get(k + 1.., k..k + 1))).collect();
        let reflector = Reflector { v, tau: tau[(k, 0)] };
        columns.iter_mut().for_each(|column| reflector.apply(is_adjoint, column));
    }
    change(c, |row, col, _| conjugate(row, col, shifted(columns[col][row], exponent)));
}
