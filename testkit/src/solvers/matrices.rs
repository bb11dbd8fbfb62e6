//! The kinds of matrices that the solvers are tested on.

use fastrand::Rng;
use manymat::faer::{Mat, MatRef, Scale};
use manymat::{DType, c64};

use super::description::Input;
use super::{Case, Solver, nonsymmetric};
use crate::random;

/// A kind of test matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It has no special structure.
    Random,
    /// Its singular values decay geometrically, almost to the unit roundoff.
    IllConditioned,
    /// It has a NaN.
    NotANumber,
    /// Its rows and columns are scaled by geometrically decreasing factors.
    Graded,
    /// Its rows and columns are scaled by geometrically increasing factors.
    GradedUpward,
    /// It has half of the full rank, apart from rounding errors.
    RankDeficient,
    /// It has one column of zeros. If it is Hermitian or wide, the same row is zero too.
    ZeroColumn,
    /// It is diagonal.
    Diagonal,
    /// It has an infinity.
    Infinite,
    /// Each of its singular values is 1 or 2.
    Repeated,
    /// The squares of its elements overflow.
    Huge,
    /// The squares of its elements underflow.
    Tiny,
    /// It is all zeros.
    Zero,
    /// It is all ones. After one step of elimination or one reflection, the remaining columns are
    /// zero or decay to subnormal rounding errors.
    Constant,
    /// It is within a factor of eight of overflow.
    NearOverflow,
    /// It is a product of two matrices of small integers, and so has at most half of the full rank.
    SingularIntegers,
    /// It is graded so strongly that the squares of its last elements underflow.
    StronglyGraded,
    /// Element (i, j) is i·j modulo 7, so it has few distinct rows and many exactly equal values.
    Periodic,
    /// It is the identity plus a constant, so all but one or two of its singular values are equal.
    ShiftedConstant,
    /// It is unitarily similar to Jordan blocks of order four.
    Defective,
    /// It is the companion matrix of a random polynomial.
    Companion,
    /// It is a cyclic permutation, on which the usual shifts make no progress.
    Permutation,
    /// It is D·A·D⁻¹, for a random A and a diagonal D whose elements differ by many orders of magnitude.
    BadlyBalanced,
    /// It is strictly triangular, apart from the order of its rows and columns.
    Nilpotent,
    /// It is one of Day's matrices: weakly coupled exchanges, on which the usual shifts converge very slowly.
    Stagnating,
    /// It is square and diagonally dominant, so two correct solvers agree closely on it. Unless it is
    /// Hermitian, its rows are then reversed, so that it needs pivoting.
    Dominant,
    /// It is `Dominant`, except that its factorisation fails at the second pivot.
    DominantButFailing,
}

use Kind::*;

impl Kind {
    /// The kinds that every solver is tested on, ordered so that good matrices are next to bad ones.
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

    /// Those, and the kinds that are hard for the QR iteration on a general matrix.
    pub(super) const FOR_GENERAL_EIGENVALUES: [Self; Self::ALL.len() + 6] = {
        let mut kinds = [Random; Self::ALL.len() + 6];
        let (common, own) = kinds.split_at_mut(Self::ALL.len());
        common.copy_from_slice(&Self::ALL);
        own.copy_from_slice(&[
            Defective,
            Companion,
            Permutation,
            BadlyBalanced,
            Nilpotent,
            Stagnating,
        ]);
        kinds
    };

    /// The kinds for the matrix functions.
    pub(super) const MODERATE: [Self; 7] =
        [Random, NotANumber, Repeated, Diagonal, Infinite, Zero, ShiftedConstant];

    pub(super) fn is_finite(self) -> bool {
        !matches!(self, NotANumber | Infinite)
    }

    /// Whether it is singular in a way that may or may not give an exactly zero pivot.
    pub(super) fn may_hide_a_zero_pivot(self) -> bool {
        matches!(self, RankDeficient | SingularIntegers)
    }

    /// The first failing pivot, counted from one, in a matrix that has `order` pivots.
    pub(super) fn zero_pivot(self, order: usize) -> Option<usize> {
        let pivot = match self {
            ZeroColumn => order / 2 + 1,
            Zero | Periodic => 1,
            Constant | DominantButFailing => 2,
            _ => return None,
        };
        (order >= pivot).then_some(pivot)
    }

    /// The approximate size of its elements. `Huge` and `Tiny` are scaled as in LAPACK's tests.
    pub(super) fn scale(self, case: &Case) -> f64 {
        let [far, last] = if case.dtype.real() == DType::F32 { [100, 127] } else { [968, 1023] };
        match self {
            Huge => 2f64.powi(far),
            Tiny => 2f64.powi(-far),
            NearOverflow => 2f64.powi(if case.solver.uses_elimination() { last - 2 } else { last }),
            _ => 1.0,
        }
    }

    /// The approximate size of the elements of the B that goes with it.
    pub(super) fn scale_of_sides(self, case: &Case) -> f64 {
        match case.solver.input() {
            // B is multiplied by Q, which preserves its norm. That norm is put just below overflow.
            Input::FactorsFrom(Solver::Geqrf) if self == NearOverflow => {
                self.scale(case) / (case.sizes[0] as f64).sqrt() * 1.4
            }
            Input::FactorsFrom(Solver::Geqrf) => 1.0,
            _ if case.has_unit_diagonal() => 1.0,
            _ => self.scale(case),
        }
    }

