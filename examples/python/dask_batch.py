"""Splits a batch of least-squares fits over processes with Dask: python dask_batch.py

Each chunk is one call. A fused program can be pickled, so each worker traces its own copy.
"""

from typing import Any

import dask.array as da
import numpy as np
from manymat import fused

PIXELS, SAMPLES, CHUNK = 200_000, 12, 25_000


def parabola(times: Any, values: Any) -> Any:
    """The coefficients of the parabola that fits one pixel's samples best."""
    return fused.lstsq(fused.stack([times**0, times, times**2], 1), values)


def main() -> None:
    generator = da.random.default_rng(0)
    times = generator.uniform(-1, 1, (PIXELS, SAMPLES), chunks=(CHUNK, SAMPLES))
    truth = generator.normal(size=(PIXELS, 3), chunks=(CHUNK, 3))
    values = truth[:, :1] + truth[:, 1:2] * times + truth[:, 2:] * times**2

    fit = fused.Program(parabola, "(m),(m)->(3)")
    found = da.map_blocks(fit, times, values, chunks=(CHUNK, 3), meta=np.empty(0))
    # Dask starts new processes instead of forking, so each of them can use a GPU.
    error = abs(found - truth).max().compute(scheduler="processes", num_workers=2)
    print(f"The largest error in {PIXELS} fits is {error:.1e}.")
    assert error < 1e-9


if __name__ == "__main__":
    main()
