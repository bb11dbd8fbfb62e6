//! Attention in tiles with an online softmax, as in FlashAttention-2.
//!
//! Each lane has a query, so the softmax needs no reduction across lanes, and K and V are used where they are. The query
//! heads that share a key head are treated as one longer list of queries.

use std::ops::Range;

use manymat_cpu::elementwise::fill;
use manymat_cpu::ops::Input::Own;
use manymat_cpu::ops::{Function, Grid, OnlineSoftmax, Tile, Values, multiply_in_order};
use manymat_cpu::{Block, Matrix, check_interrupt};

use super::Job;
use super::context::{Context, TaskResult, part, parts, shifted};
use super::post::Epilogue;
use super::rows::apply_mask;
use crate::problem::ops::{Attention, Causal};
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
    key_counts: Option<Grid>,
    causal: Option<Causal>,
    pub(super) scale: f64,
    pub(super) count: usize,
    /// The number of key heads of one batch item.
    per_item: usize,
    /// The number of queries of one query head.
    positions: usize,
    /// The number of queries that use one key head.
    pub(super) queries: usize,
    pub(super) keys: usize,
    /// The lengths of a key and of a value.
    pub(super) sizes: [usize; 2],
}

impl<'a> Heads<'a> {
    pub(super) fn new(job: &Job<'a>, kind: Attention) -> Self {
        let qkv @ [q, k, v] = kind.qkv.map(|id| job.stage[id]);
        let sizes = [k, v].map(|place| place.back(1).len);
        let needs_double = q.dtype == DType::I8 && sizes[0] > MAX_EXACT_SIZE;
        let context = job.context(if needs_double { DType::F64 } else { q.dtype });
        let rows = |id| context.rows(job.stage[id]);
        Self {
            context,
            qkv: qkv.map(|place| context.rows(place)),
            scales: kind.scales.map(|ids| ids.map(rows)),
            mask: kind.mask.map(rows),
            key_counts: kind.key_counts.map(|id| context.elements(job.stage[id])),
            causal: kind.causal,
            scale: kind.scale.map_or((sizes[0].max(1) as f64).sqrt().recip(), |id| job.real(id)),
            count: Axis::count(&k.axes()[..k.rank() - 2]),
            per_item: k.back(3).len,
            positions: q.back(2).len,
            queries: q.back(3).len / k.back(3).len * q.back(2).len,
            keys: k.back(2).len,
            sizes,
        }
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
        let (mut count, item) = (self.keys, head / self.per_item);
        if let Some(counts) = &self.key_counts {
            let given = Tile { block, along: 0..1, lines: item..item + 1 }.words(counts)?[0];
            count = given.clamp(0, count as i64) as usize;
        }
        let end = |query: usize| match self.causal {
            None => count,
            Some(Causal::TopLeft) => count.min(query % self.positions + 1),
            Some(Causal::BottomRight) => {
                count.saturating_sub(self.positions - 1 - query % self.positions)
            }
        };
        let tile =
            Tile { block, along: 0..self.sizes[0], lines: shifted(&queries, head * self.queries) };
        let q = tile.read(&self.qkv[0])?.t().packed()?;
        Ok(Queries {
            heads: self,
            tile,
            first_key: head * self.keys,
            q,
            ends: queries.map(end).collect(),
        })
    }
}

/// A tile of the queries of one key head. Its matrices have a row for each query.
pub(super) struct Queries<'a> {
    heads: &'a Heads<'a>,
    /// Their tile of Q.
    pub(super) tile: Tile<'a>,
    /// The line of K and V at which the head starts.
    first_key: usize,
    q: Matrix<'a>,
    /// The number of leading keys that each query may attend to, given the key count and the causal mask.
    ends: Vec<usize>,
}

impl<'a> Queries<'a> {
    /// The tiles of keys that are not wholly hidden by the key count or the causal mask.
    pub(super) fn key_tiles(&self) -> impl Iterator<Item = Range<usize>> {
        parts(0..self.ends.iter().copied().max().unwrap_or(0), TILE_KEYS)
    }

    /// The first `len` elements of these `keys` in a grid of K, V or their scales, with a column for each key.
    pub(super) fn read_keys(
        &self,
        grid: &Grid,
        len: usize,
        keys: &Range<usize>,
    ) -> TaskResult<Matrix<'a>> {
        Tile { block: self.tile.block, along: 0..len, lines: shifted(keys, self.first_key) }
            .read(grid)
    }

    /// The scaled and masked scores of these `keys`.
    pub(super) fn scores(&self, keys: &Range<usize>) -> TaskResult<Values<'a>> {
        let Heads { qkv: [_, k, _], scales, mask, scale, sizes: [size, _], .. } = self.heads;
        let (block, queries) = (self.tile.block, self.ends.len());
        let products = block.padded_matrix([queries, keys.len()])?;
        multiply_in_order(products, *scale, self.q, self.read_keys(k, *size, keys)?, 0.0)?;
        let mut scores = Values::in_place(products);
        if let Some([of_q, of_k, _]) = scales {
            scores = scores
                .times(self.tile.with_along(0..1).read(of_q)?.t())?
                .times(self.read_keys(of_k, 1, keys)?)?;
        }
        if let Some(mask) = mask {
            scores = apply_mask(scores, mask, self.tile.with_along(keys.clone()).read(mask)?.t())?;
        }
        if self.ends.iter().any(|&end| end < keys.end) {
            let visible = |query: usize, _| {
                (self.ends[query].clamp(keys.start, keys.end) - keys.start) as f64
            };
            let visible = block.tabulate([queries, 1], visible)?.broadcast([queries, keys.len()]);
            let indices = block.tabulate([1, keys.len()], |_, key| key as f64)?;
            let is_visible = Values::of(visible).map(Function::Less, &[indices.into(), Own])?;
            scores = scores.keep_where(is_visible.matrix(), f64::NEG_INFINITY)?;
        }
        Ok(scores)
    }

    /// Their results, and the state of their softmax after all keys.
    pub(super) fn attend(&self) -> TaskResult<(Matrix<'a>, OnlineSoftmax<'a>)> {
        let Heads { qkv: [_, _, v], scales, sizes: [_, size], .. } = self.heads;
        let (block, queries) = (self.tile.block, self.ends.len());
        let (sums, softmax) =
            (block.padded_matrix([queries, *size])?, OnlineSoftmax::new(block, queries)?);
        fill(sums, 0.0);
        for keys in self.key_tiles() {
            let _scope = block.scope();
            check_interrupt()?;
            let mut weights = self.scores(&keys)?;
            let correction = softmax.add_keys(weights.matrix());
            if keys.start > 0 {
                Values::in_place(sums).times(correction)?;
            }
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
    let heads = Heads::new(job, kind);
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
