import numpy as np
import pytest
from manymat import linalg
from support import (
    FIELDS,
    adjoint,
    assert_close,
    positive_definite,
    random,
    triangle,
    well_conditioned,
)

each_type = pytest.mark.parametrize("dtype", ["float32", "complex128"])
BATCHES = [(), (5,), (0,), (2, 1, 2, 1, 2)]
SQUARE = [(*batch, 4, 4) for batch in BATCHES] + [(0, 0), (3, 0, 0), (3, 1, 1)]
ANY = [*SQUARE, (3, 5, 3), (3, 3, 5), (2, 0, 3), (2, 3, 0)]


def assert_as_numpy(kind, name, *args, **options):
    found = kind.call(getattr(linalg, name), *args, **options)
    wanted = getattr(np.linalg, name)(*args, **options)
    assert getattr(found, "_fields", None) == getattr(wanted, "_fields", None)
    pairs = zip(found, wanted, strict=True) if type(found) is not np.ndarray else None
    for pair in pairs or [(found, wanted)]:
        assert_close(*pair)


def assert_orthonormal(columns):
    gram = adjoint(columns) @ columns
    assert_close(gram, np.broadcast_to(np.eye(gram.shape[-1]), gram.shape), gram.dtype)


@pytest.mark.parametrize("dtype", FIELDS)
@pytest.mark.parametrize("shape", SQUARE)
@pytest.mark.parametrize("name", ["inv", "det", "slogdet"])
def test_inverses_and_determinants(kind, name, shape, dtype):
    assert_as_numpy(kind, name, well_conditioned(*shape, dtype=dtype))


@each_type
@pytest.mark.parametrize("shape", SQUARE)
@pytest.mark.parametrize("upper", [False, True])
def test_cholesky(kind, shape, dtype, upper):
    is_read = triangle(shape[-1], "upper" if upper else "lower")
    a = np.where(is_read, positive_definite(*shape, dtype=dtype), np.nan)
    assert_as_numpy(kind, "cholesky", a, upper=upper)


@each_type
@pytest.mark.parametrize(
    ("of_a", "of_b"),
    [
        ((4, 4), (4,)),
        ((4, 4), (4, 2)),
        ((4, 4, 4), (4,)),
        ((4, 4, 4), (4, 4)),
        ((4, 4), (3, 4, 2)),
        ((2, 1, 4, 4), (3, 4, 1)),
        ((2, 1, 2, 1, 2, 4, 4), (2, 1, 2, 1, 4, 2)),
        ((0, 4, 4), (4, 2)),
        ((4, 4), (0, 4, 2)),
        ((3, 4, 4), (3, 4, 0)),
        ((3, 0, 0), (3, 0, 2)),
        ((0, 0), (0,)),
    ],
)
def test_solve(kind, of_a, of_b, dtype):
    a, b = well_conditioned(*of_a, dtype=dtype), random(*of_b, dtype=dtype)
    assert_as_numpy(kind, "solve", a, b)


@each_type
@pytest.mark.parametrize("shape", ANY)
@pytest.mark.parametrize("mode", ["reduced", "complete", "r", "raw"])
def test_qr(kind, shape, mode, dtype):
    assert_as_numpy(kind, "qr", well_conditioned(*shape, dtype=dtype), mode=mode)


@each_type
@pytest.mark.parametrize("shape", SQUARE)
@pytest.mark.parametrize("uplo", ["L", "u"])
def test_eigenvalues(kind, shape, dtype, uplo):
    a = positive_definite(*shape, dtype=dtype)
    stored = np.where(triangle(shape[-1], "lower" if uplo == "L" else "upper"), a, 9)
    assert_as_numpy(kind, "eigvalsh", stored, UPLO=uplo)
    found = kind.call(linalg.eigh, stored, uplo)
    values, vectors = found.eigenvalues, found.eigenvectors
    assert_close(values, np.linalg.eigvalsh(a))
    assert_orthonormal(vectors)
    assert_close(vectors * values[..., None, :] @ adjoint(vectors), a)


@each_type
@pytest.mark.parametrize("shape", ANY)
@pytest.mark.parametrize("full_matrices", [False, True])
def test_svd(kind, shape, dtype, full_matrices):
    a, k = random(*shape, dtype=dtype), min(shape[-2:])
    assert_as_numpy(kind, "svd", a, full_matrices=full_matrices, compute_uv=False)
    found, wanted = (
        kind.call(linalg.svd, a, full_matrices),
        np.linalg.svd(a, full_matrices),
    )
    assert [(x.shape, x.dtype) for x in found] == [(x.shape, x.dtype) for x in wanted]
    assert_close(found.S, wanted.S)
    assert_orthonormal(found.U)
    assert_orthonormal(adjoint(found.Vh))
    assert_close(found.U[..., :k] * found.S[..., None, :] @ found.Vh[..., :k, :], a)


@each_type
@pytest.mark.parametrize("shape", SQUARE)
def test_svd_of_a_hermitian_matrix_reads_its_lower_triangle(kind, shape, dtype):
    a = random(*shape, dtype=dtype)
    stored = np.where(triangle(shape[-1], "lower"), a, np.nan)
    whole = np.tril(a, -1) + adjoint(np.tril(a, -1)) + np.triu(np.tril(a.real))
    values = kind.call(linalg.svd, stored, compute_uv=False, hermitian=True)
    assert_close(values, np.linalg.svd(whole, compute_uv=False))
    u, s, vh = kind.call(linalg.svd, stored, hermitian=True)
    assert_close(u * s[..., None, :] @ vh, whole)


def test_svd_of_hermitian_and_rank_deficient_matrices(kind):
    a = np.array([[2, 0], [1, 2]], "float32")
    assert_close(kind.call(linalg.svd, a, hermitian=True).S, [3, 1], "float32")
    assert_as_numpy(kind, "svd", a, compute_uv=False, hermitian=True)
    assert_orthonormal(kind.call(linalg.svd, np.ones((5, 3), "float32")).U)


@each_type
@pytest.mark.parametrize("shape", ANY)
@pytest.mark.parametrize("columns", [(), (2,)])
def test_lstsq(kind, shape, dtype, columns):
    a = well_conditioned(*shape, dtype=dtype)
    b = random(shape[-2], *columns, dtype=dtype)
    assert_close(kind.call(linalg.lstsq, a, b), np.linalg.pinv(a) @ b, dtype)


@each_type
@pytest.mark.parametrize("shape", ANY)
def test_lu_factor(kind, shape, dtype):
    a, k = well_conditioned(*shape, dtype=dtype), min(shape[-2:])
    factors, pivots = kind.call(linalg.lu_factor, a)
    assert (pivots.shape, pivots.dtype) == ((*shape[:-2], k), np.int32)
    for item in np.ndindex(shape[:-2]):
        for row, pivot in enumerate(pivots[item] - 1):
            a[item][[row, pivot]] = a[item][[pivot, row]]
    lower = np.tril(factors[..., :k], -1) + np.eye(shape[-2], k, dtype=dtype)
    assert_close(lower @ np.triu(factors[..., :k, :]), a)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_lstsq_of_any_rank(kind, dtype):
    a = np.array([[[1, 1], [2, 2], [3, 3]], [[1, 0], [0, 0.01], [0, 0]]], dtype)
    b = np.array([1, 2, 4], dtype)
    assert_close(kind.call(linalg.lstsq, a, b), [[17 / 28] * 2, [1, 200]], dtype)
    truncated = kind.call(linalg.lstsq, a, b, rcond=0.1)
    assert_close(truncated, [np.linalg.lstsq(each, b, 0.1)[0] for each in a], dtype)
