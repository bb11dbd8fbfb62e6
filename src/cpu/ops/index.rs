//! Gathering, and its adjoint, which sorts the indices and then takes a segmented sum.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use manymat_cpu::ops::{Grid, Tile, Values, add_to_columns};
use manymat_cpu::{Block, check_interrupt};

use super::Job;
use super::context::{AxisList, Context, TaskResult, part, parts, row_major};
use super::elementwise::cast_type;
use super::post::Epilogue;
use super::space::{Space, by_stride};
use crate::problem::ops::{Gather, Place, ScatterAdd, SortIndices};
use crate::view::Axis;
use crate::{DType, Result};

/// An index, or the length of the indexed axis if it is out of range, and then its position among its item's indices.
type Pair = [i64; 2];

/// A table and the tensor that is gathered from it. In both, a line is all the elements that one index stands for.
struct Indexing<'a> {
    /// The space of the gathered tensor, which has a line for each index.
    space: Space<'a>,
    table: Grid,
    indices: Grid,
    /// The number of indices of each batch item.
    count: usize,
    /// The length of the indexed axis.
    len: usize,
}

impl<'a> Indexing<'a> {
    fn new(
        job: &Job<'_>,
        context: Context<'a>,
        kind: Gather,
        [table, gathered]: [Place; 2],
    ) -> Self {
        let (Gather { axis, batch_axes, .. }, index_shape) = (kind, kind.index_shape(job.stage));
        let after = axis + index_shape.len();
        let along = by_stride(&gathered, (batch_axes..axis).chain(after..gathered.rank()));
        let in_table: AxisList = along
            .iter()
            .map(|&own| if own < axis { own } else { own + 1 + axis - after })
            .collect();
        let with_batch =
            |axes: Range<usize>| axes.rev().chain(row_major(0..batch_axes)).collect::<AxisList>();
        Self {
            table: context.grid(table, &in_table, &with_batch(axis..axis + 1)),
            space: Space::new(context, &[gathered], along, with_batch(axis..after)),
            indices: context.elements(job.stage[kind.indices]),
            count: index_shape.iter().product(),
            len: table.axes()[axis].len,
        }
    }
}

pub(super) fn gather(job: &Job<'_>, kind: Gather) -> Result<()> {
    let (source, out, is_cast) = (job.stage[kind.source], job.out(), job.stage.post.is_empty());
    let context =
        job.context(if is_cast { cast_type(out.dtype, source.dtype) } else { source.dtype });
    let Indexing { space, table, indices, count, len } =
        Indexing::new(job, context, kind, [source, out]);
    let (epilogue, is_any_invalid) =
        (Epilogue::new(job, &|place| Ok(space.grid(place)))?, AtomicBool::new(false));
    space.for_each(&|tile| {
        let (mut item, mut within) = (tile.lines.start / count, tile.lines.start % count);
        let line = |index: i64| {
            let line = usize::try_from(index)
                .ok()
                .filter(|&index| index < len)
                .map(|index| item * len + index);
            (item, within) = if within + 1 == count { (item + 1, 0) } else { (item, within + 1) };
            line
        };
        let lines = Vec::from_iter(tile.with_along(0..1).words(&indices)?.into_iter().map(line));
        if lines.contains(&None) {
            is_any_invalid.store(true, Relaxed);
        }
        let gathered = tile.gather(&table, &lines)?;
        if is_cast && out.dtype == source.dtype {
            tile.write_region(&epilogue.out, gathered);
            return Ok(());
        }
        epilogue.finish(tile, Values::of(gathered.to_matrix(tile.block)?))
    })?;
    job.report(1, &is_any_invalid)
}

/// The pairs of the `indices` of one item, which are at `lines`, in increasing order.
fn sorted_pairs(
    block: &Block,
    indices: &Grid,
    lines: Range<usize>,
    len: usize,
) -> TaskResult<Vec<i64>> {
    let _scope = block.scope();
    let keys = Tile { block, along: 0..1, lines }.words(indices)?;
    let bytes = keys.len() * size_of::<Pair>();
    let mut words = bytemuck::try_zeroed_vec(2 * keys.len())
        .map_err(|()| manymat_cpu::Error::OutOfMemory { bytes })?;
    let pairs: &mut [Pair] = bytemuck::cast_slice_mut(&mut words);
    for (position, (pair, key)) in pairs.iter_mut().zip(keys).enumerate() {
        *pair = [(key as u64).min(len as u64) as i64, position as i64];
    }
    pairs.sort_unstable_by_key(|&[key, position]| i128::from(key) << 64 | i128::from(position));
    Ok(words)
}

/// About how long it takes to sort one index.
const SORT_CYCLES: usize = 50;

