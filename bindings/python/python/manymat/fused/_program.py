"""Traces a Python function into a fused program, and runs that program."""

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
    """A decorator that compiles a function of `Value`s into a single kernel.

    Call the program with numbers and with arrays of any supported library. The last two
    axes of an array are its matrices, and any axes before them broadcast. A number
    becomes a 1×1 value. The function must return a value or a tuple of values. It is
    traced once for each combination of element type and matrix shapes.
    """

    def __init__(self, function: Callable[..., Value | tuple[Value, ...]]) -> None:
        update_wrapper(self, function)
        self._function, self._signature = function, inspect.signature(function)
        kinds = {parameter.kind for parameter in self._signature.parameters.values()}
        if kinds & {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD}:
            raise TypeError(
                "a program cannot take *args or **kwargs: "
                "each parameter needs a name of its own"
            )
        self._specialize = lru_cache(MAX_TRACES)(self._trace)

    def __call__(self, /, *args: AnyArray, **kwargs: AnyArray) -> Any:
        """Runs the program.

        If it contains a solver, this waits for the device, and raises `LinAlgError` if
        a matrix failed.
        """
        return self._run(args, kwargs, check=True)[0]

    def call_ex(self, /, *args: AnyArray, **kwargs: AnyArray) -> tuple[Any, AnyArray]:
        """Runs the program without synchronising, and returns its results and `info`.

        Results that depend on a failed factorisation are NaN.
        """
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
        ids = [tracing.id_of(result) for result in results]
        return trace.finish(ids, isinstance(returned, tuple), tracing.may_fail)
