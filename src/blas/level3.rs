//! The products as one-line calls.

// BLAS fixes these parameters.
#![allow(clippy::too_many_arguments)]

use super::checked::{call, erased};
use crate::problem::blas::{Level3, Symmetry};
use crate::{Diag, Float, Numeric, Queue, Result, Side, Uplo, View, ViewMut, c64};

/// C = α·A·B + β·C, for A of m×k, B of k×n and C of m×n.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, blas};
/// # let queue = Device::best()?.queue()?;
/// let a = Batch::<f32>::from_slice(&queue, [2, 1, 2], RowMajor, &[1., 2., 3., 4.])?;
/// let b = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 1., 0., 1.])?; // shared
/// let mut c = Batch::<f32>::zeros(&queue, [2, 1, 2], RowMajor)?;
/// blas::gemm(&queue, 1.0, &a, &b, 0.0, &mut c)?;
/// assert_eq!(c.to_vec(&queue, RowMajor)?, [1., 3., 3., 7.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn gemm<'a, T: Numeric, O: Numeric<Scalar = T::Scalar>>(
    queue: &Queue,
    alpha: T::Scalar,
    a: impl Into<View<'a, T>>,
    b: impl Into<View<'a, T>>,
    beta: T::Scalar,
    c: impl Into<ViewMut<'a, O>>,
) -> Result<()> {
    call(queue, Level3::Gemm, [alpha.to_c64(), beta.to_c64()], &erased(a, b, c.into()))
}

/// y = α·A·x + β·y, for A of m×n. The vectors are columns: x is n×1 and y is m×1.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, blas};
/// # let queue = Device::best()?.queue()?;
/// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 2., 3., 4.])?;
/// let x = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[1., 10.])?;
/// let mut y = Batch::<f32>::zeros(&queue, [1, 2, 1], RowMajor)?;
/// blas::gemv(&queue, 1.0, a.t(), &x, 0.0, &mut y)?;
/// assert_eq!(y.to_vec(&queue, RowMajor)?, [31., 42.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn gemv<'a, T: Numeric, O: Numeric<Scalar = T::Scalar>>(
    queue: &Queue,
    alpha: T::Scalar,
    a: impl Into<View<'a, T>>,
    x: impl Into<View<'a, T>>,
    beta: T::Scalar,
    y: impl Into<ViewMut<'a, O>>,
) -> Result<()> {
    call(queue, Level3::Gemv, [alpha.to_c64(), beta.to_c64()], &erased(a, x, y.into()))
}

/// C = α·A·B + β·C, or α·B·A + β·C, for a symmetric A stored in one triangle.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, Side, Uplo, blas};
/// # let queue = Device::best()?.queue()?;
/// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., f32::NAN, 2., 3.])?;
/// let b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[1., 10.])?;
/// let mut c = Batch::<f32>::zeros(&queue, [1, 2, 1], RowMajor)?;
/// blas::symm(&queue, Side::Left, Uplo::Lower, 1.0, &a, &b, 0.0, &mut c)?;
/// assert_eq!(c.to_vec(&queue, RowMajor)?, [21., 32.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn symm<'a, T: Numeric, O: Numeric<Scalar = T::Scalar>>(
    queue: &Queue,
    side: Side,
    uplo: Uplo,
    alpha: T::Scalar,
    a: impl Into<View<'a, T>>,
    b: impl Into<View<'a, T>>,
    beta: T::Scalar,
    c: impl Into<ViewMut<'a, O>>,
) -> Result<()> {
    let routine = Level3::Symm(Symmetry::Symmetric, side, uplo);
    call(queue, routine, [alpha.to_c64(), beta.to_c64()], &erased(a, b, c.into()))
}

