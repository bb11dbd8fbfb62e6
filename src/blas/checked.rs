//! Checking the views of a product, and making its problem and its call from them.

use std::convert::identity;

use super::sample::Outline;
use crate::plan::blas::Product;
use crate::plan::{Described, Problem};
use crate::problem::blas::Level3;
use crate::problem::call::{Call, Operand};
use crate::problem::ops::Scalar;
use crate::view::{Axes, Axis};
use crate::{Any, DType, Error, Plan, Queue, Result, View, c64};

/// A routine on views whose shapes and types fit together.
pub(super) struct Checked<'a> {
    routine: Level3,
    /// A, B and C.
    views: &'a [View<'a, Any>; 3],
    batch: Axes<3>,
    /// The number of terms of each sum.
    depth: usize,
    product: Product,
}

impl<'a> Checked<'a> {
    pub(super) fn new(routine: Level3, views: &'a [View<'a, Any>; 3]) -> Result<Self> {
        let (names, [a, b, c]) = (routine.operand_names(), views.each_ref().map(View::dtype));
        Error::check_float(names[0], a)?;
        Error::check_type(names[1], b, a, identity)?;
        Error::check_type(names[2], c, a, DType::scalar)?;
        let depth = routine.depth(views.each_ref().map(View::matrix_shape))?;
        let batch = View::broadcast(names, views.each_ref(), 2)?;
        let product = Product::new(routine, views.each_ref(), &batch);
        Ok(Self { routine, views, batch, depth, product })
    }

    fn count(&self) -> usize {
        Axis::count(&self.batch)
    }

    /// The product that a plan is made for, which runs with any length of the first batch axis. That length is set to
    /// zero here, since an axis of length one would be dropped.
    fn product_for_plan(&self) -> Product {
        let mut batch = self.batch.clone();
        if let Some(first) = batch.last_mut() {
            first.len = 0;
        }
        Product::new(self.routine, self.views.each_ref(), &batch).usually(self.count())
    }

    /// Passes `run` the call for a schedule of `product`. The call has no items if it would leave C unchanged.
    pub(super) fn with_call<R>(
        &self,
        product: &Product,
        [alpha, beta]: [c64; 2],
        run: impl FnOnce(Call<'_>) -> Result<R>,
    ) -> Result<R> {
        let (names, strides, c) =
            (self.routine.operand_names(), product.item_strides(), &self.views[2]);
        let operands = [0, 1, 2].map(|index| {
            let operand = Operand::of_view(names[index], &self.views[index]);
            operand.with_strides([strides[index]]).written_if(index == 2)
        });
        let number = c.dtype().scalar();
        let (alpha, beta) =
            (number.scalar_from("alpha", alpha)?, number.scalar_from("beta", beta)?);
        // An empty sum is zero even when α is not finite.
        let alpha = if self.depth == 0 { c64::ZERO } else { alpha };
        let is_unchanged = c.layout().is_empty() || (alpha == c64::ZERO && beta == c64::ONE);
        let count = if is_unchanged { 0 } else { self.count() };
        let scalars = &[alpha, beta].map(Scalar::complex);
        run(Call { operands: &operands, scalars, batch: &[count] })
    }

    /// Runs it as a one-line call.
    pub(super) fn call(&self, queue: &Queue, scalars: [c64; 2]) -> Result<()> {
        let (product, count) = (&self.product, self.count());
        let request = queue.request_for_matrices(product.bytes(count), product.terms(), |device| {
            product.suits_size_class(count, device)
        });
        self.with_call(product, scalars, |call| Problem::from(*product).call(queue, request, call))
    }
}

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

    pub(super) fn described(&self) -> Described {
        Described::new(self.product.clone(), self.product().map_or(0, Product::usual_count))
    }

    pub(super) fn run<D>(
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
