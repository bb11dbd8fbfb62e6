"""Shapes that lie outside the usual benchmarks, and the calls of the Python binding for them.

cliffs.py times these on a GPU, and idle.py plans them without one.
"""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from manymat import blas, linalg

ELEMENT_BYTES = {"bf16": 2, "f32": 4, "f64": 8, "c32": 8, "c64": 16}
ROUTINES: dict[str, Callable[..., Any]] = {
    "gemm": blas.gemm,
    "cholesky": linalg.cholesky_ex,
    "lu": linalg.lu_factor_ex,
    "solve": linalg.solve_ex,
    "inv": linalg.inv_ex,
    "det": linalg.det,
    "qr": linalg.qr,
    "lstsq": linalg.lstsq_ex,
    "eigh": linalg.eigh_ex,
    "svd": lambda a: linalg.svd_ex(a, full_matrices=False),
}
MEBIBYTE = 1 << 20


@dataclass(frozen=True)
class Cell:
    """A call on `count` matrices A of m×n. A product, solve or lstsq has a B with k columns."""

    routine: str
    type: str
    count: int
    m: int
    n: int
    k: int = 1
    layout: str = "rr"
    """Whether A, and whether B, is row-major (r) or column-major (c). A may also be shared (s)."""

    def shapes(self) -> list[tuple[int, int, int]]:
        a = (1 if self.layout[0] == "s" else self.count, self.m, self.n)
        rows_of_b = {"gemm": self.n, "solve": self.m, "lstsq": self.m}.get(self.routine)
        return [a, (self.count, rows_of_b, self.k)] if rows_of_b else [a]

    def input_bytes(self) -> int:
        return sum(map(math.prod, self.shapes())) * ELEMENT_BYTES[self.type]

    def filling(self, mebibytes: float) -> "Cell":
        """The same with as many items as make its inputs that large."""
        each = (
            replace(self, count=2).input_bytes() - replace(self, count=1).input_bytes()
        )
        return replace(self, count=max(int(mebibytes * MEBIBYTE / each), 1))

    def size(self) -> str:
        return f"{self.m}x{self.n}" + (f"x{self.k}" if len(self.shapes()) > 1 else "")

    def __str__(self) -> str:
        return f"{self.routine} {self.type} {self.count} of {self.size()} {self.layout}"


def tall(_: random.Random) -> Iterator[Cell]:
    shapes = (4, 100_000, 32), (512, 4096, 16), (8, 1_000_000, 4), (16, 10_000, 100)
    for routine, shape in product(("qr", "lstsq", "svd"), shapes):
        yield Cell(routine, "f32", *shape)


def small(_: random.Random) -> Iterator[Cell]:
    cells = [Cell("lstsq", "f32", 1, m, n) for m, n in ((60, 3), (200, 8), (32, 16))]
    for n in 3, 8, 16:
        cells += [
            Cell(routine, "f32", 1, n, n, n) for routine in ("det", "qr", "solve")
        ]
        cells += [
            Cell("solve", "f32", 1, n, n, 4 * n),
            Cell("solve", "f32", 1, n, n, 1, "sr"),
        ]
    return (cell.filling(320) for cell in cells)


def few(_: random.Random) -> Iterator[Cell]:
    routines = "cholesky", "lu", "inv", "qr", "eigh", "svd"
    for routine, (count, n) in product(
        routines, [(8, 64), (16, 256), (4, 1024), (1, 2048)]
    ):
        yield Cell(routine, "f64", count, n, n)


def batched_lu(_: random.Random) -> Iterator[Cell]:
    for routine, n in product(("lu", "solve"), (100, 160, 256, 512)):
        yield Cell(routine, "f64", 1, n, n, layout="cc").filling(256)


def layouts(_: random.Random) -> Iterator[Cell]:
    for (routine, n), layout in product(
        [("solve", 16), ("gemm", 24), ("solve", 256)], ("rr", "rc", "cr", "cc")
    ):
        yield Cell(routine, "f32", 1, n, n, min(n, 24), layout).filling(256)


def log_uniform(rng: random.Random, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def drawn(rng: random.Random) -> Iterator[Cell]:
    """Endless draws. The order is from 2 to 1,024, and the inputs hold from 16 KiB to 256 MiB."""
    while True:
        routine, n = rng.choice(list(ROUTINES)), round(log_uniform(rng, 2, 1024))
        types = [name for name in ELEMENT_BYTES if name != "bf16" or routine == "gemm"]
        m, k = n, round(log_uniform(rng, 1, n))
        if routine == "gemm":
            m, k = (round(log_uniform(rng, 2, 1024)) for _ in "mk")
        elif routine in ("qr", "lstsq", "svd") and rng.random() < 0.5:
            m = round(log_uniform(rng, n, (1 << 22) / n))
        layout = rng.choice("rc") + rng.choice("rc")
        cell = Cell(routine, rng.choice(types), 1, m, n, k, layout)
        yield cell.filling(log_uniform(rng, 1 / 64, 256))


SETS = {
    "tall": tall,
    "small": small,
    "few": few,
    "lu": batched_lu,
    "layouts": layouts,
    "drawn": drawn,
}
