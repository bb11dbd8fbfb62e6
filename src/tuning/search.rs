//! Finding the fastest of some implementations, on a machine whose times are noisy.
//!
//! The default starts as the leader. A candidate that looks faster is then compared with the leader in paired
//! rounds. The two alternate, so that a drift in the device's speed favours neither.

use std::collections::VecDeque;
use std::time::Duration;

use itertools::Itertools;
use manymat_device::process::with_thread_pool;
use rayon::prelude::*;

use super::{Report, Search, Trial};
use crate::{Error, Implementation, Path, Result};

/// A burst of calls lasts about this many seconds, so that the wait at its end hardly counts.
const BURST: f64 = 0.002;
const MAX_CALLS: usize = 1000;
/// A candidate's time is the least of this many bursts.
const BURSTS: usize = 4;
const PAIRED_ROUNDS: usize = 11;
/// A candidate takes the lead if it is `GAIN` times as fast in this many rounds. Between two equally fast
/// implementations, that happens by chance less than once in 30 comparisons.
const ROUNDS_TO_WIN: usize = 9;
const GAIN: f64 = 1.02;
/// A path is given up when its first few candidates all take this many times the leader's time.
const FAR_BEHIND: f64 = 2.5;
const TRIALS_PER_SLOW_PATH: usize = 2;

/// Compiles, verifies and times the implementations of one problem. Each is known by its index in the problem's list,
/// which starts with the default.
pub(super) trait Harness: Sync {
    type Compiled: Send;

    fn compile(&self, index: usize) -> Result<Self::Compiled>;
    fn verify(&self, compiled: &Self::Compiled) -> Result<()>;
    /// The mean time in seconds of so many `calls` in a row.
    fn time(&self, compiled: &Self::Compiled, calls: usize) -> Result<f64>;
}

/// A candidate whose result was right.
struct Timed<C> {
    index: usize,
    compiled: C,
    seconds: f64,
}

pub(super) struct Autotuner<'a, T: Harness> {
    harness: &'a T,
    listed: &'a [Implementation],
    default: Option<Timed<T::Compiled>>,
    /// The leader, if that is not the default.
    best_other: Option<Timed<T::Compiled>>,
    trials: Vec<Trial>,
}

impl<'a, T: Harness> Autotuner<'a, T> {
    /// Tries all the `seeded` entries of `listed`, of which the default is the first, and as many `others` as have a
    /// chance. From then on, `save` gets each new leader's index and time at once, with the default's time.
    pub(super) fn run(
        harness: &'a T,
        listed: &'a [Implementation],
        [seeded, others]: [Vec<usize>; 2],
        search: &mut Search<'_>,
        mut save: impl FnMut(usize, f64, Option<f64>) -> Result<()>,
    ) -> Result<Report> {
        let mut tuner = Self { harness, listed, default: None, best_other: None, trials: vec![] };
        let (seeds, mut waiting) = (seeded.len(), VecDeque::from(others));
        let (mut batch, mut saved, mut is_stopped) = (seeded, None, false);
        while !batch.is_empty() && !is_stopped {
            // Compiling takes all cores, so it never overlaps with timing.
            let (compiled, threads) = with_thread_pool(|| {
                let compiled = batch.par_iter().map(|&index| harness.compile(index));
                Ok::<_, Error>((compiled.collect::<Vec<_>>(), rayon::current_num_threads()))
            })?;
            let mut remaining = waiting.len() + batch.len();
            for (index, compiled) in batch.into_iter().zip(compiled) {
                remaining -= 1;
                tuner.add_trial(index, compiled, remaining)?;
                let is_seeding = tuner.trials.len() < seeds;
                if let Some(leader) =
                    tuner.leader().filter(|it| !is_seeding && saved != Some(it.index))
                {
                    saved = Some(leader.index);
                    save(leader.index, leader.seconds, tuner.default_seconds())?;
                }
                let trial = &tuner.trials[tuner.trials.len() - 1];
                is_stopped = is_stopped || (search.on_trial)(trial).is_break();
                if is_stopped && !is_seeding {
                    break;
                }
            }
            waiting.retain(|&index| !tuner.has_given_up(listed[index].path()));
            batch = waiting.drain(..waiting.len().min(threads)).collect();
        }
        let (index, seconds) = tuner.confirm_leader()?;
        save(index, seconds, tuner.default_seconds())?;
        let (winner, time) = (listed[index].clone(), Duration::from_secs_f64(seconds));
        let default_time = tuner.default_seconds().map(Duration::from_secs_f64);
        Ok(Report { winner, time, default_time, trials: tuner.trials })
    }

