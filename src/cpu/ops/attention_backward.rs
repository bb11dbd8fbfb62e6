//! The gradients of attention, which recompute the scores tile by tile as in FlashAttention.
//!
//! A task has one key head. It keeps that head's gradients of K and V in scratch memory, and adds to them for each tile
//! of queries in turn.

use std::ops::Range;

use manymat_cpu::elementwise::fill;
use manymat_cpu::ops::Input::Own;
use manymat_cpu::ops::{Function, Grid, Reduction, Tile, Values, multiply_in_order};
use manymat_cpu::{Block, Matrix, check_interrupt};

use super::Job;
use super::attention::{Heads, Queries, TILE_QUERIES, normalized};
use super::context::{TaskResult, parts, shifted};
use crate::Result;
use crate::problem::ops::{AttentionBackward, Place};
use crate::view::{Axes, Axis};

/// A saved log-sum-exp beyond this may have lost the logarithm of the sum to rounding, as under a mask of −10³⁰.
const MAX_SAVED_LOG: f64 = 4096.0;

struct Backward<'a> {
    heads: Heads<'a>,
    d_out: Grid,
    /// The result and the log-sum-exp of the forward pass.
    saved: Option<[Grid; 2]>,
}

/// What a tile of queries has from the forward pass, with a row for each query.
struct Rows<'a> {
    queries: Queries<'a>,
    d_out: Matrix<'a>,
    /// A weight is exp(score − shift) / total.
    shifts: Matrix<'a>,
    totals: Matrix<'a>,
    /// The dot product δ of each result with its gradient.
    deltas: Matrix<'a>,
}

/// The matrices of a tile of queries and a tile of keys.
struct Terms<'a> {
    keys: Range<usize>,
    /// The weights P after dropout.
    weights: Matrix<'a>,
    /// dS = P ∘ (dO·Vᵀ − δ)
    d_scores: Matrix<'a>,
    /// The gradient of the scaled dot products, which differs from dS by the slope of the soft cap.
    d_products: Matrix<'a>,
}

pub(super) fn run(job: &Job<'_>, kind: AttentionBackward) -> Result<()> {
    let heads = Heads::new(job, kind.forward)?;
    let Heads { context, count, queries, .. } = heads;
    let cycles = heads.tile_cycles().saturating_mul(3 * queries.div_ceil(TILE_QUERIES) + 1);
    let saved = kind
        .saved
        .map(|[out, log]| [context.rows(job.stage[out]), context.elements(job.stage[log])]);
    let backward = Backward { heads, d_out: context.rows(job.stage[kind.d_out]), saved };
    let gradients = [0, 1, 2].map(|index| context.rows(job.stage.outputs[index]));
    context.run(count, cycles, &|block, head| backward.of_head(block, head, &gradients))?;
    job.stage.outputs.get(3).map_or(Ok(()), |&d_mask| backward.of_mask(job.out(), d_mask, cycles))
}

/// A query or a key that is masked out has weights of zero, which must not be multiplied by a NaN.
fn finite(matrix: Matrix<'_>) -> TaskResult<Matrix<'_>> {
    Ok(Values::of(matrix).map(Function::Finite, &[Own])?.matrix())
}

fn zeros(block: &Block, shape: [usize; 2]) -> TaskResult<Matrix<'_>> {
    block.padded_matrix(shape).inspect(|&matrix| fill(matrix, 0.0))
}

