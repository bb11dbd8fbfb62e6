"""Plans cells of the benchmark for AMD's and Intel's GPUs with their real compilers, and counts the kernels that spill.

Only the kernels of the final plans count, and not those that were compiled and then replaced. .ci/compilers runs this.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GPUS = ["gfx90a", "gfx942", "gfx1100", "dg2", "pvc", "tgllp"]
WITHOUT_F64 = ["dg2", "tgllp"]
WAVEFRONTS = {"gfx90a": 64, "gfx942": 64, "gfx1100": 32}
AMD_LOCAL_BYTES = 64 << 10
PLANNED = re.compile(
    r'planned kernel="(\w+)" id="(\w+)" group_size=(\d+) local_bytes=(\d+) spills=(\w+)'
)


@dataclass(frozen=True)
class Kernel:
    name: str
    digest: str
    group_size: int
    local_bytes: int
    spills: bool

    def wastes_lanes(self, gpu: str) -> bool:
        """Whether its group ends within a wavefront, although local memory has room for the rest of that."""
        whole = self.group_size + -self.group_size % WAVEFRONTS.get(gpu, 1)
        needed = self.local_bytes * whole / self.group_size
        return whole > self.group_size and needed <= AMD_LOCAL_BYTES


def benchmark_cells() -> dict[str, list[str]]:
    """The arguments of `manymat bench` for each cell on a GPU, by its set."""
    sets = tomllib.loads((ROOT / "benches/sets.toml").read_text())
    cells: dict[str, list[str]] = {}
    for line in (ROOT / "benches/plans-h100.txt").read_text().splitlines():
        name, cell, _ = line.split("\t")
        routine, types, size, form, count = cell.split()
        runs = " ".join(sets[name]["runs"])
        batch = (
            [f"--count {count}"]
            if "--count" in runs
            else re.findall(r"--mebibytes \d+", runs)[:1]
        )
        # Only a product takes its output's type as an option.
        dtype, _, output = types.partition("→")
        if output and routine == "gemm":
            dtype += f" --output {output}"
        arguments = f"--routine {routine} --type {dtype} --size {size} --form {form}"
        cells.setdefault(name, []).append(" ".join([arguments, *batch]))
    return cells


def drawn(gpu: str, per_set: int, seed: int) -> list[str]:
    """So many cells of each set, of those whose types the GPU has."""
    chosen = []
    for name, cells in benchmark_cells().items():
        random.Random(f"{seed} {name}").shuffle(cells)
        usable = [
            cell
            for cell in cells
            if gpu not in WITHOUT_F64 or not re.search("--type [fc]64", cell)
        ]
        chosen += usable[:per_set]
    return chosen


def plan(manymat: Path, gpu: str, cell: str) -> set[Kernel]:
    """The kernels of a cell's plan. It prints them, with the report of each compilation that led to them."""
    with tempfile.NamedTemporaryFile("r") as log:
        done = subprocess.run(
            [
                str(manymat),
                "--device",
                "opencl",
                "--verbose",
                "bench",
                "--plans",
                *cell.split(),
            ],
            env=os.environ | {"DISGUISE": gpu, "OFFLINE_LOG": log.name},
            capture_output=True,
            text=True,
            check=False,
        )
        reports = log.read().splitlines()
    if done.returncode != 0 or not reports:
        sys.exit(f"{gpu} could not plan {cell}:\n{done.stderr}")
    kernels = {
        Kernel(name, digest, int(group_size), int(local_bytes), spills == "true")
        for name, digest, group_size, local_bytes, spills in PLANNED.findall(
            done.stderr
        )
    }
    if not kernels:
        sys.exit(f"{gpu} logged no kernel for {cell}:\n{done.stderr}")
    lines = [f"{gpu}: {done.stdout.strip()}", *reports]
    lines += [f"{kernel.name} SPILLS" for kernel in kernels if kernel.spills]
    print(*lines, sep="\n    ", flush=True)
    return kernels


def listed(kernels: list[Kernel]) -> str:
    names = Counter(kernel.name for kernel in kernels)
    return ", ".join(f"{count} {name}" for name, count in names.most_common()) or "none"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manymat", type=Path, help="the command, already built")
    parser.add_argument("--gpu", choices=GPUS, nargs="+", default=GPUS)
    parser.add_argument(
        "--cell",
        action="append",
        help="the arguments of `manymat bench` for a cell, in place of drawn ones",
    )
    parser.add_argument(
        "--per-set",
        type=int,
        default=1,
        metavar="N",
        help="the number of cells to draw from each set",
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--share",
        type=float,
        default=0,
        metavar="PERCENT",
        help="fail unless this share of each GPU's kernels has no spill",
    )
    options = parser.parse_args()

    summaries, has_failed = [], False
    for gpu in options.gpu:
        cells = options.cell or drawn(gpu, options.per_set, options.seed)
        kernels = {
            kernel for cell in cells for kernel in plan(options.manymat, gpu, cell)
        }
        spilling = [kernel for kernel in kernels if kernel.spills]
        partial = [kernel for kernel in kernels if kernel.wastes_lanes(gpu)]
        share = 100 * (1 - len(spilling) / len(kernels))
        summaries.append(
            f"{gpu}: {share:.1f}% of the {len(kernels)} kernels of {len(cells)} cells have no spill. "
            f"Spilling: {listed(spilling)}. With a partial wavefront: {listed(partial)}."
        )
        has_failed |= share < options.share or bool(partial)
    print(*summaries, sep="\n")
    if has_failed:
        sys.exit(
            f"{options.share:g}% must have no spill, and all must use whole wavefronts"
        )


if __name__ == "__main__":
    main()
