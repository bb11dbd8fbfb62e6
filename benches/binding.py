#!/usr/bin/env python3
"""Times the Python binding on PyTorch's CUDA tensors.

It prints the host's cost of a call, then each routine beside PyTorch's on the same
tensors. Given `manymat bench --json` files, it also repeats their cells from Python.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from manymat import blas, linalg, ops
from pytorch import TYPES, Call, Cell, Row, median_seconds
from torch import Tensor
from torch.nn import functional

DEVICE = "cuda"
# Too few to fill the driver's queue, which would hold the host to the device's pace.
CALLS_IN_A_ROW = 200
CHECKED_ITEMS = 32


@dataclass
class Contest:
    """Two functions of the same inputs, and what should be zero for a result of either."""

    name: str
    ours: Callable[..., Any]
    theirs: Callable[..., Any]
    inputs: list[Tensor]
    residuals: Callable[..., list[Tensor]]

    def error(self, function: Callable[..., Any]) -> float:
        """The largest residual, over items spread through the batch."""
        results = function(*self.inputs)
        tensors = *self.inputs, *(results if isinstance(results, tuple) else [results])
        step = max(len(tensors[0]) // CHECKED_ITEMS, 1)
        residuals = self.residuals(*(x[::step].double() for x in tensors))
        return float(torch.stack([x.abs().max() for x in residuals]).max())

    def seconds(self, function: Callable[..., Any], slack: float = 1) -> float | None:
        """None if it fails. Inputs are of about one, so f32 gets 30·n·ε, and bf16 one ε."""
        first = self.inputs[0]
        units = 30 * first.shape[-1] if first.dtype == torch.float32 else 1
        try:
            error = self.error(function)
            if error <= slack * units * torch.finfo(first.dtype).eps:
                return median_seconds(partial(function, *self.inputs))
            print(f"{self.name} is off by {error:.1e}", file=sys.stderr)
        except RuntimeError as failure:
            print(f"{self.name}: {failure}", file=sys.stderr)
        return None


def uniform(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.empty(shape, dtype=dtype, device=DEVICE).uniform_(-1, 1)


def eye(like: Tensor) -> Tensor:
    return torch.eye(like.shape[-1], dtype=like.dtype, device=DEVICE)


def positive_definite(count: int, n: int, dtype: torch.dtype = torch.float32) -> Tensor:
    a = uniform(count, n, n, dtype=dtype)
    return (a + a.mH) / (2 * n) + 1.5 * eye(a)


def matrix_contests(n: int, count: int) -> Iterator[Contest]:
    """PyTorch's last three take so long that their batches are smaller."""
    a, b, p = uniform(count, n, n), uniform(count, n, n), positive_definite(count, n)
    theirs = torch.linalg
    yield Contest("bmm", blas.gemm, torch.bmm, [a, b], lambda a, b, c: [a @ b - c])
    yield Contest(
        "cholesky", linalg.cholesky, theirs.cholesky, [p], lambda p, f: [f @ f.mT - p]
    )
    sides = [p, uniform(count, n, 1)]
    yield Contest(
        "solve", linalg.solve, theirs.solve, sides, lambda p, b, x: [p @ x - b]
    )
    yield Contest(
        "qr",
        linalg.qr,
        theirs.qr,
        [a[:4096]],
        lambda a, q, r: [q @ r.triu() - a, q.mT @ q - eye(q)],
    )
    yield Contest(
        "eigh",
        linalg.eigh,
        theirs.eigh,
        [(a[:16384] + a[:16384].mT) / 2],
        lambda a, w, z: [z * w[:, None] @ z.mT - a, z.mT @ z - eye(z)],
    )
    yield Contest(
        "svd",
        linalg.svd,
        theirs.svd,
        [a[:16384]],
        lambda a, u, s, vh: [u * s[:, None] @ vh - a, u.mT @ u - eye(u)],
    )


def attention_contest(*shape: int) -> Contest:
    def residuals(q: Tensor, k: Tensor, v: Tensor, out: Tensor) -> list[Tensor]:
        return [(q @ k.mT / shape[-1] ** 0.5).softmax(-1) @ v - out]

    return Contest(
        "attention",
        ops.scaled_dot_product_attention,
        functional.scaled_dot_product_attention,
        [uniform(*shape, dtype=torch.bfloat16) for _ in "qkv"],
        residuals,
    )


