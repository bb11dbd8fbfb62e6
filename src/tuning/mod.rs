//! Autotuning: timing a problem's implementations on your device, and keeping the fastest for later runs.
//!
//! The defaults come from cost models and need no tuning. Tune the few problems that take most of a
//! program's time, with [`Queue::tune`](crate::Queue::tune) for any routine, with
//! [`Gemm::tune`](crate::blas::Gemm::tune) and its siblings for a product, or with the command `manymat tune`.
//! From then on, one-line calls and plans of the same problem take the winner.
//!
//! ```no_run
//! use std::ops::ControlFlow;
//!
//! use manymat::blas::Gemm;
//! use manymat::tuning::Search;
//! use manymat::{Batch, Device, Order};
//!
//! let queue = Device::best()?.queue()?;
//! let a = Batch::<f32>::zeros(&queue, [100_000, 20, 20], Order::ColMajor)?;
//! let search = Search::new().on_trial(|trial| {
//!     println!("{}: {:?}", trial.implementation, trial.time);
//!     ControlFlow::Continue(())
//! });
//! let report = Gemm::new(&a, &a, &a).tune(&queue, search)?;
//! println!("{} takes {:?}", report.winner, report.time);
//! # Ok::<(), manymat::Error>(())
//! ```
//!
//! Winners are kept in a file for each kind of device. Its folder is `MANYMAT_TUNING_DIR`, or
//! `manymat` in the user's data folder; [`Device::with_tuning`](crate::Device::with_tuning) overrides
//! both. A file or a winner that cannot be used is passed over with a `tracing` warning, which
//! [`Plan::explain`](crate::Plan::explain) repeats.

mod compare;
mod file;
mod harness;
mod name;
mod search;
mod store;
#[cfg(test)]
mod tests;
mod winners;

use std::fmt;
use std::ops::ControlFlow;
use std::time::Duration;

use file::Winner;
pub(crate) use harness::Sample;
pub(crate) use winners::Winners;

use crate::{Implementation, Result};

type Observer<'a> = Box<dyn FnMut(&Trial) -> ControlFlow<()> + 'a>;

/// How a problem is tuned.
#[must_use]
pub struct Search<'a> {
    per_path: usize,
    on_trial: Observer<'a>,
}

impl<'a> Search<'a> {
    const USUAL_PER_PATH: usize = 12;

    /// Tries the first twelve implementations of each path, and reports no progress.
    pub fn new() -> Self {
        Self { per_path: Self::USUAL_PER_PATH, on_trial: Box::new(|_| ControlFlow::Continue(())) }
    }

    /// Tries the first `count` implementations of each path. Each must be compiled. The default and
    /// an earlier winner are tried in any case, and a path that is far behind is given up.
    pub fn per_path(self, count: usize) -> Self {
        Self { per_path: count, ..self }
    }

    /// Tells `observer` of each trial as it ends. If it breaks, the best so far is the winner.
    pub fn on_trial(self, observer: impl FnMut(&Trial) -> ControlFlow<()> + 'a) -> Self {
        Self { on_trial: Box::new(observer), ..self }
    }
}

impl Default for Search<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Search<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Search").field("per_path", &self.per_path).finish_non_exhaustive()
    }
}

/// How one implementation did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trial {
    /// What was tried.
    pub implementation: Implementation,
    /// The time of one call, or why it cannot win: it did not compile or run, or its
    /// [result was wrong](crate::Error::WrongResult).
    pub time: Result<Duration>,
    /// The most trials that are still to come.
    pub remaining: usize,
}

/// What a search found.
///
/// Each time is the mean of many calls in a row. A product's description is timed with α = 1 and β = 0, and on a
/// part of its items if it has more than 256 MiB.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// What calls of this problem take from now on. It is the default, unless another was faster
    /// beyond noise or the default failed.
    pub winner: Implementation,
    /// The winner's time.
    pub time: Duration,
    /// The time of the default, unless it failed.
    pub default_time: Option<Duration>,
    /// Every trial, the default's first.
    pub trials: Vec<Trial>,
}
