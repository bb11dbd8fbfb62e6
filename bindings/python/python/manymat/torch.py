"""PyTorch operators with gradients, registered as custom ops that `torch.compile` can trace."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.library import custom_op

from . import _native, blas, ops
from ._masks import resolve_mask

__all__ = ["gemm", "layer_norm", "scaled_dot_product_attention", "softmax"]

_Gradients = tuple[Tensor | None, ...]


def gemm(a: Tensor, b: Tensor, *, alpha: float = 1) -> Tensor:
    """Returns α·A·B, with gradients. The inputs must have one type, and batch axes broadcast."""
    _check_floats(a=a, b=b)
    _check_derivatives(a, b, constant=alpha)
    product: Tensor = _gemm(a, b, alpha)
    return product


def softmax(x: Tensor, axis: int = -1) -> Tensor:
    """Like `manymat.ops.softmax`, with a gradient."""
    _check_floats(x=x)
    _check_derivatives(x)
    y: Tensor = _softmax(x, axis)
    return y


def layer_norm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Like `manymat.ops.layer_norm`, with gradients for x, the weight and the bias."""
    _check_floats(x=x)
    _check_derivatives(x, weight, bias, constant=eps)
    y: Tensor = _layer_norm(x, weight, bias, eps)
    return y


def scaled_dot_product_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    attn_mask: Tensor | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    """Like `manymat.ops.scaled_dot_product_attention`, with gradients for Q, K and V."""
    _check_floats(q=q, k=k, v=v)
    mask, is_causal, is_lower_right = resolve_mask(q, k, attn_mask, is_causal)
    if mask is not None and mask.requires_grad and torch.is_grad_enabled():
        raise NotImplementedError("`attn_mask` has no gradient: detach it")
    _check_derivatives(q, k, v, mask, constant=scale)
    out: Tensor = _attention(q, k, v, mask, is_causal, scale, is_lower_right)
    return out


def _check_floats(**tensors: Tensor) -> None:
    """Rejects inputs that would need promotion, because a custom op returns its inputs' type."""
    first, *others = (tensor.dtype for tensor in tensors.values())
    if not (first.is_floating_point or first.is_complex) or {*others} - {first}:
        found = ", ".join(f"`{name}` is {it.dtype}" for name, it in tensors.items())
        raise TypeError(f"{found}, but the inputs must all have one float type")


def _check_derivatives(*tensors: Tensor | None, constant: object = None) -> None:
    """Rejects derivatives that PyTorch would silently treat as zero for a custom op.

    These are all forward-mode derivatives, and the gradient of a `constant` that is
    passed as a tensor.
    """
    if isinstance(constant, Tensor):
        if constant.requires_grad and torch.is_grad_enabled():
            raise NotImplementedError("a scalar option has no gradient: detach it")
        tensors = *tensors, constant
    if forward_ad._current_level >= 0 and any(map(_may_have_tangent, tensors)):
        raise NotImplementedError(
            "manymat.torch has no forward-mode derivatives: use reverse mode"
        )


def _may_have_tangent(tensor: Tensor | None) -> bool:
    # Inside nested transforms, the tangent of an outer one cannot be seen.
    return tensor is not None and (
        torch._C._are_functorch_transforms_active()
        or forward_ad.unpack_dual(tensor).tangent is not None  # type: ignore[no-untyped-call]
    )


def _like(x: Tensor) -> Tensor:
    return x.new_empty(x.shape)


@custom_op("manymat::gemm", mutates_args=())
def _gemm(a: Tensor, b: Tensor, alpha: float) -> Tensor:
    product: Tensor = blas.gemm(a, b, alpha=alpha)
    return product


@_gemm.register_fake
def _(a: Tensor, b: Tensor, alpha: float) -> Tensor:
    batch = _broadcast(a.shape[:-2], b.shape[:-2])
    return a.new_empty((*batch, a.shape[-2], b.shape[-1]))


