//! `manymat check`

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::io::{self, Write};

use anyhow::{Result, bail, ensure};
use manymat::{Backend, Device, Path, Policy, Queue};
use manymat_suite::table::{self, Depth, Group};
use manymat_suite::{Failure, Route, operators, solvers, trial};
use rayon::prelude::*;

use crate::names::{self, Name};
use crate::output::{print_table, progress};

/// More than this would scroll the table away.
const FAILURES_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Options {
    /// The long sweep: every routine and operator in every type on every path, some 2,000 kernels
    #[arg(long)]
    full: bool,
    /// Few and small cases, for simulators and sanitizers
    #[arg(long, conflicts_with = "full")]
    brief: bool,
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
    fn wants(&self, job: &Job) -> bool {
        let is_on_path = job.forced_path().is_some_and(|path| self.path.contains(&path));
        (self.path.is_empty() || is_on_path)
            && (self.routine.is_empty() || self.routine.contains(&job.name()))
    }
}

fn part(text: &str) -> Result<(usize, usize), String> {
    let numbers = text.split_once('/').and_then(|(k, n)| k.parse().ok().zip(n.parse().ok()));
    numbers.filter(|&(k, n)| 1 <= k && k <= n).ok_or_else(|| "give K/N, with K from 1 to N".into())
}

/// What one thread checks at a time: mostly, one kernel.
enum Job {
    Routine(Group),
    Solver(Box<solvers::Case>, Route),
    Operator(Box<operators::Case>, Route),
}

/// How one case went.
struct Verdict {
    name: Name,
    path: Option<Path>,
    result: Result<f64, Failure>,
    complaint: Option<String>,
}

impl Job {
    fn name(&self) -> Name {
        match self {
            Self::Routine(group) => Name::Routine(group.cases[0].routine),
            Self::Solver(case, _) => Name::Solver(case.solver),
            Self::Operator(case, _) => Name::Operator(case.operator),
        }
    }

    fn forced_path(&self) -> Option<Path> {
        let (Self::Routine(Group { route, .. })
        | Self::Solver(_, route)
        | Self::Operator(_, route)) = self;
        match route {
            Route::Planned { policy: Policy::Generic, path: None, .. } => Some(Path::Generic),
            Route::Planned { path, .. } => *path,
            Route::OneLine => None,
        }
    }

    fn run(&self, queue: &Queue) -> Vec<Verdict> {
        let name = self.name();
        let verdict = |case: &dyn Debug, route: &Route, result: Result<f64, Failure>| {
            let complaint = result
                .as_ref()
                .err()
                .map(|failure| format!("{failure}\n    {route:?}\n    {case:?}"));
            Verdict { name, path: self.forced_path(), result, complaint }
        };
        match self {
            Self::Routine(Group { route, cases }) => {
                cases.iter().map(|case| verdict(case, route, trial(queue, case, *route))).collect()
            }
            Self::Solver(case, route) => {
                vec![verdict(case, route, solvers::trial(queue, case, *route))]
            }
            Self::Operator(case, route) => {
                let outcome = operators::trial(queue, case, *route);
                let complaint = outcome.complaint(case, *route);
                let path = outcome.implementation.map(|taken| taken.path());
                vec![Verdict { name, path, result: outcome.result, complaint }]
            }
        }
    }
}

#[derive(Default)]
struct Tally {
    cases: usize,
    failed: usize,
    worst: f64,
}

pub fn run(device: &Device, options: &Options) -> Result<()> {
    if device.info().backend == Backend::Host {
        bail!(
            "the host device runs the reference, so there is nothing to check it against; \
             `manymat devices` says how to get another"
        );
    }
    let depth = match options {
        Options { full: true, .. } => Depth::Full,
        Options { brief: true, .. } => Depth::Brief,
        _ => Depth::Everyday,
    };
    writeln!(io::stdout(), "{device}, against the reference")?;
    let (part, parts) = options.part;
    let routines = table::all(device, depth).into_iter().map(Job::Routine);
    let operators = operators::table::all(device, depth).into_iter();
    let solvers = solvers::table::all(device, depth)?.into_iter();
    let jobs = routines
        .chain(solvers.map(|(case, route)| Job::Solver(case.into(), route)))
        .chain(operators.map(|(case, route)| Job::Operator(case.into(), route)));
    let jobs: Vec<_> = jobs.filter(|job| options.wants(job)).collect();
    ensure!(!jobs.is_empty(), "{device} has no case of those routines on those paths");
    let jobs: Vec<_> = jobs.into_iter().skip(part - 1).step_by(parts).collect();
    ensure!(!jobs.is_empty(), "part {part} of {parts} has no cases: ask for fewer parts");
    let bar = progress("checking", jobs.len());
    let queue = device.queue()?;
    let run_job = |job: &Job| {
        let verdicts = job.run(&queue);
        bar.inc(1);
        verdicts
    };
    let verdicts = jobs.par_iter().with_max_len(1).flat_map_iter(run_job).collect();
    bar.finish_and_clear();
    report(verdicts)
}

fn report(verdicts: Vec<Verdict>) -> Result<()> {
    let (mut tallies, mut paths) = (BTreeMap::<Name, Tally>::new(), BTreeSet::new());
    let mut failures = Vec::new();
    for Verdict { name, path, result, complaint } in verdicts {
        let tally = tallies.entry(name).or_default();
        tally.cases += 1;
        tally.failed += usize::from(result.is_err());
        if let Ok(ratio) | Err(Failure::Inaccurate(ratio) | Failure::Wrong(ratio, _)) = result {
            tally.worst = tally.worst.max(ratio);
        }
        paths.extend(path.as_ref().map(Path::to_string));
        failures.extend(complaint);
    }

    let mut rows =
        vec![["routine", "cases", "failed", "worst error / bound"].map(String::from).to_vec()];
    for (routine, Tally { cases, failed, worst }) in &tallies {
        rows.push(vec![
            routine.to_string(),
            cases.to_string(),
            failed.to_string(),
            format!("{worst:.3}"),
        ]);
    }
    print_table(&rows, 1)?;
    let cases: usize = tallies.values().map(|tally| tally.cases).sum();
    writeln!(io::stdout(), "paths: {}", Vec::from_iter(paths).join(", "))?;
    writeln!(io::stdout(), "{} passed, {} failed", cases - failures.len(), failures.len())?;
    ensure!(
        failures.is_empty(),
        "cases failed, among them:\n{}",
        failures[..failures.len().min(FAILURES_SHOWN)].join("\n")
    );
    Ok(())
}
