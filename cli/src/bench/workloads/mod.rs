//! Timing fused programs, group routines and ragged batches, each on a job that is typical of it.

mod cell;
mod operands;
mod samples;
pub mod separate;
mod ways;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
pub use cell::{Cell, Workload};
use manymat::Queue;
pub use operands::Operands;
use rayon::prelude::*;

use super::peers::Peer;
use super::report::Row;
use super::roofline::Roofline;
use super::timing::Clock;
use super::{Options, isolated};
use crate::output::progress;

/// Compiles all that the cells will run, by running their samples. What fails here fails again in its cell.
pub fn prepare(queue: &Queue, cells: &[Cell], options: &Options) {
    let (queue, bar) = (&Clock::Device.queue_for_calls(queue), progress("compiling", cells.len()));
    let rehearse = |cell, index| {
        let mut operands = Operands::new(queue, cell, 1)?;
        let way = ways::nth(queue, &mut operands, options.path, index)?;
        way.map_or(Ok(()), |mut way| (way.call)(queue, &mut operands))
    };
    cells.par_iter().with_max_len(1).for_each(|cell| {
        let indices =
            (0..options.implementations_of(ways::MAX_COUNT)).into_par_iter().with_max_len(1);
        indices.for_each(|index| drop(isolated(|| rehearse(cell, index))));
        bar.inc(1);
    });
    bar.finish_and_clear();
}

/// The implementation that `cell` takes.
pub fn implementation(queue: &Queue, cell: &Cell, options: &Options) -> Result<String> {
    let mut operands = Operands::new(queue, cell, cell.repeats)?;
    let way = ways::nth(queue, &mut operands, options.path, 0)?;
    Ok(way.context("it has no implementation")?.text)
}

/// A row for each implementation, or why it has none, and why any peer has no time.
pub fn measure(
    queue: &Queue,
    cell: &Cell,
    options: &Options,
    peers: &[Box<dyn Peer>],
    roofline: &Roofline,
) -> Vec<Result<Row>> {
    let queue = &Clock::Device.queue_for_calls(queue);
    let rows = isolated(|| {
        let (mut operands, mut peer_seconds, mut rows) =
            (Operands::new(queue, cell, cell.repeats)?, BTreeMap::new(), Vec::new());
        for peer in peers {
            match peer.time_workload(queue, &mut operands).context(peer.name()) {
                Ok(seconds) => peer_seconds.extend(seconds.map(|time| (peer.name(), time))),
                Err(error) => rows.push(Err(error)),
            }
        }
        let mut row = |index| {
            let Some(way) = ways::nth(queue, &mut operands, options.path, index)? else {
                return Ok(None);
            };
            let (seconds, ratio) = operands.time(queue, way.call).context(way.text.clone())?;
            let (device, peers) = (queue.device(), peer_seconds.clone());
            let row = Row::new(device, cell.work(), None, seconds, ratio, roofline, peers);
            Ok(Some(Row { path: Some(way.path), implementation: Some(way.text), ..row }))
        };
        let indices = 0..options.implementations_of(ways::MAX_COUNT);
        rows.extend(indices.map_while(|index| isolated(|| row(index)).transpose()));
        Ok(rows)
    });
    rows.unwrap_or_else(|error| vec![Err(error)])
}
