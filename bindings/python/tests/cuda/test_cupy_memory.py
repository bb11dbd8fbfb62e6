"""Where a call on CuPy's arrays gets its temporary memory, on a GPU or on the simulator."""

import weakref

import manymat
import numpy as np
import pytest
from manymat import blas, fused, linalg, ops
from support import assert_close, positive_definite, random

ARRAYS = ["cupy", "simulated"]
# Its matrices are too large for one kernel, so it runs as separate routines.
chained = fused.Program(lambda a, b: a @ (a @ b) + b)


def checked_status(kind):
    a = positive_definite(6, 4, 4)
    return linalg.cholesky(kind.put(a)), np.linalg.cholesky(a)


def numpy_argument(kind):
    a, b = random(2, 6, 4, 4)
    return blas.gemm(kind.put(a), b), a @ b


def eigenvectors(kind):
    a = positive_definite(1, 100, 100)
    (values, _), _ = linalg.eigh_ex(kind.put(a))
    return values, np.linalg.eigvalsh(a)


def long_sum(kind):
    a = np.ones((2, 1 << 14), "float32")
    given = kind.put(a)
    return blas.gemm(given, given.mT), a @ a.mT


def attention_gradient(kind):
    """Zero queries weight all keys equally, so the gradient of each value is a mean."""
    k, v, d_out = random(3, 2, 5, 8)
    *_, dv = ops.mha_dense_backward(*map(kind.put, (0 * k, k, v, d_out)))
    return dv, np.broadcast_to(d_out.mean(1, keepdims=True), v.shape)


def fused_temporaries(kind):
    a, b = random(2, 1, 200, 200) / 8
    return chained(kind.put(a), kind.put(b)), a @ (a @ b) + b


@pytest.fixture
def workspaces(kind, monkeypatch):
    """A weak reference to each array of bytes that CuPy is asked for."""
    found, empty = [], kind.cupy.empty

    def noting(shape, dtype):
        array = empty(shape, dtype)
        if dtype == "uint8":
            found.append(weakref.ref(array))
        return array

    monkeypatch.setattr(kind.cupy, "empty", noting)
    return found


@pytest.mark.parametrize(
    "case",
    [
        checked_status,
        numpy_argument,
        eigenvectors,
        long_sum,
        attention_gradient,
        fused_temporaries,
    ],
)
def test_temporaries_come_from_cupy_and_go_back(kind, workspaces, case):
    manymat.trim()
    found, wanted = case(kind)
    assert workspaces and not any(array() is not None for array in workspaces)
    assert manymat.trim() == 0
    assert_close(kind.get(found), wanted)


def test_the_allocators_own_error_is_raised(kind, monkeypatch):
    class Full(Exception):
        pass

    def refusing(shape, dtype, empty=kind.cupy.empty):
        if dtype == "uint8":
            raise Full
        return empty(shape, dtype)

    with monkeypatch.context() as patch, pytest.raises(Full):
        patch.setattr(kind.cupy, "empty", refusing)
        checked_status(kind)
    found, wanted = checked_status(kind)
    assert_close(kind.get(found), wanted)


def test_a_graph_keeps_its_workspace(kind, workspaces):
    """CuPy's pool would give the workspace to another array while the graph still used it."""
    with kind.cupy.cuda.Stream(non_blocking=True) as stream:
        a = kind.put(np.ones((2, 1 << 14), "float32"))
        blas.gemm(a, a.mT)
        assert workspaces
        workspaces.clear()
        stream.begin_capture()
        product = blas.gemm(a, a.mT)
        graph = stream.end_capture()
        assert not workspaces
        graph.launch(stream)
        assert kind.get(product).tolist() == [[1 << 14] * 2] * 2
