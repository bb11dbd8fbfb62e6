//! Streams and events.

use std::ptr;
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::Duration;

use super::context::Primary;
use super::driver::{CUDA_ERROR_NOT_READY, Handle, call, status};
use super::{graph, id_of};
use crate::backend::{Fence, Kept, Memory, Stream, downcast};
use crate::{DeviceError, Result};

/// `CU_STREAM_LEGACY`
const LEGACY: usize = 1;
/// `CU_STREAM_PER_THREAD`
const PER_THREAD: usize = 2;
const CU_STREAM_NON_BLOCKING: u32 = 1;
const CU_STREAM_CAPTURE_STATUS_NONE: u32 = 0;

pub(super) struct CudaStream {
    primary: Arc<Primary>,
    handle: usize,
    /// For a per-thread default stream, the thread that it belongs to.
    thread: Option<ThreadId>,
    is_adopted: bool,
}

impl CudaStream {
    pub(super) fn new(primary: Arc<Primary>) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the context is current, and the pointer is to a local.
        primary.enter(|| unsafe { call!(cuStreamCreate(&mut handle, CU_STREAM_NON_BLOCKING)) })?;
        Ok(Self { primary, handle: handle as usize, thread: None, is_adopted: false })
    }

    /// # Safety
    /// `handle` must be a default stream, or one that is live until its queue is dropped.
    pub(super) unsafe fn adopt(primary: Arc<Primary>, handle: usize) -> Result<Self> {
        if handle > PER_THREAD {
            let mut context = ptr::null_mut();
            // SAFETY: the stream is live, and the pointer is to a local.
            primary.enter(|| unsafe { call!(cuStreamGetCtx(handle as _, &mut context)) })?;
            if context as usize != primary.handle {
                let device = id_of(primary.device);
                return Err(DeviceError::NotPrimaryContext { what: "the stream", device });
            }
        }
        let thread = (handle == PER_THREAD).then(|| thread::current().id());
        Ok(Self { primary, handle: handle.max(LEGACY), thread, is_adopted: true })
    }

    fn raw(&self) -> Handle {
        self.handle() as _
    }
}

impl Stream for CudaStream {
    fn handle(&self) -> usize {
        // Other threads cannot name a per-thread stream. They use the legacy stream, which synchronises with it.
        match self.thread {
            Some(thread) if thread != thread::current().id() => LEGACY,
            _ => self.handle,
        }
    }

    unsafe fn zero(&self, memory: &dyn Memory, bytes: usize) -> Result<()> {
        let (to, stream) = (memory.handle() as _, self.raw());
        // SAFETY: the caller guarantees that the range is valid.
        self.primary.enter(|| unsafe { call!(cuMemsetD8Async(to, 0, bytes, stream)) })
    }

    unsafe fn upload(
        &self,
        from: *const u8,
        to: &dyn Memory,
        at: usize,
        bytes: usize,
    ) -> Result<()> {
        let (from, to, stream) = (from.cast(), (to.handle() + at) as _, self.raw());
        // SAFETY: the caller guarantees that both ranges are valid.
        self.primary.enter(|| unsafe { call!(cuMemcpyHtoDAsync_v2(to, from, bytes, stream)) })
    }

    unsafe fn download(
        &self,
        from: &dyn Memory,
        at: usize,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        let (from, to, stream) = ((from.handle() + at) as _, to.cast(), self.raw());
        // SAFETY: the caller guarantees that both ranges are valid.
        self.primary.enter(|| unsafe { call!(cuMemcpyDtoHAsync_v2(to, from, bytes, stream)) })
    }

    fn fence(&self) -> Result<Box<dyn Fence>> {
        // SAFETY: the context is current, and the stream and new event are live.
        self.primary.enter(|| unsafe {
            let mut event = ptr::null_mut();
            call!(cuEventCreate(&mut event, 0))?;
            let fence = CudaEvent { primary: self.primary.clone(), handle: event as usize };
            call!(cuEventRecord(event, self.raw()))?;
            Ok(Box::new(fence) as _)
        })
    }

    fn wait_for(&self, fence: &dyn Fence) -> Result<()> {
        let event = downcast::<CudaEvent>(fence).raw();
        // SAFETY: the stream and event are live.
        self.primary.enter(|| unsafe { call!(cuStreamWaitEvent(self.raw(), event, 0)) })
    }

    fn finish(&self) -> Result<()> {
        if self.thread.is_some() {
            // The work may be on the per-thread or the legacy stream. An event on either one follows both.
            return self.fence()?.wait();
        }
        // SAFETY: the stream is live.
        self.primary.enter_relaxed(|| unsafe { call!(cuStreamSynchronize(self.raw())) })
    }

    fn finish_abandoned(&self) -> Result<()> {
        // SAFETY: the context is current.
        self.primary.enter(|| unsafe { call!(cuCtxSynchronize()) })
    }

    fn is_same(&self, other: &dyn Stream) -> bool {
        let other = downcast::<Self>(other);
        (self.handle, self.thread) == (other.handle, other.thread)
    }

    fn is_capturing(&self) -> Result<bool> {
        let mut status = CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the stream is live, and the pointer is to a local.
        self.primary.enter(|| unsafe { call!(cuStreamIsCapturing(self.raw(), &mut status)) })?;
        Ok(status != CU_STREAM_CAPTURE_STATUS_NONE)
    }

    fn keep_for_graph(&self, kept: Kept) -> Result<()> {
        // SAFETY: the stream is live, and the context current.
        self.primary.enter(|| unsafe { graph::keep(self.raw(), kept) })
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        if !self.is_adopted {
            // SAFETY: the driver keeps a destroyed stream until its work is done.
            self.primary.release(|| unsafe { call!(cuStreamDestroy_v2(self.handle as _)) });
        }
    }
}

struct CudaEvent {
    primary: Arc<Primary>,
    handle: usize,
}

impl CudaEvent {
    fn raw(&self) -> Handle {
        self.handle as _
    }
}

impl Fence for CudaEvent {
    fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        self.primary.enter_relaxed(|| unsafe { call!(cuEventSynchronize(self.raw())) })
    }

    fn is_done(&self) -> Result<bool> {
        // SAFETY: the event is live.
        self.primary.enter_relaxed(|| match unsafe { status!(cuEventQuery(self.raw())) }? {
            status if status.code == CUDA_ERROR_NOT_READY => Ok(false),
            status => status.check().map(|()| true),
        })
    }

    fn since(&self, earlier: &dyn Fence) -> Result<Duration> {
        let (mut milliseconds, start) = (0.0, downcast::<Self>(earlier).raw());
        // SAFETY: both events are live, and the pointer is to a local.
        let measure = || unsafe { call!(cuEventElapsedTime(&mut milliseconds, start, self.raw())) };
        self.primary.enter(measure)?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for CudaEvent {
    fn drop(&mut self) {
        // SAFETY: the driver keeps a destroyed event until it is reached.
        self.primary.release(|| unsafe { call!(cuEventDestroy_v2(self.raw())) });
    }
}
