//! The handle by which algorithms refer to matrices without knowing their type of number.

use std::ops::{Bound, Range, RangeBounds};

use crate::simd::Number;
use crate::view::{Groups, View};
use crate::{Block, Result};

/// One triangle of a matrix, with its diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Triangle {
    /// Elements whose row is at least their column.
    Lower,
    /// Elements whose row is at most their column.
    Upper,
}

impl Triangle {
    /// The same triangle in the transpose.
    #[must_use]
    #[inline]
    pub fn flipped(self) -> Self {
        if self == Self::Lower { Self::Upper } else { Self::Lower }
    }

    /// The rows of column `col` that are in `triangle`. `None` stands for the whole matrix.
    #[inline(always)]
    pub(crate) fn rows_of(triangle: Option<Self>, col: usize, rows: usize) -> Range<usize> {
        match triangle {
            None => 0..rows,
            Some(Self::Lower) => col.min(rows)..rows,
            Some(Self::Upper) => 0..rows.min(col + 1),
        }
    }
}

/// A strided matrix for each item of a [`Block`].
///
/// Like a reference to a `Cell`, it is `Copy` and can be written through. The arguments of a routine must not overlap
/// unless the routine says so, and one that is written must not be conjugated.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    block: &'a Block,
    pub(crate) data: *mut u8,
    shape: [usize; 2],
    /// Like `group_stride`, these are in bytes.
    pub(crate) strides: [isize; 2],
    pub(crate) group_stride: isize,
    is_complex: bool,
    pub(crate) is_conjugated: bool,
}

#[inline]
pub(crate) fn within(range: impl RangeBounds<usize>, len: usize) -> Range<usize> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last + 1,
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    assert!(start <= end && end <= len);
    start..end
}

impl<'a> Matrix<'a> {
    /// # Safety
    /// For each group of `block`, the strides must lead to initialised and aligned elements that live for `'a`.
    #[inline]
    pub(crate) unsafe fn new(
        block: &'a Block,
        data: *mut u8,
        shape: [usize; 2],
        strides: [isize; 2],
        group_stride: isize,
        is_complex: bool,
    ) -> Self {
        Self { block, data, shape, strides, group_stride, is_complex, is_conjugated: false }
    }

