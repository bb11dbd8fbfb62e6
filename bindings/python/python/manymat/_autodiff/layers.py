"""Linear layers, activations, rotary position embeddings and embeddings as operations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Literal, get_args

from .. import fused, ops
from .._types import AnyArray
from ..fused import Value
from .derivative import ByPosition, WithBackward, cotangents_of, tangents_of
from .operation import Framework, Layout, Operation, Spec, XlaRoutine
from .products import Gemm
from .routine import Routine

# `src/xla/operators.rs` has them in the same order.
ActivationName = Literal["relu", "gelu", "gelu_tanh", "silu", "tanh", "sigmoid"]
Pairing = Literal["halves", "adjacent"]
_ACTIVATIONS: tuple[ActivationName, ...] = get_args(ActivationName)


@dataclass(frozen=True)
class Linear(Routine):
    """x·weightᵀ + bias, where the product's kernel adds the bias."""

    has_bias: bool

    @property
    def signature(self) -> str:
        return "mk, nk" + ", n" * self.has_bias + " -> mn"

    @property
    def unbroadcast(self) -> tuple[int, ...]:
        return (0,) if self.has_bias else ()

    def run(self, arrays: Sequence[AnyArray], check: bool) -> list[AnyArray]:
        x, weight, *bias = arrays
        return [ops.transpose_matmul(x, weight.mT, *(it[..., None, :] for it in bias))]

    def xla_routine(self, inputs: tuple[Spec, ...]) -> XlaRoutine:
        return XlaRoutine("linear", [], self.layout_for(inputs).results)


@tangents_of.register
def _linear_tangents(
    _: Linear,
    framework: Framework,
    primals: Sequence[AnyArray],
    given: ByPosition,
    wanted: tuple[int, ...],
) -> ByPosition:
    (x, weight), terms = primals[:2], []
    if of_factors := {
        nth: it.mT if nth else it for nth, it in given.items() if nth < 2
    }:
        terms.append(
            tangents_of(Gemm(1.0), framework, (x, weight.mT), of_factors, wanted)[0]
        )
    if 2 in given:
        batch = framework.xp.broadcast_shapes(x.shape[:-2], weight.shape[:-2])
        terms.append(
            framework.xp.broadcast_to(
                given[2][..., None, :], (*batch, x.shape[-2], weight.shape[-2])
            )
        )
    return {0: reduce(add, terms)}


@cotangents_of.register
def _linear_cotangents(
    _: Linear,
    framework: Framework,
    primals: Sequence[AnyArray],
    given: ByPosition,
    wanted: tuple[int, ...],
) -> ByPosition:
    x, weight, dy = *primals[:2], given[0]

    def gradient(nth: int) -> AnyArray:
        shape = tuple(primals[nth].shape)
        if nth == 2:
            return framework.sum_to(dy, (*shape[:-1], 1, shape[-1])).reshape(shape)
        # The weight's gradient is that of the transposed product, which gives it the weight's layout.
        factors, seed = ((weight, x.mT), dy.mT) if nth else ((x, weight.mT), dy)
        return cotangents_of(Gemm(1.0), framework, factors, {0: seed}, (0,))[0]

    return {nth: gradient(nth) for nth in wanted}


@dataclass(frozen=True)
class Activation(Routine, WithBackward):
    name: ActivationName
    signature = " -> "
    gradients, is_elementwise, unbroadcast = 1, True, (0,)

    def formula(self, x: Value) -> list[Value]:
        def sigmoid(u: Value) -> Value:
            return (1 + fused.tanh(u / 2)) / 2

        if self.name == "gelu":
            raise NotImplementedError("the exact gelu has only first derivatives")
        if self.name == "gelu_tanh":
            return [x * sigmoid(math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x))]
        if self.name == "relu":
            return [fused.where(x > 0, x, 0)]
        return [
            {"silu": x * sigmoid(x), "tanh": fused.tanh(x), "sigmoid": sigmoid(x)}[
                self.name
            ]
        ]

    @property
    def _post(self) -> list[ops.post.Step]:
        return [
            ops.post.swish() if self.name == "silu" else getattr(ops.post, self.name)
        ]

    def run(self, arrays: Sequence[AnyArray], check: bool) -> list[AnyArray]:
        return [ops.eltwise(arrays[0], post=self._post)]

    def run_backward(self, count: int, x: AnyArray, dy: AnyArray) -> list[AnyArray]:
        return [ops.eltwise_backward(x, dy, post=self._post)]

    def xla_routine(self, inputs: tuple[Spec, ...]) -> XlaRoutine:
        return XlaRoutine(
            "activation", [_ACTIVATIONS.index(self.name)], self.items(inputs)
        )

    def xla_backward(self, count: int, inputs: tuple[Spec, ...]) -> XlaRoutine:
        return self.xla_routine(inputs[:1])._replace(name="activation_backward")


def linear(
    framework: Framework,
    x: AnyArray,
    parameters: Sequence[AnyArray],
    activation: ActivationName | None,
) -> AnyArray:
    """`parameters` are the weight and, if there is one, the bias."""
    if activation is not None and activation not in _ACTIVATIONS:
        raise ValueError(
            f"`activation` is {activation!r}, but must be one of {_ACTIVATIONS}"
        )
    shapes = [tuple(it.shape) for it in (x, *parameters)]
    if (
        not x.ndim
        or shapes[1][1:] != shapes[0][-1:]
        or shapes[2:] not in ([], [shapes[1][:1]])
    ):
        raise ValueError(
            f"the shapes are {shapes}, but must be [..., K], [N, K] and [N]"
        )
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    # An operation on an empty array gives zeros, which would lose the bias.
    fused_in = parameters if x.shape[-1] else parameters[:1]
    (y,) = framework.apply(Linear(len(fused_in) > 1), rows, *fused_in)
    y = reduce(add, parameters[len(fused_in) :], y)
    if activation is not None:
        (y,) = framework.apply(Activation(activation), y)
    return y.reshape(*x.shape[:-1], y.shape[-1])


