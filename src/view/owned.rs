use std::fmt;
use std::marker::PhantomData;

use super::strided::Strided;
use super::writable::ViewMut;
use crate::{Any, DType, Element, Error, Layout, Order, Queue, Result, View};

/// A one-dimensional allocation on a device. `from_parts` views it as matrices or as a tensor.
///
/// Dropping it does not block. Its memory returns to the device's pool, and the next use of that memory is ordered
/// after any work that is still pending on it.
pub struct Buffer<T> {
    memory: manymat_device::Buffer,
    dtype: DType,
    element: PhantomData<T>,
}

impl<T: Element> Buffer<T> {
    /// Allocates `len` zeros.
    pub fn zeros(queue: &Queue, len: usize) -> Result<Self> {
        Self::allocate(queue, T::DTYPE, len)?.zeroed(queue)
    }

    /// Uploads `values` to a new buffer.
    pub fn from_slice(queue: &Queue, values: &[T]) -> Result<Self> {
        let buffer = Self::allocate(queue, T::DTYPE, values.len())?;
        queue.raw.upload(bytemuck::cast_slice(values), &buffer.memory, 0)?;
        Ok(buffer)
    }

    /// Waits for the work that writes the buffer, and downloads its elements.
    pub fn to_vec(&self, queue: &Queue) -> Result<Vec<T>> {
        let mut values = super::zeroed_vec(self.len())?;
        queue.raw.download(&self.memory, 0, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }
}

impl Buffer<Any> {
    /// Allocates `len` zeros of a type that is chosen at run time.
    pub fn zeros_of(queue: &Queue, dtype: DType, len: usize) -> Result<Self> {
        Self::allocate(queue, dtype, len)?.zeroed(queue)
    }

    /// Restores the static element type. It fails if the elements are not of type `T`.
    pub fn typed<T: Element>(self) -> Result<Buffer<T>> {
        Error::check_type("buffer", self.dtype, T::DTYPE, std::convert::identity)?;
        Ok(self.cast())
    }

    /// Wraps `memory`, ignoring any bytes after its last whole element.
    pub(crate) fn over(memory: manymat_device::Buffer, dtype: DType) -> Self {
        Self { memory, dtype, element: PhantomData }
    }
}

impl<T> Buffer<T> {
    /// Allocates uninitialised memory. `dtype` must be the type of `T`, unless `T` is [`Any`].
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

    /// `U` must be the type of the elements, or [`Any`].
    pub(super) fn cast<U>(self) -> Buffer<U> {
        Buffer { memory: self.memory, dtype: self.dtype, element: PhantomData }
    }

    /// Applies `layout` at offset zero. The caller knows that it fits.
    pub(super) fn whole(&self, layout: Layout) -> Strided<&manymat_device::Buffer> {
        Strided { memory: &self.memory, dtype: self.dtype, offset: 0, layout }
    }

    /// Checks and applies the arguments of a view's `from_parts`.
    pub(super) fn strided(
        &self,
        offset: usize,
        shape: &[usize],
        strides: &[isize],
        check_rank: impl FnOnce(&[usize]) -> Result<()>,
    ) -> Result<Strided<&manymat_device::Buffer>> {
        Error::check_length("strides", strides.len(), shape.len())?;
        check_rank(shape)?;
        let layout = Layout::of_axes(shape, strides.iter().copied())?;
        layout.check_within(offset, self.len())?;
        Ok(Strided { offset, ..self.whole(layout) })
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

/// An owned batch of equally sized matrices, stored contiguously on a device.
///
/// The shape is `[count, rows, cols]`, or in general `[rows, cols]` preceded by up to four batch axes. Routines
/// accept `&batch` and `&mut batch` wherever they take a [`View`] or a [`ViewMut`].
pub struct Batch<T> {
    /// Users cannot borrow it mutably: they could swap in a shorter buffer, and views assume that the layout fits.
    pub(super) buffer: Buffer<T>,
    pub(super) layout: Layout,
}

impl<T: Element> Batch<T> {
    /// Allocates a batch of zero matrices.
    pub fn zeros(queue: &Queue, shape: impl AsRef<[usize]>, order: Order) -> Result<Self> {
        let Self { buffer, layout } = Self::allocate(queue, T::DTYPE, shape.as_ref(), order)?;
        Ok(Self { buffer: buffer.zeroed(queue)?, layout })
    }

    /// Uploads `values`, which holds all the matrices in `order`, to a new batch.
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
    /// Wraps a buffer that holds exactly the matrices of `shape`, in `order`.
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

    /// Gives up the shape, and returns the memory that holds the matrices.
    pub fn into_buffer(self) -> Buffer<T> {
        self.buffer
    }

    /// A read-only view of the whole batch.
    pub fn view(&self) -> View<'_, T> {
        View::new(self.buffer.whole(self.layout))
    }

    /// A writable view of the whole batch.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.view())
    }

    /// A read-only view of each matrix transposed.
    pub fn t(&self) -> View<'_, T> {
        self.view().t()
    }

    /// A read-only view of each matrix's conjugate transpose.
    pub fn adjoint(&self) -> View<'_, T> {
        self.view().adjoint()
    }

    /// The number of matrices.
    pub fn count(&self) -> usize {
        self.view().count()
    }

    /// The number of rows in each matrix.
    pub fn rows(&self) -> usize {
        self.view().rows()
    }

    /// The number of columns in each matrix.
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
