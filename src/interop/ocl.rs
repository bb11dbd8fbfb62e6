//! Adopting the queues and buffers of the [`ocl`] crate. This needs the feature `ocl`, which links to libOpenCL.

use super::{adopt_opencl_context, adopt_opencl_memory, adopt_opencl_queue};
use crate::{Buffer, Device, Element, Queue, Result};

/// Creates a queue that submits to `queue`. Its [device](Queue::device) works in that queue's context.
///
/// Reuse the result, because its device holds the plan cache.
pub fn adopt_queue(queue: &ocl::Queue) -> Result<Queue> {
    let (context, device) = (queue.context(), queue.device());
    // SAFETY: their wrappers keep all three live.
    unsafe {
        let device = adopt_opencl_context(context.as_core().as_ptr(), device.as_core().as_raw())?;
        adopt_opencl_queue(&device, queue.as_core().as_ptr())
    }
}

/// Wraps the whole of `buffer`, which must belong to `device`'s context.
///
/// # Safety
/// The rules of [`adopt_opencl_memory`] about overlap and ordering apply.
pub unsafe fn adopt_buffer<T: Element + ocl::OclPrm>(
    device: &Device,
    buffer: &ocl::Buffer<T>,
) -> Result<Buffer<T>> {
    // SAFETY: the wrapper keeps the memory live, and the caller guarantees the rest.
    unsafe { adopt_opencl_memory(device, buffer.as_core().as_ptr(), T::DTYPE) }?.typed()
}
