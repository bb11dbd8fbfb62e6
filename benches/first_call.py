#!/usr/bin/env python3
"""Times first calls on CUDA from Python, each in a new process with an empty kernel cache.

It prints a JSON object for each. The time includes planning and compiling, but not
opening the device or making the inputs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import manymat
import numpy as np
from shapes import ROUTINES, Cell

SMALL_SIZES = range(13, 52, 2)
LARGE_SIZES = range(161, 1000, 43)
# The cells that are timed together, and the cells that run before them.
CASES: dict[str, tuple[list[Cell], list[Cell]]] = {
    **{
        f"{routine} at 20 sizes from 13 to 51": (
            [
                Cell(routine, "f32", 4000, n, n, n if routine == "gemm" else 1)
                for n in SMALL_SIZES
            ],
            [],
        )
        for routine in ("gemm", "solve")
    },
    **{
        f"{routine} at 1000": ([Cell(routine, "f32", 4, 1000, 1000)], [])
        for routine in ("inv", "qr", "eigh", "svd")
    },
    "svd at 100000x32": ([Cell("svd", "f32", 4, 100_000, 32)], []),
    "inv at 20 more sizes from 161 to 978": (
        [Cell("inv", "f32", 4, n, n) for n in LARGE_SIZES],
        [Cell("inv", "f32", 4, 1000, 1000)],
    ),
}


def seconds_of(cells: list[Cell]) -> float:
    rng, wait = np.random.default_rng(0), manymat.asarray([0.0], device="cuda")
    upload = partial(manymat.asarray, device="cuda")
    inputs = [
        [upload(rng.random(shape, np.float32)) for shape in cell.shapes()]
        for cell in cells
    ]
    start = time.perf_counter()
    for cell, arrays in zip(cells, inputs, strict=True):
        ROUTINES[cell.routine](*arrays)
    wait.numpy()
    return time.perf_counter() - start


def measure(name: str) -> None:
    timed, before = CASES[name]
    cache = Path(os.environ["MANYMAT_CACHE_DIR"])
    seconds_of(before)
    known = len(list(cache.iterdir()))
    seconds = seconds_of(timed)
    row = {
        "device": manymat.devices()[0].name,
        "routine": name,
        "type": "f32",
        "form": f"{len(list(cache.iterdir())) - known} kernels",
        "seconds": seconds,
        "peers": {},
    }
    print(json.dumps(row), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "case", nargs="?", choices=CASES, help="only this one, in this process"
    )
    if name := parser.parse_args().case:
        return measure(name)
    for name in CASES:
        with tempfile.TemporaryDirectory() as cache:
            # NVRTC has a cache of its own.
            environment = {"MANYMAT_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
            subprocess.run(
                [sys.executable, __file__, name],
                env=os.environ | environment,
                check=True,
            )


if __name__ == "__main__":
    main()
