use std::convert::identity;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, TAU};

use rayon::prelude::*;

use super::Job;
use crate::Result;
use crate::problem::ops::{EltwiseBackward, Place, PostKind};

/// The fewest elements that are worth another thread.
const TASK_ELEMENTS: usize = 1 << 12;

impl Job<'_> {
    /// Applies the post-ops to `values`, which are in the row-major order of the first output's `arranged` view.
    pub(super) fn apply_post(
        &self,
        values: &mut [f64],
        arranged: impl Fn(Place) -> Place,
    ) -> Result<()> {
        for step in &self.stage.post {
            let scalars = step.scalars.map(|id| self.real(id));
            let tensor = step.tensor.map(|id| self.read(arranged(self.stage[id]))).transpose()?;
            values.par_iter_mut().enumerate().with_min_len(TASK_ELEMENTS).for_each(|(slot, x)| {
                *x = apply(step.kind, *x, scalars, tensor.as_ref().map(|tensor| tensor[slot]));
            });
        }
        Ok(())
    }

    /// Applies the post-ops to `values`, and writes them to the first output.
    pub(super) fn finish(&self, values: Vec<f64>) -> Result<()> {
        self.finish_arranged(values, identity)
    }

    /// Like `finish`, for values in the row-major order of the output's `arranged` view.
    pub(super) fn finish_arranged(
        &self,
        mut values: Vec<f64>,
        arranged: impl Fn(Place) -> Place,
    ) -> Result<()> {
        self.apply_post(&mut values, &arranged)?;
        self.write(arranged(self.out()), &values);
        Ok(())
    }
}

fn apply(kind: PostKind, x: f64, [a, b]: [f64; 2], element: Option<f64>) -> f64 {
    // A step that needs a scale uses its tensor if it has one, and `a` otherwise.
    let t = element.unwrap_or(a);
    match kind {
        PostKind::Exp => x.exp(),
        PostKind::Sqrt => x.sqrt(),
        PostKind::Tanh => x.tanh(),
        PostKind::Sigmoid => sigmoid(x),
        // 1 + erf and 1 + tanh would cancel below zero.
        PostKind::Gelu => x * (libm::erfc(-x * FRAC_1_SQRT_2) / 2.0),
        PostKind::GeluTanh => x * sigmoid(2.0 * FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))),
        PostKind::Relu if x < 0.0 => scaled(a, x),
        PostKind::Relu => x,
        PostKind::Linear => a * x + b,
        PostKind::Swish => x * sigmoid(a * x),
        PostKind::Quantize(dtype) => {
            let (min, max) = dtype.integer_range().unwrap_or(0..=0).into_inner();
            let level = (x / t + b).round_ties_even();
            if level.is_nan() { b } else { level.clamp(min as f64, max as f64) }
        }
        PostKind::Dequantize => (x - b) * t,
        PostKind::Add => x + scaled(a, t),
        PostKind::Mul => x * t,
        PostKind::Scale => scaled(a, x),
        PostKind::Finite if x.is_finite() => x,
        PostKind::Finite => 0.0,
    }
}

/// The chain rule, from the first post-op to the last.
pub(super) fn backward(job: &Job<'_>, kind: EltwiseBackward) -> Result<()> {
    let mut values = job.read::<f64>(job.stage[kind.x])?;
    let mut gradients = job.read::<f64>(job.stage[kind.dy])?;
    for step in &job.stage.post {
        let scalars = step.scalars.map(|id| job.real(id));
        let tensor = step.tensor.map(|id| job.read(job.stage[id])).transpose()?;
        for (slot, (x, gradient)) in values.iter_mut().zip(&mut gradients).enumerate() {
            let element = tensor.as_ref().map(|tensor| tensor[slot]);
            *gradient *= slope(step.kind, *x, scalars[0], element);
            *x = apply(step.kind, *x, scalars, element);
        }
    }
    job.write(job.out(), &gradients);
    Ok(())
}

/// The derivative of `apply`.
fn slope(kind: PostKind, x: f64, a: f64, element: Option<f64>) -> f64 {
    let sigmoid_slope = |u: f64| sigmoid(u) * sigmoid(-u);
    let gated = |u: f64, growth: f64| sigmoid(u) + scaled(sigmoid_slope(u), growth);
    match kind {
        PostKind::Exp => x.exp(),
        PostKind::Sqrt => 0.5 / x.sqrt(),
        PostKind::Tanh => x.cosh().powi(-2),
        PostKind::Sigmoid => sigmoid_slope(x),
        PostKind::Gelu => {
            libm::erfc(-x * FRAC_1_SQRT_2) / 2.0 + x * (-x * x / 2.0).exp() / TAU.sqrt()
        }
        PostKind::GeluTanh => {
            let (linear, cubic) = (2.0 * FRAC_2_PI.sqrt() * x, 0.044715 * x * x);
            gated(linear * (1.0 + cubic), linear * (1.0 + 3.0 * cubic))
        }
        PostKind::Relu if x > 0.0 => 1.0,
        PostKind::Relu | PostKind::Linear => a,
        PostKind::Swish => gated(a * x, a * x),
        PostKind::Add => 1.0,
        PostKind::Dequantize | PostKind::Mul => element.unwrap_or(a),
        PostKind::Quantize(_) | PostKind::Scale | PostKind::Finite => {
            unreachable!("{kind:?} was to be refused")
        }
    }
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// `factor` times `value`. Zero ignores the value, even a NaN.
pub(super) fn scaled(factor: f64, value: f64) -> f64 {
    if factor == 0.0 { 0.0 } else { factor * value }
}
