//! `--plans`: the implementation that each cell takes, without timing it.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use manymat::{Policy, Queue};
use manymat_testkit::Route;
use rayon::prelude::*;

use super::row::Work;
use super::shapes::Cells;
use super::{Options, isolated, operators, workloads};

/// Prints a line for each cell: its name and count, a tab, and its implementation.
pub fn print(queue: &Queue, cells: &Cells, options: &Options) -> Result<()> {
    let queue = &queue.with_precision(options.shapes.precision());
    let route = Route::Planned { policy: Policy::Auto, path: options.path, index: 0 };
    let routines = cells.routines.par_iter().map(|cell| {
        isolated(|| match cell.case.describe(queue)? {
            Some(described) => Ok(described.prepare(queue, route)?.to_string()),
            None => Ok("elementwise".into()),
        })
    });
    let solvers = cells.solvers.par_iter().map(|cell| {
        let case = cell.case(cell.repeats);
        isolated(|| Ok(case.compile(queue, route, &case.allocate(queue)?)?.to_string()))
    });
    let operators = (cells.operators.par_iter())
        .map(|cell| isolated(|| operators::implementation(queue, cell, options)));
    let workloads = (cells.workloads.par_iter())
        .map(|cell| isolated(|| workloads::implementation(queue, cell, options)));
    let planned: Vec<_> = (routines.chain(solvers).chain(operators).chain(workloads))
        .with_min_len(options.shapes.cells_per_task(queue.device(), cells.len()))
        .collect();

    let mut failures = Vec::new();
    for (work, implementation) in cells.works().iter().zip(planned) {
        let (Work { routine, size, form, count, .. }, types) = (work, work.types());
        match implementation.context(work.to_string()) {
            Ok(text) => writeln!(io::stdout(), "{routine} {types} {size} {form} {count}\t{text}")?,
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    ensure!(failures.is_empty(), "these cells could not be planned:\n{}", failures.join("\n"));
    Ok(())
}
