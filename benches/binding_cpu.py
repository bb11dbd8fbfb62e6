#!/usr/bin/env python3
"""Times the Python binding on the host beside NumPy, and prints a JSON row on each line.

NumPy loops over a batch of small matrices on one thread, so manymat gets one thread too.
Both sides allocate their results, and each result is checked before it is timed.
"""

import argparse
import json
import os
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import manymat
import numpy as np
from manymat import blas, fused, linalg
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Function = Callable[..., Any]

TYPES = {"f32": "float32", "f64": "float64", "c32": "complex64", "c64": "complex128"}
ROUTINES = ["gemm", "cholesky", "solve", "inv", "qr", "eigh", "svd"]
# The number of elements in a batch of matrices.
ELEMENTS = 1 << 18
CHECKED_ITEMS = 32
# Each side is timed in 3 to 15 bursts of calls, for about this many seconds in all.
STEADY = 0.1
BURST = 0.002
FILTERS, STATE, MEASURED = 1 << 15, 6, 3

generator = np.random.default_rng(0)


@dataclass
class Comparison:
    """Our function and NumPy's, their inputs, and the residuals that check a result."""

    ours: Function
    theirs: Function
    inputs: list[Array]
    residuals: Callable[..., list[Array]]

    def check(self, function: Function) -> None:
        """The inputs are near one in size, so the bound is 30·n·ε, as in LAPACK's tests."""
        results = function(*self.inputs)
        arrays = *self.inputs, *(results if isinstance(results, tuple) else [results])
        first = self.inputs[0]
        # An array whose first axis has another length is shared by all items.
        step = max(len(first) // CHECKED_ITEMS, 1) if first.ndim == 3 else 1
        sample = (x[::step] if len(x) == len(first) else x for x in arrays)
        residuals = self.residuals(*(x.astype(complex) for x in sample))
        error = np.max([abs(residual).max() for residual in residuals])
        if not error <= 30 * first.shape[-1] * np.finfo(first.dtype).eps:
            raise ArithmeticError(f"{function} is off by {error:.1e}")

    def burst(self, function: Function, calls: int) -> float:
        """The time of a call in a loop. A first call refills the caches and the allocator."""
        function(*self.inputs)
        inputs, start = self.inputs, time.perf_counter()
        for _ in range(calls):
            function(*inputs)
        return (time.perf_counter() - start) / calls

    def seconds(self) -> list[float]:
        """Our median time and NumPy's. The two take turns, so that noise affects both."""
        sides = self.ours, self.theirs
        for side in sides:
            self.check(side)
        probes = [self.burst(side, 1) for side in sides]
        calls = [max(int(BURST / probe), 1) for probe in probes]
        rounds = min(max(int(STEADY / max(probes)), 3), 15) | 1
        times = [list(map(self.burst, sides, calls)) for _ in range(rounds)]
        return [statistics.median(side) for side in zip(*times, strict=True)]

    def row(self, routine: str, dtype: str, size: object) -> dict[str, object]:
        """A row in the form of `manymat bench --json`, with NumPy as its peer."""
        ours, theirs = self.seconds()
        host = next(device for device in manymat.devices() if device.id == "host")
        return {
            "device": f"{host.id} ({host.name})",
            "numpy_version": np.__version__,
            "routine": routine,
            "type": dtype,
            "size": str(size),
            "seconds": ours,
            "peers": {"numpy": theirs},
        }


def uniform(dtype: str, *shape: int) -> Array:
    real, imaginary = generator.uniform(-1, 1, (2, *shape))
    return np.array(real + 1j * imaginary if "c" in dtype else real, TYPES[dtype])


def adjoint(a: Array) -> Array:
    return np.conj(a.mT)


def positive_definite(dtype: str, batch: list[int], n: int) -> Array:
    a = uniform(dtype, *batch, n, n)
    return np.array((a + adjoint(a)) / (2 * n) + 2 * np.eye(n), a.dtype)


def comparison(routine: str, dtype: str, batch: list[int], n: int) -> Comparison:
    a, eye = uniform(dtype, *batch, n, n), np.eye(n)
    if routine == "gemm":
        inputs = [a, uniform(dtype, *a.shape)]
        return Comparison(blas.gemm, np.matmul, inputs, lambda a, b, c: [a @ b - c])
    p = positive_definite(dtype, batch, n)
    # Shuffling each matrix's rows makes LU pivot, and keeps it well conditioned.
    order = generator.random((*batch, n, 1)).argsort(-2)
    shuffled = np.take_along_axis(p, order, -2)
    cases: dict[str, tuple[list[Array], Callable[..., list[Array]]]] = {
        "cholesky": ([p], lambda p, f: [f @ adjoint(f) - p]),
        "solve": ([shuffled, a[..., :1].copy()], lambda a, b, x: [a @ x - b]),
        "inv": ([shuffled], lambda a, x: [a @ x - eye]),
        "qr": ([a], lambda a, q, r: [q @ np.triu(r) - a, adjoint(q) @ q - eye]),
        "eigh": (
            [(a + adjoint(a)) / 2],
            lambda a, w, z: [a @ z - z * w[..., None, :], adjoint(z) @ z - eye],
        ),
        "eig": ([a], lambda a, w, z: [a @ z - z * w[..., None, :]]),
        "svd": (
            [a],
            lambda a, u, s, vh: [u * s[..., None, :] @ vh - a, adjoint(u) @ u - eye],
        ),
    }
    ours, theirs = getattr(linalg, routine), getattr(np.linalg, routine)
    return Comparison(ours, theirs, *cases[routine])


def fused_kalman(p: Any, x: Any, z: Any, f: Any, h: Any) -> tuple[Any, Any]:
    x, p = f @ x, f @ p @ f.mT + fused.eye(STATE)
    hp = h @ p
    innovation = hp @ h.mT + fused.eye(MEASURED)
    gain = fused.solve(innovation, hp, positive_definite=True).mT
    return p - gain @ hp, x + gain @ (z - h @ x)


def numpy_kalman(p: Array, x: Array, z: Array, f: Array, h: Array) -> tuple[Any, Any]:
    x, p = f @ x, f @ p @ f.mT + np.eye(STATE, dtype=p.dtype)
    hp = h @ p
    innovation = hp @ h.mT + np.eye(MEASURED, dtype=p.dtype)
    gain = np.linalg.solve(innovation, hp).mT
    return p - gain @ hp, x + gain @ (z - h @ x)


def kalman(dtype: str) -> Comparison:
    def residuals(*arrays: Array) -> list[Array]:
        wanted = numpy_kalman(*arrays[:5])
        return [x - y for x, y in zip(arrays[5:], wanted, strict=True)]

    p = positive_definite(dtype, [FILTERS], STATE)
    x, z = (uniform(dtype, FILTERS, rows, 1) for rows in (STATE, MEASURED))
    f, h = (uniform(dtype, rows, STATE) / 2 for rows in (STATE, MEASURED))
    return Comparison(
        fused.Program(fused_kalman), numpy_kalman, [p, x, z, f, h], residuals
    )


def rows(options: argparse.Namespace) -> Iterator[dict[str, object]]:
    for routine in options.routine.split(","):
        for dtype in options.type.split(","):
            if routine == "kalman":
                yield kalman(dtype).row(routine, dtype, f"{STATE}x{MEASURED}")
                continue
            for n in map(int, options.size.split(",")):
                batch = [] if options.single else [max(ELEMENTS // n**2, 1)]
                yield comparison(routine, dtype, batch, n).row(routine, dtype, n)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--routine", default=",".join(ROUTINES), help="%(default)s, eig or kalman"
    )
    parser.add_argument("--type", default="f32,f64", help=", ".join(TYPES))
    parser.add_argument("--size", default="2,3,4,6,8,12,16,24,32", help="the orders")
    parser.add_argument(
        "--single", action="store_true", help="time one matrix instead of a batch"
    )
    # Both are read when manymat is first called.
    os.environ.update(MANYMAT_DEVICE="host", RAYON_NUM_THREADS="1")
    for row in rows(parser.parse_args()):
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
