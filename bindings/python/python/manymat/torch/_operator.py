"""The operator `manymat::apply`, through which PyTorch sees every operation.

`torch.library.custom_op` has no forward mode and does not work under `torch.func.grad`.
So this operator has an autograd kernel of its own, which handles one level of
differentiation and then redispatches, as the kernels of PyTorch's own operators do.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._functorch.utils import (
    enable_single_level_autograd_function,
    unwrap_dead_wrappers,
)
from torch.autograd import forward_ad

from .._autodiff.derivative import cotangents_of, tangents_of
from .._autodiff.operation import HALVES, Mode, Operation, Shape, Spec, from_key
from .._torch_checks import IS_IN_OPERATOR, torch_checks

_LIBRARY = torch.library.Library("manymat", "DEF")
_LIBRARY.define(
    "apply(str operation, Tensor[] inputs, bool check) -> Tensor[]",
    tags=(torch.Tag.pt2_compliant_tag, torch.Tag.flexible_layout),
)
_APPLY = torch.ops.manymat.apply.default
LinAlgError: type[RuntimeError] = torch.linalg.LinAlgError  # type: ignore[attr-defined]
CHECKS = torch_checks()


@cache
def _name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


class _Torch:
    xp: Any = torch
    reverse_mode: Mode = "adjoint"

    def apply(
        self, operation: Operation, *arrays: Tensor, check: bool = False
    ) -> list[Tensor]:
        """With `check` it raises for a failed item. Otherwise the status follows the results."""
        if CHECKS.is_intercepted(arrays):
            return list(_APPLY(operation.key, arrays, check))
        # The dispatcher would more than double the time of a short call.
        if CHECKS.is_differentiated(arrays):
            return _recorded(_run, operation, arrays, check)
        return _run(operation, arrays, check)

    def spec(self, array: Tensor) -> Spec:
        return Spec(tuple(array.shape), _name_of(array.dtype))

    def sum_to(self, array: Tensor, shape: Shape) -> Tensor:
        return array.sum_to_size(shape)


TORCH = _Torch()


def _run(operation: Operation, inputs: Sequence[Tensor], check: bool) -> list[Tensor]:
    outer = IS_IN_OPERATOR.set(True)
    try:
        results = operation.run(inputs, check)
        if results is not None and not operation.summed:
            return results
        return _conformed(operation, inputs, check, results)
    except np.linalg.LinAlgError as error:
        # NumPy's error also covers shapes that do not fit, for which this raises `ValueError`.
        operation.layout_for(tuple(map(TORCH.spec, inputs)))
        raise LinAlgError(*error.args) from None
    finally:
        IS_IN_OPERATOR.reset(outer)


def _conformed(
    operation: Operation,
    inputs: Sequence[Tensor],
    check: bool,
    results: list[Tensor] | None,
) -> list[Tensor]:
    """Runs the formula if there are no `results`, and gives each result its shape and type."""
    specs = tuple(map(TORCH.spec, inputs))
    wanted = _result_specs(operation, specs, check)
    if results is None and any(0 in it.shape for it in specs):
        return [_allocated(torch.zeros, it, inputs[0]) for it in wanted]
    if results is None:
        pairs = zip(inputs, specs, strict=True)
        widened = [it.float() if spec.dtype in HALVES else it for it, spec in pairs]
        results = operation.run_formula(widened, check)
    return [
        _converted(it.sum_to_size(spec.shape), getattr(torch, spec.dtype))
        for it, spec in zip(results, wanted, strict=True)
    ]


def _converted(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    if tensor.dtype == dtype:
        return tensor
    return (tensor if dtype.is_complex else tensor.real).to(dtype).contiguous()


def _result_specs(
    operation: Operation, specs: tuple[Spec, ...], check: bool
) -> Sequence[Spec]:
    results = operation.results(TORCH, specs)
    return results[:-1] if check and operation.has_status else results


def _allocated(allocate: Any, spec: Spec, like: Tensor) -> Any:
    return allocate(spec.shape, dtype=getattr(torch, spec.dtype), device=like.device)


def _kernel(key: str, inputs: list[Tensor], check: bool) -> list[Tensor]:
    return _run(from_key(key), inputs, check)


def _fake(key: str, inputs: list[Tensor], check: bool) -> list[Tensor]:
    specs = _result_specs(from_key(key), tuple(map(TORCH.spec, inputs)), check)
    return [_allocated(torch.empty, it, inputs[0]) for it in specs]


def _vmap(
    info: Any, axes: Any, key: str, inputs: list[Tensor], check: bool
) -> tuple[list[Tensor], list[int]]:
    operation = from_key(key)
    apply = partial(TORCH.apply, operation, check=check)
    results = operation.mapped(TORCH, info.batch_size, inputs, axes[1], apply)
    return results, [0] * len(results)


def _below_autograd(
    keys: Any, operation: Operation, inputs: Sequence[Tensor], check: bool
) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        later = keys & torch._C._after_autograd_keyset
        return _APPLY.redispatch(later, operation.key, inputs, check)


class ManymatApply(torch.autograd.function._SingleLevelFunction):
    """Its name appears in `grad_fn`."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Any, ...], *inputs: Tensor) -> tuple[Tensor, ...]:
        run, asked, check = call
        operation, added, saved, varying, constant = asked.recording(TORCH, inputs)
        results = run(operation, inputs, check)
        # The derivative of a saved result is part of the formula, so it must not count twice.
        primals = *inputs, *[results[nth].detach() for nth in saved]
        del results[added]
        ctx.operation, ctx.program = operation, operation.program
        ctx.varying, ctx.count = varying, len(results)
        # The methods of `ctx` only set these attributes, and take several microseconds.
        ctx.to_save = ctx.saved_for_forward = primals
        ctx.materialize_grads = False
        if constant:
            ctx.mark_non_differentiable(*(results[nth] for nth in constant))
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        is_wanted = ctx.needs_input_grad[1:]
        wanted = tuple(nth for nth, it in enumerate(is_wanted) if it)
        given = {
            nth: cotangents[nth] for nth in ctx.varying if cotangents[nth] is not None
        }
        # The pullback of `torch.func.vjp` runs after its level has ended.
        primals = unwrap_dead_wrappers(ctx.saved_tensors)
        found = given and cotangents_of(ctx.operation, TORCH, primals, given, wanted)
        return None, *map(found.get, range(len(is_wanted)))

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        given = {nth: it for nth, it in enumerate(tangents) if it is not None}
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [torch._unpack_dual(it, 0)[0] for it in ctx.saved_tensors]
            found = tangents_of(ctx.operation, TORCH, primals, given, ctx.varying)
        return tuple(map(found.get, range(ctx.count)))


