"""Post-ops: elementwise steps that an operator's kernel applies before it stores its result."""

from numbers import Real
from typing import Any

from .._types import AnyArray
from ._run import Step, step, type_name

__all__ = [
    "Step",
    "add",
    "dequantize",
    "exp",
    "gelu",
    "gelu_tanh",
    "leaky_relu",
    "linear",
    "mul",
    "quantize",
    "relu",
    "sigmoid",
    "sqrt",
    "sub",
    "swish",
    "tanh",
]

exp, sqrt, tanh, sigmoid, relu, gelu, gelu_tanh = (
    step(name, {})
    for name in ("exp", "sqrt", "tanh", "sigmoid", "relu", "gelu", "gelu_tanh")
)


def leaky_relu(slope: float) -> Step:
    """x where that is positive, and otherwise slope·x."""
    return step("leaky_relu", {}, slope=slope)


def linear(alpha: float, beta: float) -> Step:
    """α·x + β."""
    return step("linear", {}, alpha=alpha, beta=beta)


def swish(alpha: float = 1) -> Step:
    """x·sigmoid(α·x)."""
    return step("swish", {}, alpha=alpha)


def add(other: AnyArray) -> Step:
    """x + other, which broadcasts to the result."""
    return step("add", {"other": other})


def sub(other: AnyArray) -> Step:
    """x − other."""
    return step("sub", {"other": other})


def mul(other: AnyArray) -> Step:
    """x·other."""
    return step("mul", {"other": other})


def _scaled(name: str, scale: AnyArray, **options: Any) -> Step:
    if isinstance(scale, Real):
        return step(name, {}, scale=scale, **options)
    return step(name, {"scale": scale}, **options)


def quantize(dtype: Any, scale: AnyArray, zero_point: int = 0) -> Step:
    """x / scale + zero point, rounded and clamped to int8 or uint8. The scale may be an array."""
    return _scaled("quantize", scale, dtype=type_name(dtype), zero_point=zero_point)


def dequantize(scale: AnyArray, zero_point: int = 0) -> Step:
    """(x − zero point)·scale. The scale may be an array."""
    return _scaled("dequantize", scale, zero_point=zero_point)
