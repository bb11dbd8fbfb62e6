//! The output of a check: failures and interim results as it goes, and a table at the end.
//!
//! All of it is whole lines, so it reads the same on a terminal, through a pipe and in a file. A run
//! that is killed, or that a faulty kernel ends, has still told what it found.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use manymat::Path;
use manymat_testkit::{Failure, Subject, Verdict};

use crate::output::print_table;

/// The final message repeats at most this many failures. More would scroll the table away.
const FAILURES_SHOWN: usize = 10;
/// The least time between two lines of interim results.
const INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Tally {
    cases: usize,
    failed: usize,
    /// The largest ratio of an error to its bound.
    worst: f64,
}

impl Tally {
    fn add(&mut self, result: &Result<f64, Failure>) {
        self.cases += 1;
        self.failed += usize::from(result.is_err());
        if let Ok(ratio) | Err(Failure::Inaccurate(ratio) | Failure::Wrong(ratio, _)) = result {
            self.worst = self.worst.max(*ratio);
        }
    }
}

#[derive(Default)]
struct Results {
    total: Tally,
    by_subject: BTreeMap<Subject, Tally>,
    /// The cases that no line of interim results has covered yet.
    recent: BTreeMap<Subject, Tally>,
    last_line: Option<Instant>,
    paths: BTreeSet<String>,
    failures: Vec<String>,
}

/// Collects verdicts from many threads.
pub struct Report {
    start: Instant,
    /// The number of cases that will run, if that is known.
    planned: Option<usize>,
    results: Mutex<Results>,
}

impl Report {
    pub fn new(planned: Option<usize>) -> Self {
        Self { start: Instant::now(), planned, results: Mutex::default() }
    }

    /// Records the verdicts of one job, and prints its first failure to standard error at once. A round
    /// of the fuzzer also passes the command that replays it.
    pub fn add(&self, verdicts: Vec<Verdict>, replay_command: Option<&str>) -> io::Result<()> {
        let results = &mut *self.results.lock().unwrap_or_else(PoisonError::into_inner);
        let mut failures = Vec::new();
        for Verdict { subject, path, result, complaint } in verdicts {
            results.total.add(&result);
            results.by_subject.entry(subject).or_default().add(&result);
            results.recent.entry(subject).or_default().add(&result);
            results.paths.extend(path.as_ref().map(Path::to_string));
            failures.extend(complaint.map(|text| format!("{subject} failed: {text}")));
        }
        if let Some(first) = failures.first() {
            writeln!(io::stderr(), "{first}")?;
            if let Some(command) = replay_command {
                writeln!(io::stderr(), "    {command}")?;
                failures = vec![command.into()];
            }
        }
        let is_due = results.last_line.is_none_or(|last| last.elapsed() >= INTERVAL);
        let is_last = self.planned == Some(results.total.cases);
        if (is_due || !failures.is_empty()) && !is_last {
            self.print_interim_results(results)?;
        }
        results.failures.extend(failures);
        Ok(())
    }

    fn print_interim_results(&self, results: &mut Results) -> io::Result<()> {
        let (seconds, Tally { cases, failed, .. }) =
            (self.start.elapsed().as_secs(), &results.total);
        let of_planned = self.planned.map_or(String::new(), |planned| format!(" of {planned}"));
        let describe = |(subject, tally): (Subject, Tally)| match tally.failed {
            0 => format!("{subject} {:.3}", tally.worst),
            _ => format!("{subject} FAILED"),
        };
        let recent = Vec::from_iter(std::mem::take(&mut results.recent).into_iter().map(describe));
        results.last_line = Some(Instant::now());
        writeln!(
            io::stdout(),
            "[{seconds} s] {cases}{of_planned} cases, {failed} failed; latest error / bound: {}",
            recent.join(", ")
        )
    }

    /// Prints the table, and returns an error if any case failed.
    pub fn finish(self) -> Result<()> {
        let Results { total, by_subject, paths, failures, .. } =
            self.results.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut rows =
            vec![["routine", "cases", "failed", "worst error / bound"].map(String::from).to_vec()];
        for (subject, Tally { cases, failed, worst }) in &by_subject {
            rows.push(vec![
                subject.to_string(),
                cases.to_string(),
                failed.to_string(),
                format!("{worst:.3}"),
            ]);
        }
        print_table(&rows, 1)?;
        writeln!(io::stdout(), "paths: {}", Vec::from_iter(paths).join(", "))?;
        writeln!(io::stdout(), "{} passed, {} failed", total.cases - total.failed, total.failed)?;
        ensure!(
            failures.is_empty(),
            "cases failed, among them:\n{}",
            failures[..failures.len().min(FAILURES_SHOWN)].join("\n")
        );
        Ok(())
    }
}
