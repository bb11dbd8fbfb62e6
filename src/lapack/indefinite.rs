//! Symmetric and Hermitian matrices that need not be positive definite.

use super::Plan;
use super::checked::{Checked, slots};
use super::declare::routine;
use crate::problem::lapack::{B, LIST, Solver, Symmetry};
use crate::{Field, Queue, Result, Uplo, View, ViewMut};

routine! {
    /// The factorisation A = L·D·Lᵀ or U·D·Uᵀ with Bunch–Kaufman pivoting, in place in the `uplo` triangle of a
    /// symmetric A. A complex A is not conjugated.
    ///
    /// D has blocks of one and two rows. As in LAPACK, the two `pivots` of a block of two rows are negative. A singular
    /// matrix is still factored completely.
    Sytrf: sytrf(uplo: Uplo) is Solver::Sytrf(uplo, Symmetry::Symmetric);
    (a: ViewMut<T>, pivots: ViewMut<i32> as LIST) -> status;
    example:
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[0., 2., 2., 0.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::sytrf(&queue, Uplo::Lower, &mut a, &mut pivots)?.check(&queue)?;
    /// assert_eq!(pivots.to_vec(&queue, RowMajor)?, [-2, -2]);
}

routine! {
    /// Solves B = A⁻¹·B with the `factors` and `pivots` from [`sytrf`].
    ///
    /// If the factorisation failed or a pivot index is not valid, that item's B is filled with NaN.
    Sytrs: sytrs(uplo: Uplo) is Solver::Sytrs(uplo, Symmetry::Symmetric);
    (factors: View<T>, pivots: View<i32> as LIST, b: ViewMut<T> as B);
    example:
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[0., 2., 2., 0.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::sytrf(&queue, Uplo::Upper, &mut a, &mut pivots)?.check(&queue)?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[4., 6.])?;
    /// lapack::sytrs(&queue, Uplo::Upper, &a, &pivots, &mut b)?;
    /// assert!(b.to_vec(&queue, RowMajor)?.iter().zip([3., 2.]).all(|(x, y)| (x - y).abs() < 1e-5));
}

routine! {
    /// [`sytrf`] for a Hermitian A, which becomes L·D·Lᴴ or U·D·Uᴴ. For a real type, the two are the same.
    Hetrf: hetrf(uplo: Uplo) is Solver::Sytrf(uplo, Symmetry::Hermitian);
    (a: ViewMut<T>, pivots: ViewMut<i32> as LIST) -> status;
    example:
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[0., 2., 2., 0.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::hetrf(&queue, Uplo::Lower, &mut a, &mut pivots)?.check(&queue)?;
    /// assert_eq!(pivots.to_vec(&queue, RowMajor)?, [-2, -2]);
}

routine! {
    /// Solves B = A⁻¹·B with the `factors` and `pivots` from [`hetrf`].
    ///
    /// If the factorisation failed or a pivot index is not valid, that item's B is filled with NaN.
    Hetrs: hetrs(uplo: Uplo) is Solver::Sytrs(uplo, Symmetry::Hermitian);
    (factors: View<T>, pivots: View<i32> as LIST, b: ViewMut<T> as B);
    example:
    /// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[0., 2., 2., 0.])?;
    /// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
    /// lapack::hetrf(&queue, Uplo::Upper, &mut a, &mut pivots)?.check(&queue)?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[4., 6.])?;
    /// lapack::hetrs(&queue, Uplo::Upper, &a, &pivots, &mut b)?;
    /// assert!(b.to_vec(&queue, RowMajor)?.iter().zip([3., 2.]).all(|(x, y)| (x - y).abs() < 1e-5));
}
