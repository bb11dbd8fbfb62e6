"""What DLPack allows a producer to do, with stand-ins on the CPU."""

from types import SimpleNamespace

import numpy as np
import pytest
from manymat import blas
from support import assert_close, random


class Standard:
    device = None

    def __init__(self, values):
        self.values = values

    def __array_namespace__(self):
        def empty(shape, dtype, device):
            return type(self)(np.full(shape, np.nan, dtype))

        return SimpleNamespace(empty=empty, float32=np.float32)


class Unversioned(Standard):
    def __dlpack__(self, *, stream=None):
        return self.values.__dlpack__()


class CopiesIfAllowed(Standard):
    def __dlpack__(self, *, stream=None, max_version=None, copy=None):
        return self.values.__dlpack__(max_version=max_version, copy=copy is not False)


class AlwaysCopies(Standard):
    def __dlpack__(self, *, stream=None, max_version=None, copy=None):
        return self.values.__dlpack__(max_version=max_version, copy=True)


class ReadOnly(Standard):
    def __dlpack__(self, *, stream=None, max_version=None, copy=None):
        self.values.flags.writeable = False
        return self.values.__dlpack__(max_version=max_version)


@pytest.mark.parametrize("producer", [Unversioned, CopiesIfAllowed])
def test_results_reach_the_array(producer):
    a, c = random(2, 3, 2, 2)
    assert_close(blas.gemm(producer(a), a).values, a @ a)
    blas.gemm(producer(a), a, producer(c))
    assert_close(c, a @ a)


def test_a_copy_is_refused_for_an_output():
    a, c = random(2, 3, 2, 2)
    for output in None, AlwaysCopies(c):
        with pytest.raises(BufferError, match="only a copy"):
            blas.gemm(AlwaysCopies(a), a, output)


def test_a_read_only_result_is_not_written():
    a = random(2, 2)
    with pytest.raises(BufferError, match="read-only"):
        blas.gemm(ReadOnly(a), a)
