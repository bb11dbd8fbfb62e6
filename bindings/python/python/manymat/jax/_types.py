"""JAX's promotion of arguments to one floating-point type."""

from typing import Any

import jax.numpy as jnp

from .._autodiff.operation import HALVES
from .._types import AnyArray


def float_type(*arrays: AnyArray) -> str:
    return jnp.result_type(*arrays, float).name


def solver_type(*arrays: AnyArray) -> str:
    if (dtype := float_type(*arrays)) in HALVES:
        raise TypeError(f"solvers do not support {dtype}: convert to float32")
    return dtype


def floats(*arrays: AnyArray) -> Any:
    given = list(map(jnp.asarray, arrays))
    return [it.astype(float_type(*given)) for it in given]


def for_solver(*arrays: AnyArray) -> Any:
    given = floats(*arrays)
    solver_type(*given)
    if given[0].ndim < 2:
        raise ValueError(
            f"the matrix has shape {given[0].shape}, but needs at least two axes"
        )
    return given
