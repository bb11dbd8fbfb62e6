//! `manymat bench`

mod cell;
mod form;
mod operands;
mod operators;
mod options;
mod peers;
mod plans;
mod plot;
mod report;
mod roofline;
mod routines;
mod sample;
mod shapes;
mod solvers;
mod timing;
mod workloads;

use std::fmt::Display;

use anyhow::{Result, ensure};
use manymat::Device;
pub use options::Options;
pub use shapes::Shapes;

pub use self::cell::Cell;
use self::report::Row;
use self::roofline::Roofline;
use crate::isolated;
use crate::output::progress;

pub fn run(device: &Device, options: &Options) -> Result<()> {
    let device = &if options.tuned { device.clone() } else { device.with_tuning(None) };
    crate::tune::warn_if_ignored(device);
    let queue = device.queue()?;
    if options.plans {
        return plans::print(&queue, &options.shapes.cells(device)?, options);
    }
    let peers = options.against.iter().map(|name| name.load(&queue)).collect::<Result<Vec<_>>>()?;
    let plot = options.plot.as_deref().map(plot::Plot::create).transpose()?;
    let all = options.shapes.cells(device)?;
    let (cells, operator_cells) = (&all.routines, &all.operators);
    options.shapes.print_seed();
    let works =
        cells.iter().map(Cell::work).chain(operator_cells.iter().map(operators::Cell::work));
    let works = works.chain(all.workloads.iter().map(workloads::Cell::work));
    let mut peaks = Vec::new();
    for peak in works.filter_map(|work| work.peak) {
        if !peaks.contains(&peak) {
            peaks.push(peak);
        }
    }
    let needs_beta: Vec<_> = peers.iter().map(|peer| peer.needs_beta()).collect();
    let (prepared, ()) = rayon::join(
        || routines::prepare(&queue, cells, &needs_beta, options),
        || Roofline::compile(&queue, &peaks),
    );
    let prepared_operators = operators::prepare(&queue, operator_cells, options);
    let prepared_solvers = solvers::prepare(&queue, &all.solvers, options);
    workloads::prepare(&queue, &all.workloads, options);

    let bar = progress("timing", all.len());
    bar.set_message("the roofline");
    let roofline = Roofline::measure(&queue, &peers, &peaks, options.shapes.bytes(device))?;
    let (mut rows, mut failures) = (Vec::new(), Vec::new());
    let mut keep = |cell: &dyn Display, outcomes: Vec<Result<Row>>| {
        for outcome in outcomes {
            match outcome {
                Ok(row) => rows.push(row),
                Err(error) => failures.push(format!("{cell}: {error:#}")),
            }
        }
        bar.inc(1);
    };
    for (cell, prepared) in cells.iter().zip(prepared) {
        bar.set_message(cell.to_string());
        keep(cell, routines::measure(&queue, cell, prepared, &peers, &roofline));
    }
    for (cell, prepared) in all.solvers.iter().zip(prepared_solvers) {
        bar.set_message(cell.to_string());
        keep(cell, solvers::measure(&queue, cell, prepared, &peers, &roofline));
    }
    for (cell, prepared) in operator_cells.iter().zip(prepared_operators) {
        bar.set_message(cell.to_string());
        keep(cell, operators::measure(&queue, cell, prepared, &roofline));
    }
    for cell in &all.workloads {
        bar.set_message(cell.to_string());
        keep(cell, workloads::measure(&queue, cell, options, &peers, &roofline));
    }
    bar.finish_and_clear();

    if options.json {
        report::print_json(&rows)?;
    } else if !rows.is_empty() {
        report::print(device, &roofline, &rows, options.implementations.is_some())?;
    }
    plot.filter(|_| !rows.is_empty()).map_or(Ok(()), |plot| plot.draw(device, &rows))?;
    ensure!(failures.is_empty(), "these failed:\n{}", failures.join("\n"));
    Ok(())
}