    /// The block that it belongs to.
    #[inline(always)]
    pub fn block(&self) -> &'a Block {
        self.block
    }

    /// Rows, then columns.
    #[inline]
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    /// The number of columns.
    #[inline]
    pub fn cols(&self) -> usize {
        self.shape[1]
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    #[inline(always)]
    pub(crate) fn is_complex(&self) -> bool {
        self.is_complex
    }

    /// A new column-major matrix of the same type, of unspecified contents.
    #[inline]
    pub fn similar(&self, shape: [usize; 2]) -> Result<Self> {
        self.block.allocate(shape, self.is_complex)
    }

    /// Its transpose.
    #[must_use]
    #[inline]
    pub fn t(self) -> Self {
        let ([rows, cols], [down, across]) = (self.shape, self.strides);
        Self { shape: [cols, rows], strides: [across, down], ..self }
    }

    /// Its conjugate if `condition` holds, and otherwise itself.
    #[must_use]
    #[inline]
    pub fn conj_if(self, condition: bool) -> Self {
        Self { is_conjugated: self.is_conjugated != (condition && self.is_complex), ..self }
    }

    /// Its conjugate transpose.
    #[must_use]
    #[inline]
    pub fn adjoint(self) -> Self {
        self.t().conj_if(true)
    }

    /// A submatrix.
    #[must_use]
    #[inline]
    pub fn part(self, rows: impl RangeBounds<usize>, cols: impl RangeBounds<usize>) -> Self {
        let (rows, cols) = (within(rows, self.rows()), within(cols, self.cols()));
        let offset = rows.start as isize * self.strides[0] + cols.start as isize * self.strides[1];
        Self { data: self.data.wrapping_offset(offset), shape: [rows.len(), cols.len()], ..self }
    }

    /// The rows above `at`, and the rest.
    #[inline]
    pub fn split_rows(self, at: usize) -> [Self; 2] {
        [self.part(..at, ..), self.part(at.., ..)]
    }

    /// The columns to the left of `at`, and the rest.
    #[inline]
    pub fn split_cols(self, at: usize) -> [Self; 2] {
        [self.part(.., ..at), self.part(.., at..)]
    }

    /// The rows of a partition into 2×2 submatrices, of which the first is `at` × `at`.
    #[inline]
    pub(crate) fn quadrants(self, at: usize) -> [[Self; 2]; 2] {
        self.split_rows(at).map(|rows| rows.split_cols(at))
    }

    /// Its diagonal, as a column.
    #[must_use]
    #[inline]
    pub fn diagonal(self) -> Self {
        let strides = [self.strides[0] + self.strides[1], 0];
        Self { shape: [self.rows().min(self.cols()), 1], strides, ..self }
    }

    /// Repeats each axis of length one, to the given shape.
    #[must_use]
    #[inline]
    pub fn broadcast(mut self, shape: [usize; 2]) -> Self {
        for axis in [0, 1] {
            if self.shape[axis] != shape[axis] {
                assert_eq!(self.shape[axis], 1);
                (self.shape[axis], self.strides[axis]) = (shape[axis], 0);
            }
        }
        self
    }

    /// The matrix within this column that starts at element `offset`, and whose `strides` count elements.
    #[must_use]
    #[inline]
    pub fn window(self, offset: isize, shape: [usize; 2], strides: [isize; 2]) -> Self {
        let reach = [0, 1].map(|axis| shape[axis].saturating_sub(1) as isize * strides[axis]);
        let (low, high) = (reach[0].min(0) + reach[1].min(0), reach[0].max(0) + reach[1].max(0));
        assert!(self.cols() == 1 && offset + low >= 0 && offset + high < self.rows() as isize);
        let element = self.strides[0];
        // Kernels expect a single row or column to look like part of a column-major matrix.
        let down = if shape[0] > 1 { strides[0] * element } else { element };
        let across =
            if shape[1] > 1 { strides[1] * element } else { down.abs() * shape[0] as isize };
        Self {
            data: self.data.wrapping_offset(offset * element),
            shape,
            strides: [down, across],
            ..self
        }
    }

    /// Whether it starts at the same element as `other`, and reads it in the same way.
    #[inline]
    pub fn is_same_as(self, other: Self) -> bool {
        (self.data, self.is_conjugated) == (other.data, other.is_conjugated)
    }

    /// Whether the real part of the first element is nonzero in any item.
    pub fn is_any_nonzero(self) -> bool {
        assert!(!self.is_empty());
        let (lanes, bytes) = (self.block.group_items, self.block.format.primitive_bytes());
        (0..self.block.items).any(|item| {
            let group = self.data.wrapping_offset((item / lanes) as isize * self.group_stride);
            let address = group.wrapping_add(item % lanes * bytes);
            // SAFETY: the item has this element, whose real part has the block's type.
            unsafe {
                if self.block.format.is_double {
                    *address.cast::<f64>() != 0.0
                } else {
                    *address.cast::<f32>() != 0.0
                }
            }
        })
    }

    /// The real parts of its elements.
    #[must_use]
    #[inline]
    pub fn re(self) -> Self {
        Self { is_complex: false, is_conjugated: false, ..self }
    }

    /// The imaginary parts of the elements of a complex matrix.
    #[must_use]
    #[inline]
    pub fn im(self) -> Self {
        assert!(self.is_complex && !self.is_conjugated);
        Self { data: self.data.wrapping_add(self.block.element_bytes(false)), ..self.re() }
    }

    /// All its columns, one below another. Each must begin where the one before ends.
    #[inline]
    pub(crate) fn as_one_column(self) -> Self {
        assert_eq!(self.strides[1], self.strides[0] * self.rows() as isize);
        Self { shape: [self.rows() * self.cols(), 1], ..self }
    }

    /// A real matrix in which each complex element is two rows. The columns must be contiguous.
    #[inline]
    pub(crate) fn as_real(self) -> Self {
        assert!(self.has_contiguous_columns() && !self.is_conjugated);
        let rows = self.rows() << usize::from(self.is_complex);
        let strides = [self.block.element_bytes(false) as isize, self.strides[1]];
        Self { shape: [rows, self.cols()], strides, ..self.re() }
    }

    #[inline]
    pub(crate) fn has_contiguous_columns(&self) -> bool {
        self.rows() <= 1 || self.strides[0] == self.block.element_bytes(self.is_complex) as isize
    }

    /// Whether it is better to go along its rows than down its columns.
    #[inline]
    pub(crate) fn is_row_major(&self) -> bool {
        let [down, across] = self.strides.map(isize::unsigned_abs);
        let is_fast_row = self.block.has_matrix_per_lane() || self.t().has_contiguous_columns();
        self.cols() > 1 && if self.rows() == 1 { is_fast_row } else { across < down }
    }

    /// Itself or its transpose, whichever is column-major, for work that treats all elements alike.
    #[inline]
    pub(crate) fn along_memory(self) -> Self {
        if self.is_row_major() || !self.has_contiguous_columns() { self.t() } else { self }
    }

    /// The address of an element, in a block of one item whose matrix is real.
    fn address(&self, row: usize, col: usize) -> *mut u8 {
        assert!(
            self.block.items == 1 && !self.is_complex && row < self.rows() && col < self.cols()
        );
        self.data.wrapping_offset(row as isize * self.strides[0] + col as isize * self.strides[1])
    }

    /// One element, in a block of one item whose matrix is real.
    #[inline]
    pub(crate) fn number(&self, row: usize, col: usize) -> f64 {
        let address = self.address(row, col);
        // SAFETY: the element exists, and has the block's type.
        unsafe {
            if self.block.format.is_double {
                *address.cast()
            } else {
                f64::from(*address.cast::<f32>())
            }
        }
    }

    #[inline]
    pub(crate) fn set_number(&self, row: usize, col: usize, value: f64) {
        self.part(row..=row, ..).set_column(col, std::iter::once(value));
    }

    /// Sets the first elements of a column, in a block of one item whose matrix is real.
    #[inline]
    pub(crate) fn set_column(&self, col: usize, values: impl Iterator<Item = f64>) {
        let (start, stride, is_double) =
            (self.address(0, col), self.strides[0], self.block.format.is_double);
        for (row, value) in (0..self.rows() as isize).zip(values) {
            let address = start.wrapping_offset(row * stride);
            // SAFETY: the element exists, and has the block's type.
            unsafe {
                if is_double { *address.cast() = value } else { *address.cast() = value as f32 }
            }
        }
    }

    /// Its groups as matrices of `N`, which must be the number type of `block` or its real part.
    #[inline(always)]
    pub(crate) fn groups<N: Number>(&self, block: &Block) -> Groups<'a, N> {
        assert!(std::ptr::eq(self.block, block) && N::IS_COMPLEX == self.is_complex);
        assert!(size_of::<N>() == block.element_bytes(self.is_complex));
        // SAFETY: the elements of each group are valid, and have the size of `N`.
        unsafe {
            let first = View::new(self.data.cast(), self.shape, self.strides, self.is_conjugated);
            Groups::new(first, block.groups, self.group_stride)
        }
    }
}
