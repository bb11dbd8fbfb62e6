//! The chain of post-ops that `common/post.h` applies in a kernel's epilogue.

use crate::plan::schedule::Word;
use crate::problem::ops::{Place, PostKind, Stage};
use crate::{DType, Result};

/// One post-op.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) kind: PostKind,
    pub(super) scalars: [Word; 2],
    pub(super) tensor: Option<Place>,
}

impl Step {
    pub(super) fn new(kind: PostKind, a: Word, tensor: Option<Place>) -> Self {
        Self { kind, scalars: [a, Word::Fixed(0)], tensor }
    }

    pub(super) fn with_tensor(kind: PostKind, tensor: Place) -> Self {
        Self::new(kind, Word::Constant(1.0), Some(tensor))
    }

    pub(super) fn code(&self) -> i64 {
        match self.kind {
            PostKind::Exp => 0,
            PostKind::Sqrt => 1,
            PostKind::Tanh => 2,
            PostKind::Sigmoid => 3,
            PostKind::Gelu => 4,
            PostKind::GeluTanh => 5,
            PostKind::Relu => 6,
            PostKind::Linear => 7,
            PostKind::Swish => 8,
            PostKind::Quantize(DType::I8) => 9,
            PostKind::Quantize(_) => 10,
            PostKind::Dequantize => 11,
            PostKind::Add => 12,
            PostKind::Mul => 13,
            PostKind::Scale => 14,
            PostKind::Finite => 15,
        }
    }
}

impl Stage {
    pub(super) fn chain(&self) -> Vec<Step> {
        let steps = self.post.iter().map(|step| Step {
            kind: step.kind,
            scalars: step.scalars.map(Word::Scalar),
            tensor: step.tensor.map(|id| self[id]),
        });
        steps.collect()
    }
}

/// `chain`, with `view` applied to each of its tensors.
pub(super) fn map_tensors(
    chain: &[Step],
    view: impl Fn(Place) -> Result<Place>,
) -> Result<Vec<Step>> {
    let map = |step: &Step| Ok(Step { tensor: step.tensor.map(&view).transpose()?, ..*step });
    chain.iter().map(map).collect()
}