@dataclass(frozen=True)
class Indexed(Operation):
    """A function that is linear in its first input, and whose second input has integers."""

    def transposed(self, x: Spec) -> "Indexed":
        raise NotImplementedError


@tangents_of.register
def _indexed_tangents(
    operation: Indexed,
    framework: Framework,
    primals: Sequence[AnyArray],
    given: ByPosition,
    wanted: tuple[int, ...],
) -> ByPosition:
    return {0: framework.apply(operation, given[0], primals[1])[0]}


@cotangents_of.register
def _indexed_cotangents(
    operation: Indexed,
    framework: Framework,
    primals: Sequence[AnyArray],
    given: ByPosition,
    wanted: tuple[int, ...],
) -> ByPosition:
    x, seed, indices = framework.spec(primals[0]), given[0], primals[1]
    if isinstance(operation, Gather) and len(x.shape) == 2:
        # One scatter sums over the batch, without a table for each item.
        indices = indices.reshape(math.prod(indices.shape))
        seed = seed.reshape(indices.shape[0], x.shape[1])
    return {
        0: framework.sum_to(
            framework.apply(operation.transposed(x), seed, indices)[0], x.shape
        )
    }


@dataclass(frozen=True)
class Rope(Routine, Indexed):
    pairing: Pairing
    theta: float
    is_inverse: bool = False
    signature, unbroadcast = "sd, s -> sd", (0,)

    def transposed(self, x: Spec) -> Indexed:
        return replace(self, is_inverse=not self.is_inverse)

    def run(self, arrays: Sequence[AnyArray], check: bool) -> list[AnyArray]:
        x, positions = arrays
        return [
            ops.rope(
                x,
                self.pairing,
                self.theta,
                positions=positions,
                inverse=self.is_inverse,
            )
        ]

    def xla_routine(self, inputs: tuple[Spec, ...]) -> XlaRoutine:
        options = [self.pairing == "adjacent", self.theta, self.is_inverse]
        return XlaRoutine("rope", options, self.items(inputs)[:1])


def rope(
    framework: Framework,
    x: AnyArray,
    pairing: Pairing,
    theta: float,
    positions: AnyArray,
) -> AnyArray:
    if pairing not in get_args(Pairing) or not 1 <= theta < math.inf:
        raise ValueError(
            f"the pairing is {pairing!r} and θ is {theta}, but they must be one of {get_args(Pairing)} and at least one"
        )
    shape = tuple(x.shape)
    if (
        x.ndim < 2
        or shape[-1] % 2
        or tuple(framework.xp.broadcast_shapes(positions.shape, shape[:-1]))
        != shape[:-1]
    ):
        raise ValueError(
            f"x has shape {shape} and the positions {tuple(positions.shape)}, but x must end in [positions, an even size]"
        )
    positions = framework.xp.broadcast_to(positions, (*positions.shape[:-1], shape[-2]))
    return framework.apply(Rope(pairing, float(theta)), x, positions)[0]


def _with_one_batch(x: AnyArray, indices: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Broadcasts the batch axes of two of PyTorch's tensors."""
    depth = max(x.ndim - 2, indices.ndim - 1)
    own = [
        (1,) * (depth + rank - it.ndim) + tuple(it.shape[:-rank])
        for it, rank in ((x, 2), (indices, 1))
    ]
    batch = [b if a == 1 else a for a, b in zip(*own, strict=True)]
    return x.expand(*batch, -1, -1), indices.expand(*batch, -1)


@dataclass(frozen=True)
class Gather(Routine, Indexed):
    checks: bool
    signature = "rw, n -> nw"

    def transposed(self, x: Spec) -> Indexed:
        return ScatterAdd(int(x.shape[-2]))

    def run(self, arrays: Sequence[AnyArray], check: bool) -> list[AnyArray]:
        table, indices = _with_one_batch(*arrays)
        return [
            ops.gather(table, -2, indices, batch_axes=table.ndim - 2, check=self.checks)
        ]

    def xla_routine(self, inputs: tuple[Spec, ...]) -> XlaRoutine:
        return XlaRoutine("gather", [], self.layout_for(inputs).results)


@dataclass(frozen=True)
class ScatterAdd(Indexed):
    rows: int
    ranks = 2, 1

    def layout(self, items: Sequence[Spec]) -> Layout:
        return Layout([Spec((self.rows, items[0].shape[1]), items[0].dtype)], (0,))

    def transposed(self, x: Spec) -> Indexed:
        return Gather(checks=False)

    def run(self, arrays: Sequence[AnyArray], check: bool) -> list[AnyArray]:
        x, indices = _with_one_batch(*arrays)
        return [
            ops.scatter_add(
                x, -2, indices, self.rows, batch_axes=x.ndim - 2, check=False
            )
        ]

    def xla_routine(self, inputs: tuple[Spec, ...]) -> XlaRoutine:
        return XlaRoutine("scatter_add", [self.rows], self.layout_for(inputs).results)


def embedding(
    framework: Framework, indices: AnyArray, table: AnyArray, checks: bool
) -> AnyArray:
    if table.ndim != 2:
        raise ValueError(
            f"the weight has shape {tuple(table.shape)}, but must be a matrix"
        )
    (rows,) = framework.apply(
        Gather(checks), table, indices.reshape(math.prod(indices.shape))
    )
    return rows.reshape(*indices.shape, table.shape[1])
