"""What the extension needs of each library of arrays, and DLPack does not cover.

No library is imported here but NumPy. An array's own has been imported by its maker.
"""

import sys
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._torch_checks import TorchChecks
from ._types import AnyArray

Shape = tuple[int, ...]
DLPACK_VERSION = (1, 0)


def _capsule(
    array: AnyArray, *, stream: int | None = None, copy: bool | None = None
) -> object:
    try:
        return array.__dlpack__(stream=stream, max_version=DLPACK_VERSION, copy=copy)
    except TypeError:
        # DLPack asks for this second try. A producer from before version 1.0 takes no
        # other keyword, and never copies.
        return array.__dlpack__(stream=stream)


class Library:
    """Any library that follows the array API standard. Types go by NumPy's names."""

    def check(self, array: AnyArray) -> None:
        """Raises if an argument means more than its memory holds, such as a mask."""

    def lend(self, array: AnyArray) -> object:
        """A DLPack capsule whose contents are ready for work on `stream`."""
        return _capsule(array)

    def lend_output(self, array: AnyArray) -> object:
        """The same for an array that is to be written, so that a copy will not do."""
        return _capsule(array, copy=False)

    def managed_device(self, array: AnyArray) -> int | None:
        """The CUDA device of an array in managed memory, or None for the current one."""
        return None

    def is_conjugated(self, array: AnyArray) -> bool:
        """Whether a complex array holds the conjugates of its values."""
        return False

    def stream(self, device: int) -> int | None:
        """The handle of this thread's current CUDA stream.

        Without one, a call runs on the default stream and waits for its work.
        """
        return None

    def is_capturing(self, device: int) -> bool:
        """Whether work on that stream now goes into a CUDA graph."""
        return False

    def workspace(self, like: AnyArray, size: int) -> AnyArray | None:
        """`size` bytes for a call's work on that stream, or None to use our own pool."""
        return self.empty(like, (size,), "uint8")

    def empty(self, like: AnyArray, shape: Shape, dtype: str) -> AnyArray:
        """A new row-major array on the device of `like`."""
        space = like.__array_namespace__()
        return space.empty(shape, dtype=getattr(space, dtype), device=like.device)

    def copy(self, array: AnyArray, dtype: str) -> AnyArray:
        """A new array of the same values, without gaps."""
        space = array.__array_namespace__()
        return space.astype(array, getattr(space, dtype), copy=True)

    def nearest_type(self, dtype: str) -> str:
        """The type that the library would give when asked for `dtype`."""
        return dtype

    def check_writable(self, array: AnyArray) -> None:
        """Raises unless writing what `lend` gives will update `array`."""

    def note_written(self, array: AnyArray) -> None:
        """Follows an update in place."""


class NumPy(Library):
    """Also takes all that `numpy.asarray` does."""

    def check(self, array: AnyArray) -> None:
        if type(array) is np.ndarray or not isinstance(array, np.ndarray):
            return
        name = type(array).__name__
        if isinstance(array, np.ma.MaskedArray):
            raise TypeError(f"manymat would ignore the mask of a {name}: use `filled`")
        if type(array).__array_function__ is not np.ndarray.__array_function__:
            raise TypeError(
                f"a {name} gives NumPy's functions a meaning of its own, such as units, "
                "which manymat would ignore: convert it with `numpy.asarray`"
            )

    def lend(self, array: AnyArray) -> object:
        if type(array) is not np.ndarray:
            array = to_numpy(array)
        if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
            raise TypeError(f"manymat takes no arrays of {array.dtype}")
        if not self._can_lend(array):
            array = self.copy(array, array.dtype.name)
        return array.__dlpack__(max_version=DLPACK_VERSION)

    lend_output = lend

    @staticmethod
    def _can_lend(array: AnyArray) -> bool:
        in_elements = all(stride % array.itemsize == 0 for stride in array.strides)
        return in_elements and array.dtype.isnative

    def empty(self, like: AnyArray, shape: Shape, dtype: str) -> AnyArray:
        return np.empty(shape, dtype)

    def copy(self, array: AnyArray, dtype: str) -> AnyArray:
        return np.array(array, dtype, order="C")

    def check_writable(self, array: AnyArray) -> None:
        if not isinstance(array, np.ndarray) or not self._can_lend(array):
            raise TypeError("`c` must be an array of whole elements in native order")


