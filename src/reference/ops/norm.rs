use rayon::prelude::*;

use super::{Job, add_scaled, dot, moved, parts, row, sum, tabulate};
use crate::Result;
use crate::problem::ops::{Id, Norm, NormBackward, NormKind, Place};
use crate::view::{Axis, zeroed_vec};

/// A norm, with its tensors arranged so that the elements that share statistics are a row.
struct Rows<'a> {
    job: &'a Job<'a>,
    norm: Norm,
    /// The index of the channel axis once the tensors are arranged.
    channel_axis: usize,
    count: usize,
}

impl<'a> Rows<'a> {
    fn new(job: &'a Job<'a>, norm: Norm) -> Self {
        let x = job.stage[norm.x];
        let (channel_axis, groups) = match norm.kind {
            NormKind::Group(groups) => (1, groups),
            NormKind::Layer | NormKind::Rms => (x.rank() - 1, 1),
        };
        let samples = Axis::count(&moved(x, norm.axis, channel_axis).axes()[..channel_axis]);
        Self { job, norm, channel_axis, count: samples * groups }
    }

    fn arranged(&self, place: Place) -> Place {
        moved(place, self.norm.axis, self.channel_axis)
    }

    /// An operand that broadcasts to x.
    fn operand(&self, id: Id) -> Result<Place> {
        Ok(self.arranged(self.job.broadcast(id)?))
    }

    /// Applies `change` to each of `values` and its channel's element of the weight or bias.
    fn per_channel(
        &self,
        values: &mut [f64],
        vector: Option<Id>,
        change: fn(f64, f64) -> f64,
    ) -> Result<()> {
        let Some(id) = vector else { return Ok(()) };
        let shape = self.arranged(self.job.out()).shape();
        let mut later_axes = self.channel_axis + 1..shape.len();
        let column = later_axes.try_fold(self.job.stage[id], |place, _| place.unsqueezed(1))?;
        self.job.combine(values, column.broadcast(id.name, &shape)?, change)
    }

    /// The mean of a row, or zero for rms_norm.
    fn center(&self, row: &[f64]) -> f64 {
        match self.norm.kind {
            NormKind::Rms => 0.0,
            _ => sum(row.iter().copied()) / row.len() as f64,
        }
    }

    /// x + residual.
    fn input(&self) -> Result<Vec<f64>> {
        let mut values = self.job.read(self.operand(self.norm.x)?)?;
        if let Some(residual) = self.norm.residual {
            self.job.combine(&mut values, self.operand(residual)?, |x, residual| x + residual)?;
        }
        Ok(values)
    }

    fn epsilon(&self) -> f64 {
        self.job.real(self.norm.epsilon)
    }

    /// Normalises a row by its own statistics. It returns the standard deviation as a `deviation` and a `scale` to
    /// divide that by, since the quotient itself may be out of range.
    fn standardize(&self, row: &mut [f64]) -> (f64, f64) {
        // Scaling by a power of two is exact, and keeps the squares from overflowing or underflowing.
        let largest = row.iter().fold(self.epsilon().sqrt(), |largest, x| largest.max(x.abs()));
        let mut scale = libm::ldexp(1.0, -libm::ilogb(largest).clamp(-1022, 1022));
        row.iter_mut().for_each(|x| *x *= scale);
        // The second pass removes the rounding error of the first mean.
        for _ in 0..2 {
            let center = self.center(row);
            row.iter_mut().for_each(|x| *x -= center);
        }
        // A constant row is divided by √ε alone, which would underflow to zero at a small scale.
        if row.iter().all(|&x| x == 0.0) {
            scale = 1.0;
        }
        let deviation = (dot(row, row) / row.len() as f64 + self.epsilon() * scale * scale).sqrt();
        row.iter_mut().for_each(|x| *x /= deviation);
        (deviation, scale)
    }

    /// (x − mean) / √(variance + ε), also where the difference would overflow.
    fn normalized(&self, x: f64, mean: f64, variance: f64) -> f64 {
        let scale = if (x - mean).is_finite() { 1.0 } else { 0.5 };
        (x * scale - mean * scale) / (variance + self.epsilon()).sqrt() / scale
    }
}

pub(super) fn forward(job: &Job<'_>, norm: Norm) -> Result<()> {
    let rows = Rows::new(job, norm);
    let mut values = rows.input()?;
    if let Some([mean, variance]) = norm.statistics {
        let means = job.read::<f64>(rows.operand(mean)?)?;
        let statistics = means.into_iter().zip(job.read::<f64>(rows.operand(variance)?)?);
        for (x, (mean, variance)) in values.iter_mut().zip(statistics) {
            *x = rows.normalized(*x, mean, variance);
        }
    } else {
        parts(&mut values, rows.count).for_each(|row| _ = rows.standardize(row));
    }
    rows.per_channel(&mut values, norm.weight, |x, weight| x * weight)?;
    rows.per_channel(&mut values, norm.bias, |x, bias| x + bias)?;

    let Some(&second) = job.stage.outputs.get(1) else {
        return job.finish_arranged(values, |place| rows.arranged(place));
    };
    let mut after_post = tabulate(values.len(), |i| values[i])?;
    job.apply_post(&mut after_post, |place| rows.arranged(place))?;
    job.write(rows.arranged(job.out()), &values);
    job.write(rows.arranged(second), &after_post);
    Ok(())
}

/// With x̂ the standardised row and g = dy·weight, dx = (g − center(g) − x̂·mean(g·x̂)) / deviation.
pub(super) fn backward(job: &Job<'_>, NormBackward { forward, dy }: NormBackward) -> Result<()> {
    let rows = Rows::new(job, forward);
    let channels = job.out().axes()[forward.axis].len;
    let (mut x, dy) = (rows.input()?, job.read::<f64>(rows.operand(dy)?)?);
    let mut gradients = tabulate(dy.len(), |i| dy[i])?;
    rows.per_channel(&mut gradients, forward.weight, |dy, weight| dy * weight)?;
    parts(&mut x, rows.count).zip(parts(&mut gradients, rows.count)).for_each(|(x, g)| {
        let (deviation, scale) = rows.standardize(x);
        let (center, along_x) = (rows.center(g), dot(g, x) / channels as f64);
        g.iter_mut()
            .zip(x)
            .for_each(|(g, x)| *g = (*g - center - *x * along_x) / deviation * scale);
    });

    let (mut dweight, mut dbias) = (zeroed_vec::<f64>(channels)?, zeroed_vec(channels)?);
    for index in 0..rows.count {
        let (x, dy) = (row(&x, channels, index), row(&dy, channels, index));
        dweight.iter_mut().zip(x.iter().zip(dy)).for_each(|(sum, (x, dy))| *sum += x * dy);
        add_scaled(&mut dbias, 1.0, dy);
    }
    job.write(rows.arranged(job.out()), &gradients);
    for (&output, values) in job.stage.outputs[1..].iter().zip([dweight, dbias]) {
        job.write(output, &values);
    }
    Ok(())
}
