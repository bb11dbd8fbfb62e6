"""The functions of `manymat.linalg` that have the signatures of SciPy or JAX.

SciPy's `overwrite_` and `check_finite` options are accepted and ignored. No argument is
ever modified.
"""

from numbers import Integral
from typing import Literal

import numpy as np
from numpy.linalg import LinAlgError

from . import _native
from ._types import AnyArray, Uplo

Transposition = Literal[0, 1, 2, "N", "T", "C"]
_Pair = tuple[AnyArray, AnyArray]


def _trans(trans: Transposition) -> str:
    is_number = isinstance(trans, Integral) and trans in range(3)
    return "NTC"[int(trans)] if is_number else str(trans)


def triangle(lower: bool) -> Uplo:
    return "lower" if lower else "upper"


def _is_complex(output: str) -> bool:
    if output not in ("real", "r", "complex", "c"):
        raise ValueError(f"`output` is {output!r}, but must be 'real' or 'complex'")
    return output.startswith("c")


def schur(
    a: AnyArray,
    output: Literal["real", "complex"] = "real",
    *,
    overwrite_a: bool = False,
    check_finite: bool = True,
) -> _Pair:
    """Returns T and Z with A = Z·T·Zᴴ, where Z is unitary and T is upper triangular.

    The real form of a real matrix also has a 2×2 block for each pair of complex
    eigenvalues. Unlike SciPy's function, this one cannot sort the eigenvalues.
    """
    t, z = _native.schur(a, _is_complex(output), check=True)
    return t, z


def schur_ex(
    a: AnyArray, output: Literal["real", "complex"] = "real"
) -> tuple[_Pair, AnyArray]:
    """Returns the result of `schur` and `info`. The results for a failed matrix are NaN."""
    t, z, info = _native.schur(a, _is_complex(output), check=False)
    return (t, z), info


def expm(A: AnyArray) -> AnyArray:
    """Returns the matrix exponential."""
    return _native.expm(A, check=True)[0]


def expm_ex(A: AnyArray) -> _Pair:
    """Returns the result of `expm` and `info`. A result that is not finite is NaN."""
    exponential, info = _native.expm(A, check=False)
    return exponential, info


def sqrtm(A: AnyArray) -> AnyArray:
    """Returns the principal square root.

    As in SciPy, the result for real matrices is complex if any of them has a negative
    eigenvalue.
    """
    try:
        return _native.sqrtm(A, is_complex=False, check=True)[0]
    except LinAlgError:
        pass
    return _native.sqrtm(A, is_complex=True, check=True)[0]


def sqrtm_ex(A: AnyArray) -> _Pair:
    """Returns the square root in the type of A, and `info`.

    A real matrix with a negative eigenvalue therefore fails. Its result is NaN.
    """
    root, info = _native.sqrtm(A, is_complex=False, check=False)
    return root, info


def polar(a: AnyArray, side: Literal["right", "left"] = "right") -> _Pair:
    """Returns U and the positive semidefinite P, with A = U·P or, on the left, P·U."""
    u, p = _native.polar(a, side, check=True)
    return u, p


def polar_ex(
    a: AnyArray, side: Literal["right", "left"] = "right"
) -> tuple[_Pair, AnyArray]:
    """Returns the result of `polar` and `info`. The results for a failed matrix are NaN."""
    u, p, info = _native.polar(a, side, check=False)
    return (u, p), info


def solve_sylvester(a: AnyArray, b: AnyArray, q: AnyArray) -> AnyArray:
    """Solves A·X + X·B = Q, by the method of Bartels and Stewart."""
    return _native.solve_sylvester(a, b, q, check=True)[0]


def solve_sylvester_ex(a: AnyArray, b: AnyArray, q: AnyArray) -> _Pair:
    """Returns the result of `solve_sylvester`, and `info` for each solution."""
    x, info = _native.solve_sylvester(a, b, q, check=False)
    return x, info


def _bandwidths(l_and_u: tuple[int, int]) -> tuple[int, int]:
    lower, upper = l_and_u
    if lower < 0 or upper < 0:
        raise ValueError(f"`l_and_u` is {l_and_u}, but neither may be negative")
    return lower, upper


def solve_banded(
    l_and_u: tuple[int, int],
    ab: AnyArray,
    b: AnyArray,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> AnyArray:
    """Solves A·X = B for a matrix with l subdiagonals and u superdiagonals.

    Element (i, j) of A is `ab[..., u + i - j, j]`. If `b` has only one axis, it is a
    vector.
    """
    return _native.solve_banded(*_bandwidths(l_and_u), ab, b, check=True)[0]


def solve_banded_ex(l_and_u: tuple[int, int], ab: AnyArray, b: AnyArray) -> _Pair:
    """Returns the result of `solve_banded`, and `info` for each solution."""
    x, info = _native.solve_banded(*_bandwidths(l_and_u), ab, b, check=False)
    return x, info


def tridiagonal_solve(dl: AnyArray, d: AnyArray, du: AnyArray, b: AnyArray) -> AnyArray:
    """Solves a tridiagonal system with partial pivoting, as `jax.lax.linalg` does.

    The diagonals have shape (..., n), and `b` has shape (..., n, k). The first element of
    `dl` and the last of `du` are ignored.
    """
    return _native.tridiagonal_solve(dl, d, du, b, check=True)[0]


def tridiagonal_solve_ex(dl: AnyArray, d: AnyArray, du: AnyArray, b: AnyArray) -> _Pair:
    """Returns the result of `tridiagonal_solve`, and `info` for each solution."""
    x, info = _native.tridiagonal_solve(dl, d, du, b, check=False)
    return x, info


def lu_solve(
    lu_and_piv: _Pair,
    b: AnyArray,
    trans: Transposition = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> AnyArray:
    """Solves A·X = B with the result of our own `lu_factor`, whose pivots count from one.

    `trans` is 1 for Aᵀ and 2 for Aᴴ. The solution for singular factors is NaN.
    """
    lu, piv = lu_and_piv
    is_listed = isinstance(piv, np.ndarray) and piv.ndim > 0
    if is_listed and np.any(piv[..., -1:] != piv.shape[-1]):
        raise ValueError("`piv` must count from one: add one to SciPy's pivots")
    return _native.lu_solve(lu, piv, b, _trans(trans))[0]


def cho_solve(
    c_and_lower: tuple[AnyArray, bool],
    b: AnyArray,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> AnyArray:
    """Solves A·X = B, given the Cholesky factor of A and whether that is the lower one.

    The solution is NaN if the factor's diagonal is not positive.
    """
    if not isinstance(c_and_lower, (tuple, list)):
        raise TypeError("`c_and_lower` must be a pair, such as (cholesky(a), True)")
    c, lower = c_and_lower
    return _native.cho_solve(c, b, triangle(lower))[0]


def solve_triangular(
    a: AnyArray,
    b: AnyArray,
    trans: Transposition = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> AnyArray:
    """Solves A·X = B, reading only one triangle of A. `trans` is 1 for Aᵀ and 2 for Aᴴ."""
    options = _trans(trans), triangle(lower), bool(unit_diagonal)
    return _native.solve_triangular(a, b, *options, check=True)[0]


def solve_triangular_ex(
    a: AnyArray,
    b: AnyArray,
    trans: Transposition = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
) -> _Pair:
    """Returns the result of `solve_triangular`, and `info` for each matrix of `a`."""
    options = _trans(trans), triangle(lower), bool(unit_diagonal)
    x, info = _native.solve_triangular(a, b, *options, check=False)
    return x, info
