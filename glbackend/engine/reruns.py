"""Remembers the passes that an eager call drew, so that a call like it only draws them again.

A built-in kernel's passes follow from its attrs and from the shapes, dtypes and layouts of its
inputs. Where they may not, as when it reads a value back, `forget_call` keeps the call out.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from ..common.dtypes import DType
from ..common.shapes import Shape
from ..device.plan import Plan
from ..device.textures import Buffer, Inline, Texture
from ..glsl.layout import Blocking
from .state import state
from .storage import Storage
from .tensors import Tensor

_MOST_RERUNS = 4096
_MOST_PASSES = 64
_EXACT = {int, str, DType, type(None)}  # equal values of these mean the same, unlike 1 and True


class Drawn(NamedTuple):
    """A pass of the call that is being watched. It names storages by id, and keeps none alive."""

    plan: Plan
    sources: Sequence[tuple[int, Buffer]]
    output: int
    blocking: Blocking | None


class Step(NamedTuple):
    """A source is a scalar, or a place: those count the inputs, and then the earlier steps."""

    plan: Plan
    sources: tuple[int | Inline, ...]
    blocking: Blocking | None
    last_reads: tuple[int, ...]


class Rerun(NamedTuple):
    steps: tuple[Step, ...]
    outputs: tuple[tuple[int, Shape, DType], ...]
    is_list: bool

    def run(self, backend: Any, storages: list[Any]) -> Any:
        acquire = backend.device.acquire
        for plan, sources, blocking, last_reads in self.steps:
            buffers = [storages[at].content if type(at) is int else at for at in sources]
            storage = Storage(backend, texture := acquire(plan.output))
            storage.blocking = blocking
            backend.draw([(plan, buffers, texture)], plan.work)
            storages.append(storage)
            for place in last_reads:
                storages[place] = None
        if self.is_list:
            return [Tensor(storages[place], shape, dtype) for place, shape, dtype in self.outputs]
        place, shape, dtype = self.outputs[0]
        return Tensor(storages[place], shape, dtype)


class Reruns(dict[Hashable, Rerun]):
    def learn(self, key: Hashable, inputs: list[Storage], drawn: list[Drawn], result: Any) -> None:
        """Keep the passes, unless they or the result read a texture that the call was not given."""
        if len(drawn) > _MOST_PASSES:
            return
        ids = [storage.id for storage in inputs] + [item.output for item in drawn]
        places = {storage_id: place for place, storage_id in enumerate(ids)}
        results = [result] if (is_one := type(result) is Tensor) else result
        if any(item.storage.id not in places for item in results):
            return
        outputs = tuple([(places[item.storage.id], item.shape, item.dtype) for item in results])
        needed, steps = {place for place, _, _ in outputs}, []
        for plan, reads, _, blocking in reversed(drawn):
            sources: Any = tuple([places.get(storage_id, buffer) for storage_id, buffer in reads])
            if Texture in map(type, sources):
                return
            last_reads = {at for at in sources if type(at) is int} - needed
            needed |= last_reads
            steps.append(Step(plan, sources, blocking, tuple(last_reads)))
        if len(self) >= _MOST_RERUNS:
            self.clear()
        self[key] = Rerun(tuple(reversed(steps)), outputs, not is_one)


def forget_call() -> None:
    """The running kernel goes by more than its attrs and its inputs' shapes and dtypes."""
    if stack := state.stack:
        stack[-1].drawn = None


def key_of(
    function: Any, inputs: Mapping[str, Any], attrs: Mapping[str, Any], storages: list[Storage]
) -> Hashable:
    """What calls with the same passes have in common, or None. It fills `storages`."""
    key = [function]
    places: dict[int, int] = {}  # `x + x` does not tell which operand a pass reads
    for name, given in inputs.items():
        key.append(name)
        for tensor in given if type(given) is list else (given,):
            storage = tensor.storage
            if type(content := storage.content) not in (Texture, Inline) or storage.flags:
                return None
            first = places.setdefault(storage.id, len(storages))
            storages.append(storage)
            key += tensor.shape, tensor.dtype, content.layout, storage.blocking, first
    try:
        for name, value in attrs.items():
            key += name, value if type(value) in _EXACT else _key_of_attr(value)
    except TypeError:
        return None
    return tuple(key)


def _key_of_attr(value: Any) -> Any:
    kind = type(value)
    if kind is tuple or kind is list:
        return tuple(value if _EXACT.issuperset(map(type, value)) else map(_key_of_attr, value))
    if kind is bool or kind is float:
        return kind, repr(value)  # -0.0 is not 0.0
    if kind in _EXACT:
        return value
    raise TypeError(kind)
