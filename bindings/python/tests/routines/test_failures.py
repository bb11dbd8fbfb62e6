"""Matrices on which a solver fails, and arguments that it rejects."""

import numpy as np
import pytest
from manymat import linalg
from support import assert_close, positive_definite, random

ZERO, NAN = np.zeros((2, 2)), np.full((2, 2), np.nan)
B = np.ones((2, 1), "float32")
FAILURES = [
    ("cholesky", [], np.full((2, 2), 4), 2),
    ("solve", [B], np.full((2, 2), 4), 2),
    ("inv", [], ZERO, 1),
    ("lu_factor", [], ZERO, 1),
    ("lstsq", [B], NAN, 1),
    ("eigh", [], NAN, 2),
    ("eigvalsh", [], NAN, 2),
    ("svd", [], NAN, 2),
]


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def test_the_error_is_numpys():
    assert linalg.LinAlgError is np.linalg.LinAlgError


@pytest.mark.parametrize(("name", "others", "bad", "code"), FAILURES)
def test_one_matrix_fails_and_the_others_stand(kind, name, others, bad, code):
    good = positive_definite(2, 3, 2, 2)
    a, is_bad = good.copy(), np.arange(6).reshape(2, 3) == 4
    a[is_bad] = bad
    with pytest.raises(linalg.LinAlgError, match=r"^matrix \[1, 1\] "):
        kind.call(getattr(linalg, name), a, *others)

    found, info = kind.call(getattr(linalg, f"{name}_ex"), a, *others)
    np.testing.assert_array_equal(info, np.int32(code) * is_bad, strict=True)
    wanted = kind.call(getattr(linalg, name), good, *others)
    assert type(found) is type(wanted)
    for x, y in zip(as_tuple(found), as_tuple(wanted), strict=True):
        np.testing.assert_array_equal(x[~is_bad], y[~is_bad], strict=True)


def test_a_shared_matrix_has_one_status(kind):
    x, info = kind.call(linalg.solve_ex, np.zeros((2, 2), "float32"), random(3, 2, 1))
    assert (info.shape, info, x.shape, np.isnan(x).all()) == ((), 1, (3, 2, 1), True)


def test_what_numpy_does_not_raise_for(kind):
    a = np.array([np.eye(2), NAN, np.full((2, 2), 4)], "float32")
    assert_close(kind.call(linalg.inv, a[:2]), a[:2])
    assert_close(kind.call(linalg.solve, a[:2], B), a[:2] @ B)
    assert_close(kind.call(linalg.det, a), [1, np.nan, 0], "float32")
    sign, log = kind.call(linalg.slogdet, a[::2])
    assert (sign.tolist(), log.tolist()) == ([1, 0], [0, -np.inf])
    assert np.isnan(kind.call(linalg.qr, a).R[:, 0, 0]).tolist() == [False, True, False]
    with pytest.raises(linalg.LinAlgError, match="^matrix 2 is singular"):
        kind.call(linalg.inv, a)


@pytest.mark.parametrize(
    "bad", [[[1, 2], [3, 6]], [[np.inf, 0], [0, 1]], [[3e38, 3e38], [-3e38, 3e38]]]
)
def test_only_a_nan_in_the_matrix_excuses_a_failure(kind, bad):
    """Whether the first and last `bad` matrices fail depends on the device's rounding and range."""
    a = np.array([NAN, bad], "float32")
    for name, args in ("inv", [a]), ("solve", [a, B]):
        _, info = kind.call(getattr(linalg, f"{name}_ex"), *args)
        if info[1] == 0:
            assert np.isfinite(a[1]).all()
            assert np.isfinite(kind.call(getattr(linalg, name), *args)[1]).all()
        else:
            with pytest.raises(linalg.LinAlgError, match="^matrix 1 "):
                kind.call(getattr(linalg, name), *args)


def test_singular_matrices_of_digits_raise(kind):
    for bad in [[1, 2], [3, 6]], [[3, 1], [3, 1]]:
        a = np.array(bad, "float32")
        assert kind.call(linalg.det, a) == 0
        for function, args in (linalg.inv, [a]), (linalg.solve, [a, B]):
            with pytest.raises(linalg.LinAlgError, match="^the matrix is singular"):
                kind.call(function, *args)


@pytest.mark.parametrize("function", [linalg.solve, linalg.lstsq])
@pytest.mark.parametrize("matrices", [1, 3])
def test_an_overflow_raises_but_a_side_that_is_not_finite_spreads(
    kind, function, matrices
):
    a = np.tile(np.eye(2, dtype="float32") / 4, (matrices, 1, 1))
    b = np.ones((3, 2, 2), "float32")
    b[1, 0, 1] = np.nan
    x = kind.call(function, a, b)
    assert (x[..., 0] == 4).all() and np.isnan(x[1, 0, 1])
    b[2, 0, 0] = 3e38
    with pytest.raises(linalg.LinAlgError, match=f"matrix {matrices - 1} .* overflows"):
        kind.call(function, a, b)


@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        *((name, [(3,)], {}) for name in ["cholesky", "det", "eigh", "qr", "svd"]),
        *((name, [(2, 3)], {}) for name in ["cholesky", "inv", "slogdet", "eigvalsh"]),
        ("solve", [(2, 3), (2,)], {}),
        ("solve", [(3, 3), (2,)], {}),
        ("solve", [(3, 3), ()], {}),
        ("solve", [(5, 3, 3), (5, 3)], {}),
        ("solve", [(5, 3, 3), (4, 3, 1)], {}),
        ("svd", [(2, 3)], {"hermitian": True}),
        ("qr", [(2, 2)], {"mode": "thin"}),
        ("eigh", [(2, 2)], {"UPLO": "lower"}),
    ],
)
def test_refusals_are_numpys(kind, name, shapes, options):
    args = [random(*shape) for shape in shapes]
    with pytest.raises(ValueError) as wanted:
        getattr(np.linalg, name)(*args, **options)
    with pytest.raises(ValueError) as found:
        kind.call(getattr(linalg, name), *args, **options)
    assert found.type is wanted.type


def test_halves_are_refused(kind):
    with pytest.raises(TypeError, match="float16"):
        kind.call(linalg.inv, np.eye(2, dtype="float16"))
