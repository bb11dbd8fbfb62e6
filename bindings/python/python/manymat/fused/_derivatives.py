"""Derivatives of functions inside a program, with JAX's names and conventions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from ._loops import Traced, values_of
from ._tracing import current
from ._tree import Structure, flatten, is_alike, unflatten
from ._value import Operand, Value, apply, asarray, ids_of, lengths

Function = Callable[..., Any]


class _Flattened:
    """`function(*arguments)` as a function from the leaves of its arguments to those of its result."""

    def __init__(self, function: Function, arguments: Sequence[Any]) -> None:
        leaves, self.of_arguments = flatten(tuple(arguments))
        self._function, self.at = function, ids_of(leaves)
        self.result: Any = None
        self.of_result: Structure = None

    def __call__(self, traced: list[Traced]) -> list[int]:
        returned = self._function(*unflatten(self.of_arguments, values_of(traced)))
        leaves, self.of_result = flatten(returned)
        values = list(map(asarray, leaves))
        self.result = unflatten(self.of_result, values)
        return ids_of(values)


def _ids_like(name: str, tree: Any, structure: Structure) -> list[int]:
    leaves, found = flatten(tree)
    if not is_alike(found, structure):
        raise TypeError(f"`{name}` must nest as the values that they belong to do")
    return ids_of(leaves)


def _varying(
    function: Function,
    argnums: Sequence[int],
    args: Sequence[Any],
    kwargs: dict[str, Any],
) -> tuple[Function, list[Any]]:
    """`function` of only the arguments `argnums`, and those arguments."""
    if not all(-len(args) <= number < len(args) for number in argnums):
        raise TypeError(
            f"`argnums` is {list(argnums)}, but there are {len(args)} positional arguments"
        )

    def partial(*varied: Any) -> Any:
        given = list(args)
        for number, value in zip(argnums, varied, strict=True):
            given[number] = value
        return function(*given, **kwargs)

    return partial, [args[number] for number in argnums]


def stop_gradient(x: Operand) -> Value:
    """Returns `x`, whose derivative is then taken to be zero."""
    return apply("stop_gradient", x)


def jvp(
    function: Function, primals: Sequence[Any], tangents: Sequence[Any]
) -> tuple[Any, Any]:
    """Returns `function(*primals)`, and its derivative in the direction of `tangents`."""
    flat = _Flattened(function, primals)
    directions = _ids_like("tangents", tuple(tangents), flat.of_arguments)
    results = values_of(current().jvp(flat, flat.at, directions))
    return unflatten(flat.of_result, results), unflatten(flat.of_result, results)


def vjp(
    function: Function, *primals: Any
) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Returns `function(*primals)`, and a function that multiplies by its transposed Jacobian.

    That takes a cotangent for the result, and returns one for each of `primals`.
    """
    flat, trace = _Flattened(function, primals), current()
    number = trace.vjp(flat, flat.at)

    def pullback(cotangent: Any) -> tuple[Any, ...]:
        if current() is not trace:
            raise ValueError("the function belongs to another program")
        found = trace.pull_back(
            number, _ids_like("cotangents", cotangent, flat.of_result)
        )
        return tuple(unflatten(flat.of_arguments, values_of(found)))

    return flat.result, pullback


def value_and_grad(
    function: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Function:
    """Returns a function that gives the result of `function` and its gradient.

    The result must be one real number. With `has_aux`, it is a pair of that number and of
    anything else. For a complex argument x + iy, the gradient is ∂/∂x − i·∂/∂y.
    """

    @wraps(function, updated=())
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        partial, varied = _varying(function, lengths(argnums), args, kwargs)
        returned: Any = None

        def scalar(*arguments: Any) -> Value:
            nonlocal returned
            returned = partial(*arguments)
            value = returned[0] if has_aux else returned
            if isinstance(value, (tuple, list, dict)):
                raise TypeError(
                    "`function` must return one value to have a gradient: see `has_aux`"
                )
            return asarray(value)

        flat = _Flattened(scalar, varied)
        gradients = unflatten(
            flat.of_arguments, values_of(current().grad(flat, flat.at))
        )
        return returned, gradients[0] if isinstance(argnums, int) else gradients

    return both


def grad(
    function: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Function:
    """Returns a function that gives the gradient, or with `has_aux` a pair of that and the rest."""

    @wraps(function, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        returned, found = value_and_grad(function, argnums, has_aux)(*args, **kwargs)
        return (found, returned[1]) if has_aux else found

    return gradient


def jacfwd(function: Function, argnums: int | Sequence[int] = 0) -> Function:
    """Returns a function that gives the Jacobian of `function`, by forward mode.

    Its axes are those of the result, followed by those of the argument.
    """

    @wraps(function, updated=())
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        by_argument = []
        for number in lengths(argnums):
            partial, (varied,) = _varying(function, [number], args, kwargs)
            flat = _Flattened(partial, [asarray(varied)])
            by_argument.append(values_of(current().jacfwd(flat, flat.at[0])))
        leaves = (
            by_argument[0]
            if isinstance(argnums, int)
            else zip(*by_argument, strict=True)
        )
        return unflatten(flat.of_result, leaves)

    return jacobian
