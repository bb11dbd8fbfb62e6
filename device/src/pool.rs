//! Freed memory, kept for reuse.
//!
//! A block returns with the record of the queues that still use it, and its next owner inherits that
//! record. So neither freeing nor reuse waits: the device orders the new work after the old.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::backend::Memory;
use crate::process::{DriverObject, Mutex};
use crate::timeline::{Access, Usage};
use crate::{Backend, Result};

/// Keeps the search for a fitting block short.
const MOST_BLOCKS: usize = 1024;

/// One allocation from the driver, or a caller's memory.
pub(crate) struct Block {
    pub(crate) memory: DriverObject<Box<dyn Memory>>,
    pub(crate) usage: Usage,
    bytes: usize,
    /// Its pool's total, unless it is a caller's.
    reserved: Option<Arc<AtomicU64>>,
}

impl Block {
    pub(crate) fn adopted(backend: Backend, memory: Box<dyn Memory>, bytes: usize) -> Self {
        let memory = DriverObject::new(backend, memory);
        Self { memory, usage: Usage::default(), bytes, reserved: None }
    }

    pub(crate) fn is_adopted(&self) -> bool {
        self.reserved.is_none()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(reserved) = &self.reserved {
            // A device that fails here has stopped using the memory too.
            let _ = self.usage.wait_on_host(Access::Write);
            reserved.fetch_sub(self.bytes as u64, Relaxed);
        }
    }
}

pub(crate) struct Pool {
    /// Oldest first.
    idle: Mutex<VecDeque<Block>>,
    /// How much idle memory outlasts a new allocation. `None` where work is never pending.
    keep_bytes: Option<u64>,
    reserved: Arc<AtomicU64>,
}

impl Pool {
    pub(crate) fn new(keep_bytes: Option<u64>) -> Self {
        Self { idle: Mutex::default(), keep_bytes, reserved: Arc::default() }
    }

    /// A block of at least `bytes`, or `None` if memory is exhausted even with the pool emptied.
    pub(crate) fn take(
        &self,
        bytes: usize,
        allocate: impl Fn() -> Result<Option<DriverObject<Box<dyn Memory>>>>,
    ) -> Result<Option<Block>> {
        if let Some(block) = self.take_idle(bytes) {
            return Ok(Some(block));
        }
        for keep_bytes in [self.keep_bytes.unwrap_or(0), 0] {
            self.trim_to(keep_bytes);
            if let Some(memory) = allocate()? {
                self.reserved.fetch_add(bytes as u64, Relaxed);
                let reserved = Some(self.reserved.clone());
                return Ok(Some(Block { memory, usage: Usage::default(), bytes, reserved }));
            }
        }
        Ok(None)
    }

    fn take_idle(&self, bytes: usize) -> Option<Block> {
        let fitting = bytes..=bytes.saturating_add(bytes / 8);
        let mut idle = self.idle.lock();
        let newest = idle.iter().rposition(|block| fitting.contains(&block.bytes))?;
        idle.remove(newest)
    }

    pub(crate) fn put(&self, block: Block) {
        if self.keep_bytes.is_some() && !block.is_adopted() {
            self.idle.lock().push_back(block);
        }
    }

    /// Frees the oldest idle blocks until no more than `keep_bytes` of them remain.
    pub(crate) fn trim_to(&self, keep_bytes: u64) {
        let mut idle = self.idle.lock();
        let mut total = 0;
        let kept = idle.iter().rev().take(MOST_BLOCKS).take_while(|block| {
            total += block.bytes as u64;
            total <= keep_bytes
        });
        let surplus = idle.len() - kept.count();
        let freed: Vec<_> = idle.drain(..surplus).collect();
        // Freeing waits for the device, so other threads get the pool back first.
        drop(idle);
        drop(freed);
    }

    pub(crate) fn reserved_bytes(&self) -> u64 {
        self.reserved.load(Relaxed)
    }
}
