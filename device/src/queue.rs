use std::sync::Arc;

use crate::backend::{Memory, Stream};
use crate::buffer::Lease;
use crate::timeline::{Access, Timeline};
use crate::{Arg, Buffer, Device, DeviceError, Event, Kernel, PinnedBuffer, Result};

/// An in-order queue on one device. Its work automatically waits for conflicting work on other queues.
pub struct Queue {
    timeline: Arc<Timeline>,
    device: Device,
}

impl Queue {
    pub(crate) fn new(device: Device, stream: Box<dyn Stream>) -> Self {
        Self { timeline: Timeline::new(device.info(), stream), device }
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The `CUstream` or `cl_command_queue`. Work enqueued through it is not tracked.
    pub fn handle(&self) -> usize {
        self.timeline.stream.handle()
    }

    /// Blocks until all work enqueued so far has finished.
    pub fn finish(&self) -> Result<()> {
        self.timeline.finish()
    }

    /// Records an event after all the work enqueued so far.
    pub fn record(&self) -> Result<Event> {
        self.timeline.record()
    }

    /// Makes later work on this queue wait for `event`. The host does not wait.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.device.check_owns("the event", event.device())?;
        self.timeline.wait_for(event)
    }

    /// Sets every byte of `buffer` to zero.
    pub fn zero(&self, buffer: &Buffer) -> Result<()> {
        let bytes = buffer.bytes();
        self.transfer((buffer, Access::Write), 0, bytes, None, |stream, memory| {
            // SAFETY: `transfer` has checked the device and the range.
            unsafe { stream.zero(memory, bytes) }
        })
    }

    /// Copies `from` to `to` at the byte `offset`, and blocks until the copy has finished.
    pub fn upload(&self, from: &[u8], to: &Buffer, offset: usize) -> Result<()> {
        self.timeline.check_not_capturing()?;
        let outcome = self.transfer((to, Access::Write), offset, from.len(), None, |stream, to| {
            // SAFETY: the range is checked, and `from` stays borrowed until the queue has finished.
            unsafe { stream.upload(from.as_ptr(), to, offset, from.len()) }
        });
        outcome.and(self.finish())
    }

    /// Fills `to` from `from`, starting at the byte `offset`, and blocks until the copy has finished.
    pub fn download(&self, from: &Buffer, offset: usize, to: &mut [u8]) -> Result<()> {
        self.timeline.check_not_capturing()?;
        let outcome =
            self.transfer((from, Access::Read), offset, to.len(), None, |stream, from| {
                // SAFETY: the range is checked, and `to` stays borrowed until the queue has finished.
                unsafe { stream.download(from, offset, to.as_mut_ptr(), to.len()) }
            });
        outcome.and(self.finish())
    }

    /// Enqueues a copy of all of `from` to `to`, at the byte `offset`.
    pub fn upload_pinned(&self, from: &PinnedBuffer, to: &Buffer, offset: usize) -> Result<()> {
        let (bytes, pinned) = (from.bytes(), Some((&from.0, Access::Read)));
        self.transfer((to, Access::Write), offset, bytes, pinned, |stream, to| {
            // SAFETY: the range is checked, and `from` waits for this use before it is changed or freed.
            unsafe { stream.upload(from.address(), to, offset, bytes) }
        })
    }

    /// Enqueues a copy that fills `to` from `from`, starting at the byte `offset`.
    pub fn download_pinned(
        &self,
        from: &Buffer,
        offset: usize,
        to: &mut PinnedBuffer,
    ) -> Result<()> {
        let (bytes, pinned) = (to.bytes(), Some((&to.0, Access::Write)));
        self.transfer((from, Access::Read), offset, bytes, pinned, |stream, from| {
            // SAFETY: the range is checked, and `to` waits for this use before it is read or freed.
            unsafe { stream.download(from, offset, to.address(), bytes) }
        })
    }

    /// Launches `kernel` on `groups` groups. That number must be from 1 to 2³¹ − 1.
    ///
    /// # Safety
    /// `args` must match the kernel's parameters. With them, the kernel must stay inside its buffers
    /// and write only those passed as [`Arg::Write`].
    pub unsafe fn launch(&self, kernel: &Kernel, groups: u32, args: &[Arg<'_>]) -> Result<()> {
        if args.len() > Arg::MAX_COUNT {
            let status = format!("{} arguments exceed the limit of {}", args.len(), Arg::MAX_COUNT);
            return Err(DeviceError::Driver { call: "launch", status });
        }
        self.device.check_owns("the kernel", kernel.device)?;
        let uses = args.iter().filter_map(|arg| match arg {
            Arg::Read(buffer) => Some((&buffer.0, Access::Read)),
            Arg::Write(buffer) => Some((&buffer.0, Access::Write)),
            Arg::Value(_) => None,
        });
        for (lease, access) in uses.clone() {
            self.check_owns(lease)?;
            if access == Access::Write && lease.block().memory.is_read_only() {
                return Err(DeviceError::ReadOnly {});
            }
        }
        // SAFETY: the kernel and buffers are this device's; the caller guarantees the rest.
        self.submit(uses, Some(kernel), |stream| unsafe {
            kernel.module.launch(stream, groups, args)
        })
    }

    fn submit<'a>(
        &self,
        uses: impl Iterator<Item = (&'a Arc<Lease>, Access)> + Clone,
        kernel: Option<&Kernel>,
        enqueue: impl FnOnce(&dyn Stream) -> Result<()>,
    ) -> Result<()> {
        let stream = &**self.timeline.stream.usable()?;
        let usages = uses.clone().map(|(lease, access)| (&lease.block().usage, access));
        if !stream.is_capturing()? {
            return self.timeline.submit(usages, enqueue);
        }
        self.timeline.wait_before_capture(usages)?;
        // The graph can be launched at any later time, so neither the pool nor a cache may reclaim what it uses.
        let ours = uses.filter(|(lease, _)| !lease.block().is_adopted());
        let memory = ours.map(|(lease, _)| lease.clone() as _);
        stream
            .keep_for_graph(memory.chain(kernel.map(|it| Arc::new(it.clone()) as _)).collect())?;
        enqueue(stream)
    }

    fn check_owns(&self, lease: &Lease) -> Result<()> {
        self.device.check_owns("the buffer", &lease.device.info().id)
    }

    fn transfer(
        &self,
        (buffer, access): (&Buffer, Access),
        offset: usize,
        bytes: usize,
        pinned: Option<(&Arc<Lease>, Access)>,
        enqueue: impl FnOnce(&dyn Stream, &dyn Memory) -> Result<()>,
    ) -> Result<()> {
        let leases = [(&buffer.0, access)].into_iter().chain(pinned);
        leases.clone().try_for_each(|(lease, _)| self.check_owns(lease))?;
        buffer.0.check_range(offset, bytes)?;
        if bytes == 0 {
            return Ok(());
        }
        self.submit(leases, None, |stream| enqueue(stream, &**buffer.0.block().memory))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.timeline.close();
    }
}
