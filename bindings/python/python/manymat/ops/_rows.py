"""Reductions, the softmax and norms along an axis, and their gradients."""

from typing import Literal, Unpack

from .._types import AnyArray
from ._run import Out, Results, run, run_all, step


def reduce(
    x: AnyArray,
    axis: int,
    reduction: Literal["sum", "prod", "min", "max"],
    **results: Unpack[Results],
) -> AnyArray:
    """Reduces x along `axis`. A NaN takes precedence over any number."""
    return run(step("reduce", {"x": x}, axis=axis, reduction=reduction), **results)


def argmax(x: AnyArray, axis: int = -1, **results: Unpack[Out]) -> AnyArray:
    """Returns the index of the first NaN along `axis`, or else of the first maximum."""
    return run(step("argmax", {"x": x}, axis=axis), **results)


def softmax(
    x: AnyArray,
    axis: int = -1,
    *,
    scale: float = 1,
    mask: AnyArray = None,
    **results: Unpack[Results],
) -> AnyArray:
    """Returns eˣ divided by its sum along `axis`. A row that is all −∞ gives zeros.

    x is first multiplied by `scale`. A floating-point `mask` is then added, and a bool
    mask excludes the elements where it is false.
    """
    return run(
        step("softmax", {"x": x, "mask": mask}, axis=axis, scale=scale), **results
    )


def log_softmax(
    x: AnyArray,
    axis: int = -1,
    *,
    scale: float = 1,
    mask: AnyArray = None,
    **results: Unpack[Results],
) -> AnyArray:
    """Returns the logarithm of `softmax`, and stays accurate where the softmax underflows."""
    return run(
        step("log_softmax", {"x": x, "mask": mask}, axis=axis, scale=scale), **results
    )


def softmax_backward(
    y: AnyArray,
    dy: AnyArray,
    axis: int = -1,
    *,
    scale: float = 1,
    **results: Unpack[Out],
) -> AnyArray:
    """Returns the gradient of x, given the result y of `softmax` and its gradient."""
    return run(
        step("softmax_backward", {"y": y, "dy": dy}, axis=axis, scale=scale), **results
    )


def log_softmax_backward(
    y: AnyArray,
    dy: AnyArray,
    axis: int = -1,
    *,
    scale: float = 1,
    **results: Unpack[Out],
) -> AnyArray:
    """Returns the gradient of x, given the result y of `log_softmax` and its gradient."""
    return run(
        step("log_softmax_backward", {"y": y, "dy": dy}, axis=axis, scale=scale),
        **results,
    )


def layer_norm(
    x: AnyArray,
    weight: AnyArray = None,
    bias: AnyArray = None,
    eps: float = 1e-5,
    *,
    axis: int = -1,
    residual: AnyArray = None,
    mean: AnyArray = None,
    variance: AnyArray = None,
    **results: Unpack[Results],
) -> AnyArray:
    """Returns (x − mean) / √(variance + eps)·weight + bias, normalising along `axis`.

    A `residual` is added to x first. `mean` and `variance` are computed, unless you pass both.
    """
    arrays = {"x": x, "weight": weight, "bias": bias, "residual": residual}
    arrays |= {"mean": mean, "variance": variance}
    return run(step("layer_norm", arrays, axis=axis, eps=eps), **results)


def rms_norm(
    x: AnyArray,
    weight: AnyArray = None,
    bias: AnyArray = None,
    eps: float = 1e-5,
    *,
    axis: int = -1,
    residual: AnyArray = None,
    **results: Unpack[Results],
) -> AnyArray:
    """Returns x / √(mean of x² + eps)·weight + bias, normalising along `axis`."""
    arrays = {"x": x, "weight": weight, "bias": bias, "residual": residual}
    return run(step("rms_norm", arrays, axis=axis, eps=eps), **results)


def group_norm(
    x: AnyArray,
    groups: int,
    weight: AnyArray = None,
    bias: AnyArray = None,
    eps: float = 1e-5,
    *,
    axis: int = 1,
    residual: AnyArray = None,
    **results: Unpack[Results],
) -> AnyArray:
    """Returns a layer norm over each group of channels in each sample. `axis` has the channels."""
    arrays = {"x": x, "weight": weight, "bias": bias, "residual": residual}
    return run(step("group_norm", arrays, axis=axis, eps=eps, groups=groups), **results)


def layer_norm_backward(
    x: AnyArray,
    dy: AnyArray,
    weight: AnyArray = None,
    eps: float = 1e-5,
    *,
    axis: int = -1,
) -> list[AnyArray]:
    """Returns the gradients of x, the weight and the bias, given that of `layer_norm`'s result."""
    arrays = {"x": x, "dy": dy, "weight": weight}
    return run_all(step("layer_norm", arrays, axis=axis, eps=eps), 3)


def rms_norm_backward(
    x: AnyArray,
    dy: AnyArray,
    weight: AnyArray = None,
    eps: float = 1e-5,
    *,
    axis: int = -1,
) -> list[AnyArray]:
    """Like `layer_norm_backward`, for `rms_norm`."""
    arrays = {"x": x, "dy": dy, "weight": weight}
    return run_all(step("rms_norm", arrays, axis=axis, eps=eps), 3)
