//! Eigenvalues and singular values, as in LAPACK's `heev` and `gesvd`: Householder reduction to a real tridiagonal or
//! bidiagonal matrix, followed by implicit QR. Outputs for vectors that are not wanted are empty.

use faer::{Mat, MatMut, MatRef};

use super::householder::{Columns, Number, Reflector, columns_of, dot, product, subtract_multiple};
use super::sweeps::Band;
use super::{NAN, change, elements, fits, largest_exponent, shift};
use crate::{DType, Uplo, c64};

/// The values, and the left and right vectors.
type Outputs<'a> = [MatMut<'a, c64>; 3];

/// Householder tridiagonalisation (`hetd2`) of a Hermitian `a`, of which only the lower triangle is read.
fn tridiagonal<N: Number>(mut a: Columns<N>, wants_vectors: bool) -> Band<N> {
    let (n, mut e, mut reflectors) = (a.len(), Vec::new(), Vec::new());
    for k in 1..n {
        let (reflector, beta) = Reflector::of(&a[k - 1][k..]);
        let (v, tau, rest) = (&reflector.v, reflector.tau, &mut a[k..]);
        // With p = tau·A·v and w = p − (conj(tau)·vᴴ·p / 2)·v, Hᴴ·A·H is A − w·vᴴ − v·wᴴ.
        let mut w = vec![N::from(0.0); v.len()];
        for (j, column) in rest.iter().enumerate() {
            let column = &column[k + j..];
            w[j] += tau * dot(column, &v[j..]);
            subtract_multiple(&mut w[j + 1..], tau * v[j] * -1.0, &column[1..]);
        }
        let half_overlap = tau.conjugate() * dot(v, &w) * 0.5;
        subtract_multiple(&mut w, half_overlap, v);
        for (j, column) in rest.iter_mut().enumerate() {
            let column = &mut column[k + j..];
            subtract_multiple(column, v[j].conjugate(), &w[j..]);
            subtract_multiple(column, w[j].conjugate(), &v[j..]);
            column[0] = column[0].to_c64().re.into();
        }
        e.push(beta);
        reflectors.push(reflector);
    }
    let left = product(&reflectors, [n, if wants_vectors { n } else { 0 }]);
    let d = (0..n).map(|k| a[k][k].to_c64().re).collect();
    Band { d, e, left, right: Vec::new() }
}

/// Golub–Kahan bidiagonalisation (`gebd2`) of a square or tall `a`.
fn bidiagonal<N: Number>(mut a: Columns<N>, wants_vectors: bool) -> Band<N> {
    let (m, n) = (a[0].len(), a.len());
    let (mut d, mut e, mut lefts, mut rights) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for k in 0..n {
        let ((left, beta), rest) = (Reflector::of(&a[k][k..]), &mut a[k + 1..]);
        rest.iter_mut().for_each(|column| left.apply(true, column));
        d.push(beta);
        lefts.push(left);
        if rest.is_empty() {
            break;
        }

        let row: Vec<_> = rest.iter().map(|column| column[k].conjugate()).collect();
        let (right, beta) = Reflector::of(&row);
        let mut along = vec![N::from(0.0); m - k - 1];
        for (column, &v) in rest.iter().zip(&right.v) {
            subtract_multiple(&mut along, v * -1.0, &column[k + 1..]);
        }
        for (column, &v) in rest.iter_mut().zip(&right.v) {
            subtract_multiple(&mut column[k + 1..], right.tau * v.conjugate(), &along);
        }
        e.push(beta);
        rights.push(right);
    }
    let cols = if wants_vectors { n } else { 0 };
    Band { d, e, left: product(&lefts, [m, cols]), right: product(&rights, [n, cols]) }
}

/// Decomposes a matrix that has been scaled so that its largest element is near one.
fn decompose<N: Number>(
    a: MatRef<'_, c64>,
    is_hermitian: bool,
    [values, u, v]: &mut Outputs<'_>,
) -> Option<()> {
    let (a, wants_vectors) = (columns_of::<N>(a), u.ncols() > 0);
    let mut band =
        if is_hermitian { tridiagonal(a, wants_vectors) } else { bidiagonal(a, wants_vectors) };
    band.diagonalize(if is_hermitian { Band::sweep_tridiagonal } else { Band::sweep_bidiagonal })?;

    let Band { d, left, right, .. } = band;
    let mut order = Vec::from_iter(0..d.len());
    let key = |k: usize| if is_hermitian { d[k] } else { -d[k].abs() };
    order.sort_by(|&i, &j| key(i).total_cmp(&key(j)));
    let sign = |k: usize| if is_hermitian { 1.0 } else { d[k].signum() };
    change(values.as_mut(), |k, _, _| (d[order[k]] * sign(order[k])).into());
    change(u.as_mut(), |row, col, _| left[order[col]][row].to_c64());
    change(v.as_mut(), |row, col, _| right[order[col]][row].to_c64() * sign(order[col]));
    Some(())
}

/// Scales and decomposes `a`, and returns the status. It fails if `a` is not finite or a value overflows `dtype`.
fn scale_and_decompose(
    mut a: Mat<c64>,
    is_hermitian: bool,
    dtype: DType,
    mut outputs: Outputs<'_>,
) -> i32 {
    let mut find = || {
        (a.ncols() > 0 && elements(a.as_ref()).all(c64::is_finite)).then_some(())?;
        let exponent = largest_exponent(elements(a.as_ref()));
        shift(a.as_mut(), -exponent);
        match elements(a.as_ref()).all(|z| z.im == 0.0) {
            true => decompose::<f64>(a.as_ref(), is_hermitian, &mut outputs),
            false => decompose::<c64>(a.as_ref(), is_hermitian, &mut outputs),
        }?;
        shift(outputs[0].as_mut(), exponent);
        fits(dtype, outputs[0].as_ref()).then_some(0)
    };
    find().unwrap_or_else(|| {
        outputs.iter_mut().for_each(|output| output.fill(NAN));
        outputs[0].nrows() as i32
    })
}

pub(super) fn eigen(a: MatRef<'_, c64>, uplo: Uplo, dtype: DType, outputs: Outputs<'_>) -> i32 {
    let lower = Mat::from_fn(a.nrows(), a.nrows(), |row, col| match uplo {
        _ if row < col => c64::ZERO,
        _ if row == col => a[(row, col)].re.into(),
        Uplo::Lower => a[(row, col)],
        Uplo::Upper => a[(col, row)].conj(),
    });
    scale_and_decompose(lower, true, dtype, outputs)
}

pub(super) fn svd(a: MatRef<'_, c64>, dtype: DType, [values, u, v]: Outputs<'_>) -> i32 {
    match a.nrows() < a.ncols() {
        true => scale_and_decompose(a.adjoint().to_owned(), false, dtype, [values, v, u]),
        false => scale_and_decompose(a.to_owned(), false, dtype, [values, u, v]),
    }
}
