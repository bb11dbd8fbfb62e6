"""Compares `manymat.torch` with PyTorch's own operators."""

from functools import partial

import manymat.torch as ours
import pytest
import torch
from support import assert_close, random
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

ARRAYS = ["torch", "torch-cuda"]


def layer_norm(x, weight=None, bias=None, eps=1e-5):
    return functional.layer_norm(x, x.shape[-1:], weight, bias, eps)


def attention(q, k, v, **options):
    if q.dim() > 3 and q.shape[-3] == 2 * k.shape[-3]:
        k, v = (x.repeat_interleave(2, -3) for x in (k, v))
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        return functional.scaled_dot_product_attention(q, k, v, **options)


def masked(function, dtype):
    def call(q, k, v):
        mask = torch.ones(5, 5, device=q.device).triu(-1)
        return function(q, k, v, attn_mask=mask.to(dtype or q.dtype))

    return call


def both(own, theirs, **options):
    return partial(own, **options), partial(theirs, **options)


GEMM = partial(ours.gemm, alpha=2), lambda a, b: 2 * a @ b
NORMS = ours.layer_norm, layer_norm
ATTENTIONS = ours.scaled_dot_product_attention, attention
CASES = [
    (*GEMM, [(3, 4), (4, 2)]),
    (*GEMM, [(2, 1, 3, 4), (5, 4, 2)]),
    (ours.softmax, partial(torch.softmax, dim=-1), [(3, 7)]),
    (partial(ours.softmax, axis=0), partial(torch.softmax, dim=0), [(3, 2, 7)]),
    (*NORMS, [(9,)]),
    (*NORMS, [(2, 3, 9), (9,)]),
    (*both(*NORMS, eps=0.5), [(3, 9), (9,), (9,)]),
    (*ATTENTIONS, [(5, 8), (7, 8), (7, 4)]),
    (*ATTENTIONS, [(2, 4, 5, 8), (1, 2, 7, 8), (2, 2, 7, 4)]),
    (*ATTENTIONS, [(5, 8), (3, 7, 8), (7, 4)]),
    (*both(*ATTENTIONS, is_causal=True, scale=0.5), [(2, 3, 5, 8)] * 3),
    *(
        (*(masked(f, dtype) for f in ATTENTIONS), [(2, 5, 8)] * 3)
        for dtype in [torch.bool, None]
    ),
]


def leaves(kind, shapes, dtype):
    return [kind.put(random(*shape, dtype=dtype)).requires_grad_() for shape in shapes]


def assert_same_with_gradients(kind, own, theirs, inputs):
    found, wanted = own(*inputs), theirs(*inputs)
    seed = torch.rand_like(wanted)
    results = ((y, *torch.autograd.grad(y, inputs, seed)) for y in (found, wanted))
    for pair in zip(*results, strict=True):
        assert_close(*map(kind.get, pair))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("own", "theirs", "shapes"), CASES)
def test_results_and_gradients(kind, own, theirs, shapes, dtype):
    assert_same_with_gradients(kind, own, theirs, leaves(kind, shapes, dtype))


def test_complex_and_second_gradients_of_gemm(kind):
    inputs = leaves(kind, [(2, 2, 3), (3, 2)], "complex128")
    assert_same_with_gradients(kind, *GEMM, inputs)
    assert torch.autograd.gradgradcheck(GEMM[0], inputs)


def test_the_gradients_of_a_sum_and_of_halves(kind):
    """The gradient of a sum is a broadcast view. A float16 weight gets a float16 gradient."""
    x, weight = leaves(kind, [(3, 9), (9,)], "float16")
    ours.layer_norm(x, weight).sum().backward()
    assert_close(
        kind.get(weight.grad), kind.get(layer_norm(x.float()).sum(0)), "float16"
    )


@pytest.mark.parametrize(("own", "theirs", "shapes"), CASES)
def test_other_derivatives_and_vmap(kind, own, theirs, shapes):
    inputs = leaves(kind, shapes, "float64")
    assert torch.autograd.gradcheck(own, inputs, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(
        own, inputs, fast_mode=True, check_fwd_over_rev=True
    )
    *others, last = inputs
    stack, numbers = torch.stack([last, 2 * last]), tuple(range(len(inputs)))

    def mapped(function):
        gradient = torch.func.grad(lambda *it: function(*it).sin().sum(), numbers)
        return torch.func.vmap(partial(gradient, *others))(stack)

    torch.testing.assert_close(mapped(own), mapped(theirs))


@pytest.mark.parametrize(("own", "theirs", "shapes"), CASES[1::3])
def test_the_operator_keeps_pytorchs_rules(kind, own, theirs, shapes):
    inputs = leaves(kind, shapes, "float32")
    graph = make_fx(lambda *it: own(*it))(*inputs).graph
    (call,) = graph.find_nodes(
        op="call_function", target=torch.ops.manymat.apply.default
    )
    key, nodes, check = call.args
    given = [inputs[0].new_ones(it.meta["val"].shape).requires_grad_() for it in nodes]
    outcomes = torch.library.opcheck(call.target, (key, given, check))
    assert set(outcomes.values()) == {"SUCCESS"}


def test_pytorchs_keywords(kind):
    x, weight = leaves(kind, [(2, 4, 3, 5), (3, 5)], "float64")
    for name, options in [
        ("softmax", {"input": x, "dim": 1}),
        ("layer_norm", {"input": x, "normalized_shape": (3, 5), "bias": weight}),
        (
            "scaled_dot_product_attention",
            {
                "query": x,
                "key": x[:, :2],
                "value": x[:, 2:],
                "enable_gqa": True,
                "dropout_p": 0.0,
            }
            | {"attn_mask": x[0, :, :, :3]},
        ),
    ]:
        results = (getattr(module, name)(**options) for module in (ours, functional))
        torch.testing.assert_close(
            *((it, torch.autograd.grad(it, x, x)) for it in results)
        )


def test_a_block_compiles_as_one_graph(kind):
    def block(x, weight):
        y = ours.gemm(ours.layer_norm(x), weight)
        return ours.softmax(ours.scaled_dot_product_attention(y, y, x, is_causal=True))

    compiled = torch.compile(block, fullgraph=True, backend="aot_eager")
    inputs = leaves(kind, [(2, 5, 8), (8, 8)], "float32")
    assert_same_with_gradients(kind, compiled, block, inputs)


def test_refusals(kind):
    (x,) = leaves(kind, [(5, 5)], "float32")
    with pytest.raises(ValueError, match="dropout_p"):
        ours.scaled_dot_product_attention(x, x, x, dropout_p=1.5)
    with pytest.raises(TypeError, match="one float type"):
        ours.gemm(x, x.double())
