//! `manymat check --fuzz`

use std::fmt::Display;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use manymat::{Path, Queue};
use manymat_testkit::{Route, Subject, fuzz};
use rayon::prelude::*;

use super::Options;
use super::report::Report;
use crate::isolated;

/// Runs rounds until the time is up, or runs the one round that is to be replayed.
pub fn run(queue: &Queue, options: &Options, subjects: &[Subject]) -> Result<Report> {
    let seed = options.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let (start, duration) = (Instant::now(), Duration::from_secs(options.fuzz.unwrap_or(0)));
    writeln!(io::stdout(), "random cases from --seed {seed}")?;
    let round = |number| fuzz::round(queue, options.depth(), subjects, seed, number);
    let replayed = options.replay.map(round).transpose()?;
    let report = Report::new(replayed.map(|job| job.cases.len()));
    // This gives the round's route, or nothing if `--path` excludes it.
    let run = |number| {
        let command = replay_command(queue, options, seed, number);
        let route = isolated(|| {
            let job = round(number)?;
            if !options.allows_path_of(&job) {
                return Ok(None);
            }
            report.add(job.run(queue), Some(&command))?;
            Ok(Some(job.route))
        });
        route.context(command).transpose()
    };
    let (part, parts) = options.part;
    let routes: Vec<_> = match options.replay {
        Some(number) => run(number).into_iter().collect::<Result<_>>(),
        None => (part as u64 - 1..)
            .step_by(parts)
            .take_while(|_| start.elapsed() < duration)
            .par_bridge()
            .filter_map(run)
            .collect(),
    }?;
    ensure!(!routes.is_empty(), "no round had those routines on those paths");
    let specialized = routes.iter().filter(|&&route| is_specialized(route)).count();
    writeln!(
        io::stdout(),
        "{} rounds, {specialized} of them on specialised kernels",
        routes.len()
    )?;
    Ok(report)
}

fn is_specialized(route: Route) -> bool {
    route != Route::OneLine && route.forced_path() != Some(Path::Generic)
}

/// The command that runs one round again. It repeats every option that a round depends on.
fn replay_command(queue: &Queue, options: &Options, seed: u64, number: u64) -> String {
    fn list(option: &str, names: &[impl Display]) -> String {
        let names = Vec::from_iter(names.iter().map(ToString::to_string));
        if names.is_empty() { String::new() } else { format!(" --{option} {}", names.join(",")) }
    }
    let (id, brief) = (&queue.device().info().id, if options.brief { " --brief" } else { "" });
    let selection = list("family", &options.family) + &list("routine", &options.routine);
    format!("manymat check --device {id}{brief}{selection} --seed {seed} --replay {number}")
}
