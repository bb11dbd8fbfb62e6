//! Queues, their options and their events.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::intercept::Interceptor;
use super::workspace::{Allocator, Workspace};
use crate::plan::{Hardware, Request};
use crate::problem::call::{Call, Operand};
use crate::{Any, Buffer, Device, Path, Policy, Result, View};

/// When a one-line call compiles a kernel for its exact problem, which takes 0.1 to 2 s the first time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Specialize {
    /// When the operands hold 1 MiB or more, or m·n·k is 128³ or more. On a GPU, a sixteenth of that is enough for a
    /// factorisation or a solve, which is about order 51. Smaller calls share the generic kernels.
    ///
    /// On a GPU, a product or solver with an unusual size takes the kernels of its
    /// [size class](Policy::SizeClass), unless the call takes more than about 0.1 ms.
    #[default]
    BySize,
    /// For every call.
    Always,
    /// For no call.
    Never,
}

impl Specialize {
    const FROM_BYTES: usize = 1 << 20;
    const FROM_TERMS: usize = 128usize.pow(3);

    /// The policy for a call with operands of this size, and so many multiply-adds for each item.
    pub(crate) fn policy_for(self, operand_bytes: usize, terms_per_item: usize) -> Policy {
        let specializes = match self {
            Self::BySize => operand_bytes >= Self::FROM_BYTES || terms_per_item >= Self::FROM_TERMS,
            Self::Always => true,
            Self::Never => false,
        };
        if specializes { Policy::Auto } else { Policy::Generic }
    }
}

/// How exactly products multiply `f32` and `c32` inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// With every bit of the inputs.
    #[default]
    Full,
    /// The inputs may first be rounded to ten bits of fraction, for NVIDIA's tensor cores. Sums stay
    /// `f32`. Other devices, and problems that gain nothing by it, keep every bit.
    Tf32,
}

/// Work that runs in order on one device, while the caller goes on.
///
/// Work on different queues may overlap. Where it shares a buffer, it runs in the order in which it
/// was enqueued, with no event needed. A clone is another handle to the same queue.
#[derive(Clone)]
pub struct Queue {
    pub(crate) raw: Arc<manymat_device::Queue>,
    pub(crate) device: Device,
    pub(crate) specialize: Specialize,
    pub(crate) precision: Precision,
    pub(crate) path: Option<Path>,
    /// Where one-line calls put their status, if not in memory from the pool.
    pub(crate) status: Option<Arc<Buffer<i32>>>,
    /// What supplies the memory that calls allocate, in place of the device's pool.
    pub(crate) allocator: Option<Allocator>,
    pub(crate) workspace: Option<Workspace>,
    pub(crate) interceptor: Option<Interceptor>,
}

impl Queue {
    pub(crate) fn new(device: Device, raw: manymat_device::Queue) -> Self {
        let (specialize, precision, path, status) = Default::default();
        let (allocator, workspace, interceptor, raw) = (None, None, None, Arc::new(raw));
        Self { raw, device, specialize, precision, path, status, allocator, workspace, interceptor }
    }

    /// A handle to the same queue whose one-line calls specialise by `rule`.
    #[must_use]
    pub fn specializing(&self, rule: Specialize) -> Self {
        Self { specialize: rule, ..self.clone() }
    }

    /// A handle to the same queue whose one-line calls multiply with `precision`. So do the plans that
    /// are made with it, on whichever queue they run.
    #[must_use]
    pub fn with_precision(&self, precision: Precision) -> Self {
        Self { precision, ..self.clone() }
    }

    /// For tests through the bindings: a handle whose one-line products and solvers take only `path`.
    #[doc(hidden)]
    #[must_use]
    pub fn forcing(&self, path: Path) -> Self {
        Self { path: Some(path), ..self.specializing(Specialize::Always) }
    }

    /// What a one-line call of this size asks of the planner.
    pub(crate) fn request_for(&self, operand_bytes: usize, terms_per_item: usize) -> Request {
        let policy = self.specialize.policy_for(operand_bytes, terms_per_item);
        // To tune a small problem is to ask for its own kernel, which only `Never` forbids.
        let takes_winner = self.specialize != Specialize::Never;
        self.asking(Request { policy, takes_winner, ..Request::default() })
    }

    /// The same for a product or a solver. Those have size classes, and this handle may be [forcing](Self::forcing)
    /// their path.
    pub(crate) fn request_for_matrices(
        &self,
        operand_bytes: usize,
        terms_per_item: usize,
        suits_size_class: impl FnOnce(&Hardware) -> bool,
    ) -> Request {
        let request = self.request_for(operand_bytes, terms_per_item);
        let takes_class = self.specialize == Specialize::BySize
            && request.policy == Policy::Auto
            && suits_size_class(self.device.hardware());
        let policy = if takes_class { Policy::SizeClass } else { request.policy };
        let takes_winner = request.takes_winner && self.path.is_none();
        Request { policy, path: self.path, takes_winner, ..request }
    }

    /// `request`, with what this handle adds to it.
    pub(crate) fn asking(&self, request: Request) -> Request {
        Request { precision: self.precision, specialize: self.specialize, ..request }
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Blocks until all work enqueued so far has finished.
    pub fn finish(&self) -> Result<()> {
        Ok(self.raw.finish()?)
    }

    /// Marks the end of the work enqueued so far.
    ///
    /// ```
    /// # use manymat::{Batch, Device, Order, blas};
    /// # let queue = Device::best()?.queue()?;
    /// # let mut a = Batch::<f32>::zeros(&queue, [1000, 4, 4], Order::ColMajor)?;
    /// let start = queue.record()?;
    /// blas::fill(&queue, 1.0, &mut a)?;
    /// let end = queue.record()?;
    /// println!("{:?}", end.since(&start)?);
    /// # Ok::<(), manymat::Error>(())
    /// ```
    pub fn record(&self) -> Result<Event> {
        Ok(Event { raw: self.raw.record()?, device: self.device.clone() })
    }

    /// Refuses an operand of another device, or of a type that this one lacks.
    pub(crate) fn check_operand(&self, name: &'static str, view: &View<'_, Any>) -> Result<()> {
        Call { operands: &[Operand::of_view(name, view)], scalars: &[], batch: &[] }.check(self)
    }

    /// Makes later work on this queue wait for `event`. The host does not wait.
    ///
    /// Without an event, the first use of a buffer on this queue waits for all work that the buffer's previous queue
    /// has by then. An event that was recorded just after that queue used the buffer limits the wait to that point.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        Ok(self.raw.wait_for(&event.raw)?)
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue")
            .field("device", &self.device)
            .field("specialize", &self.specialize)
            .field("precision", &self.precision)
            .finish()
    }
}

/// A point in a queue's work, from [`Queue::record`].
#[derive(Clone)]
pub struct Event {
    pub(crate) raw: manymat_device::Event,
    /// It keeps the device open. A device that was opened again would have another context than the event.
    pub(crate) device: Device,
}

impl Event {
    /// Blocks until the work before this event has finished.
    pub fn wait(&self) -> Result<()> {
        Ok(self.raw.wait()?)
    }

    /// Whether the work before this event has finished.
    pub fn is_done(&self) -> Result<bool> {
        Ok(self.raw.is_done()?)
    }

    /// The device's time from `earlier` to this event, or zero if it came later. Waits for both.
    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        Ok(self.raw.since(&earlier.raw)?)
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").finish_non_exhaustive()
    }
}
