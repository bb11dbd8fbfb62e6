//! Timing routines. All that needs the host's cores is done first, for all cells at once.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use manymat::{Implementation, Policy, Queue, c64};
use manymat_testkit::{Case, Described, Expected, FLOATS, Route};
use rayon::prelude::*;

use super::cell::{BETA, Cell};
use super::operands::{Operands, compile_copy};
use super::peers::Peer;
use super::report::Row;
use super::roofline::Roofline;
use super::timing::Clock;
use super::{Options, isolated, sample};
use crate::output::progress;

/// A cell that is smaller than this is compiled by running it, many at a time.
const REHEARSED_BYTES: f64 = (128 << 20) as f64;

/// A cell that needs nothing more of the host.
pub struct Prepared {
    /// The cell's own case, then each other that a peer runs.
    cases: Vec<(Case, Expected)>,
    /// The implementation is unknown where a one-line call chooses as it does for users.
    routes: Vec<Result<(Route, Option<Implementation>)>>,
}

/// No peer batches the other routines, so their users call gemm.
fn peer_case(cell: &Cell, needs_beta: bool) -> Option<Case> {
    let gemm = cell.is_product().then(|| cell.as_gemm())?;
    Some(if needs_beta && gemm.beta == c64::ZERO { Case { beta: BETA, ..gemm } } else { gemm })
}

/// Computes what each cell must give, and compiles all that it will run. `needs_beta` is each peer's.
pub fn prepare(
    queue: &Queue,
    cells: &[Cell],
    needs_beta: &[bool],
    options: &Options,
) -> Vec<Result<Prepared>> {
    let queue = &queue.with_precision(options.shapes.precision());
    let bar = progress("compiling", cells.len());
    // Describing takes a cell's memory, so it goes one cell at a time.
    let described: Vec<_> = cells.iter().map(|cell| cell.case.describe(queue)).collect();
    let prepare = |cell: &Cell, described: Option<&dyn Described>| {
        let mut cases = vec![cell.case.clone()];
        for case in needs_beta.iter().filter_map(|&needs_beta| peer_case(cell, needs_beta)) {
            if !cases.contains(&case) {
                cases.push(case);
            }
        }
        let with_expected = |case| sample::expected(&case).map(|expected| (case, expected));
        let cases = cases.into_par_iter().map(with_expected).collect::<Result<_>>()?;
        let compile = |route| Ok((route, isolated(|| compile(queue, cell, described, route))?));
        let routes =
            routes(queue, described, options)?.into_par_iter().with_max_len(1).map(compile);
        let prepared = Prepared { cases, routes: routes.collect() };
        bar.inc(1);
        Ok(prepared)
    };
    let is_used = |dtype| cells.iter().any(|cell| cell.case.dtypes().contains(dtype));
    let copies =
        FLOATS.iter().filter(|dtype| is_used(*dtype)).flat_map(|&of| [(of, 1), (of, 2), (of, 3)]);
    // A copy that fails here fails again in its cell, which reports it.
    Vec::from_iter(copies)
        .into_par_iter()
        .for_each(|(of, axes)| drop(compile_copy(queue, of, axes)));
    let prepared = cells
        .par_iter()
        .zip(described)
        .with_max_len(1)
        .map(|(cell, described)| isolated(|| prepare(cell, described?.as_deref())))
        .collect();
    bar.finish_and_clear();
    prepared
}

fn routes(
    queue: &Queue,
    described: Option<&dyn Described>,
    options: &Options,
) -> Result<Vec<Route>> {
    if options.path.is_none() && options.implementations.is_none() {
        return Ok(vec![Route::OneLine]);
    }
    let listed = described.map(|described| described.list(queue, options.path)).transpose()?;
    let listed = listed.map_or(0, |listed| listed.len());
    let planned = |index| Route::Planned { policy: Policy::Auto, path: options.path, index };
    Ok((0..options.implementations_of(listed)).map(planned).collect())
}

fn compile(
    queue: &Queue,
    cell: &Cell,
    described: Option<&dyn Described>,
    route: Route,
) -> Result<Option<Implementation>> {
    let is_left_to_the_queue = (cell.clock, route) == (Clock::Wall, Route::OneLine);
    if is_left_to_the_queue && cell.bytes() < REHEARSED_BYTES {
        Operands::new(queue, &cell.case, cell.clock, None)?.call(queue, route, 1)?;
        return Ok(None);
    }
    Ok(described.map(|described| described.prepare(queue, route)).transpose()?)
}

/// A row for each implementation, or why it has none, and why any peer has no time.
pub fn measure(
    queue: &Queue,
    cell: &Cell,
    prepared: Result<Prepared>,
    peers: &[Box<dyn Peer>],
    roofline: &Roofline,
) -> Vec<Result<Row>> {
    let rows = isolated(|| {
        let Prepared { cases, routes } = prepared?;
        let (mut peer_seconds, mut rows, mut own) = (BTreeMap::new(), Vec::new(), None);
        // The cell's own case comes last, so that its operands stay.
        for (case, expected) in cases.iter().rev() {
            drop(own.take());
            let operands = own.insert(Operands::new(queue, case, cell.clock, Some(expected))?);
            for peer in peers {
                if peer_case(cell, peer.needs_beta()).as_ref() == Some(case) {
                    match peer.time(queue, operands).context(peer.name()) {
                        Ok(seconds) => peer_seconds.extend(seconds.map(|time| (peer.name(), time))),
                        Err(error) => rows.push(Err(error)),
                    }
                }
            }
        }
        let mut operands = own.context("the cell has no case")?;
        let mut row = |(route, implementation): (Route, Option<Implementation>)| {
            let name = implementation.as_ref().map_or("manymat".into(), Implementation::to_string);
            let (seconds, ratio) = operands.time_ours(queue, route).context(name)?;
            let (device, peers) = (queue.device(), peer_seconds.clone());
            Ok(Row::new(device, cell.work(), implementation, seconds, ratio, roofline, peers))
        };
        rows.extend(routes.into_iter().map(|route| isolated(|| row(route?))));
        Ok(rows)
    });
    rows.unwrap_or_else(|error| vec![Err(error)])
}
