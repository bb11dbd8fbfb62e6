//! Medians of repeated runs.

use std::time::Instant;

use anyhow::Result;
use manymat::Queue;

/// How many runs of about `seconds` each make a steady median in reasonable time.
fn repeats(seconds: f64) -> usize {
    ((0.3 / seconds) as usize).clamp(3, 15) | 1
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
    Ok(median(run(repeats(warm_up))?))
}

/// The wall time of `call`.
pub fn on_host(mut call: impl FnMut()) -> f64 {
    let mut once = || {
        let start = Instant::now();
        call();
        start.elapsed().as_secs_f64()
    };
    let warm_up = once();
    median((0..repeats(warm_up)).map(|_| once()).collect())
}
