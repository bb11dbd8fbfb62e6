"""The symbolic arrays with which a function is traced."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Complex
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from ._tracing import current

Operand: TypeAlias = "Value | ArrayLike"
Axes: TypeAlias = int | Sequence[int] | None
Shape: TypeAlias = int | Sequence[int]

# The functions of `manymat.fused` by name, to which those of NumPy hand a `Value`.
LIKE_NUMPY: dict[str, Callable[..., Any]] = {}


def asarray(x: Operand | Sequence[Any]) -> Value:
    """Returns a number, a NumPy array or nested lists as a value.

    The lists may hold values. Anything else becomes a constant of the program.
    """
    if isinstance(x, Value):
        if x._trace is not current():
            raise ValueError("the value belongs to another program")
        return x
    if isinstance(x, (list, tuple)) and _holds_values(x):
        return apply("stack", *x, integers=[0])
    if not isinstance(x, (Complex, np.ndarray, np.generic, list, tuple)):
        found = type(x).__name__
        raise TypeError(f"a program cannot use a {found}: make it an argument")
    array = np.asarray(x)
    constant = Value(
        current().constant(array.shape, array.astype(complex).ravel().tolist())
    )
    return constant != 0 if array.dtype == bool else constant


def _holds_values(x: object) -> bool:
    is_list = isinstance(x, (list, tuple))
    return isinstance(x, Value) or (is_list and any(map(_holds_values, x)))  # type: ignore[call-overload]


def ids_of(operands: Iterable[Any]) -> list[int]:
    return [asarray(operand)._id for operand in operands]


def apply_all(
    operation: str, *operands: Any, integers: Sequence[int] = ()
) -> list[Value]:
    return list(map(Value, current().apply(operation, ids_of(operands), integers)))


def apply(operation: str, *operands: Any, integers: Sequence[int] = ()) -> Value:
    return apply_all(operation, *operands, integers=integers)[0]


def lengths(shape: Shape) -> list[int]:
    return list(shape) if isinstance(shape, Iterable) else [shape]


def _operator(name: str, reflected: bool = False) -> Callable[[Value, Operand], Value]:
    return lambda self, other: apply(
        name, *((other, self) if reflected else (self, other))
    )


class TracedIndices:
    """What an argument that is `Indices` becomes inside a program."""

    def __init__(self, traced: tuple[int, list[int], str]) -> None:
        self._trace, self._id, self.shape = current(), traced[0], tuple(traced[1])

    def id_in_program(self) -> int:
        if self._trace is not current():
            raise ValueError("the indices belong to another program")
        return self._id


class Value:
    """A symbolic array of up to four axes in a program that is being traced.

    Each item has its own elements. It has NumPy's operators, indexing and broadcasting,
    and NumPy's functions accept it if `manymat.fused` has one of the same name.
    """

    def __init__(self, traced: tuple[int, list[int], str]) -> None:
        self._trace, (self._id, shape, self._kind) = current(), traced
        self._shape = tuple(shape)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._shape)

    @property
    def T(self) -> Value:
        """The array with its axes in reverse order."""
        return self.transpose()

    @property
    def mT(self) -> Value:
        """The array with its last two axes swapped."""
        return apply("matrix_transpose", self)

    @property
    def mH(self) -> Value:
        """The conjugate of `mT`."""
        return self.mT.conj()

    @property
    def real(self) -> Value:
        """The real part of each element."""
        return apply("real", self)

    @property
    def imag(self) -> Value:
        """The imaginary part of each element."""
        return apply("imag", self)

    @property
    def at(self) -> _At:
        """As in JAX, `x.at[index].set(v)` and `x.at[index].add(v)` return a changed copy."""
        return _At(self, ())

    def conj(self) -> Value:
        """Returns the complex conjugate."""
        return apply("conj", self)

    def gram(self) -> Value:
        """Returns A·Aᴴ. The result is exactly Hermitian."""
        return apply("gram", self)

    def reshape(self, *shape: Any) -> Value:
        """Returns the same elements with another shape, in row-major order. One length may be -1."""
        lens = lengths(shape[0] if len(shape) == 1 else shape)
        if lens.count(-1) == 1 and (known := -math.prod(lens)) > 0:
            lens[lens.index(-1)] = self.size // known
        return apply("reshape", self, integers=lens)

    def ravel(self) -> Value:
        """Returns the elements as a vector, in row-major order."""
        return self.reshape(-1)

    def transpose(self, *axes: Any) -> Value:
        """Returns the array with its axes in this order, or else reversed."""
        order = axes[0] if len(axes) == 1 else axes or None
        order = range(self.ndim)[::-1] if order is None else order
        return apply("transpose", self, integers=lengths(order))

    def _reduce(self, name: str, axis: Axes, keepdims: bool) -> Value:
        axes = (
            range(self.ndim)
            if axis is None
            else normalize_axis_tuple(lengths(axis), self.ndim)
        )
        result = apply(name, self, integers=list(axes))
        kept = [1 if nth in axes else length for nth, length in enumerate(self.shape)]
        return result.reshape(kept) if keepdims else result

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> Value:
        """Returns the sum along `axis`, or of all elements."""
        return self._reduce("sum", axis, keepdims)

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Value:
        """Returns the mean along `axis`, or of all elements."""
        total = self.sum(axis, keepdims=keepdims)
        return total / (self.size // total.size)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Value:
        """Returns the least real part along `axis`, or of all elements."""
        return self._reduce("min", axis, keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Value:
        """Returns the greatest real part along `axis`, or of all elements."""
        return self._reduce("max", axis, keepdims)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Value:
        """Returns whether any element along `axis` is not zero."""
        return (self != 0).max(axis, keepdims=keepdims)

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Value:
        """Returns whether no element along `axis` is zero."""
        return (self != 0).min(axis, keepdims=keepdims)

    def _index(self, index: Any, value: Operand | None = None) -> Value:
        parts = list(index) if isinstance(index, tuple) else [index]
        dots = [nth for nth, part in enumerate(parts) if part is Ellipsis]
        if dots:
            named = sum(part is not None for part in parts) - 1
            parts[dots[0] : dots[0] + 1] = [slice(None)] * (self.ndim - named)
        replacement = None if value is None else asarray(value)._id
        try:
            return Value(
                current().index(
                    asarray(self)._id, list(map(_encoded, parts)), replacement
                )
            )
        except ValueError as error:
            raise (IndexError if "`index`" in str(error) else ValueError)(
                *error.args
            ) from None

    def __getitem__(self, index: Any) -> Value:
        if isinstance(index, TracedIndices):
            return Value(current().gather(asarray(self)._id, index.id_in_program()))
        if (
            isinstance(index, (list, np.ndarray))
            and np.ndim(index) == 1
            and np.asarray(index).dtype.kind in "iu"
        ):
            return asarray([self[position] for position in index])
        return self._index(index)

    def __setitem__(self, index: Any, value: Operand) -> NoReturn:
        raise TypeError("a traced value cannot be changed: use x = x.at[index].set(v)")

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a value without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Value]:
        return (self[position] for position in range(len(self)))

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", True)
    __and__ = __rand__ = _operator("logical_and")
    __or__ = __ror__ = _operator("logical_or")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __lt__, __le__ = _operator("less"), _operator("less_equal")

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return apply("equal", self, other)

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return apply("not_equal", self, other)

    def __neg__(self) -> Value:
        return apply("negative", self)

    def __pos__(self) -> Value:
        return self

    def __abs__(self) -> Value:
        return apply("abs", self)

    def __invert__(self) -> Value:
        return apply("logical_not", self)

    def __bool__(self) -> NoReturn:
        raise TypeError("a traced value has no single truth value: use fused.where")

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError("a traced value cannot become a NumPy array: use fused.asarray")

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any
    ) -> Any:
        if method != "__call__" or kwargs:
            return NotImplemented
        return self.__array_function__(ufunc, (), args, kwargs)

    def __array_function__(
        self, function: Any, types: object, args: Any, kwargs: Any
    ) -> Any:
        ours = LIKE_NUMPY.get(function.__name__)
        # The functions of `numpy.emath` have the same names, but may give complex results.
        if ours is None or function is getattr(np.emath, function.__name__, None):
            return NotImplemented
        # Unlike `numpy.trace` and `numpy.diagonal`, these take the last two axes.
        if function in (np.linalg.trace, np.linalg.diagonal):
            return ours(*args, axis1=-2, axis2=-1, **kwargs)
        return ours(*args, **kwargs)

    def __repr__(self) -> str:
        return f"Value(shape={self.shape}, {self._kind})"


def _encoded(index: object) -> tuple[str, int | None, int | None, int]:
    if index is None:
        return "new axis", None, None, 0
    if isinstance(index, Value):
        if index._kind == "boolean":
            raise TypeError(
                "a mask cannot be an index, since shapes are fixed: use fused.where"
            )
        return "computed", None, None, asarray(index)._id
    if isinstance(index, slice):
        bounds = (
            None if it is None else _position(it)
            for it in (index.start, index.stop, index.step)
        )
        start, stop, step = bounds
        return "slice", start, stop, 1 if step is None else step
    return "at", None, None, _position(index)


def _position(index: Any) -> int:
    if isinstance(index, (bool, Value)) or not hasattr(index, "__index__"):
        raise TypeError(f"{index!r} cannot be an index or the bound of a slice here")
    return operator.index(index)


class _At:
    """A part of a value, of which a copy is to be changed."""

    def __init__(self, whole: Value, index: Any) -> None:
        self._whole, self._index = whole, index

    def __getitem__(self, index: Any) -> _At:
        return _At(self._whole, index)

    def set(self, value: Operand) -> Value:
        """Returns a copy in which the part is `value`."""
        return self._whole._index(self._index, value)

    def add(self, value: Operand) -> Value:
        """Returns a copy in which `value` is added to the part."""
        return self.set(self._whole._index(self._index) + value)
