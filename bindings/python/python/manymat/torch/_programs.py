"""Calls a `fused.Program` through the operator."""

import threading
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._autodiff.operation import HALVES, program_type, with_kind
from .._autodiff.programs import call_program
from ..fused._program import PROGRAMS
from ..fused._tree import Structure, flatten, unflatten
from ._conventions import autocast, like_pytorch
from ._operator import TORCH

# A graph can hold only tensors, so Dynamo learns from here how a program's results nest.
# Each way of nesting is an attribute, which Dynamo can read and guard.
_STRUCTURES = SimpleNamespace()
_NAMES: dict[Structure, str] = {}
_LAST = threading.local()


def run(
    token: str, args: tuple[Any, ...], kwargs: dict[str, Any], check: bool
) -> tuple[Any, Any]:
    """Returns the results, and unless `check` is set, the status."""
    *leaves, info = _leaves(token, args, kwargs, check)
    structure = getattr(_STRUCTURES, _name_of_last_structure())
    return unflatten(structure, leaves), None if check else info


@like_pytorch()
def _leaves(
    token: str, args: tuple[Any, ...], kwargs: dict[str, Any], check: bool
) -> tuple[Tensor, ...]:
    program = PROGRAMS[token]
    tensors = _as_tensors(program._bound(args, kwargs), program._signature is not None)
    apply = partial(TORCH.apply, check=check)
    results, last = call_program(TORCH, apply, program, tensors)
    leaves, structure = flatten(results)
    _LAST.name = _NAMES.setdefault(structure, f"at_{id(structure)}")
    vars(_STRUCTURES).setdefault(_LAST.name, structure)
    return *leaves, last


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _name_of_last_structure() -> str:
    return str(_LAST.name)


def _as_tensors(given: dict[str, Any], has_signature: bool) -> dict[str, Tensor]:
    """The arguments as tensors of the program's precision, on one device."""
    device = next(it.device for it in given.values() if isinstance(it, Tensor))
    numbers = int, float, complex, torch.SymInt, torch.SymFloat
    tensors = {
        name: it
        if isinstance(it, Tensor)
        else torch.tensor(np.array(it), device=device)
        for name, it in given.items()
        if not isinstance(it, numbers)
    }
    for name, tensor in tensors.items():
        (tensor,) = autocast((tensor,), "single")
        is_mask = tensor.dtype == torch.bool and has_signature
        is_float = tensor.is_floating_point() or tensor.is_complex()
        tensors[name] = tensor if is_mask or is_float else tensor.double()
    specs = [TORCH.spec(it) for it in tensors.values() if it.dtype != torch.bool]
    if specs and all(it.dtype == specs[0].dtype and it.dtype in HALVES for it in specs):
        raise TypeError(f"solvers do not support {specs[0].dtype}: convert to float32")
    dtype = program_type(specs) if specs else "float64"

    def converted(name: str) -> Tensor:
        if name in tensors:
            kind = TORCH.spec(tensors[name]).kind
            return tensors[name].to(getattr(torch, with_kind(dtype, kind)))
        kind = "complex" if isinstance(given[name], complex) else "real"
        own = getattr(torch, with_kind(dtype, kind))
        shape = () if has_signature else (1, 1)
        return torch.full(shape, given[name], dtype=own, device=device)

    return {name: converted(name) for name in given}
