//! Attention, one query at a time. Only unmasked keys are visited, so a masked key cannot affect the result.

use std::ops::Range;

use rayon::prelude::*;

use super::memory::Word;
use super::philox::random_word;
use super::rows::{apply_mask, log_normalize};
use super::{Job, add_scaled, dot, item, item_count, parts, row, sum, tabulate};
use crate::Result;
use crate::problem::ops::{Attention, AttentionBackward, Causal, Place};
use crate::view::zeroed_vec;

/// One key head of one batch item, with the queries of all query heads that use it.
struct Head<'a> {
    job: &'a Job<'a>,
    kind: Attention,
    /// The index of its first query among those of all batch items and heads.
    first_query: usize,
    query_count: usize,
    key_count: usize,
    /// The lengths of a key and of a value.
    sizes: [usize; 2],
    scale: f64,
    /// K and V, row-major and dequantised, up to the key count.
    keys: Vec<f64>,
    values: Vec<f64>,
    sequences: &'a Sequences,
    seed: u64,
}

/// The queries and the keys of each packed sequence, if there are offsets. There are none if those are invalid.
type Sequences = Option<Vec<[Range<usize>; 2]>>;

/// A query and its attention weights.
struct Query {
    q: Vec<f64>,
    /// The logarithm of each key's weight, which is −∞ if it is hidden.
    log_weights: Vec<f64>,
    log_sum_exp: f64,
    /// The derivative of each key's score with respect to its dot product.
    slopes: Vec<f64>,
}

impl Query {
    /// The index and weight of each unmasked key.
    fn weights(&self) -> impl Iterator<Item = (usize, f64)> {
        let seen = self.log_weights.iter().enumerate().filter(|(_, x)| **x != f64::NEG_INFINITY);
        seen.map(|(key, log_weight)| (key, log_weight.exp()))
    }
}

/// The number of key heads in all batch items.
fn head_count(job: &Job<'_>, kind: Attention) -> usize {
    item_count(job.stage[kind.qkv[1]], 2)
}

/// It also returns whether the offsets are valid.
fn sequences(job: &Job<'_>, kind: Attention) -> Result<(Sequences, bool)> {
    let Some(offsets) = kind.offsets else { return Ok((None, true)) };
    let [of_queries, of_keys] = offsets.map(|id| job.read::<Word>(job.stage[id]));
    let offsets = [of_queries?, of_keys?];
    let is_valid = offsets.iter().zip(kind.qkv).all(|(offsets, id)| {
        let len = job.stage[id].back(2).len as Word;
        offsets.is_sorted() && offsets.iter().all(|offset| (0..=len).contains(offset))
    });
    let sequence = |at: usize| offsets.each_ref().map(|it| it[at - 1] as usize..it[at] as usize);
    let count = if is_valid { offsets[0].len() } else { 0 };
    Ok((Some((1..count).map(sequence).collect()), is_valid))
}

/// Reads a `part` of Q, K or V, which `operand` numbers from zero, and applies its scales.
fn read_scaled(
    job: &Job<'_>,
    kind: Attention,
    operand: usize,
    part: impl Fn(Place) -> Result<Place>,
) -> Result<Vec<f64>> {
    let whole = job.stage[kind.qkv[operand]];
    let mut values = job.read(part(whole)?)?;
    if let Some(scales) = kind.scales {
        let scales = job.stage.broadcast(scales[operand], &whole.shape())?;
        job.combine(&mut values, part(scales)?, |x, scale| x * scale)?;
    }
    Ok(values)
}

impl<'a> Head<'a> {
    fn new(
        job: &'a Job<'a>,
        kind: Attention,
        sequences: &'a Sequences,
        index: usize,
    ) -> Result<Self> {
        let [q, k, v] = kind.qkv.map(|id| job.stage[id]);
        let mut key_count = k.back(2).len;
        if let Some(counts) = kind.key_counts {
            let given = job.read::<Word>(item(job.stage[counts], 0, index / k.back(3).len)?)?[0];
            key_count = given.clamp(0, key_count as Word) as usize;
        }
        let valid = |place| Ok(item(place, 2, index)?.stepped(0, 0, key_count, 1));
        let query_count = item_count(q, 1) / head_count(job, kind);
        let seed = kind.dropout.map(|it| job.read::<Word>(item(job.stage[it.seeds], 0, index)?));
        let sizes = [k, v].map(|place| place.back(1).len);
        Ok(Self {
            job,
            kind,
            first_query: index * query_count,
            query_count,
            key_count,
            sizes,
            scale: kind.scale.map_or(1.0 / (sizes[0].max(1) as f64).sqrt(), |id| job.real(id)),
            keys: read_scaled(job, kind, 1, valid)?,
            values: read_scaled(job, kind, 2, valid)?,
            sequences,
            seed: seed.map_or(Ok(0), |it| it.map(|words| words[0] as u64))?,
        })
    }

