//! Timing trsm and `lapack`. All that needs the host's cores is done first, for all cells at once.

mod cell;
mod operands;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
pub use cell::{Cell, FORMS};
use manymat::{Implementation, Policy, Queue};
use manymat_testkit::Route;
use manymat_testkit::solvers::Inputs;
pub use operands::{Operands, repeat};
use rayon::prelude::*;

use super::peers::Peer;
use super::report::Row;
use super::roofline::Roofline;
use super::timing::Clock;
use super::{Options, isolated};
use crate::output::progress;

pub struct Prepared {
    inputs: Inputs,
    routes: Vec<Result<(Route, Implementation)>>,
}

/// Makes each cell's sample, and compiles all that it will run.
pub fn prepare(queue: &Queue, cells: &[Cell], options: &Options) -> Vec<Result<Prepared>> {
    let bar = progress("compiling", cells.len());
    let prepare = |cell: &Cell| {
        let (case, buffers) = (&cell.sample, cell.sample.allocate(queue)?);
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
        Ok(Prepared { inputs: Inputs::new(case)?, routes })
    };
    let prepared =
        cells.par_iter().with_max_len(1).map(|cell| isolated(|| prepare(cell))).collect();
    bar.finish_and_clear();
    prepared
}

/// A row for each implementation, or why it has none, and why any peer has no time.
pub fn measure(
    queue: &Queue,
    cell: &Cell,
    prepared: Result<Prepared>,
    peers: &[Box<dyn Peer>],
    roofline: &Roofline,
) -> Vec<Result<Row>> {
    let queue = &Clock::Device.queue_for_calls(queue);
    let rows = isolated(|| {
        let Prepared { inputs, routes } = prepared?;
        let (mut operands, mut peer_seconds, mut rows) =
            (Operands::new(queue, cell, &inputs)?, BTreeMap::new(), Vec::new());
        for peer in peers {
            match peer.time_solver(queue, &mut operands).context(peer.name()) {
                Ok(seconds) => peer_seconds.extend(seconds.map(|time| (peer.name(), time))),
                Err(error) => rows.push(Err(error)),
            }
        }
        let mut row = |(route, implementation): (Route, Implementation)| {
            let (seconds, ratio) =
                operands.time_ours(queue, route).context(implementation.to_string())?;
            let (device, peers) = (queue.device(), peer_seconds.clone());
            Ok(Row::new(device, cell.work(), Some(implementation), seconds, ratio, roofline, peers))
        };
        rows.extend(routes.into_iter().map(|route| isolated(|| row(route?))));
        Ok(rows)
    });
    rows.unwrap_or_else(|error| vec![Err(error)])
}
