"""Signatures in the style of NumPy's generalised ufuncs, such as "(n,n),(n)->(n)"."""

import re
from collections.abc import Iterable, Sequence

_ARRAY = r"\((?:\w+(?:,\w+)*,?)?\)"
_ARRAYS = f"{_ARRAY}(?:,{_ARRAY})*"
MOST_AXES = 4

Axes = tuple[str, ...]


class Signature:
    """The names of the axes of one item, for each parameter and perhaps for each result."""

    def __init__(self, text: str, parameters: Sequence[str]) -> None:
        found = re.fullmatch(f"({_ARRAYS})(?:->({_ARRAYS}))?", "".join(text.split()))
        if not found:
            raise ValueError(
                f'`signature` is {text!r}, but must be like "(n,n),(n)" or "(n,3),()->(3)"'
            )
        inputs, self._outputs = (
            [
                tuple(re.findall(r"\w+", array))
                for array in re.findall(_ARRAY, side or "")
            ]
            for side in found.groups()
        )
        if len(inputs) > len(parameters):
            raise ValueError(
                f"`signature` has {len(inputs)} inputs, but the function has {len(parameters)} parameters"
            )
        if any(len(axes) > MOST_AXES for axes in inputs):
            raise ValueError(
                f"`signature` is {text!r}, but an item can have at most {MOST_AXES} axes"
            )
        # Parameters at the end that it leaves out have no axes, as numbers do.
        self.inputs = dict.fromkeys(parameters, ()) | dict(
            zip(parameters, inputs, strict=False)
        )

    def check(
        self,
        inputs: dict[str, tuple[int, ...]],
        outputs: Sequence[tuple[int, ...]] | None = None,
    ) -> None:
        """Checks that axes of the same name have the same length."""
        named: Iterable[tuple[str, Axes, tuple[int, ...]]]
        named = [
            (f"`{name}`", self.inputs[name], shape) for name, shape in inputs.items()
        ]
        if outputs is not None and self._outputs:
            if len(outputs) != len(self._outputs):
                raise ValueError(
                    f"`signature` has {len(self._outputs)} results, but the function has {len(outputs)}"
                )
            results = zip(self._outputs, outputs, strict=True)
            named = [
                *named,
                *((f"result {nth}", *pair) for nth, pair in enumerate(results)),
            ]
        known: dict[str, int] = {}
        for name, axes, shape in named:
            pairs = zip(axes, shape, strict=False)
            wanted = tuple(
                int(axis) if axis.isdecimal() else known.setdefault(axis, length)
                for axis, length in pairs
            )
            if wanted != shape or len(axes) != len(shape):
                where = ", ".join(
                    f"{axis} = {known[axis]}"
                    for axis in dict.fromkeys(axes)
                    if axis in known
                )
                raise ValueError(
                    f"{name} has items of shape {shape}, but the signature has ({', '.join(axes)})"
                    + (f" with {where}" if where else "")
                )
