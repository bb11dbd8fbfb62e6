"""Batched BLAS, LAPACK and the operators of neural networks, on CUDA and OpenCL.

Functions take the arrays of NumPy, PyTorch, CuPy and JAX, or a resident `Array`, and
return the same kind. `manymat.torch` has to be imported by name.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

# The extension uses `_discovery`. Importing it later could race with a fork.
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
    """A device that `devices` found. `MANYMAT_DEVICE` and `asarray` take its `id`."""

    id: str
    name: str
    kind: Literal["gpu", "cpu", "accelerator"]
    memory: int | None
    """In bytes, unless it is the host."""
    has_float64: bool


def devices() -> list[Device]:
    """The usable devices, best first. The last is always `host`."""
    return [
        Device(id=id, name=name, kind=kind, memory=memory, has_float64=has_float64)
        for id, name, kind, memory, has_float64 in _native.devices()
    ]


def asarray(
    values: ArrayLike, dtype: DTypeLike | None = None, *, device: str | None = None
) -> Array:
    """A copy of `values` that stays on `device`, or on the default one.

    It has the type that `numpy.asarray` would give, also for integers and bools.
    """
    array = np.require(to_numpy(values, dtype), requirements=["C", "A"])
    return _native.asarray(array, device)


def trim() -> int:
    """Frees the device memory that manymat keeps for reuse, and returns its size in bytes.

    It waits for any work that still uses that memory. Arrays are not affected.
    """
    return _native.trim()
