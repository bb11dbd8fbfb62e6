"""Properties of a PyTorch tensor that DLPack does not describe."""

import manymat
import pytest
import torch
from manymat import blas, linalg, ops
from support import adjoint, assert_close, positive_definite, random

ARRAYS = ["torch", "torch-cuda"]


def test_conjugated_and_negated_views(kind):
    values = random(4, 3, 3, dtype="complex128")
    a = kind.put(values)
    negated, both = a.conj().imag, torch._neg_view(a.conj())
    assert a.mH.is_conj() and negated.is_neg() and both.is_conj()
    assert_close(kind.get(blas.gemm(a.mH, a)), adjoint(values) @ values)
    assert_close(kind.get(blas.gemm(negated, a.real)), -values.imag @ values.real)
    assert_close(kind.get(blas.gemm(both, a)), -values.conj() @ values)
    for c in a.conj(), negated:
        with pytest.raises(ValueError, match="cannot be written"):
            blas.gemm(a.real, a.real, c)

    a = kind.put(positive_definite(4, 3, 3, dtype="complex128")).conj()
    for name in "cholesky", "inv", "eigvalsh":
        found, wanted = getattr(linalg, name)(a), getattr(torch.linalg, name)(a.cpu())
        assert_close(kind.get(found), wanted.numpy(force=True))
    u, s, vh = linalg.svd(a)
    assert_close(kind.get(u * s[:, None] @ vh), kind.get(a))


def test_bfloat16(kind):
    a = kind.put(random(4, 8, 8)).bfloat16()
    wide = a.float()
    torch.testing.assert_close(blas.gemm(a, a), (wide @ wide).bfloat16())
    torch.testing.assert_close(blas.gemm(a, wide), wide @ wide)
    torch.testing.assert_close(
        ops.softmax(a[:, ::2]), wide[:, ::2].softmax(-1).bfloat16()
    )


def test_a_gradient_is_never_lost_in_silence(kind):
    a = torch.nn.Parameter(kind.put(random(3, 3)))
    with pytest.raises(TypeError, match="manymat.torch"):
        blas.gemm(a, a)
    with torch.no_grad():
        torch.testing.assert_close(blas.gemm(a, a.mT), a @ a.mT)


def test_autograd_notices_an_update_in_place(kind):
    a, c = kind.put(random(2, 3, 3))
    loss = (c * a.clone().requires_grad_()).sum()
    blas.gemm(a.clone(), a.clone(), c)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_c_may_share_memory_with_a_numpy_input():
    values = random(40, 3, 3)
    wanted = values[::-1] @ values
    blas.gemm(values[::-1], values, torch.from_numpy(values))
    assert_close(values, wanted)


def test_inference_mode(kind):
    with torch.inference_mode():
        a, c = kind.put(random(2, 3, 3))
        torch.testing.assert_close(blas.gemm(a, a, c), a @ a)


def test_what_does_not_go_with_a_tensor(kind):
    a = kind.put(random(3, 3))
    with pytest.raises(TypeError, match="`b` is a manymat.Array, but `a` is a torch"):
        blas.gemm(a, manymat.asarray(random(3, 3)))
    with pytest.raises(TypeError, match="`c` is a numpy.ndarray"):
        blas.gemm(a, a, random(3, 3))
    with pytest.raises(TypeError, match="no such type"):
        ops.softmax(a.cpu().to(torch.float8_e5m2))
    with pytest.raises(BufferError):
        ops.softmax(a.to("meta"))
