//! Tensor maps, which describe a batch of matrices to Hopper's Tensor Memory Accelerator (TMA).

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

/// A tensor map with the alignment that the driver requires.
#[repr(C, align(128))]
struct Aligned(TensorMap);

/// A batch of matrices that TMA copies to shared memory, one tile (a *box*, in CUDA's terms) at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TmaLayout {
    /// The size of an element: 1, 2, 4, 8 or 16 bytes.
    pub element_bytes: usize,
    /// The lengths of a matrix's contiguous axis, of its other axis, and of two batch axes.
    pub lens: [usize; 4],
    /// The strides of the last three of those axes, in elements. Each must be a multiple of 16 bytes.
    pub strides: [usize; 3],
    /// The lengths of a tile along the two matrix axes.
    pub shape: [usize; 2],
    /// Whether to use the 128-byte swizzle against bank conflicts. A tile's contiguous side must then be 128 bytes.
    pub swizzles: bool,
}

/// An encoded `CUtensorMap`, which is passed to a kernel by value.
pub type TensorMap = [u8; 128];

impl TmaLayout {
    const MAX_BOX_SIDE: usize = 256;
    /// The widest type that TMA has. A wider element is copied as several units of this size.
    const MAX_UNIT_BYTES: usize = 8;
    const MAX_STRIDE_BYTES: usize = 1 << 39;

    fn units(&self, elements: usize) -> usize {
        elements.saturating_mul(self.element_bytes.div_ceil(Self::MAX_UNIT_BYTES))
    }

    /// Whether the layout is within TMA's limits, and the origin of every tile has 32-bit coordinates.
    pub fn is_supported(&self) -> bool {
        let [len, lines, inner, _] = self.lens;
        self.units(self.shape[0]).max(self.shape[1]) <= Self::MAX_BOX_SIDE
            && self.units(len).max(lines).max(inner) < i32::MAX as usize - Self::MAX_BOX_SIDE
            && self
                .strides
                .iter()
                .all(|stride| stride * self.element_bytes < Self::MAX_STRIDE_BYTES)
    }

    /// Encodes the tensor map for matrices at `address`. The memory's context must be current.
    pub(super) fn encode(&self, address: usize) -> Result<TensorMap> {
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
        let mut map = Aligned([0; _]);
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
