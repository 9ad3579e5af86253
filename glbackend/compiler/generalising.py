"""Records a function with symbols for the sizes that have been seen to change.

That gives a template, from which other sizes get their schedules without running the function or
most of the rewrites. `common/symbols.py` explains why a template is never used where it is wrong.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..common.errors import GLBackendError
from ..common.symbols import Ledger, Symbol
from ..common.templates import Template, has_symbols
from ..common.trees import Static, Structure, leaf_names
from ..engine import Tensor, backend
from .capture import Compiled, record_call
from .graph import Graph
from .recorder import Recorder
from .schedule import Schedule
from .snapshots import ATOMS, is_ours

Recorded = tuple[Compiled, Template[Compiled] | None]

_REMEMBERED_SIZES = 4096
# Recording with symbols takes longer. After this many templates in a row that were never used, only
# one recording in as many tries again.
_PATIENCE = 8


class FreeSize(int):
    """An argument that counts as a size, and not as a setting. Models pass shapes on this way."""


def sizes_in(leaves: Sequence[Any]) -> list[int]:
    return [int(size) for leaf in leaves for size in _sizes_of(leaf)]


def outline_of(leaves: Sequence[Any], signatures: Sequence[Any]) -> list[Any]:
    """What calls must have in common to share a template: their signatures without the sizes."""
    return [
        (leaf.ndim, leaf.dtype) if type(leaf) is Tensor else type(leaf) is FreeSize or signature
        for leaf, signature in zip(leaves, signatures, strict=True)
    ]


def _sizes_of(leaf: Any) -> Sequence[int]:
    return leaf.shape if type(leaf) is Tensor else (leaf,) if type(leaf) is FreeSize else ()


def built(template: Template[Compiled], sizes: Sequence[int]) -> Compiled | None:
    """None if the sizes fail a guard, or a limit. Recording at those sizes will report that."""
    with suppress(GLBackendError):
        return template.build(sizes)
    return None


class SizeHistory:
    """Knows which axes of which arguments have had more than one size."""

    def __init__(self) -> None:
        self._sizes: dict[tuple[str, int], int | None] = {}  # None once it has changed

    def are_free(self, leaves: Sequence[Any], structure: Structure) -> list[bool]:
        """Note a call, and say for each of its sizes whether the next call may have another."""
        if len(self._sizes) > _REMEMBERED_SIZES:
            self._sizes = {}
        known, found = self._sizes, []
        for name, leaf in zip(leaf_names(structure, ""), leaves, strict=True):
            for axis, size in enumerate(_sizes_of(leaf)):
                is_new = (name, axis) not in known
                if type(leaf) is FreeSize or known.setdefault((name, axis), size) != size:
                    known[name, axis] = None
                found.append((size, is_new, known[name, axis] is None))
        # An argument that has no past, such as a mask, is likely to follow an axis of its size.
        free = {size for size, _, is_free in found if is_free}
        return [is_free or (is_new and size in free) for size, is_new, is_free in found]


class Generaliser:
    """Decides whether to record one function with symbols."""

    def __init__(self, history: SizeHistory) -> None:
        self.is_allowed = True
        self._history = history
        self._waste = 0  # recordings since a template was last used

    def note_use(self) -> None:
        self._waste = 0

    def record(
        self,
        function: Callable[..., Any],
        call: tuple[Sequence[Any], Structure],
        donated: Collection[int],
        precision: str | None,
    ) -> Recorded:
        """The schedule is for this call's sizes, and is yet to be finished."""
        are_free = self._history.are_free(*call)
        # Fusion decides which values become half floats, so it must not go by an earlier size.
        is_wanted = self.is_allowed and precision != "float16" and any(are_free)
        is_tried = is_wanted and (self._waste < _PATIENCE or not self._waste % _PATIENCE)
        if is_tried:
            sizes = sizes_in(call[0])
            ledger = Ledger(sizes, are_free)
            template = _template_of(function, call, donated, ledger)
            if template and (compiled := built(template, sizes)):
                self._waste += _PATIENCE // 2 + 1 if ledger.has_pinned_a_size else 1
                return compiled, template
        leaves = [int(leaf) if type(leaf) is FreeSize else leaf for leaf in call[0]]
        recorder = Recorder(backend().device_profile, precision or "float32")
        compiled = record_call(recorder, function, (leaves, call[1]), donated)
        self._waste = max(self._waste, _PATIENCE * is_tried) + is_wanted
        return compiled, None


def _template_of(
    function: Callable[..., Any],
    call: tuple[Sequence[Any], Structure],
    donated: Collection[int],
    ledger: Ledger,
) -> Template[Compiled] | None:
    """None if the function cannot take symbols. If it has a real fault, it will raise it again."""
    recorder = Recorder(backend().device_profile, has_symbols=True)
    try:
        given = list(_with_symbols(call[0], iter(ledger.inputs)))
        compiled = record_call(recorder, function, (given, call[1]), donated)
        is_plain = _is_plain((*compiled.outputs, compiled.structure))
        return Template(ledger, compiled) if is_plain and _is_float32(compiled.schedule) else None
    except Exception:
        return None
    finally:
        ledger.close()
        recorder.release_constants()


def _with_symbols(leaves: Sequence[Any], sizes: Iterator[Any]) -> Iterator[Any]:
    for leaf in leaves:
        if type(leaf) is Tensor:
            yield Tensor(leaf.storage, tuple([next(sizes) for _ in leaf.shape]), leaf.dtype)
        else:
            yield next(sizes) if type(leaf) is FreeSize else leaf


def _is_plain(item: Any) -> bool:
    """Whether a template will find every symbol in something that a function has returned."""
    kind = type(item)
    if issubclass(kind, tuple):
        return all(map(_is_plain, item))
    if kind is Static:
        return _is_plain(item.value) and not has_symbols(item.value)
    is_own_record = dataclasses.is_dataclass(kind) and is_ours(kind.__module__)
    return is_own_record or issubclass(kind, (*ATOMS, float, complex, np.generic, type, Symbol))


def _is_float32(schedule: Schedule) -> bool:
    return all(
        work.precision == "float32" if isinstance(work, Graph) else _is_float32(work)
        for work, *_ in schedule.parts
    )
