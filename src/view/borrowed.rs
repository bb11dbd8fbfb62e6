use std::convert::identity;
use std::fmt;
use std::iter::repeat;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use super::axes::{Axes, Axis, MAX_BATCH_AXES, merge};
use super::strided::{Shape, Strided};
use crate::{Any, Buffer, DType, Element, Error, Layout, Result, TensorView};

/// The storage order of each matrix. The matrices follow one another, with the last batch axis varying fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// Column after column, as in BLAS and faer.
    ColMajor,
    /// Row after row, as in C and NumPy.
    RowMajor,
}

impl Order {
    /// Lists `rank` axes, of which the last two are rows and columns, from the fastest-varying to the slowest.
    fn fastest_first(self, rank: usize) -> impl Iterator<Item = usize> {
        let matrix = match self {
            Self::ColMajor => [rank - 2, rank - 1],
            Self::RowMajor => [rank - 1, rank - 2],
        };
        matrix.into_iter().chain((0..rank - 2).rev())
    }

    /// The contiguous layout of `shape` in this order.
    pub(crate) fn layout(self, shape: &[usize]) -> Result<Layout> {
        check_matrix_rank(shape)?;
        Ok(Layout::of_axes(shape, repeat(0))?.compacted(self.fastest_first(shape.len())))
    }
}

pub(super) fn check_matrix_rank(shape: &[usize]) -> Result<()> {
    if (2..=2 + MAX_BATCH_AXES).contains(&shape.len()) {
        return Ok(());
    }
    Err(Error::layout(format!(
        "shape {shape:?} must consist of rows and columns after at most {MAX_BATCH_AXES} batch axes"
    )))
}

/// A read-only view of a batch of matrices on a device: a buffer, an offset, signed strides and a conjugation flag.
///
/// The shape is `[rows, cols]`, preceded by up to four batch axes. Routines broadcast an input's batch axes to the
/// output's as NumPy does, so a single matrix is shared by the whole batch. Deriving one view from another never
/// copies.
pub struct View<'a, T> {
    strided: Strided<&'a manymat_device::Buffer>,
    conjugate: bool,
    /// Whether its memory is a [`PointerArray`](super::PointerArray).
    is_indirect: bool,
    element: PhantomData<T>,
}

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

