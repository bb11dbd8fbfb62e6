"""PyTorch's streams, graphs and allocator."""

import gc

import manymat.torch
import pytest
import torch
from manymat import blas, fused, linalg, ops
from support import assert_close, positive_definite, random

ARRAYS = ["torch-cuda"]
# About half a second.
CYCLES = 10**9


def chain(a):
    factor, info = linalg.cholesky_ex(a)
    x, _ = linalg.lstsq_ex(a, blas.gemm(factor, factor.mT) @ a)
    return x, ops.scaled_dot_product_attention(a, a, a), info


def assert_chain(kind, results, values):
    x, attended, info = map(kind.get, results)
    a = torch.tensor(values)
    assert_close(x, values)
    assert_close(attended, ((a @ a.mT / 2).softmax(-1) @ a).numpy())
    assert not info.any()


@pytest.mark.parametrize("is_default", [True, False])
def test_work_follows_the_current_stream_and_does_not_wait(kind, is_default):
    values = positive_definite(100, 4, 4)
    stream = torch.cuda.default_stream() if is_default else torch.cuda.Stream()
    with torch.cuda.stream(stream):
        source = kind.put(values)
        a = 2 * source
        # Loading a kernel and growing a pool may wait, so those come first.
        chain(a)
        torch.cuda._sleep(1)
        torch.cuda.synchronize()
        torch.cuda._sleep(CYCLES)
        results = chain(a.copy_(source))
        assert not stream.query()
        assert_chain(kind, results, values)


@pytest.mark.parametrize(("count", "warms_up"), [(100, True), (30_000, False)])
def test_a_graph_replays_on_new_values(kind, count, warms_up):
    """The large batch has kernels of its own, which are compiled during the capture."""
    first, *later = positive_definite(3, count, 4, 4)
    a, graph = kind.put(first), torch.cuda.CUDAGraph()
    warm_up = chain if warms_up else lambda a: a @ a
    warm_up(a)
    with torch.cuda.graph(graph):
        results = chain(a)
    for values in later:
        a.copy_(kind.put(values))
        graph.replay()
        assert_chain(kind, results, values)
        assert_chain(kind, chain(a), values)


def test_gradients_in_a_graph(kind):
    def gradient(attention):
        y = attention(x, x, x, is_causal=True)
        return torch.autograd.grad(y.square().sum(), x)[0]

    ours = manymat.torch.scaled_dot_product_attention
    x = kind.put(random(2, 3, 5, 8, dtype="float64")).requires_grad_()
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        gradient(ours)
    with torch.cuda.graph(graph, stream=stream):
        found = gradient(ours)
    x.detach().mul_(0.5)
    graph.replay()
    wanted = gradient(torch.nn.functional.scaled_dot_product_attention)
    assert_close(kind.get(found), kind.get(wanted))


def test_a_product_allocates_its_result_and_nothing_else(kind):
    a = kind.put(random(1024, 8, 8, dtype="complex64"))
    gc.collect()
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    c = blas.gemm(a.mH, a[:1].expand_as(a))
    blas.gemm(a[:, :, 1:], a[:, 1:], c.mT)
    assert torch.cuda.max_memory_allocated() - before == c.nbytes


def attention_gradient(a):
    a = a.detach().requires_grad_()
    out = manymat.torch.scaled_dot_product_attention(a, a, a)
    return torch.autograd.grad(out.sum(), a)


@pytest.mark.parametrize(
    "function",
    [linalg.eigh_ex, attention_gradient, fused.Program(lambda a: a @ (a @ a) + a)],
)
def test_workspaces_come_from_pytorchs_allocator_and_go_back(kind, function):
    a = kind.put(random(16, 256, 256))
    gc.collect()
    manymat.trim()
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    results = function(a)
    assert torch.cuda.max_memory_allocated() >= torch.cuda.memory_allocated() + a.nbytes
    del results
    assert torch.cuda.memory_allocated() == before
    assert manymat.trim() == 0


def test_a_long_call_that_must_wait_is_refused_in_a_capture(kind):
    values = positive_definite(2048, 64, 64)
    a, graph = kind.put(values), torch.cuda.CUDAGraph()
    wanted = linalg.cholesky(a)
    with torch.cuda.graph(graph):
        with pytest.raises(RuntimeError, match="capture"):
            linalg.cholesky(a)
        factor, _ = linalg.cholesky_ex(a)
    graph.replay()
    assert torch.equal(factor, wanted)


def test_tensors_on_two_devices_are_refused(kind):
    a = kind.put(random(3, 3))
    with pytest.raises(ValueError, match="`b` is on the CPU, but `a` is on cuda:0"):
        blas.gemm(a, a.cpu())
