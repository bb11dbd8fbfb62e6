//! Runs the compiler on another thread, so that Ctrl-C does not have to wait for it.

use std::cell::Cell;
use std::process;
use std::sync::mpsc::{self, Receiver};

use manymat::interop::bindings::{Mutex, set_compile_runner};
use pyo3::prelude::*;

use crate::error::{Result, check_raised, raise_later};
use crate::signals;

thread_local! {
    static HAS_COMPILED: Cell<bool> = const { Cell::new(false) };
}

/// For each compilation that was left running, the id of its process and a channel that closes when it ends.
static ABANDONED: Mutex<Vec<(u32, Receiver<()>)>> = Mutex::new(Vec::new());

pub fn install(module: &Bound<'_, PyModule>) -> PyResult<()> {
    set_compile_runner(run);
    let at_exit = wrap_pyfunction!(finish_compiling, module)?;
    module.py().import("atexit")?.call_method1("register", (at_exit,)).map(drop)
}

/// Whether this thread has loaded a kernel since the last call of this function. The next wait may then be long,
/// because some drivers finish compiling a kernel only at its first launch.
pub fn has_compiled() -> bool {
    HAS_COMPILED.take()
}

fn run(job: Box<dyn FnOnce() + Send>) {
    // The planner may try another kernel after a failure. If an exception is pending, do not start compiling it.
    if let Err(error) = check_raised().and_then(|()| run_interruptibly(job)) {
        raise_later(error);
    }
}

/// Runs a `job` that compiles. If a signal handler raises, the job continues in the background until it ends.
pub fn run_interruptibly<R: Send + 'static>(job: impl FnOnce() -> R + Send + 'static) -> Result<R> {
    HAS_COMPILED.set(true);
    let (running, ended) = mpsc::channel();
    let job = move || {
        let _running = running;
        job()
    };
    signals::run_to_end(job).inspect_err(|_| {
        let mut abandoned = ABANDONED.lock();
        abandoned.retain(|(_, ended)| ended.try_recv() == Err(mpsc::TryRecvError::Empty));
        abandoned.push((process::id(), ended));
    })
}

/// Waits at exit for abandoned compilations, which could crash while the process destroys its global objects.
#[pyfunction]
fn finish_compiling(py: Python<'_>) -> Result<()> {
    let mut abandoned = std::mem::take(&mut *ABANDONED.lock());
    abandoned.retain(|&(owner, _)| owner == process::id());
    py.detach(|| {
        abandoned.into_iter().try_for_each(|(_, ended)| signals::wait_until_closed(&ended))
    })
}
