"""Notices when something that a `jit` function reads, other than its arguments, has changed.

A capture holds such things as constants: globals, variables that the function closes over, and the
attributes of a bound method's object. `Guards` finds them by following the names that the code
mentions, and on each call tests that every one of them is still the same object, and that
lists, dicts and arrays still hold the same items.
"""

from __future__ import annotations

import dataclasses
import dis
import functools
import operator
import site
import sys
import types
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..common.trees import is_class_tree, tree_leaves
from ..engine import Tensor
from ..engine.watching import is_stand_in
from .nesting import is_array
from .snapshots import ATOMS, contents, is_ours

Reader = Callable[[], Any]

_NUMBERS = (*ATOMS, float, complex, np.generic)
_MISSING = object()
_READS_ANY_ATTRIBUTE = {"getattr", "vars", "__dict__", "attrgetter", "asdict"}
_NOT_RUN_BY_A_CALL = {"__init__", "__post_init__", "__new__", "__repr__", "__str__", "__del__"}
_MANY_ITEMS = 1000  # a list or dict of so many numbers is compared whole, which is far quicker


class Guards:
    def __init__(self, functions: Iterable[Any], code_only: Iterable[Any] = ()) -> None:
        """Of the functions and classes in `code_only`, only the globals are followed."""
        self.tensors: dict[int, Tensor] = {}
        self.asks_for_types = False  # `type(n)` is the one question that a symbol cannot answer
        self._readers: list[Reader] = []
        self._values: list[Any] = []
        self._measures: list[Reader] = []  # whose results are compared by equality
        self._measured: list[Any] = []
        self._names: set[str] = set()  # of the attributes that the code so far mentions
        self._holders: list[tuple[Any, set[str]]] = []  # objects, and the names done for each
        self._home: str | None = None
        self._seen: dict[int, Any] = {}
        self._pending = deque(functions)
        self._follow_all()
        for item in code_only:
            if isinstance(item, type):
                self._pending.append(item)
            else:
                self._follow_code(*item)
        self._follow_all()
        self._holders, self._seen = [], {}

    def hold(self) -> bool:
        try:
            if self._measures and list(map(operator.call, self._measures)) != self._measured:
                return False
            if all(map(operator.is_, map(operator.call, self._readers), self._values)):
                return True
            found = list(map(operator.call, self._readers))
        except (LookupError, ValueError):  # an item or a variable has been deleted
            return False
        if is_same := all(map(_is_same, found, self._values)):
            self._values = found
        return is_same

    def has_replaced_with_stand_in(self, before: Guards) -> bool:
        """Whether the function has replaced a tensor that it read with one that it computed."""
        gone = (item for key, item in before.tensors.items() if key not in self.tensors)
        was_read = any(item.storage.origin is not None for item in gone)
        return was_read and any(map(is_stand_in, self.tensors.values()))

    def _follow_all(self) -> None:
        while self._pending:
            while self._pending:
                self._follow(self._pending.popleft())
            # The code that was just found may mention further attributes of any object.
            for holder, done in list(self._holders):
                self._follow_attributes(holder, done)

    def _guard(self, reader: Reader) -> None:
        self._readers.append(reader)
        self._values.append(value := reader())
        self._pending.append(value)

    def _measure(self, reader: Reader) -> None:
        self._measures.append(reader)
        self._measured.append(reader())

    def _follow(self, value: Any) -> None:
        if isinstance(value, Tensor):
            self.tensors[value.id] = value
            return
        if isinstance(value, _NUMBERS) or value is _MISSING or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        kind = type(value)
        if kind is types.FunctionType:
            self._follow_function(value)
        elif isinstance(value, (types.MethodType, functools.partial)):
            self._pending += contents(value)
        elif isinstance(value, (staticmethod, classmethod)):
            self._pending.append(value.__func__)
        elif isinstance(value, property):
            self._pending.append(value.fget)
        elif isinstance(value, np.ndarray):
            if not _is_read_only(value):
                self._measure(_comparison(value))
        elif isinstance(value, (tuple, list, deque, dict, set, bytearray)):
            self._follow_items(value)
        elif isinstance(value, (type, types.ModuleType)):
            if self._is_users(value.__module__ if isinstance(value, type) else value.__name__):
                self._holders.append((value, set()))
        elif is_ours(kind.__module__) and not dataclasses.is_dataclass(kind):
            for place, _ in enumerate(contents(value)):  # a model lists its weights here
                self._guard(functools.partial(_content_at, value, place))
        else:
            self._holders.append((value, set()))
            self._pending.append(kind)

    def _follow_function(self, function: types.FunctionType) -> None:
        self._pending.append(vars(function).get("__wrapped__"))
        if is_ours(function.__globals__.get("__name__")):
            return  # the wrappers of jit and grad close over their caches
        self._follow_code(function.__code__, function.__globals__)
        self._pending += function.__defaults__, function.__kwdefaults__
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # the variable has not been assigned yet
                cell.cell_contents  # noqa: B018
                self._guard(functools.partial(getattr, cell, "cell_contents"))

    def _follow_code(self, code: types.CodeType, scope: dict[str, Any]) -> None:
        if self._is_users(scope.get("__name__")):
            variables, attributes = _names_in(code)
            self.asks_for_types |= "type" in variables
            self._names |= attributes | (variables & _READS_ANY_ATTRIBUTE)
            for name in sorted(variables & scope.keys()):
                self._guard(functools.partial(scope.get, name, _MISSING))

    def _follow_items(self, items: Any) -> None:
        if isinstance(items, tuple):
            self._pending += items
        elif isinstance(items, (set, bytearray)) or _has_many_numbers(items):
            self._measure(functools.partial(operator.eq, items, items.copy()))
        else:
            self._measure(items.__len__)
            if isinstance(items, dict):
                for key in list(items):
                    self._guard(functools.partial(items.get, key, _MISSING))
            else:
                for place in range(len(items)):
                    self._guard(functools.partial(operator.getitem, items, place))

    def _follow_attributes(self, holder: Any, done: set[str]) -> None:
        kind = type(holder)
        if isinstance(holder, type):
            self._pending += [base for base in holder.__bases__ if id(base) not in self._seen]
        own: Mapping[str, Any] = getattr(holder, "__dict__", {})
        slots = {name for base in kind.__mro__ for name in _slots_of(base)}
        names = {*own, *slots}
        is_opaque = isinstance(holder, (Mapping, Sequence)) or hasattr(kind, "__getattr__")
        if isinstance(holder, type):
            special = {name for name in names if name.startswith("__") and callable(own.get(name))}
            wanted = self._names | (special - _NOT_RUN_BY_A_CALL)
        elif is_opaque or is_ours(kind.__module__) or self._names & _READS_ANY_ATTRIBUTE:
            wanted = {name for name in names if not name.startswith("__")}
        else:
            # A name that the class has may come to be hidden by one in the instance.
            names |= {name for name in self._names if hasattr(kind, name)}
            wanted = self._names | {"__wrapped__"} | _fields_with_tensors(holder)
        for name in sorted(names & wanted - done):
            done.add(name)
            read = functools.partial(getattr, holder) if name in slots else own.get
            self._guard(functools.partial(read, name, _MISSING))

    def _is_users(self, module: str | None) -> bool:
        """Installed libraries are not followed, except the one that the function belongs to."""
        package = str(module).partition(".")[0]
        if is_ours(package) or package in sys.stdlib_module_names:
            return False
        self._home = self._home or package
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package == self._home or not file.startswith(_installed_folders())