    fn key(&self, index: usize) -> &[f64] {
        row(&self.keys, self.sizes[0], index)
    }

    fn value(&self, index: usize) -> &[f64] {
        row(&self.values, self.sizes[1], index)
    }

    fn positions(&self) -> usize {
        self.job.stage[self.kind.qkv[0]].back(2).len
    }

    /// Whether query `index` may attend to each key, apart from the mask.
    fn visibility(&self, index: usize) -> impl Fn(usize) -> bool {
        let (Attention { causal, window, .. }, query) = (self.kind, index % self.positions());
        let [queries, keys] = match self.sequences {
            None => [0..self.positions(), 0..self.key_count],
            Some(all) => all.iter().find(|it| it[0].contains(&query)).cloned().unwrap_or_default(),
        };
        let own_key = match causal {
            Some(Causal::BottomRight) => keys.end as i128 - (queries.end as i128 - query as i128),
            _ => keys.start as i128 + (query - queries.start) as i128,
        };
        let [before, after] = window.unwrap_or([usize::MAX; 2]).map(|len| len as i128);
        let band = own_key - before..=own_key + if causal.is_some() { 0 } else { after };
        move |key| keys.contains(&key) && band.contains(&(key as i128))
    }

    /// The factor by which dropout multiplies the weight of `key` for query `index`.
    fn kept(&self, index: usize, key: usize) -> f64 {
        let Some(dropout) = self.kind.dropout else { return 1.0 };
        let (head, query) = (index / self.positions(), index % self.positions());
        let row = query * (self.query_count / self.positions()) + head;
        let [a, b] = [row, key].map(|index| index / 8 % 2);
        let word =
            random_word(self.seed, (row - 8 * a) as u64, (4 * (key - 8 * b) + 2 * a + b) as u64);
        let is_dropped = i128::from(word) < self.job.integer(dropout.threshold);
        if is_dropped { 0.0 } else { self.job.real(dropout.scale) }
    }

    fn query(&self, index: usize) -> Result<Query> {
        let own_row = |place| item(place, 1, self.first_query + index);
        let (q, is_visible) =
            (read_scaled(self.job, self.kind, 0, own_row)?, self.visibility(index));
        let score = |key| if is_visible(key) { self.scale * dot(&q, self.key(key)) } else { 0.0 };
        let mut scores = tabulate(self.key_count, score)?;
        let cap = self.kind.soft_cap.map(|id| self.job.real(id));
        let slope = |key: usize| cap.map_or(1.0, |cap| (scores[key] / cap).cosh().powi(-2));
        let slopes = tabulate(self.key_count, |key| self.scale * slope(key))?;
        if let Some(cap) = cap {
            scores.iter_mut().for_each(|score| *score = cap * (*score / cap).tanh());
        }
        if let Some(mask) = self.kind.mask {
            let mask = own_row(self.job.stage[mask])?.stepped(0, 0, scores.len(), 1);
            apply_mask(self.job, &mut scores, mask)?;
        }
        let hidden = (0..self.key_count).filter(|&key| !is_visible(key));
        hidden.clone().for_each(|key| scores[key] = f64::NEG_INFINITY);
        let log_sum_exp = log_normalize(&mut scores);
        // A NaN elsewhere in the row has made them NaN too.
        hidden.for_each(|key| scores[key] = f64::NEG_INFINITY);
        Ok(Query { q, log_weights: scores, log_sum_exp, slopes })
    }
}

