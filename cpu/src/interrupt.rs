//! Stopping a call from another thread, which is how Python's Ctrl-C works.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{Error, Result};

thread_local! {
    /// The flag of the call that this thread is working on.
    static CURRENT: RefCell<Option<Interrupt>> = const { RefCell::new(None) };
}

/// A flag that stops the host's work when it is raised. Its clones share it.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// Makes the calls inside [`run`](Self::run) return an error soon. Each output matrix of a BLAS or LAPACK routine is
    /// then either complete or unchanged. An operator's outputs may be partly written.
    pub fn raise(&self) {
        self.0.store(true, Relaxed);
    }

    /// Runs `work`, whose calls on the host device stop when this flag is raised.
    pub fn run<R>(&self, work: impl FnOnce() -> R) -> R {
        with_flag(Some(self.clone()), work)
    }
}

pub(crate) fn current() -> Option<Interrupt> {
    CURRENT.with_borrow(Option::clone)
}

/// Runs `work` with `flag` in place of the current one. With `None`, nothing can interrupt it.
pub(crate) fn with_flag<R>(flag: Option<Interrupt>, work: impl FnOnce() -> R) -> R {
    struct Restore(Option<Interrupt>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0.take());
        }
    }
    let _restore = Restore(CURRENT.replace(flag));
    work()
}

/// Runs `work` to its end, whether or not the current call is interrupted meanwhile.
pub fn uninterrupted<R>(work: impl FnOnce() -> R) -> R {
    with_flag(None, work)
}

/// Whether the current call should stop. It costs a few nanoseconds, and once true it stays true.
///
/// A kernel that sees the flag may return at once with any values in scratch memory, provided that its caller runs
/// [`check_interrupt`] before it stores a result.
pub(crate) fn is_interrupted() -> bool {
    CURRENT.with_borrow(|flag| flag.as_ref().is_some_and(|flag| flag.0.load(Relaxed)))
}

/// Returns [`Error::Interrupted`] if the current call should stop.
pub fn check_interrupt() -> Result {
    if is_interrupted() { Err(Error::Interrupted) } else { Ok(()) }
}
