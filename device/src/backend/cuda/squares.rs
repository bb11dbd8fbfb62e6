//! Describing a batch of matrices to Hopper's bulk copies.

use std::mem::MaybeUninit;

use cudarc::driver::sys::{
    self, CUtensorMap, CUtensorMapDataType, CUtensorMapFloatOOBfill, CUtensorMapInterleave,
    CUtensorMapL2promotion, CUtensorMapSwizzle,
};

use super::call;
use crate::Result;

/// Matrices that a kernel copies to local memory in swizzled squares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Squares {
    /// One or two.
    pub element_bytes: usize,
    /// The elements of a line, the lines of a matrix, and the matrices.
    pub lens: [usize; 3],
    /// The elements from line to line and from matrix to matrix, in whole 16-byte packets.
    pub strides: [usize; 2],
}

/// The driver's form of [`Squares`] at an address: a kernel's argument.
pub type SquareMap = [u8; 128];

impl Squares {
    /// The lines of a square.
    pub const LINES: usize = 64;
    /// The bytes of each.
    pub const LINE_BYTES: usize = 128;

    /// Needs the memory's context to be current.
    pub(super) fn map(&self, address: usize) -> Result<SquareMap> {
        let element = match self.element_bytes {
            1 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT8,
            _ => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT16,
        };
        let lens = self.lens.map(|len| len as u64);
        let strides = self.strides.map(|stride| (stride * self.element_bytes) as u64);
        let square = [Self::LINE_BYTES / self.element_bytes, Self::LINES, 1].map(|len| len as u32);
        let mut map = MaybeUninit::<CUtensorMap>::zeroed();
        // SAFETY: the arrays have the lengths that three axes need, the driver reads no device memory,
        // and any bits are a `CUtensorMap`.
        unsafe {
            call!(cuTensorMapEncodeTiled(
                map.as_mut_ptr(),
                element,
                lens.len() as u32,
                address as _,
                lens.as_ptr(),
                strides.as_ptr(),
                square.as_ptr(),
                [1; 3].as_ptr(),
                CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_128B,
                CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE
            ))?;
            Ok(bytemuck::cast(map.assume_init().opaque))
        }
    }
}
