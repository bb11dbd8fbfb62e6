use std::ffi::c_void;

use super::handle_on;
use crate::Backend::Cuda;
use crate::{Any, Buffer, DType, Device, Queue, Result};

/// Returns the device whose primary context is `context`. CUDA's runtime, PyTorch and cudarc all use that context.
///
/// The device is the same one that [`Device::open`] returns. Any other kind of context is rejected with
/// [`DeviceError::NotPrimaryContext`](crate::DeviceError::NotPrimaryContext).
///
/// # Safety
/// `context` must be a live `CUcontext`.
pub unsafe fn adopt_cuda_context(context: *mut c_void) -> Result<Device> {
    // SAFETY: the caller guarantees that the context is valid.
    Ok(Device::new(unsafe { manymat_device::Device::adopt_cuda_context(context as usize) }?))
}

/// Creates a queue that submits to `stream`, which the caller still owns. It shares `device`'s plans and kernels.
///
/// Null and `CU_STREAM_LEGACY` mean the legacy default stream. `CU_STREAM_PER_THREAD` means the calling thread's
/// default stream. If another thread uses such a queue, its work goes to the legacy stream, which synchronises with
/// that one.
///
/// # Safety
/// `stream` must be one of those, or a `CUstream` that outlives the queue and its clones.
pub unsafe fn adopt_cuda_stream(device: &Device, stream: *mut c_void) -> Result<Queue> {
    // SAFETY: the caller guarantees that the stream is valid.
    Ok(Queue::new(device.clone(), unsafe { device.raw.adopt_queue(Cuda, stream as usize) }?))
}

/// Wraps `len` elements of the caller's memory in a buffer. It makes no driver call, and never frees the memory.
///
/// `pointer` must be a multiple of [`ALIGNMENT`](super::ALIGNMENT). If the data is not aligned, round the pointer
/// down and give the views an offset, since only a view's own elements are ever written. `owner` is dropped with the
/// buffer, without waiting for pending work. Pass `()` if there is no owner.
///
/// # Safety
/// The elements of every view must stay accessible to `device` until the work on them has finished. The same memory
/// may be adopted many times, but within one call an output must not overlap another operand. See also the
/// [order](super#order) of work.
pub unsafe fn adopt_cuda_pointer(
    device: &Device,
    pointer: *mut c_void,
    dtype: DType,
    len: usize,
    owner: impl Send + Sync + 'static,
) -> Result<Buffer<Any>> {
    let bytes = len.saturating_mul(dtype.size());
    // SAFETY: the caller guarantees that the memory is valid.
    let memory = unsafe { device.raw.adopt_cuda_memory(pointer as usize, bytes, owner) }?;
    Ok(Buffer::over(memory, dtype))
}

/// The device's primary `CUcontext`.
pub fn cuda_context(device: &Device) -> Option<*mut c_void> {
    handle_on(Cuda, device.info(), device.raw.handles().context)
}

/// The queue's `CUstream`.
pub fn cuda_stream(queue: &Queue) -> Option<*mut c_void> {
    handle_on(Cuda, queue.device().info(), queue.raw.handle())
}

/// The device address of the buffer's first element.
pub fn cuda_pointer<T>(buffer: &Buffer<T>) -> Option<*mut c_void> {
    handle_on(Cuda, buffer.memory().device().info(), buffer.memory().handle())
}
