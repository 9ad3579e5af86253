"""Trees: nested lists, tuples, dicts, dataclasses and registered classes. The rest are leaves.

None is a container with nothing in it.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from .errors import ArgumentError, DTypeError, LimitError

MAX_DEPTH = 100

# None for a leaf, else (container type, dict keys or field names, the children's structures).
Structure = tuple[type[Any], tuple[Any, ...], tuple[Any, ...]] | None
IsLeaf = Callable[[Any], bool] | None


class Static:
    """What a dataclass or a registered class holds beside its children. It is never mapped."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return type(other) is Static and (self.value is other.value or self.value == other.value)

    def __hash__(self) -> int:
        return 0  # the value may have no hash


class _Rule(NamedTuple):
    flatten: Callable[[Any], tuple[Iterable[Any], Any]]
    unflatten: Callable[[Any, tuple[Any, ...]], Any]


_RULES: dict[type[Any], _Rule] = {}


def register_tree(
    cls: type[Any],
    flatten: Callable[[Any], tuple[Iterable[Any], Any]],
    unflatten: Callable[[Any, tuple[Any, ...]], Any],
) -> None:
    """Make instances of `cls` trees, so that `grad`, `jit` and optimisers see what they hold.

    `flatten(instance)` returns `(children, static)`: the tensors or trees in it, and whatever
    else it takes to build it again. `unflatten(static, children)` builds it. Subclasses are not
    covered, and dataclasses need no registering.
    """
    if not (isinstance(cls, type) and callable(flatten) and callable(unflatten)):
        raise DTypeError("register_tree takes a class, and functions to flatten and unflatten it")
    if cls in (list, tuple, dict, type(None)):
        raise ArgumentError(f"{cls.__name__} is a tree already")
    _RULES[cls] = _Rule(flatten, unflatten)


def tree_leaves(tree: Any, is_leaf: IsLeaf = None) -> list[Any]:
    """List the leaves of nested lists, tuples, dicts, dataclasses and registered classes.

    Dicts keep their own order, and None holds no leaf. `is_leaf(part)` can keep a part whole.
    """
    return flatten(tree, is_leaf)[0]


def tree_map(function: Callable[..., Any], tree: Any, *others: Any, is_leaf: IsLeaf = None) -> Any:
    """Return a tree like `tree`, of `function` applied to each leaf and its matches in `others`."""
    leaves, structure = flatten(tree, is_leaf)
    columns = [leaves, *(leaves_like(structure, other) for other in others)]
    return unflatten(structure, [function(*row) for row in zip(*columns, strict=True)])


def flatten(
    tree: Any, is_leaf: IsLeaf = None, *, with_static: bool = False
) -> tuple[list[Any], Structure]:
    """`with_static` puts each `Static` among the leaves, rather than in the structure."""
    leaves: list[Any] = []
    return leaves, _collect(tree, leaves, MAX_DEPTH, is_leaf, with_static)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _build(structure, iter(leaves))


def leaves_like(structure: Structure, tree: Any) -> list[Any]:
    """Return the parts of `tree` that stand where `structure` has its leaves."""
    if structure is None:
        return [tree]
    kind, keys, children = structure
    if kind is type(None) or kind is Static:
        return []
    if is_class_tree(kind):
        if type(tree) is not kind:
            raise ArgumentError(f"expected a {kind.__name__}, got {type(tree).__name__}")
        tree = [getattr(tree, key) for key in keys] if keys else _open(tree)[1][:-1]
        children = children[:-1]
    elif issubclass(kind, dict):
        if not isinstance(tree, dict) or tree.keys() != set(keys):
            found = list(tree) if isinstance(tree, dict) else type(tree).__name__
            raise ArgumentError(f"expected a dict with keys {list(keys)}, got {found}")
        tree = [tree[key] for key in keys]
    if not isinstance(tree, (list, tuple)) or len(tree) != len(children):
        length = len(tree) if isinstance(tree, (list, tuple)) else type(tree).__name__
        raise ArgumentError(f"expected a list of {len(children)} items, got {length}")
    return [leaf for pair in zip(children, tree, strict=True) for leaf in leaves_like(*pair)]


def spread_prefix(structure: Structure, prefix: Any) -> list[Any]:
    """One item of `prefix` for each leaf. It is a tree that may stop short: where it has None or a
    leaf, that stands for all the leaves below."""
    if prefix is None or flatten(prefix)[1] is None:
        return [prefix] * count_leaves(structure)
    if structure is None:
        raise ArgumentError(f"expected a single value, got {type(prefix).__name__}")
    kind, keys, children = structure
    shallow = tuple(child if child and child[0] is Static else None for child in children)
    parts = zip(children, leaves_like((kind, keys, shallow), prefix), strict=False)
    return [item for child, part in parts for item in spread_prefix(child, part)]


