"""The operators that train a model, in PyTorch and JAX, against formulas in PyTorch."""

from functools import partial
from types import SimpleNamespace

import jax
import manymat.jax
import manymat.torch as ours
import numpy as np
import pytest
import torch
from support import assert_close, random
from torch.nn import functional

ARRAYS = ["torch", "torch-cuda"]
ACTIVATIONS = {
    None: lambda x: x,
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
}
PICKS, OFFSETS = np.int32([[2, 0], [2, 4]]), np.int32([0, 2, 2, 5])


def attention(
    q, k, v, attn_mask=0, *, is_causal=False, window=(9, 9), soft_cap=None, offsets=None
):
    k, v = (it.repeat_interleave(q.shape[-3] // k.shape[-3], -3) for it in (k, v))
    scores = q @ k.mT / q.shape[-1] ** 0.5
    scores = soft_cap * torch.tanh(scores / soft_cap) if soft_cap else scores
    i = torch.arange(q.shape[-2], device=q.device)
    ahead = i - i[:, None]
    is_seen = (ahead >= -window[0]) & (ahead <= (0 if is_causal else window[1]))
    if offsets is not None:
        sequence = (i[:, None] >= offsets[0]).sum(1)
        is_seen &= sequence == sequence[:, None]
    return (scores + attn_mask).masked_fill(~is_seen, -torch.inf).softmax(-1) @ v


def rope(x, pairing, theta, positions=None):
    positions = torch.arange(x.shape[-2]) if positions is None else positions.cpu()
    angles = (positions[..., None] * theta ** -(torch.arange(2).double() / 2)).to(x)
    a, b = x.chunk(2, -1) if pairing == "halves" else (x[..., ::2], x[..., 1::2])
    turned = a * angles.cos() - b * angles.sin(), b * angles.cos() + a * angles.sin()
    return torch.stack(turned, -2 if pairing == "halves" else -1).flatten(-2)


THEIRS = SimpleNamespace(
    scaled_dot_product_attention=attention,
    rope=rope,
    embedding=functional.embedding,
    gemm=torch.matmul,
    rms_norm=lambda x, weight: functional.rms_norm(x, weight.shape, weight, 1e-5),
    linear=lambda *it, activation=None: ACTIVATIONS[activation](functional.linear(*it)),
)


def call(name, **options):
    return lambda ops, put, *inputs: getattr(ops, name)(*inputs, **options)


def packed(ops, put, *qkv):
    offsets = put(OFFSETS), put(OFFSETS)
    return ops.scaled_dot_product_attention(*qkv, is_causal=True, offsets=offsets)


attend = partial(call, "scaled_dot_product_attention")
QKV = [(2, 4, 5, 3), (2, 2, 5, 3), (2, 2, 5, 2)]
CASES = {
    "window": (attend(window=(1, 2), soft_cap=0.7), QKV),
    "bias": (attend(is_causal=True), [*QKV, (4, 5, 5)]),
    "bias of the keys": (attend(), [*QKV, (2, 1, 1, 5)]),
    "packed": (packed, QKV),
    "rms_norm": (call("rms_norm"), [(2, 3, 5), (5,)]),
    "linear": (call("linear"), [(4,), (3, 4)]),
    "linear of nothing": (call("linear"), [(2, 0), (3, 0), (3,)]),
    **{
        name: (call("linear", activation=name), [(2, 3, 4), (5, 4), (5,)])
        for name in filter(None, ACTIVATIONS)
    },
    "rope": (call("rope", pairing="halves", theta=100.0), [(2, 3, 4)]),
    "rope at positions": (
        lambda ops, put, x: ops.rope(x, "adjacent", 9.0, positions=put(PICKS)),
        [(3, 2, 2, 4)],
    ),
    "embedding": (lambda ops, put, table: ops.embedding(put(PICKS), table), [(5, 3)]),
    "a partly shared factor": (call("gemm"), [(2, 3, 4, 5), (1, 3, 5, 2)]),
}
HAS_ONLY_FIRST_DERIVATIVES = "packed", "gelu"


def with_gradients(function, inputs):
    result, pullback = torch.func.vjp(function, *inputs)
    return result, *pullback(result.cos())


@pytest.mark.parametrize("name", CASES)
def test_results_and_gradients_with_and_without_vmap(kind, name):
    function, shapes = CASES[name]
    inputs = [kind.put(random(2, *shape, dtype="float32")) for shape in shapes]

    def results(ops):
        def step(*inputs):
            return with_gradients(partial(function, ops, kind.put), inputs)

        shared = [it[0] for it in inputs]
        last_mapped = torch.vmap(step, (*[None] * (len(inputs) - 1), 0))
        return (
            *step(*shared),
            *torch.vmap(step)(*inputs),
            *last_mapped(*shared[:-1], inputs[-1]),
        )

    for pair in zip(results(ours), results(THEIRS), strict=True):
        assert_close(*map(kind.get, pair))


@pytest.mark.parametrize(
    "name", ["window", "bias", "rms_norm", "silu", "rope", "embedding"]
)
def test_higher_derivatives(kind, name):
    function, shapes = CASES[name]
    inputs = [kind.put(random(*it, dtype="float64")).requires_grad_() for it in shapes]
    own = partial(function, ours, kind.put)
    assert torch.autograd.gradcheck(own, inputs, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(own, inputs, fast_mode=True)


@pytest.mark.parametrize("name", HAS_ONLY_FIRST_DERIVATIVES)
def test_a_missing_second_derivative_is_an_error(kind, name):
    function, shapes = CASES[name]
    inputs = [kind.put(random(*it, dtype="float32")).requires_grad_() for it in shapes]
    loss = function(ours, kind.put, *inputs).square().sum()
    (gradient,) = torch.autograd.grad(loss, inputs[0], create_graph=True)
    with pytest.raises(NotImplementedError, match="only first derivatives"):
        gradient.sum().backward()


@pytest.mark.parametrize("name", CASES)
def test_jax_has_the_same_results_and_gradients(kind, name):
    function, shapes = CASES[name]
    inputs = [random(2, *shape, dtype="float32") for shape in shapes]

    def step(*inputs):
        result, pullback = jax.vjp(partial(function, manymat.jax, np.asarray), *inputs)
        return result, *pullback(jax.numpy.cos(result))

    theirs = partial(function, THEIRS, torch.tensor)
    wanted = torch.vmap(lambda *it: with_gradients(theirs, it))(
        *map(torch.tensor, inputs)
    )
    found = jax.jit(jax.vmap(step))(*inputs), jax.jit(step)(*(it[0] for it in inputs))
    for mapped, single, expected in zip(*found, wanted, strict=True):
        assert_close(np.asarray(mapped), expected.numpy())
        assert_close(np.asarray(single), expected[0].numpy())


def test_jax_takes_64_bit_indices(kind):
    x = random(1, 5, 4)

    def results(dtype):
        picks, offsets = PICKS.astype(dtype), OFFSETS.astype(dtype)
        return (
            manymat.jax.embedding(picks, x[0]),
            manymat.jax.rope(x, "halves", 9.0, positions=np.arange(5, dtype=dtype)),
            manymat.jax.scaled_dot_product_attention(x, x, x, offsets=(offsets,) * 2),
        )

    with jax.enable_x64(True):
        for narrow, wide in zip(results("int32"), results("int64"), strict=True):
            np.testing.assert_array_equal(wide, narrow)


def test_the_backward_pass_of_dropout_has_the_mask_of_the_forward_pass(kind):
    """With the identity for V, the result is the weights."""
    q, v = (
        kind.put(random(2, 3, 24, 4, dtype="float32")),
        kind.put(np.eye(24, dtype="float32")),
    )
    dropping = partial(ours.scaled_dot_product_attention, q, q, dropout_p=0.25)
    weights, pullback = torch.func.vjp(dropping, v)
    kept = ours.scaled_dot_product_attention(q, q, v) / 0.75 * (weights != 0)
    assert_close(kind.get(weights), kind.get(kept))
    assert abs((weights == 0).float().mean() - 0.25) < 0.04
    assert not torch.equal(weights[0, 0] == 0, weights[0, 1] == 0)
    seeds = kind.put(random(2, *weights.shape, dtype="float32"))
    (found,) = torch.vmap(pullback)(seeds)
    assert_close(kind.get(found), kind.get((weights.mT @ seeds).sum((1, 2))))


def test_dropout_in_jax_follows_its_key(kind):
    q, v = random(3, 24, 4, dtype="float32"), np.eye(24, dtype="float32")
    attend = partial(manymat.jax.scaled_dot_product_attention, q, q, dropout_p=0.5)
    first, same, other = (
        partial(attend, dropout_key=jax.random.key(it)) for it in (1, 1, 2)
    )
    weights, pullback = jax.vjp(first, v)
    weights, compiled = np.asarray(weights), np.asarray(jax.jit(same)(v))
    # A call that is differentiated also writes the log-sum-exp, so it is another kernel.
    assert (compiled == same(v)).all() and ((compiled == 0) == (weights == 0)).all()
    assert_close(weights, compiled)
    assert ((compiled == 0) != (other(v) == 0)).any()
    assert_close(np.asarray(pullback(weights)[0]), (weights.mT @ weights).sum(0))
    with pytest.raises(ValueError, match="needs a `dropout_key`"):
        attend(v)


def test_invalid_offsets_and_indices_are_never_silent(kind):
    x, offsets = random(1, 5, 2, dtype="float32"), np.int32([0, 4, 3])
    with pytest.raises(ValueError, match="decreases"):
        ours.scaled_dot_product_attention(
            *[kind.put(x)] * 3, offsets=[kind.put(offsets)] * 2
        )
    with pytest.raises(IndexError):
        ours.embedding(kind.put(offsets), kind.put(x[0, :4]))
    assert np.isnan(
        manymat.jax.scaled_dot_product_attention(x, x, x, offsets=[offsets] * 2)
    ).all()
    assert np.isnan(manymat.jax.embedding(offsets, x[0, :4])[:, 0]).tolist() == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize(
    "options", [{"window": (-1, 0)}, {"soft_cap": 0}, {"dropout_p": 2}]
)
def test_a_bad_option_is_named(kind, options):
    x = random(1, 5, 2, dtype="float32")
    for ops, given in (ours, kind.put(x)), (manymat.jax, x):
        with pytest.raises(ValueError, match=next(iter(options))):
            ops.scaled_dot_product_attention(given, given, given, **options)


def test_a_layer_compiles_whole(kind):
    def layer(x, weight):
        heads = ours.rope(
            ours.linear(ours.rms_norm(x), weight, activation="gelu"), "halves", 50.0
        )
        return (
            ours.scaled_dot_product_attention(heads, x, x, window=(1, 1)).square().sum()
        )

    inputs = [
        kind.put(random(*it, dtype="float32")).requires_grad_()
        for it in [(2, 5, 4), (4, 4)]
    ]
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    for pair in zip(
        *(torch.autograd.grad(it(*inputs), inputs) for it in (compiled, layer)),
        strict=True,
    ):
        assert_close(*map(kind.get, pair))
