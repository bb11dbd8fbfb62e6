#!/usr/bin/env python3
"""Times PyTorch on the operators, kalman and SOLVERS in `manymat bench --json` files.

An operator's row gains `pytorch_variants`, the seconds of each implementation that was
tried. The fastest is named in `pytorch_variant`, and its time joins the `peers` as
`pytorch`. A file is rewritten in place after each of its rows.
"""

import argparse
import json
import statistics
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

Row = dict[str, Any]
Call = Callable[[], object]

TYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "c32": torch.complex64,
    "c64": torch.complex128,
    "i8": torch.int8,
    "u8": torch.bool,
    "i32": torch.int32,
    "i64": torch.int64,
}
BACK_ENDS = {
    "flash": SDPBackend.FLASH_ATTENTION,
    "cudnn": SDPBackend.CUDNN_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
    "math": SDPBackend.MATH,
}
GROUPS = 32
# PyTorch loops over the batch in some routines. It is timed on a growing part of the
# batch until that takes this long, and that rate then counts for the whole batch.
LONG_ENOUGH = 0.02


class Cell:
    """A row's tensors, with its types, shapes and strides, and random values."""

    def __init__(self, row: Row, device: str) -> None:
        self.routine: str = row["routine"]
        self.form: str = row["form"]
        self.inputs = {
            role: random(role, spec, device) for role, spec in row["inputs"].items()
        }
        self.out = random("out", row["outputs"][0], device)

    def __getitem__(self, role: str) -> Tensor:
        return self.inputs[role]


def random(role: str, spec: Row, device: str) -> Tensor:
    tensor = torch.empty_strided(
        spec["shape"], spec["strides"], dtype=TYPES[spec["type"]], device=device
    )
    if role == "indices":  # The table has as many rows as are picked.
        return tensor.random_(len(tensor))
    if not tensor.is_floating_point() and not tensor.is_complex():
        return tensor.random_()
    tensor.uniform_(-1, 1)
    return tensor.copy_(tensor @ tensor.mH) if role == "p" else tensor  # A covariance.


def eltwise(cell: Cell) -> Tensor:
    if cell.form == "chain":
        return functional.gelu(cell["x"] * 0.5 + 0.125) + cell["post(2)"]
    return cell.out.copy_(cell["x"])


def dynamic_quant(cell: Cell) -> Tensor:
    scales = cell["x"].abs().amax(1, keepdim=True) / 127
    return (cell["x"] / scales).round_().to(torch.int8)


def norm(cell: Cell) -> Tensor:
    """PyTorch normalises only the last axis, so the column form goes through a view."""
    x, weight, bias = cell["x"].movedim(1, -1), cell["weight"], cell.inputs.get("bias")
    if cell.routine.startswith("layer_norm"):
        return functional.layer_norm(x, weight.shape, weight, bias).movedim(-1, 1)
    # PyTorch's rms_norm has no bias. Omitting the bias spares it a second kernel.
    return functional.rms_norm(x, list(weight.shape), weight, 1e-5).movedim(-1, 1)


def group_norm(cell: Cell) -> Tensor:
    x = cell["x"].movedim(-1, 1) if cell.form == "nhwc" else cell["x"]
    return functional.group_norm(x, GROUPS, cell["weight"], cell["bias"])


def rope_with_tables(cell: Cell) -> Tensor:
    (a, b), cos, sin = cell["x"].chunk(2, -1), cell["cos"], cell["sin"]
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def dynamic_quant_matmul(cell: Cell) -> Tensor:
    sums = torch._int_mm(cell["x"], cell["weight"])
    return torch.mul(sums * cell["xscales"], cell["weightscales"], out=cell.out)


def attention(cell: Cell) -> Tensor:
    q, k, v = (
        cell[r].mT if cell.routine == "transpose_mha" else cell[r] for r in "qkv"
    )
    return functional.scaled_dot_product_attention(
        q, k, v, is_causal=cell.form == "causal", enable_gqa=q.shape[1] != k.shape[1]
    )


