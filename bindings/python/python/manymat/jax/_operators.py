"""The product and the neural-network operators, with the arguments of `manymat.ops`."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from .._autodiff import attention, layers, operators
from .._autodiff.layers import ActivationName, Pairing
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
    return _norm(False, x, weight, bias, eps)


def rms_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    eps: float = 1e-5,
) -> jax.Array:
    """Like `manymat.ops.rms_norm`."""
    return _norm(True, x, weight, bias, eps)


def _norm(
    is_rms: bool,
    x: ArrayLike,
    weight: ArrayLike | None,
    bias: ArrayLike | None,
    eps: float,
) -> jax.Array:
    (rows,) = floats(x)
    parameters = (
        jnp.full(rows.shape[-1:], default, rows.dtype) if it is None else floats(it)[0]
        for it, default in [(weight, 1), (bias, 0)]
    )
    operation = operators.Norm(is_rms, float(eps), has_weight=True, has_bias=True)
    y: jax.Array = JAX.apply(operation, rows, *parameters)[0]
    return y


def linear(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    activation: ActivationName | None = None,
) -> jax.Array:
    """Returns x·weightᵀ + bias for a weight of `[N, K]`, followed by an activation if one is named."""
    rows, *parameters = floats(x, weight, *([] if bias is None else [bias]))
    y: jax.Array = layers.linear(JAX, rows, parameters, activation)
    return y


def _integers(name: str, given: ArrayLike) -> jax.Array:
    array = jnp.asarray(given)
    if array.dtype not in ("int32", "int64"):
        raise TypeError(f"`{name}` is {array.dtype}, but must be int32 or int64")
    return array


def rope(
    x: ArrayLike, pairing: Pairing, theta: float, *, positions: ArrayLike | None = None
) -> jax.Array:
    """Like `manymat.ops.rope`. The positions broadcast to all axes of x but the last."""
    (heads,) = floats(x)
    given = jnp.arange(heads.shape[-2:][0]) if positions is None else positions
    y: jax.Array = layers.rope(
        JAX, heads, pairing, theta, _integers("positions", given)
    )
    return y


def embedding(indices: ArrayLike, weight: ArrayLike) -> jax.Array:
    """Returns the rows of `weight` at these indices. An index that is out of range gives NaN."""
    picks, (table,) = _integers("indices", indices), floats(weight)
    rows = layers.embedding(JAX, picks, table, checks=False)
    return jnp.where(((picks >= 0) & (picks < len(table)))[..., None], rows, jnp.nan)


def scaled_dot_product_attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    attn_mask: ArrayLike | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    window: tuple[int, int] | None = None,
    soft_cap: float | None = None,
    offsets: tuple[ArrayLike, ArrayLike] | None = None,
    dropout_p: float = 0.0,
    dropout_key: jax.Array | None = None,
) -> jax.Array:
    """Like `manymat.ops.scaled_dot_product_attention`, so the heads come before the positions.

    `window`, `soft_cap` and `offsets` are as for `manymat.ops.mha_dense`, except that invalid
    offsets give NaN. Dropout needs a random key.
    """

    def draw_seeds(shape: tuple[int, ...]) -> jax.Array:
        if dropout_key is None:
            raise ValueError("dropout needs a `dropout_key`")
        return jax.random.bits(dropout_key, shape, "uint32").view("int32")

    qkv, mask = floats(q, k, v), None if attn_mask is None else jnp.asarray(attn_mask)
    if mask is not None and mask.dtype == "uint8":
        mask = mask != 0
    starts = None if offsets is None else [_integers("offsets", it) for it in offsets]
    corner: attention.Corner | None = "top_left" if is_causal else None
    options = attention.Options(
        mask, corner, scale, window, soft_cap, starts, False, dropout_p, draw_seeds
    )
    out: jax.Array = attention.attention(JAX, qkv, options)
    for own, x in zip(starts or (), qkv, strict=False):
        is_valid = (jnp.diff(own, prepend=0, append=x.shape[-2]) >= 0).all() & (
            own >= 0
        ).all()
        out = jnp.where(is_valid, out, jnp.nan)
    return out
