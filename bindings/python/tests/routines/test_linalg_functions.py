"""General eigenvalues, matrix functions, ranks and condition numbers."""

import math

import numpy as np
import pytest
from manymat import linalg
from support import (
    adjoint,
    assert_close,
    positive_definite,
    random,
    well_conditioned,
    wide,
)

each_type = pytest.mark.parametrize("dtype", ["float32", "complex128"])
each_shape = pytest.mark.parametrize(
    "shape", [(4, 4), (2, 3, 4, 4), (0, 4, 4), (2, 0, 0)]
)


def as_complex(dtype):
    return np.result_type(dtype, np.complex64)


@each_type
@each_shape
def test_eig(kind, shape, dtype):
    a = random(*shape, dtype=dtype)
    values, vectors = kind.call(linalg.eig, a)
    assert_close(a @ vectors, vectors * values[..., None, :], as_complex(dtype))
    assert_close(kind.call(linalg.eigvals, a), values)
    wanted = np.abs(np.linalg.eigvals(wide(a)))
    assert_close(np.sort(np.abs(values)), np.sort(wanted), np.finfo(dtype).dtype)


def test_the_eigenvalues_of_a_permuted_triangle_are_exact(kind):
    order = [3, 0, 4, 1, 2]
    a = (np.tril(random(5, 5), -1) + 3 * np.eye(5, dtype="f"))[order][:, order]
    assert list(kind.call(linalg.eigvals, a)) == [3] * 5


@each_type
@each_shape
@pytest.mark.parametrize("output", ["real", "complex"])
def test_schur(kind, shape, dtype, output):
    a = random(*shape, dtype=dtype)
    t, z = kind.call(linalg.schur, a, output)
    assert_close(
        z @ t @ adjoint(z), a, dtype if output == "real" else as_complex(dtype)
    )
    assert not np.tril(t, -1 if t.dtype.kind == "c" else -2).any()


@each_type
@each_shape
def test_generalized_eigh(kind, shape, dtype):
    a, b = (
        positive_definite(*shape, dtype=dtype),
        positive_definite(*shape[-2:], dtype=dtype),
    )
    values, z = kind.call(lambda a, b: linalg.eigh(a, "U", b=b), np.triu(a), np.triu(b))
    assert_close(a @ z, b @ z * values[..., None, :])


@each_type
@each_shape
def test_expm(kind, shape, dtype):
    a = 2 * random(*shape, dtype=dtype)
    terms = (
        np.linalg.matrix_power(wide(a), k) / float(math.factorial(k)) for k in range(60)
    )
    assert_close(kind.call(linalg.expm, a), sum(terms), dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_expm_does_not_overscale(kind, dtype):
    large = 1e6 if dtype == "float32" else 1e17
    found = kind.call(linalg.expm, np.array([[1, large], [0, -1]], dtype))
    wanted = np.array([[math.e, large * math.sinh(1)], [0, 1 / math.e]], dtype)
    np.testing.assert_allclose(found, wanted, rtol=8 * np.finfo(dtype).eps)


@each_type
@each_shape
def test_sqrtm(kind, shape, dtype):
    root = random(*shape, dtype=dtype) / 2 + 2 * np.eye(shape[-1], dtype=dtype)
    assert_close(kind.call(linalg.sqrtm, root @ root), root)


def test_sqrtm_of_singular_and_negative_matrices(kind):
    thin = random(20, 6, 2, dtype="float64")
    semidefinite = np.concatenate([thin @ thin.mT, np.ones((1, 6, 6))])
    root = kind.call(linalg.sqrtm, semidefinite)
    assert_close(root @ root, semidefinite)
    np.testing.assert_allclose(root, root.mT, atol=1e-6)
    negative = np.diag([-4.0, 9.0])
    assert kind.call(linalg.sqrtm, negative).tolist() == [[2j, 0], [0, 3]]
    assert kind.call(linalg.sqrtm_ex, negative)[1] == 1
    with pytest.raises(linalg.LinAlgError, match="has no square root"):
        kind.call(linalg.sqrtm, np.eye(2, k=1))


@each_type
@pytest.mark.parametrize("n", [0, 1, 6, -3])
def test_matrix_power(kind, dtype, n):
    a = well_conditioned(3, 4, 4, dtype=dtype)
    assert_close(kind.call(linalg.matrix_power, a, n), np.linalg.matrix_power(a, n))


@each_type
@pytest.mark.parametrize("shape", [(3, 5, 3), (3, 5), (2, 0, 3)])
def test_pinv_rank_and_polar(kind, shape, dtype):
    a = well_conditioned(*shape, dtype=dtype)
    assert_close(kind.call(linalg.pinv, a), np.linalg.pinv(a))
    assert_close(kind.call(linalg.pinv, a, rtol=0.6), np.linalg.pinv(a, rtol=0.6))
    for options, rank in [({}, 3), ({"tol": 1.2}, 2), ({"rtol": 0.9}, 1)]:
        found = kind.call(linalg.matrix_rank, a, **options)
        assert found.shape == shape[:-2] and (found == (rank if a.size else 0)).all()
    u, p = kind.call(linalg.polar, a)
    assert_close(u @ p, a)
    u, p = kind.call(linalg.polar, a, "left")
    assert_close(p @ u, a)


@pytest.mark.parametrize("p", [None, 1, -1, 2, -2, np.inf, -np.inf, "fro"])
def test_cond(kind, p):
    a = well_conditioned(3, 4, 4)
    a[1] = 0
    assert_close(kind.call(linalg.cond, a, p), np.linalg.cond(a, p))


@pytest.mark.parametrize(
    "name",
    [
        "eig",
        "eigvals",
        "schur",
        "expm",
        "sqrtm",
        "polar",
        "pinv",
        "matrix_rank",
        "cond",
    ],
)
def test_only_the_matrix_that_is_not_finite_fails(kind, name):
    a = positive_definite(3, 4, 4)
    a[1, 2, 0] = np.nan
    assert list(kind.call(getattr(linalg, f"{name}_ex"), a)[1] != 0) == [0, 1, 0]
    with pytest.raises(linalg.LinAlgError, match=r"matrix 1 .*not finite.*\(1 of 3"):
        kind.call(getattr(linalg, name), a)


def test_refusals(kind):
    a = positive_definite(2, 2)
    for error, text, call in [
        (linalg.LinAlgError, "overflowed", lambda a: linalg.matrix_power(a, 1000)),
        (ValueError, "`n` is", lambda a: linalg.matrix_power(a, 2**40)),
        (ValueError, "`p` is", lambda a: linalg.cond(a, 3)),
        (ValueError, "negative", lambda a: linalg.pinv(a, -1)),
        (ValueError, "both", lambda a: linalg.matrix_rank(a, 1, rtol=1)),
        (TypeError, "b=", lambda a: linalg.eigh(a, a)),
    ]:
        with pytest.raises(error, match=text):
            kind.call(call, a)
    with pytest.raises(linalg.LinAlgError, match="of `b` is not positive definite"):
        kind.call(lambda a, b: linalg.eigh(a, b=b), a, -a)