pub(super) fn sort_indices(job: &Job<'_>, kind: SortIndices) -> Result<()> {
    let (context, out) = (job.context(DType::I64), job.out());
    let (indices, pairs) = (context.elements(job.stage[kind.indices]), context.rows(out));
    let [items, count] = [3, 2].map(|back| out.back(back).len);
    Ok(context.run(items, count.saturating_mul(SORT_CYCLES), &|block, item| {
        let lines = item * count..(item + 1) * count;
        let words = sorted_pairs(block, &indices, lines.clone(), kind.len)?;
        Tile { block, along: 0..2, lines }.write_words(&pairs, &words)
    })?)
}

pub(super) fn scatter_add(job: &Job<'_>, kind: ScatterAdd) -> Result<()> {
    let (source, out, keys) =
        (job.stage[kind.inverse.source], job.out(), job.stage[kind.inverse.indices]);
    let context = job.context(if out.dtype == DType::F64 { out.dtype } else { source.dtype });
    let indexing @ Indexing { space, indices, count, len, .. } =
        &Indexing::new(job, context, kind.inverse, [out, source]);
    if source.layout.is_empty() {
        return Ok(());
    }
    // Each key of sorted indices is followed by its position.
    let given = kind
        .sorted_batch_axes
        .map(|_| keys.spliced(keys.rank(), 0, &[Axis::new(2, 1)]))
        .transpose()?;
    let given = given.map(|pairs| context.rows(pairs));
    let (sum, is_any_invalid) = (
        SegmentedSum { indexing, terms: space.grid(source), is_integer: source.dtype.is_integer() },
        AtomicBool::new(false),
    );
    let ([width, lines], [tile_len, tile_lines]) = (space.shape, space.tile);
    context.run(lines / count, count.saturating_mul(SORT_CYCLES + width), &|block, item| {
        let lines = item * count..(item + 1) * count;
        let words = match &given {
            Some(pairs) => Tile { block, along: 0..2, lines }.words(pairs)?,
            None => sorted_pairs(block, indices, lines, *len)?,
        };
        let pairs: &[Pair] = bytemuck::cast_slice(&words);
        let valid = &pairs[..pairs.partition_point(|&[key, _]| (key as usize) < *len)];
        if valid.len() < pairs.len() {
            is_any_invalid.store(true, Relaxed);
        }
        let down = width.div_ceil(tile_len);
        context.run(
            down * valid.len().div_ceil(tile_lines),
            space.tile_cycles(),
            &|block, index| {
                // A task takes all pairs of each index whose first pair is in its part.
                let Range { start, end } = part(valid.len(), tile_lines, index / down);
                let [start, end] = [start, end].map(|at| match at.checked_sub(1) {
                    Some(before) => {
                        at + valid[at..].partition_point(|pair| pair[0] == valid[before][0])
                    }
                    None => at,
                });
                let tile = Tile { block, along: part(width, tile_len, index % down), lines: 0..0 };
                sum.add(&tile, item, &valid[start..end])
            },
        )
    })?;
    job.report(1, &is_any_invalid)
}

struct SegmentedSum<'a> {
    indexing: &'a Indexing<'a>,
    terms: Grid,
    is_integer: bool,
}

impl SegmentedSum<'_> {
    /// Adds the terms of these sorted `pairs` of an `item` to the output, within the part of each line that `tile` has.
    fn add(&self, tile: &Tile<'_>, item: usize, pairs: &[Pair]) -> TaskResult {
        let Indexing { space, table, count, len, .. } = self.indexing;
        let (block, rows) = (tile.block, tile.along.len());
        let segments = || pairs.chunk_by(|a, b| a[0] == b[0]);
        let outputs =
            Vec::from_iter(segments().map(|segment| Some(item * len + segment[0][0] as usize)));
        let mut targets = segments()
            .enumerate()
            .flat_map(|(target, segment)| segment.iter().map(move |_| target));
        let mut batches = parts(0..pairs.len(), space.tile[1]).map(|batch| {
            let lines = Vec::from_iter(
                pairs[batch].iter().map(|&[_, at]| Some(item * count + at as usize)),
            );
            (Vec::from_iter(targets.by_ref().take(lines.len())), lines)
        });
        let before = tile.gather(table, &outputs)?;
        if self.is_integer {
            let mut sums = before.to_words(block)?;
            for (targets, lines) in batches {
                let _scope = block.scope();
                check_interrupt()?;
                for (terms, target) in
                    tile.gather(&self.terms, &lines)?.to_words(block)?.chunks(rows).zip(targets)
                {
                    let sums = sums[target * rows..][..rows].iter_mut();
                    sums.zip(terms).for_each(|(sum, &term)| *sum = sum.wrapping_add(term));
                }
            }
            return tile.scatter_words(table, &outputs, &sums);
        }
        let sums = before.to_matrix(block)?.packed()?;
        batches.try_for_each(|(targets, lines)| {
            let _scope = block.scope();
            add_to_columns(
                sums,
                tile.gather(&self.terms, &lines)?.to_matrix(block)?.contiguous()?,
                &targets,
            );
            check_interrupt()
        })?;
        tile.scatter(table, &outputs, sums)
    }
}
