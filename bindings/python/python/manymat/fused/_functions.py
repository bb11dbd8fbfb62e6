"""The functions that a fused program can call, besides the methods of `Value`."""

from .._types import Uplo
from ._value import Operand, Value, apply, current


def eye(n: int) -> Value:
    """Returns the n×n identity matrix."""
    return current().value(current().trace.identity(n))


def sqrt(x: Value) -> Value:
    """Returns the principal square root of each element."""
    return apply("sqrt", x)


def exp(x: Value) -> Value:
    """Returns the exponential of each element."""
    return apply("exp", x)


def log(x: Value) -> Value:
    """Returns the principal natural logarithm of each element."""
    return apply("ln", x)


def isfinite(x: Value) -> Value:
    """Returns one where an element is finite, and zero elsewhere."""
    return apply("is_finite", x)


def where(condition: Value, taken: Operand, otherwise: Operand) -> Value:
    """Returns `taken` for items whose 1×1 `condition` is nonzero, and `otherwise` for the rest.

    Both branches are evaluated, but a NaN or a failure in the branch that is not taken
    does not affect the result.
    """
    return apply("select", condition, taken, otherwise)


def cholesky(a: Value) -> Value:
    """Returns the Cholesky factor L with A = L·Lᴴ, reading only the lower triangle of A."""
    current().may_fail = True
    return apply("cholesky", a)


def solve(a: Value, b: Value, *, positive_definite: bool = False) -> Value:
    """Solves A·X = B by LU, or by Cholesky if `positive_definite` is true.

    Several solves with the same A share one factorisation.
    """
    current().may_fail = True
    return apply("solve_cholesky" if positive_definite else "solve_lu", a, b)


def solve_triangular(
    a: Value, b: Value, *, uplo: Uplo = "lower", unit_diag: bool = False
) -> Value:
    """Solves A·X = B for a triangular A, reading only its triangle `uplo`."""
    tracing = current()
    tracing.may_fail = True
    ids = tracing.id_of(a), tracing.id_of(b)
    return tracing.value(tracing.trace.solve_triangular(*ids, uplo, unit_diag))
