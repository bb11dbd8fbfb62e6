//! The operators of neural networks, on tensors with any strides.
//!
//! A function such as [`linear`] only describes its work, as an [`Operator`]. Give that its options and
//! [post-ops](Post), then [`run`](Operator::run) it to get a new tensor, or
//! [`run_into`](Operator::run_into) one that exists. Either enqueues the work and returns.
//!
//! ```
//! use manymat::ops::{self, InPlace, Post};
//! use manymat::{Device, Tensor};
//!
//! let queue = Device::best()?.queue()?;
//! let x = Tensor::<f32>::from_slice(&queue, [1, 2], &[1., 2.])?;
//! let weight = Tensor::<f32>::from_slice(&queue, [2, 2], &[1., 1., 1., -1.])?;
//!
//! let mut y = ops::linear(&x, &weight).then(Post::relu()).run(&queue)?;
//! ops::add(InPlace, &x).alpha(10).run_into(&queue, &mut y)?;
//! assert_eq!(y.to_vec(&queue)?, [13., 20.]);
//! # Ok::<(), manymat::Error>(())
//! ```
//!
//! # The contract
//! - Types, shapes and options are checked when an operator runs. A call that fails them has written nothing.
//! - Floats are `f16`, `bf16`, `f32` and `f64`. Arithmetic is in `f32` without fast-math, or in `f64`
//!   if that is the first operand's type. Weights, biases, scales and results may be of any float type.
//! - Inputs broadcast as in NumPy. An output has exactly the result's shape, and any strides.
//! - A negative axis counts from the last.
//! - The same call on the same device gives the same bits.
//!
//! # Plans
//! Running looks a plan up in the device's cache, and compiles on first use. Similar sizes share
//! kernels, so a growing sequence compiles only a few. [`Operator::describe`] makes a [`Plan`] ahead of time.
//!
//! The host device compiles nothing, and runs each operator with SIMD instructions on all cores.

mod attention;
mod call;
mod checked;
mod elementwise;
mod index;
mod input;
mod matmul;
pub(crate) mod operator;
mod outputs;
mod plan;
mod position;
mod post;
mod rows;
mod sparse;

pub use attention::{Projection, attention_block, mha_dense, transpose_mha};
pub use elementwise::{
    add, compare, div, dropout, dropout_with_mask, eltwise, iota, mul, select, sub,
};
pub use index::{SortedIndices, gather, scatter_add, scatter_add_sorted};
pub use input::{InPlace, Input};
pub use matmul::{dynamic_quant_matmul, linear, transpose_matmul};
pub use operator::Operator;
pub use outputs::{Outputs, Results};
pub use plan::{Description, Plan};
pub use position::{kv_append, rope, rope_with_tables};
pub use post::Post;
pub use rows::{
    argmax, dynamic_quant, group_norm, layer_norm, log_softmax, log_softmax_backward, reduce,
    rms_norm, softmax, softmax_backward,
};
pub use sparse::{Block, SparseWeights, layernormalized_spmm, sparse_matmul};

pub use crate::problem::ops::{Causal, Comparison, Pairing, Reduction, Scalar};

/// The kinds of [`Operator`]. The kind decides which options there are.
pub mod kind {
    pub use super::operator::{Kind, TakesPost};
    pub use crate::problem::ops::{
        Attention, AttentionBackward, Binary, Dropout, DynamicQuant, Eltwise, EltwiseBackward,
        Gather, Iota, KvAppend, Matmul, MatmulBackward, Norm, NormBackward, Reduce, Rope,
        ScatterAdd, Select, Softmax, SoftmaxBackward, SparseMatmul,
    };
}
