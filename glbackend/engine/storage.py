"""The memory behind tensors. Reshaped tensors share one storage."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from ..common.dtypes import Array, DType
from ..common.errors import CaptureError, ReadbackError
from ..common.shapes import Shape
from ..common.symbols import Symbol
from ..common.templates import Parts
from ..device.textures import Buffer, Inline, Texture
from ..glsl.layout import Blocking
from .flags import Flags

# Tensors and storages are numbered in the order in which they are made.
next_id = itertools.count().__next__


class Strings(NamedTuple):
    """Text, which stays on the host."""

    values: Array


class Recipe(NamedTuple):
    """How to get a value that nothing has needed yet. `make` returns a new storage."""

    make: Callable[..., Storage]
    sources: tuple[Storage, ...] = ()
    on_host: Any = None  # an array-like of the value, so that reading it makes no texture


class StandIn:
    """Takes the place of a value while a function is traced. There is one for each tracer."""

    def __init__(self, transform: str, *, may_be_differentiated: bool) -> None:
        self.transform = transform
        self.may_be_differentiated = may_be_differentiated
        self.thread: int | None = threading.get_ident()  # None once the function has returned

    @property
    def has_escaped(self) -> bool:
        return self.thread != threading.get_ident()

    def error(self, how: str) -> CaptureError:
        """Why there is no value. `how` names the conversion that asked for one."""
        if not self.has_escaped:
            return ReadbackError(self.transform, how)
        return CaptureError(
            f"this tensor has no value, because it escaped from the {self.transform} function that "
            "made it: it was kept in a variable or an object, or handed to another thread. Return "
            "it instead, alone or in a list, dict, dataclass or class given to register_tree"
        )


class Donated:
    """What is left of a storage that a jit function has taken."""

    def error(self, how: str) -> CaptureError:
        return CaptureError(
            "this tensor has no value, because it was donated to a jit function, which may "
            "have overwritten it. Use what the function returned, or leave it out of `donate`"
        )


Content = Texture | Inline | Strings | Recipe | StandIn | Donated


class Storage:
    """Its value is written once. `backend` is the one whose context holds it."""

    __slots__ = (
        "__weakref__", "backend", "blocking", "content", "flags", "id", "is_shared", "origin",
    )  # fmt: skip
    is_sized = False  # see `SizedStorage`

    def __init__(self, backend: Any, content: Content) -> None:
        self.content = content
        self.backend = backend
        self.id = next_id()
        self.blocking: Blocking | None = None
        self.flags: Flags = ()
        self.origin: object = None  # set once it is a constant of a capture
        self.is_shared = False  # by tensors that a user takes for separate, so it is never donated

    @property
    def has_value(self) -> bool:
        return not isinstance(self.content, (StandIn, Donated))

    @property
    def buffer(self) -> Buffer | None:
        return self.content if isinstance(self.content, (Texture, Inline)) else None

    def require_buffer(self) -> Buffer:
        content = self.content
        if isinstance(content, (Texture, Inline)):
            return content
        if isinstance(content, (StandIn, Donated)):
            raise content.error("a program that runs now")
        assert isinstance(content, Recipe), "programs never get strings"
        self.backend.realise([self])
        return self.require_buffer()

    def settle(self) -> None:
        """Raise the error of any check that failed on the way to this value."""
        for flag in self.flags:
            flag.settle()
        self.flags = ()

    def hand_over(self, heir: Storage) -> None:
        """Give `heir` the value, and leave this storage without one."""
        heir.content, self.content, heir.flags = self.content, Donated(), self.flags

    def __del__(self, texture_type: type[Texture] = Texture) -> None:
        # This runs on any thread, even during shutdown, so it only queues.
        try:
            if type(self.content) is texture_type:
                self.backend.returned.append(self.content)
        except AttributeError:  # an interrupt cut __init__ short
            pass


class SizedStorage(Storage):
    """A constant that depends on a symbol. For each new size, `make(*arguments)` gives another.

    Its own recipe is for a trace that reads it, and pins the symbols.
    """

    __slots__ = ("_make", "_parts")

    def __init__(
        self,
        backend: Any,
        recipe: Recipe,
        symbol: Symbol,
        make: Callable[..., Storage],
        *arguments: Any,
    ) -> None:
        super().__init__(backend, recipe)
        self._make, self._parts = make, (symbol, *arguments)

    @property
    def is_sized(self) -> bool:  # type: ignore[override]
        return self._parts[0].ledger.is_open

    def taken_apart(self) -> Parts:
        make = self._make
        return lambda parts: make(*parts[1:]), self._parts


class TensorData:
    """What a `Tensor` holds, for the modules that its methods need in turn."""

    __slots__ = ("__weakref__", "dtype", "id", "shape", "storage")

    def __init__(self, storage: Storage, shape: Shape, dtype: DType) -> None:
        self.storage = storage
        self.shape = shape
        self.dtype = dtype
        self.id = next_id()
