"""Dense, quantised and block-sparse products."""

from collections.abc import Sequence
from typing import Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._libraries import to_numpy
from .._types import AnyArray
from ._run import Results, Step, run, run_all, step


class SparseWeights:
    """The nonzero blocks of an `[N, K]` matrix, on the default device or on `device`.

    A block is output channels × input channels, and must divide the matrix.
    """

    def __init__(
        self,
        dense: ArrayLike,
        block: Literal["4x1", "16x1", "1x16", "16x16"],
        *,
        device: str | None = None,
    ) -> None:
        values = np.require(to_numpy(dense), requirements=["C", "A"])
        self._native = _native.SparseWeights(values, block, device)
        self.shape: tuple[int, ...] = values.shape
        self.blocks: int = self._native.blocks


def transpose_matmul(
    a: AnyArray,
    b: AnyArray,
    bias: AnyArray = None,
    *,
    alpha: float = 1,
    c: AnyArray = None,
    beta: float = 1,
    scales: tuple[AnyArray, AnyArray] = (None, None),
    zero_points: tuple[int, int] | None = None,
    **results: Unpack[Results],
) -> AnyArray:
    """Returns α·A·B + bias + β·C. To permute an operand's axes, pass a view.

    A and B may be int8 or uint8. The two `scales` multiply the product, and broadcast to it.
    """
    arrays = {"x": a, "other": b, "bias": bias, "c": c}
    arrays |= {"a_scales": scales[0], "b_scales": scales[1]}
    options = {"alpha": alpha, "beta": beta, "zero_points": zero_points}
    return run(step("transpose_matmul", arrays, **options), **results)


def linear(
    x: AnyArray, weight: AnyArray, bias: AnyArray = None, **results: Unpack[Results]
) -> AnyArray:
    """Returns x·weightᵀ + bias, for a weight of `[N, K]`."""
    arrays = {"x": x, "weight": weight, "bias": bias}
    return run(step("linear", arrays, alpha=1, beta=0), **results)


def linear_backward(
    x: AnyArray,
    weight: AnyArray,
    dy: AnyArray,
    bias: AnyArray = None,
    *,
    post: Sequence[Step] = (),
    saved: AnyArray = None,
) -> list[AnyArray]:
    """Returns the gradients of x, the weight and the bias, given that of `linear`'s result.

    `saved` is that result before its post-ops, without which it is computed again.
    """
    arrays = {"x": x, "weight": weight, "dy": dy, "bias": bias, "saved": saved}
    return run_all(step("linear", arrays, alpha=1, beta=0), 3, post)


def dynamic_quant(x: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Returns each row as int8, and its scale, which is its largest magnitude divided by 127."""
    values, scales = run_all(step("dynamic_quant", {"x": x}), 2)
    return values, scales


def dynamic_quant_matmul(
    a: AnyArray,
    a_scales: AnyArray,
    b: AnyArray,
    b_scales: AnyArray,
    bias: AnyArray = None,
    **results: Unpack[Results],
) -> AnyArray:
    """Multiplies the results of `dynamic_quant` by an int8 `[K, N]` with a scale for each column."""
    return transpose_matmul(a, b, bias, scales=(a_scales, b_scales), **results)


def sparse_matmul(
    x: AnyArray,
    weights: SparseWeights,
    bias: AnyArray = None,
    *,
    scales: AnyArray = None,
    zero_point: int | None = None,
    **results: Unpack[Results],
) -> AnyArray:
    """Like `linear`, but skips the blocks that are zero."""
    arrays = {"x": x, "bias": bias, "scales": scales}
    first = step(
        "sparse_matmul", arrays, weights=weights._native, zero_point=zero_point
    )
    return run(first, **results)


def layernormalized_spmm(
    x: AnyArray,
    weights: SparseWeights,
    residual: AnyArray,
    weight: AnyArray = None,
    bias: AnyArray = None,
    eps: float = 1e-5,
    *,
    product_bias: AnyArray = None,
    **results: Unpack[Results],
) -> AnyArray:
    """Returns the `layer_norm` of `sparse_matmul(x, weights, product_bias) + residual`."""
    arrays = {"x": x, "added": residual, "product_bias": product_bias}
    arrays |= {"weight": weight, "bias": bias}
    first = step("layernormalized_spmm", arrays, weights=weights._native, eps=eps)
    return run(first, **results)
