"""Compares `manymat.jax` with JAX's own functions, under each of its transforms."""

import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import manymat.jax as ours
import numpy as np
import pytest
from jax.test_util import check_grads
from manymat import fused
from support import random

ARRAYS = ["jax", "jax-cuda"]
SCIPY = ["cho_solve", "expm", "polar", "solve_triangular", "sqrtm"]
THEIRS = SimpleNamespace(
    **{
        name: getattr(jnp.linalg, name)
        for name in set(ours.linalg.__all__) - set(SCIPY)
    },
    **{name: getattr(jax.scipy.linalg, name) for name in SCIPY},
)


def adjoint(a):
    return a.mT.conj()


def definite(a):
    return a @ adjoint(a) + jnp.eye(a.shape[-2])


def eigh(linalg, a):
    values, vectors = linalg.eigh(a)
    return values, vectors * jnp.exp(values)[..., None, :] @ adjoint(vectors)


def svd(linalg, a):
    u, values, vh = linalg.svd(a, full_matrices=False)
    return values, u @ vh


def qr(linalg, a):
    q, r = linalg.qr(a)
    signs = jnp.sign(r.diagonal(0, -2, -1).real)
    return q * signs[..., None, :], r * signs[..., None]


SQUARE, TALL, WIDE = (2, 3, 3), (2, 4, 3), (2, 2, 4)
# Each function takes the module to use. No result depends on the signs or phases of vectors.
CASES = {
    "cholesky": (lambda m, a: m.cholesky(definite(a) + 0.1 * a, upper=True), SQUARE),
    "inv": (lambda m, a: m.inv(a), SQUARE),
    "solve": (lambda m, a, b: m.solve(a, b), (2, 1, 3, 3), (2, 3, 2)),
    "solve shared": (lambda m, a, b: m.solve(a, b), SQUARE, (3,)),
    "triangular": (lambda m, a, b: m.solve_triangular(a, b, "C"), SQUARE, (2, 3)),
    "cho_solve": (lambda m, a, b: m.cho_solve((a, True), b), SQUARE, (2, 3, 1)),
    "det": (lambda m, a: (m.det(a), *m.slogdet(a)), (2, 4, 4)),
    "qr": (qr, TALL),
    "eigh": (eigh, SQUARE),
    "eigvalsh": (lambda m, a: m.eigvalsh(a), SQUARE),
    "svd": (svd, WIDE),
    "svdvals": (lambda m, a: (m.svdvals(a), m.cond(a)), TALL),
    "eigvals": (lambda m, a: jnp.exp(m.eigvals(a)).sum(-1), SQUARE),
    "pinv": (lambda m, a: m.pinv(a), TALL),
    "lstsq": (lambda m, a, b: m.lstsq(a, b)[:2], (4, 2), (4,)),
    "functions": (lambda m, a: (m.matrix_power(a, -2), m.expm(a)), SQUARE),
    "matmul": (lambda m, a, b: m.matmul(a, b), (2, 1, 3, 4), (2, 4, 2)),
    "matmul shared": (lambda m, a, b: m.matmul(a, b), WIDE, (4,)),
}


def assert_close(found, wanted, tolerance=1e-9):
    pairs = zip(jax.tree.leaves(found), jax.tree.leaves(wanted), strict=True)
    for own, theirs in pairs:
        np.testing.assert_allclose(own, theirs, tolerance, tolerance, strict=True)


def arrays(kind, *shapes, dtype="float64"):
    return [kind.put(random(*shape, dtype=dtype)) for shape in shapes]


def loss_of(function):
    def loss(*inputs):
        results = jax.tree.leaves(function(*inputs))
        return sum(abs(it + 1 + 0.5j).sum() for it in results)

    return loss


def derivatives(function):
    """The results, their tangents, and the gradients for each of a stack of last inputs."""

    @jax.jit
    def call(*inputs):
        gradient = jax.grad(loss_of(function), range(len(inputs)))
        stack = jnp.stack([inputs[-1], inputs[-1] * 1.25], 1)
        mapped = jax.vmap(partial(gradient, *inputs[:-1]), 1)(stack)
        return jax.jvp(function, inputs, tuple(map(jnp.cos, inputs))), mapped

    return call


