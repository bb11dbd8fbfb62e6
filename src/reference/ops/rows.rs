//! Operators that work along an axis. Each moves it to the end, and so works on rows.

use rayon::prelude::*;

use super::memory::Word;
use super::{Job, as_computed, dot, item_count, moved, parts, row, sum};
use crate::problem::ops::{DynamicQuant, Place, Reduce, Reduction, Softmax, SoftmaxBackward};
use crate::view::zeroed_vec;
use crate::{DType, Result};

fn as_rows(axis: usize) -> impl Fn(Place) -> Place + Copy {
    move |place| moved(place, axis, place.rank() - 1)
}

/// The maximum, which propagates NaN. It is −∞ if there are no values.
fn maximum(values: impl IntoIterator<Item = f64>) -> f64 {
    let greater = |best: f64, x: f64| if x > best || x.is_nan() { x } else { best };
    values.into_iter().fold(f64::NEG_INFINITY, greater)
}

pub(super) fn reduce(job: &Job<'_>, Reduce { x, axis, reduction }: Reduce) -> Result<()> {
    let x = as_rows(axis)(job.stage[x]);
    let (values, mut results) = (job.read::<f64>(x)?, zeroed_vec(item_count(x, 1))?);
    results.par_iter_mut().enumerate().for_each(|(index, result)| {
        let mut row = row(&values, x.back(1).len, index).iter().copied();
        *result = match reduction {
            Some(Reduction::Sum) => sum(row),
            Some(Reduction::Prod) => row.product(),
            Some(Reduction::Min) => -maximum(row.map(|x| -x)),
            Some(Reduction::Max) => maximum(row),
            None => {
                let best = maximum(row.clone());
                row.position(|x| x == best || x.is_nan()).unwrap_or(0) as f64
            }
        };
    });
    job.finish(results)
}

/// Adds a float mask to `scores`, or makes them −∞ where a u8 mask is zero.
pub(super) fn apply_mask(job: &Job<'_>, scores: &mut [f64], mask: Place) -> Result<()> {
    job.combine(scores, mask, |score, element| match mask.dtype {
        DType::U8 if element == 0.0 => f64::NEG_INFINITY,
        DType::U8 => score,
        _ => score + element,
    })
}

/// Replaces `scores` by their log-softmax, and returns their log-sum-exp. A row of −∞ is left unchanged.
pub(super) fn log_normalize(scores: &mut [f64]) -> f64 {
    let row_max = maximum(scores.iter().copied());
    if row_max == f64::NEG_INFINITY {
        return row_max;
    }
    // The maximum's term is one, which would absorb small terms, so it is left to `ln_1p`. An infinite maximum
    // gives NaN.
    let first_max = scores.iter().position(|&score| score == row_max);
    let terms = scores.iter().enumerate().map(|(index, score)| match Some(index) == first_max {
        true => (score - row_max).exp_m1(),
        false => (score - row_max).exp(),
    });
    let log_sum = sum(terms).ln_1p();
    scores.iter_mut().for_each(|score| *score = (*score - row_max) - log_sum);
    row_max + log_sum
}

pub(super) fn softmax(job: &Job<'_>, kind: Softmax) -> Result<()> {
    let (as_rows, scale) = (as_rows(kind.axis), job.real(kind.scale));
    let x = as_rows(job.stage[kind.x]);
    let mut values = job.read::<f64>(x)?;
    values.iter_mut().for_each(|x| *x *= scale);
    if let Some(mask) = kind.mask {
        apply_mask(job, &mut values, as_rows(job.broadcast(mask)?))?;
    }
    parts(&mut values, item_count(x, 1)).for_each(|row| {
        log_normalize(row);
        if !kind.is_log {
            row.iter_mut().for_each(|x| *x = x.exp());
        }
    });
    job.finish_arranged(values, as_rows)
}

pub(super) fn softmax_backward(job: &Job<'_>, kind: SoftmaxBackward) -> Result<()> {
    let (as_rows, scale) = (as_rows(kind.axis), job.real(kind.scale));
    let [y, dy] = [kind.y, kind.dy].map(|id| as_rows(job.stage[id]));
    let (results, mut gradients) = (job.read::<f64>(y)?, job.read::<f64>(dy)?);
    parts(&mut gradients, item_count(y, 1)).enumerate().for_each(|(index, dy)| {
        let y = row(&results, dy.len(), index);
        let total = if kind.is_log { sum(dy.iter().copied()) } else { dot(y, dy) };
        for (dy, y) in dy.iter_mut().zip(y) {
            *dy = scale * if kind.is_log { *dy - y.exp() * total } else { y * (*dy - total) };
        }
    });
    job.finish_arranged(gradients, as_rows)
}

pub(super) fn dynamic_quant(job: &Job<'_>, DynamicQuant { x }: DynamicQuant) -> Result<()> {
    quantize_rows(job, &job.read(job.stage[x])?, job.stage[x].dtype)
}

/// Quantises rows to i8, in the arithmetic of operands of `dtype`, and writes the values and their scales.
pub(super) fn quantize_rows(job: &Job<'_>, values: &[f64], dtype: DType) -> Result<()> {
    const MAX_LEVEL: f64 = 127.0;
    let (out, scales_out) = (job.out(), job.stage.outputs[1]);
    let mut levels = zeroed_vec::<Word>(values.len())?;
    let mut scales = zeroed_vec::<f64>(scales_out.layout.len())?;
    let rows = parts(&mut levels, scales.len()).zip(&mut scales);
    rows.enumerate().for_each(|(index, (levels, scale))| {
        let row = row(values, levels.len(), index).iter().map(|&x| as_computed(x, dtype));
        *scale = as_computed(maximum(row.clone().map(f64::abs).chain([0.0])) / MAX_LEVEL, dtype);
        if *scale > 0.0 && scale.is_finite() {
            for (level, x) in levels.iter_mut().zip(row) {
                // Only a subnormal scale is coarse enough to need the clamp.
                let rounded = as_computed(x / *scale, dtype).round_ties_even();
                *level = rounded.clamp(-MAX_LEVEL, MAX_LEVEL) as Word;
            }
        }
    });
    job.write(out, &levels);
    job.write(scales_out, &scales);
    Ok(())
}