def count_leaves(structure: Structure) -> int:
    return 1 if structure is None else sum(map(count_leaves, structure[2]))


def leaf_names(structure: Structure, root: str) -> list[str]:
    """How Python would reach each leaf from `root`, for messages."""
    if structure is None:
        return [root]
    kind, keys, children = structure
    fields = getattr(kind, "_fields", keys if is_class_tree(kind) else ())
    labels = [f".{field}" for field in fields] or [f"[{key!r}]" for key in keys]
    labels += [f"[{place}]" for place in range(len(labels), len(children))]
    pairs = zip(children, labels, strict=False)
    return [name for child, label in pairs for name in leaf_names(child, root + label)]


def _collect(
    tree: Any, leaves: list[Any], depth_left: int, is_leaf: IsLeaf, with_static: bool
) -> Structure:
    kind = type(tree)
    items: Iterable[Any]
    if is_leaf is not None and kind is not Static and is_leaf(tree):
        leaves.append(tree)
        return None
    if kind in _RULES or _is_dataclass(kind):  # `is_class_tree`, without the cost of a call
        keys, items = _open(tree)
    elif isinstance(tree, (list, tuple)):
        keys, items = (), tree
    elif isinstance(tree, dict):
        kind, keys, items = dict, tuple(tree), tree.values()  # a subclass is rebuilt as a dict
    elif tree is None:
        return kind, (), ()
    elif kind is Static and not with_static:
        return kind, (tree,), ()
    else:
        leaves.append(tree)
        return None
    if not depth_left:
        raise LimitError(f"lists, dicts and classes may nest {MAX_DEPTH} deep; is there a cycle?")
    children = [_collect(item, leaves, depth_left - 1, is_leaf, with_static) for item in items]
    return kind, keys, tuple(children)


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    if kind is type(None):
        return None
    if kind is Static:
        return keys[0]
    items = [_build(child, leaves) for child in children]
    if kind in _RULES:
        return _RULES[kind].unflatten(items[-1].value, tuple(items[:-1]))
    if _is_dataclass(kind):
        # __init__ is bypassed: __post_init__ would check or transform the values a second time.
        instance = object.__new__(kind)
        for name, value in (*zip(keys, items[:-1], strict=True), *items[-1].value):
            object.__setattr__(instance, name, value)
        return instance
    if issubclass(kind, dict):
        return dict(zip(keys, items, strict=True))
    return kind(*items) if hasattr(kind, "_fields") else kind(items)


def is_class_tree(kind: type[Any]) -> bool:
    return kind in _RULES or _is_dataclass(kind)


def _find_if_dataclass(kind: type[Any]) -> bool:
    other_ways = (list, tuple, dict, enum.Enum, BaseException)
    return dataclasses.is_dataclass(kind) and not issubclass(kind, other_ways)


# Every call of a jit function asks this of each part of its arguments.
_is_dataclass: Callable[[Any], bool] = functools.lru_cache(maxsize=1024)(_find_if_dataclass)


def _open(instance: Any) -> tuple[tuple[str, ...], list[Any]]:
    """Return a dataclass's or registered class's field names, and its children then its Static."""
    kind = type(instance)
    if rule := _RULES.get(kind):
        pair = rule.flatten(instance)
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise DTypeError(f"flattening a {kind.__name__} must give (children, static)")
        return (), [*pair[0], Static(pair[1])]
    is_child = {
        field.name: not field.metadata.get("static")
        for field in dataclasses.fields(kind)
        if hasattr(instance, field.name)
    }
    # Attributes that are no fields are children only if they hold arrays. Caches are left behind.
    for name, value in getattr(instance, "__dict__", {}).items():
        is_cache = isinstance(getattr(kind, name, None), functools.cached_property)
        if name not in is_child and not is_cache:
            parts = tree_leaves(value, is_leaf=lambda part: is_class_tree(type(part)))
            is_child[name] = any(hasattr(type(part), "__array__") for part in parts)
    names = tuple(name for name in is_child if is_child[name])
    static = tuple((name, getattr(instance, name)) for name in is_child if not is_child[name])
    return names, [*(getattr(instance, name) for name in names), Static(static)]
