//! The level-3 routines on ragged batches.

// BLAS fixes these parameters.
#![allow(clippy::too_many_arguments)]

use super::call::products;
use super::{Indices, View, ViewMut};
use crate::problem::blas::{Level3, Symmetry};
use crate::{Any, Diag, Field, Float, Queue, Result, Side, Uplo, c64};

fn erased<'a, T>(
    a: impl Into<View<'a, T>>,
    b: impl Into<View<'a, T>>,
    c: impl Into<ViewMut<'a, T>>,
) -> [View<'a, Any>; 3] {
    [a.into(), b.into(), c.into().0].map(View::erase)
}

/// C = α·A·B + β·C.
pub fn gemm<'a, T: Field>(
    queue: &Queue,
    alpha: T::Scalar,
    a: impl Into<View<'a, T>>,
    b: impl Into<View<'a, T>>,
    beta: T::Scalar,
    c: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    products(queue, Level3::Gemm, [alpha.to_c64(), beta.to_c64()], erased(a, b, c), None)
}

/// C = α·Σ A·B + β·C, where `indices` lists the products that are summed into each C. A C with no products is only
/// scaled by β. The order of each sum depends only on the list, the shapes and the device.
///
/// ```
/// # use manymat::ragged::{self, Batch, Indices, Shapes};
/// # use manymat::{Buffer, Device, Order::RowMajor};
/// # let queue = Device::best()?.queue()?;
/// let pair = Shapes::packed([[1, 1]; 2], RowMajor)?;
/// let a = Batch::from_buffer(Buffer::<f32>::from_slice(&queue, &[2., 3.])?, &pair)?;
/// let mut c = Batch::zeros(&queue, &pair)?;
/// let indices = Indices::new([2, 2, 2], [[0, 0, 1], [1, 1, 0], [0, 1, 1]])?;
/// ragged::gemm_indexed(&queue, &indices, 1.0, &a, &a, 0.0, &mut c)?;
/// assert_eq!(c.buffer().to_vec(&queue)?, [9., 10.]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub fn gemm_indexed<'a, T: Field>(
    queue: &Queue,
    indices: &Indices,
    alpha: T::Scalar,
    a: impl Into<View<'a, T>>,
    b: impl Into<View<'a, T>>,
    beta: T::Scalar,
    c: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    products(queue, Level3::Gemm, [alpha.to_c64(), beta.to_c64()], erased(a, b, c), Some(indices))
}

/// [`blas::trmm`](crate::blas::trmm), in place. It uses a temporary copy of B from the memory pool.
pub fn trmm<'a, T: Field>(
    queue: &Queue,
    side: Side,
    uplo: Uplo,
    diag: Diag,
    alpha: T::Scalar,
    a: impl Into<View<'a, T>>,
    b: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let (routine, b) = (Level3::TrmmInPlace(side, uplo, diag), b.into());
    products(queue, routine, [alpha.to_c64(), c64::ZERO], erased(a, b.0, b), None)
}

/// Declares the symmetric or the Hermitian routines. `$Part` is the type of the scalars that herk and her2k need real.
macro_rules! symmetric_routines {
    ($symmetry:expr, $symm:ident, $syrk:ident, $syr2k:ident, $Part:ident) => {
        #[doc = concat!("[`blas::", stringify!($symm), "`](crate::blas::", stringify!($symm), ").")]
        pub fn $symm<'a, T: Field>(
            queue: &Queue,
            side: Side,
            uplo: Uplo,
            alpha: T::Scalar,
            a: impl Into<View<'a, T>>,
            b: impl Into<View<'a, T>>,
            beta: T::Scalar,
            c: impl Into<ViewMut<'a, T>>,
        ) -> Result<()> {
            let routine = Level3::Symm($symmetry, side, uplo);
            products(queue, routine, [alpha.to_c64(), beta.to_c64()], erased(a, b, c), None)
        }

        #[doc = concat!("[`blas::", stringify!($syrk), "`](crate::blas::", stringify!($syrk), ").")]
        pub fn $syrk<'a, T: Field>(
            queue: &Queue,
            uplo: Uplo,
            alpha: T::$Part,
            a: impl Into<View<'a, T>>,
            beta: T::$Part,
            c: impl Into<ViewMut<'a, T>>,
        ) -> Result<()> {
            let (routine, a) = (Level3::RankK($symmetry, uplo), a.into());
            products(queue, routine, [alpha.to_c64(), beta.to_c64()], erased(a, a, c), None)
        }

        #[doc = concat!("[`blas::", stringify!($syr2k), "`](crate::blas::", stringify!($syr2k), ").")]
        pub fn $syr2k<'a, T: Field>(
            queue: &Queue,
            uplo: Uplo,
            alpha: T::Scalar,
            a: impl Into<View<'a, T>>,
            b: impl Into<View<'a, T>>,
            beta: T::$Part,
            c: impl Into<ViewMut<'a, T>>,
        ) -> Result<()> {
            let routine = Level3::Rank2k($symmetry, uplo);
            products(queue, routine, [alpha.to_c64(), beta.to_c64()], erased(a, b, c), None)
        }
    };
}

symmetric_routines!(Symmetry::Symmetric, symm, syrk, syr2k, Scalar);
symmetric_routines!(Symmetry::Hermitian, hemm, herk, her2k, Real);
