//! Command queues and events.

use std::mem::ManuallyDrop;
use std::time::Duration;

use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::error_codes::ClError;
use opencl3::event::{CL_COMPLETE, Event};
use opencl3::memory::Buffer;
use opencl3::types::CL_NON_BLOCKING;

use super::failed;
use crate::Result;
use crate::backend::{Fence, Memory, Stream, downcast};
use crate::process::Mutex;

/// OpenCL queues can grow without limit. To apply back-pressure as CUDA does, a caller that is between one and two
/// times this many commands ahead is blocked until the device catches up.
const WINDOW: u64 = 1024;

pub(super) fn new_queue(context: &Context) -> Result<CommandQueue> {
    CommandQueue::create_default(context, CL_QUEUE_PROFILING_ENABLE)
        .map_err(failed("clCreateCommandQueue"))
}

pub(super) struct OpenClStream {
    /// The number of commands so far, and the event of the command that ended the last full window.
    window: Mutex<(u64, Option<Event>)>,
    queue: CommandQueue,
}

impl OpenClStream {
    pub(super) fn new(queue: CommandQueue) -> Self {
        Self { window: Mutex::default(), queue }
    }

    pub(super) fn enqueue(
        &self,
        call: &'static str,
        command: impl FnOnce(&CommandQueue) -> opencl3::Result<Event>,
    ) -> Result<()> {
        let event = command(&self.queue).map_err(failed(call))?;
        self.queue.flush().map_err(failed("clFlush"))?;
        let (commands, window_end) = &mut *self.window.lock();
        *commands += 1;
        match (*commands % WINDOW == 0).then(|| window_end.replace(event)).flatten() {
            Some(earlier) => Fence::wait(&earlier),
            None => Ok(()),
        }
    }
}

/// Wraps the `cl_mem` of `memory` without retaining or releasing it.
fn borrowed(memory: &dyn Memory) -> ManuallyDrop<Buffer<u8>> {
    ManuallyDrop::new(Buffer::new(memory.handle() as _))
}

impl Stream for OpenClStream {
    fn handle(&self) -> usize {
        self.queue.get() as usize
    }

    unsafe fn zero(&self, memory: &dyn Memory, bytes: usize) -> Result<()> {
        // A wide fill pattern is much faster on CPUs, and allocations are multiples of 16 bytes.
        let (packet, bytes) = ([0; 16], bytes.next_multiple_of(16));
        // SAFETY: the caller guarantees that the range is valid.
        self.enqueue("clEnqueueFillBuffer", |queue| unsafe {
            queue.enqueue_fill_buffer(&mut borrowed(memory), &packet, 0, bytes, &[])
        })
    }

    unsafe fn upload(
        &self,
        from: *const u8,
        to: &dyn Memory,
        at: usize,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller guarantees that both ranges are valid.
        self.enqueue("clEnqueueWriteBuffer", |queue| unsafe {
            let from = std::slice::from_raw_parts(from, bytes);
            queue.enqueue_write_buffer(&mut borrowed(to), CL_NON_BLOCKING, at, from, &[])
        })
    }

    unsafe fn download(
        &self,
        from: &dyn Memory,
        at: usize,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller guarantees that both ranges are valid. Other transfers may still use `to`, so the
        // call takes the pointer and no slice is made of it.
        self.enqueue("clEnqueueReadBuffer", |queue| unsafe {
            let (queue, from, none) = (queue.get(), from.handle() as _, std::ptr::null());
            let event = opencl3::command_queue::enqueue_read_buffer(
                queue,
                from,
                CL_NON_BLOCKING,
                at,
                bytes,
                to.cast(),
                0,
                none,
            )?;
            Ok(Event::new(event))
        })
    }

    fn fence(&self) -> Result<Box<dyn Fence>> {
        // SAFETY: the wait list is empty.
        let marker = unsafe { self.queue.enqueue_marker_with_wait_list(&[]) };
        let marker = marker.map_err(failed("clEnqueueMarkerWithWaitList"))?;
        self.queue.flush().map_err(failed("clFlush"))?;
        Ok(Box::new(marker))
    }

    fn wait_for(&self, fence: &dyn Fence) -> Result<()> {
        // SAFETY: the event is live, and of this context.
        self.enqueue("clEnqueueBarrierWithWaitList", |queue| unsafe {
            queue.enqueue_barrier_with_wait_list(&[downcast::<Event>(fence).get()])
        })
    }

    fn finish(&self) -> Result<()> {
        self.queue.finish().map_err(failed("clFinish"))
    }
}

impl Fence for Event {
    fn wait(&self) -> Result<()> {
        Event::wait(self).map_err(failed("clWaitForEvents"))
    }

    fn is_done(&self) -> Result<bool> {
        match self.command_execution_status().map_err(failed("clGetEventInfo"))?.0 {
            status if status < 0 => Err(failed("an enqueued command")(ClError(status))),
            status => Ok(status == CL_COMPLETE),
        }
    }

    fn since(&self, earlier: &dyn Fence) -> Result<Duration> {
        let end =
            |event: &Self| event.profiling_command_end().map_err(failed("clGetEventProfilingInfo"));
        Ok(Duration::from_nanos(end(self)?.saturating_sub(end(downcast(earlier))?)))
    }
}
