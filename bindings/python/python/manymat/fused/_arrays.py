"""The functions that make, rearrange, join and reduce arrays, with NumPy's names."""

from __future__ import annotations

import builtins
from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ._value import Axes, Operand, Shape, Value, apply, asarray, lengths

array = asarray


def full(shape: Shape, fill_value: Operand) -> Value:
    """Returns an array whose elements are all `fill_value`."""
    return broadcast_to(fill_value, shape)


def zeros(shape: Shape) -> Value:
    """Returns an array of zeros."""
    return full(shape, 0)


def ones(shape: Shape) -> Value:
    """Returns an array of ones."""
    return full(shape, 1)


def zeros_like(x: Operand) -> Value:
    """Returns zeros in the shape of `x`."""
    return zeros(asarray(x).shape)


def ones_like(x: Operand) -> Value:
    """Returns ones in the shape of `x`."""
    return ones(asarray(x).shape)


def eye(n: int) -> Value:
    """Returns the n×n identity matrix."""
    return apply("eye", integers=[n])


def arange(*bounds: float) -> Value:
    """Returns `numpy.arange(*bounds)` as a constant."""
    return asarray(np.arange(*bounds))


def reshape(x: Operand, /, shape: Shape) -> Value:
    """Returns the same elements with another shape, in row-major order."""
    return asarray(x).reshape(shape)


def ravel(x: Operand, /) -> Value:
    """Returns the elements as a vector, in row-major order."""
    return asarray(x).ravel()


def broadcast_to(x: Operand, /, shape: Shape) -> Value:
    """Returns `x` repeated along its axes of length one, and along new leading axes."""
    return apply("broadcast_to", x, integers=lengths(shape))


def transpose(x: Operand, /, axes: Sequence[int] | None = None) -> Value:
    """Returns `x` with its axes in this order, or else reversed."""
    return asarray(x).transpose(axes)


def matrix_transpose(x: Operand, /) -> Value:
    """Returns `x` with its last two axes swapped."""
    return asarray(x).mT


def swapaxes(x: Operand, /, axis1: int, axis2: int) -> Value:
    """Returns `x` with two of its axes swapped."""
    order = list(range(asarray(x).ndim))
    first, second = (normalize_axis_index(axis, len(order)) for axis in (axis1, axis2))
    order[first], order[second] = second, first
    return transpose(x, order)


def expand_dims(x: Operand, /, axis: int) -> Value:
    """Returns `x` with a new axis of length one."""
    shape = list(asarray(x).shape)
    shape.insert(normalize_axis_index(axis, len(shape) + 1), 1)
    return reshape(x, shape)


def stack(arrays: Sequence[Operand], axis: int = 0) -> Value:
    """Returns arrays of one shape side by side, along a new `axis`."""
    return apply("stack", *arrays, integers=[axis])


def concatenate(arrays: Sequence[Operand], axis: int = 0) -> Value:
    """Returns the arrays one after another, along an `axis` that they have."""
    return apply("concatenate", *arrays, integers=[axis])


def block(rows: Sequence[Sequence[Operand]]) -> Value:
    """Returns the block matrix whose blocks are given as a list of rows, as in [[A, B], [C, D]]."""
    lists = list, tuple
    for row in rows:
        if not isinstance(row, lists) or builtins.any(
            isinstance(it, lists) for it in row
        ):
            raise TypeError(
                "`block` takes a list of lists of matrices, such as [[a, b]]"
            )
    return concatenate([concatenate(row, -1) for row in rows], -2)


def diagonal(x: Operand, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    """Returns a diagonal of the matrices along two axes, as the last axis of the result."""
    ndim = asarray(x).ndim
    last = normalize_axis_tuple((axis1, axis2), ndim)
    order = [axis for axis in range(ndim) if axis not in last] + list(last)
    return apply("diagonal", transpose(x, order), integers=[offset])


def trace(x: Operand, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    """Returns the sum of that diagonal."""
    return diagonal(x, offset, axis1, axis2).sum(-1)


def diag(x: Operand, /, k: int = 0) -> Value:
    """Returns the matrix with a vector on diagonal `k`, or that diagonal of a matrix."""
    if (ndim := asarray(x).ndim) not in (1, 2):
        raise ValueError(f"`x` has {ndim} axes, but must be a vector or a matrix")
    return diagonal(x, k) if ndim == 2 else apply("diag", x, integers=[k])


def tril(x: Operand, /, k: int = 0) -> Value:
    """Returns the matrices with zeros above diagonal `k`."""
    return apply("tril", x, integers=[k])


def triu(x: Operand, /, k: int = 0) -> Value:
    """Returns the matrices with zeros below diagonal `k`."""
    return apply("triu", x, integers=[k])


def sum(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """Returns the sum along `axis`, or of all elements."""
    return asarray(x).sum(axis, keepdims=keepdims)


def mean(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """Returns the mean along `axis`, or of all elements."""
    return asarray(x).mean(axis, keepdims=keepdims)


def min(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """Returns the least real part along `axis`, or of all elements."""
    return asarray(x).min(axis, keepdims=keepdims)


def max(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """Returns the greatest real part along `axis`, or of all elements."""
    return asarray(x).max(axis, keepdims=keepdims)


def any(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """Returns whether any element along `axis` is not zero."""
    return asarray(x).any(axis, keepdims=keepdims)


def all(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Value:
    """Returns whether no element along `axis` is zero."""
    return asarray(x).all(axis, keepdims=keepdims)
