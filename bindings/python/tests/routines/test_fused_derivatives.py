"""Derivatives in fused programs, against central differences of the same programs."""

import numpy as np
import pytest
from manymat import fused
from support import assert_close, positive_definite, random, well_conditioned

STEP = 1e-6


def hermitian(a):
    return a @ a.mH + fused.eye(len(a))


def elementwise(a):
    x = a[0] / 3
    functions = (
        fused.sin,
        fused.cos,
        fused.tan,
        fused.arcsin,
        fused.arccos,
        fused.arctan,
        fused.exp,
    )
    functions += (
        fused.sinh,
        fused.cosh,
        fused.tanh,
        fused.arcsinh,
        fused.arctanh,
        fused.expm1,
    )
    functions += fused.log1p, fused.abs, fused.sign, fused.conj, fused.real, fused.imag
    shifted = [f(x + 2) for f in (fused.log, fused.sqrt, fused.arccosh)]
    binary = [
        f(a[1], a[2])
        for f in (fused.minimum, fused.maximum, fused.arctan2, fused.divide)
    ]
    return *(f(x) for f in functions), *shifted, *binary, (x + 2) ** a[1], x**3


def arrays(a):
    t = fused.stack([a, a.T * a[0]], 1)
    return (
        *(
            t[::-1, 1, 1:].reshape(-1),
            fused.diag(a[1]) + fused.tril(a),
            fused.trace(a),
            t.sum((0, 2)),
        ),
        *(t.max(0), a.min(), fused.norm(t, axis=2), fused.cross(a[0], a[1]), a.gram()),
        *(fused.einsum("ijk,li,km->ljm", t, a, a), a.at[1].set(a[0] ** 2)),
        fused.where(a.real > 0, fused.sqrt(a), a),
    )


def solves(a):
    p, b = hermitian(a), a[0] ** 2
    triangular = (
        fused.solve_triangular(p, a, uplo="upper"),
        fused.solve_triangular(a, b, unit_diag=True),
    )
    determinants = (
        fused.det(a),
        *fused.slogdet(a),
        fused.det(fused.block([[a, p], [p, a.T]]) / 2),
    )
    positive = fused.cholesky(p), fused.solve(p, b, positive_definite=True)
    return fused.solve(a, b), fused.inv(a), *determinants, *positive, *triangular


def orthogonal(a):
    tall, wide = a[:, :2], a[:2]
    return (
        *fused.qr(a),
        *fused.qr(tall),
        *fused.qr(wide),
        fused.lstsq(tall, a[0]),
        fused.lstsq(wide, a[1:]),
    )


def spectra(a):
    w, v = fused.eigh(hermitian(a))
    results = [w, (v * fused.sqrt(w)) @ v.mH]
    for m in (a, a[:, :2], a[:2]):
        u, s, vh = fused.svd(m, full_matrices=False)
        results += [s, (u * s**2) @ vh]
    return results


def functions(a):
    p, x = hermitian(a), a[0] / 8
    factor = fused.cholesky(p)
    w, v = fused.eigh(hermitian(a.T), b=p)
    return (
        *(fused.expm(a), fused.sqrtm(p + a / 8), fused.matrix_power(a, -3)),
        *(fused.pinv(a[:, :2]), fused.pinv(a[:2]), *fused.polar(a[:, :2])),
        *(fused.cond(a), fused.cond(a, "fro"), w, (v * w) @ v.mH),
        *(fused.cholesky_update(factor, x), fused.cholesky_downdate(factor, x)),
    )


def loops(a):
    def step(x, row):
        x = fused.fori_loop(
            0, 2, lambda i, y: fused.sin(a @ y / 3) + row * a[i, 0] / 3, x
        )
        return x, x @ row

    last, outputs = fused.scan(step, a[0], a)
    return (
        last,
        outputs,
        fused.scan(lambda c, y: (c * y, c), 1, outputs, reverse=True)[1],
    )


def flat(function):
    return lambda a: fused.concatenate([fused.ravel(result) for result in function(a)])


