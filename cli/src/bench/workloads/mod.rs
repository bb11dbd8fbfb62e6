//! Timing fused programs, group routines and ragged batches, each on a task that is typical of it.

mod cell;
mod implementations;
mod operands;
mod samples;
pub mod separate;

use anyhow::{Context, Result};
pub use cell::{Cell, Workload};
use manymat::Queue;
pub use operands::Operands;
use rayon::prelude::*;

use super::peers::{self, Peer};
use super::roofline::Roofline;
use super::row::Row;
use super::timing::Clock;
use super::{Options, isolated};
use crate::output::progress;

/// Compiles the cells' kernels by running their samples. A failure here recurs when its cell is timed, and is
/// reported then.
pub fn prepare(queue: &Queue, cells: &[Cell], options: &Options) {
    let (queue, bar) = (&Clock::Device.queue_for_calls(queue), progress("compiling", cells.len()));
    let warm_up = |cell, index| {
        let mut operands = Operands::new(queue, cell, 1)?;
        let ours = implementations::nth(queue, &mut operands, options.path, index)?;
        ours.map_or(Ok(()), |mut ours| (ours.call)(queue, &mut operands))
    };
    cells.par_iter().with_max_len(1).for_each(|cell| {
        let indices = (0..options.implementations_of(implementations::MAX_COUNT))
            .into_par_iter()
            .with_max_len(1);
        indices.for_each(|index| drop(isolated(|| warm_up(cell, index))));
        bar.inc(1);
    });
    bar.finish_and_clear();
}

/// The implementation that `cell` takes.
pub fn implementation(queue: &Queue, cell: &Cell, options: &Options) -> Result<String> {
    let mut operands = Operands::new(queue, cell, cell.repeats)?;
    let ours = implementations::nth(queue, &mut operands, options.path, 0)?;
    Ok(ours.context("it has no implementation")?.text)
}

/// Returns a row or an error for each implementation, and an error for each peer that failed.
pub fn measure(
    queue: &Queue,
    cell: &Cell,
    options: &Options,
    peers: &[Box<dyn Peer>],
    roofline: &Roofline,
) -> Result<Vec<Result<Row>>> {
    let queue = &Clock::Device.queue_for_calls(queue);
    isolated(|| {
        let (mut operands, mut rows) = (Operands::new(queue, cell, cell.repeats)?, Vec::new());
        let peer_times =
            peers::time_each(peers, &mut rows, |peer| peer.time_workload(queue, &mut operands));
        let mut row = |index| {
            let Some(ours) = implementations::nth(queue, &mut operands, options.path, index)?
            else {
                return Ok(None);
            };
            let (seconds, ratio) = operands.time(queue, ours.call).context(ours.text.clone())?;
            let (device, peers) = (queue.device(), peer_times.clone());
            let row = Row::new(device, cell.work(), None, seconds, ratio, roofline, peers);
            Ok(Some(Row { path: Some(ours.path), implementation: Some(ours.text), ..row }))
        };
        let indices = 0..options.implementations_of(implementations::MAX_COUNT);
        rows.extend(indices.map_while(|index| isolated(|| row(index)).transpose()));
        Ok(rows)
    })
}
