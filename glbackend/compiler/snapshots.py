"""Reduces any Python value to a hashable snapshot, which differs once the value has changed.

A capture holds what it read from an object as constants, so `jit` keys it by the object's snapshot.
"""

from __future__ import annotations

import array
import dataclasses
import enum
import functools
import hashlib
import inspect
import logging
import random
import sys
import threading
import types
import weakref
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from ..common.dtypes import to_array
from ..common.trees import Static
from ..engine import Tensor

ATOMS = (int, str, bytes, range, np.dtype, enum.Enum, types.NoneType)
# These hold no data of the user's, and lead to much of the process.
_OPAQUE = (logging.Logger, threading.Thread)
_CONTAINERS = (list, tuple, dict, set, frozenset, deque, slice, types.MappingProxyType, Static)
_IMMUTABLE_TYPE = 1 << 8  # the bit of `type.__flags__` that classes written in C have


class _Identity:
    """Compares by identity. It keeps the object alive, so that its id is not reused."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return type(other) is _Identity and self.value is other.value

    def __hash__(self) -> int:
        return id(self.value)


def is_ours(module: str | None) -> bool:
    """The library's own objects and functions change only their caches."""
    return str(module).partition(".")[0] == __name__.partition(".")[0]


def snapshot(root: Any, known_by_id: list[Any]) -> tuple[Any, ...]:
    """Objects that the snapshot names by id alone are added to `known_by_id`.

    It does not keep those alive, and it means nothing once one of them has died.
    """
    tokens: list[Any] = []
    seen: dict[int, tuple[int, Any]] = {}  # holds the objects too, since some are temporary
    pending = [root]
    while pending:
        value = pending.pop()
        kind = type(value)
        if issubclass(kind, ATOMS):
            tokens += kind, value
        elif issubclass(kind, (float, complex, np.number, np.bool_)):
            tokens += kind, repr(value)  # tells 0.0 from -0.0, and makes NaN equal to itself
        elif kind is Tensor:
            tokens += kind, value.id
            known_by_id.append(value)
        elif id(value) in seen:
            tokens += _Identity, seen[id(value)][0]
        else:
            seen[id(value)] = len(seen), value
            parts = list(contents(value))
            tokens += kind, _identity(value, known_by_id), len(parts)
            pending += parts
    return tuple(tokens)


def _identity(value: Any, known_by_id: list[Any]) -> Any:
    """What tells `value` from another object with the same contents."""
    kind: Any = type(value)
    if issubclass(kind, _CONTAINERS) or _is_array(kind):
        return None
    if kind.__eq__ is not object.__eq__:
        if dataclasses.is_dataclass(kind) or kind is types.MethodType:
            return None
        with suppress(TypeError, ValueError):  # a writable memoryview raises ValueError
            # A date or a Decimal has no contents that Python can see. Other classes might change
            # their hash later, so they cannot be part of a key themselves.
            code = hash(value)
            return value if kind.__flags__ & _IMMUTABLE_TYPE else code
    if not kind.__weakrefoffset__:
        # One that is written in Python has nothing but its contents.
        return _Identity(value) if kind.__flags__ & _IMMUTABLE_TYPE else None
    known_by_id.append(value)
    return id(value)


def _is_array(kind: type[Any]) -> bool:
    return hasattr(kind, "__array__") or hasattr(kind, "__array_interface__")


@functools.singledispatch
def contents(value: Any) -> Iterable[Any]:
    """List what a function could read from `value`. Register a class that knows a shorter list."""
    kind = type(value)
    if issubclass(kind, _OPAQUE):
        return
    if issubclass(kind, (dict, types.MappingProxyType)):
        yield from (part for item in list(value.items()) for part in item)
    elif issubclass(kind, (list, tuple, set, frozenset, deque)):
        yield from list(value)
    elif _is_array(kind):
        yield to_array(value)[0] if hasattr(value, "detach") else np.asarray(value)
    if is_ours(kind.__module__) and not dataclasses.is_dataclass(kind):
        return  # unless it registers its contents
    if not kind.__flags__ & _IMMUTABLE_TYPE:
        yield kind
        yield from _slots(value)
    for item in list(getattr(value, "__dict__", {}).items()):
        yield from item


def _slots(value: Any) -> Iterable[Any]:
    for base in type(value).__mro__:
        if "__slots__" in vars(base):
            for name, member in vars(base).items():
                if isinstance(member, types.MemberDescriptorType):
                    yield getattr(value, name, None)


@contents.register
def _of_class(value: type) -> Iterable[Any]:
    for base in value.__mro__:
        if not base.__flags__ & _IMMUTABLE_TYPE:
            for name, member in list(vars(base).items()):
                if not name.startswith("__") and not hasattr(type(member), "__get__"):
                    yield member


@contents.register
def _of_module(value: types.ModuleType) -> Iterable[Any]:
    """A user's module may be a file of settings."""
    package = value.__name__.partition(".")[0]
    if not (is_ours(package) or package == "numpy" or package in sys.stdlib_module_names):
        for name, member in list(vars(value).items()):
            if not (name.startswith("__") or callable(member) or inspect.ismodule(member)):
                yield member


@contents.register(np.ndarray)
def _of_array(value: Any) -> Iterable[Any]:
    if value.dtype.hasobject or value.dtype.kind == "T":  # the bytes are only pointers
        return value.shape, value.tolist()
    digest = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data).digest()
    return value.shape, value.dtype, digest


@contents.register
def _of_function(value: types.FunctionType) -> Iterable[Any]:
    yield from (value.__defaults__, value.__kwdefaults__, vars(value))
    if is_ours(value.__globals__.get("__name__")):
        return  # jit's and grad's wrappers close over caches; `__wrapped__` is the user's function
    for cell in value.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # the variable has not been assigned yet
            yield None


contents.register(Static, lambda value: [value.value])
contents.register(slice, lambda value: [value.start, value.stop, value.step])
contents.register(types.MethodType, lambda value: [value.__func__, value.__self__])
contents.register(functools.partial, lambda value: [value.func, value.args, value.keywords])
contents.register(weakref.ref, lambda value: [value()])
contents.register(random.Random, lambda value: [hash(value.getstate()[1])])
contents.register(np.random.Generator, lambda value: [value.bit_generator.state])
contents.register(np.random.RandomState, lambda value: [value.get_state(legacy=False)])
for _buffer in (bytearray, memoryview, array.array):
    contents.register(_buffer, lambda value: [bytes(value)])
