//! Routines that are made of others, and so have no plan.

use super::Status;
use crate::blas::solver::Checked;
use crate::blas::{gemm, set_identity, trsm};
use crate::plan::unpivoted::{self, Work};
use crate::problem::lapack::{B, LIST, Solver, slots};
use crate::{Any, Diag, Error, Field, Queue, Result, Side, Uplo, View, ViewMut, c64};

/// Larger matrices are halved, so that most of their work is in products.
const LARGEST_BLOCK: usize = 32;

/// A = L·U with no row swapped, for square matrices that are evenly spaced.
///
/// That is stable only for some, such as diagonally dominant ones. A matrix that fails has unspecified
/// factors. To solve with the factors, give [`getrs`](super::getrs) the pivots 1, 2, … n.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, lapack};
/// # let queue = Device::best()?.queue()?;
/// let mut a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
/// lapack::getrf_unpivoted(&queue, &mut a)?.check(&queue)?;
/// assert_eq!(a.to_vec(&queue, RowMajor)?, [1., 1., 2., 2.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn getrf_unpivoted<'a, T: Field>(
    queue: &Queue,
    a: impl Into<ViewMut<'a, T>>,
) -> Result<Status> {
    let mut a = a.into().erase();
    let checked = Checked::new(Solver::Unpivoted, slots(a.view(), []))?;
    let count = checked.count();
    queue.check_operand("a", &a.view())?;
    a.view().item_stride("a", count, false)?;
    let status = Status::allocate(queue, Some(checked.reporter()), count)?;
    let infos = status.infos().memory();
    if queue.is_on_host() {
        checked.run_on_host(c64::ONE, Some(infos))?;
        return Ok(status);
    }
    drop(checked);
    eliminate(queue, a.view_mut(), &status)?;
    if a.view().rows() > LARGEST_BLOCK {
        unpivoted::run(queue, Work::Judge, a.view(), (infos, count))?;
    }
    Ok(status)
}

/// A⁻¹, from the `factors` and `pivots` that [`getrf`](super::getrf) left.
///
/// An item with a pivot that is zero, is not finite or names no row fails, and gets NaN.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, lapack};
/// # let queue = Device::best()?.queue()?;
/// let mut factors = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 2., 4.])?;
/// let mut pivots = Batch::<i32>::zeros(&queue, [1, 2, 1], RowMajor)?;
/// let mut inverse = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
/// lapack::getrf(&queue, &mut factors, &mut pivots)?.check(&queue)?;
/// lapack::getri(&queue, &factors, &pivots, &mut inverse)?.check(&queue)?;
/// assert_eq!(inverse.to_vec(&queue, RowMajor)?, [2., -0.5, -1., 0.5]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn getri<'a, T: Field>(
    queue: &Queue,
    factors: impl Into<View<'a, T>>,
    pivots: impl Into<View<'a, i32>>,
    inverse: impl Into<ViewMut<'a, T>>,
) -> Result<Status> {
    let (factors, pivots, mut inverse) = (factors.into(), pivots.into(), inverse.into());
    let (a, list, x) = (factors.erase(), pivots.erase(), inverse.view().erase());
    Error::check_matrices("inverse", x.matrix_shape(), "factors", a.matrix_shape())?;
    // Solving X·A = I bounds the same residual as LAPACK's inverse does.
    let checked =
        Checked::new(Solver::Getri, slots(a, [(B, inverse.view().erase().t()), (LIST, list)]))?;
    checked.check(queue, c64::ONE)?;
    let status = Status::allocate(queue, Some(checked.reporter()), checked.count())?;
    set_identity(queue, &mut inverse)?;
    let checked =
        Checked::new(Solver::Getri, slots(a, [(B, inverse.view().erase().t()), (LIST, list)]))?;
    checked.call(queue, c64::ONE, Some(status.infos().memory()))?;
    Ok(status)
}

/// Each block that it factors writes its own `status`.
fn eliminate(queue: &Queue, a: ViewMut<'_, Any>, status: &Status) -> Result<()> {
    let (n, infos) = (a.view().rows(), status.infos());
    if n <= LARGEST_BLOCK {
        return unpivoted::run(queue, Work::Eliminate, a.view(), (infos.memory(), infos.len()));
    }
    let half = n.next_power_of_two() / 2;
    let (top, bottom) = a.split_at_row(half)?;
    let (mut first, mut right) = top.split_at_col(half)?;
    let (mut below, mut last) = bottom.split_at_col(half)?;
    eliminate(queue, first.view_mut(), status)?;
    trsm(queue, Side::Left, Uplo::Lower, Diag::Unit, c64::ONE, &first, &mut right)?;
    trsm(queue, Side::Right, Uplo::Upper, Diag::NonUnit, c64::ONE, &first, &mut below)?;
    gemm(queue, -c64::ONE, &below, &right, c64::ONE, &mut last)?;
    eliminate(queue, last, status)
}
