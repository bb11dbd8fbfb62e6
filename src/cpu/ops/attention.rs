//! Attention in tiles with an online softmax, as in FlashAttention-2.
//!
//! Each lane has a query, so the softmax needs no reduction across lanes, and K and V are used where they are. The query
//! heads that share a key head are treated as one longer list of queries.

use std::ops::Range;
use std::sync::atomic::AtomicBool;

use manymat_cpu::elementwise::fill;
use manymat_cpu::ops::Input::{self, Own};
use manymat_cpu::ops::{
    Element, Function, Grid, OnlineSoftmax, Reduction, Tile, Values, multiply_in_order,
    random_words,
};
use manymat_cpu::{Block, Matrix, check_interrupt};

use super::Job;
use super::attention_ranges::KeyRanges;
use super::context::{Context, TaskResult, part, parts, shifted};
use super::post::Epilogue;
use super::rows::apply_mask;
use crate::problem::ops::Attention;
use crate::view::Axis;
use crate::{DType, Result};

/// The scores of a tile fit in the L1 cache.
pub(super) const TILE_QUERIES: usize = 64;
pub(super) const TILE_KEYS: usize = 96;
/// Longer dot products of i8 may not be exact in `f32`.
const MAX_EXACT_SIZE: usize = 1024;

/// The key heads of all batch items. Each tensor is a grid of its rows.
pub(super) struct Heads<'a> {
    pub(super) context: Context<'a>,
    pub(super) qkv: [Grid; 3],
    scales: Option<[Grid; 3]>,
    mask: Option<Grid>,
    ranges: KeyRanges,
    dropout: Option<Dropout>,
    pub(super) soft_cap: Option<f64>,
    pub(super) scale: f64,
    pub(super) count: usize,
    /// The number of key heads of one batch item.
    per_item: usize,
    /// The number of queries of one query head.
    pub(super) positions: usize,
    /// The number of queries that use one key head.
    pub(super) queries: usize,
    pub(super) keys: usize,
    /// The lengths of a key and of a value.
    pub(super) sizes: [usize; 2],
}

struct Dropout {
    seeds: Grid,
    scale: f64,
    threshold: u32,
}

impl<'a> Heads<'a> {
    pub(super) fn new(job: &Job<'a>, kind: Attention) -> Result<Self> {
        let qkv @ [q, k, v] = kind.qkv.map(|id| job.stage[id]);
        let sizes = [k, v].map(|place| place.back(1).len);
        let needs_double = q.dtype == DType::I8 && sizes[0] > MAX_EXACT_SIZE;
        let context = job.context(if needs_double { DType::F64 } else { q.dtype });
        let rows = |id| context.rows(job.stage[id]);
        Ok(Self {
            context,
            qkv: qkv.map(|place| context.rows(place)),
            scales: kind.scales.map(|ids| ids.map(rows)),
            mask: kind.mask.map(rows),
            ranges: KeyRanges::new(job, context, kind)?,
            dropout: kind.dropout.map(|it| Dropout {
                seeds: context.elements(job.stage[it.seeds]),
                scale: job.real(it.scale),
                threshold: job.integer(it.threshold) as u32,
            }),
            soft_cap: kind.soft_cap.map(|id| job.real(id)),
            scale: kind.scale.map_or((sizes[0].max(1) as f64).sqrt().recip(), |id| job.real(id)),
            count: Axis::count(&k.axes()[..k.rank() - 2]),
            per_item: k.back(3).len,
            positions: q.back(2).len,
            queries: q.back(3).len / k.back(3).len.max(1) * q.back(2).len,
            keys: k.back(2).len,
            sizes,
        })
    }

    /// About how long the forward pass takes for one tile of queries.
    pub(super) fn tile_cycles(&self) -> usize {
        let vectors = self.queries.min(TILE_QUERIES).div_ceil(self.context.format.vector_lanes());
        self.keys
            .saturating_mul(vectors * (self.sizes[0] + self.sizes[1] + 32) / 2)
            .saturating_add(3000)
    }

    /// Some of the `queries` of a `head`.
    pub(super) fn queries<'t>(
        &'t self,
        block: &'t Block,
        head: usize,
        queries: Range<usize>,
    ) -> TaskResult<Queries<'t>> {
        let tile =
            Tile { block, along: 0..self.sizes[0], lines: shifted(&queries, head * self.queries) };
        let q = tile.read(&self.qkv[0])?.t().packed()?;
        Ok(Queries {
            heads: self,
            tile,
            head,
            q,
            ranges: self.ranges.of(block, head / self.per_item, queries)?,
        })
    }
}

