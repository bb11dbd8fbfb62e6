//! Working in a caller's contexts, streams and memory.

use crate::backend::{Handles, cuda, opencl};
use crate::{Backend, Buffer, Device, DeviceError, Queue, Result, discovery};

fn check_not_null(what: &'static str, handle: usize) -> Result<()> {
    if handle == 0 { Err(DeviceError::cannot_adopt(what, "it is null")) } else { Ok(()) }
}

impl Device {
    /// The device whose primary context this is.
    ///
    /// # Safety
    /// `context` must be a live `CUcontext`, or null.
    pub unsafe fn adopt_cuda_context(context: usize) -> Result<Self> {
        check_not_null("the context", context)?;
        discovery::select("cuda")?;
        Backend::Cuda.check_not_inherited()?;
        // SAFETY: the driver has started, and the caller answers for the context.
        let device = Self::open(&unsafe { cuda::device_of(context) }?)?;
        if device.handles().context != context {
            return Err(DeviceError::NotPrimaryContext {
                what: "the context",
                device: device.info().id.clone(),
            });
        }
        Ok(device)
    }

    /// The device whose context is current on this thread, if any is. It is an error if that cannot be used.
    pub fn current_cuda() -> Result<Option<Self>> {
        // SAFETY: a thread's current context is live.
        cuda::current_context().map(|it| unsafe { Self::adopt_cuda_context(it) }).transpose()
    }

    /// One of a context's devices, working in that context.
    ///
    /// # Safety
    /// These must be a live `cl_context` and `cl_device_id`, or null.
    pub unsafe fn adopt_opencl_context(context: usize, device: usize) -> Result<Self> {
        check_not_null("the context", context)?;
        check_not_null("the device", device)?;
        let (handles, found) = (Handles { context, device }, discovery::found_opencl(device)?);
        // SAFETY: the caller answers for the context.
        Self::open_foreign(&found.info, handles, || unsafe { opencl::adopt(handles, &found.info) })
    }

    /// A queue whose work goes to the caller's stream. On CUDA, null is the legacy default stream.
    ///
    /// # Safety
    /// `stream` must be a live `CUstream` or `cl_command_queue`, as `backend` says, or null. A
    /// `CUstream` must outlive the queue.
    pub unsafe fn adopt_queue(&self, backend: Backend, stream: usize) -> Result<Queue> {
        self.check_backend("the queue", backend)?;
        if backend != Backend::Cuda {
            check_not_null("the queue", stream)?;
        }
        // SAFETY: the caller answers for the stream.
        Ok(Queue::new(self.clone(), unsafe { self.context()?.adopt_stream(stream) }?))
    }

    /// `bytes` of the caller's CUDA memory, with an `owner` to drop along with the buffer.
    ///
    /// # Safety
    /// The device must be able to reach that memory while work on the buffer lasts.
    pub unsafe fn adopt_cuda_memory(
        &self,
        address: usize,
        bytes: usize,
        owner: impl Send + Sync + 'static,
    ) -> Result<Buffer> {
        const WHAT: &str = "the pointer";
        self.check_backend(WHAT, Backend::Cuda)?;
        if bytes > 0 {
            check_not_null(WHAT, address)?;
        }
        if !address.is_multiple_of(Buffer::ALIGNMENT) {
            let reason = format!(
                "{address:#x} is not a multiple of 16: adopt from the multiple before it, and give \
                 views an offset"
            );
            return Err(DeviceError::cannot_adopt(WHAT, reason));
        }
        if bytes > isize::MAX as usize || address.checked_add(bytes).is_none() {
            return Err(DeviceError::cannot_adopt(WHAT, "its length passes the end of all memory"));
        }
        Ok(Buffer::adopted(self, cuda::foreign_memory(self.context()?, address, owner), bytes))
    }

    /// All of the caller's OpenCL buffer.
    ///
    /// # Safety
    /// `memory` must be a live `cl_mem`, or null.
    pub unsafe fn adopt_opencl_memory(&self, memory: usize) -> Result<Buffer> {
        self.check_backend("the buffer", Backend::OpenCl)?;
        check_not_null("the buffer", memory)?;
        // SAFETY: the caller answers for the object.
        let (memory, bytes) = unsafe { opencl::foreign::memory(self.handles(), memory) }?;
        Ok(Buffer::adopted(self, memory, bytes))
    }

    fn check_backend(&self, what: &'static str, backend: Backend) -> Result<()> {
        let info = self.info();
        if info.backend == backend {
            return backend.check_not_inherited();
        }
        Err(DeviceError::cannot_adopt(
            what,
            format!("it is for {backend}, and the device is {info}"),
        ))
    }
}
