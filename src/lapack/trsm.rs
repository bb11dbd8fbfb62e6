//! The triangular solve. It is public as a BLAS routine, but runs on the solvers' kernels.

use super::Plan;
use super::checked::{Checked, slots};
use super::declare::routine;
use crate::problem::lapack::{B, Solver};
use crate::{Diag, Field, Float, Queue, Result, Side, Uplo, View, ViewMut};

routine! {
    /// B = α·A⁻¹·B, or α·B·A⁻¹, in place, for a triangular A.
    ///
    /// As in BLAS, the diagonal is not checked. A zero there gives infinities or NaN.
    Trsm: trsm(side: Side, uplo: Uplo, diag: Diag) is Solver::Trsm(side, uplo, diag);
    with alpha: T::Scalar => alpha.to_c64();
    (a: View<T>, b: ViewMut<T> as B);
    example:
    /// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[2., 9., 1., 3.])?;
    /// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[2., 7.])?;
    /// blas::trsm(&queue, Side::Left, Uplo::Lower, Diag::NonUnit, 1.0, &a, &mut b)?;
    /// assert_eq!(b.to_vec(&queue, RowMajor)?, [1., 2.]);
}