@pytest.mark.parametrize("case", CASES)
def test_results_and_derivatives(kind, case):
    function, *shapes = CASES[case]
    inputs = arrays(kind, *shapes, dtype="complex128" if len(case) % 2 else "float64")
    own, theirs = (derivatives(partial(function, it)) for it in (ours.linalg, THEIRS))
    assert_close(own(*inputs), theirs(*inputs))


@pytest.mark.parametrize("case", ["cholesky", "eigh", "matmul shared"])
def test_second_derivatives(kind, case):
    function, *shapes = CASES[case]
    check_grads(
        jax.jit(partial(function, ours.linalg)),
        arrays(kind, *shapes),
        order=2,
        eps=1e-6,
    )


def test_functions_that_jax_cannot_differentiate(kind):
    def function(a):
        values, vectors = ours.linalg.eig(a)
        root, factors = ours.linalg.sqrtm(definite(a)), ours.linalg.polar(a)
        return vectors * values[..., None, :] @ adjoint(vectors), root, factors

    (a,) = arrays(kind, SQUARE)
    check_grads(jax.jit(function), [a], order=1, eps=1e-6)
    _, root, (u, p) = function(a)
    assert_close([root @ root, u @ p], [definite(a) + 0j, a])


def test_complete_bases_ranks_and_empty_matrices(kind):
    (a,) = arrays(kind, (2, 5, 2))
    q, r = ours.linalg.qr(a, "complete")
    assert_close(q @ r, a)
    for basis in q, ours.linalg.svd(a).U, ours.linalg.svd(a.mT).Vh:
        assert_close(basis @ basis.mT, jnp.broadcast_to(jnp.eye(5), (2, 5, 5)))
    with pytest.raises(NotImplementedError, match="no derivative"):
        jax.grad(lambda a: ours.linalg.svd(a).U.sum())(a)
    assert ours.linalg.matrix_rank(a @ a.mT).tolist() == [2, 2]
    assert ours.linalg.det(a[:, :0, :0]).tolist() == [1, 1]
    assert_close(ours.linalg.qr(a[0, :, :0], "complete").Q, jnp.eye(5))
    assert ours.linalg.inv(a[:0, :2]).shape == (0, 2, 2)


def test_a_failed_matrix_is_nan_and_its_neighbours_are_right(kind):
    a = definite(arrays(kind, SQUARE)[0]).at[0].set(0)
    for name in "cholesky", "inv":
        found = jax.jit(getattr(ours.linalg, name))(a)
        assert jnp.isnan(found[0]).all()
        assert_close(found[1], getattr(jnp.linalg, name)(a[1]))


def test_there_is_no_callback(kind):
    text = (
        jax.jit(jax.grad(loss_of(ours.linalg.inv)))
        .lower(*arrays(kind, SQUARE))
        .as_text()
    )
    assert text.count("custom_call @manymat") == 2 and "callback" not in text


def test_without_64_bits(kind):
    with jax.enable_x64(False):
        gradient = jax.grad(lambda a: ours.linalg.det(a))(jnp.array([[1.0, 2], [3, 4]]))
        assert_close(gradient, jnp.array([[4.0, -3], [-2, 1]]), 1e-6)
        assert_close(ours.linalg.inv(np.array([[4]])), jnp.array([[0.25]]))


def test_bad_arguments(kind):
    a, b = arrays(kind, WIDE, SQUARE)
    with pytest.raises(ValueError, match=r"must be \(n, n\)"):
        ours.linalg.inv(a)
    with pytest.raises(ValueError, match="must be"):
        jax.jit(ours.linalg.solve)(b, a)
    with pytest.raises(TypeError, match="bfloat16"):
        ours.linalg.inv(b.astype("bfloat16"))


def attention(q, k, v, mask):
    k, v = (jnp.repeat(it, 2, -3) for it in (k, v))
    hidden = jnp.where(jnp.tri(q.shape[-2], k.shape[-2]), 0, -jnp.inf)
    return jax.nn.softmax(q @ k.mT / 2 + mask + hidden) @ v