impl Backward<'_> {
    /// Writes the gradients of the queries, the keys and the values of one key head.
    fn of_head(&self, block: &Block, head: usize, [dq, dk, dv]: &[Grid; 3]) -> TaskResult {
        let Heads { qkv: [q, k, _], scale, queries, keys, sizes: [key_size, value_size], .. } =
            &self.heads;
        let (d_keys, d_values) =
            (zeros(block, [*key_size, *keys])?, zeros(block, [*value_size, *keys])?);
        for queries in parts(0..*queries, TILE_QUERIES) {
            let _scope = block.scope();
            let rows = self.rows(self.heads.queries(block, head, queries)?)?;
            let Rows { queries, d_out, .. } = &rows;
            let (q, d_out) = (finite(queries.tile.read(q)?)?, d_out.t().packed()?);
            let d_queries = zeros(block, [q.cols(), *key_size])?;
            self.for_each_tile(&rows, |Terms { keys, weights, d_products, .. }| {
                let k = finite(queries.read_keys(k, *key_size, &keys)?)?;
                multiply_in_order(d_queries, *scale, d_products, k.t(), 1.0)?;
                multiply_in_order(d_keys.part(.., keys.clone()), *scale, q, d_products, 1.0)?;
                multiply_in_order(d_values.part(.., keys), 1.0, d_out, weights, 1.0)
            })?;
            queries.tile.write(dq, d_queries.t())?;
        }
        [(dk, d_keys), (dv, d_values)].into_iter().try_for_each(|(gradient, sums)| {
            Tile { block, along: 0..sums.rows(), lines: shifted(&(0..*keys), head * keys) }
                .write(gradient, sums)
        })
    }

    /// Writes the gradient of the mask. A task has one of its matrices, and adds dS of each query head that shares it.
    fn of_mask(&self, dq: Place, d_mask: Place, cycles: usize) -> Result<()> {
        let Heads { context, positions, queries, .. } = self.heads;
        let (leading, shape) = (dq.rank() - 2, [d_mask.back(2).len, d_mask.back(1).len]);
        // The strides of these axes count query heads.
        let (mut own, mut shared, mut stride) = (Axes::new(), Axes::new(), 1);
        for (all, kept) in dq.axes()[..leading].iter().zip(&d_mask.axes()[..leading]).rev() {
            if kept.len == all.len { &mut own } else { &mut shared }
                .push(Axis::new(all.len, stride));
            stride = stride.wrapping_mul(all.len as isize);
        }
        let (d_mask, ratio) = (context.rows(d_mask), queries / positions.max(1));
        Ok(context.run(Axis::count(&own), cycles, &|block, index| {
            let sums = zeros(block, shape)?;
            for nth in 0..Axis::count(&shared) {
                let head =
                    (Axis::offsets(&own, index)[0] + Axis::offsets(&shared, nth)[0]) as usize;
                for part in parts(0..positions, TILE_QUERIES) {
                    let _scope = block.scope();
                    let queries = shifted(&part, head % ratio * positions);
                    let rows = self.rows(self.heads.queries(block, head / ratio, queries)?)?;
                    self.for_each_tile(&rows, |it| {
                        add_broadcast(sums, [part.clone(), it.keys], it.d_scores)
                    })?;
                }
            }
            Tile { block, along: 0..shape[1], lines: shifted(&(0..shape[0]), index * shape[0]) }
                .write(&d_mask, sums.t())
        })?)
    }

    /// It repeats the forward pass, unless that was saved with enough precision.
    fn rows<'a>(&self, queries: Queries<'a>) -> TaskResult<Rows<'a>> {
        let (tile, block) = (queries.tile.with_along(0..self.heads.sizes[1]), queries.tile.block);
        let column = |values: &[f64]| block.tabulate([values.len(), 1], |query, _| values[query]);
        let mut saved = None;
        if let Some([out, log_sum_exp]) = &self.saved {
            let logs = tile.with_along(0..1).values(log_sum_exp)?.sums()?;
            let shifts = Vec::from_iter(
                logs.iter().map(|&log| if log == f64::NEG_INFINITY { 0.0 } else { log }),
            );
            if shifts.iter().all(|shift| shift.abs() <= MAX_SAVED_LOG) {
                saved = Some((tile.read(out)?, column(&shifts)?, column(&vec![1.0; logs.len()])?));
            }
        }
        let (results, shifts, totals) = match saved {
            Some(saved) => saved,
            None => {
                let (results, softmax) = queries.attend()?;
                (results.t(), softmax.shifts(), softmax.totals()?)
            }
        };
        let d_out = tile.read(&self.d_out)?.contiguous()?;
        let deltas = column(&Values::of(d_out).reduce(Reduction::Dot, results)?)?;
        Ok(Rows { queries, d_out: d_out.t().packed()?, shifts, totals, deltas })
    }

    /// Visits each tile of keys that is not hidden from these `rows`.
    fn for_each_tile<'a>(
        &self,
        rows: &Rows<'a>,
        visit: impl Fn(Terms<'a>) -> TaskResult,
    ) -> TaskResult {
        let Heads { qkv: [_, _, v], soft_cap, sizes: [_, value_size], .. } = &self.heads;
        let (queries, block) = (&rows.queries, rows.queries.tile.block);
        for keys in queries.key_tiles() {
            let _scope = block.scope();
            check_interrupt()?;
            if queries.is_hidden(&keys)? {
                continue;
            }
            let (capped, kept) = (queries.capped_products(&keys)?, queries.dropout_factors(&keys)?);
            let slopes = soft_cap.map(|cap| {
                let ratios = Values::of(capped.matrix()).times(cap.recip())?;
                ratios.map(Function::MulAdd, &[Own, Own, (-1.0).into()])?.times(-1.0)
            });
            let terms =
                queries.masked(capped, &keys)?.map(Function::Exp, &[Own, rows.shifts.into()])?;
            let weights = normalized(terms, rows.totals)?.matrix();
            let d_weights = block.padded_matrix(weights.shape())?;
            multiply_in_order(
                d_weights,
                1.0,
                rows.d_out,
                queries.read_keys(v, *value_size, &keys)?,
                0.0,
            )?;
            let d_scores =
                Values::in_place(d_weights).times(kept)?.sub_mul(rows.deltas, weights)?;
            let d_scores = d_scores.keep_where(weights, 0.0)?.matrix();
            let d_products = match slopes {
                Some(slopes) => slopes?.times(d_scores)?.keep_where(weights, 0.0)?.matrix(),
                None => d_scores,
            };
            let weights = Values::in_place(weights).times(kept)?.matrix();
            visit(Terms { keys, weights, d_scores, d_products })?;
        }
        Ok(())
    }
}

/// Adds `terms` to these rows and columns of `sums`. They are summed along a side of `sums` that has length one.
fn add_broadcast(
    sums: Matrix<'_>,
    [rows, cols]: [Range<usize>; 2],
    mut terms: Matrix<'_>,
) -> TaskResult {
    let (block, mut part) = (terms.block(), [rows, cols]);
    for (side, len) in sums.shape().into_iter().enumerate() {
        if len == 1 {
            let totals = Values::of(terms).contiguous()?.sums()?;
            (terms, part[side]) = (block.tabulate([1, totals.len()], |_, col| totals[col])?, 0..1);
        }
        terms = terms.t();
    }
    let [rows, cols] = part;
    Values::in_place(sums.part(rows, cols)).plus(terms).map(drop)
}
