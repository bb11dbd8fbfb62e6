//! The products. Each is declared once, which gives its one-line call, its description and `run` on its plan.

use std::marker::PhantomData;

use super::checked::{Checked, Planned};
use super::sample::sample_of;
use crate::plan::{Described, description_methods};
use crate::problem::blas::{Level3, Symmetry};
use crate::tuning::{Report, Search};
use crate::{Diag, Float, Numeric, Plan, Queue, Result, Side, Uplo, View, ViewMut, c64};

/// Declares a product: its function, its description, and `run` on that description's plan. The function takes the
/// options and then the operands. `on` says which operands are the routine's A, B and C.
macro_rules! product {
    (
        $(#[$doc:meta])*
        $function:ident($($option:ident: $Option:ty),*)
        (alpha: $Alpha:ident, $($input:ident),+; $output:ident: $Output:ident $(, $beta:ident: $Beta:ident)?),
        described by $Name:ident<T $(, $O:ident)?> = $routine:expr, on ($($view:ident),+)
    ) => {
        $(#[$doc])*
        // BLAS fixes these parameters.
        #[allow(clippy::too_many_arguments)]
        pub fn $function<'a, T: Numeric $(, $O: Numeric<Scalar = T::Scalar>)?>(
            queue: &Queue,
            $($option: $Option,)*
            alpha: T::$Alpha,
            $($input: impl Into<View<'a, T>>,)+
            $($beta: T::$Beta,)?
            $output: impl Into<ViewMut<'a, $Output>>,
        ) -> Result<()> {
            let ($($input,)+ $output) = ($($input.into(),)+ View::from($output.into()));
            let beta = c64::ZERO $(+ $beta.to_c64())?;
            Checked::new($routine, &[$($view.erase()),+])?.call(queue, [alpha.to_c64(), beta])
        }

        #[doc = concat!("A call of [`", stringify!($function), "`](crate::blas::", stringify!($function), ") that is described ahead of time, to be made into a [`Plan`].")]
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $Name<T $(, $O = T)?> {
            described: Described,
            planned: Planned,
            elements: PhantomData<fn(T) -> $Output>,
        }

        impl<T: Numeric $(, $O: Numeric<Scalar = T::Scalar>)?> $Name<T $(, $O)?> {
            /// Takes the layout of these operands. If they do not fit together, planning reports that.
            pub fn new<'a>(
                $($option: $Option,)*
                $($input: impl Into<View<'a, T>>,)+
                $output: impl Into<View<'a, $Output>>,
            ) -> Self {
                let ($($input,)+ $output) = ($($input.into(),)+ $output.into());
                let planned = Planned::new($routine, &[$($view.erase()),+]);
                Self { described: planned.described(), planned, elements: PhantomData }
            }

            description_methods!(planned, elements);

            /// Verifies and times its implementations on `queue`'s device, and saves the winner for
            /// later one-line calls and plans: see [`tuning`](crate::tuning).
            ///
            /// It blocks until it is done, and allocates its own operands. A policy or a path narrows the search.
            pub fn tune(&self, queue: &Queue, mut search: Search<'_>) -> Result<Report> {
                sample_of(&self.planned)?.tune(queue, queue.asking(self.described.request), &mut search)
            }
        }

        impl<T: Numeric $(, $O: Numeric<Scalar = T::Scalar>)?> Plan<$Name<T $(, $O)?>> {
            #[doc = concat!("Enqueues [`", stringify!($function), "`](crate::blas::", stringify!($function), ") with the options that were described.")]
            pub fn run<'a>(
                &self,
                queue: &Queue,
                alpha: T::$Alpha,
                $($input: impl Into<View<'a, T>>,)+
                $($beta: T::$Beta,)?
                $output: impl Into<ViewMut<'a, $Output>>,
            ) -> Result<()> {
                let ($($input,)+ $output) = ($($input.into(),)+ View::from($output.into()));
                let beta = c64::ZERO $(+ $beta.to_c64())?;
                self.description().planned.run(self, queue, [alpha.to_c64(), beta], &[$($view.erase()),+])
            }
        }
    };
}

product! {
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
    gemm()(alpha: Scalar, a, b; c: O, beta: Scalar), described by Gemm<T, O>
    = Level3::Gemm, on (a, b, c)
}

product! {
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
    gemv()(alpha: Scalar, a, x; y: O, beta: Scalar), described by Gemv<T, O>
    = Level3::Gemv, on (a, x, y)
}

product! {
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
    symm(side: Side, uplo: Uplo)(alpha: Scalar, a, b; c: O, beta: Scalar), described by Symm<T, O>
    = Level3::Symm(Symmetry::Symmetric, side, uplo), on (a, b, c)
}

product! {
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
    hemm(side: Side, uplo: Uplo)(alpha: Scalar, a, b; c: O, beta: Scalar), described by Hemm<T, O>
    = Level3::Symm(Symmetry::Hermitian, side, uplo), on (a, b, c)
}

product! {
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
    trmm(side: Side, uplo: Uplo, diag: Diag)(alpha: Scalar, a; b: T), described by Trmm<T>
    = Level3::TrmmInPlace(side, uplo, diag), on (a, b, b)
}

product! {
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
    trmm_into(side: Side, uplo: Uplo, diag: Diag)(alpha: Scalar, a, b; c: O), described by TrmmInto<T, O>
    = Level3::Trmm(side, uplo, diag), on (a, b, c)
}

product! {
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
    syrk(uplo: Uplo)(alpha: Scalar, a; c: O, beta: Scalar), described by Syrk<T, O>
    = Level3::RankK(Symmetry::Symmetric, uplo), on (a, a, c)
}

product! {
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
    herk(uplo: Uplo)(alpha: Real, a; c: O, beta: Real), described by Herk<T, O>
    = Level3::RankK(Symmetry::Hermitian, uplo), on (a, a, c)
}

product! {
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
    syr2k(uplo: Uplo)(alpha: Scalar, a, b; c: O, beta: Scalar), described by Syr2k<T, O>
    = Level3::Rank2k(Symmetry::Symmetric, uplo), on (a, b, c)
}

product! {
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
    her2k(uplo: Uplo)(alpha: Scalar, a, b; c: O, beta: Real), described by Her2k<T, O>
    = Level3::Rank2k(Symmetry::Hermitian, uplo), on (a, b, c)
}
