"""Prepared constants. Captures that derive one in the same way from the same tensors share it."""

from __future__ import annotations

import weakref
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

from ..common.dtypes import NUMBER
from ..common.templates import first_symbol, pinned
from ..device.textures import Inline
from ..engine import Backend
from ..engine.storage import Recipe, SizedStorage, Storage
from ..engine.transfers import LateUpload
from .graph import Node


class _Origin:
    """One way to derive a constant. It outlives the constant while later ones refer to it."""

    def __init__(self) -> None:
        self.storage: weakref.ref[Storage] | None = None


_ORIGINS: weakref.WeakValueDictionary[Hashable, _Origin] = weakref.WeakValueDictionary()


def origin_of(storage: Storage) -> Hashable:
    """What identifies a constant's value without keeping its texture alive."""
    if storage.origin is None:
        storage.origin, storage.is_shared = _Origin(), True
    return storage.buffer if isinstance(storage.buffer, Inline) else storage.origin


def recipe_for(backend: Backend, node: Node, sources: Sequence[Storage]) -> Recipe:
    """A weight that is still on the host is uploaded in the order that a move would give it.

    That saves a shader for each sort of move, and a copy on the GPU.
    """
    if (move := node.move) and isinstance(lazy := sources[0].content, Recipe):
        upload, dtype = lazy.make, node.output.dtype
        if isinstance(upload, LateUpload) and upload.dtype is dtype and dtype in NUMBER:
            return Recipe(replace(upload, moves=(*upload.moves, move)))
    return Recipe(lambda *storages: node.run(backend, storages).storage, tuple(sources))


def sized_constant(backend: Backend, node: Node, sources: Sequence[Storage]) -> Storage | None:
    """The result of `node`, if that depends on a symbol."""
    if (symbol := first_symbol((sources, node))) is None:
        return None
    recipe = Recipe(lambda *storages: pinned(node).run(backend, storages).storage, tuple(sources))
    return SizedStorage(backend, recipe, symbol, partial(prepared, backend), node, sources)


def prepared(backend: Backend, node: Node, sources: Sequence[Storage]) -> Storage:
    """The result of `node` on `sources`: one that exists already, or else a recipe for it."""
    shapes = tuple(shape for _, shape in node.inputs)
    output = node.output
    key = (backend, node.work, shapes, output.dtype, output.is_half, *map(origin_of, sources))
    origin = _ORIGINS.setdefault(key, _Origin())
    if (storage := origin.storage() if origin.storage else None) is None:
        storage = Storage(backend, recipe_for(backend, node, sources))
        storage.origin, storage.is_shared = origin, True
        origin.storage = weakref.ref(storage)
    return storage