impl<'a, T> View<'a, T> {
    /// Creates the view whose element at `index` is `buffer[offset + Σ index[i]·strides[i]]`, checking its bounds.
    ///
    /// ```
    /// # use manymat::{Buffer, Device, Order, View};
    /// # let queue = Device::best()?.queue()?;
    /// // Two 2×1 matrices, interleaved.
    /// let buffer = Buffer::from_slice(&queue, &[1.0f32, 10.0, 2.0, 20.0])?;
    /// let view = View::from_parts(&buffer, 0, [2, 2, 1], [1, 2, 4])?;
    /// assert_eq!(view.to_vec(&queue, Order::ColMajor)?, [1.0, 2.0, 10.0, 20.0]);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn from_parts(
        buffer: &'a Buffer<T>,
        offset: usize,
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
    ) -> Result<Self> {
        buffer.strided(offset, shape.as_ref(), strides.as_ref(), check_matrix_rank).map(Self::new)
    }

    /// The layout must have a valid number of axes.
    pub(crate) fn new(strided: Strided<&'a manymat_device::Buffer>) -> Self {
        Self { strided, conjugate: false, is_indirect: false, element: PhantomData }
    }

    /// The same, for the positions of a [`PointerArray`](super::PointerArray).
    pub(super) fn indirect(strided: Strided<&'a manymat_device::Buffer>) -> Self {
        Self { is_indirect: true, ..Self::new(strided) }
    }

    pub(crate) fn is_indirect(&self) -> bool {
        self.is_indirect
    }

    fn check_is_direct(&self) -> Result<()> {
        match self.is_indirect {
            true => {
                Err(Error::layout("an array of pointers cannot be reshaped or used as a tensor"))
            }
            false => Ok(()),
        }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.strided.dtype
    }

    /// The shape and strides, batch axes first.
    pub fn layout(&self) -> &Layout {
        &self.strided.layout
    }

    /// The position in the buffer of the element whose indices are all zero.
    pub fn offset(&self) -> usize {
        self.strided.offset
    }

    /// The number of matrices.
    pub fn count(&self) -> usize {
        Axis::count(self.batch_axes())
    }

    /// The number of rows in each matrix.
    pub fn rows(&self) -> usize {
        self.matrix_axes()[0].len
    }

    /// The number of columns in each matrix.
    pub fn cols(&self) -> usize {
        self.matrix_axes()[1].len
    }

    /// Whether elements are conjugated when they are read. This is always false for real types.
    pub fn is_conjugated(&self) -> bool {
        self.conjugate
    }

    /// A view of each matrix transposed.
    #[must_use]
    pub fn t(self) -> Self {
        Self { strided: self.strided.t(), ..self }
    }

    /// A view with every element conjugated.
    #[must_use]
    pub fn conj(self) -> Self {
        Self { conjugate: self.conjugate != self.strided.dtype.is_complex(), ..self }
    }

    /// A view of each matrix's conjugate transpose.
    #[must_use]
    pub fn adjoint(self) -> Self {
        self.t().conj()
    }

    /// A view of each matrix's diagonal, as a column vector.
    #[must_use]
    pub fn diagonal(mut self) -> Self {
        let [rows, cols] = self.matrix_axes();
        // The sum can overflow only if the diagonal has at most one element, and then the stride is unused.
        let along = Axis::new(rows.len.min(cols.len), rows.stride().wrapping_add(cols.stride()));
        let first = self.batch_axes().len();
        self.strided.layout.leaves_mut()[first..].copy_from_slice(&[along, Axis::new(1, 0)]);
        self
    }

    /// A view of these rows and columns of each matrix.
    pub fn submatrix(
        self,
        rows: impl RangeBounds<usize>,
        cols: impl RangeBounds<usize>,
    ) -> Result<Self> {
        let first = self.batch_axes().len();
        let strided = self.strided.narrowed("rows", first, rows)?;
        Ok(Self { strided: strided.narrowed("cols", first + 1, cols)?, ..self })
    }

    /// A view of a range of the first batch axis.
    pub fn items(mut self, range: impl RangeBounds<usize>) -> Result<Self> {
        if self.batch_axes().is_empty() {
            self.strided = self.strided.unsqueezed(0)?;
        }
        Ok(Self { strided: self.strided.narrowed("items", 0, range)?, ..self })
    }

    /// Gives the elements, taken in `order`, another shape. It fails if that would need a copy.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order};
    /// # let queue = Device::best()?.queue()?;
    /// let cubes = Batch::<f32>::zeros(&queue, [100, 4, 16], Order::ColMajor)?;
    /// let slices = cubes.view().reshape([100, 4, 4, 4], Order::ColMajor)?;
    /// assert_eq!((slices.count(), slices.rows(), slices.cols()), (400, 4, 4));
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn reshape(self, shape: impl AsRef<[usize]>, order: Order) -> Result<Self> {
        self.check_is_direct()?;
        let shape = shape.as_ref();
        let (compact, fastest_first) = (order.layout(shape)?, order.fastest_first(shape.len()));
        let layout = self.strided.layout.reshaped(self.walk(order), compact, fastest_first)?;
        Ok(Self { strided: Strided { layout, ..self.strided }, ..self })
    }

    /// Converts it to a tensor view. It fails if the view is conjugated.
    pub fn tensor(self) -> Result<TensorView<'a, T>> {
        self.check_is_direct()?;
        if self.conjugate {
            return Err(Error::layout("a conjugated view cannot be used as a tensor"));
        }
        Ok(TensorView::new(self.strided))
    }

    /// The same view, with its type known only at run time.
    pub fn erase(self) -> View<'a, Any> {
        self.cast()
    }

    fn cast<U>(self) -> View<'a, U> {
        let Self { strided, conjugate, is_indirect, .. } = self;
        View { strided, conjugate, is_indirect, element: PhantomData }
    }

    pub(crate) fn strided(&self) -> Strided<&'a manymat_device::Buffer> {
        self.strided
    }

    pub(crate) fn memory(&self) -> &'a manymat_device::Buffer {
        self.strided.memory
    }

    pub(crate) fn matrix_shape(&self) -> [usize; 2] {
        self.matrix_axes().map(|axis| axis.len)
    }

    /// The row axis and the column axis.
    pub(crate) fn matrix_axes(&self) -> [Axis; 2] {
        [self.strided.back(2), self.strided.back(1)]
    }

    pub(crate) fn batch_shape(&self) -> Shape {
        self.batch_axes().iter().map(|axis| axis.len).collect()
    }

    /// The batch axes, with the slowest-varying one first.
    fn batch_axes(&self) -> &[Axis] {
        &self.strided.axes()[..self.strided.rank() - 2]
    }

    /// The stride between `count` evenly spaced matrices. `may_share` also allows one matrix, with stride zero.
    pub(crate) fn item_stride(
        &self,
        name: &'static str,
        count: usize,
        may_share: bool,
    ) -> Result<isize> {
        let reject =
            |requirement| Err(Error::shape(name, &self.strided.layout.shape(), requirement));
        match merge(self.batch_axes().iter().rev().copied())[..] {
            [] if may_share => Ok(0),
            _ if self.count() != count => reject(format!(
                "must have {count} matrices{}",
                if may_share { ", or one" } else { "" }
            )),
            [items] => Ok(items.stride()),
            _ if count <= 1 => Ok(0),
            _ => reject("its matrices must be evenly spaced".into()),
        }
    }

    /// The coalesced axes that iterate over all elements in `order`.
    pub(crate) fn walk(&self, order: Order) -> Axes {
        let leaves = self.strided.layout.leaves();
        merge(order.fastest_first(leaves.len()).map(|index| leaves[index]))
    }
}

