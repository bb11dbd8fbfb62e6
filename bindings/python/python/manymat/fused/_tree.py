"""Nested tuples, lists and dicts of values, like JAX's pytrees."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

# A leaf is None. A container is its type, its keys if it is a dict, and its children.
Structure: TypeAlias = "tuple[type, tuple[Any, ...], tuple[Structure, ...]] | None"


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    """Returns the leaves of `tree` and how they nest. None is a tree without leaves."""
    leaves: list[Any] = []

    def visit(node: Any) -> Structure:
        if isinstance(node, dict):
            keys = tuple(sorted(node))
            return dict, keys, tuple(visit(node[key]) for key in keys)
        if node is None or isinstance(node, (tuple, list)):
            return type(node), (), tuple(map(visit, node or ()))
        leaves.append(node)
        return None

    return leaves, visit(tree)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    """Returns the tree with this `structure`, which takes as many of `leaves` as it needs."""
    return _build(structure, iter(leaves))


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, parts = structure
    children = [_build(part, leaves) for part in parts]
    if kind is dict:
        return dict(zip(keys, children, strict=True))
    if kind is type(None):
        return None
    return kind(*children) if hasattr(kind, "_fields") else kind(children)


def is_alike(first: Structure, second: Structure) -> bool:
    """Whether two trees nest in the same way, if any tuple or list counts as any other."""
    if first is None or second is None:
        return first is second
    pairs = zip(first[2], second[2], strict=False)
    has_same_parts = first[1] == second[1] and len(first[2]) == len(second[2])
    return has_same_parts and all(is_alike(*pair) for pair in pairs)
