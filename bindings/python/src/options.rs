//! What applies to the queue of every call: the rule for specialising, and the recording of `precompile` and `explain`.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering};

use manymat::interop::bindings::{Precompilation, specializing};
use manymat::{Plan, Queue, Specialize};
use pyo3::prelude::*;

use crate::blas::choice;
use crate::compiling;
use crate::error::Result;

const RULES: [Specialize; 3] = [Specialize::BySize, Specialize::Always, Specialize::Never];
/// An index into [`RULES`].
static RULE: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static RECORDING: RefCell<Option<Precompilation>> = const { RefCell::new(None) };
}

/// `queue` with the options that apply on this thread. The queue of an `Array` may have those of an earlier call.
pub fn applied_to(queue: Queue) -> Queue {
    let queue = specializing(queue, RULES[RULE.load(Ordering::Relaxed)]);
    RECORDING.with_borrow(|calls| match calls {
        Some(calls) => calls.recording(queue),
        None => queue,
    })
}

#[pyfunction]
pub fn set_specialization(rule: &str) -> Result<()> {
    let index = choice("rule", rule, &[("by_size", 0), ("always", 1), ("never", 2)])?;
    RULE.store(index, Ordering::Relaxed);
    Ok(())
}

/// Records the calls that `program` makes on this thread, and compiles their kernels.
fn plans_of(program: &Bound<'_, PyAny>) -> Result<Vec<Plan<()>>> {
    let calls = Precompilation::start();
    let outer = RECORDING.replace(Some(calls.clone()));
    let outcome = program.call0();
    RECORDING.set(outer);
    outcome.inspect_err(|_| calls.abandon())?;
    Ok(program.py().detach(|| compiling::run_interruptibly(move || calls.compile()))??)
}

#[pyfunction]
pub fn precompile(program: &Bound<'_, PyAny>) -> Result<()> {
    plans_of(program).map(drop)
}

#[pyfunction]
pub fn explain(program: &Bound<'_, PyAny>) -> Result<Vec<String>> {
    Ok(plans_of(program)?.iter().map(Plan::explain).collect())
}
