//! Running a call's work, and waiting for it in a way that Ctrl-C can end.

use manymat::{Backend, Queue};

use super::Call;
use crate::argument::Source;
use crate::dlpack::{Lent, Place};
use crate::error::{Result, check_raised};
use crate::{compiling, signals};

impl Call<'_, '_> {
    /// Counts an array of this shape in the estimate of the call's work. Arguments and results are counted already.
    pub fn include_in_size(&self, shape: &[usize]) {
        self.size.set(self.size.get().including(shape));
    }

    /// Notes that the call runs a program with this many steps.
    pub fn set_steps(&self, steps: usize) {
        self.size.set(self.size.get().with_steps(steps));
    }

    /// Has `work` enqueued without the GIL. It must not wait for the device: use [`transfer`](Self::transfer).
    pub fn run<R: Send>(&self, work: impl FnOnce(&Queue) -> Result<R> + Send) -> Result<R> {
        let (estimate, backlog) = (self.size.get().work(), &self.opened.backlog);
        if self.queue.device().info().backend == Backend::Host {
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

    /// Runs `work` without the GIL. It may wait for all that the queue holds, as copies to and from the host do.
    pub fn transfer<R: Send>(&self, work: impl FnOnce(&Queue) -> Result<R> + Send) -> Result<R> {
        self.wait_if_long()?;
        self.detached(work)
    }

    pub(super) fn detached<R: Send>(
        &self,
        work: impl FnOnce(&Queue) -> Result<R> + Send,
    ) -> Result<R> {
        let queue = &self.queue;
        let outcome = self.py.detach(|| work(queue));
        check_raised()?;
        if outcome.is_err() {
            // Ctrl-C may be the cause: a compiler that is built on LLVM deletes its files on that signal.
            self.py.check_signals()?;
        }
        outcome
    }

    /// Waits for the queue if that may take long, so that a wait in the driver which follows is short.
    pub(super) fn wait_if_long(&self) -> Result<()> {
        let (py, backlog) = (self.py, &self.opened.backlog);
        let Some(pending) = backlog.if_long().filter(|_| !self.must_finish.get()) else {
            return Ok(());
        };
        let is_own_queue = match &self.lead.source {
            Source::Foreign(library, Lent { place: Place::Cuda(ordinal), .. }) => {
                if library.is_capturing(py, *ordinal)? {
                    // Polling would spoil the capture. The wait that follows is refused instead.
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
                self.opened.retire_queue();
            }
            return Err(error);
        }
        backlog.remove(pending);
        Ok(())
    }
}
