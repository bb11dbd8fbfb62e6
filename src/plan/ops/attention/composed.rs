//! Unfused attention and its backward pass, composed of matmuls and a softmax. The scores go through the workspace.

use super::{Destination, KEY, QUERY, Sequences, VALUE, by_key_head};
use crate::Result;
use crate::plan::Path;
use crate::plan::ops::builder::Builder;
use crate::plan::ops::chain::Step;
use crate::plan::ops::matmul::Multiplication;
use crate::plan::ops::space::{Width, real_for};
use crate::plan::schedule::Word;
use crate::plan::source::{Entry, define_teams};
use crate::problem::ops::{AttentionBackward, Place, PostKind, Stage};

static ENTRY: Entry = Entry::new("attention_step", "ops/attention_steps.cl");

// The values of the kernel's `STEP`.
const SCORES: usize = 1;
const VALUES: usize = 2;

impl Builder<'_> {
    pub(super) fn composed_attention(
        &mut self,
        sequences: &Sequences,
        to: &Destination<'_>,
    ) -> Result<()> {
        let (weights, values) = (self.weights(sequences, to.log_sum_exp)?, self.values(sequences)?);
        self.multiply(Multiplication::plain(weights, values, to.chain, to.out))
    }

    pub(in crate::plan::ops) fn attention_backward(
        &mut self,
        stage: &Stage,
        op: AttentionBackward,
    ) -> Result<()> {
        self.only_option(Path::Composed, "five products, a softmax and its gradient")?;
        let (sequences, stored_keys) =
            (Sequences::new(stage, op.forward)?, stage[op.forward.qkv[1]]);
        let [dq, dk, dv] = [0, 1, 2].map(|output| by_key_head(stage.outputs[output], stored_keys));
        let (weights, values) = (self.weights(&sequences, None)?, self.values(&sequences)?);
        // A masked key or query has zero weights, but zero times NaN is NaN, so non-finite elements are zeroed.
        let finite = [Step::new(PostKind::Finite, Word::Fixed(0), None)];
        let queries = self.widened(&sequences, sequences.qkv[0], &finite)?;
        let keys = self.widened(&sequences, sequences.qkv[1], &finite)?;
        let d_out = self.widened(&sequences, by_key_head(stage[op.d_out], stored_keys)?, &[])?;

        let d_scores = self.workspace.take(weights.dtype, &weights.shape())?;
        self.multiply(Multiplication::plain(d_out, values.t(), &[], d_scores))?;
        let key_axis = weights.rank() - 1;
        self.softmax_backward([weights, d_scores, d_scores], key_axis, sequences.scale, false)?;
        self.multiply(Multiplication::plain(d_scores, keys, &[], dq?))?;
        for (a, b, out) in [(d_scores, queries, dk?), (weights, d_out, dv?)] {
            self.multiply(Multiplication::plain(all_rows(a)?.t(), all_rows(b)?, &[], out))?;
        }
        Ok(())
    }

    /// The attention weights, which are the softmax of the scores, as [.., queries, keys].
    fn weights(&mut self, sequences: &Sequences, log_sum_exp: Option<Place>) -> Result<Place> {
        let ([q, k, _], mut shape) = (sequences.qkv, sequences.qkv[0].shape());
        shape[q.rank() - 1] = sequences.keys();
        let scores = self.workspace.take(real_for(q.dtype), &shape)?;
        self.multiply(Multiplication::plain(q, k.t(), &[], scores))?;
        self.step(sequences, SCORES, scores, [QUERY, KEY])?;
        self.softmax_in_place(scores, log_sum_exp)?;
        Ok(scores)
    }

    /// V in the type of the weights, dequantised, with zeros beyond the key counts.
    fn values(&mut self, sequences: &Sequences) -> Result<Place> {
        let (v, real) = (sequences.qkv[2], real_for(sequences.dtype()));
        if v.dtype == real && sequences.key_counts.is_none() && sequences.scales.is_none() {
            return Ok(v);
        }
        let values = self.workspace.take(real, &v.shape())?;
        self.step(sequences, VALUES, values, [KEY, VALUE])?;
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
        let (space, group_size) =
            (sequences.space(sequences.gqa_ratio().max(1), 1, &to)?, self.group_size(128));
        let mut source = self.source(&ENTRY, &space, group_size, true);
        define_teams(&mut source, &self.limits, 1, space.real());
        sequences.define(&mut source, &space);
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
