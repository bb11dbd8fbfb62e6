"""The jobs of jobs.py in vectorised NumPy. They are the peer on a CPU, and check every result."""

from typing import Any, TypeAlias

import numpy as np
from jobs import (
    ATOL,
    BULK,
    E32,
    END,
    GAMMA,
    POLAR_STEPS,
    RATES,
    RTOL,
    SHEAR,
    SYMMETRIC,
    TRANSITION,
)
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def laplacian(d: Array, g: Array, u: Array) -> Array:
    def along(axis: int, d: Array, u: Array) -> Array:
        n, p = u.shape[:2]
        if axis == 2:
            return (u.reshape(-1, p) @ d.T).reshape(u.shape)
        return (d @ (u if axis else u.reshape(n, p, p * p))).reshape(u.shape)

    r, s, t = (along(axis, d, u) for axis in range(3))
    r, s, t = (
        along(axis, d.T, g[:, a] * r + g[:, b] * s + g[:, c] * t)
        for axis, (a, b, c) in enumerate(SYMMETRIC)
    )
    return r + s + t


def assembled_laplacian(d: Array, g: Array, nodes: Array, u: Array) -> Array:
    return np.bincount(nodes.ravel(), laplacian(d, g, u[nodes]).ravel(), len(u))


def robertson(scale: Array) -> Array:
    """The Jacobian is written by hand, and a cell that has finished costs nothing."""

    def rates(y: Array) -> Array:
        slow, fast, back = RATES[0] * y[0], RATES[1] * y[1] ** 2, RATES[2] * y[1] * y[2]
        return np.array(scale * np.stack([back - slow, slow - back - fast, fast]))

    def solve(inverse: Array, b: Array) -> Array:
        return np.array(np.einsum("nij,jn->in", inverse, b))

    result, cells = np.empty((len(scale), 3)), np.arange(len(scale))
    t, h, y = 0 * scale, 1e-6 + 0 * scale, np.outer([1, 0, 0], np.ones_like(scale))
    while len(cells):
        h = np.minimum(h, END - t)
        first = np.stack([0 * h - RATES[0], RATES[2] * y[2], RATES[2] * y[1]], -1)
        last = np.stack([0 * h, 2 * RATES[1] * y[1], 0 * h], -1)
        jacobian = np.stack([first, -first - last, last], 1)
        w, f0 = (
            np.linalg.inv(np.eye(3) - (h * GAMMA * scale)[:, None, None] * jacobian),
            rates(y),
        )
        k1 = solve(w, f0)
        f1 = rates(y + h / 2 * k1)
        k2 = solve(w, f1 - k1) + k1
        new = y + h * k2
        k3 = solve(w, rates(new) - E32 * (k2 - f1) - 2 * (k1 - f0))
        error = h / 6 * np.max(abs(k1 - 2 * k2 + k3) / (ATOL + RTOL * abs(new)), 0)
        t, y = np.where(error <= 1, t + h, t), np.where(error <= 1, new, y)
        h, left = h * np.clip(0.8 * error ** (-1 / 3), 0.2, 5), t < END
        if not left.all():
            result[cells] = y.T
            cells, scale, t, h, y = (it[..., left] for it in (cells, scale, t, h, y))
    return result


def cramer(f: Array) -> tuple[Array, Array]:
    """The cofactors and the determinants."""
    cofactors = np.cross(f[:, [1, 2, 0]], f[:, [2, 0, 1]])
    return cofactors, (f[:, 0] * cofactors[:, 0]).sum(-1)[:, None, None]


def stress(f: Array) -> Array:
    """The closed form of the gradient."""
    cofactors, volume = cramer(f)
    return np.array(SHEAR * f + (BULK * np.log(volume) - SHEAR) / volume * cofactors)


def kabsch(p: Array, q: Array) -> Array:
    u, _, vh = np.linalg.svd(
        (q - q.mean(1, keepdims=True)).mT @ (p - p.mean(1, keepdims=True))
    )
    u[..., 2] *= np.sign(np.linalg.det(u @ vh))[:, None]
    return np.array(u @ vh)


def polar_by_cofactors(f: Array) -> Array:
    for _ in range(POLAR_STEPS):
        cofactors, determinants = cramer(f)
        f = f / 2 + cofactors * (0.5 / determinants)
    return f


def polar_by_inv(f: Array) -> Array:
    for _ in range(POLAR_STEPS):
        f = (f + np.linalg.inv(f).mT) / 2
    return f


def polar_by_svd(f: Array) -> Array:
    u, _, vh = np.linalg.svd(f)
    return np.array(u @ vh)


def log_likelihood(noise: Array, series: Array) -> Array:
    count, transition = len(noise), TRANSITION.astype(noise.dtype)
    x, total, rows = (
        np.zeros(shape, noise.dtype) for shape in ((count, 4), count, (count, 10, 6))
    )
    rows[:, :2, :2], rows[:, 6:, 2:] = (
        noise[:, which, None, None] * np.eye(n) for which, n in ((1, 2), (0, 4))
    )
    root = np.eye(4)
    for z in series.swapaxes(0, 1):
        x, rows[:, 2:6, 2:] = x @ transition.T, root @ transition.T
        rows[:, 2:, :2] = rows[:, 2:, 2:4]
        r = np.linalg.qr(rows, mode="r")
        white = np.linalg.solve(r[:, :2, :2].mT, (z - x[:, :2])[..., None])
        total -= (white**2).sum((1, 2)) / 2 + np.log(abs(r[:, 0, 0] * r[:, 1, 1]))
        x, root = x + (white.mT @ r[:, :2, 2:])[:, 0], r[:, 2:, 2:]
    return total


def likelihood_gradient(noise: Array, series: Array) -> Array:
    """Forward differences, which are the cheapest derivative that NumPy offers."""
    noise, step = noise.astype(float), 1e-7
    moved = [
        log_likelihood(noise + step * direction, series) for direction in np.eye(2)
    ]
    return np.array((moved - log_likelihood(noise, series)).T / step)
