use std::borrow::Cow;

use ndarray::{ArrayD, ArrayRef, Dimension};

use crate::view::zeroed_vec;
use crate::{Batch, Element, Error, Order, Queue, Result, View, ViewMut};

fn row_major<T: Element, D: Dimension>(array: &ArrayRef<T, D>) -> Result<Cow<'_, [T]>> {
    if let Some(values) = array.as_slice() {
        return Ok(values.into());
    }
    let mut values = zeroed_vec(array.len())?;
    values.iter_mut().zip(array).for_each(|(slot, element)| *slot = *element);
    Ok(values.into())
}

impl<T: Element> Batch<T> {
    /// Uploads an array, whose last two axes are rows and columns, to a new row-major batch.
    ///
    /// ```
    /// # use manymat::{Batch, Device};
    /// # let queue = Device::best()?.queue()?;
    /// let batch = Batch::from_ndarray(&queue, &ndarray::array![[[1.0f32, 2.0]], [[3.0, 4.0]]])?;
    /// assert_eq!(batch.t().to_ndarray(&queue)?.shape(), [2, 2, 1]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn from_ndarray<D: Dimension>(queue: &Queue, array: &ArrayRef<T, D>) -> Result<Self> {
        Self::from_slice(queue, array.shape(), Order::RowMajor, &row_major(array)?)
    }
}

impl<T: Element> View<'_, T> {
    /// Waits for the elements, and downloads them to an array of the same shape.
    pub fn to_ndarray(&self, queue: &Queue) -> Result<ArrayD<T>> {
        ArrayD::from_shape_vec(self.layout().shape(), self.to_vec(queue, Order::RowMajor)?)
            .map_err(|error| Error::layout(error.to_string()))
    }
}

impl<T: Element> ViewMut<'_, T> {
    /// Overwrites all elements with those of an array of the same shape.
    pub fn write_ndarray<D: Dimension>(
        &mut self,
        queue: &Queue,
        array: &ArrayRef<T, D>,
    ) -> Result<()> {
        let shape = self.view().layout().shape();
        if array.shape() != shape {
            let requirement = format!("the view has shape {shape:?}");
            return Err(Error::shape("array", array.shape(), requirement));
        }
        self.write(queue, Order::RowMajor, &row_major(array)?)
    }
}
