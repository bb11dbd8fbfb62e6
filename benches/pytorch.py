#!/usr/bin/env python3
"""Times PyTorch on the operators and kalman in `manymat bench --json` files.

Each row gains `pytorch_variants`, the seconds of each way that was tried. The fastest
is named in `pytorch_variant`, and its time joins the `peers` as `pytorch`. The files
are rewritten in place.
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
    # Its rms_norm has no bias. Leaving that out is kinder than a second kernel.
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
    """It neither looks for missing measurements nor waits for a status."""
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


def median_seconds(call: Call) -> float:
    """As `manymat bench` times: all runs are enqueued before any is waited for."""
    event = partial(torch.cuda.Event, enable_timing=True)

    def run(times: int) -> list[float]:
        events = [event() for _ in range(2 * times)]
        pairs = list(zip(events[::2], events[1::2], strict=True))
        for start, end in pairs:
            start.record()
            call()
            end.record()
        torch.cuda.synchronize()
        return [start.elapsed_time(end) / 1e3 for start, end in pairs]

    # The first run may choose or compile a kernel.
    warm_up = max(run(2)[1], 1e-6)
    return statistics.median(run(min(max(int(0.3 / warm_up), 3), 15) | 1))


def timings(cell: Cell) -> Iterator[tuple[str, float]]:
    """The name and the seconds of each way in which PyTorch runs the cell."""
    if cell.routine == "sparse_matmul":
        weight = cell.out.new_empty(cell.out.shape[1], cell["x"].shape[1]).uniform_(
            -1, 1
        )
        yield "dense", median_seconds(partial(functional.linear, cell["x"], weight))
    elif "q" in cell.inputs:
        for name, back_end in BACK_ENDS.items():
            try:
                with warnings.catch_warnings(action="ignore"), sdpa_kernel(back_end):
                    seconds = median_seconds(call_of(cell))
            except RuntimeError:  # It refuses the cell, or runs out of memory.
                continue
            yield name, seconds
    elif cell.routine.removesuffix("_backward") in FORWARD:
        yield "eager", median_seconds(call_of(cell))


def variants(row: Row) -> dict[str, float]:
    try:
        return dict(timings(Cell(row, "cuda")))
    except RuntimeError as error:
        print(f"{row['routine']} {row['size']} {row['form']}: {error}", file=sys.stderr)
        return {}


def print_table(rows: list[Row]) -> None:
    labels = ["routine", "type", "size", "form", "path"]
    figures = ["time", "roofline", "pytorch", "roofline", "speed-up"]
    fused = [
        name
        for name in ("flash", "cudnn")
        if any(name in row["pytorch_variants"] for row in rows)
    ]
    figures += [f"over {name}" for name in fused]
    lines = [["device", *labels, "variant", *figures]]
    for row in rows:
        ours, theirs = row["seconds"], row["peers"]["pytorch"]
        line = [row["device"].split()[0], *(row[label] for label in labels)]
        line.append(row["pytorch_variant"])
        for seconds in ours, theirs:
            line += [
                f"{seconds * 1e3:.3f} ms",
                f"{row['roofline_seconds'] / seconds:.1%}",
            ]
        peers = [theirs, *map(row["pytorch_variants"].get, fused)]
        lines.append(line + [f"{peer / ours:.2f}×" if peer else "-" for peer in peers])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    left = len(widths) - len(figures)
    for line in lines:
        cells = enumerate(zip(line, widths, strict=True))
        print("  ".join(c.ljust(w) if i < left else c.rjust(w) for i, (c, w) in cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE.json")
    files = parser.parse_args().files
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device")
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False

    # A cell recurs for each implementation and device, and is timed once.
    timed: dict[str, dict[str, float]] = {}
    compared = []
    for file in files:
        rows = json.loads(file.read_text() or "[]")
        for row in (row for row in rows if "inputs" in row):
            key = json.dumps(
                [row[part] for part in ("routine", "form", "inputs", "outputs")]
            )
            if key not in timed:
                timed[key] = variants(row)
            if times := timed[key]:
                fastest = min(times, key=times.__getitem__)
                row["pytorch_variants"], row["pytorch_variant"] = times, fastest
                row["peers"]["pytorch"] = times[fastest]
                compared.append(row)
        file.write_text(json.dumps(rows, indent=2, ensure_ascii=False) + "\n")
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}\n")
    print_table(compared)


if __name__ == "__main__":
    main()
