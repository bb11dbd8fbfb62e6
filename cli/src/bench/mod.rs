//! `manymat bench`
//!
//! A cell is one routine in one type, size and form. There are four kinds: products and housekeeping
//! ([`routines`]), [`solvers`], [`operators`] and whole [`workloads`]. Every kernel is compiled and every
//! expected result is computed first, on all cores. The cells are then timed one at a time.

mod cell;
mod form;
mod operands;
mod operators;
mod options;
mod peers;
mod plans;
pub mod plot;
mod report;
mod roofline;
mod routines;
mod row;
mod sample;
mod shapes;
mod solvers;
mod timing;
mod workloads;

use anyhow::{Result, ensure};
use manymat::Device;
pub use options::Options;
pub use shapes::Shapes;

pub use self::cell::Cell;
use self::report::Report;
use self::roofline::Roofline;
use self::row::{Row, Work};
use crate::isolated;
use crate::output::progress;

/// Calls a function that is generic over f32, f64, c32 and c64, for the one that `$dtype` names.
macro_rules! for_field {
    ($dtype:expr, $function:ident($($argument:expr),*)) => {
        match $dtype {
            manymat::DType::F32 => $function::<f32>($($argument),*),
            manymat::DType::F64 => $function::<f64>($($argument),*),
            manymat::DType::C32 => $function::<manymat::c32>($($argument),*),
            manymat::DType::C64 => $function::<manymat::c64>($($argument),*),
            other => Err(anyhow::anyhow!("{other} is none of f32, f64, c32 and c64")),
        }
    };
}
use for_field;

pub fn run(device: &Device, options: &Options) -> Result<()> {
    let device = &if options.tuned { device.clone() } else { device.with_tuning(None) };
    crate::tune::warn_if_ignored(device);
    let queue = &device.queue()?;
    let mut cells = options.shapes.cells(device)?;
    options.shapes.print_seed();
    if options.plans {
        return plans::print(queue, &cells, options);
    }
    let mut peers = options.against.clone();
    if let Some((part, parts)) = options.precompile {
        cells.keep_part(part, parts);
        peers.clear();
    }
    let peers = peers.iter().map(|name| name.load(queue)).collect::<Result<Vec<_>>>()?;
    options.plot.as_deref().map(plot::check_writable).transpose()?;

    let works = cells.works();
    let peak_types = Roofline::peak_types(&works);
    eprintln!("cells to compile: {}", works.len());
    let (routines, ()) = rayon::join(
        || routines::prepare(queue, &cells.routines, options),
        || Roofline::compile(queue, &peak_types),
    );
    let solvers = solvers::prepare(queue, &cells.solvers, options);
    let operators = operators::prepare(queue, &cells.operators, options);
    workloads::prepare(queue, &cells.workloads, options);
    if options.precompile.is_some() {
        return Ok(());
    }

    let roofline = &Roofline::measure(queue, &peers, &peak_types, options.shapes.bytes(device))?;
    let routines = (cells.routines.iter().zip(routines))
        .map(|(cell, prepared)| routines::measure(queue, cell, prepared, &peers, roofline));
    let solvers = (cells.solvers.iter().zip(solvers))
        .map(|(cell, prepared)| solvers::measure(queue, cell, prepared, &peers, roofline));
    let operators = (cells.operators.iter().zip(operators))
        .map(|(cell, prepared)| operators::measure(queue, cell, prepared, roofline));
    let workloads = (cells.workloads.iter())
        .map(|cell| workloads::measure(queue, cell, options, &peers, roofline));
    // The iterators are lazy, so each cell is timed just before it is printed.
    let measured = routines.chain(solvers).chain(operators).chain(workloads);

    let mut peer_names = Vec::from_iter(peers.iter().map(|peer| peer.name()));
    let has_dense_peer = cells.operators.iter().any(|cell| cell.dense().is_some());
    peer_names.extend(has_dense_peer.then_some(operators::DENSE_PEER));
    let report = Report::start(device, roofline, &works, peer_names, options)?;
    let (rows, failures) = record(report, &works, measured)?;
    if let Some(path) = options.plot.as_ref().filter(|_| !rows.is_empty()) {
        plot::draw(&serde_json::from_value::<Vec<_>>(serde_json::to_value(&rows)?)?, path)?;
    }
    ensure!(failures == 0, "{failures} of the measurements failed, for the reasons given above");
    Ok(())
}

/// Prints the outcomes of each cell as they come. Returns the rows and the number of our own failures.
fn record(
    mut report: Report,
    works: &[Work],
    measured: impl Iterator<Item = Result<Vec<Result<Row>>>>,
) -> Result<(Vec<Row>, usize)> {
    let (bar, mut failures) = (progress("timing", works.len()), 0);
    let works = works.iter().inspect(|work| bar.set_message(work.to_string()));
    for (work, outcomes) in works.zip(measured) {
        for outcome in outcomes.unwrap_or_else(|error| vec![Err(error)]) {
            match outcome {
                Ok(row) => bar.suspend(|| report.add(row))?,
                Err(error) => {
                    bar.suspend(|| eprintln!("{work} failed: {error:#}"));
                    failures += usize::from(!error.is::<peers::PeerFailure>());
                }
            }
        }
        bar.inc(1);
    }
    bar.finish_and_clear();
    Ok((report.finish()?, failures))
}
