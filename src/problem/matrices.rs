//! Where one operand's matrices are, for the code that runs on the host.

use manymat_device::Buffer;

use super::call::Call;
use crate::DType;
use crate::view::{Axes, Axis};

/// One operand's matrices on the host device.
#[derive(Clone)]
pub(crate) struct Matrices<'a> {
    pub(crate) buffer: &'a Buffer,
    pub(crate) dtype: DType,
    pub(crate) offset: usize,
    /// Rows, then columns.
    pub(crate) axes: [Axis; 2],
    pub(crate) conjugate: bool,
    /// Whether `buffer` is an array of pointers to the matrices.
    pub(crate) is_indirect: bool,
    /// Fastest first. All operands of a routine have the same lengths here.
    pub(crate) batch: Axes,
}

impl<'a> Matrices<'a> {
    /// Operand `index` of `call`, whose matrices have these `axes`.
    pub(crate) fn of(call: &Call<'a>, index: usize, axes: [Axis; 2], conjugate: bool) -> Self {
        let operand = &call.operands[index];
        let batch =
            call.batch.iter().zip(operand.strides).map(|(&len, stride)| Axis::new(len, stride));
        let (buffer, dtype, offset) = (operand.memory, operand.dtype, operand.offset);
        Self { buffer, dtype, offset, axes, conjugate, is_indirect: false, batch: batch.collect() }
    }

    /// An operand with a single element for each item, such as a status.
    pub(crate) fn scalars(call: &Call<'a>, index: usize) -> Self {
        Self::of(call, index, [Axis::new(1, 0); 2], false)
    }

    pub(crate) fn count(&self) -> usize {
        Axis::count(&self.batch)
    }

    /// The number of elements of each matrix.
    pub(crate) fn len(&self) -> usize {
        Axis::count(&self.axes)
    }
}
