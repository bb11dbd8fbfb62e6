use super::rules::{BYTE, FLOAT, Output};
use super::{Id, Scalar, ScalarId, Stage};
use crate::{DType, Error, Result};

const MAX_STEPS: usize = 8;
const MAX_TENSORS: usize = 4;

/// What a step does to x, given its scalars a and b and its tensor t.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum PostKind {
    Exp,
    Sqrt,
    Tanh,
    Sigmoid,
    Gelu,
    GeluTanh,
    /// x, or a·x below zero. At a = 0 that is zero even for −∞.
    Relu,
    /// a·x + b
    Linear,
    /// x·sigmoid(a·x)
    Swish,
    /// x / a + b, or x / t + b, rounded half to even and clamped to the type. NaN gives b.
    Quantize(DType),
    /// (x − b)·a, or (x − b)·t
    Dequantize,
    /// x + a·t. At a = 0, t does not matter.
    Add,
    /// x·t
    Mul,
    /// a·x. At a = 0, x does not matter. Only the planner adds this step.
    Scale,
    /// x, or zero if it is not finite. Only the planner adds this step.
    Finite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PostStep {
    pub(crate) kind: PostKind,
    pub(crate) scalars: [ScalarId; 2],
    pub(crate) tensor: Option<Id>,
}

impl Stage {
    /// Checks the post-ops, and returns `output` with the default type that they give it.
    pub(super) fn after_post(&self, mut output: Output, scalars: &[Scalar]) -> Result<Output> {
        let tensors = self.post.iter().filter(|step| step.tensor.is_some()).count();
        if self.post.len() > MAX_STEPS || tensors > MAX_TENSORS {
            let reason = format!("the limit is {MAX_STEPS} post-ops with {MAX_TENSORS} tensors");
            return Err(Error::argument("post", reason));
        }
        for step in &self.post {
            self.check_broadcasts(step.tensor, FLOAT, &output.shape)?;
            if let PostKind::Quantize(dtype) = step.kind {
                let [scale, zero_point] = step.scalars.map(|id| scalars[id.0]);
                BYTE.check("the type to quantize to", dtype)?;
                zero_point.check_zero_point(dtype)?;
                if !(scale.real() > 0.0 && scale.real().is_finite()) {
                    let reason = format!("it must be positive and finite, but is {}", scale.real());
                    return Err(Error::argument("scale", reason));
                }
            }
        }
        if let Some(PostKind::Quantize(dtype)) = self.post.last().map(|step| step.kind) {
            output.dtype = dtype;
        }
        Ok(output)
    }

    /// Checks that the post-ops have a derivative, and that `dy` is a gradient for their result of `shape`.
    pub(super) fn check_gradient(&self, dy: Id, shape: &[usize]) -> Result<()> {
        if self.post.iter().any(|step| matches!(step.kind, PostKind::Quantize(_))) {
            return Err(Error::argument("post", "quantisation has no gradient"));
        }
        self.typed(dy, FLOAT)?;
        self.check_shape(dy, shape)
    }

    pub(super) fn check_no_post(&self, why: &str) -> Result<()> {
        if self.post.is_empty() { Ok(()) } else { Err(Error::argument("post", why)) }
    }

    /// Broadcasts the post-ops' tensors to the first output.
    pub(super) fn broadcast_post(&mut self) -> Result<()> {
        for id in self.post.iter().filter_map(|step| step.tensor) {
            self.operands[id.index] =
                self.operands[id.index].broadcast(id.name, &self.outputs[0].shape())?;
        }
        Ok(())
    }
}
