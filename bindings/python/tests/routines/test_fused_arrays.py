"""The array language of fused programs, against the same functions run by NumPy on each item."""

import numpy as np
import pytest
from manymat import fused
from support import (
    FIELDS,
    assert_close,
    positive_definite,
    random,
    well_conditioned,
    wide,
)

ITEMS = 5


def compare(function, *arguments):
    """Runs `function` as a program on the batch, and with NumPy on one item at a time."""
    shapes = (",".join(map(str, argument.shape[1:])) for argument in arguments)
    signature = ",".join(f"({shape})" for shape in shapes)
    found = fused.Program(function, signature)(*arguments)
    by_item = [function(*item) for item in zip(*map(wide, arguments), strict=True)]
    dtype = arguments[0].dtype
    for result, wanted in zip(
        found, map(np.array, zip(*by_item, strict=True)), strict=True
    ):
        if wanted.dtype == bool:
            np.testing.assert_array_equal(result, wanted, strict=True)
        else:
            is_real = wanted.dtype.kind != "c"
            assert_close(result, wanted, np.finfo(dtype).dtype if is_real else dtype)


def indexing(t, v):
    return (
        *(
            t[1],
            t[-1, 2],
            t[0, 1, 2],
            t[:, 1:],
            t[..., ::-2],
            t[::-1, None, 1],
            t[[1, 0, 1]],
        ),
        *(v[0], v[1:3], v[::-1], v[:, None] * v, t.T, t.transpose(1, 2, 0), t.mT),
        *(
            t.reshape(4, 6),
            t.T.reshape(-1),
            t[:, 1:, 1:].reshape(3, 2, 2),
            t.reshape(2, 3, 2, 2),
        ),
        *(np.swapaxes(t, 0, 1), np.expand_dims(v, 0), np.broadcast_to(v, (2, 4))),
    )


def joining(t, v):
    m = t[0]
    return (
        *(
            np.stack([v, 2 * v]),
            np.stack([t, -t], 2),
            np.stack([v[0], v[3], v[1] * v[2]]),
        ),
        *(
            np.concatenate([m, t[1]]),
            np.concatenate([t, t[..., :1]], -1),
            np.block([[m], [m]]),
        ),
        *(
            np.diagonal(m),
            np.diagonal(t, 1, 1, 2),
            np.diag(v),
            np.diag(v, -1),
            np.trace(m),
        ),
        *(np.tril(m), np.triu(t, 1), np.cross(m[:, :3], v[1:]), np.outer(v, m[0])),
    )


def reductions(t, v):
    return (
        *(
            t.sum(),
            t.sum(0),
            t.sum((0, 2)),
            t.sum(-1, keepdims=True),
            t.mean(1),
            v.sum(),
        ),
        *(
            t.real.max(),
            t.real.min(1),
            t.real.max((0, 1)),
            (t.real > 0.5).any(0),
            (v != 0).all(),
        ),
        *(
            np.linalg.norm(v),
            np.linalg.norm(t, axis=1),
            np.linalg.norm(t[0], 1),
            np.vdot(v, v),
        ),
    )


def elementwise(t, v):
    x, y = t[0].real, v.real
    return (
        *(
            t + v,
            t[:, :, :1] * v - 2,
            v / (t + 3),
            t**2,
            (t + 2) ** v,
            (v + 2) ** -3,
            2**v,
        ),
        *(
            np.minimum(x, y),
            np.maximum(x, 0),
            np.clip(x, -0.2, 0.3),
            np.arctan2(x, y),
            abs(t),
        ),
        *(x < y, x >= y, (x > 0) & (y < 0), ~(x > 0) | (x == y), np.where(x > y, t, v)),
        *(
            np.floor(3 * x),
            np.ceil(3 * x),
            np.sign(v),
            v.conj(),
            v.imag,
            np.isfinite(v),
        ),
    )


def transcendental(t, v):
    v = v / 2
    functions = (
        np.sin,
        np.cos,
        np.tan,
        np.arcsin,
        np.arccos,
        np.arctan,
        np.exp,
        np.expm1,
    )
    functions += np.sinh, np.cosh, np.tanh, np.arcsinh, np.arctanh, np.log1p
    return *(f(v) for f in functions), np.arccosh(v + 2), np.log(v + 2), np.sqrt(v + 2)


def products(t, v):
    m, weights = t[0], np.arange(12).reshape(4, 3) / 10
    return (
        *(m @ v, v @ m.T, v @ v, t @ v, t @ m.T, t @ t.mT, m @ weights, np.dot(m, v)),
        *(np.einsum("ijk,k", t, v), np.einsum("ijk,lj,mk->ilm", t, weights, m)),
        *(
            np.einsum("ijk,ijl->ikl", t, t),
            np.einsum("ii", m[:, :3]),
            np.einsum("ijj->ji", t[..., :3]),
        ),
        *(
            np.einsum("...k,k,k->...", t, v, v),
            np.einsum("ijk,ijk->j", t, t),
            np.einsum("i,j->ji", v, m[0]),
        ),
    )


@pytest.mark.parametrize("dtype", FIELDS)
@pytest.mark.parametrize(
    "function", [indexing, joining, reductions, elementwise, transcendental, products]
)
def test_functions_agree_with_numpy(function, dtype):
    compare(
        function, random(ITEMS, 2, 3, 4, dtype=dtype), random(ITEMS, 4, dtype=dtype)
    )


