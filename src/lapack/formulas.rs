//! Matrix functions, and the other routines that run as [fused programs](crate::fused).

use super::checked::{Checked, slots};
use super::declare::routine;
use super::{Norm, Plan};
use crate::problem::formula::Formula;
use crate::problem::lapack::{B, C, LIST, Solver, checked_rcond};
use crate::{Any, Error, Field, Queue, Result, Side, Uplo, View, ViewMut, c64};

/// The size up to which [`matrix_rank`] counts a singular value as zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tolerance {
    /// The default `rcond` of [`gelsd`](super::gelsd), times the largest singular value.
    #[default]
    Default,
    /// This fraction of the largest singular value.
    Relative(f64),
    /// This number.
    Absolute(f64),
}

impl Tolerance {
    fn alpha(self, a: View<'_, Any>) -> Result<c64> {
        match self {
            Self::Default => relative(None, a),
            Self::Relative(rcond) => relative(Some(rcond), a),
            Self::Absolute(size @ 0.0..) => Ok((-size).into()),
            Self::Absolute(size) => {
                Err(Error::argument("tolerance", format!("{size} is negative or NaN")))
            }
        }
    }
}

fn relative(rcond: Option<f64>, a: View<'_, Any>) -> Result<c64> {
    checked_rcond(rcond, a.dtype(), a.matrix_shape()).map(c64::from)
}

routine! {
    /// The generalised eigenvalue problem A·Z = B·Z·diag(values), for a Hermitian A and a positive definite B. Only their
    /// `uplo` triangles are read.
    ///
    /// The `values` are in ascending order, and Zᴴ·B·Z is the identity. A positive status is that of B's [`potrf`](super::potrf).
    #[doc(alias = "sygv")]
    Hegv: hegv(uplo: Uplo) is Solver::Formula(Formula::Hegv(uplo));
    (a: View<T>, b: View<T> as C, values: ViewMut<T::Part> as LIST, vectors: ViewMut<T> as B) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[2., 1., 1., 2.])?;
    /// let b = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[4., 0., 0., 4.])?;
    /// let mut values = Batch::<f32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// let mut z = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// lapack::hegv(&queue, Uplo::Lower, &a, &b, &mut values, &mut z)?.check(&queue)?;
    /// assert!(values.to_vec(&queue, RowMajor)?.iter().zip([0.25, 0.75]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// The Moore–Penrose pseudo-inverse of an m×n matrix, by the SVD. `inverse` is n×m.
    ///
    /// Singular values up to `rcond` times the largest count as zero. The default is that of [`gelsd`](super::gelsd).
    Pinv: pinv() is Solver::Formula(Formula::Pinv);
    with rcond: Option<f64> => relative(rcond, a)?;
    (a: View<T>, inverse: ViewMut<T> as B) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 4.])?;
    /// let mut inverse = Batch::<f32>::zeros(&queue, [1, 1, 2], RowMajor)?;
    /// lapack::pinv(&queue, None, &a, &mut inverse)?.check(&queue)?;
    /// assert!(inverse.to_vec(&queue, RowMajor)?.iter().zip([0.12, 0.16]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// The number of singular values that exceed a `tolerance`. `rank` is 1×1.
    MatrixRank: matrix_rank() is Solver::Formula(Formula::MatrixRank);
    with tolerance: Tolerance => tolerance.alpha(a)?;
    (a: View<T>, rank: ViewMut<i32> as LIST) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 0., 0., 0.01])?;
    /// let mut rank = Batch::<i32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::matrix_rank(&queue, lapack::Tolerance::Relative(0.1), &a, &mut rank)?.check(&queue)?;
    /// assert_eq!(rank.to_vec(&queue, RowMajor)?, [1]);
}

