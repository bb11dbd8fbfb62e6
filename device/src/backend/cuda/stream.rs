//! Streams and events.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys::{self, CUevent, CUresult, CUstream_flags};

use super::context::Primary;
use super::{call, check, libraries};
use crate::backend::{Fence, Memory, Stream, own};
use crate::{DeviceError, Result};

pub(super) struct CudaStream {
    primary: Arc<Primary>,
    handle: usize,
}

impl CudaStream {
    pub(super) fn new(primary: Arc<Primary>) -> Result<Self> {
        let (mut handle, flags) = (ptr::null_mut(), CUstream_flags::CU_STREAM_NON_BLOCKING);
        // SAFETY: the context is current, and the pointer is to a local.
        primary.enter(|| unsafe { call!(cuStreamCreate(&mut handle, flags as u32)) })?;
        Ok(Self { primary, handle: handle as usize })
    }
}

impl Stream for CudaStream {
    fn handle(&self) -> usize {
        self.handle
    }

    unsafe fn zero(&self, memory: &dyn Memory, bytes: usize) -> Result<()> {
        let (to, stream) = (memory.handle() as _, self.handle as _);
        // SAFETY: the caller answers for the range.
        self.primary.enter(|| unsafe { call!(cuMemsetD8Async(to, 0, bytes, stream)) })
    }

    unsafe fn upload(
        &self,
        from: *const u8,
        to: &dyn Memory,
        at: usize,
        bytes: usize,
    ) -> Result<()> {
        let (from, to, stream) = (from.cast(), (to.handle() + at) as _, self.handle as _);
        // SAFETY: the caller answers for both ranges.
        self.primary.enter(|| unsafe { call!(cuMemcpyHtoDAsync_v2(to, from, bytes, stream)) })
    }

    unsafe fn download(
        &self,
        from: &dyn Memory,
        at: usize,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        let (from, to, stream) = ((from.handle() + at) as _, to.cast(), self.handle as _);
        // SAFETY: the caller answers for both ranges.
        self.primary.enter(|| unsafe { call!(cuMemcpyDtoHAsync_v2(to, from, bytes, stream)) })
    }

    fn fence(&self) -> Result<Box<dyn Fence>> {
        // SAFETY: the context is current, and the stream and new event are live.
        self.primary.enter(|| unsafe {
            let mut event = ptr::null_mut();
            call!(cuEventCreate(&mut event, 0))?;
            let fence = CudaEvent { primary: self.primary.clone(), handle: event as usize };
            call!(cuEventRecord(event, self.handle as _))?;
            Ok(Box::new(fence) as _)
        })
    }

    fn wait_for(&self, fence: &dyn Fence) -> Result<()> {
        let event = own::<CudaEvent>(fence).raw();
        // SAFETY: the stream and event are live.
        self.primary.enter(|| unsafe { call!(cuStreamWaitEvent(self.handle as _, event, 0)) })
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the stream is live.
        self.primary.enter(|| unsafe { call!(cuStreamSynchronize(self.handle as _)) })
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        // SAFETY: the driver keeps a destroyed stream until its work is done.
        self.primary.release(|| unsafe { call!(cuStreamDestroy_v2(self.handle as _)) });
    }
}

struct CudaEvent {
    primary: Arc<Primary>,
    handle: usize,
}

impl CudaEvent {
    fn raw(&self) -> CUevent {
        self.handle as _
    }
}

impl Fence for CudaEvent {
    fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        self.primary.enter(|| unsafe { call!(cuEventSynchronize(self.raw())) })
    }

    fn is_done(&self) -> Result<bool> {
        // SAFETY: the event is live.
        self.primary.enter(|| match unsafe { sys::cuEventQuery(self.raw()) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => check("cuEventQuery", status).map(|()| true),
        })
    }

    fn since(&self, earlier: &dyn Fence) -> Result<Duration> {
        // cudarc's CUDA 13 bindings have only the `_v2` form, which drivers before 12.8 lack.
        const NAME: &str = "cuEventElapsedTime";
        type Elapsed = unsafe extern "system" fn(*mut f32, CUevent, CUevent) -> CUresult;
        let absent = |status| DeviceError::Driver { call: NAME, status };
        let mut milliseconds = 0.0;
        // SAFETY: that is the function's type, and both events are live.
        self.primary.enter(|| unsafe {
            let elapsed = libraries::driver().map_err(absent)?.get::<Elapsed>(NAME);
            let elapsed = elapsed.map_err(|error| absent(error.to_string()))?;
            check(NAME, elapsed(&mut milliseconds, own::<Self>(earlier).raw(), self.raw()))
        })?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for CudaEvent {
    fn drop(&mut self) {
        // SAFETY: the driver keeps a destroyed event until it is reached.
        self.primary.release(|| unsafe { call!(cuEventDestroy_v2(self.raw())) });
    }
}