/// C = α·A·B + β·C, or α·B·A + β·C, for a Hermitian A stored in one triangle.
///
/// For real types it is [`symm`].
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, Side, Uplo, blas, c32};
/// # let queue = Device::best()?.queue()?;
/// let (zero, one, i) = (c32::ZERO, c32::ONE, c32::I);
/// let a = Batch::<c32>::from_slice(&queue, [1, 2, 2], RowMajor, &[one, zero, i, one])?;
/// let b = Batch::<c32>::from_slice(&queue, [1, 2, 1], RowMajor, &[zero, one])?;
/// let mut c = Batch::<c32>::zeros(&queue, [1, 2, 1], RowMajor)?;
/// blas::hemm(&queue, Side::Left, Uplo::Lower, one, &a, &b, zero, &mut c)?;
/// assert_eq!(c.to_vec(&queue, RowMajor)?, [-i, one]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn hemm<'a, T: Numeric, O: Numeric<Scalar = T::Scalar>>(
    queue: &Queue,
    side: Side,
    uplo: Uplo,
    alpha: T::Scalar,
    a: impl Into<View<'a, T>>,
    b: impl Into<View<'a, T>>,
    beta: T::Scalar,
    c: impl Into<ViewMut<'a, O>>,
) -> Result<()> {
    let routine = Level3::Symm(Symmetry::Hermitian, side, uplo);
    call(queue, routine, [alpha.to_c64(), beta.to_c64()], &erased(a, b, c.into()))
}

/// B = α·A·B, or α·B·A, in place, for a triangular A.
///
/// The zeros of the other triangle may be multiplied out, so an infinity or NaN in B can reach any
/// element of its column (its row, for [`Side::Right`]).
///
/// ```
/// # use manymat::{Batch, Device, Diag, Order::RowMajor, Side, Uplo, blas};
/// # let queue = Device::best()?.queue()?;
/// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[9., 9., 2., 9.])?;
/// let mut b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[1., 5.])?;
/// blas::trmm(&queue, Side::Left, Uplo::Lower, Diag::Unit, 1.0, &a, &mut b)?;
/// assert_eq!(b.to_vec(&queue, RowMajor)?, [1., 7.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn trmm<'a, T: Numeric>(
    queue: &Queue,
    side: Side,
    uplo: Uplo,
    diag: Diag,
    alpha: T::Scalar,
    a: impl Into<View<'a, T>>,
    b: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let b = View::from(b.into());
    let routine = Level3::TrmmInPlace(side, uplo, diag);
    call(queue, routine, [alpha.to_c64(), c64::ZERO], &erased(a, b, b))
}

/// C = α·A·B, or α·B·A, for a triangular A: [`trmm`] out of place.
///
/// ```
/// # use manymat::{Batch, Device, Diag, Order::RowMajor, Side, Uplo, blas};
/// # let queue = Device::best()?.queue()?;
/// let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], RowMajor, &[1., 2., 9., 3.])?;
/// let b = Batch::<f32>::from_slice(&queue, [1, 1, 2], RowMajor, &[1., 10.])?;
/// let mut c = Batch::<f32>::zeros(&queue, [1, 1, 2], RowMajor)?;
/// blas::trmm_into(&queue, Side::Right, Uplo::Upper, Diag::NonUnit, 1.0, &a, &b, &mut c)?;
/// assert_eq!(c.to_vec(&queue, RowMajor)?, [1., 32.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn trmm_into<'a, T: Numeric, O: Numeric<Scalar = T::Scalar>>(
    queue: &Queue,
    side: Side,
    uplo: Uplo,
    diag: Diag,
    alpha: T::Scalar,
    a: impl Into<View<'a, T>>,
    b: impl Into<View<'a, T>>,
    c: impl Into<ViewMut<'a, O>>,
) -> Result<()> {
    let routine = Level3::Trmm(side, uplo, diag);
    call(queue, routine, [alpha.to_c64(), c64::ZERO], &erased(a, b, c.into()))
}

/// One triangle of C = α·A·Aᵀ + β·C, for A of n×k. Pass `a.t()` for Aᵀ·A.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, Uplo, blas};
/// # let queue = Device::best()?.queue()?;
/// let a = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[2., 3.])?;
/// let mut c = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
/// blas::syrk(&queue, Uplo::Lower, 1.0, &a, 0.0, &mut c)?;
/// assert_eq!(c.to_vec(&queue, RowMajor)?, [4., 0., 6., 9.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn syrk<'a, T: Numeric, O: Numeric<Scalar = T::Scalar>>(
    queue: &Queue,
    uplo: Uplo,
    alpha: T::Scalar,
    a: impl Into<View<'a, T>>,
    beta: T::Scalar,
    c: impl Into<ViewMut<'a, O>>,
) -> Result<()> {
    let a = a.into();
    let routine = Level3::RankK(Symmetry::Symmetric, uplo);
    call(queue, routine, [alpha.to_c64(), beta.to_c64()], &erased(a, a, c.into()))
}

