"""The level-3 routines as operations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

from .. import _native, blas, fused
from .._array_api import with_vectors
from .._types import AnyArray, Side, Uplo
from ..fused import Value
from .derivative import ByPosition, cotangents_of, tangents_of
from .operation import Framework, Spec, XlaRoutine
from .routine import Routine


@dataclass(frozen=True)
class Gemm(Routine):
    """α·A·B. Its derivatives are products too, so they keep the tensor cores and the type."""

    alpha: float
    signature = "mk, kn -> mn"

    def run(self, arrays: Sequence[AnyArray], check: bool) -> list[AnyArray]:
        return [blas.gemm(*arrays, alpha=self.alpha)]

    def xla_routine(self, inputs: tuple[Spec, ...]) -> XlaRoutine:
        return XlaRoutine("gemm", [self.alpha], self.layout_for(inputs).results, True)


@tangents_of.register
def _gemm_tangents(
    gemm: Gemm,
    framework: Framework,
    primals: Sequence[AnyArray],
    given: ByPosition,
    wanted: tuple[int, ...],
) -> ByPosition:
    a, b = primals
    pairs = ((a, it) if nth else (it, b) for nth, it in given.items())
    return {0: reduce(add, (framework.apply(gemm, *pair)[0] for pair in pairs))}


def _folded(framework: Framework, x: AnyArray, depth: int, axes: list[int]) -> AnyArray:
    """Moves these of the `depth` batch axes into the rows, and leaves them with length one."""
    shape = (1,) * (depth + 2 - x.ndim) + tuple(x.shape)
    moved = framework.xp.moveaxis(
        x.reshape(shape), axes, list(range(depth - len(axes), depth))
    )
    kept = (1 if axis in axes else shape[axis] for axis in range(depth))
    return moved.reshape(
        *kept, math.prod(shape[axis] for axis in axes) * shape[-2], shape[-1]
    )


@cotangents_of.register
def _gemm_cotangents(
    gemm: Gemm,
    framework: Framework,
    primals: Sequence[AnyArray],
    given: ByPosition,
    wanted: tuple[int, ...],
) -> ByPosition:
    def gradient(nth: int) -> AnyArray:
        other, shape = primals[1 - nth].mT, tuple(primals[nth].shape)
        other = other.conj() if framework.reverse_mode == "adjoint" else other
        left, right = (other, given[0]) if nth else (given[0], other)
        depth = given[0].ndim - 2
        padded = (1,) * (depth + 2 - len(shape)) + shape
        shared = [it for it in range(depth) if padded[it] == 1 != given[0].shape[it]]
        if shared:
            # One long product sums over the items that share the operand, without a result for each.
            left = _folded(framework, left.mT, depth, shared).mT
            right = _folded(framework, right, depth, shared)
        return framework.sum_to(framework.apply(gemm, left, right)[0], shape)

    return {nth: gradient(nth) for nth in wanted}


@dataclass(frozen=True)
class Structured(Routine):
    """A level-3 routine other than gemm, with α = 1 and β = 0."""

    name: str
    side: Side = "left"
    uplo: Uplo = "lower"
    unit_diag: bool = False

    @property
    def signature(self) -> str:
        if self.name.endswith("k"):
            return "nk, nk -> nn" if "2" in self.name else "nk -> nn"
        return "nn, nk -> nk" if self.side == "left" else "nn, kn -> kn"

    def _triangle(self, a: Value, gap: int = 0) -> Value:
        return fused.tril(a, -gap) if self.uplo == "lower" else fused.triu(a, gap)

    def formula(self, a: Value, b: Value | None = None) -> list[Value]:
        def mirror(x: Value) -> Value:
            return x.mH if self.name.startswith("he") else x.mT

        if b is None:
            return [self._triangle(a @ mirror(a))]
        if "2" in self.name:
            return [self._triangle(a @ mirror(b) + b @ mirror(a))]
        if self.name == "trsm":
            return [self._solved(a, b)]
        strict = self._triangle(a, 1)
        diagonal = fused.diagonal(a.real if self.name == "hemm" else a)
        whole = strict + (fused.eye(len(a)) if self.unit_diag else fused.diag(diagonal))
        whole = whole if self.name == "trmm" else whole + mirror(strict)
        return [whole @ b if self.side == "left" else b @ whole]

    def _solved(self, a: Value, b: Value) -> Value:
        is_unit = self.unit_diag
        if self.side == "left":
            return fused.solve_triangular(a, b, uplo=self.uplo, unit_diag=is_unit)
        other: Uplo = "upper" if self.uplo == "lower" else "lower"
        return fused.solve_triangular(a.mT, b.mT, uplo=other, unit_diag=is_unit).mT

    def run(self, arrays: Sequence[AnyArray], check: bool) -> list[AnyArray]:
        options = self.side, self.uplo, self.unit_diag
        return [_native.product(self.name, options, 1, arrays[0], arrays[-1], 0, None)]


def matmul(framework: Framework, a: AnyArray, b: AnyArray) -> AnyArray:
    """`a @ b`, where either may be a vector."""
    return with_vectors(lambda *pair: framework.apply(Gemm(1.0), *pair)[0], a, b)
