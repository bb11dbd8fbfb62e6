//! Describing a batch of matrices to Hopper's bulk copies.

use super::call;
use crate::Result;

const CU_TENSOR_MAP_DATA_TYPE_UINT8: u32 = 0;
const CU_TENSOR_MAP_DATA_TYPE_UINT16: u32 = 1;
const CU_TENSOR_MAP_DATA_TYPE_UINT32: u32 = 2;
const CU_TENSOR_MAP_DATA_TYPE_UINT64: u32 = 4;
const CU_TENSOR_MAP_INTERLEAVE_NONE: u32 = 0;
const CU_TENSOR_MAP_SWIZZLE_NONE: u32 = 0;
const CU_TENSOR_MAP_SWIZZLE_128B: u32 = 3;
const CU_TENSOR_MAP_L2_PROMOTION_L2_128B: u32 = 2;
const CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE: u32 = 0;

/// A `CUtensorMap`.
#[repr(C, align(128))]
struct TensorMap(BoxMap);

/// Matrices that a kernel copies to local memory a box at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Boxes {
    /// 1, 2, 4, 8 or 16.
    pub element_bytes: usize,
    /// The elements of a line, the lines of a matrix, and the lengths of two batch axes.
    pub lens: [usize; 4],
    /// In elements, for all but the first of those. Each is whole 16-byte packets.
    pub strides: [usize; 3],
    /// The elements of a box's line, and its lines.
    pub shape: [usize; 2],
    /// Whether the packets of its lines, which then have 128 bytes, are shuffled over the banks.
    pub swizzles: bool,
}

/// The driver's form of [`Boxes`] at an address: a kernel's argument.
pub type BoxMap = [u8; 128];

impl Boxes {
    const LONGEST_SIDE: usize = 256;
    /// Longer elements count as several.
    const LONGEST_UNIT: usize = 8;
    const LONGEST_STRIDE_BYTES: usize = 1 << 39;

    fn units(&self, elements: usize) -> usize {
        elements.saturating_mul(self.element_bytes.div_ceil(Self::LONGEST_UNIT))
    }

    /// Whether the copy engine takes them, and every box's corner has 32-bit coordinates.
    pub fn are_possible(&self) -> bool {
        let [len, lines, inner, _] = self.lens;
        self.units(self.shape[0]).max(self.shape[1]) <= Self::LONGEST_SIDE
            && self.units(len).max(lines).max(inner) < i32::MAX as usize - Self::LONGEST_SIDE
            && self
                .strides
                .iter()
                .all(|stride| stride * self.element_bytes < Self::LONGEST_STRIDE_BYTES)
    }

    /// Needs the memory's context to be current.
    pub(super) fn map(&self, address: usize) -> Result<BoxMap> {
        let unit = match self.element_bytes {
            1 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
            2 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
            4 => CU_TENSOR_MAP_DATA_TYPE_UINT32,
            _ => CU_TENSOR_MAP_DATA_TYPE_UINT64,
        };
        let swizzle = match self.swizzles {
            true => CU_TENSOR_MAP_SWIZZLE_128B,
            false => CU_TENSOR_MAP_SWIZZLE_NONE,
        };
        let [len, lines, inner, outer] = self.lens;
        let lens = [self.units(len), lines, inner, outer].map(|len| len as u64);
        let strides = self.strides.map(|stride| (stride * self.element_bytes) as u64);
        let shape = [self.units(self.shape[0]), self.shape[1], 1, 1].map(|len| len as u32);
        let mut map = TensorMap([0; _]);
        // SAFETY: the arrays have the lengths that four axes need, and the driver reads no device memory.
        unsafe {
            call!(cuTensorMapEncodeTiled(
                (&raw mut map).cast(),
                unit,
                lens.len() as u32,
                address as _,
                lens.as_ptr(),
                strides.as_ptr(),
                shape.as_ptr(),
                [1; 4].as_ptr(),
                CU_TENSOR_MAP_INTERLEAVE_NONE,
                swizzle,
                CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE
            ))?;
        }
        Ok(map.0)
    }
}
