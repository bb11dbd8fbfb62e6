"""Compiles a chain of matrix operations into a single kernel.

Write the function for one item of the batch, and call it with whole batches:

    @fused.Program
    def ridge(a, b, damping):
        normal = a.mT.gram() + damping * fused.eye(a.shape[1])
        return fused.solve(normal, a.mT @ b, positive_definite=True)

    x = ridge(designs, targets, 0.1)
"""

from ._functions import (
    cholesky,
    exp,
    eye,
    isfinite,
    log,
    solve,
    solve_triangular,
    sqrt,
    where,
)
from ._program import Program
from ._value import Value

__all__ = [
    "Program",
    "Value",
    "cholesky",
    "exp",
    "eye",
    "isfinite",
    "log",
    "solve",
    "solve_triangular",
    "sqrt",
    "where",
]
