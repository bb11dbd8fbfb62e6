"""Reading and writing parts of an array."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import ops
from .._libraries import to_numpy
from .._native import Array
from .conversions import beside
from .views import Axis, as_bool, axes_of, view_of


def _is_basic(index: object) -> bool:
    is_whole = isinstance(index, (int, np.integer)) and not isinstance(index, bool)
    return is_whole or index is None or index is Ellipsis or isinstance(index, slice)


def _sliced(array: Array, index: tuple[Any, ...]) -> Array:
    # NumPy checks the index, on an array that takes no memory.
    np.broadcast_to(False, array.shape)[index]
    named = sum(it is not None and it is not Ellipsis for it in index)
    remaining, skipped = iter(axes_of(array)), 0
    kept: list[Axis] = []
    for part in index:
        if part is None:
            kept.append((1, 0))
        elif part is Ellipsis:
            kept += [next(remaining) for _ in range(array.ndim - named)]
        else:
            length, stride = next(remaining)
            taken = range(length)[part]
            if isinstance(taken, range):
                kept.append((len(taken), taken.step * stride if len(taken) > 1 else 1))
            skipped += (taken.start if isinstance(taken, range) else taken) * stride
    return view_of(array, [*kept, *remaining], skipped)


def _gathered(array: Array, axis: int, rows: Any) -> Array:
    rows = rows if isinstance(rows, Array) else to_numpy(rows)
    if rows.size and rows.dtype.kind not in "iu":
        raise IndexError(f"indices must be integers, not {rows.dtype}")
    rows = beside(array, rows, np.dtype(np.int64))
    rows = ops.select(rows < 0, rows + array.shape[axis], rows)
    taken: Array = ops.gather(array, axis, rows)
    return as_bool(taken) if array.dtype.kind == "b" else taken


def _broadcast(array: Array, shape: tuple[int, ...]) -> Array:
    """As in an assignment, leading axes of length one may be dropped."""
    padded = [(1, 0)] * len(shape) + axes_of(array)
    extra, own = padded[: array.ndim], padded[array.ndim :]
    pairs = list(zip(own, shape, strict=True))
    if any(length != 1 for length, _ in extra) or any(
        it[0] not in (1, n) for it, n in pairs
    ):
        raise ValueError(
            f"a value of shape {array.shape} does not broadcast to {shape}"
        )
    return view_of(
        array, ((n, stride if length == n else 0) for (length, stride), n in pairs)
    )


class Indexing:
    def __getitem__(self: Any, index: Any) -> Array:
        """Integers and slices give a view. One list or array of integers gives a copy."""
        parts = index if isinstance(index, tuple) else (index,)
        at = next((nth for nth, it in enumerate(parts) if not _is_basic(it)), None)
        if at is None:
            return _sliced(self, parts)
        others = *parts[:at], slice(None), *parts[at + 1 :]
        if not all(isinstance(it, slice) for it in others):
            raise IndexError("an array of indices can be combined only with slices")
        return _gathered(_sliced(self, others), at, parts[at])

    def __setitem__(self: Any, index: Any, value: Any) -> None:
        parts = index if isinstance(index, tuple) else (index,)
        if not all(map(_is_basic, parts)):
            raise IndexError("an Array can be assigned only at integers and slices")
        target = _sliced(self, parts)
        target._assign(_broadcast(beside(self, value, self.dtype), target.shape))

    def __len__(self: Any) -> int:
        if not self.shape:
            raise TypeError("an array without axes has no length")
        return int(self.shape[0])

    def __iter__(self: Any) -> Iterator[Array]:
        return (self[nth] for nth in range(len(self)))
