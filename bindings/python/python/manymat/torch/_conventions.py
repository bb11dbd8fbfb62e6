"""What PyTorch's own functions do around their kernels: keywords, `out=`, types and autocast."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, TypeVar, cast

import torch
from torch import Tensor

from ._operator import CHECKS

_Function = TypeVar("_Function", bound=Callable[..., Any])
_HALVES = torch.float16, torch.bfloat16
_FIELDS = torch.float32, torch.float64, torch.complex64, torch.complex128


def like_pytorch(**aliases: str) -> Callable[[_Function], _Function]:
    """Adds `out=` and other names for parameters. Dynamo records the function as one call."""

    def decorate(function: _Function) -> _Function:
        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if not kwargs:
                return function(*args)
            out = kwargs.pop("out", None)
            named = {aliases.get(name, name): it for name, it in kwargs.items()}
            if len(named) < len(kwargs):
                raise TypeError(f"two of {list(kwargs)} are names for one parameter")
            if out is None:
                return function(*args, **named)
            with torch._C._DisableAutocast():
                return _written(function(*args, **named), out)

        recorded = torch.compiler.allow_in_graph(call)

        # Dynamo always traces into the function that `torch.compile` itself was given.
        def entry(*args: Any, **kwargs: Any) -> Any:
            return recorded(*args, **kwargs)

        # Dynamo limits the compilations of each code object, so no two functions share one.
        entry.__code__ = entry.__code__.replace(co_name=function.__name__)
        return cast(_Function, wraps(function)(entry))

    return decorate


def _written(result: Any, out: Any) -> Any:
    if isinstance(result, Tensor):
        return _written((result,), (out,))[0]
    pairs = list(zip(result, out, strict=True))
    for value, target in pairs:
        if value.requires_grad:
            raise RuntimeError("a call with `out` has no gradient, but one is required")
        if not torch.can_cast(value.dtype, target.dtype):
            raise TypeError(f"`out` is {target.dtype}, but the result is {value.dtype}")
    return type(result)([to.resize_(it.shape).copy_(it) for it, to in pairs])


def autocast(tensors: tuple[Tensor, ...], to: Literal["half", "single"]) -> Any:
    """Under autocast, products run in its half type, and solvers in single precision."""
    if not torch._C._is_any_autocast_enabled():
        return tensors
    device = tensors[0].device.type
    if not torch._C._is_autocast_available(device) or not torch.is_autocast_enabled(
        device
    ):
        return tensors
    dtype = torch.get_autocast_dtype(device) if to == "half" else torch.float32
    eligible = *_HALVES, torch.float32
    return tuple(it.to(dtype) if it.dtype in eligible else it for it in tensors)


def floats(*tensors: Tensor) -> Any:
    """Checks that the tensors have one floating-point type, since nothing is promoted."""
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"an argument is a {type(tensor).__name__}, not a tensor")
        dtype = tensor.dtype
        if dtype != tensors[0].dtype or not (dtype in _FIELDS or dtype in _HALVES):
            found = " and ".join(str(it.dtype) for it in tensors)
            raise TypeError(f"the inputs are {found}, but must have one float type")
    return tensors


def for_product(*tensors: Tensor) -> Any:
    return floats(*autocast(tensors, "half"))


def for_solver(*tensors: Tensor) -> Any:
    tensors = floats(*autocast(tensors, "single"))
    if tensors[0].dtype in _HALVES:
        raise TypeError(
            f"solvers do not support {tensors[0].dtype}: convert to float32"
        )
    if tensors[0].dim() < 2:
        shape = tuple(tensors[0].shape)
        raise ValueError(f"the matrix has shape {shape}, but needs at least two axes")
    return tensors


def constant(option: float | Tensor) -> float:
    """A number that becomes part of the operation, and so has no derivative."""
    if isinstance(option, Tensor) and (
        CHECKS.is_differentiated([option]) or CHECKS.has_tangent([option])
    ):
        raise NotImplementedError("a scalar option has no derivative: detach it")
    return float(option)
