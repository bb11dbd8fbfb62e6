#!/usr/bin/env python3
"""Times the fused programs of jobs.py, and prints a JSON row on each line.

On a GPU, the peer is the same function under `jax.jit` and `vmap`. On the host it is
vectorised NumPy. Each result is checked against NumPy's.
"""

import argparse
import json
import os
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import jobs
import jobs_numpy
import manymat
import numpy as np
from jobs_numpy import Array
from manymat import fused

Row = dict[str, Any]

CHECKED_ITEMS = 64
# The items are repeats of at most this many, which is much quicker to generate.
DISTINCT_ITEMS = 4096
STEPS = 50
# JAX loops over the batch in some routines. If its first part takes this long, that rate counts.
FIRST_PART, LONG_ENOUGH = 256, 0.1

generator = np.random.default_rng(1)


@dataclass
class Job:
    name: str
    size: str
    signature: str
    count: int
    # An array with a batch axis may have fewer items, which are then repeated.
    inputs: list[Array]
    has_jax_peer: bool = False

    def __post_init__(self) -> None:
        ranks = [
            len(axes.split(",")) - (not axes)
            for axes in self.signature[1:-1].split("),(")
        ]
        self.is_batch = [
            x.ndim > rank for x, rank in zip(self.inputs, ranks, strict=True)
        ]
        self.is_assembled = self.name.startswith("assembled")

    def arrays(self, xp: Any, count: int) -> list[Any]:
        def batch(x: Array) -> Any:
            return xp.asarray(x)[xp.arange(count) % len(x)]

        return [
            batch(x) if is_batch else xp.asarray(x)
            for x, is_batch in zip(self.inputs, self.is_batch, strict=True)
        ]


def uniform(*shape: int) -> Array:
    return generator.uniform(-1, 1, shape)


def elements(p: int, points: int) -> Iterator[Job]:
    """A cube of elements with p nodes along each edge."""
    side = round(points ** (1 / 3) / p)
    d, g, nodes = uniform(p, p), uniform(64, 6, p, p, p), side * (p - 1) + 1
    yield Job(
        "laplacian",
        str(p),
        "(p,p),(6,p,p,p),(p,p,p)",
        side**3,
        [d, g, uniform(64, p, p, p)],
    )
    grid = np.arange(nodes**3, dtype=np.int32).reshape(nodes, nodes, nodes)
    mesh = np.lib.stride_tricks.sliding_window_view(grid, (p, p, p))[
        :: p - 1, :: p - 1, :: p - 1
    ]
    inputs = [d, g, mesh.reshape(-1, p, p, p), uniform(nodes**3)]
    yield Job(
        "assembled_laplacian", str(p), "(p,p),(6,p,p,p),(p,p,p),(n)", side**3, inputs
    )


