//! Ordering work between queues.
//!
//! Each queue numbers its commands. Each allocation records, for each queue, the last command that accessed it and
//! the last that wrote it. Each queue records how far it has already waited for every other queue. When a new command
//! conflicts with one that has not been waited for, an event is recorded on the other queue, and the device waits for
//! that event. Work that stays on one queue records no events.
//!
//! A command that is captured in a CUDA graph does not run yet, so it is neither numbered nor tracked.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use smallvec::SmallVec;

use crate::backend::{Fence, Stream};
use crate::process::{DriverObject, Mutex, RwLock};
use crate::{DeviceError, DeviceInfo, Result};

/// A command with no more buffers than this is tracked without allocating.
const USUAL_BUFFERS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// The commands of one queue. It outlives the queue while memory refers to it.
pub(crate) struct Timeline {
    pub(crate) stream: DriverObject<Box<dyn Stream>>,
    device: &'static str,
    submitted: AtomicU64,
    /// Commands up to this one are known to have finished.
    finished: AtomicU64,
    /// Read-locked while other queues use the stream, because a caller may destroy the stream once it is closed.
    state: RwLock<State>,
    /// Held from the check for conflicts until the command has its number.
    waited: Mutex<Waited>,
}

type SharedFence = DriverObject<Arc<dyn Fence>>;

#[derive(Default)]
enum State {
    Open,
    /// The queue has been dropped, and this fence follows its last command.
    Closed(SharedFence),
    /// The queue was dropped when no fence could be recorded, for example during a graph capture.
    #[default]
    Abandoned,
}

/// For each other queue, the last of its commands that this queue is ordered after.
#[derive(Default)]
struct Waited(Vec<(Weak<Timeline>, u64)>);

impl Waited {
    fn covers(&self, other: &Arc<Timeline>, command: u64) -> bool {
        let is_other = |timeline: &Weak<Timeline>| timeline.as_ptr() == Arc::as_ptr(other);
        command <= other.finished.load(Ordering::Acquire)
            || self.0.iter().any(|(timeline, last)| is_other(timeline) && command <= *last)
    }

    fn add(&mut self, event: &Event) {
        if !self.covers(&event.timeline, event.command) {
            let other = Arc::downgrade(&event.timeline);
            self.0.retain(|(timeline, _)| timeline.strong_count() > 0 && !timeline.ptr_eq(&other));
            self.0.push((other, event.command));
        }
    }
}

impl Timeline {
    pub(crate) fn new(device: &'static DeviceInfo, stream: Box<dyn Stream>) -> Arc<Self> {
        Arc::new(Self {
            stream: DriverObject::new(device.backend, stream),
            device: &device.id,
            submitted: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            state: RwLock::new(State::Open),
            waited: Mutex::default(),
        })
    }

    /// Runs `enqueue`, ordered after all earlier work that conflicts with `uses`.
    pub(crate) fn submit<'a>(
        self: &Arc<Self>,
        uses: impl Iterator<Item = (&'a Usage, Access)>,
        enqueue: impl FnOnce(&dyn Stream) -> Result<()>,
    ) -> Result<()> {
        let mut waited = self.waited.lock();
        // Each allocation stays locked until the command is tracked. Otherwise two threads with views of one buffer
        // could both find no conflict. To avoid deadlock, each is locked once, in order of address.
        let mut sorted = SmallVec::<[_; USUAL_BUFFERS]>::new();
        sorted.extend(uses);
        sorted.sort_unstable_by_key(|&(usage, access)| {
            (std::ptr::from_ref(usage), access == Access::Read)
        });
        sorted.dedup_by_key(|(usage, _)| std::ptr::from_ref(*usage));
        let mut uses = SmallVec::<[_; USUAL_BUFFERS]>::new();
        uses.extend(sorted.iter().map(|&(usage, access)| (usage.0.lock(), access)));
        for (earlier_uses, access) in &uses {
            for earlier in earlier_uses.iter().filter(|earlier| !earlier.is_on(self)) {
                if !waited.covers(&earlier.timeline, earlier.last_conflict(*access))
                    && let Some(end) = earlier.timeline.end_for(self)?
                {
                    self.stream.wait_for(&**end.fence)?;
                    waited.add(&end);
                }
            }
        }
        enqueue(&**self.stream)?;
        let command = self.submitted.fetch_add(1, Ordering::AcqRel) + 1;
        for (earlier_uses, access) in &mut uses {
            self.track(earlier_uses, command, *access, &waited);
        }
        Ok(())
    }

    /// Blocks until conflicting work on other streams has finished, since a graph cannot wait for outside work.
    pub(crate) fn wait_before_capture<'a>(
        self: &Arc<Self>,
        uses: impl Iterator<Item = (&'a Usage, Access)>,
    ) -> Result<()> {
        for (usage, access) in uses {
            for earlier in usage.pending(access) {
                if !earlier.is_open_on(self) {
                    earlier.finish()?;
                }
            }
        }
        Ok(())
    }

    fn is_open_on(&self, other: &Self) -> bool {
        matches!(*self.state.read(), State::Open) && self.stream.is_same(&**other.stream)
    }

    /// The event, if any is needed, that `other` must wait for in order to run after all of this queue's commands.
    fn end_for(self: &Arc<Self>, other: &Self) -> Result<Option<Event>> {
        match &*self.state.read() {
            State::Open if self.stream.is_same(&**other.stream) => Ok(None),
            State::Open => self.check_not_capturing().and_then(|()| self.record()).map(Some),
            State::Closed(end) => {
                let command = self.submitted.load(Ordering::Acquire);
                Ok(Some(Event { fence: end.clone(), timeline: self.clone(), command }))
            }
            abandoned @ State::Abandoned => self.finish_in(abandoned).map(|()| None),
        }
    }

