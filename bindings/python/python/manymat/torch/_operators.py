"""Neural-network operators. Each takes PyTorch's arguments, or the main ones of `manymat.ops`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._autodiff import attention, layers, operators
from .._autodiff.layers import ActivationName, Pairing
from .._autodiff.operators import Norm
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
    """Like `torch.softmax`, but along the last axis by default."""
    return _softmax(x, axis, dtype, is_log=False)


@like_pytorch(input="x", dim="axis")
def log_softmax(x: Tensor, axis: int = -1, dtype: torch.dtype | None = None) -> Tensor:
    """Like `torch.log_softmax`, but along the last axis by default."""
    return _softmax(x, axis, dtype, is_log=True)


@like_pytorch(input="x")
def layer_norm(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Takes `(x, weight, bias, eps)`, or PyTorch's `(input, normalized_shape, weight, bias, eps)`."""
    if args and isinstance(args[0], (int, Sequence)):
        return _norm(False, x, *args[1:], normalized_shape=args[0], **kwargs)
    return _norm(False, x, *args, **kwargs)


@like_pytorch(input="x")
def rms_norm(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Takes `(x, weight, bias, eps)`, or PyTorch's `(input, normalized_shape, weight, eps)`."""
    if "normalized_shape" in kwargs or args and isinstance(args[0], (int, Sequence)):
        return _pytorch_rms_norm(x, *args, **kwargs)
    return _norm(True, x, *args, **kwargs)


def _pytorch_rms_norm(
    x: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    computed_in = torch.promote_types(floats(x)[0].dtype, torch.float32)
    eps = torch.finfo(computed_in).eps if eps is None else eps
    return _norm(True, x, weight, None, eps, normalized_shape=normalized_shape)


def _norm(
    is_rms: bool,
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
    operation = Norm(is_rms, constant(eps), weight is not None, bias is not None)
    rows = (it.flatten(-len(last)) for it in (_for_rows(x), *parameters))
    (y,) = TORCH.apply(operation, *rows)
    return y if len(last) == 1 else y.reshape(x.shape)


@like_pytorch(input="x")
def linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    activation: ActivationName | None = None,
) -> Tensor:
    """Like `torch.nn.functional.linear`, followed by an activation if one is named."""
    x, *parameters = for_product(x, weight, *([] if bias is None else [bias]))
    y: Tensor = layers.linear(TORCH, x, parameters, activation)
    return y


@like_pytorch()
def rope(
    x: Tensor, pairing: Pairing, theta: float, *, positions: Tensor | None = None
) -> Tensor:
    """Like `manymat.ops.rope`. The positions broadcast to all axes of x but the last."""
    if positions is None:
        positions = torch.arange(x.shape[-2:][0], device=x.device)
    y: Tensor = layers.rope(TORCH, floats(x)[0], pairing, constant(theta), positions)
    return y


@like_pytorch()
def embedding(input: Tensor, weight: Tensor, *, check: bool = True) -> Tensor:
    """Like `torch.nn.functional.embedding`. `check` is as for `manymat.ops.gather`."""
    rows: Tensor = layers.embedding(TORCH, input, floats(weight)[0], bool(check))
    return rows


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
    window: tuple[int, int] | None = None,
    soft_cap: float | None = None,
    offsets: tuple[Tensor, Tensor] | None = None,
    check: bool = True,
    query: Tensor | None = None,
    key: Tensor | None = None,
    value: Tensor | None = None,
) -> Tensor:
    """Like `torch.nn.functional.scaled_dot_product_attention`. Query heads can always share key heads.

    `window`, `soft_cap`, `offsets` and `check` are as for `manymat.ops.mha_dense`.
    """
    qkv = [it for it in (q, query, k, key, v, value) if it is not None]
    if (q is None) == (query is None) or (k is None) == (key is None) or len(qkv) != 3:
        raise TypeError("Q, K and V must each be given once")
    masking = resolve_mask(qkv[0], qkv[1], attn_mask, is_causal)
    return _attention(qkv, *masking, dropout_p, scale, window, soft_cap, offsets, check)


@like_pytorch()
def _attention(
    qkv: list[Tensor],
    mask: Tensor | None,
    is_causal: bool,
    is_lower_right: bool,
    dropout_p: float,
    scale: float | None,
    window: tuple[int, int] | None,
    soft_cap: float | None,
    offsets: tuple[Tensor, Tensor] | None,
    check: bool,
) -> Tensor:
    if mask is not None and mask.dtype == torch.uint8:
        mask = mask != 0
    corner: attention.Corner = "bottom_right" if is_lower_right else "top_left"
    scale, soft_cap = (None if it is None else constant(it) for it in (scale, soft_cap))
    options = attention.Options(
        mask,
        corner if is_causal else None,
        scale,
        window,
        soft_cap,
        offsets,
        bool(check),
        constant(dropout_p),
        lambda shape: torch.randint(1 << 62, shape, device=qkv[0].device),
    )
    out: Tensor = attention.attention(TORCH, for_product(*qkv), options)
    return out
