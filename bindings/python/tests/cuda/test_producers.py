"""What DLPack allows a producer on CUDA to do, with a stand-in for CuPy."""

import numpy as np
import pytest
from manymat import blas
from support import assert_close, random

ARRAYS = ["simulated"]


def test_cupy_from_before_dlpack_had_versions(kind, monkeypatch):
    lend = kind.cupy.ndarray.__dlpack__
    old = lambda self, stream=None: lend(self, stream=stream)
    monkeypatch.setattr(kind.cupy.ndarray, "__dlpack__", old)
    a, c = random(3, 2, 2), kind.put(np.zeros((3, 2, 2), "float32"))
    assert_close(kind.call(blas.gemm, a, a), a @ a)
    blas.gemm(kind.put(a), kind.put(a), c)
    assert_close(kind.get(c), a @ a)


def test_managed_memory_is_on_the_device_of_its_array(kind):
    """Its capsule says device 0, whichever it is on."""
    values = random(3, 2, 2)
    a, managed = kind.put(values), kind.put(values)
    managed.device_type = kind.cupy.CUDA_MANAGED
    assert_close(kind.get(blas.gemm(managed, a)), values @ values)
    managed.device = kind.cupy.Device(1)
    with pytest.raises(ValueError, match="`b` is on cuda:1, but `a` is on cuda:0"):
        blas.gemm(a, managed)
