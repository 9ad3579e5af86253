"""The memory behind tensors. Reshaped tensors share one storage."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..common.dtypes import Array
from ..common.errors import CaptureError
from ..device.textures import Buffer, Texture
from ..glsl.layout import Blocking
from .state import state

if TYPE_CHECKING:
    from .backends import Backend

_LEAST_BYTES_TO_FREE = 1 << 20
_realising = threading.RLock()


class Recipe(NamedTuple):
    """How to get a value that nothing has needed yet. `make` returns a new storage."""

    make: Callable[..., Storage]
    sources: tuple[Storage, ...] = ()


class Storage:
    """Written once. It has a `buffer`, or `strings`, or a `recipe` for its buffer.

    With none of them, it stands for a value that jit will compute, or it has been donated.
    """

    __slots__ = (
        "__weakref__", "backend", "blocking", "buffer", "is_donated", "is_shared", "origin",
        "recipe", "strings",
    )  # fmt: skip

    def __init__(
        self,
        backend: Backend,
        buffer: Buffer | None = None,
        strings: Array | None = None,
        recipe: Recipe | None = None,
    ) -> None:
        self.buffer = buffer
        self.backend = backend
        self.strings = strings
        self.recipe = recipe
        self.blocking: Blocking | None = None
        self.origin: object = None  # set once it is a constant of a capture
        self.is_donated = False
        self.is_shared = False  # by tensors that a user takes for separate, so it is never donated

    @property
    def has_value(self) -> bool:
        return self.recipe is not None or self.buffer is not None or self.strings is not None

    def require_buffer(self) -> Buffer:
        if self.recipe is not None:
            realise([self])
        if self.buffer is not None:
            return self.buffer
        if self.is_donated:
            raise CaptureError(
                "this tensor has no value, because it was donated to a jit function, which may "
                "have overwritten it. Use what the function returned, or leave it out of `donate`"
            )
        raise CaptureError(
            "this tensor has no value, because it escaped from the jit function that made it: "
            "it was kept in a variable or an object, or handed to another thread. Return it "
            "instead, alone or in a list, dict, dataclass or class given to register_tree"
        )

    def donate(self) -> Storage:
        """Hand the buffer over to a new storage, and leave this one without a value."""
        heir = Storage(self.backend)
        heir.buffer, self.buffer, self.is_donated = self.buffer, None, True
        return heir

    def __del__(self, texture_type: type[Texture] = Texture) -> None:
        # This runs on any thread, even during shutdown, so it only queues.
        try:
            if isinstance(self.buffer, texture_type):
                self.backend.returned.append(self.buffer)
        except AttributeError:  # an interrupt cut __init__ short
            pass


def realise(wanted: Sequence[Storage]) -> None:
    """Follow these storages' recipes. What is made on the way to them is not kept."""
    outer = state.recorder, state.tapes, state.kernel
    with _realising:
        try:
            state.recorder, state.tapes, state.kernel = None, (), "a constant"
            _follow_recipes(_in_order(wanted), set(wanted))
        finally:
            state.recorder, state.tapes, state.kernel = outer


def _in_order(wanted: Sequence[Storage]) -> dict[Storage, Recipe]:
    """The recipes that `wanted` depend on, each after those of its sources."""
    order: dict[Storage, Recipe] = {}
    pending = list(reversed(wanted))
    while pending:
        recipe = pending[-1].recipe
        if missing := [
            s for s in (recipe.sources if recipe else ()) if s.recipe and s not in order
        ]:
            pending += missing
        elif recipe:
            order[pending.pop()] = recipe
        else:
            pending.pop()
    return order


def _follow_recipes(recipes: dict[Storage, Recipe], wanted: set[Storage]) -> None:
    uses = Counter(source for recipe in recipes.values() for source in recipe.sources)
    passing: dict[Storage, Storage] = {}
    dropped_bytes = 0
    for storage, (make, sources) in recipes.items():
        passing[storage] = make(*[passing.get(source, source) for source in sources])
        if storage in wanted:
            made = passing.pop(storage)
            storage.buffer, made.buffer, storage.recipe = made.buffer, None, None
        uses.subtract(sources)
        for source in sources:
            if not uses[source] and source in passing:
                dropped_bytes += passing.pop(source).require_buffer().layout.nbytes
        if dropped_bytes >= _LEAST_BYTES_TO_FREE:  # or the pool would keep every weight's size
            storage.backend.device.trim()
            dropped_bytes = 0
