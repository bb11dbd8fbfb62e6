//! Lets a binding compile kernels on another thread, so that its user can interrupt the wait.

use std::sync::mpsc;

use crate::process::Mutex;
use crate::{DeviceError, Result};

/// Runs a job on any thread. It returns when the job has ended, or when the caller no longer wants its result.
pub type CompileRunner = fn(Box<dyn FnOnce() + Send>);

static RUNNER: Mutex<Option<CompileRunner>> = Mutex::new(None);

/// Makes `runner` compile or load every kernel that is not yet in memory. By default, the calling thread does that.
pub fn set_compile_runner(runner: CompileRunner) {
    *RUNNER.lock() = Some(runner);
}

pub(crate) fn run<R: Send + 'static>(
    job: impl FnOnce() -> Result<R> + Send + 'static,
) -> Result<R> {
    let Some(runner) = *RUNNER.lock() else { return job() };
    let (sender, receiver) = mpsc::channel();
    // Sending fails only if the caller has stopped waiting.
    runner(Box::new(move || drop(sender.send(job()))));
    let status = || "the caller stopped waiting".into();
    receiver.try_recv().map_err(|_| DeviceError::Driver { call: "compiling", status: status() })?
}
