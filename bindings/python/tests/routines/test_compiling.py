from functools import partial

import manymat
import numpy as np
import pytest
from manymat import blas, linalg
from support import assert_close, random, well_conditioned


def test_precompiled_calls_give_the_same_bits_and_write_nothing(kind):
    a = well_conditioned(5, 3, 3)
    given, before = kind.put(a), kind.call(linalg.inv, a)
    manymat.precompile([partial(linalg.inv, given), partial(blas.gemm, given, given)])
    np.testing.assert_array_equal(kind.get(given), a)
    np.testing.assert_array_equal(kind.get(linalg.inv(given)), before)


def test_precompile_ignores_values_but_checks_shapes(kind):
    singular = kind.put(np.zeros((2, 3, 3), np.float32))
    manymat.precompile([partial(linalg.inv, singular)])
    with pytest.raises(ValueError, match="square"):
        manymat.precompile([partial(linalg.inv, kind.put(random(2, 3, 4)))])
    with pytest.raises(np.linalg.LinAlgError):
        linalg.inv(singular)


def test_explain_names_the_problem(kind):
    a = kind.put(random(2, 3, 3))
    assert manymat.explain(partial(blas.gemm, a, a)).startswith("3×3×3 f32")


def test_every_rule_of_specialization_gives_the_product(kind):
    a = random(2, 3, 3)
    try:
        for rule in "always", "never":
            manymat.set_specialization(rule)
            assert_close(kind.call(blas.gemm, a, a), a @ a)
        with pytest.raises(ValueError, match="by_size"):
            manymat.set_specialization("sometimes")
    finally:
        manymat.set_specialization("by_size")


def test_precompile_does_not_read_the_flag_of_a_gather(kind):
    x = kind.put(random(3, 2))
    manymat.precompile([partial(manymat.ops.gather, x, 0, np.int32([7]))])
    assert kind.get(manymat.ops.gather(x, 0, np.int32([2]))).shape == (1, 2)