def kalman(cell: Cell) -> Tensor:
    """Unlike our program, this does not look for missing measurements or failures."""
    f, h = cell["f"][0], cell["h"][0]
    x, p = cell["x"].mT @ f.mT, f @ cell["p"] @ f.mH
    p.diagonal(dim1=1, dim2=2).add_(1)
    hp = h @ p
    innovation = hp @ h.mH
    innovation.diagonal(dim1=1, dim2=2).add_(1)
    gain = torch.linalg.solve_ex(innovation, hp).result.mH
    x.mT.baddbmm_(gain, cell["z"] - (x @ h.mT).mT)
    return p.baddbmm_(gain, hp, alpha=-1)


FORWARD: dict[str, Callable[[Cell], Tensor]] = {
    "eltwise": eltwise,
    "add": lambda c: torch.add(c["x"], c["other"], out=c.out),
    "sub": lambda c: torch.sub(c["x"], c["other"], out=c.out),
    "mul": lambda c: torch.mul(c["x"], c["other"], out=c.out),
    "div": lambda c: torch.div(c["x"], c["other"], out=c.out),
    "compare": lambda c: torch.lt(c["x"], c["other"], out=c.out),
    "select": lambda c: torch.where(c["mask"], c["x"], c["other"]),
    "iota": lambda c: torch.arange(len(c.out), out=c.out),
    "dropout": lambda c: functional.dropout(c["x"]),
    "dropout_with_mask": lambda c: torch.where(c["mask"], 0.0, c["x"]),
    "reduce": lambda c: c["x"].sum(1),
    "argmax": lambda c: c["x"].argmax(1),
    "softmax": lambda c: c["x"].softmax(1),
    "log_softmax": lambda c: c["x"].log_softmax(1),
    "dynamic_quant": dynamic_quant,
    "layer_norm": norm,
    "rms_norm": norm,
    "group_norm": group_norm,
    "gather": lambda c: functional.embedding(c["indices"], c["x"]),
    "scatter_add": lambda c: c.out.index_add_(0, c["indices"], c["x"]),
    "rope_with_tables": rope_with_tables,
    "transpose_matmul": lambda c: c["x"] @ c["weight"],
    "linear": lambda c: functional.linear(c["x"], c["weight"]),
    "dynamic_quant_matmul": dynamic_quant_matmul,
    "mha_dense": attention,
    "transpose_mha": attention,
    "kalman": kalman,
}


def backward(cell: Cell, forward: Callable[[Cell], Tensor]) -> Call:
    leaves = [t.requires_grad_() for r, t in cell.inputs.items() if r != "gradient"]
    return partial(
        torch.autograd.grad, forward(cell), leaves, cell["gradient"], retain_graph=True
    )


def call_of(cell: Cell) -> Call:
    forward = FORWARD[cell.routine.removesuffix("_backward")]
    return (
        backward(cell, forward) if "gradient" in cell.inputs else partial(forward, cell)
    )


def median_seconds(call: Call, budget: float = 0.3, is_queued: bool = False) -> float:
    """Times a call as `manymat bench` does: every run is enqueued before the first wait.

    There are from 3 to 15 runs, as far as they fit in `budget` seconds. With `is_queued`,
    the device is kept busy while the host enqueues them, so the host's time does not count.
    """
    event = partial(torch.cuda.Event, enable_timing=True)

    def run(times: int) -> list[float]:
        events = [event() for _ in range(2 * times)]
        pairs = list(zip(events[::2], events[1::2], strict=True))
        if is_queued:
            torch.cuda._sleep(times * 2_000_000)
        for start, end in pairs:
            start.record()
            call()
            end.record()
        torch.cuda.synchronize()
        return [start.elapsed_time(end) / 1e3 for start, end in pairs]

    # The first run may choose or compile a kernel.
    warm_up = max(run(2)[1], 1e-6)
    return statistics.median(run(min(max(int(budget / warm_up), 3), 15) | 1))


