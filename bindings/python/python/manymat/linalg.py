"""Batched solvers, with the same signatures and results as `numpy.linalg` and SciPy.

If a matrix fails, `LinAlgError` gives its index in the batch axes and the cause. To
raise that error, a function has to wait for the device. Each solver that can raise it
therefore has an `_ex` variant, which does not synchronise. That variant returns the
same result together with `info`, an int32 for each matrix that is zero on success and
otherwise LAPACK's error code. For `svdvals`, use `svd_ex` with `compute_uv=False`.
"""

import operator
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from . import _native
from ._array_api import (
    cross,
    diagonal,
    matmul,
    matrix_norm,
    matrix_transpose,
    outer,
    svdvals,
    tensordot,
    trace,
    vecdot,
    vector_norm,
)
from ._scipy import (
    cho_solve,
    expm,
    expm_ex,
    lu_solve,
    polar,
    polar_ex,
    schur,
    schur_ex,
    solve_banded,
    solve_banded_ex,
    solve_sylvester,
    solve_sylvester_ex,
    solve_triangular,
    solve_triangular_ex,
    sqrtm,
    sqrtm_ex,
    triangle,
    tridiagonal_solve,
    tridiagonal_solve_ex,
)
from ._types import AnyArray, NormOrder, norm_order

__all__ = [
    "EigResult",
    "EighResult",
    "LinAlgError",
    "QRResult",
    "SVDResult",
    "SlogdetResult",
    "cho_solve",
    "cholesky",
    "cholesky_ex",
    "cond",
    "cond_ex",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eig_ex",
    "eigh",
    "eigh_ex",
    "eigvals",
    "eigvals_ex",
    "eigvalsh",
    "eigvalsh_ex",
    "expm",
    "expm_ex",
    "inv",
    "inv_ex",
    "lstsq",
    "lstsq_ex",
    "lu_factor",
    "lu_factor_ex",
    "lu_solve",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_power_ex",
    "matrix_rank",
    "matrix_rank_ex",
    "matrix_transpose",
    "outer",
    "pinv",
    "pinv_ex",
    "polar",
    "polar_ex",
    "qr",
    "schur",
    "schur_ex",
    "slogdet",
    "solve",
    "solve_banded",
    "solve_banded_ex",
    "solve_ex",
    "solve_sylvester",
    "solve_sylvester_ex",
    "solve_triangular",
    "solve_triangular_ex",
    "sqrtm",
    "sqrtm_ex",
    "svd",
    "svd_ex",
    "svdvals",
    "tensordot",
    "trace",
    "tridiagonal_solve",
    "tridiagonal_solve_ex",
    "vecdot",
    "vector_norm",
]

_Triangle = Literal["L", "U", "l", "u"]


# SciPy's names for the structures that `solve` can assume, and the extension module's.
_STRUCTURES = {
    **dict.fromkeys([None, "gen", "general"], "gen"),
    **dict.fromkeys(["sym", "symmetric"], "sym"),
    **dict.fromkeys(["her", "hermitian"], "her"),
    **dict.fromkeys(["pos", "positive definite"], "pos"),
    "lower triangular": "lower",
    "upper triangular": "upper",
}
_SCIPY_MODES = {"economic": "reduced", "full": "complete"}


class EigResult(NamedTuple):
    eigenvalues: AnyArray
    eigenvectors: AnyArray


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
    if not isinstance(letter, str):
        raise TypeError("`UPLO` must be 'L' or 'U': pass a second matrix as b=")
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


def _solve(
    a: AnyArray, b: AnyArray, assume_a: str | None, lower: bool, check: bool
) -> list[AnyArray]:
    if assume_a not in _STRUCTURES:
        raise ValueError(
            f"`assume_a` is {assume_a!r}, but must be one of {list(_STRUCTURES)}"
        )
    structure = _STRUCTURES[assume_a]
    if structure == "gen":
        return _native.solve(a, b, check)
    if structure in ("lower", "upper"):
        return _native.solve_triangular(a, b, "N", structure, False, check)
    return _native.solve_structured(a, b, structure, triangle(lower), check)


def solve(
    a: AnyArray, b: AnyArray, *, assume_a: str | None = None, lower: bool = False
) -> AnyArray:
    """Solves A·X = B by LU with partial pivoting.

    If `b` has only one axis, it is a vector. For a batch of vectors, pass `b[..., None]`.
    As in SciPy, `assume_a` may say that A is "sym", "her" or "pos", and only its upper or
    `lower` triangle is then read. It may also be "lower triangular" or "upper triangular".
    """
    return _solve(a, b, assume_a, lower, check=True)[0]


def solve_ex(
    a: AnyArray, b: AnyArray, *, assume_a: str | None = None, lower: bool = False
) -> tuple[AnyArray, AnyArray]:
    """Returns the result of `solve`, and `info` for each matrix of `a`.

    The solution for a singular matrix is NaN.
    """
    x, info = _solve(a, b, assume_a, lower, check=False)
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
    a: AnyArray,
    mode: Literal["reduced", "complete", "r", "raw", "economic", "full"] = "reduced",
    *,
    pivoting: bool = False,
) -> Any:
    """Returns the factorisation A = Q·R as a `QRResult`.

    Mode "reduced" gives min(m, n) columns of Q, and "complete" gives all m. Mode "r"
    returns only R, and "raw" returns the Householder reflectors and tau. SciPy calls
    the first two "economic" and "full".

    With `pivoting`, it returns a tuple that ends with the order P of the columns, such that
    `a[..., P]` is Q·R for one matrix. The moduli on the diagonal of R then do not increase.
    """
    own_mode = _SCIPY_MODES.get(mode, mode)
    if pivoting:
        return tuple(_native.pivoted_qr(a, own_mode))
    results = _native.qr(a, own_mode)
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


