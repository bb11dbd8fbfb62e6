"""Strides, element types and mixed arguments, which all routines handle in the same way."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from manymat import blas, linalg, ops
from support import assert_close, positive_definite, random

VIEWS = [
    np.s_[1:, 1:4, 2:5],
    np.s_[::2, ::2, 1::2],
    np.s_[1, :3, 1:4],
    np.s_[:, None, 3:, 3:],
    np.s_[::-1, 4:1:-1, ::-2],
    np.s_[::-1, ::-1, ::-1],
]


def views_of(kind):
    return VIEWS if kind.takes_negative_steps else VIEWS[:-2]


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_inputs_have_any_strides(kind, dtype):
    values = random(5, 6, 6, dtype=dtype)
    for index in views_of(kind):
        a, given = values[index], kind.view(values, index)
        assert_close(kind.get(blas.gemm(given.mT, given)), a.mT @ a)
        assert_close(kind.get(linalg.det(given)), np.linalg.det(a))
        assert_close(kind.get(linalg.eigvalsh(given)), np.linalg.eigvalsh(a))


def test_operators_take_any_strides(kind):
    values = random(5, 6, 6)
    for index in views_of(kind):
        powers = np.exp(values[index]).mT
        found = ops.softmax(kind.view(values, index).mT)
        assert_close(kind.get(found), powers / powers.sum(-1, keepdims=True))


@pytest.mark.parametrize(
    ("of_a", "of_b", "wanted"),
    [
        ("int64", "int32", "float64"),
        ("bool", "uint8", "float64"),
        ("bool", "complex64", "complex128"),
        ("int32", "float32", "float64"),
        ("float16", "float32", "float32"),
        ("float32", "complex64", "complex64"),
        ("float64", "complex64", "complex128"),
    ],
)
def test_types_are_promoted(kind, of_a, of_b, wanted):
    a, b = np.array([[1, 0], [2, 3]], of_a), np.array([[4, 5], [6, 7]], of_b)
    assert_close(kind.call(blas.gemm, a, b), a.astype(wanted) @ b)
    assert_close(
        kind.call(linalg.solve, a, b[0]), np.linalg.solve(a.astype(wanted), b[0])
    )


def test_numpy_arrays_and_lists_go_with_any_kind(kind):
    a, b = random(2, 3, 2, 2)
    assert_close(kind.get(blas.gemm(a, kind.put(b))), a @ b)
    assert_close(
        kind.get(blas.gemm(kind.put(a), [[0, 1], [1, 0]])), a[..., ::-1], float
    )


def test_c_must_be_of_the_calls_kind(kind):
    a = kind.put(random(2, 2))
    with pytest.raises(TypeError, match="`c`"):
        blas.gemm(a, a, [[0.0, 0.0], [0.0, 0.0]])


def test_threads_get_their_own_results(kind):
    def work(a):
        given = kind.put(a)
        return [kind.get(linalg.cholesky(given)) for _ in range(10)]

    inputs = positive_definite(6, 20, 4, 4)
    with ThreadPoolExecutor(len(inputs)) as pool:
        for a, factors in zip(inputs, pool.map(work, inputs), strict=True):
            assert_close(np.stack(factors), np.stack([np.linalg.cholesky(a)] * 10))
