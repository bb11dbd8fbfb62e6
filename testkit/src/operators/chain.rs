//! Post-ops as data, and how each propagates an error bound.

use manymat::DType;
use manymat::ops::Post;

use super::Role;
use super::call::Arguments;

/// A post-op, with the arguments that [`Post`] takes. Its tensor is the input [`Role::Post`]. If a
/// quantisation step has a tensor, that holds a scale for each channel.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Step {
    Exp,
    Sqrt,
    Tanh,
    Sigmoid,
    Gelu,
    GeluTanh,
    Relu(f64),
    Linear(f64, f64),
    Swish(f64),
    Quantize(DType, f64, i32),
    Dequantize(f64, i32),
    Add,
    Sub,
    Mul,
}

/// One element's input x and output y in a step.
pub(super) struct Evaluation {
    pub(super) x: f64,
    /// The bound on x's error.
    pub(super) error: f64,
    pub(super) tensor: Option<f64>,
    pub(super) y: f64,
}

impl Step {
    pub(super) fn post(self, arguments: Arguments<'_>, role: Role) -> Post<'_> {
        match self {
            Self::Exp => Post::exp(),
            Self::Sqrt => Post::sqrt(),
            Self::Tanh => Post::tanh(),
            Self::Sigmoid => Post::sigmoid(),
            Self::Gelu => Post::gelu(),
            Self::GeluTanh => Post::gelu_tanh(),
            Self::Relu(slope) => Post::leaky_relu(slope),
            Self::Linear(alpha, beta) => Post::linear(alpha, beta),
            Self::Swish(alpha) => Post::swish(alpha),
            Self::Quantize(dtype, scale, zero) => match arguments.optional(role) {
                Some(scales) => Post::quantize_per_channel(dtype, scales, zero),
                None => Post::quantize(dtype, scale, zero),
            },
            Self::Dequantize(scale, zero) => match arguments.optional(role) {
                Some(scales) => Post::dequantize_per_channel(scales, zero),
                None => Post::dequantize(scale, zero),
            },
            Self::Add => Post::add(arguments.input(role)),
            Self::Sub => Post::sub(arguments.input(role)),
            Self::Mul => Post::mul(arguments.input(role)),
        }
    }

    /// Bounds y's error by x's error times the largest slope, plus the step's own rounding errors.
    pub(super) fn error(self, Evaluation { x, error, tensor, y }: Evaluation, epsilon: f64) -> f64 {
        let (size, other) = (x.abs(), tensor.unwrap_or_default().abs());
        match self {
            Self::Exp => y * (error.exp_m1() + (4.0 + size) * epsilon),
            Self::Sqrt => (x + error).sqrt() - (x - error).max(0.0).sqrt() + 4.0 * epsilon * y,
            Self::Tanh => error + 8.0 * epsilon,
            Self::Sigmoid => error.min(y * error.exp_m1()) + 8.0 * epsilon * y * (1.0 + size),
            Self::Gelu | Self::GeluTanh | Self::Swish(_) => 1.2 * error + 16.0 * epsilon * size,
            Self::Relu(slope) => slope.abs().max(1.0) * error + epsilon * y.abs(),
            Self::Linear(alpha, beta) => {
                alpha.abs() * error + 2.0 * epsilon * ((alpha * x).abs() + beta.abs())
            }
            Self::Quantize(_, scale, zero) => {
                let (scale, zero) = (tensor.unwrap_or(scale), f64::from(zero));
                let unrounded = x / scale + zero;
                // If everything before the rounding is exact, even a tie must be rounded correctly.
                if error == 0.0
                    && scale.log2().fract() == 0.0
                    && f64::from(unrounded as f32) == unrounded
                {
                    return 0.0;
                }
                ties_within(unrounded, error / scale + 4.0 * epsilon * (size / scale + zero.abs()))
            }
            Self::Dequantize(scale, zero) => {
                tensor.unwrap_or(scale).abs()
                    * (error + 2.0 * epsilon * (size + f64::from(zero).abs()))
            }
            Self::Add | Self::Sub => error + 2.0 * epsilon * (size + other),
            Self::Mul => other * error + 2.0 * epsilon * y.abs(),
        }
    }
}

/// How far the nearest integer to `value` can move, if `value` is off by up to `error`.
pub(super) fn ties_within(value: f64, error: f64) -> f64 {
    (value + error).round() - (value - error).round()
}
