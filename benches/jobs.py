"""Five jobs, each written once for one item. `xp` is `manymat.fused`, or JAX under the same names."""

import math
from typing import Any

import numpy as np

POLAR_STEPS = 6
END, RTOL, ATOL = 40.0, 1e-4, 1e-9
GAMMA, E32 = 1 / (2 + math.sqrt(2)), 6 + math.sqrt(2)
RATES = 0.04, 3e7, 1e4
SHEAR, BULK = 1.0, 2.5
TRANSITION = np.eye(4) + 0.1 * np.eye(4, k=2)
SYMMETRIC = (0, 1, 2), (1, 3, 4), (2, 4, 5)


def laplacian(xp: Any, d: Any, g: Any, u: Any) -> Any:
    """The element operator of CEED's BP5. `g` has the six distinct geometric factors."""
    axes = "ai,ijk->ajk", "aj,ijk->iak", "ak,ijk->ija"
    r, s, t = (xp.einsum(along, d, u) for along in axes)
    fluxes = [g[a] * r + g[b] * s + g[c] * t for a, b, c in SYMMETRIC]
    r, s, t = (
        xp.einsum(along, d.T, flux) for along, flux in zip(axes, fluxes, strict=True)
    )
    return r + s + t


def assembled_laplacian(xp: Any, d: Any, g: Any, nodes: Any, u: Any) -> Any:
    return xp.scatter_add(nodes, laplacian(xp, d, g, u[nodes]))


def robertson(xp: Any, scale: Any) -> Any:
    """Robertson's reactions until t = 40, by the Rosenbrock method of Shampine and Reichelt."""

    def rates(y: Any) -> Any:
        slow, fast, back = RATES[0] * y[0], RATES[1] * y[1] ** 2, RATES[2] * y[1] * y[2]
        return scale * xp.stack([back - slow, slow - back - fast, fast])

    def step(state: Any) -> Any:
        t, h, y = state
        h = xp.minimum(h, END - t)
        w, f0 = xp.lu_factor(xp.eye(3) - h * GAMMA * xp.jacfwd(rates)(y)), rates(y)
        k1 = xp.lu_solve(w, f0)
        f1 = rates(y + h / 2 * k1)
        k2 = xp.lu_solve(w, f1 - k1) + k1
        new = y + h * k2
        k3 = xp.lu_solve(w, rates(new) - E32 * (k2 - f1) - 2 * (k1 - f0))
        error = h / 6 * xp.max(abs(k1 - 2 * k2 + k3) / (ATOL + RTOL * abs(new)))
        factor = xp.clip(0.8 * error ** (-1 / 3), 0.2, 5)
        return xp.where(error <= 1, t + h, t), h * factor, xp.where(error <= 1, new, y)

    start = 0 * scale, 1e-6 + 0 * scale, xp.asarray([1.0, 0, 0])
    return xp.while_loop(lambda state: state[0] < END, step, start)[2]


def stress(xp: Any, f: Any) -> Any:
    """The first Piola stress of a neo-Hookean solid, as the gradient of its energy."""

    def energy(f: Any) -> Any:
        log_volume = xp.log(f[0] @ xp.cross(f[1], f[2]))
        return SHEAR * (((f * f).sum() - 3) / 2 - log_volume) + BULK / 2 * log_volume**2

    return xp.grad(energy)(f)


def kabsch(xp: Any, p: Any, q: Any) -> Any:
    """The rotation R for which the centred rows of p·Rᵀ are nearest to those of q."""
    u, _, vh = xp.svd((q - q.mean(0)).T @ (p - p.mean(0)))
    return (u * xp.stack([1.0, 1.0, xp.sign(xp.det(u @ vh))])) @ vh


def polar_by_cofactors(xp: Any, f: Any) -> Any:
    """Newton's iteration for the rotation of a deformation gradient, with Cramer's rule."""

    def step(_: Any, x: Any) -> Any:
        cofactors = xp.cross(x[[1, 2, 0]], x[[2, 0, 1]])
        return x / 2 + cofactors * (0.5 / (x[0] @ cofactors[0]))

    return xp.fori_loop(0, POLAR_STEPS, step, f)


def polar_by_inv(xp: Any, f: Any) -> Any:
    return xp.fori_loop(0, POLAR_STEPS, lambda _, x: (x + xp.inv(x).T) / 2, f)


def polar_by_svd(xp: Any, f: Any) -> Any:
    u, _, vh = xp.svd(f)
    return u @ vh


def log_likelihood(xp: Any, noise: Any, series: Any) -> Any:
    """A square-root Kalman filter of a point in the plane, whose covariance is rootᵀ·root.

    `noise` has the standard deviations of the process and of the measured positions.
    """

    def step(carry: Any, z: Any) -> Any:
        x, root, total = carry
        x, predicted = (
            TRANSITION @ x,
            xp.concatenate([root @ TRANSITION.T, noise[0] * xp.eye(4)]),
        )
        rows = [[noise[1] * xp.eye(2), xp.zeros((2, 4))], [predicted[:, :2], predicted]]
        r = xp.qr(xp.block(rows), mode="r")
        white = xp.solve_triangular(r[:2, :2].T, z - x[:2])
        total -= white @ white / 2 + xp.log(abs(r[0, 0] * r[1, 1]))
        return (x + white @ r[:2, 2:], r[2:, 2:], total), None

    return xp.scan(step, (xp.zeros(4), xp.eye(4), 0 * noise[0]), series)[0][2]


def likelihood_gradient(xp: Any, noise: Any, series: Any) -> Any:
    return xp.grad(lambda noise: log_likelihood(xp, noise, series))(noise)