pub(super) fn forward(job: &Job<'_>, kind: Attention) -> Result<()> {
    let ((sequences, is_valid), out, heads) =
        (sequences(job, kind)?, job.out(), head_count(job, kind));
    let mut results = zeroed_vec(out.layout.len())?;
    let mut log_sums = zeroed_vec::<f64>(item_count(out, 1))?;
    let of_heads = parts(&mut results, heads).zip(parts(&mut log_sums, heads));
    let of_head = |(index, (results, log_sums)): (usize, (&mut [f64], &mut [f64]))| {
        let head = Head::new(job, kind, &sequences, index)?;
        let of_query = |(index, (result, log_sum)): (usize, (&mut [f64], &mut f64))| -> Result<()> {
            let query = head.query(index)?;
            for (key, weight) in query.weights() {
                add_scaled(result, weight * head.kept(index, key), head.value(key));
            }
            *log_sum = query.log_sum_exp;
            Ok(())
        };
        let of_queries = parts(results, head.query_count).zip(log_sums);
        of_queries.enumerate().try_for_each(of_query)
    };
    of_heads.enumerate().try_for_each(of_head)?;
    job.finish(results)?;
    if let Some(&log_sum_exp) = job.stage.outputs.get(1) {
        job.write(log_sum_exp, &log_sums);
    }
    if !is_valid {
        job.raise_flag(2);
    }
    Ok(())
}

/// It ignores the saved results of the forward pass.
pub(super) fn backward(job: &Job<'_>, kind: AttentionBackward) -> Result<()> {
    let (outputs, heads) = (&job.stage.outputs, head_count(job, kind.forward));
    let (sequences, d_out) =
        (sequences(job, kind.forward)?.0, job.read::<f64>(job.stage[kind.d_out])?);
    let scores = outputs.get(3).and(kind.forward.mask).map(|mask| job.stage[mask]);
    let [dq, dk, dv] = [0, 1, 2].map(|index| zeroed_vec(outputs[index].layout.len()));
    let mut gradients = [dq?, dk?, dv?, zeroed_vec(scores.map_or(0, |it| it.layout.len()))?];
    let [dq, dk, dv, d_scores] = gradients.each_mut().map(|gradient| parts(gradient, heads));
    let of_head = |(index, (dq, dk, dv, d_scores))| {
        let head = Head::new(job, kind.forward, &sequences, index)?;
        add_gradients(&head, &d_out, [dq, dk, dv, d_scores])
    };
    (dq, dk, dv, d_scores).into_par_iter().enumerate().try_for_each(of_head)?;
    if let Some(scores) = scores {
        gradients[3] = summed_to(&gradients[3], &scores.shape(), &outputs[3].shape())?;
    }
    outputs.iter().zip(gradients).for_each(|(&output, values)| job.write(output, &values));
    Ok(())
}

/// Sums `values` of one `shape` along the axes that have length one in `target`.
fn summed_to(values: &[f64], shape: &[usize], target: &[usize]) -> Result<Vec<f64>> {
    let mut sums = zeroed_vec::<f64>(target.iter().product())?;
    for (mut index, value) in values.iter().enumerate() {
        let (mut slot, mut stride) = (0, 1);
        for (len, kept) in shape.iter().zip(target).rev() {
            (slot, stride, index) = (slot + index % kept * stride, stride * kept, index / len);
        }
        sums[slot] += value;
    }
    Ok(sums)
}

/// Adds to one head's parts of the gradients. `d_scores` is empty if it is not wanted.
fn add_gradients(
    head: &Head<'_>,
    d_out: &[f64],
    [dq, dk, dv, d_scores]: [&mut [f64]; 4],
) -> Result<()> {
    let [key_size, value_size] = head.sizes;
    for index in 0..head.query_count {
        let (query, d_out) = (head.query(index)?, row(d_out, value_size, head.first_query + index));
        let d_weight = |key| head.kept(index, key) * dot(d_out, head.value(key));
        let mean = sum(query.weights().map(|(key, weight)| weight * d_weight(key)));
        for (key, weight) in query.weights() {
            let d_score = weight * (d_weight(key) - mean);
            let (d_product, weight) = (query.slopes[key] * d_score, weight * head.kept(index, key));
            add_scaled(&mut dq[index * key_size..][..key_size], d_product, head.key(key));
            add_scaled(&mut dk[key * key_size..][..key_size], d_product, &query.q);
            add_scaled(&mut dv[key * value_size..][..value_size], weight, d_out);
            if let Some(slot) = d_scores.get_mut(index * (d_scores.len() / head.query_count) + key)
            {
                *slot = d_score;
            }
        }
    }
    Ok(())
}
