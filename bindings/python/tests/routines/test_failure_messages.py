"""`LinAlgError` names a failed matrix by its index in the caller's own batch shape."""

from functools import partial

import numpy as np
import pytest
from manymat import fused, linalg

SINGULAR, NAN = [[4, 4], [4, 4]], np.full((2, 2), np.nan)
B = np.ones((2, 1), "float32")
PIVOT_IS_ZERO = "is singular: pivot 2 is zero or not finite"


@fused.Program
def fused_solve(a, b):
    return fused.solve(a, b)


def identities(batch):
    return np.tile(np.eye(2, dtype="float32"), (*batch, 1, 1))


def message_of(kind, function, *args):
    with pytest.raises(linalg.LinAlgError) as raised:
        kind.call(function, *args)
    return str(raised.value)


@pytest.mark.parametrize(
    ("function", "others", "bad", "cause"),
    [
        (linalg.cholesky, [], SINGULAR, "is not positive definite"),
        (linalg.solve, [B], SINGULAR, PIVOT_IS_ZERO),
        (linalg.inv, [], SINGULAR, PIVOT_IS_ZERO),
        (linalg.lu_factor, [], SINGULAR, "is singular"),
        (linalg.lstsq, [B], NAN, "contains a NaN"),
        (linalg.eigh, [], NAN, "is not finite"),
        (linalg.eigvalsh, [], NAN, "is not finite"),
        (linalg.svd, [], NAN, "is not finite"),
        (partial(linalg.svd, compute_uv=False), [], NAN, "is not finite"),
        (fused_solve, [B], SINGULAR, "at diagonal element 2"),
    ],
)
@pytest.mark.parametrize(
    ("batch", "index", "name", "ending"),
    [
        ((), (), "the matrix", ""),
        ((1, 1), (0, 0), "matrix [0, 0]", ""),
        ((5,), (3,), "matrix 3", "1 of 5 matrices failed)"),
        # Both of the last two matrices fail.
        ((2, 3), (1, slice(1, 3)), "matrix [1, 1]", "2 of 6 matrices failed)"),
        # A view in the library has at most four batch axes.
        (
            (2, 1, 3, 2, 2, 2),
            (1, 0, 2, 0, 1, 0),
            "matrix [1, 0, 2, 0, 1, 0]",
            "1 of 48 matrices failed)",
        ),
    ],
)
def test_every_solver_names_the_matrix_and_the_cause(
    kind, function, others, bad, cause, batch, index, name, ending
):
    a = identities(batch)
    a[index] = bad
    sentence, _, counts = message_of(kind, function, a, *others).partition(" (")
    assert sentence.startswith(f"{name} ") and cause in sentence
    assert counts == ending


def test_the_index_follows_the_axes_of_a_view(kind):
    a = identities((4, 3))
    a[2, 1] = SINGULAR
    for function in linalg.inv, linalg.cholesky:
        with pytest.raises(linalg.LinAlgError, match=r"^matrix \[1, 0\] .*1 of 4 "):
            function(kind.view(a, np.s_[::2, 1:]))


@pytest.mark.parametrize(
    ("function", "cause"),
    [(linalg.solve, PIVOT_IS_ZERO), (linalg.lstsq, "contains a NaN or an infinity")],
)
@pytest.mark.parametrize("b_batch", [(4,), (5, 1, 4), (1, 3, 1)])
def test_a_broadcast_matrix_keeps_its_index_in_a(kind, function, cause, b_batch):
    a, b = identities((3, 1)), np.tile(B, (*b_batch, 1, 1))
    a[2, 0] = SINGULAR if function is linalg.solve else NAN
    message = message_of(kind, function, a, b)
    assert message == f"matrix [2, 0] {cause} (1 of 3 matrices failed)"


def test_a_fused_program_gives_the_index_in_its_results(kind):
    a, b = identities((3, 1)), np.tile(B, (4, 1, 1))
    a[2, 0] = SINGULAR
    message = message_of(kind, fused_solve, a, b)
    assert message.startswith("matrix [2, 0] ")
    assert message.endswith(" (4 of 12 matrices failed)")


def test_a_nan_that_propagates_is_not_counted(kind):
    a = np.array([NAN, np.eye(2), [[np.inf, 0], [0, 1]], SINGULAR], "float32")
    assert message_of(kind, linalg.inv, a) == (
        "matrix 2 contains a NaN or an infinity (2 of 4 matrices failed)"
    )


@pytest.mark.parametrize("function", [linalg.solve, linalg.lstsq])
def test_an_overflow_names_the_solution_if_the_matrix_was_broadcast(kind, function):
    b = np.tile(B, (2, 3, 1, 1))
    b[1, 2] = 3e38
    overflows = "has a result that overflows float32"
    assert message_of(kind, function, identities((2, 3)) / 4, b) == (
        f"matrix [1, 2] {overflows} (1 of 6 matrices failed)"
    )
    assert message_of(kind, function, identities(()) / 4, b) == (
        f"the matrix {overflows}, in solution [1, 2]"
    )
