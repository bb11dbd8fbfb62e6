"""Writing a part of an array."""

import numpy as np
import pytest
from manymat import blas
from support import assert_close, random

ARRAYS = ["numpy", "torch", "torch-cuda", "cupy", "simulated"]


def test_a_block_is_updated_from_its_neighbours(kind):
    values = random(3, 7, 7)
    corner, row, column = np.s_[:, 3:, 3:], np.s_[:, :3, 3:], np.s_[:, 3:, :3]
    whole = kind.put(values)
    blas.gemm(whole[column], whole[row], whole[corner], alpha=-1, beta=1)
    values[corner] -= values[column] @ values[row]
    assert_close(kind.get(whole), values)


def test_the_elements_around_an_unaligned_output_stay(kind):
    a, values = random(3, 3, 3), random(5, 3, 3)
    whole = kind.put(values)
    blas.gemm(kind.put(a), kind.put(a), whole[1:4])
    values[1:4] = a @ a
    assert_close(kind.get(whole), values)


@pytest.mark.parametrize("shift", [-1, 1])
def test_c_may_overlap_an_input_at_another_item(kind, shift):
    values = random(70, 3, 3)
    inputs, outputs = np.s_[1:-1], np.s_[1 + shift : 69 + shift]
    whole = kind.put(values)
    blas.gemm(whole[inputs], whole[inputs], whole[outputs])
    values[outputs] = values[inputs] @ values[inputs]
    assert_close(kind.get(whole), values)


def test_the_gaps_of_an_output_stay(kind):
    a, values = random(20, 3, 3), random(40, 6, 6)
    step = -2 if kind.takes_negative_steps else 2
    whole, index = kind.put(values), np.s_[::step, ::2, ::step]
    blas.gemm(kind.put(a), kind.put(a), whole[index], beta=1)
    values[index] += a @ a
    assert_close(kind.get(whole), values)
