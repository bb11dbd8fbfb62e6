//! Batches whose matrices are found through an array of pointers, as in cuBLAS's `Batched` routines.
//!
//! Such a batch is an ordinary strided view of a virtual address space, for which the array is the page table. A
//! position in the view has the index of a pointer in its high bits, and the number of elements after that pointer in
//! its low bits. Submatrices, chunks of items and slices of k are therefore planned just as for any other view. Only
//! the last step differs, in which a position becomes an address: [`split_position`] on the host, and
//! `kernels/common/pointer_array.h` on a GPU.

use std::ffi::c_void;

use super::strided::Strided;
use crate::interop::{ALIGNMENT, adopt_cuda_pointer};
use crate::{Any, Backend, Buffer, DType, Error, Layout, Order, Queue, Result, View, ViewMut};

/// The low bits of a position. `kernels/common/pointer_array.h` has the same number.
const OFFSET_BITS: u32 = 34;
const POINTER_BYTES: usize = size_of::<u64>();
/// An array may start this many pointers into its buffer, and the last position must still fit in an `isize`.
const MAX_POINTERS: usize = (1 << (i64::BITS - 1 - OFFSET_BITS)) - ALIGNMENT / POINTER_BYTES;

/// The index of a position's pointer, and the position's offset from that pointer in elements.
pub(crate) fn split_position(position: usize) -> (usize, usize) {
    ((position as u64 >> OFFSET_BITS) as usize, (position as u64 % (1 << OFFSET_BITS)) as usize)
}

/// Matrices of one shape and with the same strides, each at its own address on a CUDA device or the host.
#[derive(Debug)]
pub struct PointerArray {
    pointers: Buffer<Any>,
    dtype: DType,
    offset: usize,
    layout: Layout,
}

impl PointerArray {
    /// The matrices of the first `shape[0]` pointers at `pointers`, which is in the memory of the queue's device. As in
    /// BLAS, each pointer is to its matrix's lowest address, even if the `strides` of rows or columns are negative.
    ///
    /// # Safety
    /// - The array and its matrices must be aligned for their elements, and stay valid until all work on them has
    ///   finished. That holds even if a scalar of zero hides the matrices.
    /// - In one call, a matrix that is written must not overlap any other.
    /// - The views may be passed only to the level-3 routines, `gemv` and the solvers, on a queue that is not tuning.
    /// - Work on the matrices is not ordered between queues. The caller must do that.
    #[allow(unsafe_code)]
    pub unsafe fn new(
        queue: &Queue,
        pointers: *const c_void,
        dtype: DType,
        shape @ [count, rows, cols]: [usize; 3],
        strides: [isize; 2],
    ) -> Result<Self> {
        if shape.contains(&0) {
            let (pointers, layout) =
                (Buffer::allocate(queue, DType::U64, 0)?, Order::ColMajor.layout(&shape)?);
            return Ok(Self { pointers, dtype, offset: 0, layout });
        }
        let matrix = Layout::of_axes(&[rows, cols], strides.into_iter())?;
        if count > MAX_POINTERS || matrix.space() as u64 >= 1 << OFFSET_BITS {
            return Err(Error::layout(format!(
                "an array may have up to {MAX_POINTERS} pointers, to matrices that span fewer than \
                 2^{OFFSET_BITS} elements"
            )));
        }
        let skipped = pointers as usize % ALIGNMENT / POINTER_BYTES;
        let (start, len) = (pointers as usize - skipped * POINTER_BYTES, skipped + count);
        let (device, info) = (queue.device(), queue.device().info());
        let pointers = match info.backend {
            Backend::Cuda => {
                // SAFETY: the caller guarantees that the array is valid, and nothing before it is accessed.
                unsafe { adopt_cuda_pointer(device, start as _, DType::U64, len, ()) }?
            }
            Backend::Host if info.limits.instruction_set.is_some() => {
                // SAFETY: as on CUDA.
                let memory = unsafe { device.raw.adopt_host_memory(start, len * POINTER_BYTES) }?;
                Buffer::over(memory, DType::U64)
            }
            _ => {
                let reason = "arrays of pointers need a CUDA device or the host".into();
                return Err(Error::NoImplementation { reason });
            }
        };
        let page = isize::try_from(1u64 << OFFSET_BITS)
            .map_err(|_| Error::layout("arrays of pointers need a 64-bit host"))?;
        let layout = Layout::of_axes(&shape, [page].into_iter().chain(strides))?;
        let offset = skipped * page as usize + matrix.reach().0.unsigned_abs();
        Ok(Self { pointers, dtype, offset, layout })
    }

    /// The matrices as an input.
    pub fn view(&self) -> View<'_, Any> {
        let Self { dtype, offset, layout, .. } = *self;
        let strided = Strided { memory: self.pointers.memory(), dtype, offset, layout };
        // An array of empty matrices need not exist, so no kernel may look for its pointers.
        if layout.is_empty() { View::new(strided) } else { View::indirect(strided) }
    }

    /// The matrices as an output. It fails if two elements of a matrix overlap.
    pub fn view_mut(&mut self) -> Result<ViewMut<'_, Any>> {
        self.layout.check_one_to_one()?;
        Ok(ViewMut(self.view()))
    }
}