/// A tile of the queries of one key head. Its matrices have a row for each query.
pub(super) struct Queries<'a> {
    heads: &'a Heads<'a>,
    /// Their tile of Q.
    pub(super) tile: Tile<'a>,
    head: usize,
    q: Matrix<'a>,
    /// The keys that each query may attend to, apart from the mask.
    ranges: Vec<Range<usize>>,
}

impl<'a> Queries<'a> {
    /// The tiles that cover their ranges of keys. Each starts at a multiple of its size, so that a query's bits do not
    /// depend on the other queries.
    pub(super) fn key_tiles(&self) -> impl Iterator<Item = Range<usize>> {
        let ranges = self.ranges.iter().filter(|range| !range.is_empty());
        let start = ranges.clone().map(|range| range.start).min().unwrap_or(0);
        parts(
            start / TILE_KEYS * TILE_KEYS..ranges.map(|range| range.end).max().unwrap_or(0),
            TILE_KEYS,
        )
    }

    /// Whether none of the queries sees any of these `keys`.
    pub(super) fn is_hidden(&self, keys: &Range<usize>) -> TaskResult<bool> {
        let is_outside = |range: &Range<usize>| range.end <= keys.start || range.start >= keys.end;
        let Some(mask) = self.heads.mask.as_ref().filter(|_| !self.ranges.iter().all(is_outside))
        else {
            return Ok(self.ranges.iter().all(is_outside));
        };
        let hiding = if mask.element() == Element::U8 { 0.0 } else { f64::NEG_INFINITY };
        let hides = |lines: Range<usize>| -> TaskResult<bool> {
            let maxima =
                Tile { block: self.tile.block, along: keys.clone(), lines }.values(mask)?;
            Ok(maxima.reduce(Reduction::Max, 1.0)?.iter().all(|&max| max == hiding))
        };
        // The first query's line settles nearly all tiles that are not hidden.
        let Range { start, end } = self.tile.lines;
        Ok(hides(start..start + 1)? && hides(start + 1..end)?)
    }

