"""Neural-network operators, defined as in PyTorch.

These functions have no gradients. For versions that do, use `manymat.torch`.
"""

from . import _native
from ._masks import resolve_mask
from ._types import AnyArray

__all__ = ["layer_norm", "log_softmax", "scaled_dot_product_attention", "softmax"]


def softmax(x: AnyArray, axis: int = -1) -> AnyArray:
    """Returns eˣ divided by its sum along `axis`. A row that is all −∞ gives zeros."""
    return _native.softmax(x, axis, False)


def log_softmax(x: AnyArray, axis: int = -1) -> AnyArray:
    """Returns the logarithm of `softmax`, and stays accurate where the softmax underflows."""
    return _native.softmax(x, axis, True)


def layer_norm(
    x: AnyArray,
    weight: AnyArray | None = None,
    bias: AnyArray | None = None,
    eps: float = 1e-5,
) -> AnyArray:
    """Returns (x − mean) / √(variance + eps)·weight + bias, normalising along the last axis."""
    return _native.layer_norm(x, weight, bias, eps)


def scaled_dot_product_attention(
    q: AnyArray,
    k: AnyArray,
    v: AnyArray,
    attn_mask: AnyArray | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
) -> AnyArray:
    """Returns softmax(scale·Q·Kᵀ + mask)·V, for arrays of `[..., heads, positions, size]`.

    A floating-point mask is added to the scores, and a bool mask excludes the keys
    where it is false. The mask may also be PyTorch's `causal_upper_left` or
    `causal_lower_right`. With `is_causal`, query i attends to the keys j ≤ i. A query
    whose keys are all excluded gives zeros.

    The default scale is 1/√size. Batch axes broadcast. K and V may have fewer heads
    than Q, for grouped-query attention.
    """
    return _native.attention(
        (q, k, v, *resolve_mask(q, k, attn_mask, is_causal), scale)
    )
