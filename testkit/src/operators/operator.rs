use std::fmt;

use crate::routine::snake_case;

/// A function of `manymat::ops`, or the gradient of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs)]
pub enum Operator {
    Eltwise,
    EltwiseBackward,
    Add,
    Sub,
    Mul,
    Div,
    Compare,
    Select,
    Iota,
    Dropout,
    DropoutWithMask,
    Reduce,
    Argmax,
    Softmax,
    LogSoftmax,
    SoftmaxBackward,
    LogSoftmaxBackward,
    DynamicQuant,
    LayerNorm,
    RmsNorm,
    GroupNorm,
    LayerNormBackward,
    RmsNormBackward,
    Gather,
    ScatterAdd,
    Rope,
    RopeWithTables,
    KvAppend,
    TransposeMatmul,
    Linear,
    DynamicQuantMatmul,
    LinearBackward,
    SparseMatmul,
    LayernormalizedSpmm,
    MhaDense,
    TransposeMha,
    AttentionBlock,
    MhaDenseBackward,
}

/// Operators that are tested together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Family {
    Elementwise,
    Rows,
    Norms,
    Indexing,
    Products,
    Sparse,
    Attention,
}

impl Family {
    /// Every family.
    pub const ALL: [Self; 7] = [
        Self::Elementwise,
        Self::Rows,
        Self::Norms,
        Self::Indexing,
        Self::Products,
        Self::Sparse,
        Self::Attention,
    ];

    /// The operators in it.
    pub fn operators(self) -> &'static [Operator] {
        use Operator::*;
        match self {
            Self::Elementwise => &[
                Eltwise,
                Add,
                Sub,
                Mul,
                Div,
                Compare,
                Select,
                Iota,
                Dropout,
                DropoutWithMask,
                EltwiseBackward,
            ],
            Self::Rows => &[
                Reduce,
                Argmax,
                Softmax,
                LogSoftmax,
                SoftmaxBackward,
                LogSoftmaxBackward,
                DynamicQuant,
            ],
            Self::Norms => &[LayerNorm, RmsNorm, GroupNorm, LayerNormBackward, RmsNormBackward],
            Self::Indexing => &[Gather, ScatterAdd, Rope, RopeWithTables, KvAppend],
            Self::Products => &[TransposeMatmul, Linear, DynamicQuantMatmul, LinearBackward],
            Self::Sparse => &[SparseMatmul, LayernormalizedSpmm],
            Self::Attention => &[MhaDense, TransposeMha, AttentionBlock, MhaDenseBackward],
        }
    }
}

impl Operator {
    /// Every operator.
    pub fn all() -> impl Iterator<Item = Self> {
        Family::ALL.into_iter().flat_map(Family::operators).copied()
    }

    /// Whether it is a member of `family`.
    pub fn is_in(self, family: Family) -> bool {
        family.operators().contains(&self)
    }
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&snake_case(self))
    }
}
