//! Out-of-place routines, which do not modify their inputs. Small matrices are still read once and written once.

use super::Plan;
use super::checked::{Checked, slots};
use super::declare::routine;
use crate::problem::lapack::{B, C, LIST, Solver};
use crate::{Field, Queue, Result, Uplo, View, ViewMut};

routine! {
    /// [`potrf`](super::potrf) into `factor`, whose other triangle is filled with zeros.
    PotrfInto: potrf_into(uplo: Uplo) is Solver::PotrfInto(uplo);
    (a: View<T>, factor: ViewMut<T> as C) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[9., 3., 3., 5.])?;
    /// let mut l = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// lapack::potrf_into(&queue, Uplo::Lower, &a, &mut l)?.check(&queue)?;
    /// assert_eq!(l.to_vec(&queue, RowMajor)?, [3., 0., 1., 2.]);
}

routine! {
    /// [`getrf`](super::getrf) into `factors`.
    GetrfInto: getrf_into() is Solver::GetrfInto;
    (a: View<T>, factors: ViewMut<T> as C, pivots: ViewMut<i32> as LIST) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let mut factors = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::getrf_into(&queue, &a, &mut factors, &mut pivots)?.check(&queue)?;
    /// assert_eq!(factors.to_vec(&queue, RowMajor)?, [2., 4., 0.5, -1.]);
}

routine! {
    /// [`geqrf`](super::geqrf) into `factors`.
    GeqrfInto: geqrf_into() is Solver::GeqrfInto;
    (a: View<T>, factors: ViewMut<T> as C, tau: ViewMut<T> as LIST) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 4.])?;
    /// let mut factors = Batch::<f32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// let mut tau = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::geqrf_into(&queue, &a, &mut factors, &mut tau)?.check(&queue)?;
    /// let found = factors.to_vec(&queue, RowMajor)?;
    /// assert!(found.iter().zip([-5., 0.5]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// [`invert`](super::invert) into `inverse`.
    InvertInto: invert_into() is Solver::InvertInto;
    (a: View<T>, inverse: ViewMut<T> as C) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let mut inverse = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
    /// lapack::invert_into(&queue, &a, &mut inverse)?.check(&queue)?;
    /// assert_eq!(inverse.to_vec(&queue, RowMajor)?, [2., -0.5, -1., 0.5]);
}

routine! {
    /// Solves X = A⁻¹·B like [`gesv`](super::gesv), but does not store the factors.
    ///
    /// On a GPU, one A that the whole batch shares is factored only once. Any other broadcast A is factored again for each
    /// item, which [`getrs`](super::getrs) avoids.
    SolveInto: solve_into() is Solver::SolveInto;
    (a: View<T>, b: View<T> as B, x: ViewMut<T> as C) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[2., 6.])?;
    /// let mut x = Batch::<f32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::solve_into(&queue, &a, &b, &mut x)?.check(&queue)?;
    /// assert_eq!(x.to_vec(&queue, RowMajor)?, [1., 1.]);
}

routine! {
    /// Computes the determinant of A, as a 1×1 matrix. It is [`getrf`](super::getrf) followed by [`det`](super::det), but
    /// does not store the factors.
    Determinant: determinant() is Solver::Determinant;
    (a: View<T>, det: ViewMut<T> as B);
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
    /// let mut det = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::determinant(&queue, &a, &mut det)?;
    /// assert_eq!(det.to_vec(&queue, RowMajor)?, [2.]);
}

routine! {
    /// [`determinant`] as `sign`·exp(`log_modulus`), in the way of [`log_det`](super::log_det).
    LogDeterminant: log_determinant() is Solver::LogDeterminant;
    (a: View<T>, sign: ViewMut<T> as B, log_modulus: ViewMut<T::Part> as C);
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[0., 1., 1., 0.])?;
    /// let mut sign = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// let mut log = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::log_determinant(&queue, &a, &mut sign, &mut log)?;
    /// assert_eq!([sign.to_vec(&queue, RowMajor)?, log.to_vec(&queue, RowMajor)?], [[-1.], [0.]]);
}

routine! {
    /// The thin factorisation A = Q·R of an m×n matrix, with both factors explicit. For k = min(m, n), `q` is m×k, and `r`
    /// is k×n with zeros below its diagonal. The status is that of [`geqrf`](super::geqrf).
    ///
    /// A column of Q and its row of R may have the opposite sign to those of `geqrf`.
    QrInto: qr_into() is Solver::QrInto;
    (a: View<T>, q: ViewMut<T> as B, r: ViewMut<T> as C) -> status;
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 4.])?;
    /// let mut q = Batch::<f32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// let mut r = Batch::<f32>::zeros(&queue, [1, 1, 1], RowMajor)?;
    /// lapack::qr_into(&queue, &a, &mut q, &mut r)?.check(&queue)?;
    /// assert!((r.to_vec(&queue, RowMajor)?[0].abs() - 5.).abs() < 1e-5);
}
