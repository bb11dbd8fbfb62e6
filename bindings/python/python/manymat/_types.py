"""Type aliases for the package's signatures."""

from typing import Any, Literal, TypeAlias

# The array type of a result depends on all the arguments, and most array types belong
# to optional libraries, so it cannot be stated more exactly.
AnyArray: TypeAlias = Any
Side: TypeAlias = Literal["left", "right"]
Uplo: TypeAlias = Literal["lower", "upper"]
NormOrder = float | Literal["fro"] | None


def norm_order(p: NormOrder) -> str:
    """The order of a matrix norm, as the extension module takes it."""
    return "2" if p is None else p if isinstance(p, str) else f"{p:g}"
