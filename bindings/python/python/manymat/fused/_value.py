"""The symbolic values with which a function is traced."""

from __future__ import annotations

from contextvars import ContextVar
from numbers import Complex
from typing import NoReturn, TypeAlias

from .. import _native

Operand: TypeAlias = "Value | complex"


class Tracing:
    """The state of a program while its function is being traced."""

    def __init__(self, dtype: str) -> None:
        self.trace = _native.Trace(dtype)
        self.may_fail = False

    def value(self, traced: tuple[int, tuple[int, int]]) -> Value:
        return Value(self, *traced)

    def id_of(self, operand: Operand) -> int:
        if isinstance(operand, Complex):
            return self.trace.constant(complex(operand))[0]
        if not isinstance(operand, Value):
            found = type(operand).__name__
            raise TypeError(f"a program cannot use a {found}: make it an argument")
        if operand._tracing is not self:
            raise ValueError("the value belongs to another program")
        return operand._id


CURRENT: ContextVar[Tracing | None] = ContextVar("tracing", default=None)


def current() -> Tracing:
    if (tracing := CURRENT.get()) is None:
        raise ValueError(
            "this operation works only inside a function that fused.Program traces"
        )
    return tracing


def apply(operation: str, *operands: Operand) -> Value:
    tracing = current()
    ids = [tracing.id_of(operand) for operand in operands]
    return tracing.value(tracing.trace.apply(operation, ids))


class Value:
    """A symbolic matrix in a program that is being traced. Each item has its own elements.

    `@` is the matrix product. `*`, `/`, `>` and `<` are elementwise, and broadcast any
    axis of length one. `+` and `-` need equal shapes, unless one operand is a number or
    a 1×1 value.
    """

    # This makes a NumPy scalar defer to the reflected operators below.
    __array_ufunc__ = None

    def __init__(self, tracing: Tracing, value_id: int, shape: tuple[int, int]) -> None:
        self._tracing, self._id, self._shape = tracing, value_id, shape

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self._shape

    @property
    def mT(self) -> Value:
        """The transpose."""
        return apply("t", self)

    @property
    def mH(self) -> Value:
        """The conjugate transpose."""
        return self.mT.conj()

    @property
    def real(self) -> Value:
        """The real part of each element. It still has the program's element type."""
        return apply("re", self)

    def conj(self) -> Value:
        """Returns the complex conjugate."""
        return apply("conj", self)

    def gram(self) -> Value:
        """Returns A·Aᴴ. The result is exactly Hermitian."""
        return apply("gram", self)

    def reshape(self, shape: tuple[int, int]) -> Value:
        """Returns the same elements with another shape, in row-major order."""
        tracing = current()
        return tracing.value(tracing.trace.reshape(tracing.id_of(self), *shape))

    def __matmul__(self, other: Value) -> Value:
        # Check the shapes here, because the Rust builder treats a 1×1 operand as a
        # scalar.
        if isinstance(other, Complex) or self.shape[1] != other.shape[0]:
            raise ValueError(f"{self} @ {other}: columns and rows do not match")
        return apply("matmul", self, other)

    def __add__(self, other: Operand) -> Value:
        return apply("add", self, other)

    def __radd__(self, other: complex) -> Value:
        return apply("add", other, self)

    def __sub__(self, other: Operand) -> Value:
        return apply("sub", self, other)

    def __rsub__(self, other: complex) -> Value:
        return apply("sub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return apply("mul", self, other)

    def __rmul__(self, other: complex) -> Value:
        return apply("mul", other, self)

    def __truediv__(self, other: Operand) -> Value:
        return apply("div", self, other)

    def __rtruediv__(self, other: complex) -> Value:
        return apply("div", other, self)

    def __gt__(self, other: Operand) -> Value:
        return apply("greater", self, other)

    def __lt__(self, other: Operand) -> Value:
        return apply("greater", other, self)

    def __neg__(self) -> Value:
        return apply("neg", self)

    def __abs__(self) -> Value:
        return apply("abs", self)

    def __bool__(self) -> NoReturn:
        raise TypeError("a traced value has no single truth value: use fused.where")

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError("traced values can be compared only with > and <")

    def __repr__(self) -> str:
        return f"Value(shape={self.shape})"