class Torch(Library):
    """It passes over `Tensor.__dlpack__`, which alone takes longer than a launch."""

    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.to_dlpack = torch.utils.dlpack.to_dlpack
        self.checks = TorchChecks(torch)
        self.check = self.checks.check  # type: ignore[method-assign, assignment]

    def lend(self, array: AnyArray) -> object:
        return self.to_dlpack(array.resolve_neg() if array.is_neg() else array)

    def lend_output(self, array: AnyArray) -> object:
        # Some transforms wrap new tensors too.
        self.checks.check_not_transformed(array)
        return self.to_dlpack(array)

    def is_conjugated(self, array: AnyArray) -> bool:
        return bool(array.is_conj()) and not array.is_neg()

    def stream(self, device: int) -> int:
        return int(self.torch._C._cuda_getCurrentRawStream(device))

    def is_capturing(self, device: int) -> bool:
        with self.torch.cuda.device(device):
            return bool(self.torch.cuda.is_current_stream_capturing())

    def empty(self, like: AnyArray, shape: Shape, dtype: str) -> AnyArray:
        # `like.new_empty` would first copy a conjugate view. A size without its
        # keyword takes a microsecond longer to parse.
        kind = getattr(self.torch, dtype)
        return self.torch.empty(size=shape, dtype=kind, device=like.device)

    def copy(self, array: AnyArray, dtype: str) -> AnyArray:
        return self.empty(array, array.shape, dtype).copy_(array)

    def check_writable(self, array: AnyArray) -> None:
        if array.is_neg():
            raise ValueError("`c` is a negated view, and cannot be written")

    def note_written(self, array: AnyArray) -> None:
        # So that autograd notices if it had saved the tensor.
        self.torch.autograd.graph.increment_version(array)


class CuPy(Library):
    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy

    def lend(self, array: AnyArray) -> object:
        # Our work goes on the array's current stream, so there is nothing to wait for.
        return _capsule(array, stream=-1)

    def lend_output(self, array: AnyArray) -> object:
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
        # CuPy's pool would reuse the memory while the graph can still run. Ours does not.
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
    """A result is written into a new array of JAX's, before any other code sees that."""

    def __init__(self, jax: Any) -> None:
        self.jax = jax

    def lend_output(self, array: AnyArray) -> object:
        # Without a version, a capsule cannot say that the array is read-only.
        return array.__dlpack__()

    def nearest_type(self, dtype: str) -> str:
        return str(self.jax.dtypes.canonicalize_dtype(np.dtype(dtype)))

    def check_writable(self, array: AnyArray) -> None:
        raise TypeError("`c` is updated in place, which a JAX array cannot be")


NUMPY = NumPy()
STANDARD = Library()
KNOWN = [("torch", "Tensor", Torch), ("cupy", "ndarray", CuPy), ("jax", "Array", Jax)]


@cache
def library_of(kind: type) -> Library:
    for name, base, library in KNOWN:
        module = sys.modules.get(name)
        if module is not None and issubclass(kind, getattr(module, base)):
            return _only(library, module)
    is_standard = hasattr(kind, "__dlpack__") and hasattr(kind, "__array_namespace__")
    return STANDARD if is_standard and not issubclass(kind, np.ndarray) else NUMPY


def to_numpy(values: AnyArray, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """`numpy.asarray`, but it refuses what that would drop, such as a mask."""
    _check(values)
    # This comes before the search, since it refuses lists that hold themselves.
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
    """Checks each array in nested lists, taking one level of them at a time."""
    while kinds := set(map(type, level)) - {float, int, complex, bool}:
        if not kinds <= {list, tuple}:
            for element in level:
                _check(element)
            nested = set(filter(_is_nested, kinds))
            level = [element for element in level if type(element) in nested]
        level = list(chain.from_iterable(level))


@cache
def _only(library: Any, module: object) -> Library:
    """Arrays go together if they have the same instance."""
    instance: Library = library(module)
    return instance
