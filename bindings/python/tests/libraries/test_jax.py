import jax
import numpy as np
import pytest
from manymat import blas, linalg
from support import assert_close, random

ARRAYS = ["jax", "jax-cuda"]


def test_without_64_bits_integers_become_float32(kind):
    a = np.array([[1, 2], [3, 4]], "int32")
    with jax.enable_x64(False):
        assert_close(kind.call(blas.gemm, a, a.tolist()), a @ a, "float32")


def test_bfloat16(kind):
    a = kind.put(np.array([[1, 2], [3, 4]], "float32")).astype("bfloat16")
    product = blas.gemm(a, a)
    assert (product.dtype, product.tolist()) == (a.dtype, [[7, 10], [15, 22]])


def test_results_share_no_memory(kind):
    """JAX assumes that arrays never change, so it could have returned the same array twice."""
    found = [linalg.det(kind.put(np.array([[x]], "float32"))) for x in range(4)]
    assert [float(x) for x in found] == [0, 1, 2, 3]
    assert float(jax.numpy.zeros((), "float32", device=kind.device)) == 0


def test_work_that_is_still_running_is_waited_for(kind):
    a = kind.put(random(4, 64, 64))
    late = jax.jit(lambda x: jax.lax.fori_loop(0, 2000, lambda _, y: y.mT + 1, x))(
        a * 0
    )
    doubled = 2 * blas.gemm(late, np.eye(64, dtype="float32"))
    assert_close(kind.get(doubled), np.full(a.shape, 4000, "float32"))


def test_tracing_is_refused(kind):
    with pytest.raises(jax.errors.ConcretizationTypeError):
        jax.jit(linalg.inv)(kind.put(random(2, 2)))


@pytest.mark.parametrize("transform", [jax.jit, jax.jacfwd, jax.jacrev, jax.vmap])
@pytest.mark.parametrize(
    "function",
    [
        linalg.inv,
        lambda a: linalg.inv([a]),
        lambda a: blas.gemm(np.eye(2), np.eye(2), alpha=a.sum()),
    ],
)
def test_every_tracer_is_refused(kind, transform, function):
    with pytest.raises(TypeError):
        transform(function)(kind.put(random(3, 2, 2)))
