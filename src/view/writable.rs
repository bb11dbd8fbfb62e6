use std::fmt;
use std::ops::RangeBounds;

use crate::{Any, Buffer, Element, Order, Result, TensorMut, View};

/// A writable view of a batch of matrices on a device. It has exclusive access to its elements.
///
/// Its methods mirror those of [`View`] but consume it. Call [`view_mut`](Self::view_mut) first to reborrow it.
pub struct ViewMut<'a, T>(pub(crate) View<'a, T>);

impl<'a, T> ViewMut<'a, T> {
    /// Like [`View::from_parts`], but no two elements may overlap. With the strides sorted by magnitude, each must
    /// exceed the distance that the smaller ones span. Axes of length one are ignored.
    pub fn from_parts(
        buffer: &'a mut Buffer<T>,
        offset: usize,
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
    ) -> Result<Self> {
        let view = View::from_parts(buffer, offset, shape, strides)?;
        view.layout().check_one_to_one()?;
        Ok(Self(view))
    }

    /// A read-only view of the same matrices. Use it also to query the shape.
    pub fn view(&self) -> View<'_, T> {
        self.0
    }

    /// Reborrows the view for a shorter lifetime.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.0)
    }

    /// A view of each matrix transposed.
    #[must_use]
    pub fn t(self) -> Self {
        Self(self.0.t())
    }

    /// A view of each matrix's diagonal, as a column vector.
    #[must_use]
    pub fn diagonal(self) -> Self {
        Self(self.0.diagonal())
    }

    /// A view of these rows and columns of each matrix.
    pub fn submatrix(
        self,
        rows: impl RangeBounds<usize>,
        cols: impl RangeBounds<usize>,
    ) -> Result<Self> {
        self.0.submatrix(rows, cols).map(Self)
    }

    /// A view of a range of the first batch axis.
    pub fn items(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.items(range).map(Self)
    }

    /// See [`View::reshape`].
    pub fn reshape(self, shape: impl AsRef<[usize]>, order: Order) -> Result<Self> {
        self.0.reshape(shape, order).map(Self)
    }

    /// Splits the first batch axis into the disjoint views `..item` and `item..`.
    pub fn split_at_item(self, item: usize) -> Result<(Self, Self)> {
        Ok((Self(self.0.items(..item)?), Self(self.0.items(item..)?)))
    }

    /// Splits each matrix into the rows `..row` and `row..`.
    pub fn split_at_row(self, row: usize) -> Result<(Self, Self)> {
        Ok((Self(self.0.submatrix(..row, ..)?), Self(self.0.submatrix(row.., ..)?)))
    }

    /// Splits each matrix into the columns `..col` and `col..`.
    pub fn split_at_col(self, col: usize) -> Result<(Self, Self)> {
        Ok((Self(self.0.submatrix(.., ..col)?), Self(self.0.submatrix(.., col..)?)))
    }

    /// Converts it to a writable tensor view.
    pub fn tensor(self) -> Result<TensorMut<'a, T>> {
        self.0.tensor().map(TensorMut)
    }

    /// The same view, with its type known only at run time.
    pub fn erase(self) -> ViewMut<'a, Any> {
        ViewMut(self.0.erase())
    }
}

impl<'a> ViewMut<'a, Any> {
    /// Restores the static element type. It fails if the elements are not of type `T`.
    pub fn typed<T: Element>(self) -> Result<ViewMut<'a, T>> {
        self.0.typed().map(ViewMut)
    }
}

impl<'a, T> From<ViewMut<'a, T>> for View<'a, T> {
    fn from(view: ViewMut<'a, T>) -> Self {
        view.0
    }
}

impl<'a, T> From<&'a ViewMut<'_, T>> for View<'a, T> {
    fn from(view: &'a ViewMut<'_, T>) -> Self {
        view.view()
    }
}

impl<'a, T> From<&'a mut ViewMut<'_, T>> for ViewMut<'a, T> {
    fn from(view: &'a mut ViewMut<'_, T>) -> Self {
        view.view_mut()
    }
}

impl<T> fmt::Debug for ViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ViewMut").field(&self.0).finish()
    }
}
