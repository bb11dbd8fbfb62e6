//! Ragged matrices, owned and borrowed.

use std::fmt;
use std::marker::PhantomData;

use faer::Mat;
use faer::mat::AsMatRef;

use super::{Placement, Shapes};
use crate::plan::ragged::Matrices;
use crate::view::zeroed_vec;
use crate::{Any, Buffer, DType, Element, Error, Order, Queue, Result};

/// Matrices of any sizes, together with the buffer that holds them. They never overlap.
///
/// Routines take `&batch` and `&mut batch` wherever they take a [`View`] or a [`ViewMut`].
#[derive(Debug)]
pub struct Batch<T> {
    shapes: Shapes,
    buffer: Buffer<T>,
}

impl<T> Batch<T> {
    /// Takes ownership of `buffer`. It fails if the matrices of `shapes` overlap or lie outside the buffer.
    pub fn from_buffer(mut buffer: Buffer<T>, shapes: &Shapes) -> Result<Self> {
        ViewMut::from_parts(&mut buffer, shapes)?;
        Ok(Self { shapes: shapes.clone(), buffer })
    }

    /// The sizes and positions of the matrices.
    pub fn shapes(&self) -> &Shapes {
        &self.shapes
    }

    /// The buffer that holds the matrices.
    pub fn buffer(&self) -> &Buffer<T> {
        &self.buffer
    }

    /// Consumes the batch and returns its buffer.
    pub fn into_buffer(self) -> Buffer<T> {
        self.buffer
    }

    /// All matrices, for reading.
    pub fn view(&self) -> View<'_, T> {
        View::unchecked(&self.buffer, &self.shapes)
    }

    /// All matrices, for writing.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.view())
    }
}

impl<T: Element> Batch<T> {
    /// Allocates matrices of these `shapes`, filled with zeros.
    pub fn zeros(queue: &Queue, shapes: &Shapes) -> Result<Self> {
        Self::from_buffer(Buffer::zeros(queue, shapes.space())?, shapes)
    }

    /// Uploads `matrices`, and stores them one after another in column-major order.
    pub fn from_faer(
        queue: &Queue,
        matrices: &[impl AsMatRef<T = T, Rows = usize, Cols = usize>],
    ) -> Result<Self> {
        let matrices = || matrices.iter().map(AsMatRef::as_mat_ref);
        let shapes =
            Shapes::packed(matrices().map(|it| [it.nrows(), it.ncols()]), Order::ColMajor)?;
        let mut values = zeroed_vec(shapes.space())?;
        let elements = matrices().flat_map(|matrix| matrix.col_iter().flat_map(|col| col.iter()));
        elements.zip(&mut values).for_each(|(element, slot)| *slot = *element);
        Self::from_buffer(Buffer::from_slice(queue, &values)?, &shapes)
    }

    /// Waits for the work that writes the matrices, and downloads them.
    pub fn to_faer(&self, queue: &Queue) -> Result<Vec<Mat<T>>> {
        let values = self.buffer.to_vec(queue)?;
        let matrix = |it: Placement| {
            Mat::from_fn(it.shape[0], it.shape[1], |i, j| values[it.position(i, j)])
        };
        Ok(self.shapes.placements().map(matrix).collect())
    }
}

/// Matrices of any sizes, borrowed for reading.
pub struct View<'a, T> {
    pub(super) shapes: &'a Shapes,
    pub(super) memory: &'a manymat_device::Buffer,
    pub(super) dtype: DType,
    is_transposed: bool,
    is_conjugated: bool,
    element: PhantomData<T>,
}

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

impl<'a, T> View<'a, T> {
    /// A view of `buffer`. It fails if a matrix of `shapes` lies outside the buffer.
    pub fn from_parts(buffer: &'a Buffer<T>, shapes: &'a Shapes) -> Result<Self> {
        shapes.check_within(buffer.len())?;
        Ok(Self::unchecked(buffer, shapes))
    }

    fn unchecked(buffer: &'a Buffer<T>, shapes: &'a Shapes) -> Self {
        let (memory, dtype, element) = (buffer.memory(), buffer.dtype(), PhantomData);
        Self { shapes, memory, dtype, is_transposed: false, is_conjugated: false, element }
    }

    /// The transposes.
    #[must_use]
    pub fn t(self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self }
    }

    /// The conjugates.
    #[must_use]
    pub fn conj(self) -> Self {
        Self { is_conjugated: self.is_conjugated != self.dtype.is_complex(), ..self }
    }

    /// The conjugate transposes.
    #[must_use]
    pub fn adjoint(self) -> Self {
        self.t().conj()
    }

    pub(super) fn erase(self) -> View<'a, Any> {
        self.cast()
    }

    fn cast<U>(self) -> View<'a, U> {
        let Self { shapes, memory, dtype, is_transposed, is_conjugated, .. } = self;
        View { shapes, memory, dtype, is_transposed, is_conjugated, element: PhantomData }
    }

    pub(super) fn matrices(self) -> Matrices {
        let Self { is_transposed, is_conjugated, .. } = self;
        Matrices { places: self.shapes.0.places.clone(), is_transposed, is_conjugated }
    }
}

impl<'a> View<'a, Any> {
    /// Restores the static element type. It fails if the elements are not of type `T`.
    pub fn typed<T: Element>(self) -> Result<View<'a, T>> {
        Error::check_type("view", self.dtype, T::DTYPE, std::convert::identity)?;
        Ok(self.cast())
    }
}

/// Matrices of any sizes, borrowed for writing. They never overlap.
#[derive(Debug)]
pub struct ViewMut<'a, T>(pub(super) View<'a, T>);

impl<'a, T> ViewMut<'a, T> {
    /// Like [`View::from_parts`], but it also fails if the matrices overlap. That is checked once for each `Shapes`.
    pub fn from_parts(buffer: &'a mut Buffer<T>, shapes: &'a Shapes) -> Result<Self> {
        let view = View::from_parts(buffer, shapes)?;
        shapes.check_disjoint()?;
        Ok(Self(view))
    }

    /// The transposes.
    #[must_use]
    pub fn t(self) -> Self {
        Self(self.0.t())
    }
}

impl<'a> ViewMut<'a, Any> {
    /// Like [`View::typed`].
    pub fn typed<T: Element>(self) -> Result<ViewMut<'a, T>> {
        self.0.typed().map(ViewMut)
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

impl<'a, T> From<&'a mut ViewMut<'_, T>> for ViewMut<'a, T> {
    fn from(view: &'a mut ViewMut<'_, T>) -> Self {
        ViewMut(view.0)
    }
}

impl<T> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View")
            .field("shapes", self.shapes)
            .field("dtype", &self.dtype)
            .field("is_transposed", &self.is_transposed)
            .field("is_conjugated", &self.is_conjugated)
            .finish()
    }
}
