//! Tridiagonal systems, and systems in LAPACK's band storage.

use super::checked::{Checked, slots};
use super::declare::routine;
use super::{Op, Plan};
use crate::problem::lapack::{B, Bandwidths, C, LIST, Solver};
use crate::{Field, Queue, Result, Uplo, View, ViewMut};

routine! {
    /// Solves a tridiagonal system by Gaussian elimination with partial pivoting. The solution overwrites B.
    ///
    /// The diagonal `d` is n×1, and the subdiagonal `dl` and the superdiagonal `du` have one row less. Unlike in LAPACK
    /// they are not modified, so they can be broadcast. To keep the factors, use [`gbtrf`] with kl = ku = 1.
    Gtsv: gtsv() is Solver::Gtsv;
    (dl: View<T>, d: View<T> as C, du: View<T> as LIST, b: ViewMut<T> as B) -> status;
    example:
    /// let beside = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[-1., -1.])?;
    /// let d = Batch::<f32>::from_slice(&queue, [1, 3, 1], RowMajor, &[2., 2., 2.])?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 3, 1], RowMajor, &[0., 0., 4.])?;
    /// lapack::gtsv(&queue, &beside, &d, &beside, &mut b)?.check(&queue)?;
    /// assert!(b.to_vec(&queue, RowMajor)?.iter().zip([1., 2., 3.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// [`gtsv`] without pivoting, for a Hermitian positive definite matrix with the diagonal `d` and the subdiagonal `e`.
    ///
    /// `d` has the same type as the others, and its imaginary parts are ignored. To keep the factor, use [`pbtrf`].
    Ptsv: ptsv() is Solver::Ptsv;
    (d: View<T>, e: View<T> as C, b: ViewMut<T> as B) -> status;
    example:
    /// let d = Batch::<f32>::from_slice(&queue, [1, 3, 1], RowMajor, &[2., 2., 2.])?;
    /// let e = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[-1., -1.])?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 3, 1], RowMajor, &[0., 0., 4.])?;
    /// lapack::ptsv(&queue, &d, &e, &mut b)?.check(&queue)?;
    /// assert!(b.to_vec(&queue, RowMajor)?.iter().zip([1., 2., 3.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// The LU factorisation with partial pivoting of a square matrix that has `kl` subdiagonals and `ku` superdiagonals.
    ///
    /// `ab` has 2·kl + ku + 1 rows and n columns. Element (i, j) of A is in its row kl + ku + i − j and its column j.
    /// The first kl rows take the fill-in, and need not be set. The factors overwrite it as in LAPACK.
    Gbtrf: gbtrf(kl: usize, ku: usize) is Solver::Gbtrf(Bandwidths::new(kl, ku));
    (ab: ViewMut<T>, pivots: ViewMut<i32> as LIST) -> status;
    example:
    /// let mut ab = Batch::<f32>::from_slice(&queue, [1, 4, 2], RowMajor, &[0., 0., 0., 1., 1., 4., 2., 0.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::gbtrf(&queue, 1, 1, &mut ab, &mut pivots)?.check(&queue)?;
    /// assert_eq!(pivots.to_vec(&queue, RowMajor)?, [2, 2]);
}

routine! {
    /// Solves B = op(A)⁻¹·B with the `factors` and `pivots` from [`gbtrf`].
    ///
    /// If a pivot index is out of range, that item's B is filled with NaN.
    Gbtrs: gbtrs(op: Op, kl: usize, ku: usize) is Solver::Gbtrs(op, Bandwidths::new(kl, ku));
    (factors: View<T>, pivots: View<i32> as LIST, b: ViewMut<T> as B);
    example:
    /// let mut ab = Batch::<f32>::from_slice(&queue, [1, 4, 2], RowMajor, &[0., 0., 0., 1., 1., 4., 2., 0.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::gbtrf(&queue, 1, 1, &mut ab, &mut pivots)?.check(&queue)?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 5.])?;
    /// lapack::gbtrs(&queue, lapack::Op::Transpose, 1, 1, &ab, &pivots, &mut b)?;
    /// assert!(b.to_vec(&queue, RowMajor)?.iter().zip([1., 1.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// [`gbtrf`] and [`gbtrs`] together, as one kernel.
    Gbsv: gbsv(kl: usize, ku: usize) is Solver::Gbsv(Bandwidths::new(kl, ku));
    (ab: ViewMut<T>, pivots: ViewMut<i32> as LIST, b: ViewMut<T> as B) -> status;
    example:
    /// let mut ab = Batch::<f32>::from_slice(&queue, [1, 4, 2], RowMajor, &[0., 0., 0., 1., 1., 4., 2., 0.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[2., 6.])?;
    /// lapack::gbsv(&queue, 1, 1, &mut ab, &mut pivots, &mut b)?.check(&queue)?;
    /// assert!(b.to_vec(&queue, RowMajor)?.iter().zip([1., 1.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// The Cholesky factorisation of a Hermitian positive definite matrix that has kd diagonals on each side, in place.
    ///
    /// `ab` has kd + 1 rows and n columns. Element (i, j) of the lower triangle is in its row i − j and its column j. For
    /// the upper triangle, the row is kd + i − j.
    Pbtrf: pbtrf(uplo: Uplo) is Solver::Pbtrf(uplo);
    (ab: ViewMut<T>) -> status;
    example:
    /// let mut ab = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[9., 5., 3., 0.])?;
    /// lapack::pbtrf(&queue, Uplo::Lower, &mut ab)?.check(&queue)?;
    /// assert!(ab.to_vec(&queue, RowMajor)?.iter().zip([3., 2., 1., 0.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// Solves B = A⁻¹·B with the `factor` from [`pbtrf`].
    Pbtrs: pbtrs(uplo: Uplo) is Solver::Pbtrs(uplo);
    (factor: View<T>, b: ViewMut<T> as B);
    example:
    /// let factor = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[3., 2., 1., 0.])?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[12., 8.])?;
    /// lapack::pbtrs(&queue, Uplo::Lower, &factor, &mut b)?;
    /// assert!(b.to_vec(&queue, RowMajor)?.iter().zip([1., 1.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// [`pbtrf`] and [`pbtrs`] together, as one kernel.
    Pbsv: pbsv(uplo: Uplo) is Solver::Pbsv(uplo);
    (ab: ViewMut<T>, b: ViewMut<T> as B) -> status;
    example:
    /// let mut ab = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[9., 5., 3., 0.])?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[12., 8.])?;
    /// lapack::pbsv(&queue, Uplo::Lower, &mut ab, &mut b)?.check(&queue)?;
    /// assert!(b.to_vec(&queue, RowMajor)?.iter().zip([1., 1.]).all(|(x, y)| (x - y).abs() < 1e-5));
}
