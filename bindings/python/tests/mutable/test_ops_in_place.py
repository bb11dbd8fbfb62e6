import numpy as np
import pytest
from manymat import ops
from support import assert_close, random

ARRAYS = ["numpy", "resident", "torch", "torch-cuda", "cupy", "simulated"]


def test_out_may_be_an_input(kind):
    values = random(4, 4)
    x = kind.put(values)
    assert ops.add(x, x.mT, out=x) is x
    assert_close(kind.get(x), values + values.T)
    with pytest.raises(ValueError):
        ops.add(x, x, out=x[:2])
    assert_close(kind.get(x), values + values.T)


def test_scatter_add_adds_to_out(kind):
    total = kind.put(np.ones(3, "float32"))
    ops.scatter_add(np.float32([1, 2]), 0, np.int32([2, 2]), out=total)
    with pytest.raises(IndexError):
        ops.scatter_add(np.float32([1, 2]), 0, np.int32([2, 3]), out=total)
    assert kind.get(total).tolist() == [1, 1, 4]


def test_kv_append(kind):
    new, caches = (
        random(2, 2, 1, 1, 4),
        [kind.put(np.zeros((2, 1, 3, 4), "float32")) for _ in "kv"],
    )
    ops.kv_append(*new, caches, start=1, starts=np.int32([0, 1]))
    for cache, added in zip(caches, new, strict=True):
        assert_close(kind.get(cache)[[0, 1], :, [1, 2]], added[:, :, 0])
    with pytest.raises(IndexError, match="does not fit"):
        ops.kv_append(*new, caches, starts=np.int32([0, 3]))
    assert not kind.get(caches[0])[:, :, 0].any()
