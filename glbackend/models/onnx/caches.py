"""A language model's cache, held so that a step neither copies it whole nor changes its shape.

It is in two parts: a large one with room to spare, and a small one for the recent tokens. A step
copies only the small part. When that is full, it is merged into the large one.

No part is ever overwritten, so a past that the user has kept stays valid. A present is a tensor of
the shape that ONNX gives it, which is put together from its parts only if something reads it.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ... import ops
from ...common.dtypes import FLOAT32, Array
from ...common.errors import ArgumentError
from ...common.shapes import Shape, round_up
from ...engine import Tensor, as_tensor
from ...engine.storage import Recipe, Storage
from .operations.microsoft.grouped_attention import FEW_QUERIES, SplitCache

_SPARE_SLOTS = 128  # at least this many tokens pass before a cache grows, which takes a new capture


class _Parts(NamedTuple):
    """A sequence's places up to its split are in `settled`, and up to its end in `recent`."""

    settled: Tensor
    recent: Tensor
    splits: Array
    ends: Array

    def joined(self, length: int, ends: Array) -> Tensor:
        """An ordinary cache of `length` slots, with zeros from `ends` on."""
        places, splits, kept = np.arange(length), self.splits[:, None], self.settled.shape[2]
        sources = np.where(places < splits, places, places - splits + kept)
        sources = np.where(places < np.minimum(ends, self.ends)[:, None], sources, -1)
        both = ops.concat([self.settled, self.recent], 2)
        return ops.gather(both, as_tensor(sources), 2, 1)


@dataclass
class _Cache:
    """Its parts may be replaced, but only by others that hold the same values."""

    parts: _Parts
    shape: Shape
    has_spare_room: bool = True

    def joined(self) -> Storage:
        parts = self.parts
        return parts.joined(self.shape[2], parts.ends).storage


class _CacheStorage(Storage):
    __slots__ = ("cache",)

    def __init__(self, cache: _Cache) -> None:
        super().__init__(cache.parts.recent.storage.backend, Recipe(cache.joined))
        self.cache, self.is_shared = cache, True


class DecodingStep:
    """One call, which adds `count` tokens to each sequence, and so brings them to `ends`."""

    def __init__(self, pasts: Sequence[Tensor], ends: Array, total: int, count: int) -> None:
        self._starts, self._total, self._count = np.maximum(ends - count, 0), total, count
        self._shapes = [past.shape for past in pasts]
        for shape in set(self._shapes):
            self._check(shape)
        self._zeros = functools.cache(ops.zeros)  # all the layers share them
        caches = list(map(_cache_of, pasts))
        self._parts = [each.parts for each in caches]
        self._splits = self._parts[0].splits
        if not all(map(self._has_room, self._parts)):
            self._parts.clear()
            self._splits, self._parts = self._starts, list(map(self._merged, caches))

    @property
    def argument(self) -> tuple[Any, ...]:
        """All the pasts, as one argument of a capture. `split_caches` takes it apart."""
        settled, recent, *_ = zip(*self._parts, strict=True)
        tokens = ops.zeros((self._count, 0))  # a size, so that one recording serves many prompts
        return settled, recent, as_tensor(self._splits[:, None]), tokens

    def present(self, number: int, recent: Tensor) -> Tensor:
        """The present of one of the pasts, given its new recent part."""
        batch, heads, length, depth = self._shapes[number]
        shape = (batch, heads, max(self._total, length), depth)
        parts = self._parts[number]._replace(recent=recent, ends=self._starts + self._count)
        return Tensor(_CacheStorage(_Cache(parts, shape)), shape, FLOAT32)

    def _check(self, shape: Shape) -> None:
        most = min(shape[2], max(self._total, shape[2]) - self._count)
        if len(self._starts) != shape[0] or self._starts.max() > most:
            raise ArgumentError(
                f"a past of shape {shape} and {self._count} new tokens do not make sequences of "
                f"{(self._starts + self._count).tolist()} tokens, with a total length of "
                f"{self._total}. The attention mask must count the past and the new tokens"
            )

    def _has_room(self, parts: _Parts) -> bool:
        splits = self._splits
        if self._count > FEW_QUERIES or not parts.settled.size:
            return False
        slots = _recent_slots(parts.settled.shape[2])
        if parts.recent.shape[2] != slots or not np.array_equal(parts.splits, splits):
            return False
        last = np.minimum(parts.ends, splits + slots - self._count)
        return bool(((splits <= self._starts) & (self._starts <= last)).all())

    def _merged(self, past: _Cache) -> _Parts:
        """Parts in which all the earlier tokens are settled."""
        (batch, heads, _, depth), old, starts = past.shape, past.parts, self._starts
        is_prompt = self._count > FEW_QUERIES  # its own keys and values become the recent part
        used, slots = int(starts.max()), old.settled.shape[2]
        if not past.has_spare_room or slots < max(used, 1):
            slots = 0 if is_prompt and not used else _capacity(used)
        settled = old.joined(slots, starts) if used else self._zeros((batch, heads, slots, depth))
        recent = self._zeros((batch, heads, 0 if is_prompt else _recent_slots(slots), depth))
        merged = _Parts(settled, recent, starts, starts)
        if np.array_equal(starts, old.ends):
            past.parts = merged  # frees the old ones, so that the next layer can use their room
        return merged


def split_caches(settled: Any, recent: Any, split: Tensor, tokens: Tensor) -> list[SplitCache]:
    return [
        SplitCache(*parts, split, tokens.shape[0]) for parts in zip(settled, recent, strict=True)
    ]


def _cache_of(past: Tensor) -> _Cache:
    """A past that came from elsewhere is all settled, and has no room."""
    if isinstance(past.storage, _CacheStorage) and past.storage.cache.shape == past.shape:
        return past.storage.cache
    batch, heads, length, depth = past.shape
    ends = np.full(batch, length)
    return _Cache(_Parts(past, ops.zeros((batch, heads, 0, depth)), ends, ends), past.shape, False)


def _recent_slots(capacity: int) -> int:
    """About its square root, at which the steps and the merges copy equally much for each token."""
    return 1 << capacity.bit_length() // 2


def _capacity(used: int) -> int:
    """256, 384, 512, 768, 1024 and so on."""
    wanted = max(used + _SPARE_SLOTS, 2 * _SPARE_SLOTS)
    return round_up(wanted, 1 << (wanted - 1).bit_length() - 2)
