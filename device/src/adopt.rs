//! Adopting a caller's contexts, streams and memory.

use crate::backend::host::HostMemory;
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
        // SAFETY: the driver has started, and the caller guarantees that the context is valid.
        let device = Self::open(&unsafe { cuda::device_of(context) }?)?;
        if device.handles().context != context {
            return Err(DeviceError::NotPrimaryContext {
                what: "the context",
                device: device.info().id.clone(),
            });
        }
        Ok(device)
    }

    /// The device whose context is current on this thread, if any. It fails if manymat cannot use that context.
    pub fn current_cuda() -> Result<Option<Self>> {
        // SAFETY: a thread's current context is live.
        cuda::current_context().map(|it| unsafe { Self::adopt_cuda_context(it) }).transpose()
    }

    /// Opens `device` in the caller's `context`.
    ///
    /// # Safety
    /// These must be a live `cl_context` and `cl_device_id`, or null.
    pub unsafe fn adopt_opencl_context(context: usize, device: usize) -> Result<Self> {
        check_not_null("the context", context)?;
        check_not_null("the device", device)?;
        let (handles, found) = (Handles { context, device }, discovery::found_opencl(device)?);
        // SAFETY: the caller guarantees that the context is valid.
        Self::open_foreign(&found.info, handles, || unsafe { opencl::adopt(handles, &found.info) })
    }

    /// Creates a queue that submits to the caller's stream. On CUDA, null means the legacy default stream.
    ///
    /// # Safety
    /// `stream` must be a live `CUstream` or `cl_command_queue`, as `backend` says, or null. A
    /// `CUstream` must outlive the queue.
    pub unsafe fn adopt_queue(&self, backend: Backend, stream: usize) -> Result<Queue> {
        self.check_backend("the queue", backend)?;
        if backend != Backend::Cuda {
            check_not_null("the queue", stream)?;
        }
        // SAFETY: the caller guarantees that the stream is valid.
        Ok(Queue::new(self.clone(), unsafe { self.context()?.adopt_stream(stream) }?))
    }

    /// Wraps `bytes` of the caller's CUDA memory. `owner` is dropped together with the buffer.
    ///
    /// # Safety
    /// The memory must stay accessible to the device until all work on the buffer has finished.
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
                "{address:#x} is not a multiple of 16: round it down and give the views an offset"
            );
            return Err(DeviceError::cannot_adopt(WHAT, reason));
        }
        if bytes > isize::MAX as usize || address.checked_add(bytes).is_none() {
            return Err(DeviceError::cannot_adopt(WHAT, "its length overflows the address space"));
        }
        Ok(Buffer::adopted(self, cuda::foreign_memory(self.context()?, address, owner), bytes))
    }

    /// Wraps the whole of a caller's OpenCL buffer.
    ///
    /// # Safety
    /// `memory` must be a live `cl_mem`, or null.
    pub unsafe fn adopt_opencl_memory(&self, memory: usize) -> Result<Buffer> {
        self.check_backend("the buffer", Backend::OpenCl)?;
        check_not_null("the buffer", memory)?;
        // SAFETY: the caller guarantees that the object is valid.
        let (memory, bytes) = unsafe { opencl::foreign::memory(self.handles(), memory) }?;
        Ok(Buffer::adopted(self, memory, bytes))
    }

    /// Wraps `bytes` of the caller's ordinary memory, which the host device then uses in place.
    ///
    /// # Safety
    /// The memory must outlive the buffer, and be aligned for the elements that it is used as.
    pub unsafe fn adopt_host_memory(&self, address: usize, bytes: usize) -> Result<Buffer> {
        self.check_backend("the pointer", Backend::Host)?;
        Ok(Buffer::adopted(self, Box::new(HostMemory::adopted(address, bytes)), bytes))
    }

    fn check_backend(&self, what: &'static str, backend: Backend) -> Result<()> {
        let info = self.info();
        if info.backend == backend {
            return backend.check_not_inherited();
        }
        let mut reason = format!("it is for {backend}, but the device is {info}");
        if (backend, info.backend) == (Backend::OpenCl, Backend::Host) {
            reason += ". To use the CPU through OpenCL, choose the device `opencl:cpu`";
        }
        Err(DeviceError::cannot_adopt(what, reason))
    }
}