MASK = np.linspace(0, 1, 20).reshape(4, 1, 5)
QKV = (2, 4, 3, 4), (2, 5, 4), (2, 2, 5, 3)
causal = partial(ours.scaled_dot_product_attention, is_causal=True)
OPERATORS = [
    (partial(ours.gemm, alpha=2), lambda a, b: 2 * a @ b, (3, 4), (4, 2)),
    (ours.softmax, jax.nn.softmax, (3, 5)),
    (partial(ours.log_softmax, axis=0), partial(jax.nn.log_softmax, axis=0), (3, 2, 2)),
    (ours.layer_norm, jax.nn.standardize, (5,)),
    (
        ours.layer_norm,
        lambda x, w, b: jax.nn.standardize(x) * w + b,
        (2, 5),
        (5,),
        (5,),
    ),
    (partial(causal, attn_mask=MASK), partial(attention, mask=MASK), *QKV),
    (causal, attention, *QKV, (3, 5)),
]


@pytest.mark.parametrize("case", OPERATORS)
def test_operators(kind, case):
    inputs = arrays(kind, *case[2:])
    assert_close(*(derivatives(it)(*inputs) for it in case[:2]))


def procrustes(linalg, x, y, scale):
    u, _, vh = linalg.svd(x.mT @ y)
    return {"loss": scale * ((x @ u @ vh - y) ** 2).sum((-2, -1))}


def test_a_program_in_a_scan(kind):
    program = fused.Program(
        lambda x, y, s: procrustes(fused, x, y, s), "(n,d),(n,d),()"
    )

    def series(function, x, ys):
        def step(x, y):
            return 0.9 * x + y, function(x, y, 2.0)["loss"]

        return jax.lax.scan(step, x, ys)[1]

    inputs = arrays(kind, (4, 6, 3), (3, 6, 3))
    own, theirs = (
        partial(series, it) for it in (program, partial(procrustes, jnp.linalg))
    )
    assert_close(derivatives(own)(*inputs), derivatives(theirs)(*inputs))


def test_a_program_has_statuses_masks_and_sums(kind):
    @fused.Program(signature="(n,n),(n)")
    def program(a, keep):
        return fused.inv(a), a > 0, fused.batch_sum(fused.where(keep, a, 0))

    a, keep = arrays(kind, SQUARE)[0].at[1].set(0), np.array([True, False, True])
    (inverse, is_positive, total), info = jax.jit(program.call_ex)(a, keep)
    assert info.tolist() == [0, 1] and jnp.isnan(inverse[1]).all()
    assert (is_positive == (a > 0)).all() and is_positive.dtype == bool
    assert_close(total, a.sum(0) * keep)


SHARDED = """
import jax, numpy as np, manymat.jax
from jax import P

jax.config.update("jax_num_cpu_devices", 2)
mesh = jax.make_mesh((2,), ("batch",), (jax.sharding.AxisType.Auto,), devices=jax.devices("cpu"))
a, b = np.random.default_rng(0).normal(size=(2, 6, 3, 3)).astype("float32") + 4 * np.eye(3)

def gradients(solve):
    mapped = jax.shard_map(solve, mesh=mesh, in_specs=(P("batch"), P()), out_specs=P("batch"))
    return jax.jit(jax.grad(lambda a, b: (mapped(a, b) ** 2).sum(), (0, 1)))(a, b[0])

for pair in zip(gradients(manymat.jax.linalg.solve), gradients(jax.numpy.linalg.solve)):
    np.testing.assert_allclose(*pair, atol=1e-4, rtol=1e-4)

inverse = manymat.fused.Program(lambda a: manymat.fused.inv(a))
np.testing.assert_allclose(inverse(jax.device_put(a, jax.NamedSharding(mesh, P("batch")))) @ a, np.eye(3) + 0 * a, atol=1e-4)
with jax.set_mesh(jax.make_mesh((2,), ("batch",), (jax.sharding.AxisType.Explicit,), devices=jax.devices("cpu"))):
    gradient = jax.jit(jax.grad(lambda a: manymat.jax.linalg.slogdet(a)[1].sum()))
    np.testing.assert_allclose(gradient(jax.device_put(a, P("batch"))), np.linalg.inv(a).mT, atol=1e-4)
"""


def test_shard_map():
    """The number of devices can be set only in a new process."""
    subprocess.run([sys.executable, "-c", SHARDED], check=True)
