"""Nested lists, tuples and dicts of values. None is a container with nothing in it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .errors import ArgumentError, LimitError

MAX_DEPTH = 100

# Hashable: None for a leaf, else (container type, dict keys, the children's structures).
Structure = tuple[type[Any], tuple[Any, ...], tuple[Any, ...]] | None


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    leaves: list[Any] = []
    return leaves, _collect(tree, leaves, MAX_DEPTH)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _build(structure, iter(leaves))


def tree_map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Apply `function` to the matching leaves of trees that have one structure."""
    leaves, structure = flatten(tree)
    columns = [leaves, *(leaves_like(structure, other) for other in others)]
    return unflatten(structure, [function(*row) for row in zip(*columns, strict=True)])


def leaves_like(structure: Structure, tree: Any) -> list[Any]:
    """Return the parts of `tree` that stand where `structure` has its leaves."""
    if structure is None:
        return [tree]
    kind, keys, children = structure
    if kind is type(None):
        return []
    if issubclass(kind, dict):
        if not isinstance(tree, dict) or tree.keys() != set(keys):
            found = list(tree) if isinstance(tree, dict) else type(tree).__name__
            raise ArgumentError(f"expected a dict with keys {list(keys)}, got {found}")
        tree = [tree[key] for key in keys]
    if not isinstance(tree, (list, tuple)) or len(tree) != len(children):
        length = len(tree) if isinstance(tree, (list, tuple)) else type(tree).__name__
        raise ArgumentError(f"expected a list of {len(children)} items, got {length}")
    return [leaf for pair in zip(children, tree, strict=True) for leaf in leaves_like(*pair)]


def _collect(tree: Any, leaves: list[Any], depth_left: int) -> Structure:
    if tree is None:
        return type(None), (), ()
    if not isinstance(tree, (list, tuple, dict)):
        leaves.append(tree)
        return None
    if not depth_left:
        raise LimitError(f"lists and dicts may nest {MAX_DEPTH} deep; is there a cycle?")
    keys, items = (tuple(tree), tree.values()) if isinstance(tree, dict) else ((), tree)
    return type(tree), keys, tuple([_collect(item, leaves, depth_left - 1) for item in items])


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    if kind is type(None):
        return None
    items = [_build(child, leaves) for child in children]
    if issubclass(kind, dict):
        return dict(zip(keys, items, strict=True))
    return kind(*items) if hasattr(kind, "_fields") else kind(items)
