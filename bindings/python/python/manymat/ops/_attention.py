"""Attention, rotary position embeddings and the cache of keys and values."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack

import numpy as np

from .. import _native
from .._masks import resolve_mask
from .._types import AnyArray
from ._elementwise import add, iota
from ._products import SparseWeights
from ._run import Out, Results, Step, run, run_all, run_checked, run_flagged, step

_Pairing = Literal["halves", "adjacent"]


class _Masking(TypedDict, total=False):
    scale: float | None
    mask: AnyArray
    causal: Literal["top_left", "bottom_right"] | None
    key_counts: AnyArray
    window: tuple[int, int] | None
    soft_cap: float | None
    offsets: tuple[AnyArray, AnyArray] | None
    dropout: tuple[float, AnyArray] | None


class _Options(_Masking, Results, total=False):
    scales: tuple[AnyArray, AnyArray, AnyArray]
    merge_heads: bool
    log_sum_exp: bool
    check: bool


def scaled_dot_product_attention(
    q: AnyArray,
    k: AnyArray,
    v: AnyArray,
    attn_mask: AnyArray | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
) -> AnyArray:
    """Returns softmax(scale·Q·Kᵀ + mask)·V, for arrays of `[..., heads, positions, size]`.

    A floating-point mask is added to the scores, and a bool mask excludes the keys
    where it is false. The mask may also be PyTorch's `causal_upper_left` or
    `causal_lower_right`. With `is_causal`, query i attends to the keys j ≤ i. A query
    whose keys are all excluded gives zeros.

    The default scale is 1/√size. Batch axes broadcast. K and V may have fewer heads
    than Q, for grouped-query attention.
    """
    return _native.attention(
        (q, k, v, *resolve_mask(q, k, attn_mask, is_causal), scale)
    )


def _pair(name: str, given: Sequence[Any] | None, parts: str) -> Sequence[Any]:
    if given is None:
        return None, None
    if not isinstance(given, (tuple, list)) or len(given) != 2:
        raise TypeError(f"`{name}` must be a pair: {parts}")
    return given


def _attention(
    name: str,
    arrays: dict[str, AnyArray],
    options: dict[str, Any],
    /,
    *,
    scale: float | None = None,
    mask: AnyArray = None,
    causal: str | None = None,
    key_counts: AnyArray = None,
    window: Sequence[int] | None = None,
    soft_cap: float | None = None,
    offsets: Sequence[AnyArray] | None = None,
    dropout: Sequence[Any] | None = None,
    scales: Sequence[AnyArray] = (None,) * 3,
    merge_heads: bool = False,
    **results: Any,
) -> tuple[Step, dict[str, Any]]:
    """The operator, and the keywords that are about its results."""
    arrays |= {"mask": mask, "key_counts": key_counts}
    arrays |= zip(("q_scales", "k_scales", "v_scales"), scales, strict=True)
    options |= {"scale": scale, "causal": causal, "merge_heads": merge_heads}
    arrays["query_offsets"], arrays["key_offsets"] = _pair(
        "offsets", offsets, "the queries' and the keys'"
    )
    options["probability"], arrays["seeds"] = _pair(
        "dropout", dropout, "a probability and an array of seeds"
    )
    return step(name, arrays, window=window, soft_cap=soft_cap, **options), results


def _attend(
    first: Step, *, log_sum_exp: bool = False, check: bool = True, **results: Any
) -> AnyArray:
    count = 1 + log_sum_exp
    if check and dict(first.arrays)["key_offsets"] is not None:
        fault = ValueError("an offset is negative, decreases or is past the end")
        found = run_checked(first, count, 2, fault, **results)
    else:
        found = run_all(first, count, **results)
    return tuple(found) if log_sum_exp else found[0]


def mha_dense(
    q: AnyArray, k: AnyArray, v: AnyArray, **options: Unpack[_Options]
) -> AnyArray:
    """Returns softmax(scale·Q·Kᵀ + mask)·V, for arrays of `[..., heads, positions, size]`.

    `causal` is "top_left" or "bottom_right", and `mask` is as for `softmax`.
    `key_counts` has the number of valid keys for each batch item. `scales` dequantise Q, K
    and V. With `merge_heads`, the result is `[..., positions, heads·size]`. With
    `log_sum_exp`, it also returns the log-sum-exp of each query's scores, for the backward pass.

    `window` is the number of keys that a query sees before and after its own position.
    `soft_cap` replaces each scaled product s with cap·tanh(s / cap). `dropout` is a
    probability, and an integer array of `[..., key heads]` with a seed for each head.

    `offsets` is a pair of integer arrays, for the queries and for the keys. Each has the start
    of every packed sequence, and then the end of the last. The call waits, and raises
    `ValueError` if they are invalid. With `check=False` it does not, and gives zeros instead.
    """
    first, results = _attention("mha_dense", {"q": q, "k": k, "v": v}, {}, **options)
    return _attend(first, **results)


def transpose_mha(
    q: AnyArray, k: AnyArray, v: AnyArray, **options: Unpack[_Options]
) -> AnyArray:
    """Like `mha_dense`, for arrays of `[..., heads, size, positions]`."""
    first, results = _attention(
        "transpose_mha", {"q": q, "k": k, "v": v}, {}, **options
    )
    return _attend(first, **results)


def mha_dense_backward(
    q: AnyArray,
    k: AnyArray,
    v: AnyArray,
    d_out: AnyArray,
    *,
    saved: tuple[AnyArray, AnyArray] = (None, None),
    mask_gradient: bool = False,
    **options: Unpack[_Masking],
) -> list[AnyArray]:
    """Returns the gradients of Q, K and V, given that of `mha_dense`'s result.

    `saved` is that result and its log-sum-exp, without which the forward pass is repeated.
    With `mask_gradient`, the gradient of a floating-point mask follows.
    """
    arrays = {"q": q, "k": k, "v": v, "d_out": d_out}
    arrays |= zip(("saved_out", "log_sum_exp"), saved, strict=True)
    first, results = _attention("mha_dense", arrays, {}, **options)
    return run_all(first, 3 + mask_gradient, **results)


def attention_block(
    x: AnyArray,
    weights: Sequence[AnyArray | SparseWeights],
    heads: int,
    key_heads: int | None = None,
    *,
    biases: Sequence[AnyArray] = (None,) * 3,
    **options: Unpack[_Options],
) -> AnyArray:
    """Projects x to Q, K and V with three dense or sparse `weights`, and applies attention.

    The result is `[..., positions, heads·size]`.
    """
    arrays = {"x": x}
    own: dict[str, Any] = {"heads": heads, "key_heads": key_heads}
    for name, weight, bias in zip("qkv", weights, biases, strict=True):
        arrays[f"{name}_bias"] = bias
        if isinstance(weight, SparseWeights):
            own[f"{name}_weight"] = weight._native
        else:
            arrays[f"{name}_weight"] = weight
    first, results = _attention("attention_block", arrays, own, **options)
    return _attend(first, **results)


def rope(
    x: AnyArray,
    pairing: _Pairing,
    theta: float,
    *,
    start: int = 0,
    starts: AnyArray = None,
    positions: AnyArray = None,
    inverse: bool = False,
    **results: Unpack[Out],
) -> AnyArray:
    """Rotates pair i of each head of `[..., heads, positions, size]` by position·θ^(−2i/size).

    Token s is at position start + s. `starts` adds an offset for each batch item, and
    `positions` replaces s. The `inverse` rotation of the result's gradient is that of x.
    """
    arrays = {"x": x, "starts": starts, "positions": positions}
    options = {"pairing": pairing, "theta": theta, "start": start, "inverse": inverse}
    return run(step("rope", arrays, **options), **results)


def rope_with_tables(
    x: AnyArray,
    pairing: _Pairing,
    cos: AnyArray,
    sin: AnyArray,
    *,
    start: int = 0,
    starts: AnyArray = None,
    positions: AnyArray = None,
    inverse: bool = False,
    check: bool = True,
    **results: Unpack[Out],
) -> AnyArray:
    """Like `rope`, with tables of `[positions, size / 2]`. `check` is as for `gather`."""
    arrays = {"x": x, "cos": cos, "sin": sin, "starts": starts, "positions": positions}
    checks = check and not (starts is None and positions is None)
    fault = "a position is not in the tables" if checks else None
    first = step("rope", arrays, pairing=pairing, start=start, inverse=inverse)
    return run_flagged(first, fault, **results)


def kv_append(
    keys: AnyArray,
    values: AnyArray,
    caches: tuple[AnyArray, AnyArray],
    *,
    start: int = 0,
    starts: AnyArray = None,
    check: bool = True,
) -> None:
    """Writes keys and values into two `caches` of `[..., heads, capacity, size]`, from `start` on.

    `starts` adds an offset for each batch item. If one then does not fit, the call raises
    `IndexError`. With `check=False` it does not wait, and leaves that item out.
    """
    arrays = {"keys": keys, "values": values, "starts": starts}
    if check and starts is not None:
        # A gather from the positions at which an item fits finds any other, before a write.
        spare = caches[0].shape[-2] - np.shape(keys)[-2]
        fitting = iota(max(spare + 1, 0), dtype="uint8", like=caches[0])
        offset = iota(1, start, dtype=getattr(starts, "dtype", "int64"), like=caches[0])
        first = step(
            "gather",
            {"x": fitting, "indices": add(starts, offset)},
            axis=0,
            batch_axes=0,
        )
        run_flagged(first, "an item does not fit in the caches")
    run_all(step("kv_append", arrays, start=start), 2, out=tuple(caches))