def _eigh(
    a: AnyArray, UPLO: _Triangle, b: AnyArray | None, check: bool
) -> list[AnyArray]:
    if b is None:
        return _native.eigh(a, _uplo(UPLO), vectors=True, check=check)
    return _native.generalized_eigh(a, b, _uplo(UPLO), check)


def eigh(
    a: AnyArray, UPLO: _Triangle = "L", *, b: AnyArray | None = None
) -> EighResult:
    """Returns the eigenvalues of a Hermitian A in ascending order, and its eigenvectors.

    With a positive definite `b`, they are those of A·v = λ·B·v, as in SciPy. Only the
    triangle `UPLO` of each matrix is read.
    """
    return EighResult(*_eigh(a, UPLO, b, check=True))


def eigh_ex(
    a: AnyArray, UPLO: _Triangle = "L", *, b: AnyArray | None = None
) -> tuple[EighResult, AnyArray]:
    """Returns the result of `eigh` and `info`. The results for a failed matrix are NaN."""
    *results, info = _eigh(a, UPLO, b, check=False)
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


def eig(a: AnyArray) -> EigResult:
    """Returns the eigenvalues and the right eigenvectors of a general matrix.

    Both are always complex, so that their type does not depend on the data.
    """
    return EigResult(*_native.eig(a, vectors=True, check=True))


def eig_ex(a: AnyArray) -> tuple[EigResult, AnyArray]:
    """Returns the result of `eig` and `info`. The results for a failed matrix are NaN."""
    *results, info = _native.eig(a, vectors=True, check=False)
    return EigResult(*results), info


def eigvals(a: AnyArray) -> AnyArray:
    """Like `eig`, but returns only the eigenvalues."""
    return _native.eig(a, vectors=False, check=True)[0]


def eigvals_ex(a: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Returns the result of `eigvals` and `info`. The values for a failed matrix are NaN."""
    values, info = _native.eig(a, vectors=False, check=False)
    return values, info


def _check_alternatives(name: str, own: float | None, rtol: float | None) -> None:
    if own is not None and rtol is not None:
        raise ValueError(f"`{name}` and `rtol` cannot both be given")


def _pinv(
    a: AnyArray, rcond: float | None, hermitian: bool, rtol: float | None, check: bool
) -> list[AnyArray]:
    _check_alternatives("rcond", rcond, rtol)
    return _native.pinv(a, rtol if rcond is None else rcond, bool(hermitian), check)


def pinv(
    a: AnyArray,
    rcond: float | None = None,
    hermitian: bool = False,
    *,
    rtol: float | None = None,
) -> AnyArray:
    """Returns the pseudo-inverse. `rcond` is as for `lstsq`, and `rtol` is another name for it."""
    return _pinv(a, rcond, hermitian, rtol, check=True)[0]


def pinv_ex(
    a: AnyArray,
    rcond: float | None = None,
    hermitian: bool = False,
    *,
    rtol: float | None = None,
) -> tuple[AnyArray, AnyArray]:
    """Returns the result of `pinv` and `info`. The result for a failed matrix is NaN."""
    inverse, info = _pinv(a, rcond, hermitian, rtol, check=False)
    return inverse, info


def matrix_rank(
    A: AnyArray,
    tol: float | None = None,
    hermitian: bool = False,
    *,
    rtol: float | None = None,
) -> AnyArray:
    """Returns the number of singular values above `tol`, or above `rtol` times the largest.

    The default is the `rcond` of `lstsq`. The ranks are int32.
    """
    _check_alternatives("tol", tol, rtol)
    return _as_scalar(_native.matrix_rank(A, tol, rtol, bool(hermitian), check=True)[0])


def matrix_rank_ex(
    A: AnyArray,
    tol: float | None = None,
    hermitian: bool = False,
    *,
    rtol: float | None = None,
) -> tuple[AnyArray, AnyArray]:
    """Returns the result of `matrix_rank` and `info`. The rank of a failed matrix is zero."""
    _check_alternatives("tol", tol, rtol)
    rank, info = _native.matrix_rank(A, tol, rtol, bool(hermitian), check=False)
    return rank, info


def cond(x: AnyArray, p: NormOrder = None) -> AnyArray:
    """Returns the condition number in the norm `p`. That of a singular matrix is infinite."""
    return _as_scalar(_native.cond(x, norm_order(p), check=True)[0])


def cond_ex(x: AnyArray, p: NormOrder = None) -> tuple[AnyArray, AnyArray]:
    """Returns the result of `cond` and `info`. The result for a failed matrix is NaN."""
    numbers, info = _native.cond(x, norm_order(p), check=False)
    return numbers, info


def _exponent(n: int) -> int:
    if abs(operator.index(n)) >= 2**31:
        raise ValueError(f"`n` is {n}, but must be less than 2³¹ in size")
    return n


def matrix_power(a: AnyArray, n: int) -> AnyArray:
    """Returns a square matrix to a whole power. Integer matrices give floating-point results."""
    return _native.matrix_power(a, _exponent(n), check=True)[0]


def matrix_power_ex(a: AnyArray, n: int) -> tuple[AnyArray, AnyArray]:
    """Returns the result of `matrix_power` and `info`. A result that is not finite is NaN."""
    power, info = _native.matrix_power(a, _exponent(n), check=False)
    return power, info
