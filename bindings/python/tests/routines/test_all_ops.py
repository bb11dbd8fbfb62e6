"""Each operator gets its arguments from Python. The kernels have their own tests."""

import numpy as np
import pytest
from manymat import ops
from manymat.ops import post
from support import assert_close, random


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def standardized(x, axes=-1):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(
        x.var(axes, keepdims=True) + 1e-5
    )


def attention(q, k, v):
    scores = np.where(np.tri(q.shape[-2]), q @ k.mT / q.shape[-1] ** 0.5, -np.inf)
    return softmax(scores).astype(q.dtype) @ v


def rotated(x, angles):
    turned = (x[..., :2] + 1j * x[..., 2:]) * np.exp(1j * angles)
    return np.concatenate([turned.real, turned.imag], -1).astype(x.dtype)


def block(x, *weights):
    q, k, v = ((x @ it.T).reshape(3, 2, 2).swapaxes(0, 1) for it in weights)
    return attention(q, k, v).swapaxes(0, 1).reshape(3, 4)


ROWS, ROW, HEADS = (3, 4), (4,), (1, 2, 3, 4)
PICKS = np.array([2, 0, 2], "int32")
ANGLES = np.arange(5, dtype="float32")[:, None] * np.float32([1, 0.1])
DENSE = (
    np.float32([[1, 0, 2, 0]] * 4 + [[0, 0, 3, 4]] * 4)
    * np.arange(8, dtype="float32")[:, None]
)
CASES = {
    "posts": (
        lambda x, y: ops.eltwise(
            x, post=[post.linear(2, 1), post.mul(y), post.relu, post.sub(y)]
        ),
        lambda x, y: np.maximum((2 * x + 1) * y, 0) - y,
        ROWS,
        ROW,
    ),
    "cast": (lambda x: ops.eltwise(x, dtype="float64"), np.float64, ROWS),
    "add": (lambda x, y: ops.add(x, y, alpha=0.5), lambda x, y: x + y / 2, ROWS, ROW),
    "sub": (ops.sub, np.subtract, ROWS, ROW),
    "mul and div": (lambda x, y: ops.div(ops.mul(x, y), y), lambda x, y: x, ROWS, ROW),
    "select": (
        lambda x, y: ops.select(ops.compare(x, "<", y), x, y),
        np.minimum,
        ROWS,
        ROW,
    ),
    "iota": (
        lambda x: ops.iota(3, 1, 0.5, dtype=x.dtype, like=x),
        lambda x: np.float32([1, 1.5, 2]),
        ROW,
    ),
    "mask": (
        lambda x, y: ops.dropout_with_mask(x, y, 2),
        lambda x, y: 2 * x * (y <= 0),
        ROWS,
        ROW,
    ),
    "reduce": (lambda x: ops.reduce(x, 0, "prod"), lambda x: x.prod(0), ROWS),
    "softmax": (
        lambda x, y: ops.softmax(x, scale=2, mask=y),
        lambda x, y: softmax(2 * x + y),
        ROWS,
        ROW,
    ),
    "softmax_backward": (
        ops.softmax_backward,
        lambda y, dy: y * (dy - (y * dy).sum(-1, keepdims=True)),
        ROWS,
        ROWS,
    ),
    "layer_norm": (
        lambda x, y: ops.layer_norm(x, axis=0, residual=y),
        lambda x, y: standardized(x + y, 0),
        ROWS,
        ROWS,
    ),
    "rms_norm": (
        ops.rms_norm,
        lambda x, w: w * x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5),
        ROWS,
        ROW,
    ),
    "rms_norm_backward": (
        lambda *it: ops.rms_norm_backward(*it)[2],
        lambda x, dy: dy.sum(0),
        ROWS,
        ROWS,
    ),
    "group_norm": (
        lambda x: ops.group_norm(x, 2),
        lambda x: standardized(x.reshape(3, 2, 6)).reshape(x.shape),
        (3, 4, 3),
    ),
    "gather": (lambda x: ops.gather(x, 1, PICKS), lambda x: x[:, PICKS], ROWS),
    "scatter_add": (
        lambda x: ops.scatter_add(x, 0, PICKS, 4),
        lambda x: np.eye(4, dtype=x.dtype)[:, PICKS] @ x,
        ROWS,
    ),
    "transpose_matmul": (
        lambda a, b, c: ops.transpose_matmul(a, b, alpha=2, c=c, beta=3),
        lambda a, b, c: 2 * a @ b + 3 * c,
        ROWS,
        (4, 2),
        (3, 2),
    ),
    "linear": (ops.linear, lambda x, w, b: x @ w.T + b, ROWS, (2, 4), (2,)),
    "sparse_matmul": (
        lambda x, b: ops.sparse_matmul(x, ops.SparseWeights(DENSE, "4x1"), b),
        lambda x, b: x @ DENSE.T + b,
        ROWS,
        (8,),
    ),
    "layernormalized_spmm": (
        lambda x, y: ops.layernormalized_spmm(x, ops.SparseWeights(DENSE, "4x1"), y),
        lambda x, y: standardized(x @ DENSE.T + y),
        ROWS,
        (3, 8),
    ),
    "mha_dense": (
        lambda *it: ops.mha_dense(*it, causal="top_left"),
        attention,
        *[HEADS] * 3,
    ),
    "transpose_mha": (
        lambda *it: ops.transpose_mha(*(x.mT for x in it), causal="top_left").mT,
        attention,
        *[HEADS] * 3,
    ),
    "mha_dense_backward": (
        lambda q, k, v: ops.mha_dense_backward(q, k, v, v)[2],
        lambda q, k, v: softmax(q @ k.mT / 2).mT @ v,
        *[HEADS] * 3,
    ),
    "eltwise_backward": (
        lambda x, dy: ops.eltwise_backward(x, dy, post=[post.tanh]),
        lambda x, dy: dy / np.cosh(x) ** 2,
        ROWS,
        ROWS,
    ),
    "linear_backward": (
        lambda x, weight, dy: ops.linear_backward(x, weight, dy, post=[post.relu])[1],
        lambda x, weight, dy: (dy * (x @ weight.T > 0)).T @ x,
        ROWS,
        (2, 4),
        (3, 2),
    ),
    "attention_block": (
        lambda x, q, k: ops.attention_block(
            x, [q, k, ops.SparseWeights(DENSE[:4], "4x1")], 2, causal="top_left"
        ),
        lambda x, q, k: block(x, q, k, DENSE[:4]),
        ROWS,
        (4, 4),
        (4, 4),
    ),
    "rope": (
        lambda x: ops.rope(x, "halves", 100, start=2),
        lambda x: rotated(x, ANGLES[2:]),
        HEADS,
    ),
    "rope_with_tables": (
        lambda x: ops.rope_with_tables(
            x, "halves", np.cos(ANGLES), np.sin(ANGLES), positions=PICKS
        ),
        lambda x: rotated(x, ANGLES[PICKS]),
        HEADS,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_operators(kind, case):
    own, theirs, *shapes = CASES[case]
    inputs = [random(*shape) for shape in shapes]
    assert_close(kind.call(own, *inputs), theirs(*inputs))


def test_integer_results(kind):
    x, weight = random(3, 16), np.arange(-16, 16, dtype="int8").reshape(16, 2)
    assert kind.call(ops.argmax, x).tolist() == x.argmax(-1).tolist()
    steps = [post.quantize("int8", 0.125, 1)]
    assert (
        kind.call(ops.eltwise, x, post=steps, dtype="int8") == np.rint(8 * x) + 1
    ).all()
    values, scales = kind.call(ops.dynamic_quant, x)
    assert (abs(values * scales - x) <= scales * 0.501).all()
    found = kind.call(
        ops.dynamic_quant_matmul, values, scales, weight, np.float32([1, 2])
    )
    assert_close(found, values * scales @ weight * np.float32([1, 2]))


def test_dropout_depends_on_its_seed_and_stream(kind):
    ones = np.ones(4000, "float32")
    masks = [kind.call(ops.dropout, ones, 0.75, 7, stream=it) for it in (0, 0, 1)]
    assert (masks[0] == masks[1]).all() and (masks[0] != masks[2]).any()
    assert set(masks[0]) == {0, 4} and 0.9 < masks[0].mean() < 1.1


def test_sorted_indices(kind):
    x, sorted_indices = random(3, 4), ops.SortedIndices(kind.put(PICKS), 4)
    found = kind.call(ops.scatter_add, x, 0, sorted_indices)
    assert_close(found, np.eye(4, dtype=x.dtype)[:, PICKS] @ x)


def test_bad_arguments(kind):
    x, beyond = kind.put(random(3, 4)), np.int32([3])
    for function in (
        ops.gather,
        lambda x, axis, picks: ops.scatter_add(x[:1], axis, picks, 3),
    ):
        with pytest.raises(IndexError, match="too large"):
            function(x, 0, beyond)
    assert not kind.get(ops.gather(x, 0, beyond, check=False)).any()
    with pytest.raises(ValueError, match="`reduction`"):
        ops.reduce(x, 0, "mean")
    with pytest.raises(TypeError, match="`axis` cannot be 0.5"):
        ops.softmax(x, 0.5)
    with pytest.raises(TypeError, match="bool"):
        ops.eltwise(x, dtype=bool)
    with pytest.raises(ValueError, match="together"):
        ops.layer_norm(x, mean=x)
    with pytest.raises(TypeError, match="casual"):
        ops.mha_dense(x, x, x, casual="top_left")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"is_causal": True}, "no keyword argument `is_causal`"),
        ({"post": post.relu}, "list of post-ops"),
        ({"post": [post.swish]}, "list of post-ops"),
        ({"post": iter([post.relu])}, "list of post-ops"),
        ({"offsets": np.array([0, 1, 2])}, "`offsets` must be a pair"),
        ({"dropout": 0.1}, "`dropout` must be a pair"),
    ],
)
def test_a_mistaken_option_is_named(options, message):
    x = random(1, 2, 4, dtype="float32")
    with pytest.raises(TypeError, match=message):
        ops.mha_dense(x, x, x, **options)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, **options: ops.argmax(x, **options),
        lambda x, **options: ops.rope(x, "halves", 1e4, **options),
        lambda x, **options: ops.softmax_backward(x, x, **options),
        lambda x, **options: ops.log_softmax_backward(x, x, **options),
        lambda x, **options: ops.mha_dense_backward(x, x, x, x, **options),
    ],
)
def test_post_ops_are_refused_where_they_would_be_ignored(call):
    with pytest.raises(TypeError, match="takes no post-ops"):
        call(random(1, 2, 4), post=[post.relu])
