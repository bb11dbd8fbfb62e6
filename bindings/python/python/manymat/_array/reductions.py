"""Sums and extremes of an array."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import ops
from .._array_api import sums
from .._native import Array

_Axes = int | Sequence[int] | None


def _reduced(
    array: Array, axis: _Axes, reduction: Literal["sum", "min", "max"]
) -> Array:
    axes = range(array.ndim) if axis is None else normalize_axis_tuple(axis, array.ndim)
    kept = [nth for nth in range(array.ndim) if nth not in axes]
    count = math.prod(array.shape[nth] for nth in axes)
    rows = array.transpose([*kept, *axes]).reshape(
        [*(array.shape[nth] for nth in kept), count]
    )
    kind, is_sum = array.dtype.kind, reduction == "sum"
    if kind not in "biu":
        result: Array = (
            sums(rows) if kind == "c" and is_sum else ops.reduce(rows, -1, reduction)
        )
        return result
    # The kernel takes only floating-point numbers, so the result must be exact in float64.
    bits = (
        1 if kind == "b" else 8 * array.dtype.itemsize
    ) + is_sum * count.bit_length()
    if bits > np.finfo(np.float64).nmant:
        raise TypeError(
            f"`{reduction}` of this {array.dtype} array may be inexact: use `astype`"
        )
    exact: Array = ops.reduce(rows.astype(np.float64), -1, reduction)
    return exact.astype(
        ("uint64" if kind == "u" else "int64") if is_sum else array.dtype
    )


def _has_any(mask: Array, axis: _Axes) -> Array:
    return _reduced(mask.astype(np.float32), axis, "sum").astype(bool)


class Reductions:
    def sum(self: Any, axis: _Axes = None) -> Array:
        """Returns the sum along `axis`, or of all elements."""
        return _reduced(self, axis, "sum")

    def min(self: Any, axis: _Axes = None) -> Array:
        """Returns the least element along `axis`, or of all."""
        return _reduced(self, axis, "min")

    def max(self: Any, axis: _Axes = None) -> Array:
        """Returns the greatest element along `axis`, or of all."""
        return _reduced(self, axis, "max")

    def any(self: Any, axis: _Axes = None) -> Array:
        """Returns whether any element along `axis` is not zero."""
        return _has_any(self != 0, axis)

    def all(self: Any, axis: _Axes = None) -> Array:
        """Returns whether no element along `axis` is zero."""
        return ~_has_any(self == 0, axis)
