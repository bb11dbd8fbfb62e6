"""CuPy's streams and graphs, on a GPU or on the simulator."""

import numpy as np
import pytest
from manymat import blas, fused, linalg, ops
from support import assert_close, positive_definite

ARRAYS = ["cupy", "simulated"]
squared = fused.Program(lambda x: x @ x)


def chain(a):
    """Uses results that CuPy allocates, and workspaces and a status that manymat allocates."""
    x, info = linalg.lstsq_ex(a, blas.gemm(a, a))
    return squared(x), ops.softmax(x), info


def assert_chain(kind, results, a):
    square, softmax, info = map(kind.get, results)
    assert_close(square, a @ a)
    assert_close(softmax, np.exp(a) / np.exp(a).sum(-1, keepdims=True))
    assert not info.any()


def test_each_call_takes_the_current_stream(kind):
    for _ in range(3):
        a = positive_definite(6, 4, 4)
        with kind.cupy.cuda.Stream(non_blocking=True):
            assert_chain(kind, chain(kind.put(a)), a)


def test_a_graph_replays_on_new_values(kind):
    first, *later = positive_definite(3, 6, 4, 4)
    with kind.cupy.cuda.Stream(non_blocking=True) as stream:
        a = kind.put(first)
        chain(a)
        stream.begin_capture()
        results = chain(a)
        graph = stream.end_capture()
        for values in later:
            a[...] = kind.put(values)
            graph.launch(stream)
            assert_chain(kind, results, values)


def test_a_call_that_must_wait_is_refused_in_a_capture(kind):
    values = positive_definite(6, 4, 4)
    with kind.cupy.cuda.Stream(non_blocking=True) as stream:
        a = kind.put(values)
        linalg.inv(a)
        stream.begin_capture()
        with pytest.raises(RuntimeError, match="capture"):
            linalg.inv(a)
        product = blas.gemm(a, a)
        graph = stream.end_capture()
        graph.launch(stream)
        assert_close(kind.get(product), values @ values)
