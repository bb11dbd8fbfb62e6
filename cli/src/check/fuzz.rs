//! `manymat check --fuzz`

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use manymat::{Path, Queue};
use manymat_testkit::{Job, Name, Route, Verdict, fuzz};
use rayon::prelude::*;

use super::Options;
use crate::isolated;
use crate::output::progress;

struct Round {
    verdicts: Vec<Verdict>,
    is_specialized: bool,
}

/// Runs rounds until the time is up, or else the one to replay.
pub fn run(queue: &Queue, options: &Options) -> Result<Vec<Verdict>> {
    let seed = options.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let (start, seconds) = (Instant::now(), options.fuzz.unwrap_or(0));
    writeln!(io::stdout(), "random cases from --seed {seed}")?;
    let bar = progress("fuzzing", seconds as usize);
    let run = |number| {
        let replay = replay(queue, options, seed, number);
        let round = isolated(|| round(queue, options, seed, number, &replay));
        bar.set_position(start.elapsed().as_secs());
        round.context(replay).transpose()
    };
    let (part, parts) = options.part;
    let rounds: Vec<_> = match options.replay {
        Some(number) => run(number).into_iter().collect::<Result<_>>(),
        None => (part as u64 - 1..)
            .step_by(parts)
            .take_while(|_| start.elapsed() < Duration::from_secs(seconds))
            .par_bridge()
            .filter_map(run)
            .collect(),
    }?;
    bar.finish_and_clear();
    ensure!(!rounds.is_empty(), "no round had those routines on those paths");
    let specialized = rounds.iter().filter(|round| round.is_specialized).count();
    writeln!(
        io::stdout(),
        "{} rounds, {specialized} of them on kernels of their own",
        rounds.len()
    )?;
    Ok(rounds.into_iter().flat_map(|round| round.verdicts).collect())
}

fn round(
    queue: &Queue,
    options: &Options,
    seed: u64,
    number: u64,
    replay: &str,
) -> Result<Option<Round>> {
    let job = fuzz::round(queue, options.depth(), &options.routine, seed, number)?;
    if !options.wants(&job) {
        return Ok(None);
    }
    let mut verdicts = job.run(queue);
    // At once, since a wrong kernel may end the process in a later round.
    if let Some(complaint) = verdicts.iter().find_map(|verdict| verdict.complaint.as_ref()) {
        writeln!(io::stderr(), "{complaint}\n    {replay}")?;
    }
    let complaints = verdicts.iter_mut().filter_map(|verdict| verdict.complaint.as_mut());
    complaints.for_each(|complaint| *complaint = replay.into());
    Ok(Some(Round { verdicts, is_specialized: is_specialized(&job) }))
}

fn is_specialized(job: &Job) -> bool {
    job.route != Route::OneLine && job.route.forced_path() != Some(Path::Generic)
}

/// The command that runs one round again.
fn replay(queue: &Queue, options: &Options, seed: u64, number: u64) -> String {
    let id = &queue.device().info().id;
    let names = Vec::from_iter(options.routine.iter().map(Name::to_string));
    let routines =
        if names.is_empty() { String::new() } else { format!(" --routine {}", names.join(",")) };
    let brief = if options.brief { " --brief" } else { "" };
    format!("manymat check --device {id}{brief}{routines} --seed {seed} --replay {number}")
}
