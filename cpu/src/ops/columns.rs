//! The operands of the vector loops, in one form that needs no branch for broadcasting.

use crate::scratch::CACHE_LINE;
use crate::simd::{Primitive, Real, prefetch};
use crate::{Block, Matrix, Result};

const PREFETCH_BYTES: usize = 2 << 10;

/// An argument of a function of [`Values`](super::Values).
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// The values themselves.
    Own,
    /// A matrix with any strides. An axis of length one is broadcast.
    Matrix(Matrix<'a>),
    /// The same number everywhere.
    Constant(f64),
    /// A number for each column.
    PerLine(&'a [f64]),
}

impl<'a> From<Matrix<'a>> for Input<'a> {
    fn from(matrix: Matrix<'a>) -> Self {
        Self::Matrix(matrix)
    }
}

impl From<f64> for Input<'_> {
    fn from(value: f64) -> Self {
        Self::Constant(value)
    }
}

impl<'a> From<&'a Vec<f64>> for Input<'a> {
    fn from(values: &'a Vec<f64>) -> Self {
        Self::PerLine(values)
    }
}

/// A matrix whose columns are either contiguous or one vector that repeats.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    data: *mut u8,
    /// The bytes from one row to the next, which is zero if a vector repeats, and from one column to the next.
    strides: [isize; 2],
}

impl Columns {
    /// The columns of `matrix` must be contiguous.
    pub(super) fn of(matrix: Matrix<'_>) -> Self {
        let block = matrix.block();
        assert!(!block.has_matrix_per_lane() && block.items == 1);
        assert!(matrix.has_contiguous_columns() && !matrix.is_complex());
        let strides = [block.format.primitive_bytes() as isize, matrix.strides[1]];
        Self { data: matrix.data, strides }
    }

    /// An argument of a function of `own`, which is not empty. The result may be in new scratch memory.
    pub(super) fn of_input(input: Input<'_>, own: Matrix<'_>) -> Result<Self> {
        let block = own.block();
        let bits =
            |value: f64| if block.format.is_double { value.bits() } else { (value as f32).bits() };
        let matrix = match input {
            Input::Own => own,
            Input::Matrix(matrix) => matrix.broadcast(own.shape()),
            Input::Constant(value) => return Self::repeating(block, 1, |_| bits(value)),
            Input::PerLine(values) => {
                assert_eq!(values.len(), own.cols());
                return Self::repeating(block, values.len(), |col| bits(values[col]));
            }
        };
        assert!(std::ptr::eq(matrix.block(), block));
        let distinct = if matrix.strides[1] == 0 { matrix.part(.., ..1) } else { matrix };
        if matrix.strides[0] != 0 || matrix.rows() == 1 {
            return Ok(Self::of(distinct.contiguous()?.broadcast(own.shape())));
        }
        Self::repeating(block, distinct.cols(), |col| {
            let address = distinct.data.wrapping_offset(col as isize * distinct.strides[1]);
            // SAFETY: this is the first element of a column.
            unsafe {
                if block.format.is_double {
                    *address.cast()
                } else {
                    u64::from(*address.cast::<u32>())
                }
            }
        })
    }

    /// Columns that each repeat the number with these `bits`. A single column serves for all.
    fn repeating(block: &Block, cols: usize, bits: impl Fn(usize) -> u64) -> Result<Self> {
        const WORDS: usize = CACHE_LINE / size_of::<u64>();
        let data = block.scratch.allocate(cols * CACHE_LINE)?;
        for col in 0..cols {
            let word = if block.format.is_double { bits(col) } else { bits(col) * (1 << 32 | 1) };
            // SAFETY: the new memory has a cache line for each column, which holds a vector of any instruction set.
            unsafe { data.cast::<[u64; WORDS]>().add(col).write([word; WORDS]) };
        }
        Ok(Self { data, strides: [0, if cols == 1 { 0 } else { CACHE_LINE as isize }] })
    }

    #[inline(always)]
    fn address<T>(self, row: usize, col: usize) -> *mut T {
        self.data
            .wrapping_offset(row as isize * self.strides[0] + col as isize * self.strides[1])
            .cast()
    }

    /// Loads `len` elements of a column, followed by zeros.
    ///
    /// # Safety
    /// The matrix must have these elements, in the type of `V`'s lanes, and `len` must be from one to their number.
    #[inline(always)]
    pub(super) unsafe fn load<V: Real>(self, row: usize, col: usize, len: usize) -> V {
        // SAFETY: the caller gives these elements.
        unsafe { V::load_lanes(self.address(row, col), len) }
    }

    /// Like [`load`](Self::load), and it prefetches a later part of the column. The vector loops are too long for the
    /// processor to have enough of their loads in flight.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    #[inline(always)]
    pub(super) unsafe fn stream<V: Real>(self, row: usize, col: usize, len: usize) -> V {
        if V::LANES > 1 {
            prefetch(self.address(row + PREFETCH_BYTES / size_of::<V::Primitive>(), col));
        }
        // SAFETY: the caller gives these elements.
        unsafe { self.load(row, col, len) }
    }

    /// # Safety
    /// As for [`load`](Self::load). The matrix must be one that may be written.
    #[inline(always)]
    pub(super) unsafe fn store<V: Real>(self, row: usize, col: usize, len: usize, vector: V) {
        // SAFETY: the caller gives these elements.
        unsafe { vector.store_lanes(self.address(row, col), len) }
    }
}
