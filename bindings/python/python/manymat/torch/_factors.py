"""The operations that take or give LAPACK's packed factors. Only PyTorch has them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from .. import _native, fused
from .._autodiff.operation import Layout, Operation, Spec
from .._autodiff.routine import Routine
from .._autodiff.solvers import Arrays, Solver
from .._types import AnyArray
from ..fused import Value
from ..fused._value import apply


@dataclass(frozen=True)
class Lu(Solver):
    """The packed factors and the pivots. The derivative needs the permutation matrix too."""

    has_permutation: bool = False

    @property
    def signature(self) -> str:
        return "mn -> mn, p:int32" + ", mm" * self.has_permutation

    def layout(self, items: Sequence[Spec]) -> Layout:
        saved = (0, 2) if self.has_permutation else ()
        return Layout(super().layout(items).results, (0,), saved)

    def with_saved(self) -> Operation:
        return Lu(has_permutation=True)

    def formula(self, a: Value, factors: Value, permutation: Value) -> list[Value]:
        return [apply("assume_lu_factors", permutation.mT @ a, factors)]

    def run(self, arrays: Arrays, check: bool) -> list[AnyArray]:
        results = _native.lu_factor(arrays[0], check)
        if self.has_permutation:
            results.insert(
                2, torch.lu_unpack(results[0], results[1], unpack_data=False)[0]
            )
        return results


@dataclass(frozen=True)
class _Indefinite(Routine):
    hermitian: bool

    def formula(self, *_: Value) -> list[Value]:
        raise NotImplementedError("as in PyTorch, LDL has no derivative: use `solve`")


@dataclass(frozen=True)
class LdlFactor(_Indefinite):
    signature = "nn -> nn, n:int32"
    has_status = True

    def run(self, arrays: Arrays, check: bool) -> list[AnyArray]:
        return _native.ldl_factor(arrays[0], self.hermitian, check)


@dataclass(frozen=True)
class LdlSolve(_Indefinite):
    signature = "nn, n, nk -> nk"
    unbroadcast = (0, 1)

    def run(self, arrays: Arrays, check: bool) -> list[AnyArray]:
        return _native.ldl_solve(arrays[0], arrays[1], arrays[2], self.hermitian)


@dataclass(frozen=True)
class HouseholderProduct(Routine):
    signature = "mn, k -> mn"

    def formula(self, a: Value, tau: Value) -> list[Value]:
        identity = fused.eye(len(a))[:, : a.shape[1]]
        q, reflectors = identity, fused.tril(a, -1) + identity
        for nth in reversed(range(len(tau))):
            v = reflectors[:, nth : nth + 1]
            q = q - (tau[nth] * v) @ (v.mH @ q)
        return [q]

    def run(self, arrays: Arrays, check: bool) -> list[AnyArray]:
        return _native.householder_product(arrays[0], arrays[1])
