//! Locks that a forked child can take, whichever thread of its parent held them.
//!
//! They wrap the standard library's locks, which keep all their state inline. parking_lot's locks share a global
//! table of waiting threads, which a child would inherit. A panic does not poison these locks.

use std::cell::UnsafeCell;
use std::mem;
use std::panic::RefUnwindSafe;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{self, MutexGuard, PoisonError, RwLockReadGuard, RwLockWriteGuard, TryLockError};

use super::generation;

/// Set while a thread renews a lock. A fork clears it in the child.
pub(super) static IS_RENEWING: AtomicBool = AtomicBool::new(false);

trait Renew {
    /// An unlocked lock to replace one that was inherited. It must not panic.
    fn renew(self) -> Self;
}

impl<T: Default> Renew for sync::Mutex<T> {
    fn renew(self) -> Self {
        if matches!(self.try_lock(), Err(TryLockError::WouldBlock)) {
            // The value may be partly updated, so even dropping it is unsafe.
            mem::forget(self);
            return Self::default();
        }
        self
    }
}

impl<T: Default> Renew for sync::RwLock<T> {
    fn renew(self) -> Self {
        if matches!(self.try_read(), Err(TryLockError::WouldBlock)) {
            mem::forget(self);
            return Self::default();
        }
        Self::new(self.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

/// A lock that is replaced by an unlocked one when a forked child first uses it.
struct Renewed<L: Renew> {
    generation: AtomicU32,
    lock: UnsafeCell<L>,
}

// SAFETY: the cell is written by one thread, before any thread of that process gets a reference to it.
unsafe impl<L: Renew + Send + Sync> Sync for Renewed<L> {}
impl<L: Renew + RefUnwindSafe> RefUnwindSafe for Renewed<L> {}

impl<L: Renew> Renewed<L> {
    const fn new(lock: L) -> Self {
        Self { generation: AtomicU32::new(0), lock: UnsafeCell::new(lock) }
    }

    #[inline]
    fn get(&self) -> &L {
        let current = generation();
        if self.generation.load(Ordering::Acquire) != current {
            self.renew(current);
        }
        // SAFETY: this process does not write to the cell again.
        unsafe { &*self.lock.get() }
    }

    #[cold]
    fn renew(&self, current: u32) {
        while IS_RENEWING.swap(true, Ordering::Acquire) {
            std::thread::yield_now();
        }
        if self.generation.load(Ordering::Acquire) != current {
            // SAFETY: earlier references belong to threads that were not forked, and new ones wait above.
            unsafe { self.lock.get().write(self.lock.get().read().renew()) };
            self.generation.store(current, Ordering::Release);
        }
        IS_RENEWING.store(false, Ordering::Release);
    }
}

impl<L: Renew> Drop for Renewed<L> {
    fn drop(&mut self) {
        // Renewing the lock leaks a value that was being updated at the fork, instead of dropping it.
        self.get();
    }
}

/// A fork-safe mutex. A child inherits its value, or gets the default value if the mutex was locked at the fork.
pub struct Mutex<T: Default>(Renewed<sync::Mutex<T>>);

impl<T: Default> Mutex<T> {
    /// An unlocked mutex.
    pub const fn new(value: T) -> Self {
        Self(Renewed::new(sync::Mutex::new(value)))
    }

    /// Blocks until this thread holds it.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.get().lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

/// A fork-safe reader-writer lock. A child inherits its value, or gets the default value if a writer held the lock or
/// was waiting for it at the fork.
pub struct RwLock<T: Default>(Renewed<sync::RwLock<T>>);

impl<T: Default> RwLock<T> {
    /// An unlocked lock.
    pub const fn new(value: T) -> Self {
        Self(Renewed::new(sync::RwLock::new(value)))
    }

    /// Blocks until no thread writes.
    pub fn read(&self) -> RwLockReadGuard<'_, T> {
        self.0.get().read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Blocks until no other thread reads or writes.
    pub fn write(&self) -> RwLockWriteGuard<'_, T> {
        self.0.get().write().unwrap_or_else(PoisonError::into_inner)
    }
}
