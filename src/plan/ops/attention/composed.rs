//! Unfused attention and its backward pass, composed of matmuls and a softmax. The scores go through the workspace.

use super::backward::Given;
use super::sequences::{Destination, KEY, Pass, QUERY, Sequences, VALUE};
use crate::Result;
use crate::plan::ops::builder::Builder;
use crate::plan::ops::chain::Step;
use crate::plan::ops::matmul::Multiplication;
use crate::plan::ops::space::{Width, real_for};
use crate::plan::schedule::Word;
use crate::plan::source::{Entry, define_teams};
use crate::problem::ops::{Place, PostKind};

static ENTRY: Entry = Entry::new("attention_composed", "ops/attention_composed.cl");

// The values of the kernel's `STEP`.
const SCORES: usize = 0;
const SLOPES: usize = 1;
const DROPOUT: usize = 2;
const COPY: usize = 3;

impl Builder<'_> {
    pub(super) fn composed_attention(
        &mut self,
        sequences: &Sequences,
        to: &Destination<'_>,
    ) -> Result<()> {
        let (weights, values) = (self.weights(sequences, to.log_sum_exp)?, self.values(sequences)?);
        self.drop_weights(sequences, weights)?;
        self.multiply(Multiplication::plain(weights, values, to.chain, to.out))
    }

    pub(super) fn composed_backward(&mut self, sequences: &Sequences, given: Given) -> Result<()> {
        let (weights, values) = (self.weights(sequences, None)?, self.values(sequences)?);
        // A masked key or query has zero weights, but zero times NaN is NaN, so non-finite elements are zeroed.
        let finite = [Step::new(PostKind::Finite, Word::Fixed(0), None)];
        let queries = self.widened(sequences, sequences.qkv[0], &finite)?;
        let keys = self.widened(sequences, sequences.qkv[1], &finite)?;
        let (d_out, [dq, dk, dv]) = (self.widened(sequences, given.d_out, &[])?, given.gradients);

        let d_scores = self.workspace.take(weights.dtype, &weights.shape())?;
        self.multiply(Multiplication::plain(d_out, values.t(), &[], d_scores))?;
        self.drop_weights(sequences, d_scores)?;
        self.softmax_backward(
            [weights, d_scores, d_scores],
            weights.rank() - 1,
            Word::Constant(1.0),
            false,
        )?;
        given.d_mask.map_or(Ok(()), |d_mask| self.sum_to(d_scores, d_mask))?;
        if sequences.soft_cap.is_some() {
            let slopes = self.of_dot_products(sequences, SLOPES)?;
            self.copy(d_scores, d_scores, &[Step::with_tensor(PostKind::Mul, slopes)])?;
        }
        self.drop_weights(sequences, weights)?;
        let scaled = |a, b, out| Multiplication {
            alpha: sequences.scale,
            ..Multiplication::plain(a, b, &[], out)
        };
        self.multiply(scaled(d_scores, keys, dq))?;
        self.multiply(scaled(all_rows(d_scores)?.t(), all_rows(queries)?, dk))?;
        self.multiply(Multiplication::plain(all_rows(weights)?.t(), all_rows(d_out)?, &[], dv))
    }

    /// The result of `step` on the dot products of the queries and the keys, as [.., queries, keys].
    fn of_dot_products(&mut self, sequences: &Sequences, step: usize) -> Result<Place> {
        let ([q, k, _], mut shape) = (sequences.qkv, sequences.qkv[0].shape());
        shape[q.rank() - 1] = sequences.keys();
        let dots = self.workspace.take(real_for(q.dtype), &shape)?;
        self.multiply(Multiplication::plain(q, k.t(), &[], dots))?;
        self.step(sequences, step, dots, [QUERY, KEY]).map(|()| dots)
    }

    /// The attention weights, which are the softmax of the scores.
    fn weights(&mut self, sequences: &Sequences, log_sum_exp: Option<Place>) -> Result<Place> {
        let scores = self.of_dot_products(sequences, SCORES)?;
        self.softmax_in_place(scores, log_sum_exp).map(|()| scores)
    }

    fn drop_weights(&mut self, sequences: &Sequences, weights: Place) -> Result<()> {
        sequences.seeds.map_or(Ok(()), |_| self.step(sequences, DROPOUT, weights, [QUERY, KEY]))
    }

    /// V in the type of the weights, dequantised, with zeros beyond the key counts and the last offset.
    fn values(&mut self, sequences: &Sequences) -> Result<Place> {
        let (v, real) = (sequences.qkv[2], real_for(sequences.dtype()));
        let has_end = sequences.key_counts.is_some() || sequences.offsets.is_some();
        if v.dtype == real && !has_end && sequences.scales.is_none() {
            return Ok(v);
        }
        let values = self.workspace.take(real, &v.shape())?;
        self.step(sequences, COPY, values, [KEY, VALUE])?;
        Ok(values)
    }

    /// A row-major copy in the weights' type.
    fn widened(&mut self, sequences: &Sequences, place: Place, chain: &[Step]) -> Result<Place> {
        let copy = self.workspace.take(real_for(sequences.dtype()), &place.shape())?;
        self.copy(place, copy, chain).map(|()| copy)
    }

    fn step(
        &mut self,
        sequences: &Sequences,
        step: usize,
        out: Place,
        on: [usize; 2],
    ) -> Result<()> {
        let width = Width::Scalar;
        let to = Destination { out, on, log_sum_exp: None, is_split_kv: false, chain: &[], width };
        let (space, group_size) = (sequences.space(1, Pass::Forward(&to))?, self.group_size(128));
        let mut source = self.source(&ENTRY, &space, group_size, true);
        define_teams(&mut source, &self.limits, 1, space.real());
        sequences.define(&mut source, &space, Pass::Forward(&to));
        source.define_all([("STEP", step)]);
        self.launch(source, &space, out.layout.len().div_ceil(group_size), out.layout.len());
        Ok(())
    }
}

/// Reshapes a row-major tensor so that the queries of all heads that share a key head are the rows of one matrix.
fn all_rows(place: Place) -> Result<Place> {
    let (mut shape, rank) = (place.shape(), place.rank());
    (shape[rank - 3], shape[rank - 2]) = (1, shape[rank - 3] * shape[rank - 2]);
    place.reshaped(&shape)
}
