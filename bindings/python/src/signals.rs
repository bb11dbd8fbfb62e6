//! Waiting without the GIL, while Python's signal handlers still run. That is what lets Ctrl-C end a call.
//!
//! Each function here is called without the GIL, and gives the exception of any handler that raises one.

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

/// Repeats `attempt`, which blocks for at most about [`INTERVAL`], until it gives a value.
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
    // Sleeping for a hundredth of the time so far delays the result by at most about as much.
    const SLEEP_FRACTION: u32 = 100;
    // The operating system cannot time a shorter sleep.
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

/// Runs `work` for the host device on another thread. After an exception it stops that work, and waits until
/// it has stopped.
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
    // Sending fails only if nobody waits any longer.
    let job = move || drop(sender.send(job()));
    builder.stack_size(STACK_BYTES).spawn(job).map_err(PyErr::from)?;
    Ok(receiver)
}

/// Runs a `job` that cannot be stopped. After an exception, it goes on in the background.
pub fn run_to_end<R: Send + 'static>(job: impl FnOnce() -> R + Send + 'static) -> Result<R> {
    let receiver = start(job)?;
    let outcome = repeat(|| match receiver.recv_timeout(INTERVAL) {
        Err(RecvTimeoutError::Timeout) => None,
        outcome => Some(outcome),
    });
    Ok(outcome?.map_err(|_| pyo3::exceptions::PyRuntimeError::new_err("a thread has panicked"))?)
}
