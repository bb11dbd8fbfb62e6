//! Medians of repeated runs.

use std::time::Instant;

use anyhow::Result;
use manymat::{DeviceKind, Queue, Specialize};
use serde::Serialize;

/// Runs are repeated for about this many seconds, to get a steady median. A CPU also does other work, so it
/// needs longer.
const STEADY_ON_GPU: f64 = 0.02;
const STEADY_ON_CPU: f64 = 0.3;
/// A burst of calls lasts about this many seconds, so that the one wait at its end is negligible.
const BURST: f64 = 0.003;
const PROBING_CALLS: usize = 4;

/// How a cell is timed.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Clock {
    /// The time between two events on the device.
    Device,
    /// The wall time of one among many calls in a row, which includes the host's work.
    Wall,
}

impl Clock {
    /// Device time is measured with the specialised kernel. Wall time is measured as a program would see it,
    /// with the default rule for specialising.
    pub fn queue_for_calls(self, queue: &Queue) -> Queue {
        queue.specializing(if self == Self::Wall {
            Specialize::default()
        } else {
            Specialize::Always
        })
    }

    /// The seconds of one call. `call` takes the number of calls to make. `reset` is not timed.
    pub fn time<S>(
        self,
        queue: &Queue,
        state: &mut S,
        reset: impl Fn(&mut S) -> Result<()>,
        call: impl Fn(&mut S, usize) -> Result<()>,
    ) -> Result<f64> {
        match self {
            Self::Device => on_device(queue, state, reset, |state| call(state, 1)),
            Self::Wall => in_bursts(queue, state, reset, call),
        }
    }
}

/// How many runs of `seconds` each fill `total` seconds, as an odd number from 3 to 15.
fn repeats(seconds: f64, total: f64) -> usize {
    ((total / seconds) as usize).clamp(3, 15) | 1
}

fn steady_on(queue: &Queue) -> f64 {
    if queue.device().info().kind == DeviceKind::Gpu { STEADY_ON_GPU } else { STEADY_ON_CPU }
}

fn median(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}

/// The device's time for `call`, between events. `reset` runs before each, and is not timed.
pub fn on_device<S>(
    queue: &Queue,
    state: &mut S,
    reset: impl Fn(&mut S) -> Result<()>,
    call: impl Fn(&mut S) -> Result<()>,
) -> Result<f64> {
    let mut run = |times: usize| -> Result<Vec<f64>> {
        // All are enqueued before any is waited for, so the device does not idle between them.
        let enqueue = |_| -> Result<_> {
            reset(state)?;
            let start = queue.record()?;
            call(state)?;
            Ok((start, queue.record()?))
        };
        let events = (0..times).map(enqueue).collect::<Result<Vec<_>>>()?;
        events.iter().map(|(start, end)| Ok(end.since(start)?.as_secs_f64())).collect()
    };
    let warm_up = run(1)?[0];
    Ok(median(run(repeats(warm_up, steady_on(queue)))?))
}

fn in_bursts<S>(
    queue: &Queue,
    state: &mut S,
    reset: impl Fn(&mut S) -> Result<()>,
    call: impl Fn(&mut S, usize) -> Result<()>,
) -> Result<f64> {
    let mut burst = |calls: usize| -> Result<f64> {
        reset(state)?;
        queue.finish()?;
        let start = Instant::now();
        call(state, calls)?;
        queue.finish()?;
        Ok(start.elapsed().as_secs_f64() / calls as f64)
    };
    burst(1)?;
    let each = burst(PROBING_CALLS)?;
    let calls = ((BURST / each) as usize).max(PROBING_CALLS);
    let bursts = repeats(each * calls as f64, steady_on(queue));
    Ok(median((0..bursts).map(|_| burst(calls)).collect::<Result<_>>()?))
}

/// The wall time of `call`. `reset` runs before each, and is not timed.
pub fn on_host<S>(state: &mut S, reset: impl Fn(&mut S), call: impl Fn(&mut S)) -> f64 {
    let mut once = || {
        reset(state);
        let start = Instant::now();
        call(state);
        start.elapsed().as_secs_f64()
    };
    let warm_up = once();
    median((0..repeats(warm_up, STEADY_ON_CPU)).map(|_| once()).collect())
}
