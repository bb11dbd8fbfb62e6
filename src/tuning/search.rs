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
use crate::{Error, Implementation, Result};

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

/// Compiles, verifies and times the implementations of one problem.
pub(crate) trait Harness: Sync {
    type Compiled: Send;

    /// Compiles entry `index` of the problem's list.
    fn compile(&self, index: usize) -> Result<Self::Compiled>;
    fn verify(&self, compiled: &Self::Compiled) -> Result<()>;
    /// The mean time in seconds of so many `calls` in a row.
    fn time(&self, compiled: &Self::Compiled, calls: usize) -> Result<f64>;
}

#[derive(Clone)]
pub(crate) struct Listed {
    /// Its position in the problem's list, which starts with the default.
    pub(crate) index: usize,
    pub(crate) implementation: Implementation,
}

/// The fastest candidate so far, in the form in which it is saved.
pub(crate) struct Leader {
    pub(crate) index: usize,
    pub(crate) seconds: f64,
    pub(crate) default_seconds: Option<f64>,
}

/// A candidate whose result was right.
struct Timed<C> {
    candidate: Listed,
    compiled: C,
    seconds: f64,
}

pub(crate) struct Autotuner<'a, T: Harness> {
    harness: &'a T,
    default: Option<Timed<T::Compiled>>,
    /// The leader, if that is not the default.
    best_other: Option<Timed<T::Compiled>>,
    trials: Vec<Trial>,
}

impl<'a, T: Harness> Autotuner<'a, T> {
    /// Tries all the `seeded`, of which the default is the first, and as many `others` as have a
    /// chance. Once the seeded ones have been tried, each new leader goes to `save` at once.
    pub(crate) fn run(
        harness: &'a T,
        [seeded, others]: [Vec<Listed>; 2],
        search: &mut Search<'_>,
        mut save: impl FnMut(Leader) -> Result<()>,
    ) -> Result<Report> {
        let mut tuner = Self { harness, default: None, best_other: None, trials: Vec::new() };
        let (seeds, mut waiting) = (seeded.len(), VecDeque::from(others));
        let (mut batch, mut saved, mut is_stopped) = (seeded, None, false);
        while !batch.is_empty() && !is_stopped {
            // Compiles take all cores, so none runs while anything is timed.
            let (compiled, threads) = with_thread_pool(|| {
                let compiled = batch.par_iter().map(|candidate| harness.compile(candidate.index));
                Ok::<_, Error>((compiled.collect::<Vec<_>>(), rayon::current_num_threads()))
            })?;
            let mut remaining = waiting.len() + batch.len();
            for (candidate, compiled) in batch.into_iter().zip(compiled) {
                remaining -= 1;
                tuner.add_trial(candidate, compiled, remaining)?;
                let is_seeding = tuner.trials.len() < seeds;
                let is_new = |leading: &Leader| !is_seeding && saved != Some(leading.index);
                if let Some(leading) = tuner.leading().filter(is_new) {
                    saved = Some(leading.index);
                    save(leading)?;
                }
                let trial = &tuner.trials[tuner.trials.len() - 1];
                is_stopped = is_stopped || (search.on_trial)(trial).is_break();
                if is_stopped && !is_seeding {
                    break;
                }
            }
            waiting.retain(|candidate| !tuner.has_given_up(candidate));
            batch = waiting.drain(..waiting.len().min(threads)).collect();
        }
        tuner.finish(save)
    }

    fn leader(&self) -> Option<&Timed<T::Compiled>> {
        self.best_other.as_ref().or(self.default.as_ref())
    }

    fn leading(&self) -> Option<Leader> {
        let Timed { candidate, seconds, .. } = self.leader()?;
        let default_seconds = self.default.as_ref().map(|default| default.seconds);
        Some(Leader { index: candidate.index, seconds: *seconds, default_seconds })
    }

    /// Verifies and times a candidate. This fails only if the leader, which has run before, no longer runs.
    fn add_trial(
        &mut self,
        candidate: Listed,
        compiled: Result<T::Compiled>,
        remaining: usize,
    ) -> Result<()> {
        let implementation = candidate.implementation.clone();
        let timed = compiled.and_then(|compiled| {
            self.harness.verify(&compiled)?;
            Ok(Timed { seconds: self.least_time(&compiled)?, candidate, compiled })
        });
        let time = timed.as_ref().map(|timed| Duration::from_secs_f64(timed.seconds));
        self.trials.push(Trial { implementation, time: time.map_err(Error::clone), remaining });
        let Ok(mut timed) = timed else { return Ok(()) };
        match self.best_other.as_mut().or(self.default.as_mut()) {
            None if timed.candidate.index == 0 => self.default = Some(timed),
            None => self.best_other = Some(timed),
            Some(leader) => {
                if timed.seconds < leader.seconds && beats(self.harness, &mut timed, leader)? {
                    self.best_other = Some(timed);
                }
            }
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

    fn has_given_up(&self, candidate: &Listed) -> bool {
        let Some(leader) = self.leader() else { return false };
        let path = candidate.implementation.path();
        let of_path = self.trials.iter().filter(|trial| trial.implementation.path() == path);
        let times = of_path.filter_map(|trial| trial.time.as_ref().ok()).collect_vec();
        times.len() >= TRIALS_PER_SLOW_PATH
            && times.iter().all(|time| time.as_secs_f64() > FAR_BEHIND * leader.seconds)
    }

    /// Among many comparisons one may be won by luck, so the last leader must beat the default once more.
    fn finish(mut self, mut save: impl FnMut(Leader) -> Result<()>) -> Result<Report> {
        if let (Some(best_other), Some(default)) = (&mut self.best_other, &mut self.default)
            && !beats(self.harness, best_other, default)?
        {
            self.best_other = None;
        }
        let (Some(leader), Some(leading)) = (self.leader(), self.leading()) else {
            let failure = self.trials.into_iter().find_map(|trial| trial.time.err());
            let reason = "nothing was tried".into();
            return Err(failure.unwrap_or(Error::NoImplementation { reason }));
        };
        let winner = leader.candidate.implementation.clone();
        let time = Duration::from_secs_f64(leading.seconds);
        let default_time = leading.default_seconds.map(Duration::from_secs_f64);
        save(leading)?;
        Ok(Report { winner, time, default_time, trials: self.trials })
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
