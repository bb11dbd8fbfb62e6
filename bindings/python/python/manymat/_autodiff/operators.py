"""The softmax and the norms as operations, and the functions that apply them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from numpy.lib.array_utils import normalize_axis_index

from .. import fused, ops
from .._types import AnyArray
from ..fused import Value
from ..ops._run import run_all, step
from .derivative import WithBackward
from .operation import HALVES, Framework, Shape, Spec, XlaRoutine
from .routine import Routine


def softmax_formula(x: Value, axis: int, is_log: bool = False) -> Value:
    """Like the kernels, it gives zeros for a row that is all −∞."""
    top = fused.stop_gradient(x.max(axis, keepdims=True))
    shifted = x - fused.where(top == -math.inf, 0, top)
    total = fused.exp(shifted).sum(axis, keepdims=True)
    total = fused.where(total == 0, 1, total)
    return shifted - fused.log(total) if is_log else fused.exp(shifted) / total


@dataclass(frozen=True)
class Softmax(Routine, WithBackward):
    axis: int
    """This is −1 or −2."""
    is_log: bool
    gradients, saved, unbroadcast = 1, (0,), (0,)

    @property
    def signature(self) -> str:
        return "n -> n" if self.axis == -1 else "nk -> nk"

    def formula(self, x: Value, *_: Value) -> list[Value]:
        return [softmax_formula(x, self.axis, self.is_log)]

    def run(self, arrays: Sequence[AnyArray], check: bool) -> list[AnyArray]:
        return [(ops.log_softmax if self.is_log else ops.softmax)(arrays[0], self.axis)]

    def run_backward(
        self, count: int, _: AnyArray, y: AnyArray, dy: AnyArray
    ) -> list[AnyArray]:
        backward = ops.log_softmax_backward if self.is_log else ops.softmax_backward
        return [backward(y, dy, self.axis)]

    def xla_routine(self, inputs: tuple[Spec, ...]) -> XlaRoutine:
        return XlaRoutine("softmax", [self.axis, self.is_log], self.items(inputs))

    def xla_backward(self, count: int, inputs: tuple[Spec, ...]) -> XlaRoutine:
        return self.xla_routine(inputs[:1])._replace(name="softmax_backward")


def softmax(framework: Framework, x: AnyArray, axis: int, is_log: bool) -> AnyArray:
    shape = tuple(x.shape) or (1,)
    axis = normalize_axis_index(axis, len(shape))
    later = shape[axis + 1 :]
    items = x.reshape(shape[: axis + 1] + ((math.prod(later),) if later else ()))
    (y,) = framework.apply(Softmax(-2 if later else -1, is_log), items)
    return y.reshape(x.shape)


@dataclass(frozen=True)
class Norm(Routine, WithBackward):
    """A layer norm or an RMS norm. Under XLA it always has a weight and a bias."""

    is_rms: bool
    eps: float
    has_weight: bool
    has_bias: bool
    gradients, unbroadcast = 3, (0,)

    @property
    def signature(self) -> str:
        return "n" + ", n" * (self.has_weight + self.has_bias) + " -> n"

    def _parameters(self, given: Sequence[AnyArray]) -> tuple[AnyArray, AnyArray]:
        weight = given[0] if self.has_weight else None
        return weight, given[self.has_weight] if self.has_bias else None

    def formula(self, x: Value, *parameters: Value) -> list[Value]:
        weight, bias = self._parameters(parameters)
        centred = x if self.is_rms else x - x.mean()
        y = centred / fused.sqrt((centred * centred).mean() + self.eps)
        y = y if weight is None else y * weight
        return [y if bias is None else y + bias]

    def has_routine(self, shapes: Sequence[Shape]) -> bool:
        return all(len(shape) == 1 for shape in shapes[1 : len(self.ranks)])

    def run(self, arrays: Sequence[AnyArray], check: bool) -> list[AnyArray] | None:
        if not self.has_routine([it.shape for it in arrays]):
            return None
        norm = ops.rms_norm if self.is_rms else ops.layer_norm
        return [norm(arrays[0], *self._parameters(arrays[1:]), self.eps)]

    def run_backward(self, count: int, x: AnyArray, *rest: AnyArray) -> list[AnyArray]:
        arrays = {"x": x, "dy": rest[-1], "weight": self._parameters(rest)[0]}
        first = step(
            "rms_norm" if self.is_rms else "layer_norm", arrays, axis=-1, eps=self.eps
        )
        # The routine's second output is always the weight's gradient.
        if self.has_weight or count == 1:
            return run_all(first, count)
        return run_all(first, 3)[::2]

    def xla_routine(self, inputs: tuple[Spec, ...]) -> XlaRoutine | None:
        routine = XlaRoutine("norm", [self.eps, self.is_rms], self.items(inputs)[:1])
        return routine if self.has_routine([it.shape for it in inputs]) else None

    def xla_backward(self, count: int, inputs: tuple[Spec, ...]) -> XlaRoutine:
        x, batches = self.items(inputs[:3])[0], self.batches(inputs[:3])
        row = Spec(x.shape, "float32" if x.dtype in HALVES else x.dtype)
        options, results = [self.eps, self.is_rms], [x, row, row][:count]
        return XlaRoutine("norm_backward", options, results, batches=batches[:count])
