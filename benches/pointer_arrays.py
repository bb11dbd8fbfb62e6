#!/usr/bin/env python3
"""Times the C routines that take arrays of pointers, on a CUDA device.

The peers are our strided routines, and cuBLAS's or cuSOLVER's routines of the same name.
It prints a JSON row on each line. Every item of every result is checked first, and ours
comes from a replayed CUDA graph.
"""

import argparse
import ctypes
import json
import os
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import torch
from pytorch import TYPES, Call, Row
from torch import Tensor

ROOT = Path(__file__).resolve().parent.parent
LETTERS = {"f32": "S", "f64": "D", "c32": "C", "c64": "Z"}
BATCH_BYTES = 512 << 20
# In units of the machine epsilon, relative to an item's norm.
TOLERANCE = 200
RUNS = 7
PLAIN = LOWER = LEFT = NON_UNIT = 0
MAX_CUBLAS_MATINV = 32


class Library:
    """A handle whose work goes to PyTorch's current stream."""

    def __init__(self, file: str | Path, prefix: str, suffix: str = "") -> None:
        self.functions, self.prefix = ctypes.CDLL(str(file)), prefix
        self.handle = ctypes.c_void_p()
        self.call(f"Create{suffix}", ctypes.byref(self.handle))
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        self.call(f"SetStream{suffix}", self.handle, stream)

    def call(self, name: str, *arguments: object) -> None:
        given = (
            ctypes.c_void_p(it.data_ptr()) if isinstance(it, Tensor) else it
            for it in arguments
        )
        if status := getattr(self.functions, self.prefix + name)(*given):
            raise RuntimeError(f"{self.prefix}{name} returned status {status}")


class Matrices:
    """Column-major matrices with no gaps, and an array of pointers to them."""

    def __init__(self, given: Tensor, order: Tensor, offset: int) -> None:
        _, self.rows, cols = given.shape
        self.given, self.stride = given.mT.contiguous().mT, self.rows * cols
        memory = given.new_empty(given.numel() + offset)[offset:]
        self.now = memory.view(-1, cols, self.rows).mT
        self.pointers = memory.data_ptr() + order * self.stride * given.itemsize

    def arguments(self, is_strided: bool, leading: int | None = None) -> list[object]:
        if is_strided:
            return [self.now, leading or self.rows, ctypes.c_longlong(self.stride)]
        return [self.pointers, leading or self.rows]


@dataclass(frozen=True)
class Cell:
    routine: str
    type: str
    n: int
    form: str


