//! Stopping a call on the host device from another thread, which is how Python's Ctrl-C works.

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
    /// Makes the calls inside [`run`](Self::run) return [`Error::Interrupted`] soon. Each of their output matrices is
    /// then either complete or unchanged.
    pub fn raise(&self) {
        self.0.store(true, Relaxed);
    }

    /// Runs `work`, whose calls on the host device stop when this flag is raised.
    pub fn run<R>(&self, work: impl FnOnce() -> R) -> R {
        with_flag(Some(self.clone()), work)
    }
}

fn with_flag<R>(flag: Option<Interrupt>, work: impl FnOnce() -> R) -> R {
    struct Restore(Option<Interrupt>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0.take());
        }
    }
    let _restore = Restore(CURRENT.replace(flag));
    work()
}

/// Whether the current call should stop. It costs a few nanoseconds, and once true it stays true.
///
/// A loop that sees the flag may return at once with any values, because the host device then discards that matrix.
pub(crate) fn is_interrupted() -> bool {
    CURRENT.with_borrow(|flag| flag.as_ref().is_some_and(|flag| flag.0.load(Relaxed)))
}

/// Returns [`Error::Interrupted`] if the current call should stop.
pub(crate) fn check() -> Result<()> {
    if is_interrupted() { Err(Error::Interrupted {}) } else { Ok(()) }
}

/// Wraps `task` so that it sees the current call's flag on any thread, and does not start once the flag is raised.
pub(crate) fn interruptible<T, R>(task: impl Fn(T) -> Result<R>) -> impl Fn(T) -> Result<R> {
    let flag = CURRENT.with_borrow(Option::clone);
    move |input| with_flag(flag.clone(), || check().and_then(|()| task(input)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Batch, Device, Order::RowMajor, Uplo, blas, lapack};

    #[test]
    fn an_interrupted_call_writes_nothing_and_the_next_one_works() {
        let queue = Device::open("host").unwrap().queue().unwrap();
        // The batch is large enough to be divided among threads.
        let fours = vec![4.0f32; 1 << 15];
        let batch = || Batch::from_slice(&queue, [fours.len(), 1, 1], RowMajor, &fours).unwrap();
        let (a, mut c, interrupt) = (batch(), batch(), Interrupt::default());
        interrupt.raise();
        let outcomes = interrupt.run(|| {
            let factored = lapack::potrf(&queue, Uplo::Lower, &mut c).map(drop);
            [
                factored,
                blas::gemm(&queue, 1.0, &a, &a, 0.0, &mut c),
                blas::fill(&queue, 0.0, &mut c),
            ]
        });
        assert_eq!(outcomes, [const { Err(Error::Interrupted {}) }; 3]);
        assert_eq!(c.to_vec(&queue, RowMajor).unwrap(), fours);
        blas::gemm(&queue, 1.0, &a, &a, 0.0, &mut c).unwrap();
        assert_eq!(c.to_vec(&queue, RowMajor).unwrap(), vec![16.0; fours.len()]);
    }
}
