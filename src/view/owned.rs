use std::fmt;
use std::marker::PhantomData;

use super::writable::ViewMut;
use crate::{Any, DType, Element, Error, Layout, Order, Queue, Result, View};

/// A flat run of elements on a device, for `from_parts` to lay matrices or a tensor over.
///
/// Dropping it does not wait: its memory returns to the device's pool, and any work that still uses
/// it finishes before its next use.
pub struct Buffer<T> {
    memory: manymat_device::Buffer,
    dtype: DType,
    element: PhantomData<T>,
}

impl<T: Element> Buffer<T> {
    /// `len` zeros.
    pub fn zeros(queue: &Queue, len: usize) -> Result<Self> {
        Self::allocate(queue, T::DTYPE, len)?.zeroed(queue)
    }

    /// A copy of `values`.
    pub fn from_slice(queue: &Queue, values: &[T]) -> Result<Self> {
        let buffer = Self::allocate(queue, T::DTYPE, values.len())?;
        queue.raw.upload(bytemuck::cast_slice(values), &buffer.memory, 0)?;
        Ok(buffer)
    }

    /// The elements, once the work that writes them has finished.
    pub fn to_vec(&self, queue: &Queue) -> Result<Vec<T>> {
        let mut values = super::zeroed_vec(self.len())?;
        queue.raw.download(&self.memory, 0, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }
}

impl Buffer<Any> {
    /// `len` zeros of a type chosen at run time.
    pub fn zeros_of(queue: &Queue, dtype: DType, len: usize) -> Result<Self> {
        Self::allocate(queue, dtype, len)?.zeroed(queue)
    }

    /// The same buffer with its type restored, if that is `T`.
    pub fn typed<T: Element>(self) -> Result<Buffer<T>> {
        Error::check_type("buffer", self.dtype, T::DTYPE, std::convert::identity)?;
        Ok(self.cast())
    }

    /// As many whole elements as `memory` holds.
    pub(crate) fn over(memory: manymat_device::Buffer, dtype: DType) -> Self {
        Self { memory, dtype, element: PhantomData }
    }
}

impl<T> Buffer<T> {
    /// Memory of unspecified contents. `dtype` is that of `T`, unless that is [`Any`].
    pub(crate) fn allocate(queue: &Queue, dtype: DType, len: usize) -> Result<Self> {
        queue.device().check_supports(dtype)?;
        let memory = crate::runtime::workspace::allocate(queue, len.saturating_mul(dtype.size()))?;
        Ok(Self { memory, dtype, element: PhantomData })
    }

    pub(super) fn zeroed(self, queue: &Queue) -> Result<Self> {
        queue.raw.zero(&self.memory)?;
        Ok(self)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.memory.bytes() / self.dtype.size()
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The same buffer, with its type known only at run time.
    pub fn erase(self) -> Buffer<Any> {
        self.cast()
    }

    /// `U` is the buffer's type, or [`Any`].
    pub(super) fn cast<U>(self) -> Buffer<U> {
        Buffer { memory: self.memory, dtype: self.dtype, element: PhantomData }
    }

    pub(crate) fn memory(&self) -> &manymat_device::Buffer {
        &self.memory
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer")
            .field("device", &self.memory.device().info().id)
            .field("dtype", &self.dtype)
            .field("len", &self.len())
            .finish()
    }
}

/// Matrices of one size on a device, stored one after another without gaps.
///
/// A shape is `[count, rows, cols]`, or more generally up to four batch axes before rows and columns.
/// Routines take `&batch` and `&mut batch` wherever they take a [`View`] or a [`ViewMut`].
pub struct Batch<T> {
    /// Never lent mutably: views trust that it holds the layout, and a shorter one could be swapped in.
    pub(super) buffer: Buffer<T>,
    pub(super) layout: Layout,
}

impl<T: Element> Batch<T> {
    /// Matrices of zeros.
    pub fn zeros(queue: &Queue, shape: impl AsRef<[usize]>, order: Order) -> Result<Self> {
        let Self { buffer, layout } = Self::allocate(queue, T::DTYPE, shape.as_ref(), order)?;
        Ok(Self { buffer: buffer.zeroed(queue)?, layout })
    }

    /// A copy of `values`, which holds all matrices in `order`.
    pub fn from_slice(
        queue: &Queue,
        shape: impl AsRef<[usize]>,
        order: Order,
        values: &[T],
    ) -> Result<Self> {
        let layout = order.layout(shape.as_ref())?;
        Error::check_length("values", values.len(), layout.len())?;
        Ok(Self { buffer: Buffer::from_slice(queue, values)?, layout })
    }
}

impl<T> Batch<T> {
    /// The matrices that fill `buffer` in `order`.
    pub fn from_buffer(
        buffer: Buffer<T>,
        shape: impl AsRef<[usize]>,
        order: Order,
    ) -> Result<Self> {
        let layout = order.layout(shape.as_ref())?;
        Error::check_length("buffer", buffer.len(), layout.len())?;
        Ok(Self { buffer, layout })
    }

    /// See [`Buffer::allocate`].
    pub(crate) fn allocate(
        queue: &Queue,
        dtype: DType,
        shape: &[usize],
        order: Order,
    ) -> Result<Self> {
        let layout = order.layout(shape)?;
        Ok(Self { buffer: Buffer::allocate(queue, dtype, layout.len())?, layout })
    }

    /// The memory that holds the matrices.
    pub fn buffer(&self) -> &Buffer<T> {
        &self.buffer
    }

    /// The memory that holds the matrices.
    pub fn into_buffer(self) -> Buffer<T> {
        self.buffer
    }

    /// All matrices, for reading.
    pub fn view(&self) -> View<'_, T> {
        View::whole(&self.buffer, self.layout)
    }

    /// All matrices, for writing.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.view())
    }

    /// The transposes, for reading.
    pub fn t(&self) -> View<'_, T> {
        self.view().t()
    }

    /// The conjugate transposes, for reading.
    pub fn adjoint(&self) -> View<'_, T> {
        self.view().adjoint()
    }

    /// The number of matrices.
    pub fn count(&self) -> usize {
        self.view().count()
    }

    /// The rows of each matrix.
    pub fn rows(&self) -> usize {
        self.view().rows()
    }

    /// The columns of each matrix.
    pub fn cols(&self) -> usize {
        self.view().cols()
    }
}

impl<'a, T> From<&'a Batch<T>> for View<'a, T> {
    fn from(batch: &'a Batch<T>) -> Self {
        batch.view()
    }
}

impl<'a, T> From<&'a mut Batch<T>> for ViewMut<'a, T> {
    fn from(batch: &'a mut Batch<T>) -> Self {
        batch.view_mut()
    }
}

impl<T> fmt::Debug for Batch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("buffer", &self.buffer).field("layout", &self.layout).finish()
    }
}