routine! {
    /// The condition number ‖A‖·‖A⁻¹‖, as a 1×1 matrix. That of a singular matrix is infinite, and is no failure.
    ///
    /// A must be square, unless the norm is [`Norm::Two`] or [`Norm::MinusTwo`].
    Cond: cond(norm: Norm) is Solver::Formula(Formula::Cond(norm));
    (a: View<T>, cond: ViewMut<T::Part> as B) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 0., 1.])?;
    /// let mut cond = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::cond(&queue, lapack::Norm::One, &a, &mut cond)?.check(&queue)?;
    /// assert!(cond.to_vec(&queue, RowMajor)?.iter().zip([4.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// The reciprocal of the condition number, from the `factors` of [`getrf`](super::getrf) and the `norm_of_a` before
    /// that. Both numbers are 1×1 matrices, and the norm is [`Norm::One`] or [`Norm::Infinity`].
    ///
    /// Unlike LAPACK's routine, this one computes the norm of the inverse rather than estimating it.
    Gecon: gecon(norm: Norm) is Solver::Formula(Formula::Gecon(norm));
    (factors: View<T>, norm_of_a: View<T::Part> as C, rcond: ViewMut<T::Part> as B) -> status;
    example:
    /// let factors = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 0., 1.])?;
    /// let norm = Batch::<f32>::from_slice(&queue, [1, 1, 1], RowMajor, &[2.])?;
    /// let mut rcond = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::gecon(&queue, lapack::Norm::One, &factors, &norm, &mut rcond)?.check(&queue)?;
    /// assert!(rcond.to_vec(&queue, RowMajor)?.iter().zip([0.25]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// The polar decomposition of an m×n matrix, by the SVD. U has A's shape and orthonormal rows or columns, and P is
    /// positive semidefinite. `side` is where P stands: A = U·P with an n×n P, or A = P·U with an m×m P.
    Polar: polar(side: Side) is Solver::Formula(Formula::Polar(side));
    (a: View<T>, u: ViewMut<T> as B, p: ViewMut<T> as C) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[0., -3., 2., 0.])?;
    /// let mut u = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// let mut p = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// lapack::polar(&queue, Side::Right, &a, &mut u, &mut p)?.check(&queue)?;
    /// assert!(u.to_vec(&queue, RowMajor)?.iter().zip([0., -1., 1., 0.]).all(|(x, y)| (x - y).abs() < 1e-5));
    /// assert!(p.to_vec(&queue, RowMajor)?.iter().zip([2., 0., 0., 3.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// The matrix exponential, by Al-Mohy and Higham's scaling and squaring. Each item takes only as many squarings as
    /// it needs.
    Expm: expm() is Solver::Formula(Formula::Expm);
    (a: View<T>, exponential: ViewMut<T> as B) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[0., 3., 0., 0.])?;
    /// let mut exponential = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// lapack::expm(&queue, &a, &mut exponential)?.check(&queue)?;
    /// assert!(exponential.to_vec(&queue, RowMajor)?.iter().zip([1., 3., 0., 1.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// A square matrix to a whole power, by repeated squaring. For a negative exponent, a singular matrix fails.
    MatrixPower: matrix_power(exponent: i32) is Solver::Formula(Formula::MatrixPower(exponent));
    (a: View<T>, power: ViewMut<T> as B) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 1., 0.])?;
    /// let mut power = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// lapack::matrix_power(&queue, 10, &a, &mut power)?.check(&queue)?;
    /// assert!(power.to_vec(&queue, RowMajor)?.iter().zip([89., 55., 55., 34.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// Turns the Cholesky `factor` of A into that of A + x·xᴴ, in place in its `uplo` triangle. x is n×1.
    #[doc(alias = "chud")]
    CholeskyUpdate: cholesky_update(uplo: Uplo) is Solver::Formula(Formula::CholeskyUpdate(uplo));
    (factor: ViewMut<T>, x: View<T> as B) -> status;
    example:
    /// let mut l = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[3., 0., 0., 1.])?;
    /// let x = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[4., 0.])?;
    /// lapack::cholesky_update(&queue, Uplo::Lower, &mut l, &x)?.check(&queue)?;
    /// assert!(l.to_vec(&queue, RowMajor)?.iter().zip([5., 0., 0., 1.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// The same for A − x·xᴴ. If that is not positive definite, the item fails and its triangle becomes NaN.
    #[doc(alias = "chdd")]
    CholeskyDowndate: cholesky_downdate(uplo: Uplo) is Solver::Formula(Formula::CholeskyDowndate(uplo));
    (factor: ViewMut<T>, x: View<T> as B) -> status;
    example:
    /// let mut l = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[5., 0., 0., 1.])?;
    /// let x = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[4., 0.])?;
    /// lapack::cholesky_downdate(&queue, Uplo::Lower, &mut l, &x)?.check(&queue)?;
    /// assert!(l.to_vec(&queue, RowMajor)?.iter().zip([3., 0., 0., 1.]).all(|(x, y)| (x - y).abs() < 1e-5));
}
