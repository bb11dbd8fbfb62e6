//! Which operator is meant, with its options, and the shapes and types that it takes.
//!
//! Nothing here borrows a buffer or holds a scalar's value, so a [`Problem`] is the key of its plan.

mod attention;
mod elementwise;
mod index;
mod matmul;
mod matmul_backward;
mod position;
mod post;
mod rows;
mod rules;
mod scalar;

use std::ops::Index;

pub use attention::{Attention, AttentionBackward, Causal};
pub(crate) use attention::{Heads, WeightDropout};
pub(crate) use elementwise::Combine;
pub use elementwise::{Binary, Comparison, Dropout, Eltwise, EltwiseBackward, Iota, Select};
pub use index::{Gather, ScatterAdd, SortIndices};
pub use matmul::{Matmul, SparseMatmul};
pub use matmul_backward::MatmulBackward;
pub(crate) use position::{Angles, Positions};
pub use position::{KvAppend, Pairing, Rope};
pub(crate) use post::{PostKind, PostStep};
pub(crate) use rows::NormKind;
pub use rows::{DynamicQuant, Norm, NormBackward, Reduce, Reduction, Softmax, SoftmaxBackward};
pub(crate) use rules::{Output, Rules};
pub use scalar::Scalar;

pub(crate) use super::call::Slot;
use crate::view::Strided;
use crate::{DType, Error, Layout, Result};

/// The size of the widest load or store. A plan depends on an operand's address only modulo this.
pub(crate) const PACKET_BYTES: usize = 16;

/// A tensor in a slot. Its offset counts from the slot's base, and wraps if it is below that.
pub(crate) type Place = Strided<Slot>;

/// An entry of [`Stage::operands`], and its name in error messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Id {
    pub(crate) index: usize,
    pub(crate) name: &'static str,
}

/// An entry of a stage's scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ScalarId(pub(crate) usize);

/// Declares every kind of operator, with its public name.
macro_rules! operations {
    ($($Kind:ident($kind:pat) => $name:expr,)*) => {
        /// Public only so that the sealed `Kind` may name it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $($Kind($Kind)),*
        }

        impl Op {
            pub(crate) fn name(&self) -> &'static str {
                match self {
                    $(Self::$Kind($kind) => $name),*
                }
            }

            pub(crate) fn rules(&self) -> &dyn Rules {
                match self {
                    $(Self::$Kind(kind) => kind),*
                }
            }
        }

        $(impl From<$Kind> for Op {
            fn from(kind: $Kind) -> Self {
                Self::$Kind(kind)
            }
        })*
    };
}

operations! {
    Eltwise(_) => "eltwise",
    EltwiseBackward(_) => "eltwise_backward",
    Binary(op) => match op.combine {
        Combine::Add => "add",
        Combine::Sub => "sub",
        Combine::Mul => "mul",
        Combine::Div => "div",
        Combine::Compare(_) => "compare",
    },
    Select(_) => "select",
    Iota(_) => "iota",
    Dropout(_) => "dropout",
    Reduce(op) => if op.reduction.is_some() { "reduce" } else { "argmax" },
    Softmax(op) => if op.is_log { "log_softmax" } else { "softmax" },
    SoftmaxBackward(op) => if op.is_log { "log_softmax_backward" } else { "softmax_backward" },
    Norm(op) => match op.kind {
        NormKind::Layer => "layer_norm",
        NormKind::Rms => "rms_norm",
        NormKind::Group(_) => "group_norm",
    },
    NormBackward(op) => if op.forward.kind == NormKind::Rms { "rms_norm_backward" } else { "layer_norm_backward" },
    DynamicQuant(_) => "dynamic_quant",
    Gather(_) => "gather",
    ScatterAdd(_) => "scatter_add",
    SortIndices(_) => "sort_indices",
    Matmul(_) => "matmul",
    MatmulBackward(_) => "matmul_backward",
    SparseMatmul(_) => "sparse_matmul",
    Attention(_) => "attention",
    AttentionBackward(_) => "attention_backward",
    Rope(_) => "rope",
    KvAppend(_) => "kv_append",
}

/// One operator on its tensors. Once checked, its post-ops' tensors have the first output's shape.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stage {
    pub(crate) op: Op,
    pub(crate) operands: Vec<Place>,
    pub(crate) post: Vec<PostStep>,
    pub(crate) outputs: Vec<Place>,
    /// The length of `outputs`, once they are allocated.
    pub(crate) output_count: usize,
    /// The position of its first scalar among those of the call.
    pub(crate) first_scalar: usize,
}

impl Index<Id> for Stage {
    type Output = Place;

    fn index(&self, id: Id) -> &Place {
        &self.operands[id.index]
    }
}

impl Stage {
    /// Whether there is nothing to write.
    pub(crate) fn is_empty(&self) -> bool {
        self.outputs.iter().all(|output| output.layout.is_empty())
    }
}

/// Checked stages, which run in turn.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Problem {
    pub(crate) stages: Vec<Stage>,
    pub(crate) workspace: Workspace,
}

impl Problem {
    /// Adds a checked stage in its normal form, or the stages that it is composed of.
    pub(crate) fn push(&mut self, mut stage: Stage) -> Result<()> {
        let op = stage.op;
        if let Op::MatmulBackward(op) = op {
            return self.push_matmul_backward(&stage, op);
        }
        stage.broadcast_post()?;
        op.rules().normalize(&mut stage)?;
        self.stages.push(stage);
        Ok(())
    }

    /// The m·n·k of its largest dense product, or zero.
    pub(crate) fn max_terms(&self) -> usize {
        let terms = |stage: &Stage| {
            let Op::Matmul(Matmul { a, b, .. }) = stage.op else { return 0 };
            let sizes = [stage[a].back(2), stage[a].back(1), stage[b].back(1)];
            sizes.iter().fold(1, |terms, axis| axis.len.saturating_mul(terms))
        };
        self.stages.iter().map(terms).max().unwrap_or(0)
    }
}

/// The temporaries of a call, one after another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Workspace {
    pub(crate) bytes: usize,
}

impl Workspace {
    /// Reserves a row-major temporary, whose contents are unspecified.
    pub(crate) fn take(&mut self, dtype: DType, shape: &[usize]) -> Result<Place> {
        let (layout, start) = (Layout::row_major(shape)?, self.bytes);
        let end = layout.len().checked_mul(dtype.size()).and_then(|bytes| bytes.checked_add(start));
        let end = end.and_then(|end| end.checked_next_multiple_of(PACKET_BYTES));
        self.bytes =
            end.ok_or_else(|| Error::layout(format!("a temporary of {shape:?} is too large")))?;
        Ok(Place { memory: Slot::Workspace, dtype, offset: start / dtype.size(), layout })
    }
}
