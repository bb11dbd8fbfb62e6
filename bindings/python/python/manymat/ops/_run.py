"""Passes an operator to the extension module, where `src/ops/table.rs` builds it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np

from .. import _native
from .._types import AnyArray

_WITHOUT_POST_OPS = {"argmax", "log_softmax_backward", "rope", "softmax_backward"}


class Step(NamedTuple):
    """An operator or a post-op, with its arrays and its other arguments."""

    name: str
    arrays: list[tuple[str, AnyArray]]
    options: dict[str, Any]


class Results(TypedDict, total=False):
    """The keywords that most operators take."""

    post: Sequence[Step]
    dtype: Any
    out: AnyArray


class Out(TypedDict, total=False):
    """The keywords of an operator that has no post-ops."""

    dtype: Any
    out: AnyArray


def step(name: str, arrays: dict[str, AnyArray], **options: Any) -> Step:
    return Step(name, list(arrays.items()), options)


def type_name(dtype: Any) -> str:
    """The name of a type of NumPy, PyTorch or JAX."""
    name = str(dtype).removeprefix("torch.")
    return name if name != str(dtype) or name == "bfloat16" else np.dtype(dtype).name


def _check_post_ops(first: Step, post: Sequence[Step]) -> None:
    if not isinstance(post, Sequence) or not all(isinstance(it, Step) for it in post):
        raise TypeError(
            "`post` must be a list of post-ops, such as [post.relu, post.swish()]"
        )
    is_attention_backward = "d_out" in dict(first.arrays)
    if post and (first.name in _WITHOUT_POST_OPS or is_attention_backward):
        raise TypeError("this operator takes no post-ops: apply them with `eltwise`")


def run_all(
    first: Step,
    count: int,
    post: Sequence[Step] = (),
    dtype: Any = None,
    out: AnyArray = None,
    **unknown: object,
) -> list[AnyArray]:
    for keyword in unknown:
        raise TypeError(f"this operator has no keyword argument `{keyword}`")
    if post != ():
        _check_post_ops(first, post)
    outs = [] if out is None else list(out) if isinstance(out, tuple) else [out]
    name = None if dtype is None else type_name(dtype)
    if "bool" in (name, *(type_name(it.dtype) for it in outs if hasattr(it, "dtype"))):
        raise TypeError("an operator's result cannot be bool: use `compare`")
    return _native.operator([first, *post], count, outs, name)


def run(first: Step, **results: Unpack[Results]) -> AnyArray:
    return run_all(first, 1, **results)[0]


def run_flagged(first: Step, fault: str | None, **results: Unpack[Results]) -> AnyArray:
    """Unless `fault` is None, this waits for the operator's flag, and raises if it is set."""
    if fault is None:
        return run(first, **results)
    return run_checked(first, 1, 1, IndexError(fault), **results)[0]


def run_checked(
    first: Step,
    count: int,
    flag: int,
    fault: Exception,
    out: AnyArray = None,
    **results: Any,
) -> list[AnyArray]:
    """Returns `count` outputs, or raises `fault` if the output at position `flag` is set."""
    # An error must leave `out` as it was, so the run that finds it writes elsewhere.
    found = run_all(first, flag + 1, **results)
    if not _native.is_precompiling() and found[flag]:
        raise fault
    if out is None:
        return found[:count]
    return run_all(first, count, results.get("post", ()), out=out)
