import gc

import numpy as np
import pytest
from manymat import asarray, blas


def test_an_array_lends_its_memory():
    values = np.arange(24.0).reshape(4, 6)
    array = asarray(values)
    view, copy = (np.from_dlpack(array[1:, ::2], copy=it) for it in (None, True))
    array[1] = -1
    del array
    gc.collect()
    assert (copy == values[1:, ::2]).all()
    values[1] = -1
    assert (view == values[1:, ::2]).all()
    assert np.from_dlpack(asarray([1, 0]) > 0).tolist() == [True, False]


def test_a_conjugate_view_is_not_lent():
    with pytest.raises(BufferError, match="conjugate"):
        np.from_dlpack(asarray([1j]).conj())
    with pytest.raises(BufferError, match="reversed"):
        np.from_dlpack(asarray([1, 2])[::-1])


def test_a_borrower_that_overlaps_the_output_is_copied():
    values = np.arange(1600.0).reshape(40, 40)
    array = asarray(values)
    borrower = np.from_dlpack(array)
    assert (blas.gemm(borrower, borrower, array).numpy() == values @ values).all()
