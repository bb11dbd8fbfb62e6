//! Extra functions for the Python and C bindings. They have no stable interface.

use std::ffi::c_void;
use std::sync::Arc;

pub use manymat_cpu::Interrupt;
pub use manymat_device::nvrtc::add_folder as add_nvrtc_folder;
pub use manymat_device::process::{Mutex, RwLock};
pub use manymat_device::{advise_huge_pages, select, set_compile_runner, unusable_gpus};

pub use crate::error::failure::{Failure, batch_index, failure_count, matrix_name};
pub use crate::ops::operator::{AnyOperator, OutputForm};
pub use crate::runtime::intercept::Samples;
pub use crate::runtime::precompile::Precompilation;
pub use crate::view::PointerArray;
use crate::{Any, Buffer, DType, Device, Error, Event, Precision, Queue, Result, Specialize};

/// The device whose CUDA context is current on this thread, if any. It fails if manymat cannot use that context.
pub fn current_cuda_device() -> Result<Option<Device>> {
    Ok(manymat_device::Device::current_cuda()?.map(Device::new))
}

/// Reinterprets a buffer as elements of `dtype`. Work on the two buffers is ordered as if they were one.
///
/// # Safety
/// In one call, an output must not overlap another operand.
pub unsafe fn alias<T>(buffer: &Buffer<T>, dtype: DType) -> Buffer<Any> {
    Buffer::over(buffer.memory().alias(), dtype)
}

/// Allocates `len` elements of unspecified contents, for a result that is about to be written.
pub fn allocate(queue: &Queue, dtype: DType, len: usize) -> Result<Buffer<Any>> {
    Buffer::allocate(queue, dtype, len)
}

/// Wraps `len` elements of the caller's ordinary memory, which the host `device` then uses in place.
///
/// # Safety
/// The memory must be aligned for `dtype` and outlive the buffer. In one call, an output must not overlap another
/// operand.
pub unsafe fn adopt_host_pointer(
    device: &Device,
    pointer: *mut c_void,
    dtype: DType,
    len: usize,
) -> Result<Buffer<Any>> {
    let bytes = len.saturating_mul(dtype.size());
    // SAFETY: the caller guarantees that the memory is valid.
    Ok(Buffer::over(unsafe { device.raw.adopt_host_memory(pointer as usize, bytes) }?, dtype))
}

/// The address of a buffer's elements, if it is on the host device. Access through it is not synchronised.
pub fn host_pointer<T>(buffer: &Buffer<T>) -> Option<*mut c_void> {
    buffer.memory().host_address().map(<*mut u8>::cast)
}

/// A handle to `queue` whose one-line calls write their status to `infos`, which has one element for each matrix.
///
/// # Safety
/// `infos` must not overlap an operand of those calls.
pub unsafe fn reporting_to(queue: &Queue, infos: &Buffer<Any>) -> Result<Queue> {
    // SAFETY: the caller rules out overlaps.
    let infos = unsafe { alias(infos, infos.dtype()) }.typed()?;
    Ok(Queue { status: Some(infos.into()), ..queue.clone() })
}

/// [`Queue::specializing`] and [`Queue::with_precision`], without the cost of another handle.
pub fn configured(queue: Queue, specialize: Specialize, precision: Precision) -> Queue {
    Queue { specialize, precision, ..queue }
}

/// A handle to `queue` whose calls get their workspaces and other new buffers from `allocate`, which takes a size in
/// bytes. When it returns `None`, the buffer comes from the device's pool as usual.
///
/// # Safety
/// Each buffer must be on the queue's device and have exactly that many bytes. Its memory must extend to the
/// next multiple of [`ALIGNMENT`](super::ALIGNMENT), and be unused by others. The buffer is dropped while its
/// work is pending, so the memory may be reused only by work that is ordered after the queue's.
pub unsafe fn allocating_with(
    queue: Queue,
    allocate: impl Fn(usize) -> Result<Option<Buffer<Any>>> + Send + Sync + 'static,
) -> Queue {
    let allocator = move |bytes| Ok(allocate(bytes)?.map(|buffer| buffer.memory().alias()));
    Queue { allocator: Some(Arc::new(allocator)), ..queue }
}

/// Withholds from the pool the memory that the queue of `event` may still be using, until the result is dropped. A
/// call on another queue that received such memory would have to wait for this one.
pub fn hold_pending_memory(event: &Event) -> Vec<Buffer<Any>> {
    let held = manymat_device::Buffer::hold_pending(&event.device.raw, &event.raw);
    held.into_iter().map(|memory| Buffer::over(memory, DType::U8)).collect()
}

/// The error with which a binding's allocator stops a call.
pub fn interrupted() -> Error {
    Error::Interrupted {}
}
