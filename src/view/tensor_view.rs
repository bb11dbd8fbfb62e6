use std::convert::identity;
use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use super::borrowed::check_matrix_rank;
use super::strided::{MAX_RANK, Strided, axis_index};
use super::writable::ViewMut;
use crate::{Any, Buffer, DType, Element, Error, Layout, Result, View};

pub(super) fn check_rank(shape: &[usize]) -> Result<()> {
    if shape.len() > MAX_RANK {
        return Err(Error::layout(format!("shape {shape:?} has more than {MAX_RANK} axes")));
    }
    Ok(())
}

/// A read-only view of an array on a device: a buffer, an offset and signed strides.
///
/// A negative axis counts from the end. Deriving one view from another never copies.
pub struct TensorView<'a, T> {
    pub(crate) strided: Strided<&'a manymat_device::Buffer>,
    element: PhantomData<T>,
}

/// A writable view of an array on a device. It has exclusive access to its elements.
///
/// Its methods mirror those of [`TensorView`] but consume it. Call [`view_mut`](Self::view_mut) first to reborrow it.
pub struct TensorMut<'a, T>(pub(crate) TensorView<'a, T>);

impl<T> Clone for TensorView<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for TensorView<'_, T> {}

impl<'a, T> TensorView<'a, T> {
    pub(super) fn new(strided: Strided<&'a manymat_device::Buffer>) -> Self {
        Self { strided, element: PhantomData }
    }

    /// Creates the view whose element at `index` is `buffer[offset + Σ index[i]·strides[i]]`, checking its bounds.
    pub fn from_parts(
        buffer: &'a Buffer<T>,
        offset: usize,
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
    ) -> Result<Self> {
        buffer.strided(offset, shape.as_ref(), strides.as_ref(), check_rank).map(Self::new)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.strided.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> Vec<usize> {
        self.strided.shape().to_vec()
    }

    /// The shape and strides.
    pub fn layout(&self) -> &Layout {
        &self.strided.layout
    }

    /// The position in the buffer of the element whose indices are all zero.
    pub fn offset(&self) -> usize {
        self.strided.offset
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.layout().len()
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.layout().is_empty()
    }

    /// Swaps the axes `a` and `b`.
    pub fn transpose(self, a: isize, b: isize) -> Result<Self> {
        Ok(Self::new(self.strided.swapped(self.index_of(a)?, self.index_of(b)?)))
    }

    /// Reorders the axes, so that axis `i` of the result is axis `order[i]` of this view.
    pub fn permute(self, order: impl AsRef<[isize]>) -> Result<Self> {
        let indices = order.as_ref().iter().map(|&axis| self.index_of(axis));
        let (order, axes) = (indices.collect::<Result<Vec<_>>>()?, self.strided.axes());
        if order.len() != axes.len() || !(0..axes.len()).all(|axis| order.contains(&axis)) {
            let reason = format!("{order:?} is not a permutation of the {} axes", axes.len());
            return Err(Error::argument("order", reason));
        }
        self.strided.with_axes(order.iter().map(|&axis| axes[axis])).map(Self::new)
    }

    /// Restricts one axis to a range of its indices.
    pub fn narrow(self, axis: isize, range: impl RangeBounds<usize>) -> Result<Self> {
        self.strided.narrowed("indices", self.index_of(axis)?, range).map(Self::new)
    }

    /// Selects the `len` indices `begin + j·step` of one axis. The step may be negative, but not zero.
    ///
    /// ```
    /// # use manymat::{Device, Tensor, ops};
    /// # let queue = Device::best()?.queue()?;
    /// let x = Tensor::<f32>::from_slice(&queue, [5], &[0., 1., 2., 3., 4.])?;
    /// let backwards = x.view().slice(0, 4, 3, -2)?;
    /// let copy = ops::eltwise(backwards).run(&queue)?;
    /// assert_eq!(copy.to_vec(&queue)?, [4., 2., 0.]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn slice(self, axis: isize, begin: usize, len: usize, step: isize) -> Result<Self> {
        let axis = self.index_of(axis)?;
        let own = self.strided.axes()[axis].len;
        let last = (len as i128 - 1).saturating_mul(step as i128).saturating_add(begin as i128);
        if step == 0 {
            return Err(Error::argument("step", "it must not be zero"));
        }
        if len > 0 && (begin >= own || !(0..own as i128).contains(&last)) {
            let reason =
                format!("indices {begin} to {last} are out of range for an axis of length {own}");
            return Err(Error::argument("slice", reason));
        }
        Ok(Self::new(self.strided.stepped(axis, begin, len, step)))
    }

    /// Selects one index of an axis, and removes that axis.
    pub fn select(self, axis: isize, index: usize) -> Result<Self> {
        let narrowed = self.narrow(axis, index..=index)?.strided;
        narrowed.spliced(self.index_of(axis)?, 1, &[]).map(Self::new)
    }

    /// Gives the elements, taken in row-major order, another shape. It fails if that would need a copy.
    pub fn reshape(self, shape: impl AsRef<[usize]>) -> Result<Self> {
        check_rank(shape.as_ref())?;
        self.strided.reshaped(shape.as_ref()).map(Self::new)
    }

