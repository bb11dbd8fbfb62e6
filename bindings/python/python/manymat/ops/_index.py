"""Gathers and scatters, with int32 or int64 indices that are not negative.

Indices on a device cannot be checked before the launch. By default a call therefore waits
for its kernel, and raises `IndexError` if one was out of range. With `check=False` it does
not wait, and such an index reads zero or adds nothing. A checked call with `out` runs
twice, so that an error changes nothing.
"""

from typing import Unpack

from .._native import SortedIndices
from .._types import AnyArray
from ._run import Results, run_flagged, step

_FAULT = "an element of `indices` is negative or too large"


def gather(
    x: AnyArray,
    axis: int,
    indices: AnyArray,
    *,
    batch_axes: int = 0,
    check: bool = True,
    **results: Unpack[Results],
) -> AnyArray:
    """Returns `out[o, j, i] = x[o, indices[j], i]`, in which the indices' axes replace `axis`.

    The first `batch_axes` axes of the indices are those of x, so each item has its own.
    """
    first = step(
        "gather", {"x": x, "indices": indices}, axis=axis, batch_axes=batch_axes
    )
    return run_flagged(first, _FAULT if check else None, **results)


def scatter_add(
    x: AnyArray,
    axis: int,
    indices: AnyArray | SortedIndices,
    size: int | None = None,
    *,
    batch_axes: int = 0,
    check: bool = True,
    out: AnyArray = None,
) -> AnyArray:
    """Computes `out[o, indices[j], i] += x[o, j, i]`, in the order of j.

    `out` starts as zeros unless it is given, and its `axis` has length `size`.
    `SortedIndices` have their own `size` and `batch_axes`, and save the sort.
    """
    if isinstance(indices, SortedIndices):
        first = step("scatter_add", {"x": x}, axis=axis, indices=indices)
    else:
        size = out.shape[axis] if size is None and out is not None else size
        arrays = {"x": x, "indices": indices}
        first = step("scatter_add", arrays, axis=axis, size=size, batch_axes=batch_axes)
    return run_flagged(first, _FAULT if check else None, out=out)