@functools.lru_cache(maxsize=4096)
def _names_in(code: types.CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals and the attributes that a function reads, itself or in functions inside it."""
    variables, attributes = set(), set()
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            variables.add(instruction.argval)
        elif instruction.opname.startswith("LOAD_") and instruction.opcode in dis.hasname:
            attributes.add(instruction.argval)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            variables.update(_names_in(inner)[0])
            attributes.update(_names_in(inner)[1])
    return frozenset(variables), frozenset(attributes)


@functools.cache
def _installed_folders() -> tuple[str, ...]:
    return (*site.getsitepackages(), site.getusersitepackages())


def _slots_of(kind: type[Any]) -> list[str]:
    members = vars(kind).items() if "__slots__" in vars(kind) else ()
    return [name for name, member in members if isinstance(member, types.MemberDescriptorType)]


def _fields_with_tensors(holder: Any) -> set[str]:
    """A tree's tensors are read by `tree_map` and the optimisers, without being named."""
    if not is_class_tree(type(holder)):
        return set()
    fields = getattr(holder, "__dict__", {}).items()
    return {name for name, value in fields if any(map(is_array, tree_leaves(value)))}


def _has_many_numbers(items: Any) -> bool:
    values = items.values() if isinstance(items, dict) else items
    return len(items) >= _MANY_ITEMS and all(isinstance(item, _NUMBERS) for item in values)


def _is_read_only(array: Any) -> bool:
    """A read-only view still changes with the array that it looks into."""
    return not isinstance(array, np.ndarray) or (
        not array.flags.writeable and _is_read_only(array.base)
    )


def _comparison(array: np.ndarray[Any, Any]) -> Reader:
    """A function whose result changes when the array's bytes do."""
    if isinstance(array.base, np.ndarray) and array.base.nbytes < array.nbytes:  # a broadcast
        return _comparison(array.base)
    if array.dtype.kind not in "biufc" or not array.flags.forc:
        return array.tobytes
    # `startswith` compares the bytes where they lie, with no copy.
    return functools.partial(bytes.startswith, (flat := array.ravel("K")).tobytes(), flat.data)


def _content_at(value: Any, place: int) -> Any:
    return list(contents(value))[place]


def _is_same(new: Any, old: Any) -> bool:
    is_number = type(new) is type(old) and isinstance(new, _NUMBERS)
    return new is old or (is_number and repr(new) == repr(old))
