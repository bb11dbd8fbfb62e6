//! Reference BLAS routines on the CPU. They work on one faer matrix at a time, in `f64` or [`c64`].
//!
//! They follow the same contract as [`blas`](crate::blas) but share no arithmetic with its kernels, so they can be
//! used to check its results. All other routines have references too, which run on [`device`].
//!
//! ```
//! use manymat::{Batch, Device, Order, blas, faer::Mat, reference};
//!
//! let queue = Device::best()?.queue()?;
//! let a = Batch::<f32>::from_slice(&queue, [1, 2, 2], Order::RowMajor, &[0.1, 0.2, 0.3, 0.4])?;
//! let mut c = Batch::<f32>::zeros(&queue, [1, 2, 2], Order::RowMajor)?;
//! blas::gemm(&queue, 1.0, &a, a.t(), 0.0, &mut c)?;
//!
//! let a = &reference::read::<f64, _>(&queue, &a)?[0];
//! let mut expected = Mat::zeros(2, 2);
//! reference::gemm(1.0, a.as_ref(), a.transpose(), 0.0, expected.as_mut())?;
//! assert!((&reference::read::<f64, _>(&queue, &c)?[0] - &expected).norm_max() < 1e-7);
//! # Ok::<(), manymat::Error>(())
//! ```

pub(crate) mod batch;
mod elements;
mod elementwise;
pub(crate) mod fused;
pub(crate) mod lapack;
pub(crate) mod level3;
pub(crate) mod ops;
#[cfg(test)]
mod tests;

pub use elementwise::{axpby, dot, norm};
use faer::Mat;
pub use level3::{gemm, hemm, her2k, herk, symm, syr2k, syrk, trmm};

use crate::view::with_float;
use crate::{Device, Error, Float, Numeric, Queue, Result, View, c64};

/// The types that the reference computes in: `f64` and [`c64`].
pub trait Wide: Float + faer::traits::ComplexField<Real = f64> {}

impl Wide for f64 {}
impl Wide for c64 {}

/// A handle to the host device on which every routine runs its reference: plain loops in double precision, whose
/// results are rounded once. It is slow, and is meant for checking other devices. It accepts the host's buffers.
///
/// ```
/// use manymat::{Batch, Order, Uplo, lapack, reference};
///
/// let queue = reference::device()?.queue()?;
/// let mut a = Batch::<f32>::from_slice(&queue, [1, 1, 1], Order::RowMajor, &[2.0])?;
/// lapack::potrf(&queue, Uplo::Lower, &mut a)?.check(&queue)?;
/// assert_eq!(a.to_vec(&queue, Order::RowMajor)?, [std::f32::consts::SQRT_2]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn device() -> Result<Device> {
    Ok(Device::open("host")?.running_the_reference())
}

/// Downloads the matrices of `view` and widens them to double precision. `W` must be complex if they are.
pub fn read<'a, W: Wide, T: Numeric>(
    queue: &Queue,
    view: impl Into<View<'a, T>>,
) -> Result<Vec<Mat<W>>> {
    let view = view.into().erase();
    Error::check_float("view", view.dtype())?;
    if view.dtype().is_complex() && !W::DTYPE.is_complex() {
        return Err(Error::Type { operand: "view", found: view.dtype(), other: W::DTYPE });
    }
    with_float!(view.dtype(), Stored => {
        let widen = |matrix: Mat<Stored>| {
            Mat::from_fn(view.rows(), view.cols(), |row, col| W::from_c64(matrix[(row, col)].to_c64()))
        };
        Ok(view.typed::<Stored>()?.to_faer(queue)?.into_iter().map(widen).collect())
    })
}

/// Scales by α or β as BLAS does: a zero factor ignores even a NaN, and a real factor scales each part separately.
pub(crate) fn scaled(factor: c64, value: c64) -> c64 {
    match factor {
        c64 { re: 0.0, im: 0.0 } => c64::ZERO,
        c64 { re, im: 0.0 } => value * re,
        _ => value * factor,
    }
}
