//! The gradients of attention, which recompute the scores tile by tile as in FlashAttention.
//!
//! A task has one key head. It keeps that head's gradients of K and V in scratch memory, and adds to them for each tile
//! of queries in turn.

use manymat_cpu::elementwise::fill;
use manymat_cpu::ops::Input::Own;
use manymat_cpu::ops::{Function, Grid, Reduction, Tile, Values, multiply_in_order};
use manymat_cpu::{Matrix, check_interrupt};

use super::Job;
use super::attention::{Heads, Queries, TILE_QUERIES, normalized};
use super::context::{TaskResult, parts};
use crate::Result;
use crate::problem::ops::AttentionBackward;

pub(super) fn run(job: &Job<'_>, kind: AttentionBackward) -> Result<()> {
    let heads = Heads::new(job, kind.forward);
    let Heads { context, count, queries, keys, sizes, .. } = heads;
    let d_out = context.rows(job.stage[kind.d_out]);
    let [dq, dk, dv] = [0, 1, 2].map(|index| context.rows(job.stage.outputs[index]));
    let cycles = heads.tile_cycles().saturating_mul(4 * queries.div_ceil(TILE_QUERIES) + 1);
    Ok(context.run(count, cycles, &|block, head| {
        let sums = [block.padded_matrix([sizes[0], keys])?, block.padded_matrix([sizes[1], keys])?];
        sums.into_iter().for_each(|sums| fill(sums, 0.0));
        for queries in parts(0..queries, TILE_QUERIES) {
            let _scope = block.scope();
            let queries = heads.queries(block, head, queries)?;
            queries.tile.write(&dq, differentiate(&heads, &queries, &d_out, sums)?.t())?;
        }
        [&dk, &dv].into_iter().zip(sums).try_for_each(|(gradient, sums)| {
            Tile { block, along: 0..sums.rows(), lines: head * keys..(head + 1) * keys }
                .write(gradient, sums)
        })
    })?)
}

/// A query or a key that is masked out has weights of zero, which must not be multiplied by a NaN.
fn finite(matrix: Matrix<'_>) -> TaskResult<Matrix<'_>> {
    Ok(Values::of(matrix).map(Function::Finite, &[Own])?.matrix())
}

/// Adds the terms of some `queries` to dK and dV, which have a column for each key. It returns their rows of dQ.
///
/// With P the weights, the gradient of the scores is dS = P ∘ (dO·Vᵀ − δ), where δ is the dot product of each query's
/// result with its gradient dO.
fn differentiate<'a>(
    heads: &Heads<'_>,
    queries: &Queries<'a>,
    d_out: &Grid,
    [dk, dv]: [Matrix<'a>; 2],
) -> TaskResult<Matrix<'a>> {
    let Heads { qkv: [q, k, v], scale, sizes: [key_size, value_size], .. } = heads;
    let (tile, block, count) = (&queries.tile, queries.tile.block, queries.tile.lines.len());
    let (results, softmax) = queries.attend()?;
    let (q, d_out) =
        (finite(tile.read(q)?)?, tile.with_along(0..*value_size).read(d_out)?.contiguous()?);
    let deltas = Values::of(d_out).reduce(Reduction::Dot, results.t())?;
    let (deltas, totals) =
        (block.tabulate([count, 1], |query, _| deltas[query])?, softmax.totals()?);
    let (d_out_rows, dq) = (d_out.t().packed()?, block.padded_matrix([count, *key_size])?);
    fill(dq, 0.0);
    for keys in queries.key_tiles() {
        let _scope = block.scope();
        check_interrupt()?;
        let weights = normalized(softmax.weights(queries.scores(&keys)?)?, totals)?.matrix();
        multiply_in_order(dv.part(.., keys.clone()), 1.0, d_out, weights, 1.0)?;
        let d_weights = block.padded_matrix(weights.shape())?;
        multiply_in_order(
            d_weights,
            1.0,
            d_out_rows,
            queries.read_keys(v, *value_size, &keys)?,
            0.0,
        )?;
        let d_scores = Values::in_place(d_weights)
            .sub_mul(deltas, weights)?
            .keep_where(weights, 0.0)?
            .matrix();
        multiply_in_order(
            dq,
            *scale,
            d_scores,
            finite(queries.read_keys(k, *key_size, &keys)?)?.t(),
            1.0,
        )?;
        multiply_in_order(dk.part(.., keys), *scale, q, d_scores, 1.0)?;
    }
    Ok(dq)
}
