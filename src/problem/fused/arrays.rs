//! Where one operand's arrays are, for the code that runs on the host.

use manymat_device::Buffer;

use super::{AXES, Shape};
use crate::DType;
use crate::problem::matrices::Matrices;
use crate::view::Axis;

/// An array for each item of a chunk. All counts are in elements.
#[derive(Clone, Copy)]
pub(crate) struct Arrays<'a> {
    pub(crate) buffer: &'a Buffer,
    pub(crate) dtype: DType,
    pub(crate) offset: usize,
    pub(crate) items: Axis,
    pub(crate) shape: Shape,
    pub(crate) strides: [isize; AXES],
    pub(crate) is_conjugated: bool,
}

impl<'a> Arrays<'a> {
    /// The position in the buffer of an element of an item.
    pub(crate) fn position(&self, item: usize, index: [usize; AXES]) -> usize {
        let within: isize =
            index.into_iter().zip(self.strides).map(|(at, stride)| at as isize * stride).sum();
        self.offset.wrapping_add_signed(item as isize * self.items.stride() + within)
    }

    /// A matrix with these `axes` that starts at `offset` within each item.
    pub(crate) fn matrices(&self, offset: isize, axes: [Axis; 2]) -> Matrices<'a> {
        let Self { buffer, dtype, is_conjugated: conjugate, .. } = *self;
        let (offset, batch) =
            (self.offset.wrapping_add_signed(offset), [self.items].into_iter().collect());
        Matrices { buffer, dtype, offset, axes, conjugate, is_indirect: false, batch }
    }

    /// The rows and the columns of a vector or a matrix with so many axes. A vector is a column.
    pub(crate) fn rows_and_cols(shape: Shape, strides: [isize; AXES], rank: usize) -> [Axis; 2] {
        let [rows, cols] = [2, 3].map(|axis| Axis::new(shape[axis], strides[axis]));
        if rank == 1 { [cols, rows] } else { [rows, cols] }
    }
}

/// The sum of the items' `values` into one `result`, for one chunk of a call.
pub(crate) struct Assembly<'a> {
    /// They are dense and row-major, and may be overwritten.
    pub(crate) values: Arrays<'a>,
    pub(crate) result: Arrays<'a>,
    /// The index of the chunk's first item. Only the first chunk overwrites the result.
    pub(crate) first_item: usize,
    /// For a scatter, the indices, and the rows and columns of the result.
    pub(crate) scatter: Option<(Arrays<'a>, [Axis; 2])>,
}
