import numpy as np
import pytest
from manymat import ragged
from numpy.linalg import LinAlgError
from support import adjoint, assert_close, positive_definite, random

ARRAYS = ["numpy", "resident", "torch", "torch-cuda", "cupy", "simulated"]
ORDERS = [3, 1, 5]


def put(kind, matrices):
    """The values start one element into their memory."""
    batch = ragged.Batch.of(matrices)
    return ragged.Batch(
        kind.put(np.concatenate([batch.values[:1], batch.values]))[1:], batch.shapes
    )


def assert_matrices(kind, batch, wanted):
    found = ragged.Batch(kind.get(batch.values), batch.shapes).matrices()
    for pair in zip(found, wanted, strict=True):
        assert_close(*pair)


PRODUCTS = [
    (
        lambda a, b, c: ragged.gemm(a.mH, b, c, alpha=2j, beta=1),
        lambda a, b, c: 2j * adjoint(a) @ b + c,
    ),
    (lambda a, b, c: ragged.hemm(a, b, c, side="right"), lambda a, b, c: b @ a),
    (ragged.symm, lambda a, b, c: (np.tril(a) + np.tril(a, -1).T) @ b),
    (
        lambda a, b, c: ragged.herk(b, c),
        lambda a, b, c: np.tril(b @ adjoint(b)) + np.triu(c, 1),
    ),
    (
        lambda a, b, c: ragged.syrk(b, c),
        lambda a, b, c: np.tril(b @ b.T) + np.triu(c, 1),
    ),
    (ragged.syr2k, lambda a, b, c: np.tril(a @ b.T + b @ a.T) + np.triu(c, 1)),
    (ragged.her2k, lambda a, b, c: np.tril(a @ adjoint(b) + b @ a) + np.triu(c, 1)),
    (lambda a, b, c: ragged.trmm(a, c, uplo="upper"), lambda a, b, c: np.triu(a) @ c),
    (lambda a, b, c: ragged.trsm(a, c), lambda a, b, c: np.linalg.solve(np.tril(a), c)),
]


@pytest.mark.parametrize(("own", "theirs"), PRODUCTS)
def test_level_3(kind, own, theirs):
    a = [positive_definite(n, n, dtype="complex64") for n in ORDERS]
    b, c = ([random(n, n, dtype="complex64") for n in ORDERS] for _ in "bc")
    batches = [put(kind, it) for it in (a, b, c)]
    own(*batches)
    assert_matrices(kind, batches[2], map(theirs, a, b, c))


def test_indexed_products(kind):
    a, b = [random(2, n) for n in ORDERS], [random(n, 4) for n in ORDERS]
    c = put(kind, [np.zeros((2, 4), "float32")])
    indices = ragged.Indices([3, 3, 1], [(0, 0, 0), (2, 2, 0)])
    ragged.gemm(put(kind, a), put(kind, b), c, indices=indices)
    assert_matrices(kind, c, [a[0] @ b[0] + a[2] @ b[2]])


def test_solvers(kind):
    a, b = [positive_definite(n, n) for n in ORDERS], [random(n, 2) for n in ORDERS]
    (lower, factors, inverses), (x, y) = (
        [put(kind, a) for _ in "abc"],
        [put(kind, b) for _ in "xy"],
    )
    pivots = put(kind, [np.zeros((n, 1), "int32") for n in ORDERS])
    assert kind.get(ragged.potrf(lower, check=False)).tolist() == [0, 0, 0]
    ragged.potrs(lower, x)
    ragged.getrf(factors, pivots)
    ragged.getrs(factors, pivots, y)
    ragged.invert(inverses)
    for solution in x, y:
        assert_matrices(kind, solution, map(np.linalg.solve, a, b))
    assert_matrices(kind, inverses, map(np.linalg.inv, a))


def test_bad_arguments(kind):
    a = put(kind, [np.eye(2), np.zeros((3, 3))])
    with pytest.raises(LinAlgError, match="matrix 1"):
        ragged.potrf(a)
    with pytest.raises(ValueError, match="13 elements"):
        ragged.Batch(a.values[1:], a.shapes)
    with pytest.raises(TypeError, match="float32"):
        ragged.trsm(put(kind, [np.eye(n, dtype="float32") for n in (2, 3)]), a)
    with pytest.raises(TypeError):
        ragged.invert(put(kind, [np.eye(2, dtype=int)]))
    with pytest.raises(ValueError, match="conjugate"):
        ragged.invert(a.mH)
    with pytest.raises(TypeError, match="must be real"):
        ragged.herk(a, a, alpha=np.complex64(1j))


def test_a_list_of_matrices_is_refused():
    with pytest.raises(TypeError, match="`a` must be a ragged.Batch"):
        ragged.invert([np.eye(2)])
