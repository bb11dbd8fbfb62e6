//! The table that a check ends with.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use anyhow::{Result, ensure};
use manymat::Path;
use manymat_testkit::{Failure, Name, Verdict};

use crate::output::print_table;

/// More than this would scroll the table away.
const FAILURES_SHOWN: usize = 10;

#[derive(Default)]
struct Tally {
    cases: usize,
    failed: usize,
    worst: f64,
}

/// It fails if any case did.
pub fn report(verdicts: Vec<Verdict>) -> Result<()> {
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
    // The failures of a random round have one command to replay them.
    failures.dedup();
    ensure!(
        failures.is_empty(),
        "cases failed, among them:\n{}",
        failures[..failures.len().min(FAILURES_SHOWN)].join("\n")
    );
    Ok(())
}
