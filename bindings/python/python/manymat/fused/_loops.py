"""Loops, with JAX's conventions. What they carry may be nested tuples, lists and dicts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ._arrays import zeros
from ._tracing import current
from ._tree import Structure, flatten, is_alike, unflatten
from ._value import Operand, Value, asarray, ids_of

Traced = tuple[int, list[int], str]

# Single precision cannot count further.
MOST_COUNTED_STEPS = 1 << 24


def values_of(traced: list[Traced]) -> Iterator[Value]:
    return map(Value, traced)


def _carried(carry: Any, structure: Structure) -> list[int]:
    leaves, found = flatten(carry)
    if not is_alike(found, structure):
        raise TypeError("`body` must return a carry that nests as the initial one does")
    return ids_of(leaves)


def fori_loop(
    lower: int | Value, upper: int | Value, body: Callable[[Value, Any], Any], init: Any
) -> Any:
    """Runs `carry = body(i, carry)` for each i in `range(lower, upper)`, and returns the last carry.

    If a bound is a traced value, as a number that is an argument of the program is, this
    is a `while_loop`, and reverse-mode derivatives cannot go through it.
    """
    if isinstance(lower, Value) or isinstance(upper, Value):
        return while_loop(
            lambda state: state[0] < upper,
            lambda state: (state[0] + 1, body(*state)),
            (lower, init),
            max_steps=MOST_COUNTED_STEPS,
        )[1]
    leaves, structure = flatten(init)

    def step(traced: list[Traced]) -> list[int]:
        values = values_of(traced)
        return _carried(body(next(values), unflatten(structure, values)), structure)

    return unflatten(
        structure, values_of(current().fori_loop(lower, upper, ids_of(leaves), step))
    )


def scan(
    body: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Runs `carry, y = body(carry, x)` for each x along the first axis of `xs`.

    It returns the last carry, and the values of y stacked along a new first axis. Without
    `xs`, it takes `length` steps. Sequences of all lengths share one kernel.
    """
    (carried, of_carry), (sequences, of_xs) = flatten(init), flatten(xs)
    if length is None and not sequences:
        raise ValueError("`scan` needs `xs` or `length`")
    of_y: Structure = None

    def step(traced: list[Traced]) -> list[int]:
        nonlocal of_y
        values = values_of(traced)
        returned = body(unflatten(of_carry, values), unflatten(of_xs, values))
        if not isinstance(returned, (tuple, list)) or len(returned) != 2:
            raise TypeError(
                "`body` must return a pair of the carry and an output, which may be None"
            )
        outputs, of_y = flatten(returned[1])
        return _carried(returned[0], of_carry) + ids_of(outputs)

    sequences += [] if length is None else [zeros(length)]
    results = values_of(
        current().scan(ids_of(carried), ids_of(sequences), reverse, step)
    )
    return unflatten(of_carry, results), unflatten(of_y, results)


def while_loop(
    cond: Callable[[Any], Operand],
    body: Callable[[Any], Any],
    init: Any,
    *,
    max_steps: int = 10_000,
) -> Any:
    """Runs `carry = body(carry)` for as long as `cond(carry)` is true, and returns the last carry.

    Each item stops on its own. One whose condition is still true after `max_steps` keeps
    its last carry, and fails. Reverse-mode derivatives cannot go through this loop.
    """
    if max_steps < 1:
        raise ValueError(f"`max_steps` is {max_steps}, but must be positive")
    leaves, structure = flatten(init)

    def test(traced: list[Traced]) -> list[int]:
        return ids_of([asarray(cond(unflatten(structure, values_of(traced))))])

    def step(traced: list[Traced]) -> list[int]:
        return _carried(body(unflatten(structure, values_of(traced))), structure)

    return unflatten(
        structure,
        values_of(current().while_loop(max_steps, ids_of(leaves), test, step)),
    )