impl<'a> View<'a, Any> {
    /// Restores the static element type. It fails if the elements are not of type `T`.
    pub fn typed<T: Element>(self) -> Result<View<'a, T>> {
        Error::check_type("view", self.strided.dtype, T::DTYPE, identity)?;
        Ok(self.cast())
    }

    /// Broadcasts all views to the batch axes of `views[lead]`, and returns those axes with the fastest first.
    pub(crate) fn broadcast<const N: usize>(
        names: [&'static str; N],
        views: [&Self; N],
        lead: usize,
    ) -> Result<Axes<N>> {
        let from_end = |view: &Self, back: usize| {
            view.batch_axes().iter().rev().nth(back).copied().unwrap_or(Axis::new(1, 0))
        };
        let rank = views.iter().map(|view| view.batch_axes().len()).max().unwrap_or(0);
        let mut axes = Axes::new();
        for back in 0..rank {
            let own = views.map(|view| from_end(view, back));
            let len = own[lead].len;
            if let Some(mismatch) = own.iter().position(|axis| axis.len != len && axis.len != 1) {
                let wanted = views[lead].batch_shape();
                let (other, shape) = (names[lead], views[mismatch].layout().shape());
                let rule =
                    format!("its batch axes must broadcast to {wanted:?}, those of `{other}`");
                return Err(Error::shape(names[mismatch], &shape, rule));
            }
            axes.push(Axis::shared(len, own));
        }
        Ok(axes)
    }
}

impl<'a, T> From<&View<'a, T>> for View<'a, T> {
    fn from(view: &Self) -> Self {
        *view
    }
}

impl<T> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View")
            .field("dtype", &self.strided.dtype)
            .field("offset", &self.strided.offset)
            .field("layout", &self.strided.layout)
            .field("conjugate", &self.conjugate)
            .finish()
    }
}
