//! `manymat bench`

mod cell;
mod form;
mod operands;
mod operators;
mod options;
mod peers;
mod plot;
mod report;
mod roofline;
mod timing;

use anyhow::{Context, Result, ensure};
use manymat::{Device, Queue, Specialize, c64};
use manymat_suite::{Route, Routine};
pub use options::Options;
use rayon::prelude::*;

use self::cell::Cell;
use self::operands::Operands;
use self::peers::Peer;
use self::report::Row;
use self::roofline::Roofline;
use crate::output::progress;

pub fn run(device: &Device, options: &Options) -> Result<()> {
    let queue = device.queue()?.specializing(Specialize::Always);
    let peers = options.against.iter().map(|name| name.load(&queue)).collect::<Result<Vec<_>>>()?;
    let plot = options.plot.as_deref().map(plot::Plot::create).transpose()?;
    let (cells, operator_cells) = options.cells(device)?;
    let routes = compile(&queue, &cells, options)?;
    let prepared = operators::prepare(&queue, &operator_cells, options);

    let bar = progress("timing", routes.iter().map(Vec::len).sum::<usize>() + prepared.len());
    bar.set_message("the roofline");
    let works =
        cells.iter().map(Cell::work).chain(operator_cells.iter().map(operators::Cell::work));
    let roofline = Roofline::measure(&queue, &peers, works, options.bytes(device))?;
    let mut rows = Vec::new();
    for (cell, routes) in cells.iter().zip(routes) {
        bar.set_message(cell.to_string());
        let measured =
            measure(&queue, cell, &routes, &peers, &roofline).with_context(|| cell.to_string())?;
        bar.inc(measured.len() as u64);
        rows.extend(measured);
    }
    let mut failures = Vec::new();
    for (cell, prepared) in operator_cells.iter().zip(prepared) {
        bar.set_message(cell.to_string());
        for outcome in operators::measure(&queue, cell, prepared, &roofline) {
            match outcome {
                Ok(row) => rows.push(row),
                Err(error) => failures.push(format!("{cell}: {error:#}")),
            }
        }
        bar.inc(1);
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

/// Compiles on all cores what is to be timed, and gives the routes of each cell.
fn compile(queue: &Queue, cells: &[Cell], options: &Options) -> Result<Vec<Vec<Route>>> {
    let routes_of = |cell: &Cell| -> Result<Vec<Route>> {
        if options.path.is_none() && options.implementations.is_none() {
            return Ok(vec![Route::OneLine]);
        }
        let listed = cell.case.implementations(queue, options.path)?.len();
        let taken = options.implementations_of(listed);
        Ok((0..taken)
            .map(|index| Route::Planned { policy: Default::default(), path: options.path, index })
            .collect())
    };
    let routes = cells.par_iter().map(routes_of).collect::<Result<Vec<_>>>()?;
    let all: Vec<_> = cells
        .iter()
        .zip(&routes)
        .flat_map(|(cell, routes)| routes.iter().map(move |&route| (cell, route)))
        .collect();
    let bar = progress("compiling", all.len());
    all.par_iter().with_max_len(1).try_for_each(|(cell, route)| {
        bar.inc(1);
        cell.case.prepare(queue, *route).map(drop).with_context(|| cell.to_string())
    })?;
    bar.finish_and_clear();
    Ok(routes)
}

fn measure(
    queue: &Queue,
    cell: &Cell,
    routes: &[Route],
    peers: &[Box<dyn Peer>],
    roofline: &Roofline,
) -> Result<Vec<Row>> {
    let mut peer_seconds = std::collections::BTreeMap::new();
    for peer in peers.iter().filter(|_| Routine::PRODUCTS.contains(&cell.case.routine)) {
        // No peer batches the other routines, so their users call gemm.
        let mut gemm = cell.as_gemm();
        if peer.needs_beta() && gemm.beta == c64::ZERO {
            gemm.beta = cell::BETA;
        }
        let seconds = peer.time(queue, &mut Operands::new(queue, &gemm)?).context(peer.name())?;
        peer_seconds.extend(seconds.map(|seconds| (peer.name(), seconds)));
    }
    let mut operands = Operands::new(queue, &cell.case)?;
    let mut row = |&route: &Route| {
        let implementation = cell.case.prepare(queue, route)?;
        let (seconds, error_ratio) = operands.time_ours(queue, route)?;
        ensure!(seconds > 0.0, "the device's clock did not advance: raise --mebibytes");
        Ok(Row::new(
            queue.device(),
            cell.work(),
            implementation,
            seconds,
            error_ratio,
            roofline,
            peer_seconds.clone(),
        ))
    };
    routes.iter().map(&mut row).collect()
}
