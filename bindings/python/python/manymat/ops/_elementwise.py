"""Elementwise operators. Both inputs of each have one type, which may be an integer type."""

from typing import Any, Literal, Unpack

import numpy as np

from .._types import AnyArray
from ._run import Results, run, step, type_name


def eltwise(x: AnyArray, **results: Unpack[Results]) -> AnyArray:
    """Applies only the post-ops. Without any, it is a cast or a copy."""
    return run(step("eltwise", {"x": x}), **results)


def eltwise_backward(x: AnyArray, dy: AnyArray, **results: Unpack[Results]) -> AnyArray:
    """Returns the gradient of x, given that of the result of the post-ops."""
    return run(step("eltwise", {"x": x, "dy": dy}), **results)


def add(
    x: AnyArray, other: AnyArray, *, alpha: float = 1, **results: Unpack[Results]
) -> AnyArray:
    """Returns x + α·other. Integers wrap around."""
    return run(step("add", {"x": x, "other": other}, alpha=alpha), **results)


def sub(
    x: AnyArray, other: AnyArray, *, alpha: float = 1, **results: Unpack[Results]
) -> AnyArray:
    """Returns x − α·other."""
    return run(step("sub", {"x": x, "other": other}, alpha=alpha), **results)


def mul(x: AnyArray, other: AnyArray, **results: Unpack[Results]) -> AnyArray:
    """Returns x·other."""
    return run(step("mul", {"x": x, "other": other}), **results)


def div(x: AnyArray, other: AnyArray, **results: Unpack[Results]) -> AnyArray:
    """Returns x / other. An integer quotient is truncated, and is zero if `other` is."""
    return run(step("div", {"x": x, "other": other}), **results)


def compare(
    x: AnyArray, comparison: Literal["==", "!=", "<", "<=", ">", ">="], other: AnyArray
) -> AnyArray:
    """Returns a uint8 mask, which is one where the comparison holds."""
    return run(step("compare", {"x": x, "other": other}, comparison=comparison))


def select(
    condition: AnyArray, x: AnyArray, other: AnyArray, **results: Unpack[Results]
) -> AnyArray:
    """Returns x where the bool or uint8 `condition` is not zero, and `other` elsewhere."""
    arrays = {"condition": condition, "x": x, "other": other}
    return run(step("select", arrays), **results)


def iota(
    length: int,
    start: float = 0,
    stride: float = 1,
    *,
    dtype: Any,
    like: AnyArray = None,
) -> AnyArray:
    """Returns the values start + i·stride, as an array of the kind and the device of `like`."""
    where = {"like": np.empty(0) if like is None else like}
    options = {"length": length, "start": start, "step": stride}
    return run(step("iota", where, dtype=type_name(dtype), **options))


def dropout(
    x: AnyArray, p: float, seed: int, *, stream: int = 0, **results: Unpack[Results]
) -> AnyArray:
    """Zeroes each element with probability p, and divides the others by 1 − p.

    The mask depends only on `seed` and `stream`, so it is the same on every device.
    """
    return run(step("dropout", {"x": x}, p=p, seed=seed, stream=stream), **results)


def dropout_with_mask(
    x: AnyArray, mask: AnyArray, scale: float, **results: Unpack[Results]
) -> AnyArray:
    """Returns zero where `mask` is positive, and x·scale elsewhere."""
    return run(
        step("dropout_with_mask", {"x": x, "mask": mask}, scale=scale), **results
    )
