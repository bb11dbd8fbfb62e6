//! Dense and sparse products. Sums of 8-bit factors fit an i32, so f64 holds them exactly.

use std::convert::identity;

use faer::{Accum, MatMut, MatRef, Par};
use rayon::prelude::*;

use super::memory::Word;
use super::post::scaled;
use super::rows::quantize_rows;
use super::{Job, add_scaled, item, item_count, parts, row};
use crate::Result;
use crate::problem::ops::{Id, Matmul, Place, ScalarId, SparseMatmul};
use crate::view::zeroed_vec;

/// Roughly how many elements of B are converted to f64 at a time, so that a panel stays in cache.
const PANEL_ELEMENTS: usize = 1 << 16;

/// Reads a factor and subtracts its zero point.
fn read_factor(job: &Job<'_>, factor: Place, zero_point: ScalarId) -> Result<Vec<f64>> {
    let (mut values, zero_point) = (job.read::<f64>(factor)?, job.real(zero_point));
    if zero_point != 0.0 {
        values.iter_mut().for_each(|value| *value -= zero_point);
    }
    Ok(values)
}

pub(super) fn dense(job: &Job<'_>, kind: Matmul) -> Result<()> {
    let (stage, alpha) = (job.stage, job.real(kind.alpha));
    let mut values = products(job, kind)?;
    for scales in kind.scales.into_iter().flatten() {
        job.combine(&mut values, stage[scales], |x, scale| x * scale)?;
    }
    values.iter_mut().for_each(|x| *x = scaled(alpha, *x));
    if let Some(bias) = kind.bias {
        job.combine(&mut values, stage[bias], |x, bias| x + bias)?;
    }
    if let Some((beta, c)) = kind.addend {
        job.combine(&mut values, stage[c], |x, c| x + scaled(job.real(beta), c))?;
    }
    if stage.outputs.len() == 1 {
        return job.finish(values);
    }
    job.apply_post(&mut values, identity)?;
    quantize_rows(job, &values, stage[kind.a].dtype)
}

/// A·B for each item of the batch.
fn products(job: &Job<'_>, kind: Matmul) -> Result<Vec<f64>> {
    let (out, shape) = (job.out(), job.out().shape());
    let (rows, cols, depth) = (out.back(2).len, out.back(1).len, job.stage[kind.a].back(1).len);
    let batched = |id: Id, matrix: [usize; 2]| {
        job.stage.broadcast(id, &[&shape[..shape.len() - 2], &matrix].concat())
    };
    let (a, b) = (batched(kind.a, [rows, depth])?, batched(kind.b, [depth, cols])?);
    let mut values = zeroed_vec(out.layout.len())?;
    parts(&mut values, item_count(out, 2)).enumerate().try_for_each(|(index, c)| {
        let a = read_factor(job, item(a, 2, index)?, kind.zero_points[0])?;
        let a = MatRef::from_row_major_slice(&a, rows, depth);
        let c = MatMut::from_row_major_slice_mut(c, rows, cols);
        multiply(job, a, (item(b, 2, index)?, kind.zero_points[1]), c)
    })?;
    Ok(values)
}

/// C = A·B. It recursively halves the columns of B until they fit in a panel.
fn multiply(
    job: &Job<'_>,
    a: MatRef<'_, f64>,
    (b, zero_point): (Place, ScalarId),
    c: MatMut<'_, f64>,
) -> Result<()> {
    let (depth, cols, half) = (a.ncols(), c.ncols(), c.ncols() / 2);
    if half > 0 && b.layout.len() > PANEL_ELEMENTS {
        let (left, right) = c.split_at_col_mut(half);
        let of_columns = |first, c: MatMut<'_, f64>| {
            multiply(job, a, (b.stepped(1, first, c.ncols(), 1), zero_point), c)
        };
        let (left, right) = rayon::join(|| of_columns(0, left), || of_columns(half, right));
        return left.and(right);
    }
    // Column by column, which is how the weights of `linear` lie in memory.
    let panel = read_factor(job, b.t(), zero_point)?;
    let panel = MatRef::from_column_major_slice(&panel, depth, cols);
    faer::linalg::matmul::matmul(c, Accum::Replace, a, panel, 1.0, Par::Seq);
    Ok(())
}

pub(super) fn sparse(job: &Job<'_>, kind: SparseMatmul) -> Result<()> {
    let mut values = sparse_products(job, kind)?;
    let is_before_scales = |bias: &Id| job.stage[*bias].dtype.is_integer();
    if let Some(bias) = kind.bias.filter(is_before_scales) {
        job.combine(&mut values, job.broadcast(bias)?, |x, bias| x + bias)?;
    }
    if let Some(scales) = kind.scales {
        job.combine(&mut values, job.broadcast(scales)?, |x, scale| x * scale)?;
    }
    if let Some(bias) = kind.bias.filter(|bias| !is_before_scales(bias)) {
        job.combine(&mut values, job.broadcast(bias)?, |x, bias| x + bias)?;
    }
    job.finish(values)
}

/// x·weightsᵀ. Blocks that are not stored are skipped, so they do not propagate a NaN in x.
fn sparse_products(job: &Job<'_>, kind: SparseMatmul) -> Result<Vec<f64>> {
    let (stage, out) = (job.stage, job.out());
    let x = read_factor(job, stage[kind.x], kind.zero_point)?;
    let starts = job.read::<Word>(stage[kind.starts])?;
    let columns = job.read::<Word>(stage[kind.columns])?;
    let weights = job.read::<f64>(stage[kind.values])?;
    let [inputs, outputs] = [2, 1].map(|back| stage[kind.values].back(back).len);

    let mut values = zeroed_vec(out.layout.len())?;
    parts(&mut values, item_count(out, 1)).enumerate().for_each(|(token, sums)| {
        let x = row(&x, kind.shape[1], token);
        for (sums, ends) in sums.chunks_mut(outputs).zip(starts.windows(2)) {
            let blocks = ends[0] as usize..ends[1] as usize;
            for (block, &column) in blocks.clone().zip(&columns[blocks]) {
                let lines = row(&weights, inputs * outputs, block).chunks(outputs);
                for (&x, line) in row(x, inputs, column as usize).iter().zip(lines) {
                    add_scaled(sums, x, line);
                }
            }
        }
    });
    Ok(values)
}
