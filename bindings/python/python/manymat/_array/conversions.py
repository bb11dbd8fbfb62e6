"""Uploads, and the conversions that download an array or lend its memory."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _native, ops
from .._libraries import to_numpy
from .._native import Array

_REFLECTED: dict[np.ufunc, str] = {
    np.add: "radd",
    np.subtract: "rsub",
    np.multiply: "rmul",
    np.divide: "rtruediv",
    np.power: "rpow",
    np.matmul: "rmatmul",
    np.equal: "eq",
    np.not_equal: "ne",
    np.less: "gt",
    np.less_equal: "ge",
    np.greater: "lt",
    np.greater_equal: "le",
    np.bitwise_and: "rand",
    np.bitwise_or: "ror",
    np.bitwise_xor: "rxor",
}
# These read only attributes, or write to their first argument, so a copy must not replace it.
_TAKING_THE_ARRAY: set[Any] = {np.ndim, np.result_type, np.shape, np.size}
_TAKING_THE_ARRAY |= {
    np.copyto,
    np.fill_diagonal,
    np.place,
    np.put,
    np.put_along_axis,
    np.putmask,
}


def asarray(
    values: ArrayLike, dtype: DTypeLike | None = None, *, device: str | None = None
) -> Array:
    """Copies `values` to an `Array`, which stays on its device between calls.

    `device` is a selector such as "cuda:1" or "opencl:gpu", or None for the default
    device. The array has the type that `numpy.asarray` would choose, even if that is an
    integer type or bool.
    """
    array = np.require(to_numpy(values, dtype), requirements=["C", "A"])
    return _native.asarray(array, device)


def beside(like: Array, values: Any, dtype: np.dtype[Any]) -> Array:
    """`values` as an array of this type, on the device of `like`."""
    if isinstance(values, Array):
        return values.astype(dtype, copy=False)
    array = to_numpy(values, dtype)
    if array.ndim or dtype.kind in "bc":
        return asarray(array, device=like.device)
    # Unlike an upload, this does not wait for the device. The stride keeps the sign of a zero.
    number = array.item()
    stride = math.copysign(0, number) if isinstance(number, float) else 0
    filled: Array = ops.iota(1, number, stride, dtype=dtype, like=like)
    return filled.reshape(())


def _downloaded(value: Any) -> Any:
    return value.numpy() if isinstance(value, Array) else value


class Conversions:
    def item(self: Any) -> Any:
        """Downloads the only element."""
        return self.numpy().item()

    def tolist(self: Any) -> Any:
        """Downloads the elements as nested lists."""
        return self.numpy().tolist()

    def __bool__(self: Any) -> bool:
        return bool(self.numpy())

    def __int__(self: Any) -> int:
        return int(self.item())

    def __float__(self: Any) -> float:
        return float(self.item())

    def __complex__(self: Any) -> complex:
        return complex(self.item())

    def __format__(self: Any, spec: str) -> str:
        return format(self.numpy(), spec) if spec else str(self)

    def __contains__(self: Any, value: object) -> bool:
        return bool((self == value).any())

    def __reduce__(self: Any) -> tuple[Any, ...]:
        return _native.asarray, (
            np.require(self.numpy(), requirements="C"),
            self.device,
        )

    def __array_ufunc__(
        self: Any, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any
    ) -> Any:
        """An operator with a NumPy array on its left stays on the device. Other ufuncs download."""
        is_operator = ufunc in _REFLECTED and method == "__call__" and not options
        if is_operator and isinstance(inputs[0], (np.ndarray, np.generic)):
            return getattr(self, f"__{_REFLECTED[ufunc]}__")(inputs[0])
        written = *options.get("out", ()), *inputs[: method == "at"]
        if any(isinstance(it, Array) for it in written):
            return NotImplemented
        options = {name: _downloaded(it) for name, it in options.items()}
        return getattr(ufunc, method)(*map(_downloaded, inputs), **options)

    def __array_function__(
        self: Any, function: Any, _: object, args: Any, kwargs: Any
    ) -> Any:
        """NumPy's functions download their first argument. Some would otherwise call its methods."""
        if function not in _TAKING_THE_ARRAY:
            args = *map(_downloaded, args[:1]), *args[1:]
            kwargs = {
                name: it if name == "out" else _downloaded(it)
                for name, it in kwargs.items()
            }
        return np.empty(0).__array_function__(function, (), args, kwargs)

    def __dlpack__(
        self: Any,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Waits for the array's work, so that its contents are ready on any `stream`."""
        if dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("an Array is lent only on its own device: use `numpy`")
        lent = self.copy() if copy else self
        # PyTorch would end the process.
        if min(lent._layout[1], default=0) < 0:
            raise BufferError("a reversed view cannot be lent: use `copy`")
        return lent._capsule()
