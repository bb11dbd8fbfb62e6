//! The typed matrices and vectors that kernels compute on. Every access is checked against their lengths.

mod line;
mod spans;

use std::marker::PhantomData;

pub(crate) use line::Line;

use crate::simd::Number;

/// The matrices of each group of a block.
#[derive(Clone, Copy)]
pub(crate) struct Groups<'a, N> {
    first: View<'a, N>,
    pub(crate) count: usize,
    /// In bytes.
    pub(crate) stride: isize,
}

impl<'a, N: Number> Groups<'a, N> {
    /// # Safety
    /// `count` views must be valid, each `stride` bytes after the one before.
    #[inline(always)]
    pub(crate) unsafe fn new(first: View<'a, N>, count: usize, stride: isize) -> Self {
        Self { first, count, stride }
    }

    #[inline(always)]
    pub(crate) fn at(self, group: usize) -> View<'a, N> {
        assert!(group < self.count);
        let data = self.first.data.wrapping_byte_offset(group as isize * self.stride);
        View { data, ..self.first }
    }

    /// One row of each group's matrix, as a matrix with a row for each group. An element must be a whole packet.
    #[inline(always)]
    pub(crate) fn across(self, row: usize) -> View<'a, N> {
        assert!(row < self.first.rows && N::PACKET == 1);
        let strides = [self.stride, self.first.strides[1]];
        View { data: self.first.address(row, 0), rows: self.count, strides, ..self.first }
    }
}

/// A strided matrix of `N`. It is read as its conjugate if it is marked so.
#[derive(Clone, Copy)]
pub(crate) struct View<'a, N> {
    data: *mut N,
    rows: usize,
    cols: usize,
    /// In bytes.
    strides: [isize; 2],
    is_conjugated: bool,
    memory: PhantomData<&'a N>,
}

impl<'a, N: Number> View<'a, N> {
    /// # Safety
    /// The strides, which are in bytes, must lead to initialised and aligned elements that live for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn new(
        data: *mut N,
        [rows, cols]: [usize; 2],
        strides: [isize; 2],
        is_conjugated: bool,
    ) -> Self {
        Self { data, rows, cols, strides, is_conjugated, memory: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn rows(self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub(crate) fn cols(self) -> usize {
        self.cols
    }

    #[inline(always)]
    pub(crate) fn t(self) -> Self {
        let strides = [self.strides[1], self.strides[0]];
        Self { rows: self.cols, cols: self.rows, strides, ..self }
    }

    /// The same matrix with its rows in reverse order.
    #[inline(always)]
    pub(crate) fn upside_down(self) -> Self {
        let strides = [-self.strides[0], self.strides[1]];
        Self { data: self.address(self.rows.saturating_sub(1), 0), strides, ..self }
    }

    /// The submatrix that starts at this row and column.
    #[inline(always)]
    pub(crate) fn corner(self, row: usize, col: usize) -> Self {
        assert!(row <= self.rows && col <= self.cols);
        Self { data: self.address(row, col), rows: self.rows - row, cols: self.cols - col, ..self }
    }

    #[inline(always)]
    pub(crate) fn first_cols(self, cols: usize) -> Self {
        assert!(cols <= self.cols);
        Self { cols, ..self }
    }

    /// The largest magnitude of a real or imaginary part, or NaN if there is one.
    #[inline(always)]
    pub(crate) fn largest(self) -> N::Real {
        let mut largest = N::Packet::zero();
        for col in 0..self.cols {
            largest = self.col(col).largest_packet(largest);
        }
        N::largest(largest.re())
    }

    /// Where an element would be. The indices are not checked.
    #[inline(always)]
    pub(crate) fn address(self, row: usize, col: usize) -> *mut N {
        let [down, across] = self.strides;
        let offset =
            (row as isize).wrapping_mul(down).wrapping_add((col as isize).wrapping_mul(across));
        self.data.wrapping_byte_offset(offset)
    }

    /// Where the packet would be that comes `index` packets below an element. Its elements must be contiguous.
    #[inline(always)]
    pub(crate) fn packet_address(self, row: usize, index: usize, col: usize) -> *mut N {
        match N::PACKET {
            1 => self.address(row + index, col),
            _ => self.address(0, col).wrapping_add(row + index * N::PACKET),
        }
    }

    /// Whether the elements of each packet of a column are contiguous.
    #[inline(always)]
    pub(crate) fn has_packets(self) -> bool {
        N::PACKET == 1 || self.strides[0] == size_of::<N>() as isize
    }

    #[inline(always)]
    pub(crate) fn is_conjugated(self) -> bool {
        self.is_conjugated
    }

    #[inline(always)]
    pub(crate) fn col(self, col: usize) -> Line<'a, N> {
        assert!(col < self.cols);
        let Self { rows: len, strides: [stride, _], is_conjugated, memory, .. } = self;
        // The stride of a single element is arbitrary.
        let stride = if N::PACKET > 1 && len <= 1 { size_of::<N>() as isize } else { stride };
        Line { data: self.address(0, col), len, stride, is_conjugated, memory }
    }

    /// `COUNT` columns, from `first` on.
    #[inline(always)]
    pub(crate) fn columns<const COUNT: usize>(self, first: usize) -> [Line<'a, N>; COUNT] {
        let mut columns = [self.col(first); COUNT];
        for (index, column) in columns.iter_mut().enumerate() {
            *column = self.col(first + index);
        }
        columns
    }

    #[inline(always)]
    pub(crate) fn row(self, row: usize) -> Line<'a, N> {
        self.t().col(row)
    }

    #[inline(always)]
    pub(crate) fn get(self, row: usize, col: usize) -> N {
        self.col(col).get(row)
    }

    #[inline(always)]
    pub(crate) fn set(self, row: usize, col: usize, value: N) {
        self.col(col).set(row, value);
    }
}
