//! The shape of one item's array.

use std::ops::{Deref, DerefMut};

/// The number of axes of every node. An array with fewer has leading axes of length one.
pub(crate) const AXES: usize = 4;
/// This keeps every offset within an item in the range of an `int`.
pub(crate) const MAX_ELEMENTS: usize = 1 << 30;

/// Lengths from this one on are placeholders, which each run replaces with a length of its operands.
const FIRST_UNKNOWN: usize = 1 << (usize::BITS - 2);

/// Placeholder number `index`. They are far apart, so that adding to one by mistake does not give another.
pub(crate) fn unknown_length(index: usize) -> usize {
    FIRST_UNKNOWN + (index << 32)
}

pub(crate) fn is_unknown(len: usize) -> bool {
    len >= FIRST_UNKNOWN
}

/// The last two axes are the rows and columns of a matrix, and the first two make a stack of such matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape(pub(crate) [usize; AXES]);

impl Shape {
    pub(crate) const SCALAR: Self = Self([1; AXES]);

    /// `lens` must not have more than [`AXES`] entries.
    pub(crate) fn of(lens: &[usize]) -> Self {
        let mut shape = Self::SCALAR;
        shape[AXES - lens.len()..].copy_from_slice(lens);
        shape
    }

    pub(crate) fn rows(self) -> usize {
        self[2]
    }

    pub(crate) fn cols(self) -> usize {
        self[3]
    }

    pub(crate) fn matrix(self) -> [usize; 2] {
        [self.rows(), self.cols()]
    }

    pub(crate) fn is_matrix(self) -> bool {
        self[..2] == [1, 1]
    }

    /// The shape of the one matrix that has all of its matrices below each other.
    pub(crate) fn stacked(self) -> [usize; 2] {
        [self.with(3, 1).elements(), self.cols()]
    }

    pub(crate) fn elements(self) -> usize {
        self.0.into_iter().fold(1, usize::saturating_mul)
    }

    pub(crate) fn t(mut self) -> Self {
        self.swap(2, 3);
        self
    }

    pub(crate) fn with(mut self, axis: usize, len: usize) -> Self {
        self[axis] = len;
        self
    }

    /// The strides of its elements if the [stacked](Self::stacked) matrix has these strides.
    pub(crate) fn strides_in(self, [down, across]: [isize; 2]) -> [isize; AXES] {
        let matrix = down * self.rows() as isize;
        [matrix * self[1] as isize, matrix, down, across]
    }

    pub(crate) fn row_major(self) -> [isize; AXES] {
        self.strides_in([self.cols() as isize, 1])
    }

    /// Every index, in row-major order.
    pub(crate) fn indices(self) -> impl Iterator<Item = [usize; AXES]> {
        itertools::iproduct!(0..self[0], 0..self[1], 0..self[2], 0..self[3]).map(Into::into)
    }
}

impl Deref for Shape {
    type Target = [usize; AXES];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Shape {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
