//! Timing trsm and `lapack`.

mod cell;
mod operands;

use anyhow::{Context, Result};
pub use cell::{Cell, FORMS};
use manymat::{Implementation, Policy, Queue};
use manymat_testkit::Route;
use manymat_testkit::solvers::Inputs;
pub use operands::{Operands, repeat};
use rayon::prelude::*;

use super::peers::{self, Peer};
use super::roofline::Roofline;
use super::row::Row;
use super::timing::Clock;
use super::{Options, isolated};
use crate::output::progress;

pub struct Prepared {
    inputs: Inputs,
    routes: Vec<Result<(Route, Implementation)>>,
}

/// Draws each cell's sample, and compiles every implementation that will be timed.
pub fn prepare(queue: &Queue, cells: &[Cell], options: &Options) -> Vec<Result<Prepared>> {
    let bar = progress("compiling", cells.len());
    let prepare = |cell: &Cell| {
        // The plan depends on the number of items, so the sample alone would not do.
        let case = cell.case(cell.repeats);
        let buffers = case.allocate(queue)?;
        let planned = |index| Route::Planned { policy: Policy::Auto, path: options.path, index };
        let routes = match (options.path, options.implementations) {
            (None, None) => vec![Route::OneLine],
            _ => (0..options.implementations_of(case.list(queue, options.path, &buffers)?.len()))
                .map(planned)
                .collect(),
        };
        let compile = |route| Ok((route, case.compile(queue, route, &buffers)?));
        let routes = routes.into_par_iter().with_max_len(1).map(compile).collect();
        bar.inc(1);
        Ok(Prepared { inputs: Inputs::new(&cell.sample)?, routes })
    };
    let per_task = options.shapes.cells_per_task(queue.device(), cells.len());
    let tasks = cells.par_iter().with_min_len(per_task).with_max_len(1);
    let prepared = tasks.map(|cell| isolated(|| prepare(cell))).collect();
    bar.finish_and_clear();
    prepared
}

/// Returns a row or an error for each implementation, and an error for each peer that failed.
pub fn measure(
    queue: &Queue,
    cell: &Cell,
    prepared: Result<Prepared>,
    peers: &[Box<dyn Peer>],
    roofline: &Roofline,
) -> Result<Vec<Result<Row>>> {
    let queue = &Clock::Device.queue_for_calls(queue);
    isolated(|| {
        let Prepared { inputs, routes } = prepared?;
        let (mut operands, mut rows) = (Operands::new(queue, cell, &inputs)?, Vec::new());
        let peer_times =
            peers::time_each(peers, &mut rows, |peer| peer.time_solver(queue, &mut operands));
        let mut row = |(route, implementation): (Route, Implementation)| {
            let (seconds, ratio) =
                operands.time_ours(queue, route).context(implementation.to_string())?;
            let (device, peers) = (queue.device(), peer_times.clone());
            Ok(Row::new(device, cell.work(), Some(implementation), seconds, ratio, roofline, peers))
        };
        rows.extend(routes.into_iter().map(|route| isolated(|| row(route?))));
        Ok(rows)
    })
}
