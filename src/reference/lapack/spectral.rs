//! Eigenvalues and singular values. Vectors that are not wanted are empty.

use faer::{Mat, MatMut, MatRef};

use super::{NAN, change, exponent, shifted};
use crate::{Uplo, c64};

/// `a` with its largest element near one, and the exponent that undoes that, unless it is not finite.
fn near_one(mut a: Mat<c64>) -> Option<(Mat<c64>, i32)> {
    let elements = || a.col_iter().flat_map(|column| column.iter().copied());
    elements().all(c64::is_finite).then_some(())?;
    let largest = elements().filter(|&z| z != c64::ZERO).map(exponent).max().unwrap_or(0);
    change(a.as_mut(), |_, _, value| shifted(value, -largest));
    Some((a, largest))
}

fn fail<const N: usize>(mut outputs: [MatMut<'_, c64>; N]) -> i32 {
    outputs.iter_mut().for_each(|output| output.fill(NAN));
    outputs[0].nrows() as i32
}

pub(super) fn eigen(
    a: MatRef<'_, c64>,
    uplo: Uplo,
    values: MatMut<'_, c64>,
    vectors: MatMut<'_, c64>,
) -> i32 {
    let whole = Mat::from_fn(a.nrows(), a.nrows(), |row, col| match uplo.holds(row, col) {
        _ if row == col => a[(row, col)].re.into(),
        true => a[(row, col)],
        false => a[(col, row)].conj(),
    });
    let found = near_one(whole).filter(|_| values.nrows() > 0);
    let found = found
        .and_then(|(a, exponent)| Some((a.self_adjoint_eigen(faer::Side::Lower).ok()?, exponent)));
    let Some((found, exponent)) = found else { return fail([values, vectors]) };
    change(values, |k, _, _| shifted(found.S()[k].re.into(), exponent));
    change(vectors, |row, col, _| found.U()[(row, col)]);
    0
}

pub(super) fn svd(
    a: MatRef<'_, c64>,
    values: MatMut<'_, c64>,
    u: MatMut<'_, c64>,
    v: MatMut<'_, c64>,
) -> i32 {
    let found = near_one(a.to_owned()).filter(|_| values.nrows() > 0);
    let found = found.and_then(|(a, exponent)| Some((a.thin_svd().ok()?, exponent)));
    let Some((found, exponent)) = found else { return fail([values, u, v]) };
    change(values, |k, _, _| shifted(found.S()[k].re.into(), exponent));
    change(u, |row, col, _| found.U()[(row, col)]);
    change(v, |row, col, _| found.V()[(row, col)]);
    0
}
