"""An array of a library that manymat knows only by the array API standard."""

from types import SimpleNamespace

import numpy as np
import pytest
from manymat import blas, linalg
from support import assert_close, positive_definite

ARRAYS = ["cupy", "simulated"]


def standard(cupy):
    class Array:
        device = None

        def __init__(self, inner):
            self.inner = inner

        def __dlpack__(self, *, stream=None, max_version=None, copy=None):
            cupy.cuda.get_current_stream(0).synchronize()
            return self.inner.__dlpack__(stream=-1, max_version=max_version)

        def __array_namespace__(self):
            return SimpleNamespace(
                empty=lambda shape, dtype, device: Array(cupy.empty(shape, dtype)),
                astype=lambda x, dtype, copy: Array(x.inner.astype(dtype, order="C")),
                float32=np.float32,
                float64=np.float64,
            )

    return Array


def test_it_gets_its_own_kind_back(kind):
    values, array = positive_definite(6, 4, 4), standard(kind.cupy)
    a = array(kind.put(values))
    assert_close(kind.get(linalg.inv(a).inner), np.linalg.inv(values))
    assert_close(kind.get(blas.gemm(a, np.eye(4)).inner), values, "float64")
    with pytest.raises(TypeError, match="`b` is a .*ndarray, but `a` is a .*Array"):
        blas.gemm(a, a.inner)
