"""Tracing a function, and running what comes of it."""

import inspect
from collections.abc import Callable
from functools import lru_cache, update_wrapper
from typing import Any

import numpy as np

from .. import _native
from .._types import AnyArray
from ._value import CURRENT, Tracing, Value

MAX_TRACES = 128


class Program:
    """A function of `Value`s that runs as one kernel, on arrays of any kind.

    It is called with arrays and numbers. An array's last two axes are its matrices, and
    those before them broadcast. A number is a 1×1 value. The function returns a value or
    a tuple of them, and is traced once for each type and shape of the matrices.
    """

    def __init__(self, function: Callable[..., Value | tuple[Value, ...]]) -> None:
        update_wrapper(self, function)
        self._function, self._signature = function, inspect.signature(function)
        kinds = {parameter.kind for parameter in self._signature.parameters.values()}
        if kinds & {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD}:
            raise TypeError("each parameter of a program needs a name of its own")
        self._specialize = lru_cache(MAX_TRACES)(self._trace)

    def __call__(self, /, *args: AnyArray, **kwargs: AnyArray) -> Any:
        """Runs it. If it has a solver, it waits, and raises `LinAlgError` on failure."""
        return self._run(args, kwargs, check=True)[0]

    def call_ex(self, /, *args: AnyArray, **kwargs: AnyArray) -> tuple[Any, AnyArray]:
        """Runs it without waiting, and also returns `info`. What failed is NaN."""
        return self._run(args, kwargs, check=False)

    def _run(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], check: bool
    ) -> tuple[Any, AnyArray]:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        arguments = [
            (name, given.item() if isinstance(given, np.generic) else given)
            for name, given in bound.arguments.items()
        ]
        return _native.run_program(self._specialize, arguments, check)

    def _trace(
        self, dtype: str, matrices: tuple[tuple[str, int, int, bool], ...]
    ) -> _native.Program:
        tracing = Tracing(dtype)
        trace = tracing.trace
        traced = {
            name: trace.matrix(name, (rows, cols), is_shared)
            for name, rows, cols, is_shared in matrices
        }
        bound = self._signature.bind_partial()
        for name in self._signature.parameters:
            bound.arguments[name] = tracing.value(
                traced.get(name) or trace.scalar(name)
            )
        outer = CURRENT.set(tracing)
        try:
            returned = self._function(*bound.args, **bound.kwargs)
        finally:
            CURRENT.reset(outer)
        results = returned if isinstance(returned, tuple) else (returned,)
        numbers = [tracing.number_of(result) for result in results]
        return trace.finish(numbers, isinstance(returned, tuple), tracing.may_fail)