    fn leader(&self) -> Option<&Timed<T::Compiled>> {
        self.best_other.as_ref().or(self.default.as_ref())
    }

    fn default_seconds(&self) -> Option<f64> {
        self.default.as_ref().map(|default| default.seconds)
    }

    /// Verifies and times a candidate. This fails only if the leader, which has run before, no longer runs.
    fn add_trial(
        &mut self,
        index: usize,
        compiled: Result<T::Compiled>,
        remaining: usize,
    ) -> Result<()> {
        let timed = compiled.and_then(|compiled| {
            self.harness.verify(&compiled)?;
            Ok(Timed { seconds: self.least_time(&compiled)?, index, compiled })
        });
        let time = timed.as_ref().map(|timed| Duration::from_secs_f64(timed.seconds));
        let implementation = self.listed[index].clone();
        self.trials.push(Trial { implementation, time: time.map_err(Error::clone), remaining });
        let Ok(mut timed) = timed else { return Ok(()) };
        let leads = match self.best_other.as_mut().or(self.default.as_mut()) {
            Some(leader) => {
                timed.seconds < leader.seconds && beats(self.harness, &mut timed, leader)?
            }
            None => true,
        };
        if index == 0 {
            self.default = Some(timed);
        } else if leads {
            self.best_other = Some(timed);
        }
        Ok(())
    }

    fn least_time(&self, compiled: &T::Compiled) -> Result<f64> {
        let once = self.harness.time(compiled, 1)?;
        let is_far_behind =
            self.leader().is_some_and(|leader| once > FAR_BEHIND * leader.seconds.max(BURST));
        let mut bursts = (0..BURSTS).take_while(|_| !is_far_behind);
        bursts.try_fold(once, |least, _| Ok(self.harness.time(compiled, calls(least))?.min(least)))
    }

    fn has_given_up(&self, path: Path) -> bool {
        let Some(leader) = self.leader() else { return false };
        let of_path = self.trials.iter().filter(|trial| trial.implementation.path() == path);
        let times = of_path.filter_map(|trial| trial.time.as_ref().ok()).collect_vec();
        times.len() >= TRIALS_PER_SLOW_PATH
            && times.iter().all(|time| time.as_secs_f64() > FAR_BEHIND * leader.seconds)
    }

    /// Returns the winner's index and time. Among many comparisons one may be won by luck, so the last leader must
    /// beat the default once more.
    fn confirm_leader(&mut self) -> Result<(usize, f64)> {
        if let (Some(best_other), Some(default)) = (&mut self.best_other, &mut self.default)
            && !beats(self.harness, best_other, default)?
        {
            self.best_other = None;
        }
        self.leader().map(|leader| (leader.index, leader.seconds)).ok_or_else(|| {
            let failure = self.trials.iter().find_map(|trial| trial.time.clone().err());
            failure.unwrap_or(Error::NoImplementation { reason: "nothing was tried".into() })
        })
    }
}

/// How many calls of `seconds` each make a burst.
fn calls(seconds: f64) -> usize {
    ((BURST / seconds) as usize).clamp(1, MAX_CALLS)
}

/// Whether `other` beats `leader` in paired rounds. The time of each becomes its median in those rounds.
fn beats<T: Harness>(
    harness: &T,
    other: &mut Timed<T::Compiled>,
    leader: &mut Timed<T::Compiled>,
) -> Result<bool> {
    let (calls, mut pair) = (calls(leader.seconds), [other, leader]);
    let mut rounds = [[0.0; 2]; PAIRED_ROUNDS];
    for (round, times) in rounds.iter_mut().enumerate() {
        for side in [round % 2, 1 - round % 2] {
            times[side] = harness.time(&pair[side].compiled, calls)?;
        }
    }
    let wins = rounds.iter().filter(|[own, other]| own * GAIN < *other).count();
    for (side, timed) in pair.iter_mut().enumerate() {
        rounds.sort_by(|a, b| a[side].total_cmp(&b[side]));
        timed.seconds = rounds[PAIRED_ROUNDS / 2][side];
    }
    Ok(wins >= ROUNDS_TO_WIN)
}

#[cfg(test)]
mod tests;
