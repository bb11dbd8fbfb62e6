"""Adapters for each array library, which supply what DLPack does not cover.

NumPy is the only library that is imported here. If an array of another library is
passed in, that library has been imported already.
"""

import sys
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._torch_checks import IS_IN_OPERATOR, torch_checks
from ._types import AnyArray

Shape = tuple[int, ...]
DLPACK_VERSION = (1, 0)


def _capsule(
    array: AnyArray, *, stream: int | None = None, copy: bool | None = None
) -> object:
    try:
        return array.__dlpack__(stream=stream, max_version=DLPACK_VERSION, copy=copy)
    except TypeError:
        # DLPack prescribes this fallback. A producer that predates version 1.0 accepts
        # no other keyword, and never copies.
        return array.__dlpack__(stream=stream)


class Library:
    """The adapter for any library that follows the array API standard.

    Element types are given by their NumPy names.
    """

    def check(self, array: AnyArray) -> None:
        """Raises if the array carries something that manymat would ignore, such as a mask."""

    def export(self, array: AnyArray) -> object:
        """Makes the `check`, and returns a DLPack capsule that is ready for work on `stream`."""
        return _capsule(array)

    def export_output(self, array: AnyArray) -> object:
        """Like `export`, for an array that will be written and so must not be copied."""
        return _capsule(array, copy=False)

    def export_new(self, array: AnyArray) -> object:
        """Like `export_output`, for an array from `empty` or `copy`, which needs no check."""
        return self.export_output(array)

    def managed_device(self, array: AnyArray) -> int | None:
        """The CUDA device of an array in managed memory, or None for the current one."""
        return None

    def is_conjugated(self, array: AnyArray) -> bool:
        """Whether the memory of a complex array holds the conjugates of its values."""
        return False

    def stream(self, device: int) -> int | None:
        """The handle of this thread's current CUDA stream, if the library exposes one.

        If it does not, a call runs on the default stream and waits for its work.
        """
        return None

    def is_capturing(self, device: int) -> bool:
        """Whether the current stream is being captured in a CUDA graph."""
        return False

    def workspace(self, like: AnyArray, size: int) -> AnyArray | None:
        """Allocates `size` bytes on the current stream, or returns None to use manymat's pool."""
        return self.empty(like, (size,), "uint8")

    def empty(self, like: AnyArray, shape: Shape, dtype: str) -> AnyArray:
        """A new row-major array on the device of `like`."""
        space = like.__array_namespace__()
        return space.empty(shape, dtype=getattr(space, dtype), device=like.device)

    def copy(self, array: AnyArray, dtype: str) -> AnyArray:
        """A contiguous copy of `array`, converted to `dtype`."""
        space = array.__array_namespace__()
        return space.astype(array, getattr(space, dtype), copy=True)

    def nearest_type(self, dtype: str) -> str:
        """The type that the library actually uses when it is asked for `dtype`."""
        return dtype

    def check_writable(self, array: AnyArray) -> None:
        """Raises unless writing to the exported memory will update `array`."""

    def mark_written(self, array: AnyArray) -> None:
        """Is called after `array` has been updated in place."""


class NumPy(Library):
    """The adapter for NumPy arrays, and for anything else that `numpy.asarray` accepts.

    The extension itself reads ordinary arrays and allocates new ones, which is faster.
    """

    def check(self, array: AnyArray) -> None:
        if type(array) is np.ndarray or not isinstance(array, np.ndarray):
            return
        name = type(array).__name__
        if isinstance(array, np.ma.MaskedArray):
            raise TypeError(f"manymat would ignore the mask of a {name}: use `filled`")
        if type(array).__array_function__ is not np.ndarray.__array_function__:
            raise TypeError(
                f"a {name} overrides NumPy's functions, for example to track units, "
                "and manymat would ignore that: convert it with `numpy.asarray`"
            )

    def export(self, array: AnyArray) -> object:
        if type(array) is not np.ndarray:
            array = to_numpy(array)
        try:
            return array.__dlpack__(max_version=DLPACK_VERSION)
        except BufferError:
            if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
                raise TypeError(f"manymat takes no arrays of {array.dtype}") from None
        # Its bytes are swapped, or its strides are not whole elements.
        return self.copy(array, array.dtype.name).__dlpack__(max_version=DLPACK_VERSION)

    export_output = export

    @staticmethod
    def _can_export(array: AnyArray) -> bool:
        in_elements = all(stride % array.itemsize == 0 for stride in array.strides)
        return in_elements and array.dtype.isnative

    def copy(self, array: AnyArray, dtype: str) -> AnyArray:
        return np.array(array, dtype, order="C")

    def check_writable(self, array: AnyArray) -> None:
        if not isinstance(array, np.ndarray) or not self._can_export(array):
            raise TypeError(
                "an output such as `c` or `out` must be an array whose bytes are in native order, "
                "and whose strides are multiples of its element size"
            )


