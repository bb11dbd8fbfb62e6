//! What the bindings to other languages need beyond the rest. It has no stable interface.

use std::ops::Range;
use std::sync::Arc;

pub use manymat_device::nvrtc::add_folder as add_nvrtc_folder;
pub use manymat_device::process::{Mutex, RwLock};
pub use manymat_device::{set_compile_runner, unusable_gpus};

pub use crate::error::failure::{Failure, batch_index, matrix_name};
use crate::plan::listed::{self, Direction};
pub use crate::reference::interrupt::Interrupt;
use crate::{Any, Backend, Batch, Buffer, DType, Device, Error, Event, Order, Queue, Result};

/// The device whose CUDA context is current on this thread, if any is. It is an error if that cannot be used.
pub fn current_cuda_device() -> Result<Option<Device>> {
    Ok(manymat_device::Device::current_cuda()?.map(Device::new))
}

/// The same memory as elements of `dtype`. Work on both is ordered as on one buffer.
///
/// # Safety
/// In one call, an output must not overlap another operand.
pub unsafe fn alias<T>(buffer: &Buffer<T>, dtype: DType) -> Buffer<Any> {
    Buffer::over(buffer.memory().alias(), dtype)
}

/// A handle to `queue` whose one-line calls write their status to `infos`, which has an element for each item.
///
/// # Safety
/// `infos` must not overlap an operand of those calls.
pub unsafe fn reporting_to(queue: &Queue, infos: &Buffer<Any>) -> Result<Queue> {
    // SAFETY: the caller answers for overlaps.
    Ok(queue.reporting_to(Some(unsafe { alias(infos, infos.dtype()) }.typed()?)))
}

/// A handle to `queue` whose calls take their workspaces and other new buffers from `allocate`, which is
/// given a number of bytes. If it gives `None`, that buffer comes from the device's pool as usual.
///
/// # Safety
/// Each buffer must be on the queue's device and have exactly that many bytes. Its memory must extend to the
/// next multiple of [`ALIGNMENT`](super::ALIGNMENT), and be unused by others. The buffer is dropped while its
/// work is pending, so the memory may be reused only by work that is ordered after the queue's.
pub unsafe fn allocating_with(
    queue: Queue,
    allocate: impl Fn(usize) -> Result<Option<Buffer<Any>>> + Send + Sync + 'static,
) -> Queue {
    queue.allocating_with(Arc::new(move |bytes| Ok(allocate(bytes)?.map(|it| it.memory().alias()))))
}

/// Takes out of the pool the memory that the queue of `event` may still use, until the result is dropped. A
/// call on another queue that was given such memory would have to wait.
pub fn hold_pending_memory(event: &Event) -> Vec<Buffer<Any>> {
    event.hold_pending()
}

/// The error with which a binding's allocator stops a call.
pub fn interrupted() -> Error {
    Error::Interrupted {}
}

/// Column-major matrices in CUDA memory, whose addresses are there too.
#[derive(Debug)]
pub struct Listed {
    addresses: Buffer<Any>,
    /// Where in that the list starts.
    offset: usize,
    dtype: DType,
    shape: [usize; 2],
    leading: usize,
}

impl Listed {
    /// The list is the `u64`s from `offset` on.
    ///
    /// # Safety
    /// Each address that is used must be aligned for `dtype`, and be that of a matrix of this shape with
    /// columns `leading` elements apart. Those that are scattered to must not overlap.
    pub unsafe fn new(
        (addresses, offset): (Buffer<Any>, usize),
        dtype: DType,
        shape: [usize; 2],
        leading: usize,
    ) -> Self {
        Self { addresses, offset, dtype, shape, leading }
    }

    /// The size of one matrix.
    pub fn item_bytes(&self) -> usize {
        self.shape.into_iter().fold(self.dtype.size(), usize::saturating_mul)
    }

    /// Room for these items, with unspecified contents.
    pub fn room(&self, queue: &Queue, items: &Range<usize>) -> Result<Batch<Any>> {
        let [rows, cols] = self.shape;
        Batch::allocate(queue, self.dtype, &[items.len(), rows, cols], Order::ColMajor)
    }

    /// A copy of these items.
    pub fn gather(&self, queue: &Queue, items: &Range<usize>) -> Result<Batch<Any>> {
        let batch = self.room(queue, items)?;
        self.copy(queue, Direction::Gather, items, &batch).map(|()| batch)
    }

    /// Writes these items from their [`room`](Self::room).
    pub fn scatter(&self, queue: &Queue, items: &Range<usize>, batch: &Batch<Any>) -> Result<()> {
        Error::check_type("batch", batch.buffer().dtype(), self.dtype, std::convert::identity)?;
        Error::check_matrices("batch", [batch.rows(), batch.cols()], "the list", self.shape)?;
        Error::check_length("batch", batch.count(), items.len())?;
        self.copy(queue, Direction::Scatter, items, batch)
    }

    fn copy(
        &self,
        queue: &Queue,
        direction: Direction,
        items: &Range<usize>,
        batch: &Batch<Any>,
    ) -> Result<()> {
        if queue.device().info().backend != Backend::Cuda {
            return Err(Error::NoImplementation {
                reason: "arrays of pointers need a CUDA device".into(),
            });
        }
        if batch.buffer().is_empty() {
            return Ok(());
        }
        let len = self.addresses.len().saturating_sub(self.offset);
        if items.end > len {
            return Err(Error::Range { axis: "items", start: items.start, end: items.end, len });
        }
        let list = (&self.addresses, self.offset + items.start, self.leading);
        listed::copy(queue, direction, list, batch)
    }
}
