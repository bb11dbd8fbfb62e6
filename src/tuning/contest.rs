//! Finding the fastest of some implementations, on a machine whose times are noisy.
//!
//! The default starts as the leader. An entrant that looks faster meets the leader in a duel, where
//! the two take turns, so that a drift in the device's speed favours neither.

use std::collections::VecDeque;
use std::time::Duration;

use itertools::Itertools;
use manymat_device::process::with_thread_pool;
use rayon::prelude::*;

use super::{Report, Search, Trial};
use crate::{Error, Implementation, Result};

/// A burst of calls lasts about this many seconds, which hides its one wait.
const BURST: f64 = 0.002;
const MAX_CALLS: usize = 1000;
/// An entrant's time is the least of this many bursts.
const BURSTS: usize = 4;
const DUEL_ROUNDS: usize = 11;
/// A duel is won by being `GAIN` times as fast in this many rounds. Equals do so less than once in 30.
const ROUNDS_TO_WIN: usize = 9;
const GAIN: f64 = 1.02;
/// A path is given up when its first few entrants all take this many times the leader's time.
const FAR_BEHIND: f64 = 2.5;
const TRIALS_TO_JUDGE_A_PATH: usize = 2;

/// Where implementations run.
pub(crate) trait Track: Sync {
    type Compiled: Send;

    /// Entry `index` of the problem's list.
    fn compile(&self, index: usize) -> Result<Self::Compiled>;
    fn verify(&self, compiled: &Self::Compiled) -> Result<()>;
    /// The seconds of each of so many `calls` in a row.
    fn time(&self, compiled: &Self::Compiled, calls: usize) -> Result<f64>;
}

#[derive(Clone)]
pub(crate) struct Entrant {
    /// In the problem's list, whose first is the default.
    pub(crate) index: usize,
    pub(crate) implementation: Implementation,
}

/// Who leads, as it is to be saved.
pub(crate) struct Standing {
    pub(crate) index: usize,
    pub(crate) seconds: f64,
    pub(crate) default_seconds: Option<f64>,
}

/// An entrant whose result was right.
struct Runner<C> {
    entrant: Entrant,
    compiled: C,
    seconds: f64,
}

pub(crate) struct Contest<'a, T: Track> {
    track: &'a T,
    default: Option<Runner<T::Compiled>>,
    /// The leader, unless the default is.
    challenger: Option<Runner<T::Compiled>>,
    trials: Vec<Trial>,
}

impl<'a, T: Track> Contest<'a, T> {
    /// Tries all the `seeded`, of which the default is the first, and as many `others` as have a
    /// chance. Once the seeded are through, each new leader goes to `save` at once.
    pub(crate) fn run(
        track: &'a T,
        [seeded, others]: [Vec<Entrant>; 2],
        mut search: Search<'_>,
        mut save: impl FnMut(Standing) -> Result<()>,
    ) -> Result<Report> {
        let mut contest = Self { track, default: None, challenger: None, trials: Vec::new() };
        let (seeds, mut waiting) = (seeded.len(), VecDeque::from(others));
        let (mut heat, mut saved, mut is_stopped) = (seeded, None, false);
        while !heat.is_empty() && !is_stopped {
            // Compiles take all cores, so none runs while anything is timed.
            let (compiled, threads) = with_thread_pool(|| {
                let compiled = heat.par_iter().map(|entrant| track.compile(entrant.index));
                Ok::<_, Error>((compiled.collect::<Vec<_>>(), rayon::current_num_threads()))
            })?;
            let mut remaining = waiting.len() + heat.len();
            for (entrant, compiled) in heat.into_iter().zip(compiled) {
                remaining -= 1;
                contest.admit(entrant, compiled, remaining)?;
                let is_seeding = contest.trials.len() < seeds;
                let is_news = |standing: &Standing| !is_seeding && saved != Some(standing.index);
                if let Some(standing) = contest.standing().filter(is_news) {
                    saved = Some(standing.index);
                    save(standing)?;
                }
                let trial = &contest.trials[contest.trials.len() - 1];
                is_stopped = is_stopped || (search.on_trial)(trial).is_break();
                if is_stopped && !is_seeding {
                    break;
                }
            }
            waiting.retain(|entrant| !contest.has_given_up(entrant));
            heat = waiting.drain(..waiting.len().min(threads)).collect();
        }
        contest.finish(save)
    }

    fn leader(&self) -> Option<&Runner<T::Compiled>> {
        self.challenger.as_ref().or(self.default.as_ref())
    }

