//! Transfers between tensors and slices, in row-major order.

use crate::view::{MAX_BATCH_AXES, Tensor, zeroed_vec};
use crate::{Any, Element, Error, Order, Queue, Result, TensorMut, TensorView, blas, ops};

fn copy(queue: &Queue, from: TensorView<'_, Any>, mut to: TensorMut<'_, Any>) -> Result<()> {
    let queue = &queue.unintercepted();
    if !from.dtype().is_complex() {
        return ops::eltwise(from).run_into(queue, to);
    }
    if from.strided.rank() <= MAX_BATCH_AXES + 2 {
        return blas::copy(queue, from.matrices()?, to.matrices()?);
    }
    // Only `blas::copy` supports complex types, and it takes at most six axes, so loop over the leading ones.
    (0..from.shape()[0])
        .try_for_each(|index| copy(queue, from.select(0, index)?, to.view_mut().select(0, index)?))
}

impl<T: Element> TensorView<'_, T> {
    /// Downloads all elements to `values`, in row-major order. It blocks until they have arrived.
    pub fn read(&self, queue: &Queue, values: &mut [T]) -> Result<()> {
        Error::check_length("values", values.len(), self.len())?;
        if let Ok(column) = self.reshape([self.len(), 1]) {
            return column.matrices()?.read(queue, Order::RowMajor, values);
        }
        let mut staging = Tensor::<T>::allocate(queue, T::DTYPE, &self.shape())?;
        copy(queue, self.erase(), staging.view_mut().erase())?;
        staging.view().read(queue, values)
    }

    /// Downloads all elements to a new vector, in row-major order. It blocks until they have arrived.
    pub fn to_vec(&self, queue: &Queue) -> Result<Vec<T>> {
        let mut values = zeroed_vec(self.len())?;
        self.read(queue, &mut values)?;
        Ok(values)
    }
}

impl<T: Element> TensorMut<'_, T> {
    /// Overwrites all elements with `values`, in row-major order. It blocks until the upload has finished.
    pub fn write(&mut self, queue: &Queue, values: &[T]) -> Result<()> {
        Error::check_length("values", values.len(), self.view().len())?;
        if let Ok(column) = self.view_mut().reshape([values.len(), 1]) {
            return column.matrices()?.write(queue, Order::RowMajor, values);
        }
        let staging = Tensor::from_slice(queue, self.view().shape(), values)?;
        copy(queue, staging.view().erase(), self.view_mut().erase())
    }
}

impl<T: Element> Tensor<T> {
    /// Downloads all elements to a new vector, in row-major order. It blocks until they have arrived.
    pub fn to_vec(&self, queue: &Queue) -> Result<Vec<T>> {
        self.view().to_vec(queue)
    }
}
