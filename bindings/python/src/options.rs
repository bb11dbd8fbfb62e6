//! What applies to the queue of every call: the rule for specialising, the precision, and the recordings of
//! `precompile`, `explain` and `tune`.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use manymat::interop::bindings::{Precompilation, Samples, configured};
use manymat::tuning::Search;
use manymat::{Device, Plan, Precision, Queue, Specialize};
use pyo3::prelude::*;

use crate::blas::choice;
use crate::compiling;
use crate::error::Result;

const RULES: [Specialize; 3] = [Specialize::BySize, Specialize::Always, Specialize::Never];
/// An index into [`RULES`].
static RULE: AtomicUsize = AtomicUsize::new(0);
static ALLOWS_TF32: AtomicBool = AtomicBool::new(false);

thread_local! {
    static RECORDING: RefCell<Option<Precompilation>> = const { RefCell::new(None) };
    static SAMPLING: RefCell<Option<Vec<(Device, Samples)>>> = const { RefCell::new(None) };
}

/// `queue` with the options that apply on this thread. The queue of an `Array` may have those of an earlier call.
pub fn applied_to(queue: Queue) -> Queue {
    let allows_tf32 = ALLOWS_TF32.load(Ordering::Relaxed);
    let precision = if allows_tf32 { Precision::Tf32 } else { Precision::Full };
    let queue = configured(queue, RULES[RULE.load(Ordering::Relaxed)], precision);
    RECORDING.with_borrow(|calls| match calls {
        Some(calls) => calls.recording(queue),
        None => sampled(queue),
    })
}

fn sampled(queue: Queue) -> Queue {
    SAMPLING.with_borrow_mut(|sampling| {
        let Some(by_device) = sampling else { return queue };
        let known = by_device.iter().position(|it| it.0.info().id == queue.device().info().id);
        let index = known.unwrap_or_else(|| {
            by_device.push((queue.device().clone(), Samples::start()));
            by_device.len() - 1
        });
        by_device[index].1.recording(queue)
    })
}

#[pyfunction]
pub fn set_precision(precision: &str) -> Result<()> {
    let allows_tf32 = choice("precision", precision, &[("full", false), ("tf32", true)])?;
    ALLOWS_TF32.store(allows_tf32, Ordering::Relaxed);
    Ok(())
}

#[pyfunction]
pub fn set_specialization(rule: &str) -> Result<()> {
    let index = choice("rule", rule, &[("by_size", 0), ("always", 1), ("never", 2)])?;
    RULE.store(index, Ordering::Relaxed);
    Ok(())
}

/// Whether this thread's calls are only being recorded, so that their results mean nothing.
#[pyfunction]
pub fn is_precompiling() -> bool {
    RECORDING.with_borrow(Option::is_some)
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

/// Runs `program`, and tunes its problems. It returns each one's winner, its time and that of the default.
#[pyfunction]
pub fn tune(program: &Bound<'_, PyAny>) -> Result<Vec<(String, f64, Option<f64>)>> {
    let outer = SAMPLING.replace(Some(Vec::new()));
    let outcome = program.call0();
    let by_device = SAMPLING.replace(outer).unwrap_or_default();
    outcome.inspect_err(|_| by_device.iter().for_each(|it| it.1.abandon()))?;
    let search = move || {
        let tune = |(device, samples): &(Device, Samples)| {
            samples.tune(&applied_to(device.queue()?), Search::new())
        };
        // Every recording must end, even after an error.
        Vec::from_iter(by_device.iter().map(tune))
    };
    let mut summaries = Vec::new();
    for reports in program.py().detach(|| compiling::run_interruptibly(search))? {
        summaries.extend(reports?.into_iter().map(|report| {
            let default = report.default_time.map(|time| time.as_secs_f64());
            (report.winner.to_string(), report.time.as_secs_f64(), default)
        }));
    }
    Ok(summaries)
}

#[pyfunction]
pub fn explain(program: &Bound<'_, PyAny>) -> Result<Vec<String>> {
    Ok(plans_of(program)?.iter().map(Plan::explain).collect())
}