def differences(function, a, direction):
    program = fused.Program(function, "(n,n)")
    return (program(a + STEP * direction) - program(a - STEP * direction)) / (2 * STEP)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(
    "function", [elementwise, arrays, solves, orthogonal, spectra, functions, loops]
)
def test_each_rule_agrees_with_finite_differences(function, dtype):
    a, direction = well_conditioned(4, 3, 3, dtype=dtype), random(4, 3, 3, dtype=dtype)
    wanted = differences(flat(function), a, direction)
    forward = fused.Program(
        lambda a, d: fused.jvp(flat(function), [a], [d])[1], "(n,n),(n,n)"
    )
    np.testing.assert_allclose(forward(a, direction), wanted, rtol=1e-6, atol=1e-7)

    weights = random(*wanted.shape, dtype=dtype)
    gradient = fused.grad(lambda a, weights: (flat(function)(a) @ weights).real)
    found = fused.Program(gradient, "(n,n),(m)")(a, weights)
    np.testing.assert_allclose(
        (found * direction).real.sum((1, 2)), (wanted * weights).real.sum(1), rtol=1e-6
    )


def test_jacobians_and_second_derivatives():
    @fused.Program(signature="(n),(n,n)")
    def derivatives(x, a):
        hessian = fused.jacfwd(fused.grad(lambda x: x @ a @ x + (x**3).sum()))(x)
        return fused.jacfwd(lambda a, x: a @ x**2, argnums=1)(a, x), hessian

    x, a = random(5, 3), random(5, 3, 3)
    jacobian, hessian = derivatives(x, a)
    assert_close(jacobian, 2 * a * x[:, None])
    assert_close(hessian, a + a.mT + 6 * x[:, None] * np.eye(3, dtype="float32"))


def test_a_pullback_gives_a_cotangent_for_each_argument():
    @fused.Program(signature="(n,n),(n),(n)")
    def pull(a, x, y):
        product, pullback = fused.vjp(lambda a, x: a @ fused.stop_gradient(x) + x, a, x)
        return product, *pullback(y)

    a, x, y = random(5, 3, 3), random(5, 3), random(5, 3)
    wanted = (a * x[:, None]).sum(-1) + x, y[..., None] * x[:, None], y
    for pair in zip(pull(a, x, y), wanted, strict=True):
        assert_close(*pair)


def test_derivatives_exist_at_repeated_values_and_at_singular_matrices():
    def function(a):
        (w, v), (u, s, vh) = fused.eigh(a @ a.T), fused.svd(a)
        return (
            (v * fused.log(w)) @ v.T,
            u @ vh,
            s.sum(),
            (w**2).sum(),
            fused.det(a - 2 * fused.eye(3)),
        )

    q = np.linalg.qr(random(3, 3, dtype="float64")).Q
    a = np.array([np.eye(3), np.diag([2.0, 2, 1]), q @ np.diag([2.0, 1, 1]) @ q.T])
    direction = random(3, 3, 3, dtype="float64")
    wanted = differences(flat(function), a, direction)
    forward = fused.Program(
        lambda a, d: fused.jvp(flat(function), [a], [d])[1], "(n,n),(n,n)"
    )
    np.testing.assert_allclose(forward(a, direction), wanted, atol=1e-6)
    gradient = fused.Program(fused.grad(lambda a: flat(function)(a).sum()), "(n,n)")(a)
    np.testing.assert_allclose(
        (gradient * direction).sum((1, 2)), wanted.sum(1), atol=1e-6
    )


def test_only_forward_mode_goes_through_a_while_loop():
    def root(a):
        return fused.while_loop(
            lambda x: abs(x * x - a) > 1e-14, lambda x: (x + a / x) / 2, a
        )

    a = positive_definite(5, 1, 1, dtype="float64")[:, 0, 0]
    np.testing.assert_allclose(
        fused.Program(fused.jacfwd(root), "()")(a), 0.5 / np.sqrt(a)
    )
    with pytest.raises(ValueError, match="while_loop"):
        fused.Program(fused.grad(root), "()")(a)


def test_close_but_distinct_values_keep_the_derivatives_of_their_vectors():
    """The vectors of a diagonal matrix turn by the change divided by the gap."""
    gap = 2**-13
    a, direction = np.diag(np.float32([1, 1 + gap, 2])), 1 - np.eye(3, dtype="float32")

    def vectors(a):
        return fused.eigh(a)[1], fused.svd(a)[0][:, ::-1]

    turning = fused.Program(lambda a, d: fused.jvp(vectors, [a], [d])[1], "(n,n),(n,n)")
    for tangent in turning(a, direction):
        assert abs(tangent[0, 1]) == pytest.approx(1 / gap, rel=1e-4)