    /// Splits one axis into several. The product of `lens` must equal its length.
    pub fn unflatten(self, axis: isize, lens: impl AsRef<[usize]>) -> Result<Self> {
        let (axis, shape) = (self.index_of(axis)?, self.strided.shape());
        self.reshape([&shape[..axis], lens.as_ref(), &shape[axis + 1..]].concat())
    }

    /// Broadcasts the view to `shape` by NumPy's rules, using strides of zero.
    pub fn broadcast_to(self, shape: impl AsRef<[usize]>) -> Result<Self> {
        check_rank(shape.as_ref())?;
        self.strided.broadcast("the view", shape.as_ref()).map(Self::new)
    }

    /// Converts it to a batch view whose matrices are its last two axes. The rank must be from two to six.
    pub fn matrices(self) -> Result<View<'a, T>> {
        check_matrix_rank(&self.strided.shape())?;
        Ok(View::new(self.strided))
    }

    /// The same view, with its type known only at run time.
    pub fn erase(self) -> TensorView<'a, Any> {
        TensorView::new(self.strided)
    }

    fn index_of(&self, axis: isize) -> Result<usize> {
        axis_index(axis, self.strided.rank())
    }
}

impl<'a> TensorView<'a, Any> {
    /// Restores the static element type. It fails if the elements are not of type `T`.
    pub fn typed<T: Element>(self) -> Result<TensorView<'a, T>> {
        Error::check_type("view", self.dtype(), T::DTYPE, identity)?;
        Ok(TensorView::new(self.strided))
    }
}

impl<'a, T> TensorMut<'a, T> {
    /// Like [`TensorView::from_parts`], for strides that [`ViewMut::from_parts`] would accept.
    pub fn from_parts(
        buffer: &'a mut Buffer<T>,
        offset: usize,
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
    ) -> Result<Self> {
        let view = TensorView::from_parts(buffer, offset, shape, strides)?;
        view.layout().check_one_to_one()?;
        Ok(Self(view))
    }

    /// A read-only view of the same elements. Use it also to query the shape.
    pub fn view(&self) -> TensorView<'_, T> {
        self.0
    }

    /// Reborrows the view for a shorter lifetime.
    pub fn view_mut(&mut self) -> TensorMut<'_, T> {
        TensorMut(self.0)
    }

    /// Swaps the axes `a` and `b`.
    pub fn transpose(self, a: isize, b: isize) -> Result<Self> {
        self.0.transpose(a, b).map(Self)
    }

    /// See [`TensorView::permute`].
    pub fn permute(self, order: impl AsRef<[isize]>) -> Result<Self> {
        self.0.permute(order).map(Self)
    }

    /// Restricts one axis to a range of its indices.
    pub fn narrow(self, axis: isize, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.narrow(axis, range).map(Self)
    }

    /// See [`TensorView::slice`].
    pub fn slice(self, axis: isize, begin: usize, len: usize, step: isize) -> Result<Self> {
        self.0.slice(axis, begin, len, step).map(Self)
    }

    /// Selects one index of an axis, and removes that axis.
    pub fn select(self, axis: isize, index: usize) -> Result<Self> {
        self.0.select(axis, index).map(Self)
    }

    /// See [`TensorView::reshape`].
    pub fn reshape(self, shape: impl AsRef<[usize]>) -> Result<Self> {
        self.0.reshape(shape).map(Self)
    }

    /// See [`TensorView::unflatten`].
    pub fn unflatten(self, axis: isize, lens: impl AsRef<[usize]>) -> Result<Self> {
        self.0.unflatten(axis, lens).map(Self)
    }

    /// Splits `axis` into the disjoint views `..index` and `index..`.
    pub fn split_at(self, axis: isize, index: usize) -> Result<(Self, Self)> {
        Ok((Self(self.0.narrow(axis, ..index)?), Self(self.0.narrow(axis, index..)?)))
    }

    /// See [`TensorView::matrices`].
    pub fn matrices(self) -> Result<ViewMut<'a, T>> {
        self.0.matrices().map(ViewMut)
    }

    /// The same view, with its type known only at run time.
    pub fn erase(self) -> TensorMut<'a, Any> {
        TensorMut(self.0.erase())
    }
}

impl<'a> TensorMut<'a, Any> {
    /// Restores the static element type. It fails if the elements are not of type `T`.
    pub fn typed<T: Element>(self) -> Result<TensorMut<'a, T>> {
        self.0.typed().map(TensorMut)
    }
}

impl<'a, T> From<&TensorView<'a, T>> for TensorView<'a, T> {
    fn from(view: &Self) -> Self {
        *view
    }
}

impl<'a, T> From<&'a TensorMut<'_, T>> for TensorView<'a, T> {
    fn from(view: &'a TensorMut<'_, T>) -> Self {
        view.view()
    }
}

impl<T> fmt::Debug for TensorView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Strided { dtype, offset, layout, .. } = &self.strided;
        f.debug_struct("TensorView")
            .field("dtype", dtype)
            .field("offset", offset)
            .field("layout", layout)
            .finish()
    }
}

impl<T> fmt::Debug for TensorMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TensorMut").field(&self.0).finish()
    }
}
