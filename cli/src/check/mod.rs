//! `manymat check`

mod fuzz;
mod report;

use std::io::{self, Write};

use anyhow::{Result, ensure};
use clap::ArgGroup;
use manymat::{Device, Path, Queue};
use manymat_testkit::table::Depth;
use manymat_testkit::{Family, Job, Subject};
use rayon::prelude::*;

use self::report::Report;
use crate::names;

#[derive(clap::Args)]
#[command(group(ArgGroup::new("random").args(["fuzz", "replay"]).conflicts_with("full")))]
pub struct Options {
    /// Check every routine and operator in every type on every path, which compiles over 2,000 kernels
    #[arg(long)]
    full: bool,
    /// Check only a few small cases of each kind, for simulators and sanitizers
    #[arg(long, conflicts_with = "full")]
    brief: bool,
    /// Check random cases instead of the table, starting new rounds of them for this long
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    fuzz: Option<u64>,
    /// The seed of the random cases [default: a new one, which is printed]
    #[arg(long, value_name = "N", requires = "random")]
    seed: Option<u64>,
    /// Check one round of random cases again. A failure prints the whole command for this
    #[arg(long, value_name = "ROUND", requires = "seed")]
    replay: Option<u64>,
    /// Check only these families: products, solvers, operators, fused, ragged [default: all]
    #[arg(long, value_delimiter = ',', value_parser = |text: &str| names::one_of(text, &Family::ALL))]
    family: Vec<Family>,
    /// Check only these routines [default: all]
    ///
    /// They are named as in manymat::blas, manymat::lapack and manymat::ops. Those of manymat::ragged have
    /// a prefix, as in ragged_gemm. All fused programs have the one name fused.
    #[arg(long, value_delimiter = ',', value_parser = |text: &str| names::one_of(text, &Subject::all()))]
    routine: Vec<Subject>,
    /// Check only the cases that force one of these paths [default: all cases]
    #[arg(long, value_delimiter = ',', value_parser = |text: &str| names::one_of(text, Path::ALL))]
    path: Vec<Path>,
    /// Check only the K-th of N equal parts. Several processes can share a check this way, which helps
    /// where the driver compiles one kernel at a time
    #[arg(long, value_name = "K/N", default_value = "1/1", value_parser = names::part)]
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

    /// The routines that both `--family` and `--routine` allow.
    fn subjects(&self) -> Vec<Subject> {
        let mut subjects = Subject::all();
        subjects.retain(|subject| {
            (self.family.is_empty() || self.family.contains(&subject.family()))
                && (self.routine.is_empty() || self.routine.contains(subject))
        });
        subjects
    }

    fn allows_path_of(&self, job: &Job) -> bool {
        self.path.is_empty() || job.route.forced_path().is_some_and(|it| self.path.contains(&it))
    }
}

pub fn run(device: &Device, options: &Options) -> Result<()> {
    let subjects = options.subjects();
    ensure!(!subjects.is_empty(), "none of those routines belongs to those families");
    writeln!(io::stdout(), "{device}, against the reference")?;
    let is_random = options.fuzz.is_some() || options.replay.is_some();
    let run = if is_random { fuzz::run } else { run_table };
    run(&device.queue()?, options, &subjects)?.finish()
}

fn run_table(queue: &Queue, options: &Options, subjects: &[Subject]) -> Result<Report> {
    let (device, (part, parts)) = (queue.device(), options.part);
    let mut families = Family::ALL.to_vec();
    families.retain(|&family| subjects.iter().any(|subject| subject.family() == family));
    let mut jobs = Job::table(device, options.depth(), &families)?;
    jobs.retain(|job| subjects.contains(&job.subject()) && options.allows_path_of(job));
    ensure!(!jobs.is_empty(), "{device} has no case of those routines on those paths");
    let jobs: Vec<_> = jobs.into_iter().skip(part - 1).step_by(parts).collect();
    let report = Report::new(Some(jobs.iter().map(|job| job.cases.len()).sum()));
    jobs.par_iter().with_max_len(1).try_for_each(|job| report.add(job.run(queue), None))?;
    Ok(report)
}
