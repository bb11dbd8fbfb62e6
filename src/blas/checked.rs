//! Checking the views of a product, and making its problem and its call from them.

use std::convert::identity;

use crate::plan::Problem;
use crate::plan::blas::Product;
use crate::problem::blas::Level3;
use crate::problem::call::{Call, Operand};
use crate::problem::ops::Scalar;
use crate::view::{Axes, Axis};
use crate::{Any, DType, Error, Queue, Result, View, c64};

/// A routine on views whose shapes and types fit together.
pub(super) struct Checked<'a> {
    routine: Level3,
    /// A, B and C.
    views: &'a [View<'a, Any>; 3],
    batch: Axes<3>,
    /// The number of terms of each sum.
    depth: usize,
    pub(super) product: Product,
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

    pub(super) fn count(&self) -> usize {
        Axis::count(&self.batch)
    }

    /// The product for any length of the first batch axis. At length one, that axis would otherwise drop out.
    pub(super) fn product_for_plan(&self) -> Product {
        let mut batch = self.batch.clone();
        if let Some(first) = batch.last_mut() {
            first.len = 0;
        }
        Product::new(self.routine, self.views.each_ref(), &batch).usually(self.count())
    }

    /// Gives `run` the call for a schedule of `product`. It has no items if C is to stay as it is.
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
        run(Call {
            operands: &operands,
            scalars: &[alpha, beta].map(Scalar::complex),
            batch: &[count],
        })
    }
}

/// A one-line call.
pub(super) fn call(
    queue: &Queue,
    routine: Level3,
    scalars: [c64; 2],
    views: &[View<'_, Any>; 3],
) -> Result<()> {
    let checked = Checked::new(routine, views)?;
    let product = &checked.product;
    let request = queue.forced(queue.request_for(product.bytes(checked.count()), product.terms()));
    checked.with_call(product, scalars, |call| Problem::from(*product).call(queue, request, call))
}

/// A, B and C without their types.
pub(super) fn erased<'a, T, O>(
    a: impl Into<View<'a, T>>,
    b: impl Into<View<'a, T>>,
    c: impl Into<View<'a, O>>,
) -> [View<'a, Any>; 3] {
    [a.into().erase(), b.into().erase(), c.into().erase()]
}
