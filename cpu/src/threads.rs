//! Running independent tasks on the calling thread and rayon's.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use manymat_device::process::with_thread_pool;

use crate::interrupt::{self, check_interrupt};
use crate::{Error, Result};

/// The least work, in cycles, for which it pays to wake another thread.
const MIN_CYCLES_PER_THREAD: usize = 100_000;
/// About how many cycles of work a thread takes at a time, so that threads seldom contend for the counter of tasks.
const CYCLES_PER_CLAIM: usize = 100_000;

/// Runs `task` for each index below `count`, and stops at the first error or interruption.
///
/// Each task is estimated to take `cycles`. The calling thread takes part, and does all the work if there is little.
/// Tasks may run on any thread and in any order, so results must not depend on either.
pub fn in_parallel(count: usize, cycles: usize, task: &(dyn Fn(usize) -> Result + Sync)) -> Result {
    let run = |index| check_interrupt().and_then(|()| task(index));
    let useful_threads = count.min(count.saturating_mul(cycles) / MIN_CYCLES_PER_THREAD);
    if useful_threads <= 1 {
        return (0..count).try_for_each(run);
    }
    let (next, failure, flag) = (AtomicUsize::new(0), OnceLock::new(), interrupt::current());
    let claim = CYCLES_PER_CLAIM.div_ceil(cycles);
    let work = || {
        interrupt::with_flag(flag.clone(), || {
            let first_of_claim = || Some(next.fetch_add(claim, Relaxed)).filter(|&it| it < count);
            while let (None, Some(first)) = (failure.get(), first_of_claim()) {
                if let Err(error) = (first..count.min(first + claim)).try_for_each(run) {
                    failure.get_or_init(|| error);
                }
            }
        });
    };
    with_thread_pool(|| {
        let threads = useful_threads.min(rayon::current_num_threads());
        rayon::in_place_scope(|scope| {
            (1..threads).for_each(|_| scope.spawn(|_| work()));
            work();
        });
        Ok::<_, Error>(())
    })?;
    failure.into_inner().map_or(Ok(()), Err)
}

/// Whether `count` tasks of equal size are too few to keep all threads busy.
pub(crate) fn leaves_threads_idle(count: usize) -> Result<bool> {
    with_thread_pool(|| Ok(count < rayon::current_num_threads()))
}
