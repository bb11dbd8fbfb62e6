import numpy as np
import pytest
from manymat import ops
from support import assert_close, random, wide

each_type = pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
attention = ops.scaled_dot_product_attention


def softmax(x, axis=-1):
    powers = np.exp(wide(x))
    return powers / powers.sum(axis, keepdims=True)


def normalized(x, eps=1e-5):
    centred = wide(x) - wide(x).mean(-1, keepdims=True)
    return centred / np.sqrt(centred.var(-1, keepdims=True) + eps)


def attended(q, k, v, bias=0, scale=None):
    return softmax(wide(q) @ k.mT * (scale or q.shape[-1] ** -0.5) + bias) @ v


@each_type
@pytest.mark.parametrize(
    ("shape", "axis"), [((7,), -1), ((3, 4, 5), -1), ((3, 4, 5), 1), ((0, 3), -1)]
)
def test_softmax(kind, shape, axis, dtype):
    x = random(*shape, dtype=dtype)
    assert_close(kind.call(ops.softmax, x, axis), softmax(x, axis), dtype)
    assert_close(kind.call(ops.log_softmax, x, axis), np.log(softmax(x, axis)), dtype)


@each_type
def test_layer_norm(kind, dtype):
    x, (weight, bias) = random(3, 4, 9, dtype=dtype), random(2, 9)
    assert_close(kind.call(ops.layer_norm, x), normalized(x), dtype)
    assert_close(kind.call(ops.layer_norm, x, None, bias), normalized(x) + bias, dtype)
    wanted = normalized(x, 0.5) * weight + bias
    assert_close(kind.call(ops.layer_norm, x, weight, bias, 0.5), wanted, dtype)


def test_integers_are_converted(kind):
    x = np.arange(50_000, 50_004)
    assert_close(
        kind.call(ops.layer_norm, x, [1, 2, 3, 4]), normalized(x) * [1, 2, 3, 4]
    )
    assert_close(kind.call(ops.softmax, x), softmax(np.arange(4)))


@each_type
def test_attention(kind, dtype):
    q, k, v = (random(2, 3, *shape, dtype=dtype) for shape in [(5, 8), (7, 8), (7, 4)])
    assert_close(kind.call(attention, q, k, v), attended(q, k, v), dtype)
    wanted = attended(q, k, v, np.where(np.tri(5, 7), 0, -np.inf), 0.75)
    found = kind.call(attention, q, k, v, is_causal=True, scale=0.75)
    assert_close(found, wanted, dtype)


def test_masks(kind):
    q, k, v = random(3, 2, 3, 5, 8)
    bias = random(2, 1, 5, 5)
    assert_close(
        kind.call(attention, q, k, v, bias), attended(q, k, v, bias), "float32"
    )
    keep = (bias[0, 0] > 0) | np.eye(5, dtype=bool)
    wanted = attended(q, k, v, np.where(keep, 0, -np.inf))
    keep[2], wanted[..., 2, :] = False, 0
    for mask in keep, keep.astype("uint8"):
        assert_close(kind.call(attention, q, k, v, mask), wanted, "float32")
    with pytest.raises(TypeError, match="int64"):
        kind.call(attention, q, k, v, keep.astype("int64"))


@pytest.mark.parametrize(
    "axes",
    [
        [(), (), ()],
        [(3,), (), ()],
        [(), (3,), (1,)],
        [(2, 1), (1, 3), (2, 3)],
        [(3,), (2, 1), (4, 1, 3)],
        [(0, 2), (2,), (2,)],
    ],
)
def test_leading_axes_broadcast(kind, axes):
    q, k, v = (random(*leading, 5, 8) for leading in axes)
    assert_close(kind.call(attention, q, k, v), attended(q, k, v), "float32")


def test_query_heads_share_key_heads(kind):
    q, (k, v) = random(2, 6, 5, 8), random(2, 2, 2, 5, 8)
    wanted = attended(q, k.repeat(3, 1), v.repeat(3, 1))
    assert_close(kind.call(attention, q, k, v), wanted, "float32")


def test_refusals(kind):
    x = random(3, 4, 5)
    with pytest.raises(np.exceptions.AxisError):
        kind.call(ops.softmax, x, 3)
    with pytest.raises(TypeError, match="complex64"):
        kind.call(ops.softmax, x.astype("complex64"))
    with pytest.raises(ValueError, match="`weight`"):
        kind.call(ops.layer_norm, x, random(4))
    with pytest.raises(ValueError, match="`k`"):
        kind.call(attention, x, random(3, 4, 6), x)
    with pytest.raises(ValueError, match="heads"):
        kind.call(attention, x, x[:2], x[:2])
    with pytest.raises(ValueError, match="`mask`"):
        kind.call(attention, x, x, x, random(4, 5))
    # PyTorch has `dropout_p` and `is_causal` in these places.
    with pytest.raises(TypeError, match="positional"):
        kind.call(attention, x, x, x, None, 0.0, True)
