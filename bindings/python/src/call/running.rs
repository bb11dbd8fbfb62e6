//! Runs a call's work, and waits for it in a way that Ctrl-C can interrupt.

use manymat::Queue;

use super::Call;
use crate::argument::Source;
use crate::dlpack::{Exported, Location};
use crate::error::{Result, check_raised};
use crate::{compiling, signals};

/// With less work than this, a call on the host takes microseconds, and keeps the GIL as NumPy's small calls do.
const MIN_DETACHED_WORK: u64 = 1 << 12;

impl Call<'_, '_> {
    /// Includes an array of this shape in the estimate of the call's work. Arguments and results are included
    /// already.
    pub fn include_in_size(&self, shape: &[usize]) {
        self.size.set(self.size.get().including(shape));
    }

    /// Notes that the call runs a program with this many steps.
    pub fn set_steps(&self, steps: usize) {
        self.size.set(self.size.get().with_steps(steps));
    }

    /// Runs `work`, which enqueues commands, with the GIL released. Work that waits for the device must use
    /// [`transfer`](Self::transfer) instead.
    pub fn run<R: Send>(&self, work: impl FnOnce(&Queue) -> Result<R> + Send) -> Result<R> {
        let (estimate, backlog) = (self.size.get().work(), &self.context.backlog);
        if self.is_on_host() {
            return match backlog.is_long(estimate) {
                true => self.detached(|queue| signals::run_on_host(|| work(queue))),
                false => self.detached(work),
            };
        }
        let outcome = self.detached(work);
        backlog.add(if compiling::has_compiled() { u64::MAX } else { estimate });
        if self.waits {
            self.transfer(|queue| Ok(queue.finish()?))?;
        }
        outcome
    }

    /// Runs `work` with the GIL released. It may wait for everything on the queue, as copies to and from the host
    /// do.
    pub fn transfer<R: Send>(&self, work: impl FnOnce(&Queue) -> Result<R> + Send) -> Result<R> {
        self.wait_if_long()?;
        self.detached(work)
    }

    pub(super) fn detached<R: Send>(
        &self,
        work: impl FnOnce(&Queue) -> Result<R> + Send,
    ) -> Result<R> {
        let queue = &self.queue;
        if self.is_on_host() && self.size.get().work() < MIN_DETACHED_WORK {
            return work(queue);
        }
        let outcome = self.py.detach(|| work(queue));
        check_raised()?;
        if outcome.is_err() {
            // The cause may be Ctrl-C, because compilers that are built on LLVM delete their temporary files on
            // that signal.
            self.py.check_signals()?;
        }
        outcome
    }

    /// If the queue may hold a lot of work, waits for it interruptibly. A later wait in the driver, which cannot
    /// be interrupted, is then short.
    pub(super) fn wait_if_long(&self) -> Result<()> {
        let (py, backlog) = (self.py, &self.context.backlog);
        let Some(pending) = backlog.if_long().filter(|_| !self.must_finish.get()) else {
            return Ok(());
        };
        let is_own_queue = match &self.primary.source {
            Source::Foreign(library, Exported { location: Location::Cuda(ordinal), .. }) => {
                if library.is_capturing(py, *ordinal)? {
                    // Polling would invalidate the capture. Let the wait that follows return an error instead.
                    return Ok(());
                }
                false
            }
            _ => true,
        };
        let end = self.detached(|queue| Ok(queue.record()?))?;
        if let Err(error) = py.detach(|| signals::wait_for(&end)) {
            let queue = is_own_queue.then(|| self.queue.clone());
            backlog.abandon(end, queue, self.arrays.take());
            if is_own_queue {
                self.context.retire_queue();
            }
            return Err(error);
        }
        backlog.remove(pending);
        Ok(())
    }
}
