"""Solves with banded, triangular, indefinite and factored matrices, and pivoted QR."""

import numpy as np
import pytest
from manymat import linalg
from support import adjoint, assert_close, positive_definite, random, well_conditioned

each_type = pytest.mark.parametrize("dtype", ["float32", "complex128"])
# The batch axes of A, and the shape of B.
each_system = pytest.mark.parametrize(
    ("batch", "sides"),
    [((), (5,)), ((3,), (3, 5, 2)), ((2, 1), (3, 5, 1)), ((), (4, 5, 0))],
)


def operated(a, trans):
    return [a, a.mT, adjoint(a)][trans]


@each_type
@each_system
@pytest.mark.parametrize("trans", [0, 1, 2])
def test_solves_with_factors_and_triangles(kind, batch, sides, dtype, trans):
    a, b = well_conditioned(*batch, 5, 5, dtype=dtype), random(*sides, dtype=dtype)
    found = kind.call(lambda a, b: linalg.lu_solve(linalg.lu_factor(a), b, trans), a, b)
    assert_close(found, np.linalg.solve(operated(a, trans), b))
    a = positive_definite(*batch, 5, 5, dtype=dtype)
    found = kind.call(
        lambda a, b: linalg.cho_solve((linalg.cholesky(a), True), b), a, b
    )
    assert_close(found, np.linalg.solve(a, b))
    found = kind.call(linalg.solve_triangular, a, b, "NTC"[trans])
    assert_close(found, np.linalg.solve(operated(np.triu(a), trans), b))


@each_type
@each_system
@pytest.mark.parametrize(
    "assume_a", ["sym", "hermitian", "pos", "lower triangular", "gen"]
)
def test_solve_with_a_structure(kind, batch, sides, dtype, assume_a):
    given, b = positive_definite(*batch, 5, 5, dtype=dtype), random(*sides, dtype=dtype)
    given *= 1 if assume_a == "pos" else -1
    lower = np.tril(given)
    a = {"sym": lower + np.tril(given, -1).mT, "gen": lower, "lower triangular": lower}
    found = kind.call(linalg.solve, lower, b, assume_a=assume_a, lower=True)
    assert_close(found, np.linalg.solve(a.get(assume_a, given), b))


@each_type
@each_system
@pytest.mark.parametrize(("below", "above"), [(1, 1), (2, 1), (0, 6)])
def test_solve_banded(kind, batch, sides, dtype, below, above):
    ab, b = (
        random(*batch, below + above + 1, 5, dtype=dtype),
        random(*sides, dtype=dtype),
    )
    ab[..., above, :] += 4
    i, j = np.indices((5, 5))
    a = np.triu(np.tril(ab[..., (above + i - j) % ab.shape[-2], j], above), -below)
    assert_close(
        kind.call(linalg.solve_banded, (below, above), ab, b), np.linalg.solve(a, b)
    )


@each_type
@pytest.mark.parametrize(("batch", "n"), [((), 6), ((2, 3), 20), ((3,), 1), ((3,), 0)])
def test_tridiagonal_solve_pivots(kind, batch, n, dtype):
    dl, du, b = (
        random(*shape, dtype=dtype) for shape in [(*batch, n), (n,), (2, 3, n, 2)]
    )
    dl, du, d = dl / 9 + 1, du / 9 - 1, np.full(n, n % 2, dtype)
    eye = [np.eye(n, k=k, dtype=dtype) for k in (-1, 0, 1)]
    a = dl[..., None] * eye[0] + d[:, None] * eye[1] + du[:, None] * eye[2]
    assert_close(
        kind.call(linalg.tridiagonal_solve, dl, d, du, b), np.linalg.solve(a, b)
    )


@each_type
def test_solve_sylvester(kind, dtype):
    a, x = random(2, 1, 4, 4, dtype=dtype), random(3, 4, 3, dtype=dtype)
    b = random(3, 3, dtype=dtype) + 5 * np.eye(3, dtype=dtype)
    found = kind.call(linalg.solve_sylvester, a, b, a @ x + x @ b)
    assert_close(found, np.broadcast_to(x, (2, 3, 4, 3)))


@each_type
@pytest.mark.parametrize("shape", [(3, 5, 3), (3, 5), (2, 0, 3)])
@pytest.mark.parametrize("mode", ["economic", "full"])
def test_qr_with_pivoting(kind, shape, dtype, mode):
    a = random(*shape, dtype=dtype)
    q, r, order = kind.call(linalg.qr, a, mode, pivoting=True)
    assert q.shape[-1] == (shape[-2] if mode == "full" else min(shape[-2:]))
    assert_close(q @ r, np.take_along_axis(a, order[..., None, :], -1))
    assert (np.diff(abs(np.diagonal(r, 0, -2, -1))) <= 0).all()


def test_failures_and_refusals(kind):
    a, b = np.array([np.eye(2), np.ones((2, 2)), np.eye(2)], "f"), random(2)
    for text, call in [
        ("matrix 1 is singular", lambda a, b: linalg.solve(a, b, assume_a="sym")),
        ("matrix 1 is not positive", lambda a, b: linalg.solve(a, b, assume_a="pos")),
        ("matrix 0 is singular", lambda a, b: linalg.solve_banded((0, 1), a, b)),
    ]:
        with pytest.raises(linalg.LinAlgError, match=text):
            kind.call(call, a, b)
    assert list(kind.call(linalg.solve_triangular_ex, a[:, ::-1].copy(), b)[1]) == [
        1,
        0,
        1,
    ]
    with pytest.raises(linalg.LinAlgError, match="no unique solution"):
        kind.call(linalg.solve_sylvester, a[0], -a[0], a[1])
    with pytest.raises(ValueError, match=r"l \+ u \+ 1"):
        kind.call(linalg.solve_banded, (1, 1), a, b)
    with pytest.raises(ValueError, match="count from one"):
        linalg.lu_solve((a[0], np.array([1, 1], "i")), b)


def test_trans_may_be_an_integer_of_numpy():
    a, b = (
        np.triu(well_conditioned(3, 3, dtype="float64")),
        random(3, 2, dtype="float64"),
    )
    assert_close(a.T @ linalg.solve_triangular(a, b, np.int64(1)), b)
