use std::convert::identity;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};

use super::axes::{Axes, Axis, MAX_BATCH_AXES, merge};
use super::strided::Strided;
use crate::{Any, Buffer, DType, Element, Error, Layout, Result, TensorView};

/// The order of each matrix's elements. Matrices follow one another, the last batch axis fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// Column after column, as in BLAS and faer.
    ColMajor,
    /// Row after row, as in C and NumPy.
    RowMajor,
}

impl Order {
    /// The indices of `rank` axes, of which the last two are rows and columns, fastest first.
    fn fastest_first(self, rank: usize) -> impl Iterator<Item = usize> {
        let matrix = match self {
            Self::ColMajor => [rank - 2, rank - 1],
            Self::RowMajor => [rank - 1, rank - 2],
        };
        matrix.into_iter().chain((0..rank - 2).rev())
    }

    /// `shape` without gaps, in this order.
    pub(crate) fn layout(self, shape: &[usize]) -> Result<Layout> {
        let mut layout = matrix_layout(shape, std::iter::repeat(0))?;
        let mut stride = 1;
        for index in self.fastest_first(shape.len()) {
            layout.leaves_mut()[index].strides = [stride];
            stride *= shape[index].max(1) as isize;
        }
        Ok(layout)
    }
}

fn check_matrix_rank(shape: &[usize]) -> Result<()> {
    if (2..=2 + MAX_BATCH_AXES).contains(&shape.len()) {
        return Ok(());
    }
    Err(Error::layout(format!(
        "shape {shape:?} must consist of rows and columns after at most {MAX_BATCH_AXES} batch axes"
    )))
}

fn matrix_layout(shape: &[usize], strides: impl Iterator<Item = isize>) -> Result<Layout> {
    check_matrix_rank(shape)?;
    Layout::of_axes(shape, strides)
}

/// Matrices on a device, borrowed for reading: a buffer, an offset, signed strides, a conjugate flag.
///
/// A shape is `[rows, cols]` after up to four batch axes. Routines broadcast an input's batch axes to
/// the output's as NumPy does, so a batch of one is shared by all. No method moves any data.
pub struct View<'a, T> {
    memory: &'a manymat_device::Buffer,
    dtype: DType,
    offset: usize,
    layout: Layout,
    conjugate: bool,
    element: PhantomData<T>,
}

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

