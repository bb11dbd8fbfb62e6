//! Each product's public description, and `run` on its plan.

use std::marker::PhantomData;

use super::checked::{Checked, erased};
use super::sample::{Outline, sample_of};
use crate::plan::blas::Product;
use crate::plan::{Described, description_methods};
use crate::problem::blas::{Level3, Symmetry};
use crate::tuning::{Report, Search};
use crate::{Any, Diag, Float, Numeric, Plan, Queue, Result, Side, Uplo, View, ViewMut, c64};

/// What a product's plan and its tuning need to know of its description.
#[derive(Clone, Debug)]
pub(super) struct Planned {
    pub(super) routine: Level3,
    pub(super) outlines: [Outline; 3],
    product: Result<Product>,
}

impl Planned {
    pub(super) fn new(routine: Level3, views: &[View<'_, Any>; 3]) -> Self {
        let product = Checked::new(routine, views).map(|checked| checked.product_for_plan());
        Self { routine, outlines: views.each_ref().map(Outline::of), product }
    }

    pub(super) fn product(&self) -> Result<&Product> {
        self.product.as_ref().map_err(Clone::clone)
    }

    fn described(&self) -> Described {
        Described::new(self.product.clone(), self.product().map_or(0, Product::usual_count))
    }

    fn run<D>(
        &self,
        plan: &Plan<D>,
        queue: &Queue,
        scalars: [c64; 2],
        views: &[View<'_, Any>; 3],
    ) -> Result<()> {
        let (product, given) = (self.product()?, Checked::new(self.routine, views)?);
        product.check_runs(given.product, given.count(), self.routine.operand_names())?;
        given.with_call(product, scalars, |call| plan.run_call(queue, call))
    }
}

/// Declares a description, and `run` on its plan. `views` are A, B and C, from the named operands.
macro_rules! description {
    (
        $Name:ident<T $(, $O:ident)?> of $function:ident($($option:ident: $Option:ty),*) is $routine:expr;
        run(alpha: $Alpha:ident, $($input:ident),+; $output:ident: $Output:ident $(, $beta:ident: $Beta:ident)?)
        views($($view:ident),+)
    ) => {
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
                let planned = Planned::new($routine, &erased($($view),+));
                Self { described: planned.described(), planned, elements: PhantomData }
            }

            description_methods!(planned, elements);

            /// Verifies and times its implementations on `queue`'s device, and saves the winner for
            /// later one-line calls and plans: see [`tuning`](crate::tuning).
            ///
            /// It blocks, and works on operands of its own. A policy or a path narrows the search.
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
                self.description().planned.run(self, queue, [alpha.to_c64(), beta], &erased($($view),+))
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
