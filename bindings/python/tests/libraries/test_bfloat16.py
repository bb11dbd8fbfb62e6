"""NumPy's bfloat16 comes from ml_dtypes, which JAX depends on."""

import numpy as np
from manymat import asarray, blas, ops
from ml_dtypes import bfloat16


def test_numpy_arrays_and_resident_ones():
    a = np.array([[1, 2, 0], [3, 4, 0]], bfloat16)[:, :2]
    for product in blas.gemm(a, a), (asarray(a) @ asarray(a)).numpy():
        assert (product.dtype, product.tolist()) == (bfloat16, [[7, 10], [15, 22]])
    assert ops.eltwise(a.astype("float32"), dtype=bfloat16).tolist() == a.tolist()
    assert (2 * asarray(a) + 0.5).tolist() == [[2.5, 4.5], [6.5, 8.5]]
