//! Checking a product's views, and running it.

use std::convert::identity;

use crate::plan::blas::{Call, Prepared, Product};
use crate::problem::blas::Level3;
use crate::reference::host;
use crate::view::Axes;
use crate::{Any, DType, Error, Queue, Result, Specialize, View, c64};

/// A routine on views whose shapes and types fit together.
pub(super) struct Checked<'a> {
    routine: Level3,
    /// A, B and C.
    views: &'a [View<'a, Any>; 3],
    batch: Axes<3>,
    depth: usize,
    pub(super) product: Product,
    pub(super) call: Call<'a>,
}

impl<'a> Checked<'a> {
    pub(super) fn new(routine: Level3, views: &'a [View<'a, Any>; 3]) -> Result<Self> {
        let (names, [a, b, c]) = (routine.operand_names(), views.each_ref().map(View::dtype));
        Error::check_float(names[0], a)?;
        Error::check_type(names[1], b, a, identity)?;
        Error::check_type(names[2], c, a, DType::scalar)?;
        let depth = routine.depth(views.each_ref().map(View::matrix_shape))?;
        let batch = View::broadcast(names, views.each_ref(), 2)?;
        let (product, call) = Product::new(routine, views.each_ref(), &batch);
        Ok(Self { routine, views, batch, depth, product, call })
    }

    /// The product for any length of the first batch axis, which would drop out at length one.
    pub(super) fn product_for_plan(&self) -> Product {
        let mut batch = self.batch.clone();
        if let Some(first) = batch.last_mut() {
            first.len = 0;
        }
        Product::new(self.routine, self.views.each_ref(), &batch).0.usually(self.call.count)
    }

    /// α and β as the kernel is to see them, or `None` if C stays as it is.
    pub(super) fn check(&self, queue: &Queue, [alpha, beta]: [c64; 2]) -> Result<Option<[c64; 2]>> {
        let mut operands = self.routine.operand_names().into_iter().zip(self.views);
        operands.try_for_each(|(name, view)| queue.check_operand(name, view))?;
        let number = self.views[2].dtype().scalar();
        let (alpha, beta) =
            (number.scalar_from("alpha", alpha)?, number.scalar_from("beta", beta)?);
        // An empty sum is zero even when α is not finite.
        let alpha = if self.depth == 0 { c64::ZERO } else { alpha };
        let is_unchanged =
            self.views[2].layout().is_empty() || (alpha == c64::ZERO && beta == c64::ONE);
        Ok((!is_unchanged).then_some([alpha, beta]))
    }

    /// Runs the checked call through `prepared`, which was made for `product`.
    pub(super) fn run(
        &self,
        queue: &Queue,
        product: &Product,
        prepared: &Prepared,
        scalars: [c64; 2],
        workspace: Option<&manymat_device::Buffer>,
    ) -> Result<()> {
        match &prepared.kernel {
            Some(kernel) => kernel.launch(queue, product, &self.call, scalars, workspace),
            None => host::level3(self.routine, scalars, self.views.each_ref(), &self.batch),
        }
    }
}

/// A one-line call.
pub(in crate::blas) fn call(
    queue: &Queue,
    routine: Level3,
    scalars: [c64; 2],
    views: &[View<'_, Any>; 3],
) -> Result<()> {
    let checked = Checked::new(routine, views)?;
    let Some(scalars) = checked.check(queue, scalars)? else { return Ok(()) };
    let (device, product) = (queue.device(), &checked.product);
    let request = queue.request_for(product.bytes(checked.call.count), product.terms());
    // To tune a small problem is to ask for its own kernel, which only `Never` forbids.
    let prepared = match queue.specialize {
        Specialize::Never => &product.prepare(device, request)?,
        _ => &device.winners.choose(product, device, request)?.prepared,
    };
    checked.run(queue, product, prepared, scalars, None)
}

/// A, B and C without their types.
pub(in crate::blas) fn erased<'a, T, O>(
    a: impl Into<View<'a, T>>,
    b: impl Into<View<'a, T>>,
    c: impl Into<View<'a, O>>,
) -> [View<'a, Any>; 3] {
    [a.into().erase(), b.into().erase(), c.into().erase()]
}
