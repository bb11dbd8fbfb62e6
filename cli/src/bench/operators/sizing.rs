//! The forms that each operator has, and what `--size` means for it.

use manymat_testkit::operators::Family;
use manymat_testkit::operators::Operator::{self, *};

use crate::bench::form::Form::{self, *};

/// The operator's forms. `--form plain` selects the first.
pub fn forms(operator: Operator) -> &'static [Form] {
    match operator {
        Eltwise => &[Plain, Transposed, Chain, Cast],
        Add | Sub | Mul | Div | Compare | Select => &[Plain, Broadcast],
        Reduce | Argmax | Softmax | LogSoftmax | SoftmaxBackward | LogSoftmaxBackward => {
            &[Plain, Columns]
        }
        LayerNorm | RmsNorm | LayerNormBackward | RmsNormBackward => &[Plain, Columns],
        ScatterAdd => &[Plain, Presorted, Skewed],
        GroupNorm => &[Nchw, Nhwc],
        Linear => &[Plain, OneRow, OneRowKn],
        SparseMatmul | LayernormalizedSpmm => &[Blocks4x1, Blocks16x1, Blocks1x16, Blocks16x16],
        MhaDense => &[Plain, Causal, Decode, DecodeGrouped],
        TransposeMha | AttentionBlock | MhaDenseBackward => &[Plain, Causal],
        _ => &[Plain],
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sizing {
    Rows,
    Lookup,
    Images,
    Product,
    Weights,
    Heads,
}

impl Sizing {
    pub fn of(operator: Operator, form: Form) -> Self {
        match operator {
            Gather | ScatterAdd => Self::Lookup,
            GroupNorm => Self::Images,
            Rope | RopeWithTables | KvAppend => Self::Heads,
            _ if operator.is_in(Family::Attention) => Self::Heads,
            _ if matches!(form, OneRow | OneRowKn) => Self::Weights,
            _ if operator.is_in(Family::Products) || operator.is_in(Family::Sparse) => {
                Self::Product
            }
            _ => Self::Rows,
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Rows => "the width of a row",
            Self::Lookup => "the width of a row, or INDICESxROWSxWIDTH",
            Self::Images => "CxHxW",
            Self::Product => "TOKENSxNxK",
            Self::Weights => "NxK",
            Self::Heads => "BxHxSxD, or S",
        }
    }

    pub fn default_sizes(self, operator: Operator, form: Form) -> Vec<Vec<usize>> {
        let sizes: &[&[usize]] = match (self, form) {
            (Self::Rows, Columns) => &[&[128], &[768], &[1024]],
            (Self::Rows, _) if operator.is_in(Family::Rows) || operator.is_in(Family::Norms) => {
                &[&[32], &[128], &[768], &[4096], &[50_257]]
            }
            (Self::Rows | Self::Lookup, _) => &[&[768], &[4096]],
            (Self::Images, _) => &[&[320, 64, 64], &[1280, 16, 16]],
            (Self::Product, _) => &[&[4096, 3072, 768], &[4096, 768, 3072]],
            (Self::Weights, _) => &[&[32_768, 4096], &[8192, 16_384]],
            (Self::Heads, Decode) => &[&[16, 32, 2048, 128], &[128, 12, 1024, 64]],
            (Self::Heads, DecodeGrouped) => &[&[64, 32, 2048, 128], &[512, 12, 1024, 64]],
            (Self::Heads, Causal) if operator == MhaDense => {
                &[&[16, 12, 1024, 64], &[4, 32, 4096, 128]]
            }
            (Self::Heads, _) => {
                &[&[4096, 8, 16, 32], &[1024, 8, 49, 32], &[256, 12, 128, 64], &[32, 12, 512, 64]]
            }
        };
        sizes.iter().map(|size| size.to_vec()).collect()
    }
}
