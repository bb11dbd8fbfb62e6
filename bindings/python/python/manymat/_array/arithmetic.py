"""Python's operators. Real arithmetic runs in `ops`, and the rest as small fused programs."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import numpy as np

from .. import fused, ops
from .._array_api import matmul
from .._libraries import to_numpy
from .._native import Array
from .conversions import beside
from .views import as_bool

_Method = Callable[[Array, Any], Array]
_Sign = Literal["==", "!=", "<", "<=", ">", ">="]
_NUMBERS = bool, int, float, complex


def _operand(given: Any) -> Any:
    return (
        given
        if isinstance(given, Array) or type(given) in _NUMBERS
        else to_numpy(given)
    )


def _type_of(array: Array, other: Any) -> np.dtype[Any]:
    """NumPy lets the array decide the precision of a Python number, except in bfloat16."""
    if array.dtype.name == "bfloat16" and type(other) in (bool, int, float):
        return array.dtype
    return np.result_type(
        array.dtype, other if type(other) in _NUMBERS else other.dtype
    )


@cache
def _program(name: str, is_binary: bool) -> fused.Program:
    function = getattr(fused, name)
    if is_binary:
        return fused.Program(lambda x, y: function(x, y), "(),()")
    return fused.Program(lambda x: function(x), "()")


def _fused(name: str, *operands: Array) -> Array:
    dtype = operands[0].dtype
    if dtype.kind in "biu":
        raise TypeError(f"`{name}` does not take an Array of {dtype}: use `astype`")
    wide, program = (
        np.promote_types(dtype, np.float32),
        _program(name, len(operands) == 2),
    )
    result: Array = program(*(it.astype(wide, copy=False) for it in operands))
    return result if wide == dtype else result.astype(dtype)


def _arithmetic(name: str, run: Any, reflected: bool = False) -> _Method:
    def method(self: Array, other: Any) -> Array:
        pair = self, _operand(other)
        dtype = _type_of(*pair)
        if name == "divide" and dtype.kind in "biu":
            dtype = np.dtype(np.float64)
        if dtype.kind == "b":
            raise TypeError(f"`{name}` does not take two masks: use &, | or `astype`")
        x, y = (beside(self, it, dtype) for it in pair[:: -1 if reflected else 1])
        return _fused(name, x, y) if run is None or dtype.kind == "c" else run(x, y)

    return method


def _product(reflected: bool) -> _Method:
    def method(self: Array, other: Any) -> Array:
        pair = self, _operand(other)
        if (dtype := _type_of(*pair)).kind in "biu":
            raise TypeError(f"`@` does not take arrays of {dtype}: use `astype`")
        product: Array = matmul(
            *(beside(self, it, dtype) for it in pair[:: -1 if reflected else 1])
        )
        return product

    return method


def _compared_with_integer(array: Array, sign: _Sign, number: int) -> Array:
    limits = np.iinfo(array.dtype)
    if not limits.min <= number <= limits.max:
        is_true = sign == "!=" or sign[0] == ("<" if number > 0 else ">")
        return as_bool(ops.compare(array, "==" if is_true else "!=", array))
    return as_bool(ops.compare(array, sign, beside(array, number, array.dtype)))


def _comparison(sign: _Sign) -> _Method:
    def method(self: Array, other: Any) -> Any:
        pair = self, _operand(other)
        if type(other) is int and self.dtype.kind in "iu":
            return _compared_with_integer(self, sign, other)
        kinds = {it.dtype.kind for it in pair if type(it) not in _NUMBERS}
        if kinds & set("OSU"):
            return NotImplemented
        dtype = _type_of(*pair)
        if kinds == set("iu") and dtype.kind == "f":
            raise TypeError(
                "no integer type holds both uint64 and a signed type: use `astype`"
            )
        x, y = (beside(self, it, dtype) for it in pair)
        if dtype.kind != "c":
            return as_bool(ops.compare(x, sign, y))
        if sign not in ("==", "!="):
            raise TypeError("complex numbers have no order")
        return _fused("equal" if sign == "==" else "not_equal", x, y)

    return method


def _logical(combine: Callable[[Array, Array], Any]) -> _Method:
    def method(self: Array, other: Any) -> Array:
        other = _operand(other)
        if (dtype := _type_of(self, other)).kind != "b":
            raise TypeError(
                f"an Array has logical operators only for bool, not for {dtype}"
            )
        return as_bool(combine(self, beside(self, other, dtype)))

    return method


def _in_place(compute: _Method) -> _Method:
    def method(self: Array, other: Any) -> Array:
        result = compute(self, other)
        if not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise TypeError(
                f"the result is {result.dtype}, but the array is {self.dtype}"
            )
        if result.shape != self.shape:
            raise ValueError(
                f"the result has shape {result.shape}, but the array {self.shape}"
            )
        self[...] = result
        return self

    return method


class Arithmetic:
    __hash__ = None  # type: ignore[assignment]

    __add__ = __radd__ = _arithmetic("add", ops.add)
    __mul__ = __rmul__ = _arithmetic("multiply", ops.mul)
    __sub__, __rsub__ = (
        _arithmetic("subtract", ops.sub),
        _arithmetic("subtract", ops.sub, True),
    )
    __truediv__ = _arithmetic("divide", ops.div)
    __rtruediv__ = _arithmetic("divide", ops.div, True)
    __pow__, __rpow__ = _arithmetic("power", None), _arithmetic("power", None, True)
    __matmul__, __rmatmul__ = _product(False), _product(True)
    __eq__: Any = _comparison("==")
    __ne__: Any = _comparison("!=")
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")
    __and__ = __rand__ = _logical(ops.mul)
    __or__ = __ror__ = _logical(lambda x, y: ops.select(x, x, y))
    __xor__ = __rxor__ = _logical(operator.ne)

    __iadd__, __isub__ = _in_place(__add__), _in_place(__sub__)
    __imul__, __itruediv__ = _in_place(__mul__), _in_place(__truediv__)
    __ipow__, __imatmul__ = _in_place(__pow__), _in_place(__matmul__)
    __iand__, __ior__, __ixor__ = (
        _in_place(__and__),
        _in_place(__or__),
        _in_place(__xor__),
    )

    def __neg__(self: Any) -> Array:
        if self.dtype.kind == "c":
            return _fused("negative", self)
        negated: Array = 0 - self if self.dtype.kind in "biu" else self * -1
        return negated

    def __abs__(self: Any) -> Array:
        if self.dtype.kind in "iu":
            magnitudes: Array = ops.select(self < 0, -self, self)
            return magnitudes
        return _fused("abs", self)

    def __invert__(self: Any) -> Array:
        inverted: Array = self ^ True
        return inverted

    @property
    def real(self: Any) -> Array:
        """The real parts. For a complex array this is a copy."""
        return _fused("real", self) if self.dtype.kind == "c" else self

    @property
    def imag(self: Any) -> Array:
        """A copy of the imaginary parts of a complex array."""
        return _fused("imag", self)
