//! The kinds of matrices that factorisations are tried on.

use fastrand::Rng;
use manymat::faer::{Mat, MatRef, Scale};
use manymat::{DType, Diag, c64};

use super::{Case, Solver};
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
    /// Its elements' squares overflow.
    Huge,
    /// They underflow.
    Tiny,
    /// It is all zeros.
    Zero,
    /// It is all ones. What elimination or reflection leaves of its columns is zero, or shrinks to subnormal noise.
    Constant,
    /// It is within a factor of eight of overflow.
    NearOverflow,
    /// It is a product of small integers, with exactly half the rank or less.
    SingularIntegers,
    /// Its rows and columns shrink until the squares of its last elements underflow.
    StronglyGraded,
    /// Element (i, j) is i·j modulo 7, so it has few different rows, and many values that are exactly equal.
    Periodic,
    /// It is the identity plus a constant, so all of its values but one or two are equal.
    ShiftedConstant,
}

use Kind::*;

impl Kind {
    /// Every kind, with good ones beside the bad.
    pub const ALL: [Self; 19] = [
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
        Constant,
        NearOverflow,
        SingularIntegers,
        StronglyGraded,
        Periodic,
        ShiftedConstant,
    ];

    pub(super) fn is_finite(self) -> bool {
        !matches!(self, NotANumber | Infinite)
    }

    /// Whether it is singular, but rounding errors may hide that.
    pub(super) fn may_hide_a_zero_pivot(self) -> bool {
        matches!(self, RankDeficient | SingularIntegers)
    }

    /// The first pivot, from one, that is exactly zero in a matrix with so many.
    pub(super) fn zero_pivot(self, order: usize) -> Option<usize> {
        let pivot = match self {
            ZeroColumn => order / 2 + 1,
            Zero | Periodic => 1,
            Constant => 2,
            _ => return None,
        };
        (order >= pivot).then_some(pivot)
    }

    /// About the size of its elements. For `Huge` and `Tiny`, LAPACK's tests go as far.
    pub(super) fn scale(self, case: &Case) -> f64 {
        let [far, last] = if case.dtype.real() == DType::F32 { [100, 127] } else { [968, 1023] };
        match self {
            Huge => 2f64.powi(far),
            Tiny => 2f64.powi(-far),
            NearOverflow => 2f64.powi(if case.solver.is_orthogonal() { last } else { last - 2 }),
            _ => 1.0,
        }
    }

    /// The same for the right-hand sides that go with it.
    pub(super) fn scale_of_sides(self, case: &Case) -> f64 {
        match case.solver {
            // The product with Q keeps the norm, which is then just short of overflow.
            Solver::Ormqr if self == NearOverflow => {
                self.scale(case) / (case.sizes[0] as f64).sqrt() * 1.4
            }
            Solver::Ormqr => 1.0,
            Solver::Trsm if case.diag == Diag::Unit => 1.0,
            _ => self.scale(case),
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
                NearOverflow => 1.1 + 0.7 * rng.f64(),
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
        } else if self == NearOverflow && !case.solver.is_orthogonal() {
            // Elimination does not scale, and a dominant diagonal keeps its elements from growing.
            a +=
                random_matrix(dtype, [m, n], rng) * Scale(c64::from(0.25 / m.max(n).max(1) as f64));
        } else if self == SingularIntegers {
            let mut integers = |rows| random_integers(dtype, [rows, k / 2], rng);
            let left = integers(m);
            a = &left * if is_hermitian { left.clone() } else { integers(n) }.adjoint();
        } else if !matches!(self, Diagonal | Zero | Constant | Periodic | ShiftedConstant) {
            let left = unitary(dtype, m, rng);
            let right = if is_hermitian { left.clone() } else { unitary(dtype, n, rng) };
            a = left * a * right.adjoint();
        }

        let weight = |index: usize, len: usize| match self {
            Graded => falling(index, len, roundoff(dtype).powf(0.75)),
            GradedUpward => falling(len - 1 - index, len, roundoff(dtype).powf(0.75)),
            StronglyGraded => falling(index, len, Tiny.scale(case).powf(0.35)),
            _ => 1.0,
        };
        Mat::from_fn(m, n, |row, col| {
            // The triangles of a Hermitian matrix are exactly alike.
            let [i, j] = if is_hermitian { [row.max(col), row.min(col)] } else { [row, col] };
            let element = match self {
                Zero => c64::ZERO,
                Constant => c64::ONE,
                Periodic => ((i * j % 7) as f64).into(),
                ShiftedConstant => (f64::from(i == j) + 0.125).into(),
                ZeroColumn if col == k / 2 || (row == k / 2 && (is_hermitian || m < n)) => {
                    c64::ZERO
                }
                NotANumber if [i, j] == [k - 1, 0] => f64::NAN.into(),
                Infinite if [i, j] == [k - 1; 2] => f64::INFINITY.into(),
                _ => a[(i, j)] * (weight(i, m) * weight(j, n) * self.scale(case)),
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

fn random_integers(dtype: DType, [rows, cols]: [usize; 2], rng: &mut Rng) -> Mat<c64> {
    let mut part = |is_there: bool| if is_there { rng.i8(-4..=4).into() } else { 0.0 };
    Mat::from_fn(rows, cols, |_, _| c64::new(part(true), part(dtype.is_complex())))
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
