"""Batched BLAS, LAPACK and neural-network operators, on GPUs and CPUs.

The functions in `blas`, `linalg`, `ops` and `fused` accept NumPy, PyTorch, CuPy and JAX
arrays, as well as manymat's own `Array`, and return the same kind of array. For
derivatives and compilation, import `manymat.torch` or `manymat.jax`, which are not
imported automatically.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

# The extension uses `_discovery`. It is imported now, because importing it on first use
# could race with a fork in another thread.
from . import _discovery as _discovery
from . import _native, blas, fused, linalg, ops, ragged
from ._array import asarray
from ._native import Array

__all__ = [
    "Array",
    "Device",
    "Tuned",
    "asarray",
    "blas",
    "devices",
    "explain",
    "fused",
    "linalg",
    "ops",
    "precompile",
    "ragged",
    "set_precision",
    "set_specialization",
    "synchronize",
    "trim",
    "tune",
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


def precompile(calls: Iterable[Callable[[], object]]) -> None:
    """Compiles the kernels that `calls` need, in parallel, so that they later start at once.

    Each of `calls` is a function without arguments, such as `partial(linalg.inv, a)`. It
    is called once, and what it asks of manymat is checked but not computed. Its arrays
    must have the types, shapes and strides of the real ones, but may hold anything.
    """

    def program() -> None:
        for call in calls:
            call()

    _native.precompile(program)


def explain(call: Callable[[], object]) -> str:
    """Describes how `call` would run, with a paragraph for each routine that it uses.

    `call` is a function without arguments, and is compiled as in `precompile`.
    """
    return "\n\n".join(_native.explain(call))


@dataclass(frozen=True)
class Tuned:
    """The implementation that `tune` has chosen for one problem."""

    winner: str
    seconds: float
    default_seconds: float | None
    """The time of the default, unless that failed."""


def tune(call: Callable[[], object]) -> list[Tuned]:
    """Runs `call` once, and then times the implementations of each problem that it met.

    The fastest are saved in the device's tuning file, for this and all later programs.
    """
    return [Tuned(*report) for report in _native.tune(call)]


def set_precision(precision: Literal["full", "tf32"]) -> None:
    """Sets whether float32 products may round their inputs to tf32, in the whole process."""
    _native.set_precision(precision)


def synchronize() -> None:
    """Waits for all work on `Array`s. Work on another library's arrays is on its streams."""
    _native.synchronize()


def set_specialization(rule: Literal["by_size", "always", "never"]) -> None:
    """Sets when a call compiles a kernel for its exact sizes, in the whole process.

    By default, short calls share kernels with similar ones. "always" suits a program
    that repeats a few short calls many thousands of times. "never" uses only the generic
    kernels, which are slow. The rule can change the last bits of a result.
    """
    _native.set_specialization(rule)


def trim() -> int:
    """Frees the device memory that manymat keeps for reuse, and returns its size in bytes.

    It waits for any work that still uses that memory. Arrays are not affected.
    """
    return _native.trim()
