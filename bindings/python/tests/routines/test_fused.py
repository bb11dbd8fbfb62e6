import numpy as np
import pytest
from manymat import fused, linalg
from support import adjoint, assert_close, positive_definite, random, well_conditioned


@fused.Program
def ridge(a, b, damping=0.5):
    """Regression."""
    normal = a.mH.gram() + damping * fused.eye(a.shape[1])
    return fused.solve(normal, a.mH @ b, positive_definite=True)


@pytest.mark.parametrize(
    ("dtype", "of_a", "of_b"),
    [
        ("complex128", (7,), (7,)),
        *(("float32", *both) for both in [((), ()), ((), (7,)), ((2, 1), (3,))]),
        ("float32", (0,), (1,)),
    ],
)
def test_ridge_regression(kind, dtype, of_a, of_b):
    a, b = well_conditioned(*of_a, 5, 3, dtype=dtype), random(*of_b, 5, 1, dtype=dtype)
    for damping, given in (0.5, {}), (2, {"damping": np.float32(2)}):
        normal = adjoint(a) @ a + damping * np.eye(3, dtype=dtype)
        wanted = np.linalg.solve(normal, adjoint(a) @ b)
        assert_close(kind.call(ridge, a, b, **given), wanted)


def test_operations_mean_what_numpys_do(kind):
    def elementwise(x, y, space):
        positive = space.sqrt(abs(x) + 1) + space.log(2 + abs(y))
        return (
            (1 - x) * y / (y - 3) - -x / 2 + np.float64(2) * space.exp(x).conj(),
            1 / positive + (x.real > y.real) + 2 * (x.real < 0) + space.isfinite(x),
            x.mT.reshape((*x.shape[:-2], 1, 6)),
        )

    x, y = random(2, 4, 2, 3, dtype="complex128")
    found = kind.call(fused.Program(lambda x, y: elementwise(x, y, fused)), x, y)
    for ours, wanted in zip(found, elementwise(x, y, np), strict=True):
        assert_close(ours, wanted, "complex128")


def test_solvers(kind):
    @fused.Program
    def solvers(a, b):
        unit = fused.solve_triangular(a, b, uplo="upper", unit_diag=True)
        return fused.cholesky(a), fused.solve(a, b), unit

    a, b = positive_definite(5, 3, 3), random(5, 3, 2)
    factor, x, unit = kind.call(solvers, a, b)
    assert_close(factor, np.linalg.cholesky(a))
    assert_close(x, np.linalg.solve(a, b))
    assert_close(unit, np.linalg.solve(np.triu(a, 1) + np.eye(3), b), "float32")


def test_a_failure_counts_only_where_it_is_taken(kind):
    @fused.Program
    def root(a, wanted):
        return (fused.where(wanted, fused.cholesky(a), 0),)

    a = np.array([4, -1, -1], "float32").reshape(3, 1, 1)
    wanted = np.array([1, 0, 1], "float32").reshape(3, 1, 1)
    (x,), info = kind.call(root.call_ex, a, wanted)
    assert_close(x.ravel(), [2, 0, np.nan], "float32")
    assert info.tolist() == [0, 0, 1]
    with pytest.raises(linalg.LinAlgError, match="matrix 2"):
        kind.call(root, a, wanted)


def test_a_function_is_traced_once_for_each_shape():
    traced = []

    @fused.Program
    def doubled(x):
        traced.append(x)
        return x + x

    for shape in (4, 2, 3), (9, 2, 3), (4, 3, 2):
        assert_close(doubled(np.ones(shape)), np.full(shape, 2.0))
    assert [value.shape for value in traced] == [(2, 3), (3, 2)]
    assert (doubled.__name__, ridge.__doc__) == ("doubled", "Regression.")
    with pytest.raises(ValueError, match="only inside"):
        traced[0] + 1
    with pytest.raises(ValueError, match="another program"):
        fused.Program(lambda x: x + traced[0])(np.ones((2, 3)))


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: x @ x, ValueError, "do not match"),
        (lambda x: x @ fused.eye(1), ValueError, "do not match"),
        (lambda x: x + x.mT, ValueError, r"must broadcast with \[2, 3\]"),
        (lambda x: fused.cholesky(x), ValueError, "square"),
        (lambda x: x * 1j, TypeError, "complex"),
        (lambda x: x + "1", TypeError, "make it an argument"),
        (lambda x: x if x > 0 else -x, TypeError, "fused.where"),
        (lambda x: None, TypeError, "NoneType"),
        (lambda x: (), ValueError, "no output"),
        (lambda *x: x, TypeError, "name of its own"),
    ],
)
def test_faults_in_a_function(function, error, message):
    with pytest.raises(error, match=message):
        fused.Program(function)(np.ones((2, 3)))


def test_arguments_that_do_not_fit():
    a, b = np.ones((5, 3)), np.ones((5, 1))
    with pytest.raises(TypeError, match="complex"):
        ridge(a, b, 1j)
    with pytest.raises(ValueError, match="`b` has shape"):
        ridge(a, b[:, 0])
    with pytest.raises(TypeError, match="no argument is an array"):
        ridge(1, 2)
