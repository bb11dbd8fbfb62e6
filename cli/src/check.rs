//! `manymat check`

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use anyhow::{Result, bail, ensure};
use manymat::{Backend, Device, Path};
use manymat_suite::table::{self, Depth, Group};
use manymat_suite::{Failure, Route, Routine, trial};
use rayon::prelude::*;

use crate::output::{print_table, progress};

/// More than this would scroll the table away.
const FAILURES_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Options {
    /// The long sweep: every routine in every type on every path, some 900 kernels
    #[arg(long)]
    full: bool,
    /// Few and small cases, for simulators and sanitizers
    #[arg(long, conflicts_with = "full")]
    brief: bool,
    /// Check only the K-th of N equal parts. Processes can share a check this way, which helps where
    /// the driver compiles one kernel at a time
    #[arg(long, value_name = "K/N", default_value = "1/1", value_parser = part)]
    part: (usize, usize),
}

fn part(text: &str) -> Result<(usize, usize), String> {
    let numbers = text.split_once('/').and_then(|(k, n)| k.parse().ok().zip(n.parse().ok()));
    numbers.filter(|&(k, n)| 1 <= k && k <= n).ok_or_else(|| "give K/N, with K from 1 to N".into())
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
    let groups: Vec<_> =
        table::all(device, depth).into_iter().skip(part - 1).step_by(parts).collect();
    ensure!(!groups.is_empty(), "part {part} of {parts} has no cases: ask for fewer parts");
    let bar = progress("checking", groups.len());
    let queue = device.queue()?;
    let run_group = |group: &Group| {
        let outcomes = group.cases.iter().map(|case| trial(&queue, case, group.route)).collect();
        bar.inc(1);
        outcomes
    };
    let outcomes = groups.par_iter().with_max_len(1).map(run_group).collect();
    bar.finish_and_clear();
    report(&groups, outcomes)
}

fn report(groups: &[Group], outcomes: Vec<Vec<Result<f64, Failure>>>) -> Result<()> {
    let (mut tallies, mut paths) = (BTreeMap::<Routine, Tally>::new(), BTreeSet::new());
    let mut failures = Vec::new();
    for (group, outcomes) in groups.iter().zip(outcomes) {
        if let Route::Planned { path, .. } = group.route {
            paths.insert(path.unwrap_or(Path::Generic).to_string());
        }
        for (case, outcome) in group.cases.iter().zip(outcomes) {
            let tally = tallies.entry(case.routine).or_default();
            tally.cases += 1;
            if let Ok(ratio) | Err(Failure::Inaccurate(ratio)) = outcome {
                tally.worst = tally.worst.max(ratio);
            }
            if let Err(failure) = outcome {
                tally.failed += 1;
                failures.push(format!("{failure}\n    {:?}\n    {case:?}", group.route));
            }
        }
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