class Problem:
    """A cell's operands. Its square matrices are diagonally dominant."""

    def __init__(self, cell: Cell) -> None:
        self.cell, n, dtype = cell, cell.n, TYPES[cell.type]
        by_routine: dict[str, list[tuple[int, int] | None]] = {
            "gemm": [(n, n)] * 3,
            "gemv": [(n, n), (n, 1), (n, 1)],
            "getrs": [(n, n), (n, 1), None],
            "potrs": [(n, n), (n, 1), None],
            "geqrf": [(2 * n, n), (n, 1), None],
            "gels": [(2 * n, n), (2 * n, 1), None],
            "getrf": [(n, n), None, None],
            "potrf": [(n, n), None, None],
        }
        a, b, c = by_routine.get(cell.routine, [(n, n), (n, n), None])
        shapes = [shape for shape in (a, b, c) if shape]
        elements = sum(rows * cols for rows, cols in shapes)
        self.count = min(BATCH_BYTES // (elements * dtype.itemsize), 1 << 22)
        permute = torch.randperm if cell.form == "shuffled" else torch.arange
        order = permute(self.count, device="cuda")

        given = [
            torch.randn(self.count, *shape, dtype=dtype, device="cuda")
            for shape in shapes
        ]
        given[0] /= 4 * n
        given[0].diagonal(0, 1, 2).fill_(1)
        offset = int(cell.form == "unaligned")
        self.operands = [Matrices(it, order, offset) for it in given]
        pivots = torch.arange(1, n + 1, dtype=torch.int32, device="cuda")
        self.pivots = pivots.repeat(self.count)
        self.infos = pivots.new_zeros(self.count)
        self.one, self.zero = torch.ones(1, dtype=dtype), torch.zeros(1, dtype=dtype)

    def restore(self) -> None:
        for operand in self.operands:
            operand.now.copy_(operand.given)

    def arguments(self, is_strided: bool) -> list[object]:
        """The arguments between the handle and the count."""
        n, one, zero = self.cell.n, self.one, self.zero
        pivots, infos, host_info = self.pivots, self.infos, ctypes.c_int()
        leading = [None, 1, 1] if self.cell.routine == "gemv" else [None] * 3
        a, b, c, *_ = [
            it.arguments(is_strided, ld)
            for it, ld in zip(self.operands, leading, strict=False)
        ] + [[], []]
        info = [] if is_strided else [ctypes.pointer(host_info)]
        return {
            "gemm": [PLAIN, PLAIN, n, n, n, one, *a, *b, zero, *c],
            "gemv": [PLAIN, n, n, one, *a, *b, zero, *c],
            "trsm": [LEFT, LOWER, PLAIN, NON_UNIT, n, n, one, *a, *b],
            "getrf": [n, *a, pivots, infos],
            "getrs": [PLAIN, n, 1, *a, pivots, *b, *info],
            "getri": [n, *a, pivots, *b, infos],
            "matinv": [n, *a, *b, infos],
            "geqrf": [2 * n, n, *a, *b[:1], *(info or [infos])],
            "gels": [*[PLAIN] * len(info), 2 * n, n, 1, *a, *b, *info, infos],
            "potrf": [LOWER, n, *a, infos],
            "potrs": [LOWER, n, 1, *a, *b, *[infos] * len(info)],
        }[self.cell.routine]

    def call_in(self, library: Library, is_strided: bool = False) -> Call:
        kind = "StridedBatched" if is_strided else "Batched"
        name = LETTERS[self.cell.type] + self.cell.routine + kind
        arguments = [library.handle, *self.arguments(is_strided), self.count]
        return lambda: library.call(name, *arguments)

    def sides(self) -> tuple[Tensor, Tensor]:
        """The two sides of the equation that the results must satisfy."""
        a, b, c = (self.operands + self.operands[:1] * 2)[:3]
        eye = torch.eye(self.cell.n, dtype=a.now.dtype, device="cuda")

        def from_lu(factors: Tensor) -> Tensor:
            return (factors.tril(-1) + eye) @ factors.triu()

        def gram(x: Tensor) -> Tensor:
            return x.mH @ x

        def residual() -> Tensor:
            return a.given @ b.now[:, : self.cell.n] - b.given

        equations: dict[str, Callable[[], tuple[Tensor, Tensor]]] = {
            "gemm": lambda: (c.now, a.given @ b.given),
            "gemv": lambda: (c.now, a.given @ b.given),
            "trsm": lambda: (a.given.tril() @ b.now, b.given),
            "getrf": lambda: (from_lu(a.now), a.given),
            "getrs": lambda: (from_lu(a.given) @ b.now, b.given),
            "getri": lambda: (from_lu(a.given) @ b.now, eye),
            "matinv": lambda: (a.given @ b.now, eye),
            "geqrf": lambda: (gram(a.now.triu()), gram(a.given)),
            "gels": lambda: (b.given + a.given @ (a.given.mH @ residual()), b.given),
            "potrf": lambda: (gram(a.now.tril().mH).tril(), a.given.tril()),
            "potrs": lambda: (gram(a.given.tril().mH) @ b.now, b.given),
        }
        return equations[self.cell.routine]()

    def check(self, name: str, call: Call) -> None:
        self.restore()
        call()
        found, wanted = self.sides()
        errors = (found - wanted).norm(dim=(-2, -1)) / wanted.norm(dim=(-2, -1))
        error = errors.max().item() / torch.finfo(found.dtype).eps
        if not error <= TOLERANCE or self.infos.any():
            raise ArithmeticError(f"{self.cell}: {name} is wrong by {error:.2g} eps")

    def seconds(self, call: Call) -> float:
        """The device is kept busy while the host enqueues, so only its own time counts."""
        times = []
        for _ in range(RUNS):
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            self.restore()
            torch.cuda._sleep(4_000_000)
            start.record()
            call()
            end.record()
            end.synchronize()
            times.append(start.elapsed_time(end) / 1e3)
            if sum(times) > 0.05:
                break
        return float(statistics.median(times))


def replayed(call: Call) -> Call:
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    call()
    graph.capture_end()
    replay: Call = graph.replay
    return replay


def own_calls(problem: Problem, own: Library) -> dict[str, Call]:
    calls = {"pointers": problem.call_in(own)}
    if problem.cell.routine != "matinv":
        calls["strided"] = problem.call_in(own, is_strided=True)
    return calls


def measure(cell: Cell, own: Library, vendors: dict[str, Library]) -> Row:
    problem = Problem(cell)
    calls = own_calls(problem, own)
    vendor = "cusolver" if cell.routine.startswith("potr") else "cublas"
    if cell.routine != "matinv" or cell.n <= MAX_CUBLAS_MATINV:
        calls[vendor] = problem.call_in(vendors[vendor])
    for name, call in calls.items():
        problem.check(name, replayed(call) if name == "pointers" else call)
    peers = {name: problem.seconds(call) for name, call in calls.items()}
    return {
        "device": torch.cuda.get_device_name(),
        "routine": cell.routine,
        "type": cell.type,
        "size": str(cell.n),
        "form": cell.form,
        "count": problem.count,
        "seconds": peers.pop("pointers"),
        "peers": peers,
    }


def built_library() -> Path:
    """The C library of a bundle, or else that of the release build."""
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
    return next(ROOT.glob("lib/libmanymat.so.*"), target / "release/libmanymat_c.so")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--routine", required=True)
    parser.add_argument("--type", default="f32,f64")
    parser.add_argument("--size", default="4,8,16,32,64")
    parser.add_argument(
        "--form", default="ordered", help="of the pointers: ordered,shuffled,unaligned"
    )
    parser.add_argument("--library", type=Path, default=built_library())
    options = parser.parse_args()
    lists = options.routine, options.type, options.size, options.form
    cells = [
        Cell(routine, dtype, int(size), form)
        for routine, dtype, size, form in product(*(it.split(",") for it in lists))
    ]

    stream = torch.cuda.Stream()
    torch.cuda.set_stream(stream)
    own = Library(options.library, "manymat")
    major = torch.version.cuda.split(".")[0]
    # PyTorch has loaded these, so they need not be on the library path. cuSOLVER's
    # version is one behind CUDA's.
    torch.linalg.cholesky(torch.eye(2, device="cuda"))
    vendors = {
        "cublas": Library(f"libcublas.so.{major}", "cublas", "_v2"),
        "cusolver": Library(f"libcusolver.so.{int(major) - 1}", "cusolverDn"),
    }

    def compile_kernels(cell: Cell) -> None:
        with torch.cuda.stream(stream):
            problem = Problem(cell)
            problem.restore()
            for call in own_calls(problem, own).values():
                call()

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
        list(pool.map(compile_kernels, cells))
    for cell in cells:
        print(json.dumps(measure(cell, own, vendors)), flush=True)


if __name__ == "__main__":
    main()
