"""Attention as an operation, and the function that applies it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import index
from typing import Any, Literal, NamedTuple

from .. import fused, ops
from .._types import AnyArray
from ..fused import Value
from .derivative import WithBackward
from .operation import Framework, Operation, Shape, Spec, XlaRoutine
from .operators import softmax_formula
from .routine import Routine

Corner = Literal["top_left", "bottom_right"]


@dataclass(frozen=True)
class Attention(Routine, WithBackward):
    """K and V have the batch axes of Q, except that their last one may have length one.

    The optional inputs that follow them are the mask, a seed for each item of K, and the
    offsets of the queries and of the keys.
    """

    scale: float
    causal: Corner | None
    window: tuple[int, int] | None
    soft_cap: float | None
    dropout: float
    has_mask: bool
    has_offsets: bool
    checks_offsets: bool
    has_log_sum_exp: bool = False
    gradients, saved = 4, (0, 1)

    @property
    def signature(self) -> str:
        optional = (
            ", ab" * self.has_mask
            + ", " * bool(self.dropout)
            + ", o, o" * self.has_offsets
        )
        return f"le, se, sv{optional} -> lv" + ", l:wide" * self.has_log_sum_exp

    @property
    def unbroadcast(self) -> tuple[int, ...]:
        return (0, 1, 2, 3 + self.has_mask) if self.dropout else (0, 1, 2)

    def with_saved(self) -> Operation:
        return replace(self, has_log_sum_exp=True)

    def formula(self, q: Value, k: Value, v: Value, *rest: Value) -> list[Value]:
        if self.dropout or self.has_offsets:
            raise NotImplementedError(
                "attention with dropout or offsets has only first derivatives in reverse mode"
            )
        scores = self.scale * (q @ k.mT)
        if self.soft_cap is not None:
            scores = self.soft_cap * fused.tanh(scores / self.soft_cap)
        for mask in rest[: self.has_mask]:
            is_boolean = mask._kind == "boolean"
            scores = (
                fused.where(mask, scores, -math.inf) if is_boolean else scores + mask
            )
        if self.causal or self.window:
            diagonal, longest = (
                len(k) - len(q) if self.causal == "bottom_right" else 0,
                len(q) + len(k),
            )
            before, after = (min(it, longest) for it in self.window or (longest, 0))
            band = fused.triu(fused.ones(scores.shape), diagonal - before)
            band = fused.tril(band, diagonal + (0 if self.causal else after))
            scores = fused.where(band != 0, scores, -math.inf)
        # Only derivatives evaluate the formula, and those take the log-sum-exp as a constant.
        return [softmax_formula(scores, -1) @ v, fused.zeros(len(q))][
            : 1 + self.has_log_sum_exp
        ]

    def _options(self, arrays: Sequence[AnyArray]) -> dict[str, Any]:
        rest = iter(arrays[3:])
        return {
            "mask": next(rest) if self.has_mask else None,
            "dropout": (self.dropout, next(rest)) if self.dropout else None,
            "offsets": (next(rest), next(rest)) if self.has_offsets else None,
            "scale": self.scale,
            "causal": self.causal,
            "window": self.window,
            "soft_cap": self.soft_cap,
        }

    def run(self, arrays: Sequence[AnyArray], check: bool) -> list[AnyArray]:
        found = ops.mha_dense(
            *arrays[:3],
            log_sum_exp=self.has_log_sum_exp,
            check=self.checks_offsets,
            **self._options(arrays),
        )
        return list(found) if self.has_log_sum_exp else [found]

    def run_backward(self, count: int, *arrays: AnyArray) -> list[AnyArray]:
        q, k, v, *_, out, log_sum_exp, d_out = arrays
        saved, options = (out, log_sum_exp), self._options(arrays)
        return ops.mha_dense_backward(
            q, k, v, d_out, saved=saved, mask_gradient=count > 3, **options
        )

    @property
    def _xla_options(self) -> list[float]:
        corner = self.causal and self.causal == "bottom_right"
        given = corner, *(self.window or (None, None)), self.soft_cap
        optional = (math.nan if it is None else it for it in given)
        return [self.scale, *optional, self.dropout, self.has_mask]

    def xla_routine(self, inputs: tuple[Spec, ...]) -> XlaRoutine:
        return XlaRoutine(
            "attention", self._xla_options, self.layout_for(inputs).results
        )

    def xla_backward(self, count: int, inputs: tuple[Spec, ...]) -> XlaRoutine:
        own, count = inputs[: len(self.ranks)], max(count, 3)
        items, batches = self.items(own)[:count], self.batches(own)[:count]
        return XlaRoutine(
            "attention_backward", self._xla_options, items, batches=batches
        )


class Options(NamedTuple):
    """The arguments of attention besides Q, K and V."""

    mask: AnyArray | None
    causal: Corner | None
    scale: float | None
    window: Sequence[int] | None
    soft_cap: float | None
    offsets: Sequence[AnyArray] | None
    checks_offsets: bool
    dropout: float
    draw_seeds: Callable[[Shape], AnyArray]

    def operation(self, size: int) -> Attention:
        """XLA would report a bad option only when the call runs, so they are checked here."""
        window = None if self.window is None else tuple(map(index, self.window))
        if window is not None and (len(window) != 2 or min(window) < 0):
            raise ValueError(f"`window` is {window}, but must be two numbers of keys")
        if self.soft_cap is not None and not 0 < self.soft_cap < math.inf:
            raise ValueError(
                f"`soft_cap` is {self.soft_cap}, but must be positive and finite"
            )
        if not 0 <= self.dropout <= 1:
            raise ValueError(f"`dropout_p` is {self.dropout}, but must be from 0 to 1")
        if self.offsets is not None and len(self.offsets) != 2:
            raise ValueError(
                "`offsets` must be two arrays: those of the queries and of the keys"
            )
        return Attention(
            1 / math.sqrt(max(size, 1)) if self.scale is None else float(self.scale),
            self.causal,
            None if window is None else (window[0], window[1]),
            None if self.soft_cap is None else float(self.soft_cap),
            float(self.dropout),
            self.mask is not None,
            self.offsets is not None,
            self.checks_offsets,
        )


def attention(
    framework: Framework, qkv: Sequence[AnyArray], options: Options
) -> AnyArray:
    """Attention on arrays of `[..., heads, positions, size]`, whose batch axes broadcast."""
    if min(it.ndim for it in qkv) < 2:
        raise ValueError("Q, K and V need at least two axes each")
    xp, (q, k, v), mask = framework.xp, qkv, options.mask
    operation = options.operation(int(q.shape[-1]))

    def broadcast(a: Shape, b: Shape) -> Shape:
        # PyTorch's function takes longer than a launch.
        return tuple(a if a == b else xp.broadcast_shapes(a, b))

    shared = broadcast(k.shape[:-2], v.shape[:-2]) or (1,)
    heads = q.shape[-3] if q.ndim > 2 and q.shape[-3] != 1 else shared[-1]
    if heads % max(shared[-1], 1):
        raise ValueError(
            f"Q has {heads} heads, which {shared[-1]} key heads cannot share"
        )
    outer = broadcast(q.shape[:-3], shared[:-1])
    group = heads // max(shared[-1], 1)

    def grouped(x: AnyArray, batch: Shape, own_heads: int) -> AnyArray:
        """The array with an axis for the key heads, and one for the query heads of each."""
        item = tuple(x.shape[-2:])
        if tuple(x.shape) != (shape := (*batch, own_heads, *item)):
            x = xp.broadcast_to(x, shape)
        split = shared[-1], group if own_heads == heads else 1
        return x.reshape(*batch, *split, *item) if group > 1 else x

    arrays = [
        grouped(q, outer, heads),
        *(grouped(it, outer, shared[-1]) for it in (k, v)),
    ]
    if mask is not None:
        # The mask is not broadcast here, so that neither it nor its gradient grows.
        scores = *outer, heads, q.shape[-2], k.shape[-2]
        pairs = zip(mask.shape[::-1], scores[::-1], strict=False)
        if mask.ndim > len(scores) or any(a not in (1, b) for a, b in pairs):
            raise ValueError(
                f"the mask has shape {tuple(mask.shape)}, but must broadcast to {scores}"
            )
        mask = mask.reshape((1,) * (2 - mask.ndim) + tuple(mask.shape))
        if group > 1 and mask.ndim > 2:
            has_heads = mask.shape[-3] != 1
            mask = (
                grouped(mask, mask.shape[:-3], heads)
                if has_heads
                else mask[..., None, :, :]
            )
        arrays.append(mask)
    if operation.dropout:
        arrays.append(options.draw_seeds(tuple(arrays[1].shape[:-2])))
    (out,) = framework.apply(operation, *arrays, *(options.offsets or ()))
    shape = (*outer, heads) if max(it.ndim for it in qkv) > 2 else ()
    return out if out.ndim == len(shape) + 2 else out.reshape(*shape, *out.shape[-2:])
