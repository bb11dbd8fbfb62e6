"""As much of CuPy as manymat and the tests use, on the simulator's CUDA driver.

That device's memory is the host's, so NumPy can lay arrays over it and describe them.
"""

import ctypes
import math
import sys
from contextlib import nullcontext
from ctypes import byref, c_size_t, c_void_p
from types import SimpleNamespace

import numpy as np

driver = ctypes.CDLL("libcuda.so")
capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
# In a DLManagedTensorVersioned.
FLAGS_OFFSET, TENSOR_OFFSET = 24, 32
# In a DLTensor, which is the start of a DLManagedTensor.
DEVICE_TYPE_OFFSET = 8
CUDA, CUDA_MANAGED = 2, 13
RELAXED_CAPTURE = 2


def call(name, *args):
    status = getattr(driver, name)(*args)
    assert status == 0, f"{name} gave {status}"


def created(name, *args):
    handle = c_void_p()
    call(name, byref(handle), *args)
    return handle


class Device(nullcontext):
    def __init__(self, id):
        super().__init__()
        self.id = id


class ndarray:
    device = Device(0)
    # The device that its capsules report.
    device_type, flags = CUDA, 0

    def __init__(self, values):
        self.values, self.shape = values, values.shape

    def __dlpack__(self, *, stream, max_version=None, copy=None):
        assert stream == -1
        capsule = self.values.__dlpack__(max_version=max_version)
        if max_version is None:
            tensor = capsule_pointer(capsule, b"dltensor")
        else:
            managed = capsule_pointer(capsule, b"dltensor_versioned")
            ctypes.c_uint64.from_address(managed + FLAGS_OFFSET).value |= self.flags
            tensor = managed + TENSOR_OFFSET
        ctypes.c_int32.from_address(
            tensor + DEVICE_TYPE_OFFSET
        ).value = self.device_type
        if self.values.size == 0:
            c_void_p.from_address(tensor).value = None
        return capsule

    def __getitem__(self, index):
        return ndarray(self.values[index])

    def __bool__(self):
        return bool(self.values)

    def __setitem__(self, index, other):
        self.values[index] = getattr(other, "values", other)

    @property
    def mT(self):
        return ndarray(self.values.mT)

    def astype(self, dtype, order):
        return array(self.values.astype(dtype))

    def get(self):
        return self.values.copy()


def empty(shape, dtype):
    size = math.prod(shape) * np.dtype(dtype).itemsize
    # Like CuPy's pool, this pads allocations to 16 bytes, may grow during a capture and
    # never frees memory.
    mode = ctypes.c_int(RELAXED_CAPTURE)
    call("cuThreadExchangeStreamCaptureMode", byref(mode))
    address = created("cuMemAlloc_v2", c_size_t(max(size + -size % 16, 16)))
    call("cuThreadExchangeStreamCaptureMode", byref(mode))
    memory = (ctypes.c_char * size).from_address(address.value)
    # Fill new memory with garbage, so that no test passes by assuming zeros.
    ctypes.memset(memory, 0xFF, size)
    return ndarray(np.ndarray(shape, dtype, memory))


def array(values):
    result = empty(values.shape, values.dtype)
    result[...] = values
    return result


streams = []


class Stream:
    def __init__(self, non_blocking=False, null=False):
        self.handle = c_void_p() if null else created("cuStreamCreate", non_blocking)
        self.ptr = self.handle.value or 0

    def __enter__(self):
        streams.append(self)
        return self

    def __exit__(self, *error):
        streams.pop()

    def synchronize(self):
        call("cuStreamSynchronize", self.handle)

    def is_capturing(self):
        status = ctypes.c_int()
        call("cuStreamIsCapturing", self.handle, byref(status))
        return bool(status.value)

    def begin_capture(self):
        call("cuStreamBeginCapture_v2", self.handle, 0)

    def end_capture(self):
        graph = c_void_p()
        call("cuStreamEndCapture", self.handle, byref(graph))
        runnable = created("cuGraphInstantiateWithFlags", graph, ctypes.c_uint64())
        return SimpleNamespace(
            launch=lambda stream: call("cuGraphLaunch", runnable, stream.handle)
        )


streams.append(Stream(null=True))
cuda = SimpleNamespace(Stream=Stream, get_current_stream=lambda _: streams[-1])


def install():
    sys.modules["cupy"] = sys.modules[__name__]
    call("cuInit", 0)
    call("cuCtxPushCurrent_v2", created("cuDevicePrimaryCtxRetain", 0))
