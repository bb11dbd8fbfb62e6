//! A block: the items that one thread takes through a whole routine while they stay in its cache.

use std::fmt;

use manymat_device::InstructionSet;

use crate::dispatch::with_vector;
use crate::scratch::{CACHE_LINE, Scope, Scratch};
use crate::simd::Real;
use crate::threads::leaves_threads_idle;
use crate::{Matrix, Result};

/// How matrices are assigned to the lanes of SIMD vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mapping {
    /// Each lane has its own matrix, as in MKL's compact routines. This suits small matrices.
    MatrixPerLane,
    /// The lanes have consecutive rows of one matrix, and large products go to faer.
    RowPerLane,
}

/// The arithmetic of a routine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    /// The processor must have it.
    pub instruction_set: InstructionSet,
    /// How its lanes are used.
    pub mapping: Mapping,
    /// Whether real numbers are `f64` rather than `f32`.
    pub is_double: bool,
    /// Whether the routine's matrices are complex.
    pub is_complex: bool,
}

impl Format {
    #[inline]
    pub(crate) fn primitive_bytes(self) -> usize {
        if self.is_double { size_of::<f64>() } else { size_of::<f32>() }
    }

    /// The number of real numbers in a vector.
    #[inline]
    pub fn vector_lanes(self) -> usize {
        with_vector!(self, V => V::LANES)
    }

    /// The number of items in a group, whose matrices are computed on together.
    #[inline]
    pub fn group_items(self) -> usize {
        if self.mapping == Mapping::MatrixPerLane { self.vector_lanes() } else { 1 }
    }

    /// The size of one element of one matrix.
    #[inline]
    pub fn element_bytes(self) -> usize {
        self.primitive_bytes() << usize::from(self.is_complex)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (set, lanes) = (self.instruction_set, self.vector_lanes());
        match self.mapping {
            Mapping::MatrixPerLane => write!(f, "{set}, with a matrix in each of {lanes} lanes"),
            Mapping::RowPerLane => write!(f, "{set}, with a row in each of {lanes} lanes"),
        }
    }
}

/// Some items of a batch, and the scratch memory for their matrices.
pub struct Block {
    pub(crate) format: Format,
    pub(crate) items: usize,
    pub(crate) group_items: usize,
    pub(crate) groups: usize,
    /// The number of blocks of the call, which run in parallel.
    siblings: usize,
    pub(crate) scratch: Scratch,
}

impl Block {
    /// A block of so many `items`, which is one of `siblings` in its call.
    #[inline]
    pub fn new(format: Format, items: usize, siblings: usize) -> Self {
        let group_items = format.group_items();
        let groups = (items + group_items - 1) >> group_items.ilog2();
        Self { format, items, group_items, groups, siblings, scratch: Scratch::new() }
    }

    /// Its arithmetic.
    #[inline]
    pub fn format(&self) -> Format {
        self.format
    }

    /// A new column-major matrix for each item, of unspecified contents.
    #[inline]
    pub fn matrix(&self, shape: [usize; 2]) -> Result<Matrix<'_>> {
        self.allocate(shape, self.format.is_complex)
    }

    /// The same with real elements, even if the routine is complex.
    #[inline]
    pub fn real_matrix(&self, shape: [usize; 2]) -> Result<Matrix<'_>> {
        self.allocate(shape, false)
    }

    /// A new matrix that all items share, of unspecified contents. Only values that are the same for all may be written.
    #[inline]
    pub fn shared_matrix(&self, shape: [usize; 2]) -> Result<Matrix<'_>> {
        let mut matrix = self.allocate_for(1, shape, self.format.is_complex)?;
        matrix.group_stride = 0;
        Ok(matrix)
    }

    /// Matrices that are made while the result lives are temporary, and must not be used after it is dropped.
    #[inline]
    pub fn scope(&self) -> Scope<'_> {
        self.scratch.scope()
    }

    #[inline]
    pub(crate) fn allocate(&self, shape: [usize; 2], is_complex: bool) -> Result<Matrix<'_>> {
        self.allocate_for(self.groups, shape, is_complex)
    }

    /// Unless `groups` is all of them, the caller must set the stride between groups to zero.
    #[inline]
    fn allocate_for(
        &self,
        groups: usize,
        [rows, cols]: [usize; 2],
        is_complex: bool,
    ) -> Result<Matrix<'_>> {
        let element = self.element_bytes(is_complex);
        let mut column = rows.saturating_mul(element).min(isize::MAX as usize);
        if !self.has_matrix_per_lane() && column > CACHE_LINE {
            column = column.next_multiple_of(CACHE_LINE);
        }
        // A row of such columns would fall into only a few sets of the L1 cache.
        if column.is_multiple_of(1024) && column > 0 {
            column += element.max(CACHE_LINE);
        }
        let group = column.saturating_mul(cols);
        let data = self.scratch.allocate(group.saturating_mul(groups))?;
        let strides = [element as isize, column as isize];
        // SAFETY: the memory was allocated for these strides, and lives as long as the block.
        Ok(unsafe { Matrix::new(self, data, [rows, cols], strides, group as isize, is_complex) })
    }

    /// The size of one element of all the matrices of a group.
    #[inline]
    pub(crate) fn element_bytes(&self, is_complex: bool) -> usize {
        (self.group_items * self.format.primitive_bytes()) << usize::from(is_complex)
    }

    #[inline]
    pub(crate) fn has_matrix_per_lane(&self) -> bool {
        self.format.mapping == Mapping::MatrixPerLane
    }

    /// Whether the work on one matrix should be divided among threads. The answer must not change any result.
    #[inline]
    pub(crate) fn has_idle_threads(&self) -> Result<bool> {
        leaves_threads_idle(self.siblings)
    }
}
