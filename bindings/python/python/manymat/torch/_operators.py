"""Neural-network operators. Each takes the arguments of `manymat.ops` or those of PyTorch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._autodiff import operators
from .._autodiff.operators import LayerNorm
from .._masks import resolve_mask
from ._conventions import autocast, constant, floats, for_product, like_pytorch
from ._operator import TORCH


def _for_rows(x: Tensor) -> Any:
    """PyTorch's autocast widens the input of a softmax or a norm only on a GPU."""
    return floats(*(autocast((x,), "single") if x.is_cuda else (x,)))[0]


def _softmax(x: Tensor, axis: int, dtype: torch.dtype | None, is_log: bool) -> Tensor:
    x = _for_rows(x) if dtype is None else floats(x.to(dtype))[0]
    y: Tensor = operators.softmax(TORCH, x, axis, is_log)
    return y


@like_pytorch(input="x", dim="axis")
def softmax(x: Tensor, axis: int = -1, dtype: torch.dtype | None = None) -> Tensor:
    """Like `manymat.ops.softmax` or `torch.softmax`."""
    return _softmax(x, axis, dtype, is_log=False)


@like_pytorch(input="x", dim="axis")
def log_softmax(x: Tensor, axis: int = -1, dtype: torch.dtype | None = None) -> Tensor:
    """Like `manymat.ops.log_softmax` or `torch.log_softmax`."""
    return _softmax(x, axis, dtype, is_log=True)


@like_pytorch(input="x")
def layer_norm(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Takes `(x, weight, bias, eps)`, or PyTorch's `(input, normalized_shape, weight, bias, eps)`."""
    if args and isinstance(args[0], (int, Sequence)):
        return _layer_norm(x, *args[1:], normalized_shape=args[0], **kwargs)
    return _layer_norm(x, *args, **kwargs)


def _layer_norm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    normalized_shape: int | Sequence[int] | None = None,
) -> Tensor:
    last = x.shape[-1:] if normalized_shape is None else normalized_shape
    last = tuple(last) if isinstance(last, Sequence) else (last,)
    parameters = [it for it in (weight, bias) if it is not None]
    shapes = [tuple(x.shape[-len(last) :]), *(tuple(it.shape) for it in parameters)]
    if not last or any(shape != last for shape in shapes):
        raise ValueError(f"the normalised axes are {shapes}, but must all be {last}")
    operation = LayerNorm(constant(eps), weight is not None, bias is not None)
    rows = (it.flatten(-len(last)) for it in (_for_rows(x), *parameters))
    return TORCH.apply(operation, *rows)[0].reshape(x.shape)


def scaled_dot_product_attention(
    q: Tensor | None = None,
    k: Tensor | None = None,
    v: Tensor | None = None,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = True,
    query: Tensor | None = None,
    key: Tensor | None = None,
    value: Tensor | None = None,
) -> Tensor:
    """Like `manymat.ops.scaled_dot_product_attention`. Query heads can always share key heads."""
    qkv = [it for it in (q, query, k, key, v, value) if it is not None]
    if (q is None) == (query is None) or (k is None) == (key is None) or len(qkv) != 3:
        raise TypeError("Q, K and V must each be given once")
    if dropout_p:
        raise NotImplementedError(f"`dropout_p` is {dropout_p}, but must be zero")
    masking = resolve_mask(qkv[0], qkv[1], attn_mask, is_causal)
    return _attention(qkv, *masking, scale)


@like_pytorch()
def _attention(
    qkv: list[Tensor],
    mask: Tensor | None,
    is_causal: bool,
    is_lower_right: bool,
    scale: float | None,
) -> Tensor:
    if mask is not None and mask.dtype == torch.uint8:
        mask = mask != 0
    options = (
        bool(is_causal),
        is_lower_right,
        None if scale is None else constant(scale),
    )
    out: Tensor = operators.attention(TORCH, for_product(*qkv), mask, *options)
    return out
