"""Batched solvers, with the same signatures and results as `numpy.linalg`.

If a matrix fails, `LinAlgError` gives its index in the batch axes and the cause. To
raise that error, a function has to wait for the device. Each function that can raise it
therefore has an `_ex` variant, which does not synchronise. That variant returns the
same result together with `info`, an int32 for each matrix that is zero on success and
otherwise LAPACK's error code.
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


def _as_scalar(array: AnyArray) -> AnyArray:
    """Converts a NumPy array with no axes to a scalar, as NumPy's own functions do."""
    return array[()] if isinstance(array, np.ndarray) and array.ndim == 0 else array


def _uplo(letter: _Triangle) -> str:
    if letter not in ("L", "U", "l", "u"):
        raise ValueError(f"`UPLO` is {letter!r}, but must be 'L' or 'U'")
    return "lower" if letter in "Ll" else "upper"


def cholesky(a: AnyArray, /, *, upper: bool = False) -> AnyArray:
    """Returns the Cholesky factor L with A = L·Lᴴ, or with `upper`, U with A = Uᴴ·U.

    Only the corresponding triangle of A is read.
    """
    return _native.cholesky(a, bool(upper), check=True)[0]


def cholesky_ex(a: AnyArray, /, *, upper: bool = False) -> tuple[AnyArray, AnyArray]:
    """Returns the result of `cholesky` and `info`. The factor of a failed matrix is unspecified."""
    factor, info = _native.cholesky(a, bool(upper), check=False)
    return factor, info


def solve(a: AnyArray, b: AnyArray) -> AnyArray:
    """Solves A·X = B by LU with partial pivoting. If `b` has only one axis, it is a vector."""
    return _native.solve(a, b, check=True)[0]


def solve_ex(a: AnyArray, b: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Returns the result of `solve`, and `info` for each matrix of `a`.

    The solution for a singular matrix is NaN.
    """
    x, info = _native.solve(a, b, check=False)
    return x, info


def inv(a: AnyArray) -> AnyArray:
    """Returns the inverse of each matrix."""
    return _native.inv(a, check=True)[0]


def inv_ex(a: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Returns the result of `inv` and `info`. The inverse of a singular matrix is NaN."""
    inverse, info = _native.inv(a, check=False)
    return inverse, info


def det(a: AnyArray) -> AnyArray:
    """Returns the determinant of each matrix."""
    return _as_scalar(_native.det(a, log=False)[0])


def slogdet(a: AnyArray) -> SlogdetResult:
    """Returns the sign of each determinant, and the logarithm of its absolute value."""
    return SlogdetResult(*map(_as_scalar, _native.det(a, log=True)))


def lu_factor(a: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Returns the packed factors and the pivots of P·A = L·U, where A may be rectangular.

    The pivots are int32 and count from one, as in LAPACK and PyTorch.
    """
    factors, pivots = _native.lu_factor(a, check=True)
    return factors, pivots


def lu_factor_ex(a: AnyArray) -> tuple[tuple[AnyArray, AnyArray], AnyArray]:
    """Returns the result of `lu_factor` and `info`. A singular matrix is still fully factored."""
    factors, pivots, info = _native.lu_factor(a, check=False)
    return (factors, pivots), info


def qr(
    a: AnyArray, mode: Literal["reduced", "complete", "r", "raw"] = "reduced"
) -> Any:
    """Returns the factorisation A = Q·R as a `QRResult`.

    Mode "reduced" gives min(m, n) columns of Q, and "complete" gives all m. Mode "r"
    returns only R, and "raw" returns the Householder reflectors and tau.
    """
    results = _native.qr(a, mode)
    if mode == "r":
        return results[0]
    return tuple(results) if mode == "raw" else QRResult(*results)


def lstsq(a: AnyArray, b: AnyArray, rcond: float | None = None) -> AnyArray:
    """Returns the minimum-norm X among those that minimise ‖A·X − B‖, for A of any rank.

    Singular values up to `rcond` times the largest are treated as zero. The default is
    max(m, n) times the machine epsilon, capped in single precision at 1,024 times the
    epsilon.

    Unlike NumPy's function, this one accepts batches and returns only X. If `b` has
    only one axis, it is a vector.
    """
    return _native.lstsq(a, b, rcond, check=True)[0]


def lstsq_ex(
    a: AnyArray, b: AnyArray, rcond: float | None = None
) -> tuple[AnyArray, AnyArray]:
    """Returns the result of `lstsq`, and `info` for each solution. A failed one is not finite."""
    x, info = _native.lstsq(a, b, rcond, check=False)
    return x, info


def eigh(a: AnyArray, UPLO: _Triangle = "L") -> EighResult:
    """Returns the eigenvalues of a Hermitian A in ascending order, and its eigenvectors.

    Only the triangle `UPLO` of A is read.
    """
    return EighResult(*_native.eigh(a, _uplo(UPLO), vectors=True, check=True))


def eigh_ex(a: AnyArray, UPLO: _Triangle = "L") -> tuple[EighResult, AnyArray]:
    """Returns the result of `eigh` and `info`. The results for a failed matrix are NaN."""
    *results, info = _native.eigh(a, _uplo(UPLO), vectors=True, check=False)
    return EighResult(*results), info


def eigvalsh(a: AnyArray, UPLO: _Triangle = "L") -> AnyArray:
    """Like `eigh`, but returns only the eigenvalues."""
    return _native.eigh(a, _uplo(UPLO), vectors=False, check=True)[0]


def eigvalsh_ex(a: AnyArray, UPLO: _Triangle = "L") -> tuple[AnyArray, AnyArray]:
    """Returns the result of `eigvalsh` and `info`. The values for a failed matrix are NaN."""
    values, info = _native.eigh(a, _uplo(UPLO), vectors=False, check=False)
    return values, info


def svd(
    a: AnyArray,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
) -> Any:
    """Returns the singular value decomposition A = U·diag(S)·Vh as an `SVDResult`.

    S is in descending order. If `compute_uv` is false, only S is returned. If
    `hermitian` is true, only the lower triangle of A is read.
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
    """Returns the result of `svd` and `info`. The results for a failed matrix are NaN."""
    flags = bool(full_matrices), bool(compute_uv), bool(hermitian)
    *results, info = _native.svd(a, *flags, check=False)
    return SVDResult(*results) if compute_uv else results[0], info
