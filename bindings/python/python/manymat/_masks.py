"""Handles the `CausalBias` objects that PyTorch accepts in place of an attention mask."""

import sys

import numpy as np

from ._torch_checks import is_causal_bias
from ._types import AnyArray


def resolve_mask(
    q: AnyArray, k: AnyArray, mask: AnyArray | None, is_causal: bool
) -> tuple[AnyArray | None, bool, bool]:
    """Returns the mask array, `is_causal`, and whether causality is aligned to the lower right."""
    torch = None if mask is None else sys.modules.get("torch")
    if (
        torch is None
        or not isinstance(mask, torch.Tensor)
        or type(mask) is torch.Tensor
    ):
        return mask, is_causal, False
    if not is_causal_bias(type(mask)):
        if not _is_plain(type(mask), torch):
            raise TypeError(
                f"`attn_mask` is a {type(mask).__name__}, which may not be fully "
                "described by its elements: convert it to a torch.Tensor"
            )
        return mask, is_causal, False
    if is_causal:
        raise ValueError("a CausalBias cannot be given together with `is_causal`")
    lengths = mask.seq_len_q, mask.seq_len_kv
    # As in PyTorch, the lengths matter only for a lower right triangle that is not square.
    if mask.variant.name == "UPPER_LEFT" or lengths[0] == lengths[1]:
        return None, True, False
    if lengths != (*np.shape(q)[-2:-1], *np.shape(k)[-2:-1]):
        raise ValueError(
            f"`attn_mask` is for {lengths[0]} queries and {lengths[1]} keys, "
            f"but `q` and `k` have the shapes {np.shape(q)} and {np.shape(k)}"
        )
    return None, True, True


def _is_plain(kind: AnyArray, torch: AnyArray) -> bool:
    """Whether a subclass of `Tensor` does not override `__torch_function__`."""
    own = kind.__torch_function__
    return (
        own is torch._C._disabled_torch_function_impl
        or getattr(own, "__func__", None) is torch.Tensor.__torch_function__.__func__
    )
