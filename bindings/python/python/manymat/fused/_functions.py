"""Matrix functions, ranks and condition numbers, with the names of NumPy and SciPy."""

from __future__ import annotations

import operator
from functools import partial
from typing import Literal

from .._types import NormOrder, norm_order
from ._linalg import for_each_matrix, solver
from ._tracing import current
from ._value import Operand, Value, apply_all


def expm(A: Operand) -> Value:
    """Returns the matrix exponential."""
    return solver("expm", A)[0]


def sqrtm(A: Operand) -> Value:
    """Returns the principal square root. In a real program, a negative eigenvalue fails."""
    return solver("sqrtm", A)[0]


def matrix_power(a: Operand, n: int) -> Value:
    """Returns a square matrix to a whole power, which may be negative."""
    power = partial(apply_all, "matrix_power", integers=[operator.index(n)])
    return for_each_matrix(power, a)[0]


def polar(a: Operand, side: Literal["right", "left"] = "right") -> tuple[Value, Value]:
    """Returns U and the positive semidefinite P, with A = U·P or, on the left, P·U."""
    if side not in ("right", "left"):
        raise ValueError(f'`side` is {side!r}, but must be "right" or "left"')
    u, p = solver(f"polar_{side}", a)
    return u, p


def pinv(a: Operand, rcond: float | None = None, *, rtol: float | None = None) -> Value:
    """Returns the pseudo-inverse. `rcond` and `rtol` are two names for one option."""
    cutoff = rtol if rcond is None else rcond
    return for_each_matrix(lambda a: [Value(current().pinv(a._id, cutoff))], a)[0]


def matrix_rank(A: Operand, *, rtol: float | None = None) -> Value:
    """Returns the number of singular values that exceed `rtol` times the largest."""
    return for_each_matrix(lambda a: [Value(current().matrix_rank(a._id, rtol))], A)[0]


def cond(x: Operand, p: NormOrder = None) -> Value:
    """Returns the condition number, which is infinite for a singular item."""
    order = norm_order(p)
    return for_each_matrix(lambda a: [Value(current().cond(a._id, order))], x)[0]


def cholesky_update(factor: Operand, x: Operand) -> Value:
    """Returns the lower Cholesky factor of L·Lᴴ + x·xᴴ, given L and the vector x."""
    return apply_all("cholesky_update", factor, x)[0]


def cholesky_downdate(factor: Operand, x: Operand) -> Value:
    """Returns the lower Cholesky factor of L·Lᴴ − x·xᴴ. An item fails if it has none."""
    return apply_all("cholesky_downdate", factor, x)[0]