/// One triangle of C = α·A·Aᴴ + β·C, for A of n×k. Pass `a.adjoint()` for Aᴴ·A.
///
/// The diagonal becomes real, unless α·A·Aᴴ is absent and β is one. For real types it is [`syrk`].
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, Uplo, blas, c32};
/// # let queue = Device::best()?.queue()?;
/// let (zero, one, i) = (c32::ZERO, c32::ONE, c32::I);
/// let a = Batch::<c32>::from_slice(&queue, [1, 2, 1], RowMajor, &[one, i])?;
/// let mut c = Batch::<c32>::zeros(&queue, [1, 2, 2], RowMajor)?;
/// blas::herk(&queue, Uplo::Upper, 1.0, &a, 0.0, &mut c)?;
/// assert_eq!(c.to_vec(&queue, RowMajor)?, [one, -i, zero, one]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn herk<'a, T: Numeric, O: Numeric<Scalar = T::Scalar>>(
    queue: &Queue,
    uplo: Uplo,
    alpha: T::Real,
    a: impl Into<View<'a, T>>,
    beta: T::Real,
    c: impl Into<ViewMut<'a, O>>,
) -> Result<()> {
    let a = a.into();
    let routine = Level3::RankK(Symmetry::Hermitian, uplo);
    call(queue, routine, [alpha.to_c64(), beta.to_c64()], &erased(a, a, c.into()))
}

/// One triangle of C = α·A·Bᵀ + α·B·Aᵀ + β·C, for A and B of n×k.
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, Uplo, blas};
/// # let queue = Device::best()?.queue()?;
/// let a = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[1., 2.])?;
/// let b = Batch::<f32>::from_slice(&queue, [1, 2, 1], RowMajor, &[3., 4.])?;
/// let mut c = Batch::<f32>::zeros(&queue, [1, 2, 2], RowMajor)?;
/// blas::syr2k(&queue, Uplo::Lower, 1.0, &a, &b, 0.0, &mut c)?;
/// assert_eq!(c.to_vec(&queue, RowMajor)?, [6., 0., 10., 16.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn syr2k<'a, T: Numeric, O: Numeric<Scalar = T::Scalar>>(
    queue: &Queue,
    uplo: Uplo,
    alpha: T::Scalar,
    a: impl Into<View<'a, T>>,
    b: impl Into<View<'a, T>>,
    beta: T::Scalar,
    c: impl Into<ViewMut<'a, O>>,
) -> Result<()> {
    let routine = Level3::Rank2k(Symmetry::Symmetric, uplo);
    call(queue, routine, [alpha.to_c64(), beta.to_c64()], &erased(a, b, c.into()))
}

/// One triangle of C = α·A·Bᴴ + ᾱ·B·Aᴴ + β·C, for A and B of n×k.
///
/// The diagonal becomes real, as in [`herk`]. For real types it is [`syr2k`].
///
/// ```
/// # use manymat::{Batch, Device, Order::RowMajor, Uplo, blas, c32};
/// # let queue = Device::best()?.queue()?;
/// let (zero, one, i) = (c32::ZERO, c32::ONE, c32::I);
/// let a = Batch::<c32>::from_slice(&queue, [1, 2, 1], RowMajor, &[one, i])?;
/// let b = Batch::<c32>::from_slice(&queue, [1, 2, 1], RowMajor, &[one, zero])?;
/// let mut c = Batch::<c32>::zeros(&queue, [1, 2, 2], RowMajor)?;
/// blas::her2k(&queue, Uplo::Lower, one, &a, &b, 0.0, &mut c)?;
/// assert_eq!(c.to_vec(&queue, RowMajor)?, [one + one, zero, i, zero]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn her2k<'a, T: Numeric, O: Numeric<Scalar = T::Scalar>>(
    queue: &Queue,
    uplo: Uplo,
    alpha: T::Scalar,
    a: impl Into<View<'a, T>>,
    b: impl Into<View<'a, T>>,
    beta: T::Real,
    c: impl Into<ViewMut<'a, O>>,
) -> Result<()> {
    let routine = Level3::Rank2k(Symmetry::Hermitian, uplo);
    call(queue, routine, [alpha.to_c64(), beta.to_c64()], &erased(a, b, c.into()))
}