    pub(crate) fn check_not_capturing(&self) -> Result<()> {
        if self.stream.usable()?.is_capturing()? { Err(DeviceError::Capturing {}) } else { Ok(()) }
    }

    fn track(self: &Arc<Self>, uses: &mut Vec<Use>, command: u64, access: Access, waited: &Waited) {
        let written = if access == Access::Write { command } else { 0 };
        if let Some(own) = uses.iter_mut().find(|earlier| earlier.is_on(self)) {
            (own.accessed, own.written) = (command, own.written.max(written));
        } else {
            uses.retain(|earlier| !earlier.timeline.has_finished(earlier.accessed));
            uses.push(Use { timeline: self.clone(), accessed: command, written });
        }
        if access == Access::Write {
            // Later work will wait for this write, and so transitively for everything that the write waited for.
            uses.retain(|u| u.is_on(self) || !waited.covers(&u.timeline, u.accessed));
        }
    }

    pub(crate) fn record(self: &Arc<Self>) -> Result<Event> {
        // Read the counter first, so that the fence follows this command whatever other threads enqueue meanwhile.
        let command = self.submitted.load(Ordering::Acquire);
        Ok(Event { fence: self.fence()?, timeline: self.clone(), command })
    }

    fn fence(&self) -> Result<SharedFence> {
        Ok(DriverObject::new(self.stream.backend, self.stream.usable()?.fence()?.into()))
    }

    pub(crate) fn wait_for(self: &Arc<Self>, event: &Event) -> Result<()> {
        let mut waited = self.waited.lock();
        // Wait even if manymat's own commands are already covered, because the event may follow the caller's work.
        self.stream.usable()?.wait_for(&**event.fence)?;
        if !self.stream.is_capturing()? {
            // Count the wait as a command, so that events recorded on this queue later include it.
            waited.add(event);
            self.submitted.fetch_add(1, Ordering::AcqRel);
        }
        Ok(())
    }

    pub(crate) fn finish(&self) -> Result<()> {
        self.finish_in(&self.state.read())
    }

    fn finish_in(&self, state: &State) -> Result<()> {
        let command = self.submitted.load(Ordering::Acquire);
        match state {
            State::Open => self.check_not_capturing().and_then(|()| self.stream.finish())?,
            State::Closed(end) => end.usable()?.wait()?,
            State::Abandoned => self.stream.usable()?.finish_abandoned()?,
        }
        self.finished.fetch_max(command, Ordering::AcqRel);
        Ok(())
    }

    /// Records a final fence, so that allocations can tell when the dropped queue's work has finished.
    pub(crate) fn close(self: &Arc<Self>) {
        let is_referenced = Arc::strong_count(self) > 1;
        if is_referenced {
            let end = self.check_not_capturing().and_then(|()| self.fence());
            *self.state.write() = end.map_or(State::Abandoned, State::Closed);
        }
    }

    fn has_finished(&self, command: u64) -> bool {
        let is_done = |end: &SharedFence| end.usable().and_then(|end| end.is_done()) == Ok(true);
        command <= self.finished.load(Ordering::Acquire)
            || matches!(&*self.state.read(), State::Closed(end) if is_done(end))
    }
}

/// The queues that have used one allocation.
#[derive(Default)]
pub(crate) struct Usage(Mutex<Vec<Use>>);

#[derive(Clone)]
struct Use {
    timeline: Arc<Timeline>,
    accessed: u64,
    written: u64,
}

impl Use {
    fn is_on(&self, timeline: &Arc<Timeline>) -> bool {
        Arc::ptr_eq(&self.timeline, timeline)
    }

    fn last_conflict(&self, access: Access) -> u64 {
        match access {
            Access::Read => self.written,
            Access::Write => self.accessed,
        }
    }
}

impl Usage {
    /// Blocks until no pending device work conflicts with this access by the host.
    pub(crate) fn wait_on_host(&self, access: Access) -> Result<()> {
        self.pending(access).try_for_each(|earlier| earlier.finish())
    }

    /// Whether the queue on which `event` was recorded may still use the memory.
    pub(crate) fn is_pending_on_queue_of(&self, event: &Event) -> bool {
        self.pending(Access::Write).any(|timeline| Arc::ptr_eq(&timeline, &event.timeline))
    }

    /// The queues whose unfinished work conflicts with this access.
    fn pending(&self, access: Access) -> impl Iterator<Item = Arc<Timeline>> + use<> {
        let uses = self.0.lock().clone().into_iter();
        uses.filter(move |u| !u.timeline.has_finished(u.last_conflict(access))).map(|u| u.timeline)
    }
}

/// A point in a queue's work, to wait for or to time from.
#[derive(Clone)]
pub struct Event {
    fence: SharedFence,
    timeline: Arc<Timeline>,
    command: u64,
}

impl Event {
    /// Blocks until the work before this event has finished.
    pub fn wait(&self) -> Result<()> {
        self.fence.usable()?.wait()?;
        self.timeline.finished.fetch_max(self.command, Ordering::AcqRel);
        Ok(())
    }

    /// Whether the work before this event has finished.
    pub fn is_done(&self) -> Result<bool> {
        self.fence.usable()?.is_done()
    }

    /// The device time from `earlier` to this event, or zero if `earlier` came later. It waits for both events.
    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        if earlier.device() != self.device() {
            let (owner, device) = (earlier.device().into(), self.device().into());
            return Err(DeviceError::WrongDevice { what: "the earlier event", owner, device });
        }
        earlier.wait()?;
        self.wait()?;
        self.fence.since(&**earlier.fence)
    }

    pub(crate) fn device(&self) -> &'static str {
        self.timeline.device
    }
}
