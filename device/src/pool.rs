//! A caching allocator for device and pinned memory.
//!
//! A freed block keeps the record of which queues still use it, and its next owner inherits that record. Neither
//! freeing nor reuse blocks the host, because the new work is ordered after the old on the device.
//!
//! The pool's budget is a multiple of the peak memory in use, and it frees its oldest idle blocks to stay within
//! that. At first, each block has exactly the requested size and is reused only for nearly the same size. A loop over
//! many sizes would then allocate and free without end, so once the budget is reached the pool switches to size
//! classes, in which a block serves any request of at least half its size.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::backend::Memory;
use crate::process::{DriverObject, Mutex};
use crate::timeline::{Access, Usage};
use crate::{Backend, Buffer, Result};

/// Keeps the search for a fitting block short.
const MAX_IDLE_BLOCKS: usize = 1024;
/// The budget is this many times the peak in use, or `MIN_BUDGET_BYTES` if that is more.
const BUDGET_OVER_PEAK: u64 = 3;
const MIN_BUDGET_BYTES: u64 = 16 << 20;

type Allocation = DriverObject<Box<dyn Memory>>;

/// One allocation from the driver, or a caller's memory.
pub(crate) struct Block {
    pub(crate) memory: Allocation,
    pub(crate) usage: Usage,
    bytes: usize,
    /// The number of bytes that its latest owner requested.
    requested: usize,
    /// The pool's counter of reserved bytes, or `None` for adopted memory.
    reserved: Option<Arc<AtomicU64>>,
}

impl Block {
    fn new(memory: Allocation, bytes: usize, reserved: Option<Arc<AtomicU64>>) -> Self {
        Self { memory, usage: Usage::default(), bytes, requested: bytes, reserved }
    }

    pub(crate) fn adopted(backend: Backend, memory: Box<dyn Memory>, bytes: usize) -> Self {
        Self::new(DriverObject::new(backend, memory), bytes, None)
    }

    pub(crate) fn is_adopted(&self) -> bool {
        self.reserved.is_none()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(reserved) = &self.reserved {
            // If the wait fails, the device has failed and is no longer using the memory.
            let _ = self.usage.wait_on_host(Access::Write);
            reserved.fetch_sub(self.bytes as u64, Relaxed);
        }
    }
}

pub(crate) struct Pool {
    state: Mutex<State>,
    /// The limit on idle memory after a new allocation. `None` disables pooling, for a synchronous device.
    keep_bytes: Option<u64>,
    reserved: Arc<AtomicU64>,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    idle: VecDeque<Block>,
    /// The total requested size of the blocks that are in use.
    in_use: u64,
    /// The maximum of `in_use` since the last call to [`Pool::empty`].
    peak: u64,
    /// The largest request since then.
    largest: usize,
    /// Whether the budget has been reached since the peak last rose. A rising peak may need all of the device's
    /// memory, so it stops the use of oversized blocks.
    uses_size_classes: bool,
}

impl State {
    fn lend(&mut self, mut block: Block, bytes: usize) -> Block {
        block.requested = bytes;
        self.in_use += bytes as u64;
        (self.peak, self.largest) = (self.peak.max(self.in_use), self.largest.max(bytes));
        block
    }

    /// The newest idle block that is at most an eighth larger than `bytes`.
    fn take_close_fit(&mut self, bytes: usize) -> Option<Block> {
        let fitting = bytes..=bytes.saturating_add(bytes / 8);
        self.idle.remove(self.idle.iter().rposition(|block| fitting.contains(&block.bytes))?)
    }

    /// The largest idle block of between `bytes` and twice that. Preferring the largest leaves the others unused, so
    /// that they are freed first.
    fn take_loose_fit(&mut self, bytes: usize) -> Option<Block> {
        let fitting = bytes..=bytes.saturating_mul(2);
        let blocks = self.idle.iter().enumerate().filter(|(_, it)| fitting.contains(&it.bytes));
        self.idle.remove(blocks.max_by_key(|(_, block)| block.bytes)?.0)
    }

    /// The size class of `bytes`: the largest request, halved as often as possible while it still holds `bytes`. One
    /// block of every class adds up to at most twice the largest request.
    fn size_class(&self, bytes: usize) -> usize {
        let largest = self.largest.max(bytes);
        (largest >> (largest / bytes).ilog2()).next_multiple_of(Buffer::ALIGNMENT)
    }

