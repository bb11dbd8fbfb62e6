"""The operators of neural networks, as PyTorch means them.

They have no gradients here: those are in `manymat.torch`.
"""

from . import _native
from ._masks import resolve_mask
from ._types import AnyArray

__all__ = ["layer_norm", "log_softmax", "scaled_dot_product_attention", "softmax"]


def softmax(x: AnyArray, axis: int = -1) -> AnyArray:
    """eˣ over its sum along `axis`. A row that is all −∞ gives zeros."""
    return _native.softmax(x, axis, False)


def log_softmax(x: AnyArray, axis: int = -1) -> AnyArray:
    """The logarithm of `softmax`, without its underflow."""
    return _native.softmax(x, axis, True)


def layer_norm(
    x: AnyArray,
    weight: AnyArray | None = None,
    bias: AnyArray | None = None,
    eps: float = 1e-5,
) -> AnyArray:
    """(x − mean) / √(variance + eps)·weight + bias along the last axis."""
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
    """softmax(scale·Q·Kᵀ + mask)·V, on `[..., heads, positions, size]`.

    A float mask is added, and a bool one hides keys where it is false. With `is_causal`,
    query i sees keys j ≤ i. A query that sees no key gives zeros. The scale is 1/√size
    unless given. Leading axes broadcast, and groups of query heads may share a key head.
    The mask may also be PyTorch's `causal_upper_left` or `causal_lower_right`.
    """
    return _native.attention(
        (q, k, v, *resolve_mask(q, k, attn_mask, is_causal), scale)
    )
