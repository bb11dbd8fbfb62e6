//! Timing the products and housekeeping routines of `blas`.

use anyhow::{Context, Result};
use manymat::{Implementation, Policy, Queue, c64};
use manymat_testkit::{Case, Described, Expected, FLOATS, Route};
use rayon::prelude::*;

use super::cell::{BETA, Cell};
use super::operands::{Operands, compile_copy};
use super::peers::{self, Peer};
use super::roofline::Roofline;
use super::row::{PeerTimes, Row};
use super::timing::Clock;
use super::{Options, isolated, sample};
use crate::output::progress;

/// A call with a fixed count may take a generic kernel, so its cell is compiled by running it. Many cells run at
/// once, so this is done only for operands up to this size.
const MAX_WARM_UP_BYTES: f64 = (128 << 20) as f64;

/// A cell whose kernels are compiled and whose expected results are known.
pub struct Prepared {
    /// The cell's own case, followed by each different case that a peer runs.
    cases: Vec<(Case, Expected)>,
    /// For each peer, the index of its case, or `None` if it has no routine for the cell.
    peer_cases: Vec<Option<usize>>,
    /// The implementation is unknown for a one-line call that is free to take a generic kernel.
    routes: Vec<Result<(Route, Option<Implementation>)>>,
}

/// The gemm that a peer runs for the cell. No peer batches the other products, so its users call gemm instead.
fn peer_case(cell: &Cell, needs_beta: bool) -> Option<Case> {
    let gemm = cell.is_product().then(|| cell.as_gemm())?;
    Some(if needs_beta && gemm.beta == c64::ZERO { Case { beta: BETA, ..gemm } } else { gemm })
}

/// Computes each cell's expected results, and compiles every kernel that it will run.
pub fn prepare(queue: &Queue, cells: &[Cell], options: &Options) -> Vec<Result<Prepared>> {
    let queue = &queue.with_precision(options.shapes.precision());
    let bar = progress("compiling", cells.len());
    // Describing a cell allocates its operands for a moment, so the cells are described one at a time.
    let described: Vec<_> = cells.iter().map(|cell| cell.case.describe(queue)).collect();
    let prepare = |cell: &Cell, described: Option<&dyn Described>| {
        let mut cases = vec![cell.case.clone()];
        let mut index_of = |case: Case| {
            cases.iter().position(|known| *known == case).unwrap_or_else(|| {
                cases.push(case);
                cases.len() - 1
            })
        };
        let peer_cases = (options.against.iter())
            .map(|peer| peer_case(cell, peer.needs_beta()).map(&mut index_of))
            .collect();
        let with_expected = |case| sample::expected(&case).map(|expected| (case, expected));
        let cases = cases.into_par_iter().map(with_expected).collect::<Result<_>>()?;
        let compile = |route| Ok((route, isolated(|| compile(queue, cell, described, route))?));
        let routes =
            routes(queue, described, options)?.into_par_iter().with_max_len(1).map(compile);
        let prepared = Prepared { cases, peer_cases, routes: routes.collect() };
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
    let may_be_generic = (cell.clock, route) == (Clock::Wall, Route::OneLine);
    if may_be_generic && cell.bytes() < MAX_WARM_UP_BYTES {
        Operands::new(queue, &cell.case, cell.clock, None)?.call(queue, route, 1)?;
        return Ok(None);
    }
    Ok(described.map(|described| described.prepare(queue, route)).transpose()?)
}

/// Returns a row or an error for each implementation, and an error for each peer that failed.
pub fn measure(
    queue: &Queue,
    cell: &Cell,
    prepared: Result<Prepared>,
    peers: &[Box<dyn Peer>],
    roofline: &Roofline,
) -> Result<Vec<Result<Row>>> {
    isolated(|| {
        let Prepared { cases, peer_cases, routes } = prepared?;
        let (mut peer_times, mut rows, mut own) = (PeerTimes::new(), Vec::new(), None);
        // The cell's own case comes last, so that its operands remain for our own calls.
        for (index, (case, expected)) in cases.iter().enumerate().rev() {
            drop(own.take());
            let operands = own.insert(Operands::new(queue, case, cell.clock, Some(expected))?);
            let of_case = peers.iter().zip(&peer_cases).filter(|(_, case)| **case == Some(index));
            let time = |peer: &dyn Peer| peer.time(queue, operands);
            peer_times.extend(peers::time_each(of_case.map(|(peer, _)| peer), &mut rows, time));
        }
        let mut operands = own.context("the cell has no case")?;
        let mut row = |(route, implementation): (Route, Option<Implementation>)| {
            let name = implementation.as_ref().map_or("manymat".into(), Implementation::to_string);
            let (seconds, ratio) = operands.time_ours(queue, route).context(name)?;
            let (device, peers) = (queue.device(), peer_times.clone());
            Ok(Row::new(device, cell.work(), implementation, seconds, ratio, roofline, peers))
        };
        rows.extend(routes.into_iter().map(|route| isolated(|| row(route?))));
        Ok(rows)
    })
}