    /// The first `len` elements of these `keys` in a grid of K, V or their scales, with a column for each key.
    pub(super) fn read_keys(
        &self,
        grid: &Grid,
        len: usize,
        keys: &Range<usize>,
    ) -> TaskResult<Matrix<'a>> {
        Tile {
            block: self.tile.block,
            along: 0..len,
            lines: shifted(keys, self.head * self.heads.keys),
        }
        .read(grid)
    }

    /// The dot products with these `keys`, after the scales and the soft cap.
    pub(super) fn capped_products(&self, keys: &Range<usize>) -> TaskResult<Values<'a>> {
        let Heads { qkv: [_, k, _], scales, scale, soft_cap, sizes: [size, _], .. } = self.heads;
        let products = self.tile.block.padded_matrix([self.ranges.len(), keys.len()])?;
        multiply_in_order(products, *scale, self.q, self.read_keys(k, *size, keys)?, 0.0)?;
        let mut scores = Values::in_place(products);
        if let Some([of_q, of_k, _]) = scales {
            scores = scores
                .times(self.tile.with_along(0..1).read(of_q)?.t())?
                .times(self.read_keys(of_k, 1, keys)?)?;
        }
        match *soft_cap {
            Some(cap) => scores.times(cap.recip())?.map(Function::Tanh, &[Own])?.times(cap),
            None => Ok(scores),
        }
    }

    /// Applies the mask and the ranges to the `scores` of these `keys`.
    pub(super) fn masked(
        &self,
        mut scores: Values<'a>,
        keys: &Range<usize>,
    ) -> TaskResult<Values<'a>> {
        if let Some(mask) = &self.heads.mask {
            scores = apply_mask(scores, mask, self.tile.with_along(keys.clone()).read(mask)?.t())?;
        }
        if self.ranges.iter().any(|range| range.end < keys.end) {
            scores =
                scores.keep_where(self.are_before(keys, |range| range.end)?, f64::NEG_INFINITY)?;
        }
        if self.ranges.iter().any(|range| range.start > keys.start) {
            let is_hidden = self.are_before(keys, |range| range.start)?;
            scores =
                scores.map(Function::Select, &[is_hidden.into(), f64::NEG_INFINITY.into(), Own])?;
        }
        Ok(scores)
    }

    /// Ones where a key is before a `bound` of a query's range, and zeros elsewhere.
    fn are_before(
        &self,
        keys: &Range<usize>,
        bound: fn(&Range<usize>) -> usize,
    ) -> TaskResult<Matrix<'a>> {
        let (block, queries) = (self.tile.block, self.ranges.len());
        let bound = |query: usize, _| {
            (bound(&self.ranges[query]).clamp(keys.start, keys.end) - keys.start) as f64
        };
        let bounds = block.tabulate([queries, 1], bound)?.broadcast([queries, keys.len()]);
        let indices = block.tabulate([1, keys.len()], |_, key| key as f64)?;
        Ok(Values::of(bounds).map(Function::Less, &[indices.into(), Own])?.matrix())
    }

    /// The factors by which dropout multiplies the weights of these `keys`.
    pub(super) fn dropout_factors(&self, keys: &Range<usize>) -> TaskResult<Input<'a>> {
        let Heads { dropout, context, positions, queries, .. } = self.heads;
        let Some(Dropout { seeds, scale, threshold }) = dropout else { return Ok(1.0.into()) };
        let block = self.tile.block;
        let seed =
            Tile { block, along: 0..1, lines: self.head..self.head + 1 }.words(seeds)?[0] as u64;
        let draw = |line: usize| {
            let row = line % positions * (queries / positions) + line % queries / positions;
            let (set, indices) = (context.format.instruction_set, 4 * keys.start..4 * keys.end);
            (random_words(set, seed, row as u64 & !8, indices), row / 8 % 2)
        };
        let rows = Vec::from_iter(self.tile.lines.clone().map(draw));
        // A tile of keys starts at a multiple of 16.
        let factor = |query: usize, key: usize| {
            let (words, bit) = &rows[query];
            if words[4 * (key & !8) + 2 * bit + key / 8 % 2] < *threshold { 0.0 } else { *scale }
        };
        Ok(block.tabulate([rows.len(), keys.len()], factor)?.into())
    }

    /// Their results, and the state of their softmax after all keys.
    pub(super) fn attend(&self) -> TaskResult<(Matrix<'a>, OnlineSoftmax<'a>)> {
        let Heads { qkv: [_, _, v], scales, sizes: [_, size], .. } = self.heads;
        let (block, queries) = (self.tile.block, self.ranges.len());
        let (sums, softmax) =
            (block.padded_matrix([queries, *size])?, OnlineSoftmax::new(block, queries)?);
        fill(sums, 0.0);
        for keys in self.key_tiles() {
            let _scope = block.scope();
            check_interrupt()?;
            if self.is_hidden(&keys)? {
                continue;
            }
            let mut weights = self.masked(self.capped_products(&keys)?, &keys)?;
            let correction = softmax.add_keys(weights.matrix());
            Values::in_place(sums).times(correction)?;
            weights = weights.times(self.dropout_factors(&keys)?)?;
            if let Some([.., of_v]) = scales {
                weights = weights.times(self.read_keys(of_v, 1, &keys)?)?;
            }
            multiply_in_order(
                sums,
                1.0,
                weights.matrix(),
                self.read_keys(v, *size, &keys)?.t(),
                1.0,
            )?;
        }
        Ok((normalized(Values::in_place(sums), softmax.totals()?)?.matrix(), softmax))
    }
}

/// Divides each row by its total weight. A query that sees no key gets zeros.
pub(super) fn normalized<'a>(rows: Values<'a>, totals: Matrix<'a>) -> TaskResult<Values<'a>> {
    rows.map(Function::Div, &[Own, totals.into()])?.keep_where(totals, 0.0)
}

pub(super) fn run(job: &Job<'_>, kind: Attention) -> Result<()> {
    let heads = Heads::new(job, kind)?;
    job.report(2, &AtomicBool::new(heads.ranges.has_invalid_offsets()))?;
    let (context, tiles) = (heads.context, heads.queries.div_ceil(TILE_QUERIES));
    let epilogue = Epilogue::new(job, &|place| Ok(context.rows(place)))?;
    let log_sum_exp = job.stage.outputs.get(1).map(|&place| context.elements(place));
    Ok(context.run(heads.count * tiles, heads.tile_cycles(), &|block, index| {
        // Under a causal mask, the last queries take longest, so they go first.
        let queries = heads.queries(
            block,
            index / tiles,
            part(heads.queries, TILE_QUERIES, tiles - 1 - index % tiles),
        )?;
        let (results, softmax) = queries.attend()?;
        if let Some(grid) = &log_sum_exp {
            let (tile, values) = (queries.tile.with_along(0..1), softmax.log_sum_exp()?);
            tile.write(grid, block.tabulate(tile.shape(), |_, query| values[query])?)?;
        }
        epilogue.finish(&queries.tile.with_along(0..heads.sizes[1]), Values::of(results.t()))
    })?)
}
