//! A block of consecutive items in MKL's compact format, which interleaves matrices across the lanes of a vector.

use std::ffi::c_int;

use anyhow::Result;
use manymat::Float;

use super::api::{Api, COL_MAJOR};
use crate::bench::peers::host::HostArray;

/// The most matrices that any format interleaves.
pub const MAX_LANES: usize = 16;
/// Small matrices are packed about this many bytes of an operand at a time, so that a block stays in the L1 cache.
const BLOCK_BYTES: usize = 8 << 10;

/// Where column-major matrices are in a slice that starts with the first of them.
#[derive(Clone, Copy)]
pub struct Strided {
    pub shape: [usize; 2],
    pub leading: usize,
    pub item_stride: usize,
}

impl Strided {
    pub fn dense(rows: usize, cols: usize) -> Self {
        Self { shape: [rows, cols], leading: rows, item_stride: rows * cols }
    }
}

/// Three packed operands. Each has its number of rows as its leading dimension.
pub struct Block<'a, T> {
    api: &'a Api<T>,
    format: c_int,
    /// The most items that it holds.
    pub capacity: usize,
    packed: [HostArray<T>; 3],
    addresses: Vec<usize>,
}

impl<'a, T: Float> Block<'a, T> {
    /// `item_len` is the number of elements in the largest matrix.
    pub fn new(api: &'a Api<T>, format: c_int, item_len: usize) -> Result<Self> {
        let widest_vector = 64 / size_of::<T>();
        let capacity =
            (BLOCK_BYTES / size_of::<T>() / item_len).max(1).next_multiple_of(widest_vector);
        let [a, b, c] = [(); 3].map(|()| HostArray::zeros(capacity * item_len));
        Ok(Self {
            api,
            format,
            capacity,
            packed: [a?, b?, c?],
            addresses: Vec::with_capacity(capacity),
        })
    }

    pub fn pointers(&mut self) -> [*mut T; 3] {
        self.packed.each_mut().map(|packed| packed.as_mut_ptr())
    }

    /// The number of elements in each packed operand.
    pub fn len(&self) -> usize {
        self.packed[0].len()
    }

    /// Lists the addresses of `count` matrices from `start`, and returns their rows, columns and leading dimension.
    fn list(&mut self, start: *const T, layout: Strided, count: usize) -> [c_int; 3] {
        self.addresses.clear();
        let address = |item| start.wrapping_add(item * layout.item_stride) as usize;
        self.addresses.extend((0..count).map(address));
        [layout.shape[0], layout.shape[1], layout.leading].map(|size| size as c_int)
    }

    /// Packs the first `count` matrices of `from` as the block's `operand`.
    ///
    /// # Safety
    /// Both `from` and the block must hold that many matrices.
    pub unsafe fn pack(&mut self, operand: usize, from: &[T], layout: Strided, count: usize) {
        let [rows, cols, leading] = self.list(from.as_ptr(), layout, count);
        let (from, to) = (self.addresses.as_ptr().cast(), self.packed[operand].as_mut_ptr());
        // SAFETY: the caller guarantees the sizes.
        unsafe {
            (self.api.gepack)(
                COL_MAJOR,
                rows,
                cols,
                from,
                leading,
                to,
                rows,
                self.format,
                count as c_int,
            )
        };
    }

    /// The reverse of [`pack`](Self::pack).
    ///
    /// # Safety
    /// Both `to` and the block must hold that many matrices.
    pub unsafe fn unpack(&mut self, operand: usize, to: &mut [T], layout: Strided, count: usize) {
        let [rows, cols, leading] = self.list(to.as_mut_ptr(), layout, count);
        let (to, from) = (self.addresses.as_ptr().cast(), self.packed[operand].as_ptr());
        // SAFETY: the caller guarantees the sizes.
        unsafe {
            (self.api.geunpack)(
                COL_MAJOR,
                rows,
                cols,
                to,
                leading,
                from,
                rows,
                self.format,
                count as c_int,
            )
        };
    }
}
