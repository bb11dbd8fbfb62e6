//! Moving a view's elements to and from the host.
//!
//! A view that is not one run of memory in the order asked for goes through a temporary on the device.

mod faer;
#[cfg(feature = "ndarray")]
mod ndarray;
mod pinned;
mod tensor;

pub use pinned::Pinned;

use crate::view::zeroed_vec;
use crate::{Any, Batch, Element, Error, Order, Queue, Result, View, ViewMut, blas, ops};

type Memory = manymat_device::Buffer;

/// The byte at which the view starts, if its memory holds just its values in `order`.
fn run_start(view: &View<'_, Any>, order: Order) -> Option<usize> {
    if view.layout().is_empty() {
        return Some(0);
    }
    let is_run =
        view.walk(order).iter().all(|axis| axis.stride() == 1) && view.walk(order).len() <= 1;
    (is_run && !view.is_conjugated()).then(|| view.offset() * view.dtype().size())
}

fn copy(queue: &Queue, from: View<'_, Any>, to: ViewMut<'_, Any>) -> Result<()> {
    if from.dtype().is_integer() {
        ops::eltwise(from.tensor()?).run_into(queue, to.tensor()?)
    } else {
        blas::copy(queue, from, to)
    }
}

fn staging_for(queue: &Queue, view: &View<'_, Any>, order: Order) -> Result<Batch<Any>> {
    Batch::allocate(queue, view.dtype(), &view.layout().shape(), order)
}

/// Gives `download` the memory, and the byte in it, from which `view`'s `len` values run in `order`.
fn read_run(
    queue: &Queue,
    view: View<'_, Any>,
    (order, len): (Order, usize),
    download: impl FnOnce(&Memory, usize) -> manymat_device::Result<()>,
) -> Result<()> {
    Error::check_length("values", len, view.layout().len())?;
    queue.check_operand("the view", &view)?;
    if let Some(start) = run_start(&view, order) {
        return Ok(download(view.memory(), start)?);
    }
    let mut staging = staging_for(queue, &view, order)?;
    copy(queue, view, staging.view_mut())?;
    Ok(download(staging.buffer().memory(), 0)?)
}

/// Has `upload` write a run of `len` values in `order` to some memory, and sees them into `to`.
fn write_run(
    queue: &Queue,
    to: ViewMut<'_, Any>,
    (order, len): (Order, usize),
    upload: impl FnOnce(&Memory, usize) -> manymat_device::Result<()>,
) -> Result<()> {
    let view = to.view();
    Error::check_length("values", len, view.layout().len())?;
    queue.check_operand("the view", &view)?;
    if let Some(start) = run_start(&view, order) {
        return Ok(upload(view.memory(), start)?);
    }
    let staging = staging_for(queue, &view, order)?;
    upload(staging.buffer().memory(), 0)?;
    copy(queue, staging.view(), to)
}

impl<T: Element> View<'_, T> {
    /// Copies all elements to `values`, in `order`, and waits for them.
    pub fn read(&self, queue: &Queue, order: Order, values: &mut [T]) -> Result<()> {
        read_run(queue, self.erase(), (order, values.len()), |memory, start| {
            queue.raw.download(memory, start, bytemuck::cast_slice_mut(values))
        })
    }

    /// All elements, in `order`. It waits for them.
    pub fn to_vec(&self, queue: &Queue, order: Order) -> Result<Vec<T>> {
        let mut values = zeroed_vec(self.layout().len())?;
        self.read(queue, order, &mut values)?;
        Ok(values)
    }
}

impl<T: Element> ViewMut<'_, T> {
    /// Sets all elements from `values`, in `order`, and waits until the device has taken them.
    pub fn write(&mut self, queue: &Queue, order: Order, values: &[T]) -> Result<()> {
        write_run(queue, self.view_mut().erase(), (order, values.len()), |memory, start| {
            queue.raw.upload(bytemuck::cast_slice(values), memory, start)
        })
    }
}

impl<T: Element> Batch<T> {
    /// All elements, in `order`. It waits for them.
    pub fn to_vec(&self, queue: &Queue, order: Order) -> Result<Vec<T>> {
        self.view().to_vec(queue, order)
    }
}
