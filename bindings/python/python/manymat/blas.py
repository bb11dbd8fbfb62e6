"""Batched level-3 BLAS.

The last two axes of an array are the rows and columns of its matrices. Any axes before
them are batch axes, which broadcast. There are no transpose flags: pass `a.mT` instead.

Each function returns its result. If you pass `c`, it is updated in place, and if you do
not, C is taken to be zero. No other argument is modified.
"""

from . import _native
from ._types import AnyArray, Side, Uplo

__all__ = ["gemm", "hemm", "her2k", "herk", "symm", "syr2k", "syrk", "trmm", "trsm"]


def gemm(
    a: AnyArray,
    b: AnyArray,
    c: AnyArray | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
) -> AnyArray:
    """Computes the general matrix product α·A·B + β·C."""
    return _native.product("gemm", ("left", "lower", False), alpha, a, b, beta, c)


def symm(
    a: AnyArray,
    b: AnyArray,
    c: AnyArray | None = None,
    *,
    side: Side = "left",
    uplo: Uplo = "lower",
    alpha: complex = 1,
    beta: complex = 0,
) -> AnyArray:
    """Computes α·A·B + β·C for a symmetric A, or α·B·A + β·C if `side` is "right".

    Only the triangle `uplo` of A is read.
    """
    return _native.product("symm", (side, uplo, False), alpha, a, b, beta, c)


def hemm(
    a: AnyArray,
    b: AnyArray,
    c: AnyArray | None = None,
    *,
    side: Side = "left",
    uplo: Uplo = "lower",
    alpha: complex = 1,
    beta: complex = 0,
) -> AnyArray:
    """Computes α·A·B + β·C for a Hermitian A, or α·B·A + β·C if `side` is "right".

    Only the triangle `uplo` of A is read.
    """
    return _native.product("hemm", (side, uplo, False), alpha, a, b, beta, c)


def syrk(
    a: AnyArray,
    c: AnyArray | None = None,
    *,
    uplo: Uplo = "lower",
    alpha: complex = 1,
    beta: complex = 0,
) -> AnyArray:
    """Computes the symmetric rank-k update α·A·Aᵀ + β·C.

    Only the triangle `uplo` is computed. The other triangle of C is left unchanged.
    """
    return _native.product("syrk", ("left", uplo, False), alpha, a, a, beta, c)


def herk(
    a: AnyArray,
    c: AnyArray | None = None,
    *,
    uplo: Uplo = "lower",
    alpha: float = 1,
    beta: float = 0,
) -> AnyArray:
    """Computes the Hermitian rank-k update α·A·Aᴴ + β·C, for real α and β.

    Only the triangle `uplo` is computed. The other triangle of C is left unchanged.
    """
    return _native.product("herk", ("left", uplo, False), alpha, a, a, beta, c)


def syr2k(
    a: AnyArray,
    b: AnyArray,
    c: AnyArray | None = None,
    *,
    uplo: Uplo = "lower",
    alpha: complex = 1,
    beta: complex = 0,
) -> AnyArray:
    """Computes the symmetric rank-2k update α·A·Bᵀ + α·B·Aᵀ + β·C.

    Only the triangle `uplo` is computed. The other triangle of C is left unchanged.
    """
    return _native.product("syr2k", ("left", uplo, False), alpha, a, b, beta, c)


def her2k(
    a: AnyArray,
    b: AnyArray,
    c: AnyArray | None = None,
    *,
    uplo: Uplo = "lower",
    alpha: complex = 1,
    beta: float = 0,
) -> AnyArray:
    """Computes the Hermitian rank-2k update α·A·Bᴴ + ᾱ·B·Aᴴ + β·C, for a real β.

    Only the triangle `uplo` is computed. The other triangle of C is left unchanged.
    """
    return _native.product("her2k", ("left", uplo, False), alpha, a, b, beta, c)


def trmm(
    a: AnyArray,
    b: AnyArray,
    *,
    side: Side = "left",
    uplo: Uplo = "lower",
    unit_diag: bool = False,
    alpha: complex = 1,
) -> AnyArray:
    """Computes α·A·B for a triangular A, or α·B·A if `side` is "right".

    Only the triangle `uplo` of A is read. With `unit_diag`, its diagonal is taken to be
    all ones.
    """
    return _native.product("trmm", (side, uplo, unit_diag), alpha, a, b, 0, None)


def trsm(
    a: AnyArray,
    b: AnyArray,
    *,
    side: Side = "left",
    uplo: Uplo = "lower",
    unit_diag: bool = False,
    alpha: complex = 1,
) -> AnyArray:
    """Solves A·X = α·B for a triangular A, or X·A = α·B if `side` is "right".

    Only the triangle `uplo` of A is read. With `unit_diag`, its diagonal is taken to be
    all ones. As in BLAS, a zero on the diagonal does not raise an error.
    """
    return _native.product("trsm", (side, uplo, unit_diag), alpha, a, b, 0, None)