def solves(a, p, b):
    la = np.linalg
    return (
        la.solve(a, b),
        la.solve(a.T, p),
        la.inv(a),
        la.det(a),
        *la.slogdet(a),
        la.cholesky(p),
    )


def spectra(a, p, b):
    (w, v), (u, s, vh) = np.linalg.eigh(p), np.linalg.svd(a)
    return w, (v * w**2) @ v.conj().T, s, u @ vh, np.linalg.eigvalsh(p + a, "U")


def rectangular(a, p, b):
    results = []
    for m in (a[:, :-1], a[:-1]):
        (q, r), (u, s, vh) = np.linalg.qr(m), np.linalg.svd(m, full_matrices=False)
        rhs = b[: len(m)]
        x = (
            fused.lstsq(m, rhs)
            if isinstance(m, fused.Value)
            else np.linalg.lstsq(m, rhs)[0]
        )
        results += [q, r, s, u @ vh, x]
    return tuple(results)


@pytest.mark.parametrize(
    ("n", "dtype"),
    [(2, "complex64"), (3, "float32"), (9, "float64"), (6, "complex128")],
)
@pytest.mark.parametrize("function", [solves, spectra, rectangular])
def test_decompositions_agree_with_numpy(function, n, dtype):
    a, p = (
        make(ITEMS, n, n, dtype=dtype) for make in (well_conditioned, positive_definite)
    )
    compare(function, a, p, random(ITEMS, n, dtype=dtype))


def test_a_stack_of_matrices_is_decomposed_one_by_one():
    a = well_conditioned(ITEMS, 2, 3, 3, dtype="float64")
    compare(
        lambda a: (np.linalg.det(a), np.linalg.solve(a, a.mT), np.linalg.svdvals(a)), a
    )


def test_factors_serve_several_solves():
    @fused.Program(signature="(n,n),(n)")
    def twice(p, b):
        lu, cholesky = fused.lu_factor(p), fused.cho_factor(p)
        return fused.lu_solve(lu, fused.cho_solve(cholesky, fused.lu_solve(lu, b)))

    p, b = positive_definite(ITEMS, 4, 4), random(ITEMS, 4)
    wanted = np.linalg.solve(np.linalg.matrix_power(wide(p), 3), b[..., None])[..., 0]
    assert_close(twice(p, b), wanted, "float32")


def test_a_part_is_replaced_in_a_copy():
    @fused.Program(signature="(3,4),()")
    def change(m, i):
        return m.at[1:, ::2].set(0), m.at[0].add(m[2]), m[i], m.at[:, i].set(7), m

    m, i = random(3, 3, 4), np.float32([2, 0, -1])
    zeroed, added, row, column, same = change(m, i)
    for nth, at in enumerate(i.astype(int)):
        wanted = [m[nth].copy() for _ in range(3)]
        wanted[0][1:, ::2], wanted[1][0], wanted[2][:, at] = 0, m[nth, 0] + m[nth, 2], 7
        np.testing.assert_array_equal([zeroed[nth], added[nth], column[nth]], wanted)
        np.testing.assert_array_equal(row[nth], m[nth, at])
    np.testing.assert_array_equal(same, m)


def test_an_index_out_of_range_fails_its_item_alone():
    pick = fused.Program(lambda v, i: v[i], "(n),()")
    v = random(4, 3)
    found, info = pick.call_ex(v, np.float32([1, 3, 0.5, np.nan]))
    np.testing.assert_array_equal(info, [0, -3, -3, -3])
    np.testing.assert_array_equal(found, [v[0, 1], np.nan, np.nan, np.nan])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_logarithm_is_accurate_over_the_whole_range(dtype):
    limits = np.finfo(dtype)
    wide_range = np.exp(
        np.linspace(np.log(limits.smallest_subnormal), np.log(limits.max / 2), 999)
    )
    special = [0, -0.0, -1, np.inf, -np.inf, np.nan, limits.max, 1 + limits.eps]
    x = np.concatenate([wide_range, np.linspace(0.5, 2, 999), special]).astype(dtype)
    with np.errstate(all="ignore"):
        wanted = np.log(wide(x))
    np.testing.assert_allclose(
        fused.Program(fused.log, "()")(x), wanted, rtol=3 * limits.eps
    )


def test_the_diagonals_of_linalg_are_along_the_last_axes():
    def diagonals(t):
        return np.linalg.trace(t), np.linalg.diagonal(t, offset=1), np.trace(t)

    compare(diagonals, random(ITEMS, 3, 3, 3, dtype="float64"))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (np.emath.sqrt, "no implementation"),
        (lambda a: np.block([a[None], a[None]]), "list of lists"),
        (lambda a: np.block([[[a, a]]]), "list of lists"),
        (lambda a: fused.cho_factor(a)[0], "use `cholesky`"),
        (lambda a: fused.cho_solve((a, True), a), "result of fused.cho_factor"),
    ],
)
def test_idioms_that_would_mean_something_else_are_refused(function, message):
    with pytest.raises(TypeError, match=message):
        fused.Program(lambda a: function(a))(np.eye(2))
