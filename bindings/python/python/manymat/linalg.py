"""Batched solvers, with the signatures and results of `numpy.linalg`.

A function that can raise `LinAlgError` for a matrix has to wait for the device. Its
`_ex` form does neither. That returns the same result and `info`, an int32 for each
matrix: zero for success, and otherwise LAPACK's code.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from . import _native
from ._types import AnyArray

__all__ = [
    "EighResult",
    "LinAlgError",
    "QRResult",
    "SVDResult",
    "SlogdetResult",
    "cholesky",
    "cholesky_ex",
    "det",
    "eigh",
    "eigh_ex",
    "eigvalsh",
    "eigvalsh_ex",
    "inv",
    "inv_ex",
    "lstsq",
    "lstsq_ex",
    "lu_factor",
    "lu_factor_ex",
    "qr",
    "slogdet",
    "solve",
    "solve_ex",
    "svd",
    "svd_ex",
]

_Triangle = Literal["L", "U", "l", "u"]


class EighResult(NamedTuple):
    eigenvalues: AnyArray
    eigenvectors: AnyArray


class QRResult(NamedTuple):
    Q: AnyArray
    R: AnyArray


class SlogdetResult(NamedTuple):
    sign: AnyArray
    logabsdet: AnyArray


class SVDResult(NamedTuple):
    U: AnyArray
    S: AnyArray
    Vh: AnyArray


def _number(array: AnyArray) -> AnyArray:
    """NumPy gives a scalar where other libraries give an array of no axes."""
    return array[()] if isinstance(array, np.ndarray) and array.ndim == 0 else array


def _uplo(letter: _Triangle) -> str:
    if letter not in ("L", "U", "l", "u"):
        raise ValueError(f"`UPLO` is {letter!r}, but must be 'L' or 'U'")
    return "lower" if letter in "Ll" else "upper"


def cholesky(a: AnyArray, /, *, upper: bool = False) -> AnyArray:
    """L with A = L·Lᴴ, or U with A = Uᴴ·U, from that triangle of A."""
    return _native.cholesky(a, bool(upper), check=True)[0]


def cholesky_ex(a: AnyArray, /, *, upper: bool = False) -> tuple[AnyArray, AnyArray]:
    """`cholesky`, and `info`. A factor that failed is unspecified."""
    factor, info = _native.cholesky(a, bool(upper), check=False)
    return factor, info


def solve(a: AnyArray, b: AnyArray) -> AnyArray:
    """X with A·X = B. `b` is a vector if it has just one axis."""
    return _native.solve(a, b, check=True)[0]


def solve_ex(a: AnyArray, b: AnyArray) -> tuple[AnyArray, AnyArray]:
    """`solve`, and `info` for each matrix of `a`. A singular one gives NaN."""
    x, info = _native.solve(a, b, check=False)
    return x, info


def inv(a: AnyArray) -> AnyArray:
    """A⁻¹."""
    return _native.inv(a, check=True)[0]


def inv_ex(a: AnyArray) -> tuple[AnyArray, AnyArray]:
    """`inv`, and `info`. A singular matrix gives NaN."""
    inverse, info = _native.inv(a, check=False)
    return inverse, info


def det(a: AnyArray) -> AnyArray:
    """The determinant."""
    return _number(_native.det(a, log=False)[0])


def slogdet(a: AnyArray) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its modulus."""
    return SlogdetResult(*map(_number, _native.det(a, log=True)))


def lu_factor(a: AnyArray) -> tuple[AnyArray, AnyArray]:
    """The packed factors of P·A = L·U, and the pivots, for A of any shape.

    Pivots are int32 and count from one, as in LAPACK and PyTorch.
    """
    factors, pivots = _native.lu_factor(a, check=True)
    return factors, pivots


def lu_factor_ex(a: AnyArray) -> tuple[tuple[AnyArray, AnyArray], AnyArray]:
    """`lu_factor`, and `info`. A singular matrix is factored to the end."""
    factors, pivots, info = _native.lu_factor(a, check=False)
    return (factors, pivots), info


def qr(
    a: AnyArray, mode: Literal["reduced", "complete", "r", "raw"] = "reduced"
) -> Any:
    """A = Q·R as a `QRResult`. Mode "r" gives R alone, and "raw" reflectors and tau."""
    results = _native.qr(a, mode)
    if mode == "r":
        return results[0]
    return tuple(results) if mode == "raw" else QRResult(*results)


def lstsq(a: AnyArray, b: AnyArray, rcond: float | None = None) -> AnyArray:
    """The X with the least ‖X‖ among those with the least ‖A·X − B‖, for any rank.

    Singular values up to `rcond` times the largest count as zero. The default is
    max(m, n) times the machine epsilon, but in single precision at most 1,024 times it.

    Unlike NumPy's, it takes batches and returns X alone. `b` is a vector if it has
    just one axis.
    """
    return _native.lstsq(a, b, rcond, check=True)[0]


def lstsq_ex(
    a: AnyArray, b: AnyArray, rcond: float | None = None
) -> tuple[AnyArray, AnyArray]:
    """`lstsq`, and `info` for each solution. One that failed is not finite."""
    x, info = _native.lstsq(a, b, rcond, check=False)
    return x, info


def eigh(a: AnyArray, UPLO: _Triangle = "L") -> EighResult:
    """Ascending eigenvalues and their vectors, from one triangle of a Hermitian A."""
    return EighResult(*_native.eigh(a, _uplo(UPLO), vectors=True, check=True))


def eigh_ex(a: AnyArray, UPLO: _Triangle = "L") -> tuple[EighResult, AnyArray]:
    """`eigh`, and `info`. Results that failed are NaN."""
    *results, info = _native.eigh(a, _uplo(UPLO), vectors=True, check=False)
    return EighResult(*results), info


def eigvalsh(a: AnyArray, UPLO: _Triangle = "L") -> AnyArray:
    """The eigenvalues of `eigh` alone."""
    return _native.eigh(a, _uplo(UPLO), vectors=False, check=True)[0]


def eigvalsh_ex(a: AnyArray, UPLO: _Triangle = "L") -> tuple[AnyArray, AnyArray]:
    """`eigvalsh`, and `info`. Values that failed are NaN."""
    values, info = _native.eigh(a, _uplo(UPLO), vectors=False, check=False)
    return values, info


def svd(
    a: AnyArray,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
) -> Any:
    """A = U·diag(S)·Vh as an `SVDResult`, or without `compute_uv` the descending S.

    A `hermitian` A is read from its lower triangle alone.
    """
    flags = bool(full_matrices), bool(compute_uv), bool(hermitian)
    results = _native.svd(a, *flags, check=True)
    return SVDResult(*results) if compute_uv else results[0]


def svd_ex(
    a: AnyArray,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
) -> tuple[Any, AnyArray]:
    """`svd`, and `info`. Results that failed are NaN."""
    flags = bool(full_matrices), bool(compute_uv), bool(hermitian)
    *results, info = _native.svd(a, *flags, check=False)
    return SVDResult(*results) if compute_uv else results[0], info