def all_jobs(orders: list[int], scale: int) -> Iterator[Job]:
    for p in orders:
        yield from elements(p, 8 * scale)
    yield Job("robertson", "3", "()", scale, [1.5 + uniform(DISTINCT_ITEMS) / 2], True)
    f = (np.eye(3) + uniform(DISTINCT_ITEMS, 3, 3) / 4).astype(np.float32)
    for name in ("stress", "polar_by_cofactors", "polar_by_inv", "polar_by_svd"):
        yield Job(name, "3x3", "(3,3)", 8 * scale, [f])
    points = uniform(DISTINCT_ITEMS, 16, 3).astype(np.float32)
    yield Job("kabsch", "16x3", "(n,3),(n,3)", scale, [points, points @ f])
    noise = (0.3 + uniform(DISTINCT_ITEMS, 2) / 10).astype(np.float32)
    series = uniform(DISTINCT_ITEMS, STEPS, 2).cumsum(1).astype(np.float32)
    for name in ("log_likelihood", "likelihood_gradient"):
        yield Job(name, f"{STEPS}x2", "(2),(t,2)", scale // 8, [noise, series], True)


def median_seconds(
    call: Callable[[], object], wait: Callable[[Any], object] = id
) -> float:
    """The time of one call in a burst of about 10 ms. The first call is not counted."""

    def burst(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls - 1):
            call()
        wait(call())
        return (time.perf_counter() - start) / calls

    burst(1)
    if (once := burst(1)) > 0.3:
        return once
    return statistics.median(burst(int(0.01 / once) + 1) for _ in range(5))


def check(job: Job, found: Array) -> None:
    count = job.count if job.is_assembled else CHECKED_ITEMS
    wanted = getattr(jobs_numpy, job.name)(*job.arrays(np, count))
    error = np.abs(found[: len(wanted)] - wanted).max() / np.abs(wanted).max()
    if not error < (1e-4 if found.dtype == np.float32 else 1e-9):
        raise ArithmeticError(
            f"{job.name} {job.size} has a relative error of {error:.1e}"
        )


def jax_seconds(job: Job) -> float:
    import jax

    jnp, linalg = jax.numpy, jax.scipy.linalg
    names = (
        vars(jax.lax)
        | vars(jnp.linalg)
        | vars(jnp)
        | {"grad": jax.grad, "jacfwd": jax.jacfwd}
    )
    names |= {"lu_factor": linalg.lu_factor, "lu_solve": linalg.lu_solve}
    xp = SimpleNamespace(
        **names | {"solve_triangular": partial(linalg.solve_triangular, lower=True)}
    )
    function = jax.jit(jax.vmap(partial(getattr(jobs, job.name), xp)))
    with (
        jax.enable_x64(job.inputs[0].dtype == np.float64),
        jax.default_matmul_precision("highest"),
    ):
        for count in (FIRST_PART, job.count):
            call = partial(function, *job.arrays(jnp, count))
            if (seconds := median_seconds(call, jax.block_until_ready)) > LONG_ENOUGH:
                break
        check(job, np.asarray(call()))
    return seconds * job.count / count


@cache
def copy_rate(cupy: Any) -> float:
    source, target = cupy.zeros((2, 1 << 27), "float32")
    seconds = median_seconds(
        partial(cupy.copyto, target, source), lambda _: cupy.cuda.Device().synchronize()
    )
    return float(2 * source.nbytes / seconds)


def measured(job: Job, xp: Any) -> Row:
    given = job.arrays(xp, job.count)
    moved = sum(x.nbytes for x in given)
    if job.is_assembled:
        given[2] = fused.Indices(job.inputs[2], len(job.inputs[3]))
    program = fused.Program(partial(getattr(jobs, job.name), fused), job.signature)
    start = time.perf_counter()
    program.explain(*given)
    compile_seconds = time.perf_counter() - start
    result = program(*given)
    check(job, result if xp is np else result.get())
    row = {
        "routine": job.name,
        "type": f"f{8 * result.itemsize}",
        "size": job.size,
        "count": job.count,
    }
    call = partial(program.call_ex, *given)
    if xp is np:
        peer = median_seconds(
            partial(getattr(jobs_numpy, job.name), *job.arrays(np, job.count))
        )
        host = next(device for device in manymat.devices() if device.id == "host")
        row |= {"device": f"{host.id} ({host.name})", "numpy_version": np.__version__}
        return row | {"seconds": median_seconds(call), "peers": {"numpy": peer}}
    floor = (moved + result.nbytes) / copy_rate(xp)
    return row | {
        "device": xp.cuda.runtime.getDeviceProperties(0)["name"].decode(),
        "seconds": median_seconds(call, lambda _: xp.cuda.Device().synchronize()),
        "form": f"compiled in {compile_seconds:.1f} s",
        **({} if job.has_jax_peer else {"roofline_seconds": floor}),
        "peers": {"jax": jax_seconds(job)} if job.has_jax_peer else {},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cuda", "host"])
    parser.add_argument(
        "--orders",
        type=int,
        nargs="*",
        default=range(4, 11),
        help="the nodes along an element's edge",
    )
    parser.add_argument(
        "--jobs", nargs="+", help="the names of functions in jobs.py (default: all)"
    )
    options = parser.parse_args()
    # These are read when each library is first called. An empty cache folder turns the cache off.
    os.environ.update(
        MANYMAT_DEVICE=options.device,
        MANYMAT_CACHE_DIR="",
        XLA_PYTHON_CLIENT_PREALLOCATE="false",
    )
    if options.device == "cuda":
        import cupy as xp
    else:
        xp = np
    for job in all_jobs(options.orders, 1 << 15 if xp is np else 10**6):
        if options.jobs is None or job.name in options.jobs:
            print(json.dumps(measured(job, xp)), flush=True)


if __name__ == "__main__":
    main()
