//! The threads that compile kernels: one for each core, and a binding's own, whose user can interrupt the wait.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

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

/// Applies `compile` to every job, on a thread for each core. The calling thread is one of them.
///
/// These are not rayon's threads. A job may wait for a kernel that another is compiling, and a rayon thread that stole
/// such a job could end up waiting for itself.
pub fn compile_in_parallel<T: Sync>(jobs: &[T], compile: impl Fn(&T) + Sync) {
    /// Compilers recurse deeply, so each stack is as large as a main thread's.
    const STACK_BYTES: usize = 8 << 20;
    let next = AtomicUsize::new(0);
    let work = || {
        while let Some(job) = jobs.get(next.fetch_add(1, Ordering::Relaxed)) {
            compile(job);
        }
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(jobs.len());
    thread::scope(|scope| {
        for _ in 1..threads {
            // If a thread cannot be started, the others do its share.
            let _ = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        }
        work();
    });
}