def contests() -> Iterator[Contest]:
    for n in 4, 8, 16, 32:
        yield from matrix_contests(n, min(2**26 // n**2, 2**20))
    for shape in (4096, 8, 16, 32), (256, 12, 128, 64), (8, 16, 2048, 128):
        yield attention_contest(*shape)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*names: str) -> None:
    print()
    print_row(*names)
    print("|" + "---|" * len(names))


def host_microseconds(call: Call) -> str:
    def once() -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS_IN_A_ROW):
            call()
        return (time.perf_counter() - start) / CALLS_IN_A_ROW

    return f"{statistics.median(once() for _ in range(21)) * 1e6:.1f}"


def print_host_costs() -> None:
    a, b, c = (positive_definite(64, 8) for _ in "abc")
    q = uniform(2, 4, 16, 32, dtype=torch.bfloat16)
    attend = functional.scaled_dot_product_attention
    calls: dict[str, tuple[Call, Call]] = {
        "gemm(a, b)": (lambda: blas.gemm(a, b), lambda: torch.bmm(a, b)),
        "gemm(a, b, c)": (lambda: blas.gemm(a, b, c), lambda: torch.bmm(a, b, out=c)),
        "softmax": (lambda: ops.softmax(a), lambda: a.softmax(-1)),
        "layer_norm": (
            lambda: ops.layer_norm(a),
            lambda: functional.layer_norm(a, [8]),
        ),
        "attention": (
            lambda: ops.scaled_dot_product_attention(q, q, q),
            lambda: attend(q, q, q),
        ),
        "cholesky_ex": (
            lambda: linalg.cholesky_ex(a),
            lambda: torch.linalg.cholesky_ex(a),
        ),
        "solve_ex": (
            lambda: linalg.solve_ex(a, b),
            lambda: torch.linalg.solve_ex(a, b),
        ),
    }
    print_head("call", "host µs", "PyTorch's")
    for name, pair in calls.items():
        print_row(name, *map(host_microseconds, pair))


def print_contests() -> None:
    print_head("routine", "type", "shape", "ms", "PyTorch's", "speed-up")
    failures = 0
    for contest in contests():
        # A peer may be less accurate. A wrong call is far worse.
        ours, theirs = (
            contest.seconds(contest.ours),
            contest.seconds(contest.theirs, 10),
        )
        failures += ours is None
        first = contest.inputs[0]
        dtype = next(name for name, it in TYPES.items() if it == first.dtype)
        times = (f"{it * 1e3:.3f}" if it else "failed" for it in (ours, theirs))
        speed_up = f"{theirs / ours:.2f}×" if ours and theirs else "-"
        print_row(
            contest.name, dtype, "×".join(map(str, first.shape)), *times, speed_up
        )
    if failures:
        sys.exit(f"{failures} of ours failed")


def call_of(row: Row) -> Call | None:
    """The row's cell, if the binding has it. Matrices are row-major, as a user's are."""
    routine, dtype, count = row["routine"], TYPES[row["type"]], row["count"]
    if row["form"] != "plain":
        return None
    if routine == "softmax":
        return partial(ops.softmax, Cell(row, DEVICE)["x"], 1)
    if routine == "mha_dense":
        cell = Cell(row, DEVICE)
        return partial(
            ops.scaled_dot_product_attention, *(cell[name] for name in "qkv")
        )
    if routine == "gemm":
        m, n, k = (row[side] for side in "mnk")
        a, b = uniform(count, m, k, dtype=dtype), uniform(count, k, n, dtype=dtype)
        return partial(blas.gemm, a, b)
    solvers: dict[str, Callable[[Tensor], object]] = {
        "potrf_into": linalg.cholesky_ex,
        "invert_into": linalg.inv_ex,
        "heev": linalg.eigh_ex,
        "gesvd": linalg.svd_ex,
    }
    if routine in solvers and row["m"] == row["n"]:
        n = row["n"]
        # How long a spectrum takes depends on its data, so that is like the cell's.
        if routine in ("heev", "gesvd"):
            return partial(solvers[routine], uniform(count, n, n, dtype=dtype))
        return partial(solvers[routine], positive_definite(count, n, dtype))
    return None


def print_beside_rust(rows: list[Row]) -> None:
    print_head("routine", "type", "size", "ms from Python", "from Rust", "ratio")
    for row in rows:
        if call := call_of(row):
            ours, rust = median_seconds(call), row["seconds"]
            times = f"{ours * 1e3:.3f}", f"{rust * 1e3:.3f}", f"{ours / rust:.3f}"
            print_row(row["routine"], row["type"], row["size"], *times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE.json")
    rows = [
        row
        for file in parser.parse_args().files
        for row in json.loads(file.read_text())
    ]
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device")
    torch.backends.cuda.matmul.allow_tf32 = False
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}")
    print_host_costs()
    if rows:
        print_beside_rust(rows)
    print_contests()


if __name__ == "__main__":
    main()
