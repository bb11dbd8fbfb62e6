"""The derivatives of any operation, which are operations themselves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, singledispatch
from typing import Any, ClassVar, TypeAlias

from .. import fused
from .._types import AnyArray
from ..fused import Value
from .operation import (
    Framework,
    Layout,
    Mode,
    Operation,
    Shape,
    Spec,
    XlaRoutine,
    cached,
)

ByPosition: TypeAlias = Mapping[int, AnyArray]


@singledispatch
def tangents_of(
    operation: Operation,
    framework: Framework,
    primals: Sequence[AnyArray],
    given: ByPosition,
    wanted: tuple[int, ...],
) -> ByPosition:
    """The tangents of the `wanted` results, given those of some inputs.

    `primals` are the inputs, followed by the saved results.
    """
    specs = tuple(map(framework.spec, primals))
    derivative = _derivative(operation, "jvp", tuple(given), wanted, specs)
    found = framework.apply(derivative, *primals, *given.values())
    return dict(zip(wanted, found, strict=True))


@singledispatch
def cotangents_of(
    operation: Operation,
    framework: Framework,
    primals: Sequence[AnyArray],
    given: ByPosition,
    wanted: tuple[int, ...],
) -> ByPosition:
    """The cotangents of the `wanted` inputs, given those of some results."""
    mode, specs = framework.reverse_mode, tuple(map(framework.spec, primals))
    derivative = _derivative(operation, mode, wanted, tuple(given), specs)
    found = framework.apply(derivative, *primals, *given.values())
    return dict(zip(wanted, found, strict=True))


@cached
def _derivative(
    of: Operation,
    mode: Mode,
    inputs: tuple[int, ...],
    results: tuple[int, ...],
    specs: tuple[Spec, ...],
) -> Derivative:
    layout = of.layout_for(specs[: len(of.ranks)])
    ranks = [len(it.shape) for it in layout.results]
    seeds = (
        [of.ranks[nth] for nth in inputs]
        if mode == "jvp"
        else [ranks[nth] for nth in results]
    )
    added = *(ranks[nth] for nth in layout.saved), *seeds
    return Derivative(of, mode, inputs, results, added)


@dataclass(frozen=True)
class Derivative(Operation):
    """The derivative of some results of an operation with respect to some of its inputs.

    It takes that operation's inputs, its saved results, and then the seeds. Those are the
    tangents of the inputs in forward mode, and otherwise the cotangents of the results.
    """

    of: Operation
    mode: Mode
    of_inputs: tuple[int, ...]
    of_results: tuple[int, ...]
    added_ranks: tuple[int, ...]

    @cached_property
    def ranks(self) -> tuple[int, ...]:
        return self.of.ranks + self.added_ranks

    @property
    def first_seed(self) -> int:
        seeds = self.of_inputs if self.mode == "jvp" else self.of_results
        return len(self.ranks) - len(seeds)

    @property
    def program(self) -> object:
        return self.of.program

    @property
    def promotes(self) -> bool:
        return self.of.promotes

    @property
    def unbroadcast(self) -> tuple[int, ...]:
        added = range(len(self.of.ranks), len(self.ranks))
        return (*self.of.unbroadcast, *added) if self.of.unbroadcast else ()

    @cached_property
    def summed(self) -> Mapping[int, int]:
        if self.mode != "jvp":
            return dict(enumerate(self.of_inputs))
        inner = self.of.summed
        return {nth: inner[it] for nth, it in enumerate(self.of_results) if it in inner}

    def layout(self, items: Sequence[Spec]) -> Layout:
        if self.mode == "jvp":
            inner = self.of.layout(items[: len(self.of.ranks)]).results
            results = [inner[nth] for nth in self.of_results]
        else:
            results = [items[nth] for nth in self.of_inputs]
        return Layout(results, tuple(range(len(results))))

    def formula(self, *values: Value) -> list[Value]:
        own, seeds = values[: self.first_seed], list(values[self.first_seed :])

        def function(*varied: Value) -> list[Value]:
            replaced = dict(zip(self.of_inputs, varied, strict=True))
            results = self.of.formula(*map(replaced.get, range(len(own)), own))
            return [results[nth] for nth in self.of_results]

        primals = [own[nth] for nth in self.of_inputs]
        if self.mode == "jvp":
            return list(fused.jvp(function, primals, seeds)[1])
        pullback = fused.vjp(function, *primals)[1]
        if self.mode == "vjp":
            return list(pullback(seeds))
        return [it.conj() for it in pullback([seed.conj() for seed in seeds])]

    def _backward(self, shapes: Sequence[Shape]) -> WithBackward | None:
        of = self.of
        if not isinstance(of, WithBackward) or self.of_results != (0,):
            return None
        if self.mode == "jvp" and not of.is_elementwise:
            return None
        is_covered = max(self.of_inputs) < of.gradients and of.has_routine(shapes)
        return of if is_covered else None

    def run(self, arrays: Sequence[AnyArray], check: bool) -> list[AnyArray] | None:
        if (of := self._backward([it.shape for it in arrays])) is None:
            return None
        gradients = of.run_backward(max(self.of_inputs) + 1, *arrays)
        return [gradients[nth] for nth in self.of_inputs]

    def xla_routine(self, inputs: tuple[Spec, ...]) -> XlaRoutine | None:
        of = self._backward([it.shape for it in inputs])
        return None if of is None else of.xla_backward(max(self.of_inputs) + 1, inputs)


@dataclass(frozen=True)
class WithBackward(Operation):
    """An operation on real numbers whose first gradient has a routine of its own."""

    gradients: ClassVar[int]
    """How many of the leading inputs that routine has gradients for."""
    is_elementwise: ClassVar[bool] = False
    """Whether the Jacobian is diagonal, so that the same routine serves in forward mode."""

    def has_routine(self, shapes: Sequence[Shape]) -> bool:
        """Whether the routines of both directions take inputs of these shapes."""
        return True

    def run_backward(self, count: int, *arrays: Any) -> list[AnyArray]:
        """The gradients of at least the first `count` inputs."""
        raise NotImplementedError

    def xla_backward(self, count: int, inputs: tuple[Spec, ...]) -> XlaRoutine:
        raise NotImplementedError
