//! Waits with the GIL released, while still running Python's signal handlers. This is what lets Ctrl-C interrupt
//! a call.
//!
//! Every function here must be called without the GIL. If a signal handler raises an exception, the function
//! returns it.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use manymat::Event;
use manymat::interop::bindings::Interrupt;
use pyo3::prelude::*;

use crate::error::Result;

/// How often the GIL is taken to run the handlers.
const INTERVAL: Duration = Duration::from_millis(100);

/// Repeats `attempt` until it returns a value. Each attempt must block for no longer than about [`INTERVAL`].
fn repeat<R>(mut attempt: impl FnMut() -> Option<R>) -> Result<R> {
    loop {
        if let Some(value) = attempt() {
            return Ok(value);
        }
        Python::try_attach(|py| py.check_signals()).transpose()?;
    }
}

/// Waits for `event` by polling it, because no driver has a wait with a timeout.
pub fn wait_for(event: &Event) -> Result<()> {
    // Each sleep lasts 1% of the time that has elapsed so far, so polling delays the result by at most about 1%.
    const SLEEP_FRACTION: u32 = 100;
    // The operating system cannot time a shorter sleep accurately.
    const MIN_SLEEP: Duration = Duration::from_micros(50);
    let start = Instant::now();
    let outcome = repeat(|| {
        let attempt = Instant::now();
        while attempt.elapsed() < INTERVAL {
            match (event.is_done(), start.elapsed() / SLEEP_FRACTION) {
                (Ok(false), pause) if pause < MIN_SLEEP => thread::yield_now(),
                (Ok(false), pause) => thread::sleep(pause.min(INTERVAL)),
                (outcome, _) => return Some(outcome),
            }
        }
        None
    });
    Ok(outcome?.map(drop)?)
}

/// Waits until the channel's sender has been dropped.
pub fn wait_until_closed(channel: &mpsc::Receiver<()>) -> Result<()> {
    repeat(|| (channel.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Disconnected)).then_some(()))
}

/// Runs `work` for the host device on another thread. If a handler raises, this interrupts the work and waits
/// until it has stopped.
pub fn run_on_host<R: Send>(work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
    let (interrupt, (running, ended)) = (Interrupt::default(), mpsc::channel::<()>());
    thread::scope(|scope| {
        let worker = thread::Builder::new().spawn_scoped(scope, || {
            let _running = running;
            interrupt.run(work)
        });
        let worker = worker.map_err(PyErr::from)?;
        let waited = wait_until_closed(&ended).inspect_err(|_| interrupt.raise());
        waited.and(worker.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

/// Starts `job` on a thread of its own. The receiver gets its result.
fn start<R: Send + 'static>(job: impl FnOnce() -> R + Send + 'static) -> Result<mpsc::Receiver<R>> {
    // Compilers recurse deeply, so the stack is as large as a main thread's.
    const STACK_BYTES: usize = 8 << 20;
    let (builder, (sender, receiver)) = (thread::Builder::new(), mpsc::channel());
    // Sending fails only if the caller has stopped waiting.
    let job = move || drop(sender.send(job()));
    builder.stack_size(STACK_BYTES).spawn(job).map_err(PyErr::from)?;
    Ok(receiver)
}

/// Runs a `job` that cannot be interrupted. If a handler raises, the job continues in the background.
pub fn run_to_end<R: Send + 'static>(job: impl FnOnce() -> R + Send + 'static) -> Result<R> {
    let receiver = start(job)?;
    let outcome = repeat(|| match receiver.recv_timeout(INTERVAL) {
        Err(RecvTimeoutError::Timeout) => None,
        outcome => Some(outcome),
    });
    Ok(outcome?.map_err(|_| {
        pyo3::exceptions::PyRuntimeError::new_err("a worker thread of manymat panicked")
    })?)
}
