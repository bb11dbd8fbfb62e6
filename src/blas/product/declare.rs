//! Each product's public description.

use std::marker::PhantomData;

use super::checked::erased;
use super::description::Description;
use crate::blas::Plan;
use crate::plan::request_methods;
use crate::problem::blas::{Level3, Symmetry};
use crate::tuning::{Report, Search};
use crate::{
    Diag, Float, Implementation, Numeric, Policy, Queue, Result, Side, Uplo, View, ViewMut, c64,
};

/// Declares a description, and `run` on its plan. `views` are A, B and C, from the named operands.
macro_rules! description {
    (
        $Name:ident<T $(, $O:ident)?> of $function:ident($($option:ident: $Option:ty),*) is $routine:expr;
        run(alpha: $Alpha:ident, $($input:ident),+; $output:ident: $Output:ident $(, $beta:ident: $Beta:ident)?)
        views($($view:ident),+)
    ) => {
        #[doc = concat!("A call of [`", stringify!($function), "`](crate::blas::", stringify!($function), "), described ahead so that it can be made into a [`Plan`].")]
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $Name<T $(, $O = T)?> {
            description: Description,
            elements: PhantomData<fn(T) -> $Output>,
        }

        impl<T: Numeric $(, $O: Numeric<Scalar = T::Scalar>)?> $Name<T $(, $O)?> {
            /// Takes the layout of these operands. If they do not fit together, planning says so.
            pub fn new<'a>(
                $($option: $Option,)*
                $($input: impl Into<View<'a, T>>,)+
                $output: impl Into<View<'a, $Output>>,
            ) -> Self {
                let ($($input,)+ $output) = ($($input.into(),)+ $output.into());
                Self { description: Description::new($routine, &erased($($view),+)), elements: PhantomData }
            }

            /// Restricts the choice of path.
            pub fn policy(mut self, policy: Policy) -> Self {
                self.description.request.policy = policy;
                self
            }

            request_methods!(description.request);

            /// The ways to run it on `queue`'s device that the policy and path allow, best first
            /// as far as can be told without tuning. The list may differ between releases.
            pub fn implementations(&self, queue: &Queue) -> Result<Vec<Implementation>> {
                self.description.implementations(queue)
            }

            /// Verifies and times its implementations on `queue`'s device, and saves the winner for
            /// later one-line calls and plans: see [`tuning`](crate::tuning).
            ///
            /// It blocks, and works on operands of its own. A policy or path narrows the search.
            pub fn tune(&self, queue: &Queue, search: Search<'_>) -> Result<Report> {
                self.description.tune(queue, search)
            }

            /// Compiles it for `queue`'s device, or finds it in that device's caches.
            pub fn plan(&self, queue: &Queue) -> Result<Plan<Self>> {
                self.description.plan(queue)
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
                self.run_product(queue, [alpha.to_c64(), beta], &erased($($view),+))
            }
        }
    };
}

description! {
    Gemm<T, O> of gemm() is Level3::Gemm;
    run(alpha: Scalar, a, b; c: O, beta: Scalar) views(a, b, c)
}
description! {
    Gemv<T, O> of gemv() is Level3::Gemv;
    run(alpha: Scalar, a, x; y: O, beta: Scalar) views(a, x, y)
}
description! {
    Symm<T, O> of symm(side: Side, uplo: Uplo) is Level3::Symm(Symmetry::Symmetric, side, uplo);
    run(alpha: Scalar, a, b; c: O, beta: Scalar) views(a, b, c)
}
description! {
    Hemm<T, O> of hemm(side: Side, uplo: Uplo) is Level3::Symm(Symmetry::Hermitian, side, uplo);
    run(alpha: Scalar, a, b; c: O, beta: Scalar) views(a, b, c)
}
description! {
    Trmm<T> of trmm(side: Side, uplo: Uplo, diag: Diag) is Level3::TrmmInPlace(side, uplo, diag);
    run(alpha: Scalar, a; b: T) views(a, b, b)
}
description! {
    TrmmInto<T, O> of trmm_into(side: Side, uplo: Uplo, diag: Diag) is Level3::Trmm(side, uplo, diag);
    run(alpha: Scalar, a, b; c: O) views(a, b, c)
}
description! {
    Syrk<T, O> of syrk(uplo: Uplo) is Level3::RankK(Symmetry::Symmetric, uplo);
    run(alpha: Scalar, a; c: O, beta: Scalar) views(a, a, c)
}
description! {
    Herk<T, O> of herk(uplo: Uplo) is Level3::RankK(Symmetry::Hermitian, uplo);
    run(alpha: Real, a; c: O, beta: Real) views(a, a, c)
}
description! {
    Syr2k<T, O> of syr2k(uplo: Uplo) is Level3::Rank2k(Symmetry::Symmetric, uplo);
    run(alpha: Scalar, a, b; c: O, beta: Scalar) views(a, b, c)
}
description! {
    Her2k<T, O> of her2k(uplo: Uplo) is Level3::Rank2k(Symmetry::Hermitian, uplo);
    run(alpha: Scalar, a, b; c: O, beta: Real) views(a, b, c)
}
