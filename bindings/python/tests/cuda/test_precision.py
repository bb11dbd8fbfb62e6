import manymat
import numpy as np
import pytest


def test_tf32_rounds_the_inputs_only_on_request():
    a = manymat.asarray(np.full((2, 64, 64), 1 + 2**-14, "float32"))
    ones = manymat.asarray(np.ones((64, 64), "float32"))
    try:
        manymat.set_specialization("always")
        manymat.set_precision("tf32")
        assert ((a @ ones) == 64).all()
    finally:
        manymat.set_precision("full")
        manymat.set_specialization("by_size")
    assert ((a @ ones) == 64 + 2**-8).all()
    with pytest.raises(ValueError, match="tf32"):
        manymat.set_precision("high")
