"""Batched BLAS, LAPACK and neural-network operators, on GPUs and CPUs.

The functions in `blas`, `linalg`, `ops` and `fused` accept NumPy, PyTorch, CuPy and JAX
arrays, as well as manymat's own `Array`, and return the same kind of array. For
operators with gradients, import `manymat.torch`, which is not imported automatically.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

# The extension uses `_discovery`. It is imported now, because importing it on first use
# could race with a fork in another thread.
from . import _discovery as _discovery
from . import _native, blas, fused, linalg, ops
from ._libraries import to_numpy
from ._native import Array

__all__ = [
    "Array",
    "Device",
    "asarray",
    "blas",
    "devices",
    "fused",
    "linalg",
    "ops",
    "trim",
]
__version__ = _native.VERSION


@dataclass(frozen=True, kw_only=True)
class Device:
    """A device that `devices` found. Pass its `id` to `asarray`, or set `MANYMAT_DEVICE` to it."""

    id: str
    name: str
    kind: Literal["gpu", "cpu", "accelerator"]
    memory: int | None
    """The size of its memory in bytes, or None for the host device."""
    has_float64: bool


def devices() -> list[Device]:
    """Returns the usable devices, best first. `host` comes after the GPUs."""
    return [
        Device(id=id, name=name, kind=kind, memory=memory, has_float64=has_float64)
        for id, name, kind, memory, has_float64 in _native.devices()
    ]


def asarray(
    values: ArrayLike, dtype: DTypeLike | None = None, *, device: str | None = None
) -> Array:
    """Copies `values` to an `Array`, which stays on its device between calls.

    `device` is a selector such as "cuda:1" or "opencl:gpu", or None for the default
    device. The array has the type that `numpy.asarray` would choose, even if that is an
    integer type or bool.
    """
    array = np.require(to_numpy(values, dtype), requirements=["C", "A"])
    return _native.asarray(array, device)


def trim() -> int:
    """Frees the device memory that manymat keeps for reuse, and returns its size in bytes.

    It waits for any work that still uses that memory. Arrays are not affected.
    """
    return _native.trim()
