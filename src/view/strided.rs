//! The geometry of a tensor, whatever holds its elements.

use std::iter::{repeat, repeat_n};

use arrayvec::ArrayVec;

use super::axes::{Axis, MAX_LEAVES, merge};
use crate::{DType, Error, Layout, Result};

/// The most axes of a caller's tensor. The planner splits axes, up to a layout's limit.
pub(crate) const MAX_RANK: usize = 8;

pub(crate) type Shape = ArrayVec<usize, MAX_LEAVES>;

/// Elements of `memory`. The layout has a leaf for each axis, slowest first when row-major.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Strided<M> {
    pub(crate) memory: M,
    pub(crate) dtype: DType,
    pub(crate) offset: usize,
    pub(crate) layout: Layout,
}

/// Which of `rank` axes is meant. Negative ones count from the last.
pub(crate) fn axis_index(axis: isize, rank: usize) -> Result<usize> {
    let index = if axis < 0 { rank.checked_add_signed(axis) } else { Some(axis as usize) };
    index.filter(|&index| index < rank).ok_or(Error::Axis { axis, rank })
}

/// The shape that both broadcast to, aligned at their last axes, if there is one.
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
        let (mut layout, mut stride) = (Self::of_axes(shape, repeat(0))?, 1);
        for leaf in layout.leaves_mut().iter_mut().rev() {
            leaf.strides = [stride];
            stride *= leaf.len.max(1) as isize;
        }
        Ok(layout)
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

    /// The axis `back` places from the end, the last being 1.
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

    /// With its last two axes swapped.
    pub(crate) fn t(self) -> Self {
        self.swapped(self.rank() - 2, self.rank() - 1)
    }

    /// Indices `begin + j·step` of `axis`, for j below `len`, all of which it has.
    pub(crate) fn stepped(mut self, axis: usize, begin: usize, len: usize, step: isize) -> Self {
        let stride = self.axes()[axis].stride();
        // These can wrap only where there is no element, or no second one, to reach.
        self.offset = self.offset.wrapping_add_signed((begin as isize).wrapping_mul(stride));
        self.layout.leaves_mut()[axis] = Axis::new(len, stride.wrapping_mul(step));
        self
    }

    /// With `removed` axes from `at` on replaced by `inserted`.
    pub(crate) fn spliced(self, at: usize, removed: usize, inserted: &[Axis]) -> Result<Self> {
        let (before, after) = (&self.axes()[..at], &self.axes()[at + removed..]);
        self.with_axes([before, inserted, after].into_iter().flatten().copied())
    }

    /// With a new axis of length one at `at`.
    pub(crate) fn unsqueezed(self, at: usize) -> Result<Self> {
        self.spliced(at, 0, &[Axis::new(1, 0)])
    }

    /// With `axis` cut into two of these lengths, whose product is no more than its own.
    pub(crate) fn split(self, axis: usize, [outer, inner]: [usize; 2]) -> Result<Self> {
        let stride = self.axes()[axis].stride();
        let outer = Axis::new(outer, stride.wrapping_mul(inner as isize));
        self.spliced(axis, 1, &[outer, Axis::new(inner, stride)])
    }

    /// Repeated to `shape`, by strides of zero. `name` is for the error.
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

    /// The same elements, in row-major order, under another shape.
    pub(crate) fn reshaped(self, shape: &[usize]) -> Result<Self> {
        let (walk, new) = (merge(self.axes().iter().rev().copied()), Layout::row_major(shape)?);
        Ok(Self { layout: self.layout.recut(walk, new, (0..shape.len()).rev())?, ..self })
    }
}