    /// Removes the oldest idle blocks, until they come to `excess` bytes or none is left.
    fn take_oldest(&mut self, mut excess: u64) -> Vec<Block> {
        let mut removed = Vec::new();
        while excess > 0
            && let Some(block) = self.idle.pop_front()
        {
            excess = excess.saturating_sub(block.bytes as u64);
            removed.push(block);
        }
        removed
    }
}

impl Pool {
    pub(crate) fn new(keep_bytes: Option<u64>) -> Self {
        Self { state: Mutex::default(), keep_bytes, reserved: Arc::default() }
    }

    /// A block of at least `bytes`, or `None` if memory is exhausted even with the pool emptied. All sizes
    /// are positive multiples of [`Buffer::ALIGNMENT`].
    pub(crate) fn take(
        &self,
        bytes: usize,
        allocate: impl Fn(usize) -> Result<Option<Allocation>>,
    ) -> Result<Option<Block>> {
        let new_block = |size: usize| -> Result<_> {
            let Some(memory) = allocate(size)? else { return Ok(None) };
            self.reserved.fetch_add(size as u64, Relaxed);
            Ok(Some(Block::new(memory, size, Some(self.reserved.clone()))))
        };
        let Some(keep_bytes) = self.keep_bytes else { return new_block(bytes) };
        let size = match self.reuse_or_evict(bytes) {
            ControlFlow::Break(block) => return Ok(Some(block)),
            ControlFlow::Continue(size) => size,
        };
        for (keep_bytes, size) in [(keep_bytes, size), (0, bytes)] {
            self.trim_to(keep_bytes);
            if let Some(block) = new_block(size)? {
                return Ok(Some(self.state.lock().lend(block, bytes)));
            }
        }
        Ok(None)
    }

    /// Returns an idle block for `bytes`, or else evicts blocks to fit the budget and returns the size to allocate.
    fn reuse_or_evict(&self, bytes: usize) -> ControlFlow<Block, usize> {
        let mut state = self.state.lock();
        let needed = state.in_use.saturating_add(bytes as u64);
        let budget = state.peak.max(needed).saturating_mul(BUDGET_OVER_PEAK).max(MIN_BUDGET_BYTES);
        let excess =
            |size: usize| self.reserved_bytes().saturating_add(size as u64).saturating_sub(budget);

        state.uses_size_classes &= needed <= state.peak;
        if !state.uses_size_classes {
            if let Some(block) = state.take_close_fit(bytes) {
                return ControlFlow::Break(state.lend(block, bytes));
            }
            state.uses_size_classes = excess(bytes) > 0;
        }
        let mut size = bytes;
        if state.uses_size_classes {
            if let Some(block) = state.take_loose_fit(bytes) {
                return ControlFlow::Break(state.lend(block, bytes));
            }
            size = state.size_class(bytes);
        }
        let freed = state.take_oldest(excess(size));
        // Freeing waits for the device, so release the lock first.
        drop(state);
        drop(freed);
        ControlFlow::Continue(size)
    }

    pub(crate) fn put(&self, block: Block) {
        if self.keep_bytes.is_some() && !block.is_adopted() {
            let mut state = self.state.lock();
            // A fork may have reset the count.
            state.in_use = state.in_use.saturating_sub(block.requested as u64);
            state.idle.push_back(block);
        }
    }

    /// Takes every idle block that is `wanted`, and counts it as in use.
    pub(crate) fn take_all(&self, wanted: impl Fn(&Block) -> bool) -> Vec<Block> {
        let mut state = self.state.lock();
        let taken;
        (taken, state.idle) = state.idle.drain(..).partition::<VecDeque<_>, _>(wanted);
        state.in_use += taken.iter().map(|block| block.requested as u64).sum::<u64>();
        taken.into()
    }

    /// Frees all idle blocks, and resets the peak.
    pub(crate) fn empty(&self) {
        self.trim_to(0);
        let mut state = self.state.lock();
        (state.peak, state.largest, state.uses_size_classes) = (state.in_use, 0, false);
    }

    /// Frees the oldest idle blocks until no more than `keep_bytes` of them remain.
    fn trim_to(&self, keep_bytes: u64) {
        let mut state = self.state.lock();
        let mut total = 0;
        let kept = state.idle.iter().rev().take(MAX_IDLE_BLOCKS).take_while(|block| {
            total += block.bytes as u64;
            total <= keep_bytes
        });
        let surplus = state.idle.len() - kept.count();
        let freed: Vec<_> = state.idle.drain(..surplus).collect();
        drop(state);
        drop(freed);
    }

    pub(crate) fn reserved_bytes(&self) -> u64 {
        self.reserved.load(Relaxed)
    }
}

#[cfg(test)]
mod tests;
