//! `--plans`: the implementation that each cell takes, without timing it.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use manymat::{Policy, Queue};
use manymat_testkit::Route;
use rayon::prelude::*;

use super::report::Work;
use super::shapes::Cells;
use super::{Options, operators, workloads};
use crate::isolated;

/// Prints a line for each cell.
pub fn print(queue: &Queue, cells: &Cells, options: &Options) -> Result<()> {
    let queue = &queue.with_precision(options.shapes.precision());
    let route = Route::Planned { policy: Policy::Auto, path: options.path, index: 0 };
    let routines = cells.routines.par_iter().map(|cell| {
        line(cell.work(), || match cell.case.describe(queue)? {
            Some(described) => Ok(described.prepare(queue, route)?.to_string()),
            None => Ok("elementwise".into()),
        })
    });
    let solvers = cells.solvers.par_iter().map(|cell| {
        let case = cell.case(cell.repeats);
        line(cell.work(), || Ok(case.compile(queue, route, &case.allocate(queue)?)?.to_string()))
    });
    let operators = (cells.operators.par_iter())
        .map(|cell| line(cell.work(), || operators::implementation(queue, cell, options)));
    let workloads = (cells.workloads.par_iter())
        .map(|cell| line(cell.work(), || workloads::implementation(queue, cell, options)));
    let lines: Vec<_> = routines.chain(solvers).chain(operators).chain(workloads).collect();
    let mut failures = Vec::new();
    for line in lines {
        match line {
            Ok(line) => writeln!(io::stdout(), "{line}")?,
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    ensure!(failures.is_empty(), "these failed:\n{}", failures.join("\n"));
    Ok(())
}

fn line(work: Work, implementation: impl FnOnce() -> Result<String>) -> Result<String> {
    let Work { routine, size, form, count, .. } = &work;
    let cell = format!("{routine} {} {size} {form} {count}", work.types());
    let implementation = isolated(implementation).map_err(|error| error.context(cell.clone()))?;
    Ok(format!("{cell}\t{implementation}"))
}
