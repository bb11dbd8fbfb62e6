use std::fmt;
use std::ops::RangeBounds;

use crate::{Any, Buffer, Element, Order, Result, TensorMut, View};

/// Matrices on a device, borrowed for writing. No other view reaches the same elements.
///
/// Its methods are those of [`View`], and consume it: [`view_mut`](Self::view_mut) lends it again.
pub struct ViewMut<'a, T>(pub(super) View<'a, T>);

impl<'a, T> ViewMut<'a, T> {
    /// Like [`View::from_parts`], for strides that reach each element once: taken in order of size,
    /// each must exceed all that the smaller ones reach. Axes of length one do not count.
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

    /// The same matrices for reading, which also tells their shape.
    pub fn view(&self) -> View<'_, T> {
        self.0
    }

    /// The same matrices, for a shorter time.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.0)
    }

    /// The transposes.
    #[must_use]
    pub fn t(self) -> Self {
        Self(self.0.t())
    }

    /// The diagonals, each as a column.
    #[must_use]
    pub fn diagonal(self) -> Self {
        Self(self.0.diagonal())
    }

    /// The same block of each matrix.
    pub fn submatrix(
        self,
        rows: impl RangeBounds<usize>,
        cols: impl RangeBounds<usize>,
    ) -> Result<Self> {
        self.0.submatrix(rows, cols).map(Self)
    }

    /// A range of the first batch axis.
    pub fn items(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.items(range).map(Self)
    }

    /// See [`View::reshape`].
    pub fn reshape(self, shape: impl AsRef<[usize]>, order: Order) -> Result<Self> {
        self.0.reshape(shape, order).map(Self)
    }

    /// The items before `item` on the first batch axis, and the rest.
    pub fn split_at_item(self, item: usize) -> Result<(Self, Self)> {
        Ok((Self(self.0.items(..item)?), Self(self.0.items(item..)?)))
    }

    /// The rows before `row`, and the rest.
    pub fn split_at_row(self, row: usize) -> Result<(Self, Self)> {
        Ok((Self(self.0.submatrix(..row, ..)?), Self(self.0.submatrix(row.., ..)?)))
    }

    /// The columns before `col`, and the rest.
    pub fn split_at_col(self, col: usize) -> Result<(Self, Self)> {
        Ok((Self(self.0.submatrix(.., ..col)?), Self(self.0.submatrix(.., col..)?)))
    }

    /// The same elements as a tensor.
    pub fn tensor(self) -> Result<TensorMut<'a, T>> {
        self.0.tensor().map(TensorMut)
    }

    /// The same view, with its type known only at run time.
    pub fn erase(self) -> ViewMut<'a, Any> {
        ViewMut(self.0.erase())
    }
}

impl<'a> ViewMut<'a, Any> {
    /// The same view with its type restored, if that is `T`.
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
