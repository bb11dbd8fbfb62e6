"""Runs scripts/benchmark and scripts/report on tiny sets, in a copy of the repository's layout.

Usage: benchmark_scripts.py FOLDER, where the folder holds the manymat command.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SETS = """
[tiny]
device = "host"
runs = ["--against faer --type f32,f64 --size 2 --random 1 --mebibytes 1"]
report.title = "Tiny products"
report.plot = "tiny.svg"

[broken]
device = "host"
runs = ["--routine rope --type f32 --size 1x1x2x4,1x1x2x3 --mebibytes 1"]
report.title = "An odd head size"
"""


def check(root: Path, manymat: Path) -> None:
    shutil.copytree(ROOT / "scripts", root / "scripts")
    (root / "docs/benchmarks").mkdir(parents=True)
    shutil.copy(ROOT / "docs/performance.md", root / "docs")
    (root / "benches").mkdir()
    (root / "benches/sets.toml").write_text(SETS)
    (root / "commit").write_text("abc1234\n")

    def run(script: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        path = f"{manymat.parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.run(
            [sys.executable, f"scripts/{script}", *arguments],
            cwd=root,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
            check=False,
        )

    # A set with a failing cell keeps its other rows, and does not stop the next set.
    outcome = run("benchmark", "out", "broken", "tiny", "--seed", "7")
    assert outcome.returncode and "failed: broken" in outcome.stderr, outcome
    assert "tiny: gemm f64 2 plain" in outcome.stdout, outcome
    (kept,) = json.loads((root / "out/broken.partial.json").read_text())
    assert (kept["size"], kept["commit"]) == ("1x1x2x4", "abc1234"), kept
    assert "not the complete file" in run("report", "out/broken.partial.json").stderr

    outcome = run("report", "out/tiny.json", "--manymat", str(manymat))
    assert outcome.returncode == 0, outcome
    rows = json.loads((root / "out/tiny.json").read_text())
    stored = json.loads((root / "benches/results/tiny.json").read_text())["rows"]
    assert len(rows) == len(stored) == 4, stored
    for row, (*_, peers) in zip(rows, stored, strict=True):
        speed_up = row["peers"]["faer"] / row["seconds"]
        assert abs(peers["faer"] / speed_up - 1) < 0.01, (row, peers)
    page = (root / "docs/benchmarks/tiny.md").read_text()
    for text in "at commit abc1234", "--seed 7", "| size | f32 | f64 |":
        assert text in page, page
    assert "[Tiny products]" in (root / "docs/performance.md").read_text()
    assert "gemm f64, plain" in (root / "docs/tiny.svg").read_text()


with tempfile.TemporaryDirectory() as folder:
    check(Path(folder), Path(sys.argv[1]).resolve() / "manymat")
print("the benchmark scripts work")
