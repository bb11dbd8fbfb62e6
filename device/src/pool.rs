//! Freed memory, kept for reuse.
//!
//! A block returns with the record of the queues that still use it, and its next owner inherits that
//! record. So neither freeing nor reuse waits: the device orders the new work after the old.
//!
//! The pool has a budget, which is a multiple of the most memory that has been in use at once. It frees its
//! oldest idle blocks to stay within that. At first, each block has the size that was asked for, and is
//! reused only for nearly that size. A loop over many sizes would then free and allocate for ever. So once
//! the budget is reached, blocks are shared by sizes that differ by up to a factor of two.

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
    /// How many of those its last owner asked for.
    requested: usize,
    /// Its pool's total, unless it is a caller's.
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
            // A device that fails here has stopped using the memory too.
            let _ = self.usage.wait_on_host(Access::Write);
            reserved.fetch_sub(self.bytes as u64, Relaxed);
        }
    }
}

pub(crate) struct Pool {
    state: Mutex<State>,
    /// The most idle memory that outlasts a new allocation. `None` where work is never pending.
    keep_bytes: Option<u64>,
    reserved: Arc<AtomicU64>,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    idle: VecDeque<Block>,
    /// The bytes that the owners of the other blocks asked for.
    in_use: u64,
    /// The most that `in_use` has been since the pool was last emptied on request.
    peak: u64,
    /// The largest request since then.
    largest: usize,
    /// Whether the budget has been reached since the peak last rose. So a rising peak, which may need all
    /// of the device's memory, ends the use of oversized blocks.
    shares_blocks: bool,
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

    /// The largest idle block of from `bytes` to twice that. Preferring the largest leaves the
    /// others unused, so that they are the first to be freed.
    fn take_shared(&mut self, bytes: usize) -> Option<Block> {
        let fitting = bytes..=bytes.saturating_mul(2);
        let blocks = self.idle.iter().enumerate().filter(|(_, it)| fitting.contains(&it.bytes));
        self.idle.remove(blocks.max_by_key(|(_, block)| block.bytes)?.0)
    }

    /// The size of a block to share: the largest request, halved as often as still holds `bytes`. One
    /// block of each such size comes to at most twice the largest.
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
        let size = match self.reuse_or_make_room(bytes) {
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

    /// An idle block for `bytes`, or else the size to allocate, for which the budget then has room.
    fn reuse_or_make_room(&self, bytes: usize) -> ControlFlow<Block, usize> {
        let mut state = self.state.lock();
        let needed = state.in_use.saturating_add(bytes as u64);
        let budget = state.peak.max(needed).saturating_mul(BUDGET_OVER_PEAK).max(MIN_BUDGET_BYTES);
        let excess =
            |size: usize| self.reserved_bytes().saturating_add(size as u64).saturating_sub(budget);

        state.shares_blocks &= needed <= state.peak;
        if !state.shares_blocks {
            if let Some(block) = state.take_close_fit(bytes) {
                return ControlFlow::Break(state.lend(block, bytes));
            }
            state.shares_blocks = excess(bytes) > 0;
        }
        let mut size = bytes;
        if state.shares_blocks {
            if let Some(block) = state.take_shared(bytes) {
                return ControlFlow::Break(state.lend(block, bytes));
            }
            size = state.size_class(bytes);
        }
        let freed = state.take_oldest(excess(size));
        // Freeing waits for the device, so other threads get the pool back first.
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

    /// Lends out every idle block that is `wanted`.
    pub(crate) fn take_all(&self, wanted: impl Fn(&Block) -> bool) -> Vec<Block> {
        let mut state = self.state.lock();
        let taken;
        (taken, state.idle) = state.idle.drain(..).partition::<VecDeque<_>, _>(wanted);
        state.in_use += taken.iter().map(|block| block.requested as u64).sum::<u64>();
        taken.into()
    }

    /// Frees all idle blocks, and forgets the peak.
    pub(crate) fn empty(&self) {
        self.trim_to(0);
        let mut state = self.state.lock();
        (state.peak, state.largest, state.shares_blocks) = (state.in_use, 0, false);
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
