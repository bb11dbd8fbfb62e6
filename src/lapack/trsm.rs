//! The triangular solve. It is public as a BLAS routine, but runs on the solvers' kernels.

use super::Plan;
use super::checked::Checked;
use super::declare::description;
use crate::problem::lapack::{B, Operands, Solver, slots};
use crate::{Any, Diag, Field, Float, Queue, Result, Side, Uplo, View, ViewMut};

/// B = α·A⁻¹·B, or α·B·A⁻¹, in place, for a triangular A.
///
/// As in BLAS, nothing tests for a zero on the diagonal: it gives infinities or NaN.
///
/// ```
/// # use manymat::{Batch, Device, Diag, Order::RowMajor, Side, Uplo, blas};
/// # let queue = Device::best()?.queue()?;
/// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[2., 9., 1., 3.])?;
/// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[2., 7.])?;
/// blas::trsm(&queue, Side::Left, Uplo::Lower, Diag::NonUnit, 1.0, &a, &mut b)?;
/// assert_eq!(b.to_vec(&queue, RowMajor)?, [1., 2.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn trsm<'a, T: Field>(
    queue: &Queue,
    side: Side,
    uplo: Uplo,
    diag: Diag,
    alpha: T::Scalar,
    a: impl Into<View<'a, T>>,
    b: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let checked = Checked::new(Solver::Trsm(side, uplo, diag), operands(a, b.into()))?;
    checked.call(queue, alpha.to_c64())
}

fn operands<'a, T>(
    a: impl Into<View<'a, T>>,
    b: impl Into<View<'a, T>>,
) -> Operands<View<'a, Any>> {
    slots(a.into().erase(), [(B, b.into().erase())])
}

description!(Trsm of trsm);

impl<T: Field> Trsm<T> {
    /// Takes the layout of these operands. If they do not fit together, planning reports that.
    pub fn new<'a>(
        side: Side,
        uplo: Uplo,
        diag: Diag,
        a: impl Into<View<'a, T>>,
        b: impl Into<View<'a, T>>,
    ) -> Self {
        Self::of(Checked::new(Solver::Trsm(side, uplo, diag), operands(a, b)))
    }
}

impl<T: Field> Plan<Trsm<T>> {
    /// Enqueues [`trsm`] with the options that were described.
    pub fn run<'a>(
        &self,
        queue: &Queue,
        alpha: T::Scalar,
        a: impl Into<View<'a, T>>,
        b: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        self.planned()?.run(self, queue, alpha.to_c64(), operands(a, b.into()), None)
    }
}
