"""manymat for PyTorch, with derivatives of any order, `vmap`, `torch.compile` and autocast.

`manymat.torch.linalg` replaces `torch.linalg`. `accelerate` does that without any change
to a program.
"""

from . import linalg
from ._accelerate import Report, accelerate
from ._operators import (
    embedding,
    layer_norm,
    linear,
    log_softmax,
    rms_norm,
    rope,
    scaled_dot_product_attention,
    softmax,
)
from ._products import (
    bmm,
    cholesky_solve,
    gemm,
    hemm,
    her2k,
    herk,
    matmul,
    symm,
    syr2k,
    syrk,
    trmm,
    trsm,
)

__all__ = [
    "Report",
    "accelerate",
    "bmm",
    "cholesky_solve",
    "embedding",
    "gemm",
    "hemm",
    "her2k",
    "herk",
    "layer_norm",
    "linalg",
    "linear",
    "log_softmax",
    "matmul",
    "rms_norm",
    "rope",
    "scaled_dot_product_attention",
    "softmax",
    "symm",
    "syr2k",
    "syrk",
    "trmm",
    "trsm",
]