    /// Generates an A for `case`, whose routine must not be one that takes factors.
    pub(super) fn matrix(self, case: &Case, rng: &mut Rng) -> Mat<c64> {
        if let Some(a) = nonsymmetric::matrix(self, case, rng) {
            return a;
        }
        let ([m, n, _], dtype) = (case.sizes, case.dtype);
        let is_symmetric = case.solver.input() == Input::Symmetric;
        let (is_definite, k) = (case.solver.input() == Input::PositiveDefinite, m.min(n));
        let is_hermitian = is_symmetric || case.solver.has_hermitian_input();
        let falling =
            |index: usize, len: usize, last: f64| last.powf(index as f64 / (len.max(2) - 1) as f64);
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
        } else if self == NearOverflow && case.solver.uses_elimination() {
            // Elimination does not scale its input, so a dominant diagonal must prevent element growth.
            a +=
                random_matrix(dtype, [m, n], rng) * Scale(c64::from(0.25 / m.max(n).max(1) as f64));
        } else if matches!(self, Dominant | DominantButFailing) {
            a = random_matrix(dtype, [m, n], rng);
            (0..k).for_each(|index| a[(index, index)] += 2.0 * k as f64);
            if !is_hermitian {
                a = a.reverse_rows().to_owned();
            }
        } else if self == SingularIntegers {
            let mut integers = |rows| random_integers(dtype, [rows, k / 2], rng);
            let left = integers(m);
            a = &left * if is_hermitian { left.clone() } else { integers(n) }.adjoint();
        } else if !matches!(self, Diagonal | Zero | Constant | Periodic | ShiftedConstant) {
            let left = unitary(dtype, m, rng);
            let right = if is_hermitian { left.clone() } else { unitary(dtype, n, rng) };
            a = times_adjoint(
                times_adjoint(a.adjoint().to_owned(), &left).adjoint().to_owned(),
                &right,
            );
        }

        let weight = |index: usize, len: usize| match self {
            Graded => falling(index, len, roundoff(dtype).powf(0.75)),
            GradedUpward => falling(len - 1 - index, len, roundoff(dtype).powf(0.75)),
            StronglyGraded => falling(index, len, Tiny.scale(case).powf(0.35)),
            _ => 1.0,
        };
        let nan_col = case.stored_diagonals().map_or(0, |[below, _]| k.saturating_sub(1 + below));
        Mat::from_fn(m, n, |row, col| {
            // Both triangles of a Hermitian matrix come from the lower one, so they match exactly.
            let [i, j] = if is_hermitian { [row.max(col), row.min(col)] } else { [row, col] };
            let element = match self {
                Zero => c64::ZERO,
                Constant => c64::ONE,
                Periodic => ((i * j % 7) as f64).into(),
                ShiftedConstant => (f64::from(i == j) + 0.125).into(),
                ZeroColumn if col == k / 2 || (row == k / 2 && (is_hermitian || m < n)) => {
                    c64::ZERO
                }
                DominantButFailing if is_hermitian && [i, j] == [1, 1] => -c64::ONE,
                DominantButFailing if !is_hermitian && col == 1 => c64::ZERO,
                NotANumber if [i, j] == [k - 1, nan_col] => f64::NAN.into(),
                Infinite if [i, j] == [k - 1; 2] => f64::INFINITY.into(),
                _ => a[(i, j)] * (weight(i, m) * weight(j, n) * self.scale(case)),
            };
            match is_hermitian {
                true if is_symmetric && dtype.is_complex() => element * c64::new(0.6, 0.8),
                true if row == col => element.re.into(),
                true if row < col => element.conj(),
                _ => element,
            }
        })
    }
}

/// The unit roundoff, which is half of the machine epsilon.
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

/// Applies a Householder reflector from the right: Q = Q·(I − tau·v·vᴴ).
pub(super) fn reflect(q: &mut Mat<c64>, v: MatRef<'_, c64>, tau: c64) {
    let along = &*q * v;
    for col in 0..q.ncols() {
        let weight = tau * v[(col, 0)].conj();
        (0..q.nrows()).for_each(|row| q[(row, col)] -= along[(row, 0)] * weight);
    }
}

/// A unitary matrix, as the product of up to 12 random reflectors. A tall matrix could not afford it in full.
pub(super) fn unitary(dtype: DType, order: usize, rng: &mut Rng) -> Vec<Mat<c64>> {
    (0..order.min(12)).map(|_| random_matrix(dtype, [order, 1], rng)).collect()
}

/// Multiplies `a` on the right by the adjoint of a [`unitary`] matrix.
pub(super) fn times_adjoint(mut a: Mat<c64>, reflectors: &[Mat<c64>]) -> Mat<c64> {
    for v in reflectors.iter().rev() {
        reflect(&mut a, v.as_ref(), (2.0 / v.squared_norm_l2()).into());
    }
    a
}
