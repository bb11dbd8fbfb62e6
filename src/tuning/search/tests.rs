//! Searches on a harness with made-up times.

use std::ops::ControlFlow;
use std::sync::Mutex;

use super::*;

#[derive(Clone, Copy)]
enum Behaviour {
    Takes(f64),
    /// It is also the fastest.
    IsWrong,
    DoesNotCompile,
}
use Behaviour::*;

struct MadeUp {
    candidates: Vec<Behaviour>,
    /// Times are up to this share longer.
    noise: f64,
    rng: Mutex<fastrand::Rng>,
}

impl Harness for MadeUp {
    type Compiled = Behaviour;

    fn compile(&self, index: usize) -> Result<Behaviour> {
        match self.candidates[index] {
            DoesNotCompile => Err(Error::NoImplementation { reason: "no compile".into() }),
            behaviour => Ok(behaviour),
        }
    }

    fn verify(&self, behaviour: &Behaviour) -> Result<()> {
        match behaviour {
            IsWrong => Err(Error::WrongResult { difference: "all".into() }),
            _ => Ok(()),
        }
    }

    fn time(&self, behaviour: &Behaviour, _: usize) -> Result<f64> {
        let seconds = if let Takes(seconds) = behaviour { *seconds } else { 1e-9 };
        Ok(seconds * (1.0 + self.noise * self.rng.lock().unwrap().f64()))
    }
}

/// The report, and the indices that were saved. The default is of one path and the rest of another.
fn run(
    candidates: &[Behaviour],
    noise: f64,
    seed: u64,
    mut search: Search<'_>,
) -> (Result<Report>, Vec<usize>) {
    let rng = fastrand::Rng::with_seed(seed).into();
    let (harness, mut saved) = (MadeUp { candidates: candidates.into(), noise, rng }, Vec::new());
    let path = |index| if index == 0 { Path::Item } else { Path::Packed };
    let listed = (0..candidates.len()).map(|it| Implementation::new(path(it), it)).collect_vec();
    let order = [vec![0], (1..candidates.len()).collect()];
    let report = Autotuner::run(&harness, &listed, order, &mut search, |index, _, _| {
        saved.push(index);
        Ok(())
    });
    (report, saved)
}

#[test]
fn each_new_leader_is_saved_and_no_failure_ever_is() {
    let candidates = [Takes(1.0), IsWrong, Takes(0.8), DoesNotCompile, Takes(0.9), Takes(0.5)];
    let (report, saved) = run(&candidates, 0.0, 0, Search::new());
    let Report { winner, time, default_time, trials } = report.unwrap();
    assert_eq!((saved, winner.to_string()), (vec![0, 2, 5, 5], "packed: 5".into()));
    assert_eq!((time.as_secs_f64(), default_time), (0.5, Some(Duration::from_secs(1))));
    assert!(matches!(trials[1].time, Err(Error::WrongResult { .. })) && trials[3].time.is_err());
    assert_eq!(trials.iter().map(|trial| trial.remaining).collect_vec(), [5, 4, 3, 2, 1, 0]);
}

#[test]
fn a_wrong_default_gives_way_to_a_slower_candidate_and_with_none_nothing_is_saved() {
    let (report, saved) = run(&[IsWrong, Takes(9.0)], 0.0, 0, Search::new());
    assert_eq!((report.unwrap().default_time, saved), (None, vec![1, 1]));
    let (report, saved) = run(&[IsWrong, DoesNotCompile], 0.0, 0, Search::new());
    assert!(matches!(report, Err(Error::WrongResult { .. })) && saved.is_empty());
}

#[test]
fn noise_does_not_replace_the_default_and_does_not_hide_a_gain() {
    let wins = |candidates: &[Behaviour]| {
        let last = |seed| run(candidates, 0.2, seed, Search::new()).1.pop();
        (0..100).filter(|&seed| last(seed) != Some(0)).count()
    };
    assert_eq!(wins(&[Takes(1.0); 20]), 0);
    assert_eq!(wins(&[Takes(1.0), Takes(0.8)]), 100);
    assert_eq!(run(&[Takes(1.0), Takes(0.99)], 0.0, 0, Search::new()).1, [0, 0]);
}

#[test]
fn a_stopped_search_keeps_its_leader() {
    let stop = |trial: &Trial| match trial.remaining {
        1 => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    let candidates = [Takes(1.0), Takes(0.5), Takes(0.1)];
    let (report, saved) = run(&candidates, 0.0, 0, Search::new().on_trial(stop));
    assert_eq!((report.unwrap().trials.len(), saved), (2, vec![0, 1, 1]));
}

#[test]
fn a_path_that_is_far_behind_is_given_up() {
    let most = 1 + TRIALS_PER_SLOW_PATH.max(rayon::current_num_threads());
    let candidates = [&[Takes(1.0)][..], &vec![Takes(3.0); 2 * most]].concat();
    assert_eq!(run(&candidates, 0.0, 0, Search::new()).0.unwrap().trials.len(), most);
}
