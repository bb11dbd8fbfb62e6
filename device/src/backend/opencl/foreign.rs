//! Validating and retaining a caller's queues and buffers.

use opencl3::command_queue::{
    CL_QUEUE_CONTEXT, CL_QUEUE_DEVICE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROPERTIES,
    CommandQueue, get_command_queue_info, retain_command_queue,
};
use opencl3::memory::{
    Buffer, CL_MEM_OBJECT_BUFFER, CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY, ClMem, retain_mem_object,
};

use super::failed;
use crate::backend::{Handles, Memory};
use crate::{Buffer as Adopted, DeviceError, Result};

/// # Safety
/// `handle` must be a live `cl_command_queue`.
pub(super) unsafe fn queue(owner: Handles, handle: usize) -> Result<CommandQueue> {
    let reject = |reason| Err(DeviceError::cannot_adopt("the queue", reason));
    let query =
        |name| get_command_queue_info(handle as _, name).map_err(failed("clGetCommandQueueInfo"));
    let [context, device] =
        [query(CL_QUEUE_CONTEXT)?, query(CL_QUEUE_DEVICE)?].map(|it| it.to_ptr());
    if (Handles { context: context as usize, device: device as usize }) != owner {
        return reject("it belongs to another context or device: adopt that context first");
    }
    if query(CL_QUEUE_PROPERTIES)?.to_ulong() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
        return reject("it is an out-of-order queue, but must be in-order");
    }
    // SAFETY: the queue is live, and dropping the wrapper releases this reference.
    unsafe { retain_command_queue(handle as _) }.map_err(failed("clRetainCommandQueue"))?;
    Ok(CommandQueue::new(handle as _, 1))
}

struct ForeignMemory {
    buffer: Buffer<u8>,
    is_read_only: bool,
}

impl Memory for ForeignMemory {
    fn handle(&self) -> usize {
        self.buffer.get() as usize
    }

    fn is_read_only(&self) -> bool {
        self.is_read_only
    }
}

/// Returns the retained memory and its length in bytes.
///
/// # Safety
/// `handle` must be a live `cl_mem`.
pub(crate) unsafe fn memory(owner: Handles, handle: usize) -> Result<(Box<dyn Memory>, usize)> {
    // SAFETY: the object is live, and dropping the wrapper releases this reference.
    unsafe { retain_mem_object(handle as _) }.map_err(failed("clRetainMemObject"))?;
    let buffer = Buffer::<u8>::new(handle as _);
    let describe = || -> opencl3::Result<_> {
        let flags = buffer.flags()?;
        let problem = if buffer.context()? as usize != owner.context {
            Some("it belongs to another context: adopt that context first")
        } else if buffer.mem_type()? != CL_MEM_OBJECT_BUFFER {
            Some("it is an image or a pipe")
        } else if flags & CL_MEM_WRITE_ONLY != 0 {
            Some("it is CL_MEM_WRITE_ONLY, and kernels may read what they write")
        } else if !(buffer.host_ptr()? as usize).is_multiple_of(Adopted::ALIGNMENT) {
            Some("its host pointer is not a multiple of 16")
        } else {
            None
        };
        Ok((problem, flags & CL_MEM_READ_ONLY != 0, buffer.size()?))
    };
    match describe().map_err(failed("clGetMemObjectInfo"))? {
        (Some(problem), ..) => Err(DeviceError::cannot_adopt("the buffer", problem)),
        (None, is_read_only, bytes) => {
            Ok((Box::new(ForeignMemory { buffer, is_read_only }), bytes))
        }
    }
}
