use std::ffi::c_void;

use super::handle_on;
use crate::Backend::OpenCl;
use crate::{Any, Buffer, DType, Device, Queue, Result};

/// Opens `device` in the caller's `context`, and retains that context.
///
/// Its buffers, queues and plans work only in that context. Keep the result for as long as the context is in use,
/// because it holds the plan cache.
///
/// # Safety
/// These must be a live `cl_context` and `cl_device_id`.
pub unsafe fn adopt_opencl_context(context: *mut c_void, device: *mut c_void) -> Result<Device> {
    let (context, device) = (context as usize, device as usize);
    // SAFETY: the caller guarantees that both are valid.
    Ok(Device::new(unsafe { manymat_device::Device::adopt_opencl_context(context, device) }?))
}

/// Creates a queue that submits to `queue`, and retains it.
///
/// It must be an in-order queue of `device` and its context. To time events, it must have profiling enabled.
///
/// # Safety
/// `queue` must be a live `cl_command_queue`.
pub unsafe fn adopt_opencl_queue(device: &Device, queue: *mut c_void) -> Result<Queue> {
    // SAFETY: the caller guarantees that the queue is valid.
    Ok(Queue::new(device.clone(), unsafe { device.raw.adopt_queue(OpenCl, queue as usize) }?))
}

/// Wraps the whole of `memory` in a buffer, and retains it.
///
/// It must be a buffer or sub-buffer of `device`'s context, and must not be `CL_MEM_WRITE_ONLY`. A `CL_MEM_READ_ONLY`
/// buffer is rejected as an output.
///
/// # Safety
/// `memory` must be a live `cl_mem`. It may be adopted many times, but in one call an output must not
/// overlap another operand. See also the [order](super#order) of work.
pub unsafe fn adopt_opencl_memory(
    device: &Device,
    memory: *mut c_void,
    dtype: DType,
) -> Result<Buffer<Any>> {
    device.check_supports(dtype)?;
    // SAFETY: the caller guarantees that the memory is valid.
    Ok(Buffer::over(unsafe { device.raw.adopt_opencl_memory(memory as usize) }?, dtype))
}

/// The device's `cl_context`.
pub fn opencl_context(device: &Device) -> Option<*mut c_void> {
    handle_on(OpenCl, device.info(), device.raw.handles().context)
}

/// The device's `cl_device_id`.
pub fn opencl_device(device: &Device) -> Option<*mut c_void> {
    handle_on(OpenCl, device.info(), device.raw.handles().device)
}

/// The queue's `cl_command_queue`.
pub fn opencl_queue(queue: &Queue) -> Option<*mut c_void> {
    handle_on(OpenCl, queue.device().info(), queue.raw.handle())
}

/// The buffer's `cl_mem`.
pub fn opencl_memory<T>(buffer: &Buffer<T>) -> Option<*mut c_void> {
    handle_on(OpenCl, buffer.memory().device().info(), buffer.memory().handle())
}