    fn standing(&self) -> Option<Standing> {
        let Runner { entrant, seconds, .. } = self.leader()?;
        let default_seconds = self.default.as_ref().map(|default| default.seconds);
        Some(Standing { index: entrant.index, seconds: *seconds, default_seconds })
    }

    /// Adds a trial. It fails only if what has run before no longer does.
    fn admit(
        &mut self,
        entrant: Entrant,
        compiled: Result<T::Compiled>,
        remaining: usize,
    ) -> Result<()> {
        let implementation = entrant.implementation.clone();
        let runner = compiled.and_then(|compiled| {
            self.track.verify(&compiled)?;
            Ok(Runner { seconds: self.least_time(&compiled)?, entrant, compiled })
        });
        let time = runner.as_ref().map(|runner| Duration::from_secs_f64(runner.seconds));
        self.trials.push(Trial { implementation, time: time.map_err(Error::clone), remaining });
        let Ok(mut runner) = runner else { return Ok(()) };
        match self.challenger.as_mut().or(self.default.as_mut()) {
            None if runner.entrant.index == 0 => self.default = Some(runner),
            None => self.challenger = Some(runner),
            Some(leader) => {
                if runner.seconds < leader.seconds && beats(self.track, &mut runner, leader)? {
                    self.challenger = Some(runner);
                }
            }
        }
        Ok(())
    }

    fn least_time(&self, compiled: &T::Compiled) -> Result<f64> {
        let once = self.track.time(compiled, 1)?;
        let is_hopeless =
            self.leader().is_some_and(|leader| once > FAR_BEHIND * leader.seconds.max(BURST));
        let mut bursts = (0..BURSTS).take_while(|_| !is_hopeless);
        bursts.try_fold(once, |least, _| Ok(self.track.time(compiled, calls(least))?.min(least)))
    }

    fn has_given_up(&self, entrant: &Entrant) -> bool {
        let Some(leader) = self.leader() else { return false };
        let path = entrant.implementation.path();
        let of_path = self.trials.iter().filter(|trial| trial.implementation.path() == path);
        let times = of_path.filter_map(|trial| trial.time.as_ref().ok()).collect_vec();
        times.len() >= TRIALS_TO_JUDGE_A_PATH
            && times.iter().all(|time| time.as_secs_f64() > FAR_BEHIND * leader.seconds)
    }

    /// Among many duels one may be won by luck, so the last leader must beat the default once more.
    fn finish(mut self, mut save: impl FnMut(Standing) -> Result<()>) -> Result<Report> {
        if let (Some(challenger), Some(default)) = (&mut self.challenger, &mut self.default)
            && !beats(self.track, challenger, default)?
        {
            self.challenger = None;
        }
        let (Some(leader), Some(standing)) = (self.leader(), self.standing()) else {
            let failure = self.trials.into_iter().find_map(|trial| trial.time.err());
            let reason = "nothing was tried".into();
            return Err(failure.unwrap_or(Error::NoImplementation { reason }));
        };
        let winner = leader.entrant.implementation.clone();
        let time = Duration::from_secs_f64(standing.seconds);
        let default_time = standing.default_seconds.map(Duration::from_secs_f64);
        save(standing)?;
        Ok(Report { winner, time, default_time, trials: self.trials })
    }
}

/// How many calls of `seconds` each make a burst.
fn calls(seconds: f64) -> usize {
    ((BURST / seconds) as usize).clamp(1, MAX_CALLS)
}

/// Whether `challenger` wins a duel. Both take their median in it as their time.
fn beats<T: Track>(
    track: &T,
    challenger: &mut Runner<T::Compiled>,
    leader: &mut Runner<T::Compiled>,
) -> Result<bool> {
    let (calls, mut runners) = (calls(leader.seconds), [challenger, leader]);
    let mut rounds = [[0.0; 2]; DUEL_ROUNDS];
    for (round, times) in rounds.iter_mut().enumerate() {
        for side in [round % 2, 1 - round % 2] {
            times[side] = track.time(&runners[side].compiled, calls)?;
        }
    }
    let wins = rounds.iter().filter(|[own, other]| own * GAIN < *other).count();
    for (side, runner) in runners.iter_mut().enumerate() {
        rounds.sort_by(|a, b| a[side].total_cmp(&b[side]));
        runner.seconds = rounds[DUEL_ROUNDS / 2][side];
    }
    Ok(wins >= ROUNDS_TO_WIN)
}

#[cfg(test)]
mod tests;