def seconds_per_item(function: Callable[..., object], batches: list[Tensor]) -> float:
    """The function's time for an item of the longest batch. Any other has one item."""
    most = max(map(len, batches))
    count = min(most, 4)
    while True:
        call = partial(function, *(tensor[:count] for tensor in batches))
        seconds = median_seconds(call, budget=LONG_ENOUGH)
        if count == most or seconds > LONG_ENOUGH:
            return seconds / count
        count = min(most, count * max(int(2 * LONG_ENOUGH / seconds), 2))


def polar(a: Tensor) -> tuple[Tensor, Tensor]:
    u, values, vh = torch.linalg.svd(a)
    return u @ vh, vh.mH * values[:, None] @ vh


SOLVERS: dict[str, Callable[[Tensor], object]] = {
    "geev": torch.linalg.eig,
    "expm": torch.linalg.matrix_exp,
    "pinv": torch.linalg.pinv,
    "polar": polar,
}


def solver_seconds(row: Row) -> float:
    shape = row["count"], row["m"], row["n"]
    a = torch.empty(shape, dtype=TYPES[row["type"]], device="cuda").uniform_(-1, 1)
    return len(a) * seconds_per_item(SOLVERS[row["routine"]], [a])


def timings(cell: Cell) -> Iterator[tuple[str, float]]:
    """The name and the seconds of each of PyTorch's implementations of the cell."""
    if cell.routine == "sparse_matmul":
        weight = cell.out.new_empty(cell.out.shape[1], cell["x"].shape[1]).uniform_(
            -1, 1
        )
        yield "dense", median_seconds(partial(functional.linear, cell["x"], weight))
    elif cell.routine.removesuffix("_backward") not in FORWARD:
        return
    elif "q" in cell.inputs:
        for name, back_end in BACK_ENDS.items():
            try:
                with warnings.catch_warnings(action="ignore"), sdpa_kernel(back_end):
                    seconds = median_seconds(call_of(cell))
            except RuntimeError:  # It refuses the cell, or runs out of memory.
                continue
            yield name, seconds
    else:
        yield "eager", median_seconds(call_of(cell))


def variants(row: Row) -> dict[str, float]:
    try:
        return dict(timings(Cell(row, "cuda")))
    except RuntimeError as error:
        print(f"{row['routine']} {row['size']} {row['form']}: {error}", file=sys.stderr)
        return {}


def summary(row: Row) -> str:
    labels = (row[key] for key in ("routine", "type", "size", "form") if key in row)
    ours = row["seconds"]
    peers = (f", {time / ours:.2f}× {peer}" for peer, time in row["peers"].items())
    return f"{' '.join(labels)}: {ours * 1e6:.1f} µs{''.join(peers)}"


def add_to_files(
    description: str, peer: str, seconds_of: Callable[[Row], float | None]
) -> None:
    """Adds a peer's time, if it has one, to each row of the files on the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE.json")
    for file in parser.parse_args().files:
        add_to_file(file, peer, seconds_of)


def add_to_file(
    file: Path, peer: str, seconds_of: Callable[[Row], float | None]
) -> None:
    rows = json.loads(file.read_text() or "[]")
    for row in rows:
        if seconds := seconds_of(row):
            row["peers"][peer] = seconds
            print(summary(row), flush=True)
            lines = (json.dumps(row, ensure_ascii=False) for row in rows)
            file.write_text("[" + "\n,".join(lines) + "\n]\n")


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device")
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}", flush=True)

    # A cell recurs for each implementation and device, but is timed only once.
    timed: dict[str, dict[str, float]] = {}

    def fastest(row: Row) -> float | None:
        if row["routine"] in SOLVERS:
            row["pytorch_version"] = torch.__version__
            return solver_seconds(row)
        if "inputs" not in row:
            return None
        key = json.dumps([row[it] for it in ("routine", "form", "inputs", "outputs")])
        if key not in timed:
            timed[key] = variants(row)
        if not (times := timed[key]):
            return None
        name = min(times, key=times.__getitem__)
        row["pytorch_variants"], row["pytorch_variant"] = times, name
        row["pytorch_version"] = torch.__version__
        return times[name]

    add_to_files(__doc__, "pytorch", fastest)


if __name__ == "__main__":
    main()
