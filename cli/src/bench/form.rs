//! The values of `--form`.

use std::fmt;

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Form {
    /// Dense, column-major, β = 0; or an operator's usual form
    Plain,
    /// A transposed
    Tn,
    /// B transposed
    Nt,
    /// Both transposed
    Tt,
    /// A transposed and conjugated
    Hn,
    /// All three row-major
    RowMajor,
    /// β ≠ 0
    Beta,
    /// One A for the whole batch
    SharedA,
    /// One A, transposed
    SharedAt,
    /// One B for the whole batch
    SharedB,
    /// Leading dimensions one longer than the columns
    Padded,
    /// Starting one element into the buffers
    Offset,
    /// Padded and offset
    PaddedOffset,
    /// Batch stride 1
    Interleaved,
    /// add and its siblings: the second operand is one row
    Broadcast,
    /// eltwise: a copy that transposes squares of the size
    Transposed,
    /// eltwise: gelu(x/2 + 1/8) plus one row
    Chain,
    /// eltwise: from f32 to bf16, or from another type to f32
    Cast,
    /// Operators along an axis: down the columns of [batch, size, 512]
    Columns,
    /// scatter_add: the indices were sorted beforehand
    Presorted,
    /// scatter_add: half of the indices are equal, as padding tokens are
    Skewed,
    /// group_norm: channels first
    Nchw,
    /// group_norm: channels last
    Nhwc,
    /// Attention: later keys are hidden
    Causal,
    /// Attention: one query for each head
    Decode,
    /// The same, with four query heads to each key head
    DecodeGrouped,
    /// linear: one token, with weights of [N, K]
    OneRow,
    /// linear: one token, with weights stored as [K, N]
    OneRowKn,
    /// Sparse products: 90% of the 4×1 blocks are zero
    #[value(name = "4x1")]
    Blocks4x1,
    /// The same with 16×1 blocks
    #[value(name = "16x1")]
    Blocks16x1,
    /// The same with 1×16 blocks
    #[value(name = "1x16")]
    Blocks1x16,
    /// The same with 16×16 blocks
    #[value(name = "16x16")]
    Blocks16x16,
}

impl Form {
    /// Whether the routines of `blas` have this form. Their forms are listed first.
    pub fn is_of_routines(self) -> bool {
        self <= Self::Interleaved
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().as_ref().map_or("", |value| value.get_name()))
    }
}
