//! Operators that depend on where tokens are in their sequence.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use manymat_cpu::Matrix;
use manymat_cpu::ops::{Grid, Tile, Values};

use super::Job;
use super::context::{AxisList, TaskResult, row_major};
use super::elementwise::cast_type;
use super::space::Space;
use crate::Result;
use crate::problem::ops::{Angles, Id, KvAppend, Pairing, Place, Positions, Rope};
use crate::view::reserved_vec;

/// The positions of the tokens in a space whose lines are the heads of a tensor of [.., S, D].
struct Tokens {
    start: i128,
    given: Option<Grid>,
}

impl Tokens {
    fn new(job: &Job<'_>, space: &Space<'_>, positions: Positions, x: Id) -> Result<Self> {
        let given = positions
            .broadcast(job.stage, x)?
            .map(|given| given.unsqueezed(given.rank()))
            .transpose()?;
        Ok(Self {
            start: job.integer(positions.start),
            given: given.map(|given| space.grid(given)),
        })
    }

    /// For each line of `tile`, the scalar start plus its given position or start.
    fn offsets(&self, tile: &Tile<'_>) -> TaskResult<Vec<i128>> {
        let Some(given) = &self.given else { return Ok(vec![self.start; tile.lines.len()]) };
        Ok(tile
            .with_along(0..1)
            .words(given)?
            .into_iter()
            .map(|given| self.start + i128::from(given))
            .collect())
    }
}

fn below(position: i128, limit: usize) -> Option<usize> {
    usize::try_from(position).ok().filter(|&position| position < limit)
}

pub(super) fn rope(job: &Job<'_>, kind: Rope) -> Result<()> {
    let x = job.stage[kind.x];
    let (last, pairs, sequence) = (x.rank() - 1, x.back(1).len / 2, x.back(2).len);
    let halves = |place: Place| match kind.pairing {
        Pairing::Halves => [0, pairs].map(|first| place.stepped(last, first, pairs, 1)),
        Pairing::Adjacent => [0, 1].map(|first| place.stepped(last, first, pairs, 2)),
    };
    // The heads of a token are consecutive lines, so they share its angles.
    let (mut across, heads) = (row_major(0..last), if last >= 2 { x.back(3).len } else { 1 });
    across[..last.min(2)].reverse();
    let context = job.context(x.dtype);
    let space = Space::new(context, &halves(x), AxisList::from_iter([last]), across);
    let [inputs, outputs] = [x, job.out()].map(|place| halves(place).map(|half| space.grid(half)));
    let tokens = Tokens::new(job, &space, kind.positions, kind.x)?;
    let (mut tables, mut frequencies) = (None, Vec::new());
    match kind.angles {
        Angles::Tables(ids) => {
            tables =
                Some((ids.map(|id| context.rows(job.stage[id])), job.stage[ids[0]].back(2).len))
        }
        Angles::Theta(theta) => {
            frequencies = reserved_vec(pairs)?;
            frequencies
                .extend((0..pairs).map(|pair| job.real(theta).powf(-(pair as f64) / pairs as f64)));
        }
    }

    let is_any_invalid = AtomicBool::new(false);
    space.for_each(&|tile| {
        let mut positions = tokens.offsets(tile)?;
        if !kind.positions.is_per_token {
            positions
                .iter_mut()
                .zip(tile.lines.clone())
                .for_each(|(at, line)| *at += (line / heads % sequence) as i128);
        }
        let mut lines = Vec::from_iter(tile.lines.clone().map(Some));
        let [cos, sin] = match &tables {
            Some(([cos, sin], limit)) => {
                let rows =
                    Vec::from_iter(positions.iter().map(|&position| below(position, *limit)));
                lines.iter_mut().zip(&rows).for_each(|(line, row)| *line = row.and(*line));
                [
                    tile.gather(cos, &rows)?.to_matrix(tile.block)?,
                    tile.gather(sin, &rows)?.to_matrix(tile.block)?,
                ]
            }
            None => cos_and_sin(tile, &frequencies[tile.along.clone()], &positions)?,
        };
        let sin = Values::of(sin).times(kind.direction())?.matrix();
        let [a, b] = [tile.read(&inputs[0])?.contiguous()?, tile.read(&inputs[1])?.contiguous()?];
        let first = Values::of(b).times(sin)?.times(-1.0)?.add_product(a, cos)?;
        let second = Values::of(a).times(sin)?.add_product(b, cos)?;
        let mut results = outputs.iter().zip([first.matrix(), second.matrix()]);
        if !lines.contains(&None) {
            return results.try_for_each(|(output, values)| tile.write(output, values));
        }
        is_any_invalid.store(true, Relaxed);
        results.try_for_each(|(output, values)| tile.scatter(output, &lines, values))
    })?;
    job.report(1, &is_any_invalid)
}

/// The angles are computed in `f64`, since in `f32` a large position would leave no accurate digit.
fn cos_and_sin<'a>(
    tile: &Tile<'a>,
    frequencies: &[f64],
    positions: &[i128],
) -> TaskResult<[Matrix<'a>; 2]> {
    let (mut table, mut starts) = (Vec::new(), Vec::with_capacity(positions.len()));
    for same in positions.chunk_by(|a, b| a == b) {
        starts.extend(same.iter().map(|_| table.len()));
        table.extend(frequencies.iter().map(|frequency| (same[0] as f64 * frequency).sin_cos()));
    }
    let cos = tile.block.tabulate(tile.shape(), |pair, line| table[starts[line] + pair].1)?;
    Ok([cos, tile.block.tabulate(tile.shape(), |pair, line| table[starts[line] + pair].0)?])
}

pub(super) fn kv_append(job: &Job<'_>, KvAppend { new, positions }: KvAppend) -> Result<()> {
    let is_any_invalid = AtomicBool::new(false);
    for (id, &cache) in new.into_iter().zip(&job.stage.outputs) {
        let (entries, capacity) = (job.stage[id], cache.back(2).len);
        let (last, sequence, is_copy) =
            (entries.rank() - 1, entries.back(2).len, cache.dtype == entries.dtype);
        let context = job.context(cast_type(cache.dtype, entries.dtype));
        let space =
            Space::new(context, &[entries], AxisList::from_iter([last]), row_major(0..last));
        let (tokens, entries, cache) =
            (Tokens::new(job, &space, positions, id)?, space.grid(entries), space.grid(cache));
        space.for_each(&|tile| {
            // A token has a line of the cache only if all of its sequence fits.
            let line = |(start, token): (i128, usize)| {
                let start = below(start, (capacity + 1).checked_sub(sequence)?)?;
                Some(token / sequence * capacity + start + token % sequence)
            };
            let lines =
                Vec::from_iter(tokens.offsets(tile)?.into_iter().zip(tile.lines.clone()).map(line));
            if lines.contains(&None) {
                is_any_invalid.store(true, Relaxed);
            }
            match is_copy {
                true => {
                    tile.region(&entries).map(|region| tile.scatter_region(&cache, &lines, region))
                }
                false => tile.scatter(&cache, &lines, tile.read(&entries)?),
            }
        })?;
    }
    job.report(2, &is_any_invalid)
}