impl<'a, T> View<'a, T> {
    /// The view whose element at `index` is `buffer[offset + Σ index[i]·strides[i]]`.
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
        let (shape, strides) = (shape.as_ref(), strides.as_ref());
        Error::check_length("strides", strides.len(), shape.len())?;
        let layout = matrix_layout(shape, strides.iter().copied())?;
        layout.check_within(offset, buffer.len())?;
        Ok(Self { offset, ..Self::whole(buffer, layout) })
    }

    /// `layout` from the start of a buffer that is known to hold it.
    pub(super) fn whole(buffer: &'a Buffer<T>, layout: Layout) -> Self {
        let (memory, dtype) = (buffer.memory(), buffer.dtype());
        Self { memory, dtype, offset: 0, layout, conjugate: false, element: PhantomData }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The shape and strides, batch axes first.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The position in the buffer of the element whose indices are all zero.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The number of matrices.
    pub fn count(&self) -> usize {
        Axis::count(self.batch_axes())
    }

    /// The rows of each matrix.
    pub fn rows(&self) -> usize {
        self.matrix_axes()[0].len
    }

    /// The columns of each matrix.
    pub fn cols(&self) -> usize {
        self.matrix_axes()[1].len
    }

    /// Whether elements are read as their conjugates. It is never so for a real type.
    pub fn is_conjugated(&self) -> bool {
        self.conjugate
    }

    /// The transposes.
    #[must_use]
    pub fn t(mut self) -> Self {
        self.matrix_axes_mut().swap(0, 1);
        self
    }

    /// The conjugates.
    #[must_use]
    pub fn conj(self) -> Self {
        Self { conjugate: self.conjugate != self.dtype.is_complex(), ..self }
    }

    /// The conjugate transposes.
    #[must_use]
    pub fn adjoint(self) -> Self {
        self.t().conj()
    }

    /// The diagonals, each as a column.
    #[must_use]
    pub fn diagonal(mut self) -> Self {
        let [rows, cols] = self.matrix_axes();
        // The sum can wrap only where there is no second element to reach.
        let along = Axis::new(rows.len.min(cols.len), rows.stride().wrapping_add(cols.stride()));
        self.matrix_axes_mut().copy_from_slice(&[along, Axis::new(1, 0)]);
        self
    }

    /// The same block of each matrix.
    pub fn submatrix(
        self,
        rows: impl RangeBounds<usize>,
        cols: impl RangeBounds<usize>,
    ) -> Result<Self> {
        let first = self.batch_axes().len();
        self.narrow("rows", first, rows)?.narrow("cols", first + 1, cols)
    }

    /// A range of the first batch axis.
    pub fn items(mut self, range: impl RangeBounds<usize>) -> Result<Self> {
        if self.batch_axes().is_empty() {
            self.layout =
                Layout::from_leaves([Axis::new(1, 0)].into_iter().chain(self.matrix_axes()))?;
        }
        self.narrow("items", 0, range)
    }

    /// The same elements, taken in `order`, under another shape. It fails if no strides give that.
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
        let shape = shape.as_ref();
        let (compact, fastest_first) = (order.layout(shape)?, order.fastest_first(shape.len()));
        Ok(Self { layout: self.layout.recut(self.walk(order), compact, fastest_first)?, ..self })
    }

    /// The same elements as a tensor. It fails if they are conjugated.
    pub fn tensor(self) -> Result<TensorView<'a, T>> {
        let Self { memory, dtype, offset, layout, conjugate, .. } = self;
        if conjugate {
            return Err(Error::layout("a conjugated view cannot be used as a tensor"));
        }
        Ok(TensorView::new(Strided { memory, dtype, offset, layout }))
    }

    pub(crate) fn of_tensor(tensor: Strided<&'a manymat_device::Buffer>) -> Result<Self> {
        let Strided { memory, dtype, offset, layout } = tensor;
        check_matrix_rank(&tensor.shape())?;
        Ok(Self { memory, dtype, offset, layout, conjugate: false, element: PhantomData })
    }

    /// The same view, with its type known only at run time.
    pub fn erase(self) -> View<'a, Any> {
        self.cast()
    }

    fn cast<U>(self) -> View<'a, U> {
        let Self { memory, dtype, offset, layout, conjugate, .. } = self;
        View { memory, dtype, offset, layout, conjugate, element: PhantomData }
    }

    fn narrow(
        mut self,
        name: &'static str,
        index: usize,
        range: impl RangeBounds<usize>,
    ) -> Result<Self> {
        let axis = &mut self.layout.leaves_mut()[index];
        let range = bounded(name, range, axis.len)?;
        axis.len = range.len();
        // The offset can wrap only where the view is empty, and is then not used.
        self.offset =
            self.offset.wrapping_add_signed((range.start as isize).wrapping_mul(axis.stride()));
        Ok(self)
    }

    pub(crate) fn memory(&self) -> &'a manymat_device::Buffer {
        self.memory
    }

    pub(crate) fn matrix_shape(&self) -> [usize; 2] {
        self.matrix_axes().map(|axis| axis.len)
    }

    /// Rows, then columns.
    pub(crate) fn matrix_axes(&self) -> [Axis; 2] {
        let leaves = self.layout.leaves();
        [leaves[leaves.len() - 2], leaves[leaves.len() - 1]]
    }

    fn matrix_axes_mut(&mut self) -> &mut [Axis] {
        let first = self.batch_axes().len();
        &mut self.layout.leaves_mut()[first..]
    }

    /// Slowest first.
    fn batch_axes(&self) -> &[Axis] {
        let leaves = self.layout.leaves();
        &leaves[..leaves.len() - 2]
    }

    /// From each of `count` evenly spaced matrices to the next. If it `may_share`, one can stand for all.
    pub(crate) fn item_stride(
        &self,
        name: &'static str,
        count: usize,
        may_share: bool,
    ) -> Result<isize> {
        let refuse = |requirement| Err(Error::shape(name, &self.layout.shape(), requirement));
        match merge(self.batch_axes().iter().rev().copied())[..] {
            [] if may_share => Ok(0),
            _ if self.count() != count => refuse(format!(
                "must have {count} matrices{}",
                if may_share { ", or one" } else { "" }
            )),
            [items] => Ok(items.stride()),
            _ if count <= 1 => Ok(0),
            _ => refuse("its matrices must be evenly spaced".into()),
        }
    }

    /// All elements in `order`.
    pub(crate) fn walk(&self, order: Order) -> Axes {
        let leaves = self.layout.leaves();
        merge(order.fastest_first(leaves.len()).map(|index| leaves[index]))
    }
}

impl<'a> View<'a, Any> {
    /// The same view with its type restored, if that is `T`.
    pub fn typed<T: Element>(self) -> Result<View<'a, T>> {
        Error::check_type("view", self.dtype, T::DTYPE, identity)?;
        Ok(self.cast())
    }

    /// The batch axes of `views[lead]`, fastest first, with all views broadcast to them.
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
            if let Some(unfit) = own.iter().position(|axis| axis.len != len && axis.len != 1) {
                let wanted: Vec<_> = views[lead].batch_axes().iter().map(|axis| axis.len).collect();
                let requirement = format!(
                    "its batch axes must broadcast to {wanted:?}, those of `{}`",
                    names[lead]
                );
                return Err(Error::shape(names[unfit], &views[unfit].layout.shape(), requirement));
            }
            axes.push(Axis::shared(len, own));
        }
        Ok(axes)
    }
}

pub(super) fn bounded(
    axis: &'static str,
    range: impl RangeBounds<usize>,
    len: usize,
) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    if start <= end && end <= len {
        Ok(start..end)
    } else {
        Err(Error::Range { axis, start, end, len })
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
            .field("dtype", &self.dtype)
            .field("offset", &self.offset)
            .field("layout", &self.layout)
            .field("conjugate", &self.conjugate)
            .finish()
    }
}
