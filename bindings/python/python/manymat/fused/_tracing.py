"""The program that is being traced in the current context."""

from contextvars import ContextVar

from .. import _native

CURRENT: ContextVar[_native.Trace | None] = ContextVar("trace", default=None)


def current() -> _native.Trace:
    if (trace := CURRENT.get()) is None:
        raise ValueError(
            "this operation works only inside a function that fused.Program traces"
        )
    return trace
