//! Matrices in the caller's memory.

use std::marker::PhantomData;
use std::ops::RangeBounds;

use crate::Triangle;
use crate::matrix::within;

/// The type of an operand's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Stored {
    F16,
    BF16,
    F32,
    F64,
    C32,
    C64,
    /// A byte that kernels hold as one if it is not zero.
    Boolean,
    /// An `i32` that kernels hold as a real number, such as a status.
    Integer,
    /// An `i32` that counts rows from one. Kernels hold it as an index that counts from zero.
    Pivot,
}

impl Stored {
    #[inline]
    pub(crate) fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    /// The size of a real element, or of one part of a complex one.
    #[inline]
    pub(crate) fn part_bytes(self) -> usize {
        match self {
            Self::Boolean => 1,
            Self::F16 | Self::BF16 => 2,
            Self::F32 | Self::C32 | Self::Integer | Self::Pivot => 4,
            Self::F64 | Self::C64 => 8,
        }
    }

    /// The size of an element.
    #[inline]
    pub fn bytes(self) -> usize {
        self.part_bytes() << usize::from(self.is_complex())
    }
}

/// Where the matrix of each item of a block starts, in elements after the operand's address.
#[derive(Clone, Copy)]
pub enum Items<'a> {
    /// At the multiples of this stride.
    Strided(isize),
    /// At these offsets. Such matrices are never used [in place](crate::Block::in_place).
    Listed(&'a [isize]),
    /// As far as each of these addresses is from the first of them. These are never used in place either.
    Addresses(&'a [usize]),
}

/// A strided matrix in the caller's memory for each item of a block.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub(crate) data: *mut u8,
    pub(crate) stored: Stored,
    pub(crate) shape: [usize; 2],
    /// In elements.
    pub(crate) strides: [isize; 2],
    pub(crate) items: Items<'a>,
    pub(crate) count: usize,
    pub(crate) is_conjugated: bool,
    pub(crate) triangle: Option<Triangle>,
    memory: PhantomData<&'a [u8]>,
}

impl<'a> Operand<'a> {
    /// The matrices of `count` items, which have this `shape` and these `strides` in elements.
    ///
    /// # Safety
    /// All their elements must be initialised and aligned, and live for `'a`. For that time, no other thread may write
    /// them, and none may read those that are stored through this operand.
    #[inline]
    pub unsafe fn new(
        data: *mut u8,
        stored: Stored,
        shape: [usize; 2],
        strides: [isize; 2],
        items: Items<'a>,
        count: usize,
    ) -> Self {
        let (is_conjugated, triangle, memory) = (false, None, PhantomData);
        Self { data, stored, shape, strides, items, count, is_conjugated, triangle, memory }
    }

    /// Rows, then columns.
    #[inline]
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The same integers, taken as [pivots](Stored::Pivot).
    #[must_use]
    #[inline]
    pub fn of_pivots(self) -> Self {
        assert_eq!(self.stored, Stored::Integer);
        Self { stored: Stored::Pivot, ..self }
    }

    /// Its diagonal, as a column.
    #[must_use]
    #[inline]
    pub fn diagonal(self) -> Self {
        let ([rows, cols], [down, across]) = (self.shape, self.strides);
        Self { shape: [rows.min(cols), 1], strides: [down + across, 0], ..self }
    }

    /// Its transpose.
    #[must_use]
    #[inline]
    pub fn t(self) -> Self {
        let ([rows, cols], [down, across]) = (self.shape, self.strides);
        let triangle = self.triangle.map(Triangle::flipped);
        Self { shape: [cols, rows], strides: [across, down], triangle, ..self }
    }

    /// Its transpose if `condition` holds, and otherwise itself.
    #[must_use]
    #[inline]
    pub fn t_if(self, condition: bool) -> Self {
        if condition { self.t() } else { self }
    }

    /// Its conjugate if `condition` holds, and otherwise itself.
    #[must_use]
    #[inline]
    pub fn conj_if(self, condition: bool) -> Self {
        Self {
            is_conjugated: self.is_conjugated != (condition && self.stored.is_complex()),
            ..self
        }
    }

    /// The same matrix with the order of its rows, of its columns or of both reversed. It must be stored whole.
    #[must_use]
    #[inline]
    pub fn reversed(mut self, axes: [bool; 2]) -> Self {
        assert!(self.triangle.is_none());
        for axis in [0, 1].into_iter().filter(|&axis| axes[axis]) {
            let reach = self.shape[axis].saturating_sub(1) as isize * self.strides[axis];
            self.data = self.data.wrapping_offset(reach * self.stored.bytes() as isize);
            self.strides[axis] = -self.strides[axis];
        }
        self
    }

    /// Only this triangle is stored. A load may leave the other one unspecified.
    #[must_use]
    #[inline]
    pub fn only(self, triangle: impl Into<Option<Triangle>>) -> Self {
        Self { triangle: triangle.into(), ..self }
    }

    /// A submatrix.
    #[must_use]
    #[inline]
    pub fn part(self, rows: impl RangeBounds<usize>, cols: impl RangeBounds<usize>) -> Self {
        let (rows, cols) = (within(rows, self.shape[0]), within(cols, self.shape[1]));
        let offset = rows.start as isize * self.strides[0] + cols.start as isize * self.strides[1];
        let data = self.data.wrapping_offset(offset * self.stored.bytes() as isize);
        Self { data, shape: [rows.len(), cols.len()], ..self }
    }

    /// Whether it is better to go along its rows than down its columns.
    #[inline]
    pub fn is_row_major(&self) -> bool {
        let ([rows, cols], [down, across]) = (self.shape, self.strides.map(isize::unsigned_abs));
        cols > 1 && (rows == 1 || across < down)
    }

    #[inline]
    pub(crate) fn has_contiguous_columns(&self) -> bool {
        self.shape[0] <= 1 || self.strides[0] == 1
    }

    /// The address of an item's first element.
    #[inline(always)]
    pub(crate) fn start_of(&self, item: usize) -> *mut u8 {
        assert!(item < self.count);
        let bytes = self.stored.bytes() as isize;
        self.data.wrapping_offset(match self.items {
            Items::Strided(stride) => item as isize * stride * bytes,
            Items::Listed(offsets) => offsets[item] * bytes,
            Items::Addresses(addresses) => addresses[item].wrapping_sub(addresses[0]) as isize,
        })
    }
}
