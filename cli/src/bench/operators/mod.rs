//! Timing operators.

mod cases;
mod cell;
mod operands;
mod sizing;

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use manymat::ops::{Description, Plan};
use manymat::{Buffer, Path, Queue};
use manymat_testkit::operators::{Data, Expected};
use rayon::prelude::*;

pub use self::cell::Cell;
use self::operands::Operands;
pub use self::sizing::{Sizing, forms};
use super::roofline::Roofline;
use super::row::Row;
use super::{Options, isolated, timing};
use crate::output::progress;

/// The name under which a sparse product is compared with our dense one.
pub const DENSE_PEER: &str = "dense";

/// A cell whose kernels are compiled and whose expected results are known.
pub struct Prepared {
    patterns: Data,
    /// One for each path among the plans, because error bounds differ between paths.
    expected: HashMap<Path, Expected>,
    plans: Vec<Result<Plan>>,
    /// The dense product that a sparse one is compared with.
    dense: Option<(Cell, Box<Result<Prepared>>)>,
}

/// Computes each cell's expected results, and compiles every kernel that it will run.
pub fn prepare(queue: &Queue, cells: &[Cell], options: &Options) -> Vec<Result<Prepared>> {
    let peers: Vec<_> = cells.iter().map(Cell::dense).collect();
    let own = cells.iter().map(|cell| (cell, Some(options)));
    let all: Vec<_> = own.chain(peers.iter().flatten().map(|peer| (peer, None))).collect();
    let mut prepared = prepare_each(queue, &all).into_iter();
    let own: Vec<_> = prepared.by_ref().take(cells.len()).collect();
    let with_peer = |(own, peer): (Result<Prepared>, Option<Cell>)| {
        let dense = peer.and_then(|peer| Some((peer, Box::new(prepared.next()?))));
        Ok(Prepared { dense, ..own? })
    };
    own.into_iter().zip(peers).map(with_peer).collect()
}

/// A cell without options is a dense peer, which takes its default implementation.
fn prepare_each(queue: &Queue, cells: &[(&Cell, Option<&Options>)]) -> Vec<Result<Prepared>> {
    let patterns: Vec<_> =
        cells.par_iter().map(|(cell, _)| operands::patterns(&cell.case)).collect();
    // Describing a cell allocates its operands for a moment, so the cells are described one at a time.
    let described: Vec<_> = cells
        .iter()
        .zip(&patterns)
        .map(|(&(cell, options), patterns)| isolated(|| describe(queue, cell, patterns, options)))
        .collect();
    let bar = progress("compiling", cells.len());
    let prepare = |((&(cell, _), patterns), described): ((&(&Cell, _), Data), Result<_>)| {
        let [timed, copies]: [Vec<Description>; 2] = described?;
        let plan = |description: &Description| isolated(|| Ok(description.plan(queue)?));
        let plans: Vec<_> = timed.par_iter().map(plan).collect();
        copies.par_iter().try_for_each(|copy| plan(copy).map(drop))?;
        let paths: HashSet<_> =
            plans.iter().flatten().map(|plan| plan.implementation().path()).collect();
        let expected = isolated(|| {
            let sample = operands::sample(cell, &patterns);
            let on = |path| Ok((path, Expected::new(&cell.sample, &sample, Some(path))?));
            paths.into_iter().map(on).collect()
        })?;
        bar.inc(1);
        Ok(Prepared { patterns, expected, plans, dense: None })
    };
    let prepared =
        cells.par_iter().zip(patterns).zip(described).with_max_len(1).map(prepare).collect();
    bar.finish_and_clear();
    prepared
}

/// The implementations that are to be timed, and the copies that fill and sample their operands.
fn describe(
    queue: &Queue,
    cell: &Cell,
    patterns: &Data,
    options: Option<&Options>,
) -> Result<[Vec<Description>; 2]> {
    let (mut operands, copies) = Operands::unfilled(queue, cell, patterns)?;
    let mut description = cell.case.describe(&mut operands.memory)?.without_workspace();
    if let Some(path) = options.and_then(|options| options.path) {
        description = description.path(path);
    }
    let listed = description.implementations(queue)?.len();
    let taken = options.map_or(1, |options| options.implementations_of(listed));
    Ok([(0..taken).map(|index| description.clone().implementation(index)).collect(), copies])
}

/// The implementation that `cell` takes.
pub fn implementation(queue: &Queue, cell: &Cell, options: &Options) -> Result<String> {
    let [timed, _] = describe(queue, cell, &operands::patterns(&cell.case), Some(options))?;
    Ok(timed[0].plan(queue)?.implementation().to_string())
}

/// Returns a row or an error for each implementation.
pub fn measure(
    queue: &Queue,
    cell: &Cell,
    prepared: Result<Prepared>,
    roofline: &Roofline,
) -> Result<Vec<Result<Row>>> {
    isolated(|| {
        let mut prepared = prepared?;
        let (mut peers, mut rows) = (BTreeMap::new(), Vec::new());
        if let Some((dense, prepared)) = prepared.dense.take() {
            match prepared.and_then(|prepared| time(queue, &dense, prepared)?.remove(0)) {
                Ok(timed) => peers.extend([(DENSE_PEER, timed.seconds)]),
                Err(error) => rows.push(Err(error.context("its dense peer"))),
            }
        }
        let row = |Timed { plan, seconds, error_ratio }| {
            let implementation = Some(plan.implementation().clone());
            Row::new(
                queue.device(),
                cell.work(),
                implementation,
                seconds,
                error_ratio,
                roofline,
                peers.clone(),
            )
        };
        rows.extend(time(queue, cell, prepared)?.into_iter().map(|timed| timed.map(row)));
        Ok(rows)
    })
}

struct Timed {
    plan: Plan,
    seconds: f64,
    error_ratio: f64,
}

fn time(queue: &Queue, cell: &Cell, prepared: Prepared) -> Result<Vec<Result<Timed>>> {
    let Prepared { patterns, expected, plans, .. } = prepared;
    let mut operands = Operands::new(queue, cell, &patterns)?;
    let mut verify_and_time = |plan: Plan| {
        let call = |(operands, workspace): &mut (&mut Operands<'_>, Buffer<u8>)| {
            Ok(cell.case.call(queue, &mut operands.memory, Some((&plan, workspace)))?)
        };
        operands.reset_outputs(queue)?;
        let mut state = (&mut operands, Buffer::zeros(queue, plan.workspace_bytes())?);
        call(&mut state)?;
        let expected = &expected[&plan.implementation().path()];
        let error_ratio =
            expected.error_ratio(&state.0.results(queue)?).context("the sample is wrong")?;
        let seconds = timing::on_device(queue, &mut state, |_| Ok(()), call)?;
        ensure!(seconds > 0.0, "the device's clock did not advance: raise the size");
        Ok(Timed { plan, seconds, error_ratio })
    };
    let each = |plan: Result<Plan>| {
        let plan = plan?;
        let implementation = plan.implementation().to_string();
        isolated(|| verify_and_time(plan)).context(implementation)
    };
    Ok(plans.into_iter().map(each).collect())
}
