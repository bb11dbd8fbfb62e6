"""Compares `manymat.torch` with PyTorch's own operators."""

from functools import partial

import manymat.torch as ours
import pytest
import torch
from support import assert_close, random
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
OPS = [
    ("gemm", [(2, 1, 3, 4), (5, 4, 2)], [2.0]),
    ("softmax", [(3, 7)], [0]),
    ("layer_norm", [(3, 9), (9,), (9,)], [0.5]),
    ("attention", [(2, 4, 5, 8), (2, 7, 8), (2, 7, 4)], [None, True, None]),
    ("attention", [(5, 8), (3, 7, 8), (7, 4)], [None, False, 0.5]),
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


@pytest.mark.parametrize(("name", "shapes", "options"), OPS)
def test_the_ops_keep_pytorchs_rules(kind, name, shapes, options):
    arguments = (*leaves(kind, shapes, "float32"), *options)
    outcomes = torch.library.opcheck(getattr(torch.ops.manymat, name), arguments)
    assert set(outcomes.values()) == {"SUCCESS"}


def test_a_block_compiles_as_one_graph(kind):
    def block(x, weight):
        y = ours.gemm(ours.layer_norm(x), weight)
        return ours.softmax(ours.scaled_dot_product_attention(y, y, x, is_causal=True))

    compiled = torch.compile(block, fullgraph=True, backend="aot_eager")
    inputs = leaves(kind, [(2, 5, 8), (8, 8)], "float32")
    assert_same_with_gradients(kind, compiled, block, inputs)


def test_refusals(kind):
    (x,) = leaves(kind, [(5, 5)], "float32")
    with pytest.raises(NotImplementedError, match="attn_mask"):
        ours.scaled_dot_product_attention(x, x, x, x)
    with pytest.raises(TypeError, match="one float type"):
        ours.gemm(x, x.double())
    with pytest.raises(RuntimeError, match="autograd"):
        torch.autograd.gradgradcheck(ours.softmax, [x.double()])
