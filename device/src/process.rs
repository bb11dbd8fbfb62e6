//! Locks, threads and driver objects that stay usable, or fail cleanly, after a `fork`.
//!
//! A child process has its parent's memory but only the thread that called `fork`. A lock that another
//! thread held is never released there, a thread pool has no workers, and a driver's threads are gone.

mod driver;
mod locks;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use rayon::{ThreadPool, ThreadPoolBuilder};

pub(crate) use self::driver::DriverObject;
pub use self::locks::{Mutex, RwLock};
use crate::DeviceError;

/// The fork depth: each `fork` increments it in the child.
static GENERATION: AtomicU32 = AtomicU32::new(0);

/// Identifies this process among those of its ancestors that have called this function. It is zero if none has.
#[inline]
fn generation() -> u32 {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    // A `Once` could be inherited in its running state. Racing threads each install a handler, which is harmless.
    if !IS_WATCHING.load(Ordering::Acquire) {
        IS_WATCHING.fetch_or(watch_for_forks(), Ordering::Release);
    }
    GENERATION.load(Ordering::Relaxed)
}

/// Installs the fork handler, and returns whether that succeeded. It fails only if memory is exhausted.
#[cfg(unix)]
#[cold]
fn watch_for_forks() -> bool {
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
        locks::IS_RENEWING.store(false, Ordering::Relaxed);
    }
    // SAFETY: the handler only writes to atomics, which is allowed in the child of any process.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) == 0 }
}

#[cfg(not(unix))]
fn watch_for_forks() -> bool {
    true
}

/// Runs `work` with a rayon pool whose threads exist in this process. Every use of rayon must go through this.
///
/// Normally `work` runs on the calling thread, with the caller's pool or the global one. In a forked child, it runs
/// in a new pool that the child starts for itself.
pub fn with_thread_pool<R: Send, E: From<DeviceError> + Send>(
    work: impl FnOnce() -> Result<R, E> + Send,
) -> Result<R, E> {
    match generation() {
        0 => work(),
        generation => thread_pool_of(generation)?.install(work),
    }
}

fn thread_pool_of(generation: u32) -> crate::Result<Arc<ThreadPool>> {
    static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let mut kept = POOL.lock();
    if let Some((_, pool)) = kept.as_ref().filter(|(owner, _)| *owner == generation) {
        return Ok(pool.clone());
    }
    let pool = Arc::new(ThreadPoolBuilder::new().build().map_err(|error| DeviceError::Driver {
        call: "starting the host's threads",
        status: error.to_string(),
    })?);
    // Dropping an ancestor's pool would take locks that its workers may have held.
    std::mem::forget(kept.replace((generation, pool.clone())));
    Ok(pool)
}