def _broadcast(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(torch.broadcast_shapes(*shapes))  # type: ignore[no-untyped-call]


def _save_gemm(ctx: Any, inputs: tuple[Tensor, Tensor, float], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.alpha = inputs[2]


def _gemm_gradients(ctx: Any, dc: Tensor) -> _Gradients:
    _check_derivatives(dc)
    (a, b), (of_a, of_b, _) = ctx.saved_tensors, ctx.needs_input_grad
    da = _gemm(dc, b.mH, ctx.alpha).sum_to_size(a.shape) if of_a else None
    db = _gemm(a.mH, dc, ctx.alpha).sum_to_size(b.shape) if of_b else None
    return da, db, None


@custom_op("manymat::softmax", mutates_args=())
def _softmax(x: Tensor, axis: int) -> Tensor:
    y: Tensor = ops.softmax(x, axis)
    return y


@custom_op("manymat::softmax_backward", mutates_args=())
def _softmax_backward(y: Tensor, dy: Tensor, axis: int) -> Tensor:
    dx: Tensor = _native.softmax_backward(y, dy, axis)
    return dx


def _save_softmax(ctx: Any, inputs: tuple[Tensor, int], output: Tensor) -> None:
    ctx.save_for_backward(output)
    ctx.axis = inputs[1]


def _softmax_gradients(ctx: Any, dy: Tensor) -> _Gradients:
    _check_derivatives(dy)
    return _softmax_backward(*ctx.saved_tensors, dy, ctx.axis), None


@custom_op("manymat::layer_norm", mutates_args=())
def _layer_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    y: Tensor = ops.layer_norm(x, weight, bias, eps)
    return y


@custom_op("manymat::layer_norm_backward", mutates_args=())
def _layer_norm_backward(
    x: Tensor, weight: Tensor | None, eps: float, dy: Tensor
) -> list[Tensor]:
    return _native.layer_norm_backward(x, weight, eps, dy)


@_layer_norm_backward.register_fake
def _(x: Tensor, *_: object) -> list[Tensor]:
    dtype = torch.promote_types(x.dtype, torch.float32)
    return [_like(x), *(x.new_empty(x.shape[-1], dtype=dtype) for _ in range(2))]


def _save_layer_norm(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.eps = inputs[3]


def _layer_norm_gradients(ctx: Any, dy: Tensor) -> _Gradients:
    _check_derivatives(dy)
    gradients = _layer_norm_backward(*ctx.saved_tensors, ctx.eps, dy)
    wanted = zip(gradients, ctx.needs_input_grad, strict=False)
    return *(gradient if is_wanted else None for gradient, is_wanted in wanted), None


@custom_op("manymat::attention", mutates_args=())
def _attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
    is_lower_right: bool = False,
) -> Tensor:
    out: Tensor = _native.attention((q, k, v, mask, is_causal, is_lower_right, scale))
    return out


@_attention.register_fake
def _(q: Tensor, k: Tensor, v: Tensor, *_: object) -> Tensor:
    shared = _broadcast(k.shape[:-2], v.shape[:-2])
    if shared and q.dim() > 2 and q.shape[-3] != 1:
        shared = (*shared[:-1], 1)  # Query heads may share key heads.
    return q.new_empty((*_broadcast(q.shape[:-2], shared), q.shape[-2], v.shape[-1]))


@custom_op("manymat::attention_backward", mutates_args=())
def _attention_backward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
    is_lower_right: bool,
    d_out: Tensor,
) -> list[Tensor]:
    given = q, k, v, mask, is_causal, is_lower_right, scale
    gradients = _native.attention_backward(given, d_out)
    return [d.sum_to_size(x.shape) for d, x in zip(gradients, (q, k, v), strict=True)]


def _save_attention(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.options = inputs[4:]


def _attention_gradients(ctx: Any, d_out: Tensor) -> _Gradients:
    _check_derivatives(d_out)
    gradients = _attention_backward(*ctx.saved_tensors, *ctx.options, d_out)
    return *gradients, None, None, None, None


for _op in _softmax, _softmax_backward, _layer_norm:
    _op.register_fake(lambda x, *_: _like(x))
_attention_backward.register_fake(lambda *given: [_like(x) for x in given[:3]])

_gemm.register_autograd(_gemm_gradients, setup_context=_save_gemm)
_softmax.register_autograd(_softmax_gradients, setup_context=_save_softmax)
_layer_norm.register_autograd(_layer_norm_gradients, setup_context=_save_layer_norm)
_attention.register_autograd(_attention_gradients, setup_context=_save_attention)
