#!/usr/bin/env python3
"""Times the operators of `manymat.torch` in bf16 beside PyTorch's, on a CUDA device.

It prints a JSON row on each line. A time is that of the forward and the backward pass
together, unless the part is `masked`. Each result is first compared with PyTorch's.
"""

import argparse
import json
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import manymat.torch
import torch
from pytorch import BACK_ENDS, Row, median_seconds
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import sdpa_kernel

Function = Callable[..., Tensor]

# Two results in bf16 differ by a few of its rounding errors, which are 2⁻⁸.
TOLERANCE = 0.01
OURS: Function = manymat.torch.scaled_dot_product_attention
THEIRS: Function = functional.scaled_dot_product_attention


def random(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.bfloat16, device="cuda")


class Step:
    """A forward pass, and a backward pass if there is a `seed` for it."""

    is_queued = False

    def __init__(self, inputs: list[Tensor], seed: Tensor | None) -> None:
        self.inputs = [it.requires_grad_(seed is not None) for it in inputs]
        self.seed = seed

    def __call__(self, function: Function) -> list[Tensor]:
        result = function(*self.inputs)
        if self.seed is None:
            return [result]
        return [result.detach(), *torch.autograd.grad(result, self.inputs, self.seed)]

    def check(self, own: Function, theirs: Function) -> None:
        for found, wanted in zip(self(own), self(theirs), strict=True):
            error = (found.float() - wanted).norm() / wanted.float().norm()
            if not error <= TOLERANCE:
                raise ArithmeticError(f"a result differs from PyTorch's by {error:.2g}")

    def seconds(self, function: Function) -> float:
        return median_seconds(partial(self, function), 0.05, self.is_queued)

    def peak_mebibytes(self, function: Function) -> int:
        """The memory besides the inputs. Our workspaces come from PyTorch's allocator too."""
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        self(function)
        return int(torch.cuda.max_memory_allocated() - before) >> 20


def row_of(
    routine: str, form: str, shape: tuple[int, ...], seconds: float, **peers: float
) -> Row:
    labels = {"routine": routine, "type": "bf16", "form": form}
    labels |= {
        "device": torch.cuda.get_device_name(),
        "size": "x".join(map(str, shape)),
    }
    return labels | {
        "seconds": seconds,
        "peers": peers,
        "pytorch_version": torch.__version__,
    }


def attention_row(form: str, step: Step, own: Function, theirs: Function) -> Row:
    """The peer is PyTorch's fastest fused back end."""
    step.check(own, theirs)
    variants = {}
    for name in "flash", "cudnn", "efficient":
        try:
            with warnings.catch_warnings(action="ignore"), sdpa_kernel(BACK_ENDS[name]):
                variants[name] = step.seconds(theirs)
        except RuntimeError:  # It refuses the cell.
            continue
    shape, best = tuple(step.inputs[0].shape), min(variants.values())
    return row_of("attention", form, shape, step.seconds(own), pytorch=best) | {
        "pytorch_variants": variants
    }


def attention_rows(shapes: list[tuple[int, int, int, int]]) -> Iterator[Row]:
    for shape in shapes:
        step = Step([random(*shape) for _ in "qkv"], random(*shape))
        for form in "plain", "causal":
            pair = (partial(it, is_causal=form == "causal") for it in (OURS, THEIRS))
            yield attention_row(form, step, *pair)


def short() -> Iterator[Row]:
    sizes = (8, 32), (16, 64), (32, 32), (49, 32), (64, 64)
    return attention_rows(
        [((1 << 23) // (length * size), 8, length, size) for length, size in sizes]
    )


def long() -> Iterator[Row]:
    sizes = [(length, size) for size in (64, 128) for length in (128, 512, 2048, 8192)]
    return attention_rows(
        [(32_768 // length, 2048 // size, length, size) for length, size in sizes]
    )


def memory() -> Iterator[Row]:
    for shape in (4, 16, 4096, 64), (1, 32, 32_768, 128):
        step = Step([random(*shape) for _ in "qkv"], random(*shape))
        own, theirs = (partial(it, is_causal=True) for it in (OURS, THEIRS))
        form = f"{step.peak_mebibytes(own)} MiB, against {step.peak_mebibytes(theirs)}"
        step.check(own, theirs)
        yield row_of(
            "attention", form, shape, step.seconds(own), pytorch=step.seconds(theirs)
        )


def masked() -> Iterator[Row]:
    for batch, heads, length, size in (
        (32, 12, 512, 64),
        (8, 16, 2048, 64),
        (8, 16, 2048, 128),
    ):
        step = Step([random(batch, heads, length, size) for _ in "qkv"], None)
        positions = torch.arange(length, device="cuda")
        lengths = torch.linspace(length // 2, length, batch, device="cuda")
        distances = positions[:, None] - positions
        masks = {
            "padding": positions < lengths[:, None, None, None],
            "window as a mask": (distances >= 0) & (distances <= length // 4),
            "bias": random(1, heads, length, length),
        }
        for form, mask in masks.items():
            yield attention_row(
                form, step, *(partial(it, attn_mask=mask) for it in (OURS, THEIRS))
            )
        own = partial(OURS, window=(length // 4, 0))
        yield attention_row(
            "window", step, own, partial(THEIRS, attn_mask=masks["window as a mask"])
        )


def compared(
    name: str,
    form: str,
    step: Step,
    own: Function,
    theirs: Function,
    shape: tuple[int, ...],
) -> Row:
    step.check(own, theirs)
    return row_of(name, form, shape, step.seconds(own), pytorch=step.seconds(theirs))


def normalized(norm: Any, x: Tensor, *parameters: Tensor) -> Any:
    return norm(x, x.shape[-1:], *parameters, eps=1e-5)


def norms() -> Iterator[Row]:
    shapes = [
        (16_384, 1024),
        *(((1 << 28) // it, it) for it in (768, 1024, 4096, 5120, 8192, 16_384)),
    ]
    for name, parameters in ("layer_norm", 2), ("rms_norm", 1):
        own, theirs = (
            partial(normalized, getattr(it, name)) for it in (manymat.torch, functional)
        )
        for shape in shapes:
            inputs = [random(*shape), *(random(shape[1]) for _ in range(parameters))]
            yield compared(
                name, "plain", Step(inputs, random(*shape)), own, theirs, shape
            )


def linear() -> Iterator[Row]:
    for batch, tokens, n, k in (
        (64, 128, 4096, 1024),
        (32, 512, 3072, 768),
        (8, 2048, 4096, 4096),
    ):
        inputs, shape = (
            [random(batch, tokens, k), random(n, k) / k**0.5, random(n)],
            (batch, tokens, n, k),
        )
        step = Step(inputs, random(batch, tokens, n))
        yield compared(
            "linear", "bias", step, manymat.torch.linear, functional.linear, shape
        )
        own = partial(manymat.torch.linear, activation="gelu")
        yield compared(
            "linear",
            "bias and gelu",
            step,
            own,
            lambda *it: functional.gelu(functional.linear(*it)),
            shape,
        )


PARTS = {it.__name__: it for it in (short, long, memory, masked, norms, linear)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument(
        "--queued", action="store_true", help="leave out the time of the host"
    )
    arguments = parser.parse_args()
    Step.is_queued = arguments.queued
    for part in arguments.parts:
        for row in PARTS[part]():
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
