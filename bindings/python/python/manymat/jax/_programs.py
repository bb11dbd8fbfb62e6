"""Calls a `fused.Program` through the primitive."""

from typing import Any

import jax.numpy as jnp

from .._autodiff.operation import with_kind
from .._autodiff.programs import call_program
from .._types import AnyArray
from ..fused import Program
from ._primitive import JAX
from ._types import solver_type


def run(
    program: Program, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, AnyArray]:
    """Returns the results and the status. A traced call cannot raise for a failed item."""
    has_signature = program._signature is not None
    arrays = {
        name: jnp.asarray(it) for name, it in program._bound(args, kwargs).items()
    }
    dtype = solver_type(*arrays.values())

    def converted(array: AnyArray) -> AnyArray:
        kind = JAX.spec(array).kind
        if not has_signature:
            kind = "real" if kind == "boolean" else kind
            array = array.reshape(1, 1) if array.ndim == 0 else array
        return array.astype(with_kind(dtype, kind))

    inputs = {name: converted(it) for name, it in arrays.items()}
    return call_program(JAX, JAX.apply, program, inputs)
