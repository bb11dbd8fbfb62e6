use std::convert::identity;
use std::fmt;

use super::tensor_view::check_rank;
use crate::{
    Any, Batch, Buffer, DType, Element, Error, Layout, Queue, Result, TensorMut, TensorView,
};

/// An owned array of up to eight axes on a device. It is row-major, unless it was made from a column-major [`Batch`].
///
/// Operators take `&tensor` and `&mut tensor` wherever they take a [`TensorView`] or a [`TensorMut`].
///
/// ```
/// # use manymat::{Device, Tensor};
/// # let queue = Device::best()?.queue()?;
/// let x = Tensor::<i32>::from_slice(&queue, [2, 3], &[1, 2, 3, 4, 5, 6])?;
/// assert_eq!(x.view().transpose(0, 1)?.to_vec(&queue)?, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), manymat::Error>(())
/// ```
pub struct Tensor<T> {
    buffer: Buffer<T>,
    layout: Layout,
}

fn row_major(shape: &[usize]) -> Result<Layout> {
    check_rank(shape)?;
    Layout::row_major(shape)
}

impl<T: Element> Tensor<T> {
    /// Allocates a tensor of zeros.
    pub fn zeros(queue: &Queue, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::allocate(queue, T::DTYPE, shape.as_ref())?.zeroed(queue)
    }

    /// Uploads `values`, which are in row-major order, to a new tensor.
    pub fn from_slice(queue: &Queue, shape: impl AsRef<[usize]>, values: &[T]) -> Result<Self> {
        let layout = row_major(shape.as_ref())?;
        Error::check_length("values", values.len(), layout.len())?;
        Ok(Self { buffer: Buffer::from_slice(queue, values)?, layout })
    }
}

impl Tensor<Any> {
    /// Allocates a tensor of zeros whose type is chosen at run time.
    pub fn zeros_of(queue: &Queue, dtype: DType, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::allocate(queue, dtype, shape.as_ref())?.zeroed(queue)
    }

    /// Restores the static element type. It fails if the elements are not of type `T`.
    pub fn typed<T: Element>(self) -> Result<Tensor<T>> {
        Error::check_type("tensor", self.dtype(), T::DTYPE, identity)?;
        Ok(self.cast())
    }
}

impl<T> Tensor<T> {
    /// Wraps a buffer that holds exactly the elements of `shape`, in row-major order.
    pub fn from_buffer(buffer: Buffer<T>, shape: impl AsRef<[usize]>) -> Result<Self> {
        let layout = row_major(shape.as_ref())?;
        Error::check_length("buffer", buffer.len(), layout.len())?;
        Ok(Self { buffer, layout })
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.buffer.dtype()
    }

    /// The length of each axis.
    pub fn shape(&self) -> Vec<usize> {
        self.view().shape()
    }

    /// The memory that holds the elements.
    pub fn buffer(&self) -> &Buffer<T> {
        &self.buffer
    }

    /// Gives up the shape, and returns the memory that holds the elements.
    pub fn into_buffer(self) -> Buffer<T> {
        self.buffer
    }

    /// A read-only view of the whole tensor.
    pub fn view(&self) -> TensorView<'_, T> {
        TensorView::new(self.buffer.whole(self.layout))
    }

    /// A writable view of the whole tensor.
    pub fn view_mut(&mut self) -> TensorMut<'_, T> {
        TensorMut(self.view())
    }

    /// See [`TensorView::reshape`].
    pub fn reshape(self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(Self { layout: *self.view().reshape(shape)?.layout(), ..self })
    }

    /// Converts it to a batch whose matrices are its last two axes. The rank must be from two to six.
    pub fn into_batch(self) -> Result<Batch<T>> {
        self.view().matrices()?;
        Ok(Batch { buffer: self.buffer, layout: self.layout })
    }

    /// The same tensor, with its type known only at run time.
    pub fn erase(self) -> Tensor<Any> {
        self.cast()
    }

    /// See [`Buffer::allocate`].
    pub(crate) fn allocate(queue: &Queue, dtype: DType, shape: &[usize]) -> Result<Self> {
        let layout = row_major(shape)?;
        Ok(Self { buffer: Buffer::allocate(queue, dtype, layout.len())?, layout })
    }

    pub(crate) fn zeroed(self, queue: &Queue) -> Result<Self> {
        Ok(Self { buffer: self.buffer.zeroed(queue)?, ..self })
    }

    /// `U` must be the type of the elements, or [`Any`].
    pub(crate) fn cast<U>(self) -> Tensor<U> {
        Tensor { buffer: self.buffer.cast(), layout: self.layout }
    }
}

impl<T> From<Batch<T>> for Tensor<T> {
    fn from(Batch { buffer, layout }: Batch<T>) -> Self {
        Self { buffer, layout }
    }
}

impl<'a, T> From<&'a Tensor<T>> for TensorView<'a, T> {
    fn from(tensor: &'a Tensor<T>) -> Self {
        tensor.view()
    }
}

impl<'a, T> From<&'a mut Tensor<T>> for TensorMut<'a, T> {
    fn from(tensor: &'a mut Tensor<T>) -> Self {
        tensor.view_mut()
    }
}

impl<T> fmt::Debug for Tensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tensor")
            .field("buffer", &self.buffer)
            .field("layout", &self.layout)
            .finish()
    }
}
