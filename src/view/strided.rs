//! Shape and stride manipulation, independent of what kind of memory holds the elements.

use std::iter::{repeat, repeat_n};
use std::ops::{Bound, RangeBounds};

use arrayvec::ArrayVec;

use super::axes::{Axis, MAX_LEAVES, merge};
use crate::{DType, Error, Layout, Result};

/// The maximum rank of a caller's tensor. The planner may split axes further, up to the limit of a [`Layout`].
pub(crate) const MAX_RANK: usize = 8;

pub(crate) type Shape = ArrayVec<usize, MAX_LEAVES>;

/// A strided array in `memory`. Its layout has one leaf for each axis, in the order of the shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Strided<M> {
    pub(crate) memory: M,
    pub(crate) dtype: DType,
    pub(crate) offset: usize,
    pub(crate) layout: Layout,
}

/// Converts an axis, which counts from the end if it is negative, to an index below `rank`.
pub(crate) fn axis_index(axis: isize, rank: usize) -> Result<usize> {
    let index = if axis < 0 { rank.checked_add_signed(axis) } else { Some(axis as usize) };
    index.filter(|&index| index < rank).ok_or(Error::Axis { axis, rank })
}

/// The common shape of `a` and `b` under NumPy's broadcasting rules, if there is one.
pub(crate) fn broadcast_shapes(a: &[usize], b: &[usize]) -> Option<Shape> {
    let rank = a.len().max(b.len());
    let len = |shape: &[usize], axis: usize| {
        (axis + shape.len()).checked_sub(rank).map_or(1, |at| shape[at])
    };
    let both = |axis| match (len(a, axis), len(b, axis)) {
        (1, len) | (len, 1) => Some(len),
        (a, b) => (a == b).then_some(a),
    };
    (0..rank).map(both).collect()
}

impl Layout {
    pub(crate) fn of_axes(shape: &[usize], strides: impl Iterator<Item = isize>) -> Result<Self> {
        Self::from_leaves(shape.iter().zip(strides).map(|(&len, stride)| Axis::new(len, stride)))
    }

    pub(crate) fn row_major(shape: &[usize]) -> Result<Self> {
        Ok(Self::of_axes(shape, repeat(0))?.compacted((0..shape.len()).rev()))
    }
}

impl<M: Copy> Strided<M> {
    pub(crate) fn axes(&self) -> &[Axis] {
        self.layout.leaves()
    }

    pub(crate) fn rank(&self) -> usize {
        self.axes().len()
    }

    pub(crate) fn shape(&self) -> Shape {
        self.axes().iter().map(|axis| axis.len).collect()
    }

    /// The axis at position `back` from the end, where 1 is the last axis.
    pub(crate) fn back(&self, back: usize) -> Axis {
        self.axes()[self.rank() - back]
    }

    pub(crate) fn with_axes(self, axes: impl IntoIterator<Item = Axis>) -> Result<Self> {
        Ok(Self { layout: Layout::from_leaves(axes)?, ..self })
    }

    pub(crate) fn swapped(mut self, a: usize, b: usize) -> Self {
        self.layout.leaves_mut().swap(a, b);
        self
    }

    /// Swaps the last two axes.
    pub(crate) fn t(self) -> Self {
        self.swapped(self.rank() - 2, self.rank() - 1)
    }

    /// Selects the indices `begin + j·step` of `axis`, for j below `len`. They must be in range.
    pub(crate) fn stepped(mut self, axis: usize, begin: usize, len: usize, step: isize) -> Self {
        let stride = self.axes()[axis].stride();
        // The offset can overflow only in an empty view, and the stride only if `len` ≤ 1. Neither is then used.
        self.offset = self.offset.wrapping_add_signed((begin as isize).wrapping_mul(stride));
        self.layout.leaves_mut()[axis] = Axis::new(len, stride.wrapping_mul(step));
        self
    }

    /// Restricts `axis` to a range of its indices. `name` identifies the axis in the error.
    pub(super) fn narrowed(
        self,
        name: &'static str,
        axis: usize,
        range: impl RangeBounds<usize>,
    ) -> Result<Self> {
        let len = self.axes()[axis].len;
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
        if start > end || end > len {
            return Err(Error::Range { axis: name, start, end, len });
        }
        Ok(self.stepped(axis, start, end - start, 1))
    }

    /// Replaces `removed` axes, starting at `at`, with `inserted`.
    pub(crate) fn spliced(self, at: usize, removed: usize, inserted: &[Axis]) -> Result<Self> {
        let (before, after) = (&self.axes()[..at], &self.axes()[at + removed..]);
        self.with_axes([before, inserted, after].into_iter().flatten().copied())
    }

    /// Inserts an axis of length one at `at`.
    pub(crate) fn unsqueezed(self, at: usize) -> Result<Self> {
        self.spliced(at, 0, &[Axis::new(1, 0)])
    }

    /// Splits `axis` into two axes of these lengths, whose product must not exceed its length.
    pub(crate) fn split(self, axis: usize, [outer, inner]: [usize; 2]) -> Result<Self> {
        let stride = self.axes()[axis].stride();
        let outer = Axis::new(outer, stride.wrapping_mul(inner as isize));
        self.spliced(axis, 1, &[outer, Axis::new(inner, stride)])
    }

    /// Broadcasts to `shape` with strides of zero. `name` identifies the operand in the error.
    pub(crate) fn broadcast(self, name: &'static str, shape: &[usize]) -> Result<Self> {
        let own = self.shape();
        if shape.len() > MAX_LEAVES
            || broadcast_shapes(&own, shape).is_none_or(|both| both != *shape)
        {
            return Err(Error::shape(name, &own, format!("must broadcast to {shape:?}")));
        }
        let new = repeat_n(Axis::new(1, 0), shape.len() - own.len());
        let axes = new.chain(self.axes().iter().copied()).zip(shape);
        self.with_axes(axes.map(|(axis, &len)| Axis::shared(len, [axis])))
    }

    /// Gives the elements, taken in row-major order, another shape.
    pub(crate) fn reshaped(self, shape: &[usize]) -> Result<Self> {
        let (walk, new) = (merge(self.axes().iter().rev().copied()), Layout::row_major(shape)?);
        Ok(Self { layout: self.layout.reshaped(walk, new, (0..shape.len()).rev())?, ..self })
    }
}
