"""The product and the neural-network operators, with the arguments of `manymat.ops`."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from .._autodiff import operators
from .._autodiff.products import Gemm
from ._primitive import JAX
from ._types import floats


def gemm(a: ArrayLike, b: ArrayLike, *, alpha: float = 1) -> jax.Array:
    """Returns α·A·B. Batch axes broadcast."""
    product: jax.Array = JAX.apply(Gemm(float(alpha)), *floats(a, b))[0]
    return product


def softmax(x: ArrayLike, axis: int = -1) -> jax.Array:
    """Like `manymat.ops.softmax`."""
    y: jax.Array = operators.softmax(JAX, floats(x)[0], axis, is_log=False)
    return y


def log_softmax(x: ArrayLike, axis: int = -1) -> jax.Array:
    """Like `manymat.ops.log_softmax`."""
    y: jax.Array = operators.softmax(JAX, floats(x)[0], axis, is_log=True)
    return y


def layer_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    eps: float = 1e-5,
) -> jax.Array:
    """Like `manymat.ops.layer_norm`."""
    (rows,) = floats(x)
    parameters = (
        jnp.full(rows.shape[-1:], default, rows.dtype) if it is None else floats(it)[0]
        for it, default in [(weight, 1), (bias, 0)]
    )
    operation = operators.LayerNorm(float(eps), has_weight=True, has_bias=True)
    y: jax.Array = JAX.apply(operation, rows, *parameters)[0]
    return y


def scaled_dot_product_attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    attn_mask: ArrayLike | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
) -> jax.Array:
    """Like `manymat.ops.scaled_dot_product_attention`, so the heads come before the positions."""
    mask = None if attn_mask is None else jnp.asarray(attn_mask)
    if mask is not None and mask.dtype == "uint8":
        mask = mask != 0
    options = bool(is_causal), False, scale
    out: jax.Array = operators.attention(JAX, floats(q, k, v), mask, *options)
    return out
