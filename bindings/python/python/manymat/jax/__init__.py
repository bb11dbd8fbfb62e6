"""manymat for JAX, under `jit`, `grad`, `jvp`, `vmap`, `scan` and `shard_map`.

XLA calls the kernels directly, on its own stream and memory. As in JAX, the results for a
matrix that fails are NaN.
"""

from . import linalg
from ._operators import (
    embedding,
    gemm,
    layer_norm,
    linear,
    log_softmax,
    rms_norm,
    rope,
    scaled_dot_product_attention,
    softmax,
)

__all__ = [
    "embedding",
    "gemm",
    "layer_norm",
    "linalg",
    "linear",
    "log_softmax",
    "rms_norm",
    "rope",
    "scaled_dot_product_attention",
    "softmax",
]
