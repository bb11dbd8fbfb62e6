"""manymat for JAX, under `jit`, `grad`, `jvp`, `vmap`, `scan` and `shard_map`.

XLA calls the kernels directly, on its own stream and memory. As in JAX, the results for a
matrix that fails are NaN.
"""

from . import linalg
from ._operators import (
    gemm,
    layer_norm,
    log_softmax,
    scaled_dot_product_attention,
    softmax,
)

__all__ = [
    "gemm",
    "layer_norm",
    "linalg",
    "log_softmax",
    "scaled_dot_product_attention",
    "softmax",
]
