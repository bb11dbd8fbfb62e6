"""The program that is being traced in the current context."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .. import _native

CURRENT: ContextVar[_native.Trace | None] = ContextVar("trace", default=None)


def current() -> _native.Trace:
    if (trace := CURRENT.get()) is None:
        raise ValueError(
            "this operation works only inside a function that fused.Program traces"
        )
    return trace


@contextmanager
def tracing(dtype: str, promotes: bool) -> Iterator[_native.Trace]:
    """Starts a program. If it `promotes`, all of its values have its own type."""
    trace = _native.Trace(dtype, promotes)
    outer = CURRENT.set(trace)
    try:
        yield trace
    finally:
        CURRENT.reset(outer)
