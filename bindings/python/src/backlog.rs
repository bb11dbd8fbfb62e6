//! An estimate of the work that a device has been given, and the work that Ctrl-C has left running on it.
//!
//! A wait that can be interrupted costs an event or a thread, which a short call would notice. So only a wait
//! that may be long is made in that way.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use manymat::interop::bindings::{Mutex, hold_pending_memory};
use manymat::{Any, Buffer, DeviceInfo, DeviceKind, Event, Queue};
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
    /// With one more operand.
    pub fn including(self, shape: &[usize]) -> Self {
        let (batch, matrix) = shape.split_at(shape.len().saturating_sub(2));
        let matrix_elements = self.matrix_elements.max(count(matrix));
        Self { items: self.items.max(count(batch)), matrix_elements, ..self }
    }

    /// For a program that has this many steps.
    pub fn with_steps(self, steps: usize) -> Self {
        Self { extra_steps: steps.saturating_sub(1), ..self }
    }

    /// n³ for each item, where the largest matrix has n² elements. No routine's arithmetic grows faster.
    pub fn work(self) -> u64 {
        // Even the smallest item has some overhead.
        const MIN_ITEM_WORK: f64 = 256.0;
        let elements = self.matrix_elements as f64;
        let steps = self.items as f64 * (self.extra_steps as f64 + 1.0);
        (steps * (elements * elements.sqrt()).max(MIN_ITEM_WORK)) as u64
    }
}

/// Work whose caller stopped waiting for it. No driver can cancel it.
struct Abandoned {
    end: Event,
    /// A queue of ours. Dropping the last handle to it could block while another thread waits for it.
    _queue: Option<Queue>,
    /// Arrays that it uses, if their library would otherwise reuse their memory too soon.
    _arrays: Vec<Py<PyAny>>,
    /// Blocks of the pool that it uses.
    memory: Vec<Buffer<Any>>,
}

pub struct Backlog {
    /// Less work than this takes under a second, even as one matrix in the slowest routine.
    long_work: u64,
    /// The work enqueued since the last wait that could be interrupted.
    work: AtomicU64,
    abandoned: Mutex<Vec<Abandoned>>,
}

impl Backlog {
    pub fn new(device: &DeviceInfo) -> Self {
        let long_work = if device.kind == DeviceKind::Gpu { 1 << 28 } else { 1 << 24 };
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

    /// Notes that nobody waits for the work before `end`. Our own `queue` and its `arrays` are kept until then.
    pub fn abandon(&self, end: Event, queue: Option<Queue>, arrays: Vec<Py<PyAny>>) {
        let work = Abandoned { end, _queue: queue, _arrays: arrays, memory: Vec::new() };
        self.abandoned.lock().push(work);
    }

    /// Keeps a new call from getting memory that abandoned work uses, since it would have to wait for that work.
    pub fn hold_abandoned_memory(&self) {
        for work in self.abandoned.lock().iter_mut() {
            work.memory.extend(hold_pending_memory(&work.end));
        }
    }

    /// Releases what abandoned work had kept, if it has finished.
    pub fn release_finished(&self) {
        let has_finished = |work: &mut Abandoned| work.end.is_done() != Ok(false);
        let finished = Vec::from_iter(self.abandoned.lock().extract_if(.., has_finished));
        // Dropping an array may run Python code, so the lock has been released by now.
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
