//! Tracks an estimate of the work that is pending on a device, and the work that Ctrl-C has left running there.
//!
//! An interruptible wait costs an event or a thread, which is significant for a short call. So a wait is made
//! interruptible only if it may be long.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use manymat::interop::bindings::{Mutex, hold_pending_memory};
use manymat::{Any, Backend, Buffer, DeviceInfo, DeviceKind, Event, Queue};
use pyo3::prelude::*;

use crate::geometry::count;

/// The sizes of a call's operands, from which its work is estimated.
#[derive(Clone, Copy, Default)]
pub struct Size {
    items: usize,
    matrix_elements: usize,
    extra_steps: usize,
}

impl Size {
    /// Includes one more operand.
    pub fn including(self, shape: &[usize]) -> Self {
        let (batch, matrix) = shape.split_at(shape.len().saturating_sub(2));
        let matrix_elements = self.matrix_elements.max(count(matrix));
        Self { items: self.items.max(count(batch)), matrix_elements, ..self }
    }

    /// Sets the number of steps, for a fused program.
    pub fn with_steps(self, steps: usize) -> Self {
        Self { extra_steps: steps.saturating_sub(1), ..self }
    }

    /// Estimates the work as n³ for each item, where the largest matrix has n² elements. No routine's operation
    /// count grows faster than that.
    pub fn work(self) -> u64 {
        // Even the smallest item has some overhead.
        const MIN_ITEM_WORK: f64 = 256.0;
        let elements = self.matrix_elements as f64;
        let steps = self.items as f64 * (self.extra_steps as f64 + 1.0);
        (steps * (elements * elements.sqrt()).max(MIN_ITEM_WORK)) as u64
    }
}

/// Work whose caller has stopped waiting for it. It keeps running, because drivers cannot cancel it.
struct Abandoned {
    end: Event,
    /// Its queue, if that is ours. Dropping the last handle to the queue could block while another thread waits
    /// for it.
    _queue: Option<Queue>,
    /// The arrays that it uses, if their library might otherwise reuse their memory too early.
    _arrays: Vec<Py<PyAny>>,
    /// Blocks of the pool that it uses.
    memory: Vec<Buffer<Any>>,
}

pub struct Backlog {
    /// Any work below this estimate takes less than a second, even if it is a single matrix in the slowest
    /// routine.
    long_work: u64,
    /// The work that has been enqueued since the last interruptible wait.
    work: AtomicU64,
    abandoned: Mutex<Vec<Abandoned>>,
}

impl Backlog {
    pub fn new(device: &DeviceInfo) -> Self {
        let long_work = match (device.kind, device.backend) {
            (DeviceKind::Gpu, _) => 1 << 28,
            (_, Backend::Host) => 1 << 27,
            _ => 1 << 24,
        };
        Self { long_work, work: AtomicU64::new(0), abandoned: Mutex::default() }
    }

    pub fn is_long(&self, work: u64) -> bool {
        work >= self.long_work
    }

    pub fn add(&self, work: u64) {
        self.work.fetch_add(work.min(self.long_work), Relaxed);
    }

    /// The work that is pending, if waiting for it may take long.
    pub fn if_long(&self) -> Option<u64> {
        Some(self.work.load(Relaxed)).filter(|&work| self.is_long(work) || self.has_abandoned())
    }

    /// Notes that `work` has finished.
    pub fn remove(&self, work: u64) {
        let _ = self.work.fetch_update(Relaxed, Relaxed, |all| Some(all.saturating_sub(work)));
    }

    /// Records that the work before `end` was abandoned. `queue` and `arrays` are kept alive until it finishes.
    pub fn abandon(&self, end: Event, queue: Option<Queue>, arrays: Vec<Py<PyAny>>) {
        let work = Abandoned { end, _queue: queue, _arrays: arrays, memory: Vec::new() };
        self.abandoned.lock().push(work);
    }

    /// Keeps the pool from giving a new call memory that abandoned work is using, which would make that call
    /// wait.
    pub fn hold_abandoned_memory(&self) {
        for work in self.abandoned.lock().iter_mut() {
            work.memory.extend(hold_pending_memory(&work.end));
        }
    }

    /// Releases the resources of any abandoned work that has finished.
    pub fn release_finished(&self) {
        let has_finished = |work: &mut Abandoned| work.end.is_done() != Ok(false);
        let finished = Vec::from_iter(self.abandoned.lock().extract_if(.., has_finished));
        // Dropping an array may run Python code, so it must happen after the lock has been released.
        drop(finished);
    }

    fn has_abandoned(&self) -> bool {
        if self.abandoned.lock().is_empty() {
            return false;
        }
        self.release_finished();
        !self.abandoned.lock().is_empty()
    }
}
