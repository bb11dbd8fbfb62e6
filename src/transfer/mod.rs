//! Transfers between views and host memory.
//!
//! A view that is not contiguous in the requested order is copied through a staging buffer on the device.

mod faer;
#[cfg(feature = "ndarray")]
mod ndarray;
mod pinned;
mod tensor;

pub use pinned::Pinned;

use crate::view::{Axis, zeroed_vec};
use crate::{Any, Batch, Element, Error, Order, Queue, Result, View, ViewMut, blas, ops};

type Memory = manymat_device::Buffer;

/// The view's byte offset, if it is contiguous in `order` and not conjugated, so that it needs no staging.
fn contiguous_offset(view: &View<'_, Any>, order: Order) -> Option<usize> {
    if view.layout().is_empty() {
        return Some(0);
    }
    let is_contiguous = matches!(view.walk(order)[..], [] | [Axis { strides: [1], .. }]);
    (is_contiguous && !view.is_conjugated()).then(|| view.offset() * view.dtype().size())
}

fn copy(queue: &Queue, from: View<'_, Any>, to: ViewMut<'_, Any>) -> Result<()> {
    let queue = &queue.unintercepted();
    if from.dtype().is_integer() {
        ops::eltwise(from.tensor()?).run_into(queue, to.tensor()?)
    } else {
        blas::copy(queue, from, to)
    }
}

fn staging_for(queue: &Queue, view: &View<'_, Any>, order: Order) -> Result<Batch<Any>> {
    Batch::allocate(queue, view.dtype(), &view.layout().shape(), order)
}

/// Calls `download` with a buffer and a byte offset at which the view's `len` values are contiguous in `order`.
fn download_with(
    queue: &Queue,
    view: View<'_, Any>,
    (order, len): (Order, usize),
    download: impl FnOnce(&Memory, usize) -> manymat_device::Result<()>,
) -> Result<()> {
    Error::check_length("values", len, view.layout().len())?;
    queue.check_operand("the view", &view)?;
    if let Some(start) = contiguous_offset(&view, order) {
        return Ok(download(view.memory(), start)?);
    }
    let mut staging = staging_for(queue, &view, order)?;
    copy(queue, view, staging.view_mut())?;
    Ok(download(staging.buffer().memory(), 0)?)
}

/// Calls `upload` to write `len` contiguous values in `order`, to `to` directly or through a staging buffer.
fn upload_with(
    queue: &Queue,
    to: ViewMut<'_, Any>,
    (order, len): (Order, usize),
    upload: impl FnOnce(&Memory, usize) -> manymat_device::Result<()>,
) -> Result<()> {
    let view = to.view();
    Error::check_length("values", len, view.layout().len())?;
    queue.check_operand("the view", &view)?;
    if let Some(start) = contiguous_offset(&view, order) {
        return Ok(upload(view.memory(), start)?);
    }
    let staging = staging_for(queue, &view, order)?;
    upload(staging.buffer().memory(), 0)?;
    copy(queue, staging.view(), to)
}

impl<T: Element> View<'_, T> {
    /// Downloads all elements to `values`, in `order`. It blocks until they have arrived.
    pub fn read(&self, queue: &Queue, order: Order, values: &mut [T]) -> Result<()> {
        download_with(queue, self.erase(), (order, values.len()), |memory, start| {
            queue.raw.download(memory, start, bytemuck::cast_slice_mut(values))
        })
    }

    /// Downloads all elements to a new vector, in `order`. It blocks until they have arrived.
    pub fn to_vec(&self, queue: &Queue, order: Order) -> Result<Vec<T>> {
        let mut values = zeroed_vec(self.layout().len())?;
        self.read(queue, order, &mut values)?;
        Ok(values)
    }
}

impl<T: Element> ViewMut<'_, T> {
    /// Overwrites all elements with `values`, in `order`. It blocks until the upload has finished.
    pub fn write(&mut self, queue: &Queue, order: Order, values: &[T]) -> Result<()> {
        upload_with(queue, self.view_mut().erase(), (order, values.len()), |memory, start| {
            queue.raw.upload(bytemuck::cast_slice(values), memory, start)
        })
    }
}

impl<T: Element> Batch<T> {
    /// Downloads all elements to a new vector, in `order`. It blocks until they have arrived.
    pub fn to_vec(&self, queue: &Queue, order: Order) -> Result<Vec<T>> {
        self.view().to_vec(queue, order)
    }
}
