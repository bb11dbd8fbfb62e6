"""Neural-network operators, with the names and the rules that they have in Rust.

Inputs broadcast as in NumPy. Most operators also take these keywords:

- `post`: a list of steps from `ops.post`, which the same kernel applies to the result.
- `dtype`: the type of the result, if it is not the usual one.
- `out`: an array to write the result to. It may be one of the inputs.

These functions have no gradients. For some that do, see `manymat.torch` and `manymat.jax`.
"""

from .._native import SortedIndices
from . import post
from ._attention import (
    attention_block,
    kv_append,
    mha_dense,
    mha_dense_backward,
    rope,
    rope_with_tables,
    scaled_dot_product_attention,
    transpose_mha,
)
from ._elementwise import (
    add,
    compare,
    div,
    dropout,
    dropout_with_mask,
    eltwise,
    eltwise_backward,
    iota,
    mul,
    select,
    sub,
)
from ._index import gather, scatter_add
from ._products import (
    SparseWeights,
    dynamic_quant,
    dynamic_quant_matmul,
    layernormalized_spmm,
    linear,
    linear_backward,
    sparse_matmul,
    transpose_matmul,
)
from ._rows import (
    argmax,
    group_norm,
    layer_norm,
    layer_norm_backward,
    log_softmax,
    log_softmax_backward,
    reduce,
    rms_norm,
    rms_norm_backward,
    softmax,
    softmax_backward,
)

__all__ = [
    "SortedIndices",
    "SparseWeights",
    "add",
    "argmax",
    "attention_block",
    "compare",
    "div",
    "dropout",
    "dropout_with_mask",
    "dynamic_quant",
    "dynamic_quant_matmul",
    "eltwise",
    "eltwise_backward",
    "gather",
    "group_norm",
    "iota",
    "kv_append",
    "layer_norm",
    "layer_norm_backward",
    "layernormalized_spmm",
    "linear",
    "linear_backward",
    "log_softmax",
    "log_softmax_backward",
    "mha_dense",
    "mha_dense_backward",
    "mul",
    "post",
    "reduce",
    "rms_norm",
    "rms_norm_backward",
    "rope",
    "rope_with_tables",
    "scaled_dot_product_attention",
    "scatter_add",
    "select",
    "softmax",
    "softmax_backward",
    "sparse_matmul",
    "sub",
    "transpose_matmul",
    "transpose_mha",
]
