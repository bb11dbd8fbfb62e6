"""Products, solves and decompositions, with the names of NumPy and SciPy.

A factorisation is computed once, however many solves and determinants use the matrix.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple, NoReturn

from .._types import Uplo
from ._arrays import swapaxes
from ._loops import scan
from ._tracing import current
from ._value import Axes, Operand, Value, apply, apply_all, asarray, ids_of, lengths


class SlogdetResult(NamedTuple):
    sign: Value
    logabsdet: Value


class QRResult(NamedTuple):
    Q: Value
    R: Value


class EighResult(NamedTuple):
    eigenvalues: Value
    eigenvectors: Value


class SVDResult(NamedTuple):
    U: Value
    S: Value
    Vh: Value


class Factors(NamedTuple):
    """Stands for the factorisation of `matrix`, in `lu_solve` or `cho_solve`."""

    matrix: Value

    def __getitem__(self, index: object) -> NoReturn:
        raise TypeError(
            "the factors can only be passed to `lu_solve` or `cho_solve`: "
            "for the Cholesky factor itself, use `cholesky`"
        )


def _factored(factors: Factors, source: str) -> Value:
    if not isinstance(factors, Factors):
        raise TypeError(f"`factors` must be the result of fused.{source}")
    return factors.matrix


def for_each_matrix(
    function: Callable[..., list[Value]], a: Operand, *others: Operand
) -> list[Value]:
    """Applies `function` to a matrix, or by a loop to each in a stack. The `others` may be such stacks too."""
    operands = [asarray(operand) for operand in (a, *others)]
    ndim = operands[0].ndim
    if ndim <= 2:
        return function(*operands)

    def step(_: None, parts: list[Value | None]) -> tuple[None, list[Value]]:
        pairs = zip(operands, parts, strict=True)
        return None, for_each_matrix(
            function, *(whole if part is None else part for whole, part in pairs)
        )

    results: list[Value] = scan(
        step, None, [it if it.ndim == ndim else None for it in operands]
    )[1]
    return results


def solver(name: str, *operands: Operand) -> list[Value]:
    return for_each_matrix(partial(apply_all, name), *operands)


def matmul(a: Operand, b: Operand, /) -> Value:
    """Returns `a @ b`."""
    return apply("matmul", a, b)


def dot(a: Operand, b: Operand, /) -> Value:
    """Returns the product of two vectors or matrices."""
    if asarray(b).ndim > 2:
        raise ValueError("`b` has more than two axes: use matmul or einsum")
    return matmul(a, b)


def vdot(a: Operand, b: Operand, /) -> Value:
    """Returns the sum of the products of the conjugated elements of `a` with those of `b`."""
    return asarray(a).ravel().conj() @ asarray(b).ravel()


def outer(a: Operand, b: Operand, /) -> Value:
    """Returns the matrix of the products of each element of `a` with each of `b`."""
    return asarray(a).reshape(-1, 1) * asarray(b).ravel()


def cross(a: Operand, b: Operand, /) -> Value:
    """Returns the cross product of the vectors along the last axes, which have length three."""
    return apply("cross", a, b)


def einsum(subscripts: str, /, *operands: Operand, optimize: object = True) -> Value:
    """Returns an Einstein sum of up to 12 operands.

    It always multiplies them in the order that takes the least arithmetic, whatever
    `optimize` is.
    """
    return Value(current().einsum(subscripts, ids_of(operands)))


def norm(
    x: Operand,
    /,
    ord: float | Literal["fro"] | None = None,
    axis: Axes = None,
    keepdims: bool = False,
) -> Value:
    """Returns the Euclidean norm, or the 1, 2 or infinity norm of vectors or of a matrix."""
    x = asarray(x)
    axes = list(range(x.ndim)) if axis is None else lengths(axis)
    if ord in (None, "fro") or (ord == 2 and len(axes) == 1):
        return x._reduce("norm", axes, keepdims)
    if len(axes) == 1 and ord in (1, math.inf):
        return abs(x)._reduce("sum" if ord == 1 else "max", axes, keepdims)
    if len(axes) == 2 and ord in (1, math.inf):
        sums = abs(x).sum(axes[0 if ord == 1 else 1], keepdims=True)
        return sums.max(axes, keepdims=keepdims)
    if len(axes) == x.ndim == 2 and ord == 2:
        return svdvals(x)[0].reshape((1, 1) if keepdims else ())
    raise ValueError(
        f"`ord` is {ord!r}, which is no norm that a program has for {len(axes)} axes"
    )


def cholesky(a: Operand) -> Value:
    """Returns the Cholesky factor L with A = L·Lᴴ, reading only the lower triangle of A."""
    return solver("cholesky", a)[0]


def solve(a: Operand, b: Operand, *, positive_definite: bool = False) -> Value:
    """Solves A·X = B by LU, or by Cholesky if `positive_definite` is true. B may be a vector."""
    return solver("solve_cholesky" if positive_definite else "solve", a, b)[0]


def solve_triangular(
    a: Operand, b: Operand, *, uplo: Uplo = "lower", unit_diag: bool = False
) -> Value:
    """Solves A·X = B for a triangular A, reading only its triangle `uplo`.

    The default is the lower triangle, whereas in SciPy and `manymat.linalg` it is the upper.
    """

    def solve_one(a: Value, b: Value) -> list[Value]:
        return [Value(current().solve_triangular(a._id, b._id, uplo, unit_diag))]

    return for_each_matrix(solve_one, a, b)[0]


def lu_factor(a: Operand) -> Factors:
    """Returns the LU factorisation of a square matrix, for `lu_solve`."""
    return Factors(asarray(a))


def lu_solve(factors: Factors, b: Operand) -> Value:
    """Solves A·X = B with the result of `lu_factor`."""
    return solve(_factored(factors, "lu_factor"), b)


def cho_factor(a: Operand) -> Factors:
    """Returns the Cholesky factorisation of the lower triangle of a matrix, for `cho_solve`."""
    return Factors(asarray(a))


def cho_solve(factors: Factors, b: Operand) -> Value:
    """Solves A·X = B with the result of `cho_factor`."""
    return solve(_factored(factors, "cho_factor"), b, positive_definite=True)


def inv(a: Operand) -> Value:
    """Returns the inverse. A singular item fails."""
    return solver("inv", a)[0]


def det(a: Operand) -> Value:
    """Returns the determinant."""
    return solver("det", a)[0]


def slogdet(a: Operand) -> SlogdetResult:
    """Returns the sign of the determinant, and the logarithm of its modulus."""
    return SlogdetResult(*solver("slogdet", a))


def qr(a: Operand, mode: Literal["reduced", "r"] = "reduced") -> QRResult | Value:
    """Returns the thin QR factorisation, or only its R."""
    if mode not in ("reduced", "r"):
        raise ValueError(f'`mode` is {mode!r}, but must be "reduced" or "r"')
    result = QRResult(*solver("qr", a))
    return result.R if mode == "r" else result


def eigh(
    a: Operand, UPLO: Literal["L", "U"] = "L", *, b: Operand | None = None
) -> EighResult:
    """Returns the ascending eigenvalues and the eigenvectors of a Hermitian matrix.

    With a positive definite `b`, they are those of A·v = λ·B·v.
    """
    if UPLO.upper() not in ("L", "U"):
        raise ValueError(f'`UPLO` is {UPLO!r}, but must be "L" or "U"')
    given = [a] if b is None else [a, b]
    if UPLO.upper() == "U":
        given = [swapaxes(it, -1, -2).conj() for it in given]
    return EighResult(*solver("eigh" if b is None else "generalized_eigh", *given))


def eigvalsh(a: Operand, UPLO: Literal["L", "U"] = "L") -> Value:
    """Returns the ascending eigenvalues of a Hermitian matrix."""
    return eigh(a, UPLO).eigenvalues


def svd(
    a: Operand, full_matrices: bool = True, compute_uv: bool = True
) -> SVDResult | Value:
    """Returns the thin singular value decomposition, or only its values.

    A matrix that is not square needs `full_matrices=False`.
    """
    result = SVDResult(*solver("svd", a))
    if compute_uv and full_matrices and result.U.shape != result.Vh.shape:
        raise ValueError(
            "`full_matrices` must be False for a matrix that is not square"
        )
    return result if compute_uv else result.S


def svdvals(a: Operand, /) -> Value:
    """Returns the singular values in descending order."""
    return solver("svd", a)[1]


def lstsq(a: Operand, b: Operand, rcond: float | None = None) -> Value:
    """Returns the X of least norm that minimises ‖A·X − B‖, as `manymat.linalg.lstsq` does."""
    first, second = ids_of((a, b))
    return Value(current().lstsq(first, second, rcond))
