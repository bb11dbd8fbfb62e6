"""The rest of the array API standard's `linalg`, against NumPy's."""

import math

import numpy as np
import pytest
from manymat import linalg
from support import assert_close, random

ORDERS = [2, 1, 0, -1, 3, math.inf, -math.inf]
CASES = [
    ("cross", [(3, 2, 4), (3, 1, 4)], {"axis": -3}),
    ("diagonal", [(2, 3, 4)], {"offset": 1}),
    ("trace", [(2, 3, 4)], {"offset": -1}),
    ("trace", [(2, 3, 4)], {"offset": 9}),
    ("matmul", [(4,), (2, 4, 3)], {}),
    ("matmul", [(2, 3, 4), (4,)], {}),
    ("matrix_transpose", [(2, 3, 4)], {}),
    ("outer", [(3,), (4,)], {}),
    ("svdvals", [(2, 3, 4)], {}),
    ("tensordot", [(2, 3, 4), (3, 4, 5)], {}),
    ("tensordot", [(2, 3, 4), (4, 5, 2)], {"axes": ([2, 0], [0, 2])}),
    ("vecdot", [(2, 3, 4), (3, 1)], {"axis": -2}),
    ("vector_norm", [(2, 3, 4)], {}),
    ("vector_norm", [(2, 0)], {"axis": 1}),
    *(
        ("vector_norm", [(2, 3, 4)], {"axis": (2, 0), "ord": it, "keepdims": True})
        for it in ORDERS
    ),
    *(
        ("matrix_norm", [(2, 3, 4)], {"ord": it})
        for it in ["fro", "nuc", 2, -2, 1, -math.inf]
    ),
]


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize(("name", "shapes", "options"), CASES)
def test_functions(kind, name, shapes, options, dtype):
    inputs = [random(*shape, dtype=dtype) for shape in shapes]
    found = kind.call(getattr(linalg, name), *inputs, **options)
    assert_close(found, getattr(np.linalg, name)(*inputs, **options))


def test_norms_do_not_overflow(kind):
    large = np.full((1, 8), 1e30, "float32")
    for order in 2, 3:
        found = kind.call(linalg.vector_norm, large, ord=order)
        assert_close(found, 8 ** (1 / order) * 1e30, "float32")
