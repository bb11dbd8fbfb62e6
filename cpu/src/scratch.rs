//! Each thread's scratch memory, which is allocated like a stack and kept between calls.

use std::cell::{Cell, RefCell};

use crate::{Error, Result};

pub(crate) const CACHE_LINE: usize = 64;
const MIN_CHUNK_BYTES: usize = 256 << 10;
/// A thread frees its scratch memory after a task that made it larger than this.
const MAX_KEPT_BYTES: usize = 32 << 20;

thread_local! {
    static KEPT: Cell<Vec<Vec<u8>>> = const { Cell::new(Vec::new()) };
}

/// The index of a chunk, and the number of its bytes that are in use.
type Top = (usize, usize);

/// Memory that stays valid until this is dropped. It is initialised, but may hold the numbers of earlier tasks.
pub(crate) struct Scratch {
    chunks: RefCell<Vec<Vec<u8>>>,
    top: Cell<Top>,
}

/// While it lives, new scratch memory is temporary. Dropping it lets later requests reuse that memory.
#[must_use]
pub struct Scope<'a>(&'a Cell<Top>, Top);

impl Scratch {
    /// Takes over the memory that this thread has kept.
    pub(crate) fn new() -> Self {
        Self { chunks: KEPT.try_with(Cell::take).unwrap_or_default().into(), top: Cell::default() }
    }

    /// The address of so many `bytes`, aligned to a cache line.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<*mut u8> {
        let (mut chunks, (mut index, mut used)) = (self.chunks.borrow_mut(), self.top.get());
        let padded = bytes.checked_next_multiple_of(CACHE_LINE).unwrap_or(usize::MAX);
        // One line of each chunk is lost to alignment.
        let needed = padded.saturating_add(CACHE_LINE);
        while chunks.get(index).is_some_and(|chunk| chunk.len() - used < needed) {
            (index, used) = (index + 1, 0);
        }
        if index == chunks.len() {
            let chunk = bytemuck::try_zeroed_vec(needed.max(MIN_CHUNK_BYTES));
            chunks.push(chunk.map_err(|()| Error::OutOfMemory { bytes })?);
        }
        self.top.set((index, used + padded));
        let start = chunks[index].as_mut_ptr();
        let address = start.wrapping_add(start.align_offset(CACHE_LINE) + used);
        if cfg!(debug_assertions) {
            // Tests then find any result that depends on what the memory held before, since this is NaN in every type.
            // SAFETY: these bytes are within the chunk.
            unsafe { address.write_bytes(0xff, bytes) };
        }
        Ok(address)
    }

    pub(crate) fn scope(&self) -> Scope<'_> {
        Scope(&self.top, self.top.get())
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let chunks = self.chunks.take();
        if chunks.iter().map(Vec::len).sum::<usize>() <= MAX_KEPT_BYTES {
            // A thread that is exiting keeps nothing.
            let _ = KEPT.try_with(|kept| kept.set(chunks));
        }
    }
}