class Torch(Library):
    """The adapter for PyTorch. It bypasses `Tensor.__dlpack__`, which is slower than a launch."""

    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.to_dlpack = torch.utils.dlpack.to_dlpack
        self.export_new = self.to_dlpack  # type: ignore[method-assign]
        self.checks = torch_checks()
        self.check = self.checks.check  # type: ignore[method-assign, assignment]

    def export(self, array: AnyArray) -> object:
        self.check(array)
        return self.to_dlpack(array.resolve_neg() if array.is_neg() else array)

    def export_output(self, array: AnyArray) -> object:
        self.check(array)
        return self.to_dlpack(array)

    def is_conjugated(self, array: AnyArray) -> bool:
        return bool(array.is_conj()) and not array.is_neg()

    def stream(self, device: int) -> int:
        return int(self.torch._C._cuda_getCurrentRawStream(device))

    def is_capturing(self, device: int) -> bool:
        with self.torch.cuda.device(device):
            return bool(self.torch.cuda.is_current_stream_capturing())

    def empty(self, like: AnyArray, shape: Shape, dtype: str) -> AnyArray:
        # `like.new_empty` would first materialise a conjugate view. Passing the size by
        # keyword saves a microsecond of argument parsing.
        kind = getattr(self.torch, dtype)
        tensor = self.torch.empty(size=shape, dtype=kind, device=like.device)
        # Some transforms wrap new tensors too. None is active inside the operator.
        if not IS_IN_OPERATOR.get():
            self.checks.check_not_transformed(tensor)
        return tensor

    def copy(self, array: AnyArray, dtype: str) -> AnyArray:
        return self.empty(array, array.shape, dtype).copy_(array)

    def check_writable(self, array: AnyArray) -> None:
        if array.is_neg():
            raise ValueError("the output is a negated view, and cannot be written")

    def mark_written(self, array: AnyArray) -> None:
        # This lets autograd detect the change, if it has saved the tensor.
        self.torch.autograd.graph.increment_version(array)


class CuPy(Library):
    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy

    def export(self, array: AnyArray) -> object:
        # Our work goes on the array's current stream, so there is nothing to wait for.
        return _capsule(array, stream=-1)

    def export_output(self, array: AnyArray) -> object:
        return _capsule(array, stream=-1, copy=False)

    def managed_device(self, array: AnyArray) -> int:
        return int(array.device.id)

    def stream(self, device: int) -> int:
        return int(self.cupy.cuda.get_current_stream(device).ptr)

    def is_capturing(self, device: int) -> bool:
        stream = self.cupy.cuda.get_current_stream(device)
        # The null stream cannot be captured, and asking about it may raise.
        return bool(stream.ptr and stream.is_capturing())

    def workspace(self, like: AnyArray, size: int) -> AnyArray | None:
        # CuPy's pool would reuse the memory while the graph can still run. manymat's
        # pool keeps it for as long as the graph exists.
        if self.is_capturing(like.device.id):
            return None
        return super().workspace(like, size)

    def empty(self, like: AnyArray, shape: Shape, dtype: str) -> AnyArray:
        with like.device:
            return self.cupy.empty(shape, dtype)

    def copy(self, array: AnyArray, dtype: str) -> AnyArray:
        with array.device:
            return array.astype(dtype, order="C")


class Jax(Library):
    """The adapter for JAX.

    JAX arrays are immutable, so a result is written into a new array before any other
    code can see it.
    """

    def __init__(self, jax: Any) -> None:
        self.jax = jax

    def export_output(self, array: AnyArray) -> object:
        # An unversioned capsule has no flag that would mark the array as read-only.
        return array.__dlpack__()

    def nearest_type(self, dtype: str) -> str:
        return str(self.jax.dtypes.canonicalize_dtype(np.dtype(dtype)))

    def check_writable(self, array: AnyArray) -> None:
        raise TypeError(
            "an output such as `c` or `out` is updated in place, but JAX arrays are immutable"
        )


NUMPY = NumPy()
STANDARD = Library()
KNOWN = [("torch", "Tensor", Torch), ("cupy", "ndarray", CuPy), ("jax", "Array", Jax)]


@cache
def library_of(kind: type) -> Library:
    for name, base, library in KNOWN:
        module = sys.modules.get(name)
        if module is not None and issubclass(kind, getattr(module, base)):
            return _adapter(library, module)
    is_standard = hasattr(kind, "__dlpack__") and hasattr(kind, "__array_namespace__")
    return STANDARD if is_standard and not issubclass(kind, np.ndarray) else NUMPY


def to_numpy(values: AnyArray, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Like `numpy.asarray`, but raises instead of dropping something such as a mask."""
    _check(values)
    # Convert before checking the elements, because NumPy rejects a list that contains
    # itself, on which that check would never end.
    array = np.asanyarray(values, dtype)
    NUMPY.check(array)
    if _is_nested(type(values)) and array.dtype != object:
        _check_elements(values)
    return np.asarray(array)


def _check(value: object) -> None:
    kind: type = type(value)
    library_of(kind).check(value)


def _is_nested(kind: type) -> bool:
    return issubclass(kind, Sequence) and not issubclass(kind, str | bytes | memoryview)


def _check_elements(level: Sequence[Any]) -> None:
    """Checks every array in nested lists, one level of nesting at a time."""
    while kinds := set(map(type, level)) - {float, int, complex, bool}:
        if not kinds <= {list, tuple}:
            for element in level:
                _check(element)
            nested = set(filter(_is_nested, kinds))
            level = [element for element in level if type(element) in nested]
        level = list(chain.from_iterable(level))


@cache
def _adapter(library: Any, module: object) -> Library:
    """The one adapter for a library. Arrays can be used together if they have the same adapter."""
    instance: Library = library(module)
    return instance
