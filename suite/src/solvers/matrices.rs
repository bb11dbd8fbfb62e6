//! The kinds of matrices that factorisations are tried on.

use fastrand::Rng;
use manymat::faer::{Mat, MatRef};
use manymat::{DType, c64};

use super::Case;
use crate::random;

/// What is special about a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Nothing.
    Random,
    /// Its singular values fall evenly, nearly to the rounding error.
    IllConditioned,
    /// It has a NaN.
    NotANumber,
    /// Its rows and columns shrink evenly.
    Graded,
    /// They grow.
    GradedUpward,
    /// It has half the rank, but for rounding.
    RankDeficient,
    /// It has one column of zeros, and if it is Hermitian or wide the same row.
    ZeroColumn,
    /// It is diagonal already.
    Diagonal,
    /// It has an infinity.
    Infinite,
    /// Its singular values are only 1 and 2.
    Repeated,
    /// It is near overflow.
    Huge,
    /// It is near underflow.
    Tiny,
    /// It is all zeros.
    Zero,
}

use Kind::*;

impl Kind {
    /// Every kind, with good ones beside the bad.
    pub const ALL: [Self; 13] = [
        Random,
        IllConditioned,
        NotANumber,
        Graded,
        GradedUpward,
        RankDeficient,
        ZeroColumn,
        Diagonal,
        Infinite,
        Repeated,
        Huge,
        Tiny,
        Zero,
    ];

    pub(super) fn is_finite(self) -> bool {
        !matches!(self, NotANumber | Infinite)
    }

    /// The first pivot, from one, that is exactly zero in a matrix with so many.
    pub(super) fn zero_pivot(self, order: usize) -> Option<usize> {
        let pivot = match self {
            ZeroColumn => order / 2 + 1,
            Zero => 1,
            _ => return None,
        };
        (order > 0).then_some(pivot)
    }

    /// About the size of its elements. LAPACK's tests go as far.
    pub(super) fn scale(self, dtype: DType) -> f64 {
        let far = if dtype.real() == DType::F32 { 100 } else { 968 };
        match self {
            Huge => 2f64.powi(far),
            Tiny => 2f64.powi(-far),
            _ => 1.0,
        }
    }

    /// An A for `case`, before any factorisation that the routine follows.
    pub(super) fn matrix(self, case: &Case, rng: &mut Rng) -> Mat<c64> {
        let ([m, n, _], dtype) = (case.sizes, case.dtype);
        let (is_definite, k) = (case.solver.is_cholesky(), m.min(n));
        let is_hermitian = is_definite || case.solver.is_eigen();
        let falling = |index: usize, len: usize, least: f64| {
            least.powf(index as f64 / (len.max(2) - 1) as f64)
        };
        let value = |index: usize, rng: &mut Rng| {
            let sign = if !is_definite && rng.bool() { -1.0 } else { 1.0 };
            sign * match self {
                IllConditioned => falling(index, k, 50.0 * roundoff(dtype)),
                RankDeficient => f64::from(index < k / 2),
                Repeated => 1.0 + f64::from(rng.bool()),
                _ => 0.1 + rng.f64(),
            }
        };
        let mut a = Mat::from_fn(
            m,
            n,
            |row, col| if row == col { value(row, rng).into() } else { c64::ZERO },
        );
        if self == Random && !is_definite {
            a = random_matrix(dtype, [m, n], rng);
        } else if self != Diagonal {
            let left = unitary(dtype, m, rng);
            let right = if is_hermitian { left.clone() } else { unitary(dtype, n, rng) };
            a = left * a * right.adjoint();
        }

        let weight = |index: usize, len: usize| match self {
            Graded => falling(index, len, roundoff(dtype).powf(0.75)),
            GradedUpward => falling(len - 1 - index, len, roundoff(dtype).powf(0.75)),
            _ => 1.0,
        };
        Mat::from_fn(m, n, |row, col| {
            // The triangles of a Hermitian matrix are exactly alike.
            let [i, j] = if is_hermitian { [row.max(col), row.min(col)] } else { [row, col] };
            let element = match self {
                Zero => c64::ZERO,
                ZeroColumn if col == k / 2 || (row == k / 2 && (is_hermitian || m < n)) => {
                    c64::ZERO
                }
                NotANumber if [i, j] == [k - 1, 0] => f64::NAN.into(),
                Infinite if [i, j] == [k - 1; 2] => f64::INFINITY.into(),
                _ => a[(i, j)] * (weight(i, m) * weight(j, n) * self.scale(dtype)),
            };
            match is_hermitian {
                true if row == col => element.re.into(),
                true if row < col => element.conj(),
                _ => element,
            }
        })
    }
}

/// Half the gap between one and the next number.
pub(super) fn roundoff(dtype: DType) -> f64 {
    if dtype.real() == DType::F32 { f64::from(f32::EPSILON) / 2.0 } else { f64::EPSILON / 2.0 }
}

pub(super) fn random_matrix(dtype: DType, [rows, cols]: [usize; 2], rng: &mut Rng) -> Mat<c64> {
    Mat::from_fn(
        rows,
        cols,
        |_, _| if dtype.is_complex() { random(rng) } else { random(rng).re.into() },
    )
}

/// Q = Q·(I − tau·v·vᴴ).
pub(super) fn reflect(q: &mut Mat<c64>, v: MatRef<'_, c64>, tau: c64) {
    let along = &*q * v;
    for col in 0..q.ncols() {
        let weight = tau * v[(col, 0)].conj();
        (0..q.nrows()).for_each(|row| q[(row, col)] -= along[(row, 0)] * weight);
    }
}

fn unitary(dtype: DType, order: usize, rng: &mut Rng) -> Mat<c64> {
    let mut q = Mat::identity(order, order);
    for _ in 0..order.min(12) {
        let v = random_matrix(dtype, [order, 1], rng);
        let squares: f64 = (0..order).map(|row| v[(row, 0)].norm_sqr()).sum();
        reflect(&mut q, v.as_ref(), (2.0 / squares).into());
    }
    q
}
