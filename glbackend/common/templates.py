"""Finds the symbols in immutable data, and builds that data again with numbers in their place."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from .symbols import Ledger, Symbol, hint, is_symbol, pin, reader_of

T = TypeVar("T")
Builder = Callable[[Sequence[Any]], Any]  # takes an object's parts, as one sequence
Parts = tuple[Builder, Sequence[Any]]


class Template(Generic[T]):
    """`data`, for any sizes that pass the guards of its ledger.

    Only the objects that hold a symbol are built again. Tuples, lists, frozensets and dataclasses
    are looked into, and so is a class that has a method `taken_apart`, which returns `Parts`.
    """

    def __init__(self, ledger: Ledger, data: T) -> None:
        self._ledger = ledger
        self._items: list[Any] = []  # in the places after the ledger's own
        self._steps: list[tuple[Builder, Callable[[Any], Any], int]] = []
        self._root = _Planner(ledger, self._items, self._steps).place_of(data)

    def build(self, sizes: Sequence[int]) -> T | None:
        if (found := self._ledger.numbers_for(sizes)) is None:
            return None
        found += self._items
        for builder, read, place in self._steps:
            found[place] = builder(read(found))
        data: T = found[self._root]
        return data


class _Planner:
    def __init__(self, ledger: Ledger, items: list[Any], steps: list[Any]) -> None:
        self._ledger, self._items, self._steps = ledger, items, steps
        self._varying: dict[int, tuple[int | None, Any]] = {}  # the item too, so that ids last
        self._fixed: dict[int, int] = {}
        self._tuples: dict[tuple[Any, ...], int] = {}

    def place_of(self, item: Any) -> int:
        if (place := self._place_if_varying(item)) is not None:
            return place
        if id(item) not in self._fixed:
            self._fixed[id(item)] = self._add(item)
        return self._fixed[id(item)]

    def _place_if_varying(self, item: Any) -> int | None:
        kind = type(item)
        if kind is Symbol:
            return item.place if item.ledger is self._ledger else None
        if (open_up := _opener_of(kind)) is None:
            return None
        if id(item) not in self._varying:
            builder, parts = open_up(item)
            varies = any([self._place_if_varying(part) is not None for part in parts])  # noqa: C419
            self._varying[id(item)] = self._step(item, builder, parts) if varies else None, item
        return self._varying[id(item)][0]

    def _step(self, item: Any, builder: Builder, parts: Sequence[Any]) -> int:
        places = tuple(map(self.place_of, parts))
        if (place := self._tuples.get((builder, places))) is None:
            self._steps.append((builder, reader_of(places), place := self._add(None)))
            if isinstance(item, tuple):  # other objects may be told apart by their identity
                self._tuples[builder, places] = place
        return place

    def _add(self, item: Any) -> int:
        self._items.append(item)
        return len(self._ledger.numbers) + len(self._items) - 1


def first_symbol(data: Any) -> Symbol | None:
    if (open_up := _opener_of(type(data))) is None:
        return data if is_symbol(data) else None
    for part in open_up(data)[1]:
        if (symbol := first_symbol(part)) is not None:
            return symbol
    return None


def has_symbols(data: Any) -> bool:
    return first_symbol(data) is not None


def pinned(data: T) -> T:
    """`data` with `pin` applied to each of its symbols."""
    return _changed(data, pin)  # type: ignore[no-any-return]


def hinted(data: T) -> T:
    """`data` with `hint` applied to each of its symbols."""
    return _changed(data, hint)  # type: ignore[no-any-return]


def _changed(data: Any, change: Callable[[Any], Any]) -> Any:
    if (open_up := _opener_of(type(data))) is None:
        return change(data)
    builder, parts = open_up(data)
    new = [_changed(part, change) for part in parts]
    return data if all(a is b for a, b in zip(new, parts, strict=True)) else builder(new)


def _find_opener(kind: Any) -> Callable[[Any], Parts] | None:
    if hasattr(kind, "taken_apart"):
        return kind.taken_apart  # type: ignore[no-any-return]
    if issubclass(kind, tuple):
        builder = tuple if kind is tuple else functools.partial(tuple.__new__, kind)
        return lambda item: (builder, item)
    if kind in (list, frozenset):
        return lambda item: (kind, tuple(item))
    return _dataclass_opener(kind) if dataclasses.is_dataclass(kind) else None


def _dataclass_opener(make: Any) -> Callable[[Any], Parts]:
    fields = [field for field in dataclasses.fields(make) if field.init]
    names = [field.name for field in fields]

    def build(parts: Sequence[Any]) -> Any:
        return make(**dict(zip(names, parts, strict=True)))

    quickest = build if any(field.kw_only for field in fields) else lambda parts: make(*parts)
    return lambda item: (quickest, [getattr(item, name) for name in names])


_opener_of: Callable[[Any], Callable[[Any], Parts] | None] = functools.lru_cache(1024)(_find_opener)
