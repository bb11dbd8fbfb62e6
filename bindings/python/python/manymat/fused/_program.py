"""Traces a Python function into a fused program, and runs that program."""

from __future__ import annotations

import inspect
import sys
import traceback
from collections.abc import Callable, Mapping
from functools import lru_cache, partial, update_wrapper
from pathlib import Path
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

import numpy as np

from .. import _native
from .._transforms import is_seen_by_jax, is_seen_by_torch
from .._types import AnyArray
from ._mesh import BatchResult, Indices
from ._signature import Signature
from ._tracing import CURRENT, tracing
from ._tree import Structure, flatten, unflatten
from ._value import TracedIndices, Value, asarray

MAX_TRACES = 128
# A graph of PyTorch's refers to a program by its token.
PROGRAMS: WeakValueDictionary[str, Program] = WeakValueDictionary()

# An argument's name, role, kind and shape, and for indices the length that they refer to.
Declared = tuple[str, str, str, tuple[int, ...], int]


class Program:
    """A decorator that compiles a function of one item's arrays into a single kernel.

    Call the program with numbers, with arrays of any supported library and with `Indices`.
    `signature` says which axes of each argument belong to one item, as in "(n,n),(n)".
    Any axes before those are batch axes, and broadcast. Without a signature, the last two
    axes are an item's, a number is a 1×1 matrix, and all results have the program's type.

    The function returns values, which may be nested in tuples, lists and dicts. It is
    traced once for each combination of element type and shapes. PyTorch and JAX can
    differentiate, map and compile a call that has neither `Indices` nor `out`.
    """

    def __new__(
        cls, function: Callable[..., Any] | None = None, signature: str | None = None
    ) -> Any:
        if function is None:
            return partial(cls, signature=signature)
        return super().__new__(cls)

    def __init__(
        self, function: Callable[..., Any] | None = None, signature: str | None = None
    ) -> None:
        if not callable(function):
            raise TypeError(
                '`function` must be callable: for a decorator, write Program(signature="...")'
            )
        update_wrapper(self, function, updated=())
        self._function, self._text = function, signature
        self._parameters = inspect.signature(function)
        kinds = {parameter.kind for parameter in self._parameters.parameters.values()}
        if kinds & {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD}:
            raise TypeError(
                "a program cannot take *args or **kwargs: each parameter needs a name of its own"
            )
        names = list(self._parameters.parameters)
        self._signature = None if signature is None else Signature(signature, names)
        inputs = {} if self._signature is None else self._signature.inputs
        self._ranks = {name: len(axes) for name, axes in inputs.items()}
        self._has_out_parameter = "out" in names
        self._token = uuid4().hex
        PROGRAMS[self._token] = self
        self._specialize = lru_cache(MAX_TRACES)(self._trace)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs the program, or inside another program, becomes a part of that.

        `out=` takes an array for each result, to which that is written. An array that is
        also an argument is updated in place. If an item can fail, this waits for the
        device, and raises `LinAlgError` if one did.
        """
        if any(map(_has_values, (*args, *kwargs.values()))):
            return self._function(*args, **kwargs)
        return self._dispatch(args, kwargs, check=True)[0]

    def call_ex(self, /, *args: Any, **kwargs: Any) -> tuple[Any, AnyArray]:
        """Runs the program without synchronising, and returns its results and `info`.

        Results that depend on a failed factorisation are NaN.
        """
        return self._dispatch(args, kwargs, check=False)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """Compiles the program for these arguments, and describes how it would run."""
        return "\n\n".join(
            _native.explain(lambda: self._run(args, kwargs, check=False))
        )

    def __get__(self, instance: object, owner: type | None = None) -> Program:
        """As a method, it is traced again whenever an attribute of `instance` is assigned."""
        if instance is None or not inspect.isfunction(self._function):
            return self
        attributes = getattr(instance, "__dict__", {})
        values = [value for name, value in attributes.items() if name != _Methods.KEY]
        methods = attributes.get(_Methods.KEY)
        if methods is None or not methods.is_for(instance, values):
            methods = attributes[_Methods.KEY] = _Methods(instance, values)
        if self not in methods.bound:
            methods.bound[self] = Program(self._function.__get__(instance), self._text)
        bound: Program = methods.bound[self]
        return bound

    def __reduce__(self) -> str | tuple[Any, ...]:
        function = self._function
        if inspect.ismethod(function):
            found = inspect.getattr_static(function.__self__, function.__name__, None)
            if isinstance(found, Program):
                return getattr, (function.__self__, function.__name__)
        name = getattr(function, "__qualname__", "")
        scope: object = sys.modules.get(self.__module__)
        for part in name.split("."):
            scope = getattr(scope, part, None)
        return name if scope is self else (Program, (function, self._text))

    def _bound(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        bound = self._parameters.bind(*args, **kwargs)
        passed = set(bound.arguments)
        bound.apply_defaults()
        return {
            name: given.item() if isinstance(given, np.generic) else given
            for name, given in bound.arguments.items()
            # Such a default is an option, which the function sees as it is.
            if name in passed or not isinstance(given, (bool, str, type(None)))
        }

    def _dispatch(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], check: bool
    ) -> tuple[Any, AnyArray]:
        """Goes through PyTorch or JAX if one of them must see the call."""
        given = *args, *kwargs.values()
        has_out = "out" in kwargs and not self._has_out_parameter
        if not has_out and not any(isinstance(it, Indices) for it in given):
            if is_seen_by_torch(given):
                from ..torch._programs import run as run_in_torch

                return run_in_torch(self._token, args, kwargs, check)
            if is_seen_by_jax(given):
                from ..jax._programs import run as run_in_jax

                return run_in_jax(self, args, kwargs)
        return self._run(args, kwargs, check)

    def _run(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], check: bool
    ) -> tuple[Any, AnyArray]:
        out = None if self._has_out_parameter else kwargs.pop("out", None)
        arguments = [
            (name, it._native if isinstance(it, Indices) else it, self._ranks.get(name))
            for name, it in self._bound(args, kwargs).items()
        ]
        outs = [] if out is None else flatten(out)[0]
        (structure, masks), results, info = _native.run_program(
            self._specialize, arguments, outs, check
        )
        # The device writes truth values as bytes.
        for index in () if outs else masks:
            results[index] = results[index] != 0
        return unflatten(structure, results), info

    def _check_inputs(self, shapes: dict[str, tuple[int, ...]]) -> None:
        for name in (name for name, shape in shapes.items() if 0 in shape):
            raise ValueError(
                f"`{name}` has items of shape {shapes[name]}, but they must not be empty"
            )
        if self._signature is not None:
            self._signature.check(shapes)

    def _applied(
        self, arguments: Mapping[str, Value | TracedIndices]
    ) -> tuple[list[Value], list[Any], Structure]:
        """Traces the function. Returns its values, the leaves that hold them, and how those nest."""
        bound = self._parameters.bind_partial()
        bound.arguments.update(arguments)
        leaves, structure = flatten(_naming_the_line(self._function, bound))
        if structure is not None and structure[0] is type(None):
            raise TypeError("the function returned NoneType, but must return values")
        values = [
            asarray(leaf.value if isinstance(leaf, BatchResult) else leaf)
            for leaf in leaves
        ]
        if self._signature is not None:
            shapes = {name: it.shape for name, it in arguments.items()}
            self._signature.check(shapes, [value.shape for value in values])
        return values, leaves, structure

    def _trace(
        self, dtype: str, declared: tuple[Declared, ...], states: tuple[str | None, ...]
    ) -> _native.Program:
        self._check_inputs({name: shape for name, _, _, shape, _ in declared})
        with tracing(dtype, self._signature is None) as trace:
            arguments: dict[str, Value | TracedIndices] = {}
            for each in declared:
                wrapper = TracedIndices if each[1] == "indices" else Value
                arguments[each[0]] = wrapper(trace.declare(each))
            return self._finish(trace, *self._applied(arguments), states)

    def _finish(
        self,
        trace: _native.Trace,
        values: list[Value],
        leaves: list[Any],
        structure: Structure,
        states: tuple[str | None, ...],
    ) -> _native.Program:
        if states and len(states) != len(leaves):
            raise ValueError(
                f"`out` has {len(states)} arrays, but the function has {len(leaves)} results"
            )
        results, masks = [], []
        for index, (leaf, value) in enumerate(zip(leaves, values, strict=True)):
            state = states[index] if states else None
            if not isinstance(leaf, BatchResult):
                results.append((value._id, state or "", 0))
                masks += [index] if value._kind == "boolean" else []
            elif state:
                raise ValueError(
                    f"`out` cannot be `{state}` for a sum over the batch, which all items read"
                )
            elif leaf.indices is None:
                results.append((value._id, "sum of the batch", 0))
            else:
                results.append(
                    (value._id, "scatter by indices", leaf.indices.id_in_program())
                )
        return trace.finish(results, (structure, masks))


class _Methods:
    """The programs that are bound to an instance, for as long as its attributes stay the same."""

    KEY = "_fused_programs"

    def __init__(
        self, instance: object = None, values: list[object] | None = None
    ) -> None:
        self._owner, self._values = id(instance), values or []
        self.bound: dict[Program, Program] = {}

    def is_for(self, instance: object, values: list[object]) -> bool:
        # A bound program keeps its instance alive, so no other can have the same id.
        return self._owner == id(instance) and list(map(id, values)) == list(
            map(id, self._values)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _Methods, ()


def _has_values(tree: object) -> bool:
    if isinstance(tree, (dict, list, tuple)) and CURRENT.get() is not None:
        return any(map(_has_values, flatten(tree)[0]))
    return isinstance(tree, (Value, TracedIndices))


def _naming_the_line(
    function: Callable[..., Any], bound: inspect.BoundArguments
) -> Any:
    """Calls `function`, and adds the user's line to the message of an error that tracing raises."""
    try:
        return function(*bound.args, **bound.kwargs)
    except (IndexError, TypeError, ValueError) as error:
        frames = traceback.extract_tb(error.__traceback__)
        frames[:] = [
            it for it in frames if not Path(it.filename).is_relative_to(np.__path__[0])
        ]
        is_ours = [
            Path(frame.filename).parent == Path(__file__).parent for frame in frames
        ]
        users = [frame for frame, ours in zip(frames, is_ours, strict=True) if not ours]
        if is_ours[-1] and users:
            named = type(error)(f"{error}, at {users[-1].filename}:{users[-1].lineno}")
            raise named.with_traceback(error.__traceback__) from None
        raise