def _autograd(keys: Any, key: str, inputs: list[Tensor], check: bool) -> Any:
    operation, redispatch = from_key(key), partial(_below_autograd, keys)
    if CHECKS.has_tangent(inputs):
        CHECKS.has_traced_tangent = True
    elif not CHECKS.is_differentiated(inputs):
        return redispatch(operation, inputs, check)
    records, has_forward_mode = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()

    def run(*arguments: Any) -> Any:
        # PyTorch has turned both modes off, but outer levels of torch.func need them.
        with (
            torch.set_grad_enabled(records),
            forward_ad._set_fwd_grad_enabled(has_forward_mode),
        ):
            return redispatch(*arguments)

    with enable_single_level_autograd_function():
        return _recorded(run, operation, inputs, check)


def _recorded(
    run: Any, operation: Operation, inputs: Sequence[Tensor], check: bool
) -> list[Tensor]:
    return list(ManymatApply.apply((run, operation, check), *inputs))  # type: ignore[attr-defined]


_LIBRARY.impl("apply", _kernel, "CompositeExplicitAutograd")
_LIBRARY.impl("apply", _autograd, "Autograd", with_keyset=True)
torch.library.register_fake(_APPLY, _fake, lib=_LIBRARY)
torch.library.register_vmap(_APPLY, _vmap, lib=_LIBRARY)
