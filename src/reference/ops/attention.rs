//! Attention, one query at a time. Only unmasked keys are visited, so a masked key cannot affect the result.

use rayon::prelude::*;

use super::memory::Word;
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
}

/// A query and its attention weights.
struct Query {
    q: Vec<f64>,
    /// The logarithm of each key's weight, which is −∞ if it is hidden.
    log_weights: Vec<f64>,
    log_sum_exp: f64,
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
    fn new(job: &'a Job<'a>, kind: Attention, index: usize) -> Result<Self> {
        let [q, k, v] = kind.qkv.map(|id| job.stage[id]);
        let mut key_count = k.back(2).len;
        if let Some(counts) = kind.key_counts {
            let given = job.read::<Word>(item(job.stage[counts], 0, index / k.back(3).len)?)?[0];
            key_count = given.clamp(0, key_count as Word) as usize;
        }
        let valid = |place| Ok(item(place, 2, index)?.stepped(0, 0, key_count, 1));
        let query_count = item_count(q, 1) / head_count(job, kind);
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
        })
    }

    fn key(&self, index: usize) -> &[f64] {
        row(&self.keys, self.sizes[0], index)
    }

    fn value(&self, index: usize) -> &[f64] {
        row(&self.values, self.sizes[1], index)
    }

    /// The number of leading keys that query `index` may attend to, given the key count and the causal mask.
    fn key_end(&self, index: usize) -> usize {
        let positions = self.job.stage[self.kind.qkv[0]].back(2).len;
        let through = index % positions + 1;
        match self.kind.causal {
            None => self.key_count,
            Some(Causal::TopLeft) => self.key_count.min(through),
            Some(Causal::BottomRight) => self.key_count.saturating_sub(positions - through),
        }
    }

    fn query(&self, index: usize) -> Result<Query> {
        let own_row = |place| item(place, 1, self.first_query + index);
        let q = read_scaled(self.job, self.kind, 0, own_row)?;
        let mut scores = tabulate(self.key_end(index), |key| self.scale * dot(&q, self.key(key)))?;
        if let Some(mask) = self.kind.mask {
            let mask = own_row(self.job.stage[mask])?.stepped(0, 0, scores.len(), 1);
            apply_mask(self.job, &mut scores, mask)?;
        }
        let log_sum_exp = log_normalize(&mut scores);
        Ok(Query { q, log_weights: scores, log_sum_exp })
    }
}

pub(super) fn forward(job: &Job<'_>, kind: Attention) -> Result<()> {
    let (out, heads) = (job.out(), head_count(job, kind));
    let mut results = zeroed_vec(out.layout.len())?;
    let mut log_sums = zeroed_vec::<f64>(item_count(out, 1))?;
    let of_heads = parts(&mut results, heads).zip(parts(&mut log_sums, heads));
    let of_head = |(index, (results, log_sums)): (usize, (&mut [f64], &mut [f64]))| {
        let head = Head::new(job, kind, index)?;
        let of_query = |(index, (result, log_sum)): (usize, (&mut [f64], &mut f64))| -> Result<()> {
            let query = head.query(index)?;
            query.weights().for_each(|(key, weight)| add_scaled(result, weight, head.value(key)));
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
    Ok(())
}

pub(super) fn backward(job: &Job<'_>, kind: AttentionBackward) -> Result<()> {
    let (outputs, heads) = (&job.stage.outputs, head_count(job, kind.forward));
    let d_out = job.read::<f64>(job.stage[kind.d_out])?;
    let [dq, dk, dv] = [0, 1, 2].map(|index| zeroed_vec(outputs[index].layout.len()));
    let mut gradients = [dq?, dk?, dv?];
    let [dq, dk, dv] = gradients.each_mut().map(|gradient| parts(gradient, heads));
    let of_head = |(index, (dq, dk, dv))| {
        add_gradients(&Head::new(job, kind.forward, index)?, &d_out, [dq, dk, dv])
    };
    (dq, dk, dv).into_par_iter().enumerate().try_for_each(of_head)?;
    outputs.iter().zip(gradients).for_each(|(&output, values)| job.write(output, &values));
    Ok(())
}

/// Adds to one head's parts of the gradients.
fn add_gradients(head: &Head<'_>, d_out: &[f64], [dq, dk, dv]: [&mut [f64]; 3]) -> Result<()> {
    let [key_size, value_size] = head.sizes;
    for index in 0..head.query_count {
        let (query, d_out) = (head.query(index)?, row(d_out, value_size, head.first_query + index));
        let d_weight = |key| dot(d_out, head.value(key));
        let mean = sum(query.weights().map(|(key, weight)| weight * d_weight(key)));
        for (key, weight) in query.weights() {
            let d_product = head.scale * weight * (d_weight(key) - mean);
            add_scaled(&mut dq[index * key_size..][..key_size], d_product, head.key(key));
            add_scaled(&mut dk[key * key_size..][..key_size], d_product, &query.q);
            add_scaled(&mut dv[key * value_size..][..value_size], weight, d_out);
        }
    }
    Ok(())
}
