"""Batches whose matrices differ in size, in float32, float64, complex64 and complex128.

The routines have the names of BLAS and LAPACK, and update their last batch in place. The
first call with new shapes plans every matrix, so create `Shapes` once and reuse them.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._libraries import to_numpy
from ._types import AnyArray, Side, Uplo

__all__ = [
    "Batch",
    "Indices",
    "Shapes",
    "gemm",
    "getrf",
    "getrs",
    "hemm",
    "her2k",
    "herk",
    "invert",
    "potrf",
    "potrs",
    "symm",
    "syr2k",
    "syrk",
    "trmm",
    "trsm",
]


class Shapes:
    """The rows and columns of each matrix. `size` is the number of all their elements."""

    def __init__(self, shapes: Iterable[Sequence[int]]) -> None:
        self.shapes = tuple(map(tuple, shapes))
        if any(len(it) != 2 or min(it) < 0 for it in self.shapes):
            raise ValueError("each shape must be two lengths that are not negative")
        self._native = _native.Shapes(self.shapes)
        self.size = sum(int(rows) * int(cols) for rows, cols in self.shapes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shapes, (self.shapes,)


@dataclass(frozen=True, eq=False)
class Batch:
    """Row-major matrices, one after another in a vector of any supported library."""

    values: AnyArray
    shapes: Shapes
    is_transposed: bool = False
    is_conjugated: bool = False

    def __post_init__(self) -> None:
        if tuple(self.values.shape) != (self.shapes.size,):
            raise ValueError(
                f"`values` has shape {tuple(self.values.shape)}, "
                f"but the matrices have {self.shapes.size} elements"
            )

    @staticmethod
    def of(matrices: Iterable[ArrayLike]) -> Batch:
        """Copies the matrices to one NumPy array. Integers are not converted to floating point."""
        arrays = list(map(to_numpy, matrices))
        values = np.concatenate(arrays, None) if arrays else np.empty(0)
        return Batch(values, Shapes(it.shape for it in arrays))

    def matrices(self) -> list[NDArray[Any]]:
        """Each matrix as a NumPy array. The values must be convertible to one."""
        values, shapes = to_numpy(self.values), self.shapes.shapes
        values = values.conj() if self.is_conjugated else values
        parts = np.split(
            values, np.cumsum([rows * cols for rows, cols in shapes], dtype=int)
        )
        found = (
            part.reshape(shape) for part, shape in zip(parts, shapes, strict=False)
        )
        return [it.T if self.is_transposed else it for it in found]

    @property
    def mT(self) -> Batch:
        """A view of the transposes."""
        return replace(self, is_transposed=not self.is_transposed)

    @property
    def mH(self) -> Batch:
        """A view of the conjugate transposes."""
        return replace(self.mT, is_conjugated=not self.is_conjugated)


class Indices:
    """A list of products for `gemm`. Each names one matrix of A, one of B and one of C.

    `counts` are the numbers of matrices in those three batches.
    """

    def __init__(
        self, counts: Sequence[int], products: Iterable[Sequence[int]]
    ) -> None:
        self._native = _native.RaggedIndices(counts, list(map(tuple, products)))


def _run(
    name: str,
    inputs: dict[str, Batch],
    outputs: dict[str, Batch],
    side: Side = "left",
    uplo: Uplo = "lower",
    alpha: complex = 1,
    beta: complex = 0,
    *,
    unit_diag: bool = False,
    trans: str = "N",
    indices: Indices | None = None,
    check: bool = True,
) -> AnyArray:
    for key, batch in (inputs | outputs).items():
        if not isinstance(batch, Batch):
            raise TypeError(f"`{key}` must be a ragged.Batch: make one with `Batch.of`")
    if any(it.is_conjugated for it in outputs.values()):
        raise ValueError("a conjugate view cannot be written")
    batches = [
        [
            (key, it.values, it.shapes._native, it.is_transposed, it.is_conjugated)
            for key, it in own
        ]
        for own in (inputs.items(), outputs.items())
    ]
    options, products = (
        (side, uplo, unit_diag, trans),
        None if indices is None else indices._native,
    )
    found = _native.ragged_routine(
        name, batches, options, (alpha, beta), products, check
    )
    return found[0] if found else None


def gemm(
    a: Batch,
    b: Batch,
    c: Batch,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    indices: Indices | None = None,
) -> None:
    """C = α·A·B + β·C. With `indices`, each C gets the sum of the products that name it."""
    _run("gemm", {"a": a, "b": b}, {"c": c}, alpha=alpha, beta=beta, indices=indices)


def symm(
    a: Batch,
    b: Batch,
    c: Batch,
    *,
    side: Side = "left",
    uplo: Uplo = "lower",
    alpha: complex = 1,
    beta: complex = 0,
) -> None:
    """Like `blas.symm`."""
    _run("symm", {"a": a, "b": b}, {"c": c}, side, uplo, alpha, beta)


def hemm(
    a: Batch,
    b: Batch,
    c: Batch,
    *,
    side: Side = "left",
    uplo: Uplo = "lower",
    alpha: complex = 1,
    beta: complex = 0,
) -> None:
    """Like `blas.hemm`."""
    _run("hemm", {"a": a, "b": b}, {"c": c}, side, uplo, alpha, beta)


def syrk(
    a: Batch, c: Batch, *, uplo: Uplo = "lower", alpha: complex = 1, beta: complex = 0
) -> None:
    """Like `blas.syrk`."""
    _run("syrk", {"a": a}, {"c": c}, "left", uplo, alpha, beta)


def herk(
    a: Batch, c: Batch, *, uplo: Uplo = "lower", alpha: float = 1, beta: float = 0
) -> None:
    """Like `blas.herk`."""
    _run("herk", {"a": a}, {"c": c}, "left", uplo, alpha, beta)


def syr2k(
    a: Batch,
    b: Batch,
    c: Batch,
    *,
    uplo: Uplo = "lower",
    alpha: complex = 1,
    beta: complex = 0,
) -> None:
    """Like `blas.syr2k`."""
    _run("syr2k", {"a": a, "b": b}, {"c": c}, "left", uplo, alpha, beta)


def her2k(
    a: Batch,
    b: Batch,
    c: Batch,
    *,
    uplo: Uplo = "lower",
    alpha: complex = 1,
    beta: float = 0,
) -> None:
    """Like `blas.her2k`."""
    _run("her2k", {"a": a, "b": b}, {"c": c}, "left", uplo, alpha, beta)


def trmm(
    a: Batch,
    b: Batch,
    *,
    side: Side = "left",
    uplo: Uplo = "lower",
    unit_diag: bool = False,
    alpha: complex = 1,
) -> None:
    """Replaces B with α·A·B or α·B·A, for a triangular A."""
    _run("trmm", {"a": a}, {"b": b}, side, uplo, alpha, unit_diag=unit_diag)


def trsm(
    a: Batch,
    b: Batch,
    *,
    side: Side = "left",
    uplo: Uplo = "lower",
    unit_diag: bool = False,
    alpha: complex = 1,
) -> None:
    """Replaces B with α·A⁻¹·B or α·B·A⁻¹, for a triangular A."""
    _run("trsm", {"a": a}, {"b": b}, side, uplo, alpha, unit_diag=unit_diag)


def potrf(a: Batch, *, uplo: Uplo = "lower", check: bool = True) -> AnyArray:
    """Replaces a triangle of A with its Cholesky factor.

    It raises `LinAlgError` if a matrix fails. With `check=False` it does not wait for the
    device, and returns a status for each matrix instead.
    """
    return _run("potrf", {}, {"a": a}, uplo=uplo, check=check)


def potrs(factor: Batch, b: Batch, *, uplo: Uplo = "lower") -> None:
    """Replaces B with A⁻¹·B, given the result of `potrf`."""
    _run("potrs", {"factor": factor}, {"b": b}, uplo=uplo)


def getrf(a: Batch, pivots: Batch, *, check: bool = True) -> AnyArray:
    """Replaces A with its LU factors, and fills int32 columns of `pivots`. `check` is as for `potrf`."""
    return _run("getrf", {}, {"a": a, "pivots": pivots}, check=check)


def getrs(
    factors: Batch, pivots: Batch, b: Batch, *, trans: Literal["N", "T", "C"] = "N"
) -> None:
    """Replaces B with A⁻¹·B, A⁻ᵀ·B or A⁻ᴴ·B, given the results of `getrf`."""
    _run("getrs", {"factors": factors, "pivots": pivots}, {"b": b}, trans=trans)


def invert(a: Batch, *, check: bool = True) -> AnyArray:
    """Replaces A with its inverse. `check` is as for `potrf`."""
    return _run("invert", {}, {"a": a}, check=check)
