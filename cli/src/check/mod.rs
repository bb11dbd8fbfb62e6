//! `manymat check`

mod fuzz;
mod report;

use std::io::{self, Write};

use anyhow::{Result, bail, ensure};
use clap::ArgGroup;
use manymat::{Backend, Device, Path, Queue};
use manymat_testkit::table::Depth;
use manymat_testkit::{Job, Name, Verdict};
use rayon::prelude::*;

use crate::names;
use crate::output::progress;

#[derive(clap::Args)]
#[command(group(ArgGroup::new("random").args(["fuzz", "replay"]).conflicts_with("full")))]
pub struct Options {
    /// The long sweep: every routine and operator in every type on every path, some 2,000 kernels
    #[arg(long)]
    full: bool,
    /// Few and small cases, for simulators and sanitizers
    #[arg(long, conflicts_with = "full")]
    brief: bool,
    /// Check random cases instead, starting new rounds of them for so long
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    fuzz: Option<u64>,
    /// The seed of the random cases [default: a new one, which is printed]
    #[arg(long, value_name = "N", requires = "random")]
    seed: Option<u64>,
    /// Check one round of random cases again. A failure prints the whole command
    #[arg(long, value_name = "ROUND", requires = "seed")]
    replay: Option<u64>,
    /// Check only these routines of manymat::blas and manymat::lapack, and operators of manymat::ops [default: all]
    #[arg(long, value_delimiter = ',', value_parser = |text: &str| names::one_of(text, &Name::all()))]
    routine: Vec<Name>,
    /// Check only the cases that force one of these paths [default: all cases]
    #[arg(long, value_delimiter = ',', value_parser = |text: &str| names::one_of(text, Path::ALL))]
    path: Vec<Path>,
    /// Check only the K-th of N equal parts. Processes can share a check this way, which helps where
    /// the driver compiles one kernel at a time
    #[arg(long, value_name = "K/N", default_value = "1/1", value_parser = part)]
    part: (usize, usize),
}

impl Options {
    fn depth(&self) -> Depth {
        match self {
            Self { full: true, .. } => Depth::Full,
            Self { brief: true, .. } => Depth::Brief,
            _ => Depth::Everyday,
        }
    }

    fn wants(&self, job: &Job) -> bool {
        let is_on_path = job.route.forced_path().is_some_and(|path| self.path.contains(&path));
        (self.path.is_empty() || is_on_path)
            && (self.routine.is_empty() || self.routine.contains(&job.name()))
    }
}

fn part(text: &str) -> Result<(usize, usize), String> {
    let numbers =
        text.split_once('/').and_then(|(k, n)| k.trim().parse().ok().zip(n.trim().parse().ok()));
    numbers.filter(|&(k, n)| 1 <= k && k <= n).ok_or_else(|| "give K/N, with K from 1 to N".into())
}

pub fn run(device: &Device, options: &Options) -> Result<()> {
    if device.info().backend == Backend::Host {
        bail!(
            "the host device runs the reference, so there is nothing to check it against; \
             `manymat devices` says how to get another"
        );
    }
    writeln!(io::stdout(), "{device}, against the reference")?;
    let is_random = options.fuzz.is_some() || options.replay.is_some();
    report::report(if is_random { fuzz::run } else { run_tables }(&device.queue()?, options)?)
}

fn run_tables(queue: &Queue, options: &Options) -> Result<Vec<Verdict>> {
    let (device, (part, parts)) = (queue.device(), options.part);
    let mut jobs = Job::all(device, options.depth())?;
    jobs.retain(|job| options.wants(job));
    ensure!(!jobs.is_empty(), "{device} has no case of those routines on those paths");
    let jobs: Vec<_> = jobs.into_iter().skip(part - 1).step_by(parts).collect();
    ensure!(!jobs.is_empty(), "part {part} of {parts} has no cases: ask for fewer parts");
    let bar = progress("checking", jobs.len());
    let run_job = |job: &Job| {
        let verdicts = job.run(queue);
        bar.inc(1);
        verdicts
    };
    let verdicts = jobs.par_iter().with_max_len(1).flat_map_iter(run_job).collect();
    bar.finish_and_clear();
    Ok(verdicts)
}
