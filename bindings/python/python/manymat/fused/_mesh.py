"""Moving values between the items and arrays that they all share."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from ._value import Operand, TracedIndices, Value, asarray


class Indices:
    """Each item's indices into the first axis of a shared array of length `size`.

    They are checked once, here, and are uploaded to each device when it first uses them.
    Pass them to a program like an array. Inside it, `shared[indices]` gathers, and
    `scatter_add(indices, values)` scatters.
    """

    def __init__(self, indices: ArrayLike, size: int) -> None:
        array, size = np.asarray(indices), operator.index(size)
        if array.dtype.kind not in "iu":
            raise TypeError(
                f"`indices` has the type {array.dtype}, but must have integers"
            )
        if size < 1:
            raise ValueError(f"`size` is {size}, but must be positive")
        if array.size and not 0 <= array.min() <= array.max() < size:
            where = tuple(map(int, np.argwhere((array < 0) | (array >= size))[0]))
            raise IndexError(
                f"`indices` has {array[where]} at {where}, but `size` is {size}"
            )
        self._bytes = array.astype(np.uintp).tobytes()
        self.shape: tuple[int, ...] = array.shape
        self.size = size
        self._native = _native.Indices(self._bytes, self.shape, size)

    def __reduce__(self) -> tuple[Any, ...]:
        return Indices, (
            np.frombuffer(self._bytes, np.uintp).reshape(self.shape),
            self.size,
        )

    def __repr__(self) -> str:
        return f"Indices(shape={self.shape}, size={self.size})"


@dataclass(frozen=True)
class BatchResult:
    """A sum over all items. A program can only return it, because no item has it."""

    value: Value
    indices: TracedIndices | None


def scatter_add(indices: TracedIndices, values: Operand) -> BatchResult:
    """Returns one array for the whole batch, whose row i is the sum of all `values` with index i.

    The values have the shape of the indices, and may have one more axis. They are added
    in the order of the items, so the result is reproducible.
    """
    if not isinstance(indices, TracedIndices):
        raise TypeError(
            "`indices` must be an argument of the program that is fused.Indices"
        )
    return BatchResult(asarray(values), indices)


def batch_sum(value: Operand) -> BatchResult:
    """Returns the sum of `value` over all items, in a fixed order."""
    return BatchResult(asarray(value), None)
