#!/usr/bin/env python3
"""Prints the drawn cells of shapes.py whose plans leave most of the device idle.

It runs nothing on the device, so `scripts/plans --idle` can start it without a GPU.
"""

import argparse
import random
import re
from functools import partial
from itertools import islice

import manymat
import numpy as np
from shapes import MEBIBYTE, ROUTINES, Cell, drawn

# NumPy has no bf16, and f16 takes the same plans.
DTYPES = {"bf16": "f2", "f32": "f4", "f64": "f8", "c32": "c8", "c64": "c16"}
# A smaller call could not fill a device in any case.
MIN_BYTES = 4 * MEBIBYTE


def operand(cell: Cell, shape: tuple[int, int, int], order: str) -> manymat.Array:
    count, rows, cols = shape
    stored = (count, cols, rows) if order == "c" else shape
    array = manymat.asarray(np.empty(stored, DTYPES[cell.type]))
    return array.mT if order == "c" else array


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--cells", type=int, default=200)
    options = parser.parse_args()
    cells = islice(drawn(random.Random(options.seed)), options.cells)
    large = [cell for cell in cells if cell.input_bytes() >= MIN_BYTES]
    flagged = 0
    for cell in large:
        operands = map(partial(operand, cell), cell.shapes(), cell.layout)
        text = manymat.explain(partial(ROUTINES[cell.routine], *operands))
        if warning := re.search(r"keeps only .*", text):
            flagged += 1
            print(f"{cell}: {warning[0]}")
    print(
        f"{flagged} of the {len(large)} cells of {MIN_BYTES // MEBIBYTE} MiB or more leave most of the device idle"
    )


if __name__ == "__main__":
    main()
