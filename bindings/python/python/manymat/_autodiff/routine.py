"""The base of operations whose shapes a signature describes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar

from .._types import AnyArray
from .operation import (
    HALVES,
    MAX_CACHED,
    Framework,
    Layout,
    Operation,
    Recording,
    Spec,
    with_kind,
)


@dataclass(frozen=True)
class Routine(Operation):
    """A signature such as "mn -> mp, p:real" has a letter for each axis of an item.

    The letter p stands for min(m, n). A result has the type of the first input, unless it
    is marked as real, complex or int32, or as wide if a half becomes float32.
    """

    saved: ClassVar[tuple[int, ...]] = ()

    @property
    def signature(self) -> str:
        raise NotImplementedError

    @cached_property
    def ranks(self) -> tuple[int, ...]:
        return tuple(map(len, _parsed(self.signature)[0]))

    def recording(self, framework: Framework, arrays: Sequence[AnyArray]) -> Recording:
        return self._recording

    @cached_property
    def _recording(self) -> Recording:
        """It follows from the signature, so it is the same for all shapes and types."""
        return self._recording_for(
            tuple(Spec((1,) * it, "float32") for it in self.ranks)
        )

    def layout(self, items: Sequence[Spec]) -> Layout:
        inputs, outputs = _parsed(self.signature)
        lengths: dict[str, int] = {}
        for axes, item in zip(inputs, items, strict=True):
            pairs = zip(axes, item.shape, strict=True)
            if any(lengths.setdefault(axis, n) != n for axis, n in pairs):
                shapes = " and ".join(str(it.shape) for it in items)
                wanted = " and ".join(f"({', '.join(it)})" for it in inputs)
                raise ValueError(f"the last axes are {shapes}, but must be {wanted}")
        if "m" in lengths and "n" in lengths:
            lengths["p"] = min(lengths["m"], lengths["n"])
        results = [
            Spec(tuple(lengths[axis] for axis in axes), _type(items[0].dtype, mark))
            for axes, mark in outputs
        ]
        varying = tuple(nth for nth, it in enumerate(results) if it.dtype != "int32")
        # A routine that leaves out its vectors has nothing to save.
        has_saved = all(nth < len(results) for nth in self.saved)
        return Layout(results, varying, self.saved if has_saved else ())


def _type(dtype: str, mark: str) -> str:
    if mark == "wide":
        return "float32" if dtype in HALVES else dtype
    return with_kind(dtype, mark) if mark in ("real", "complex") else mark or dtype


@lru_cache(MAX_CACHED)
def _parsed(signature: str) -> tuple[list[str], list[tuple[str, str]]]:
    inputs, outputs = (it.split(",") for it in signature.replace(" ", "").split("->"))
    return inputs, [it.partition(":")[::2] for it in outputs]
