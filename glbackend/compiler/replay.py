"""Optimised graphs, and schedules of them, made ready to run again and again."""

from __future__ import annotations

import itertools
import weakref
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..common.dtypes import BOOL
from ..common.shapes import Shape
from ..device.plan import Plan
from ..engine import Tensor
from ..engine.flags import Flag, merged
from ..engine.profiler import PassTime
from ..engine.storage import Storage
from ..glsl import Description
from ..glsl.layout import Blocking, Layout
from ..kernels.primitives.elementwise import IDENTITY, elementwise
from .graph import Graph, Value
from .memory import assign_textures
from .overflow import OverflowFlag, with_alarm
from .schedule import Schedule

_MOST_PLANS = 8
_MOST_KEPT_CALLS = 4


class _Pass(NamedTuple):
    description: Description
    inputs: list[int]
    readings: list[tuple[Shape, Blocking | None]]
    output: int


class Replay:
    """Holds no intermediate textures between runs, so any number of threads may share it.

    Storages are numbered: the arguments, then the textures that passes write, then the constants.
    """

    def __init__(self, graph: Graph) -> None:
        self._backend = graph.backend
        alarmed = with_alarm(graph)
        self._half_graph = alarmed and graph
        self._overflow_flags: deque[weakref.ref[OverflowFlag]] = deque()
        graph = alarmed or graph
        self._layouts, textures = assign_textures(graph)
        constants, arguments = graph.constants, graph.arguments
        self._constants = list(constants.values())

        numbers = {value: number for number, value in enumerate(arguments)}
        numbers |= {value: len(arguments) + texture for value, texture in textures.items()}
        first_constant = len(arguments) + len(self._layouts)
        numbers |= {value: first_constant + place for place, value in enumerate(constants)}
        for node in graph.nodes:
            if node.overwrites:
                numbers[node.output] = numbers[node.overwrites]
        self._overwritten = {
            numbers[node.output]: arguments[numbers[node.output]]
            for node in graph.nodes
            if node.overwrites
        }
        self._results = [numbers[value] for value in graph.results]

        blockings = {value: blocking for value, (_, blocking) in graph.textures.items() if blocking}
        self._passes = [
            _Pass(
                node.description,
                [numbers[value] for value, _ in node.inputs],
                [(shape, blockings.get(value)) for value, shape in node.inputs],
                numbers[node.output],
            )
            for node in graph.nodes
        ]
        self._plans: dict[tuple[Layout, ...], tuple[list[Plan], int]] = {}
        self._labels = [
            PassTime(node.label, [shape for _, shape in node.inputs], node.output.shape)
            for node in graph.nodes
        ]

    def run(self, arguments: list[Storage], lasting: set[Storage]) -> list[Storage]:
        """A donated argument may be overwritten, unless it is shared or in `lasting`."""
        backend = self._backend
        arguments = list(arguments)
        for number, value in self._overwritten.items():
            storage = arguments[number]
            is_wanted = storage.is_shared or storage in lasting or arguments.count(storage) > 1
            if is_wanted or storage.require_buffer().layout.planes > 1:
                arguments[number] = copied(storage, value)
        key = tuple([storage.require_buffer().layout for storage in arguments])
        # The storages that are not returned hand their textures back when this call ends.
        written = [Storage(backend, backend.device.acquire(layout)) for layout in self._layouts]
        storages = arguments + written + self._constants
        buffers = [storage.content for storage in storages]
        plans, work = self._plans.get(key) or self._make_plans(key, buffers)
        draws = [
            (plan, [buffers[number] for number in step.inputs], buffers[step.output])
            for plan, step in zip(plans, self._passes, strict=True)
        ]
        backend.draw(draws, work, self._labels)
        results = [storages[number] for number in self._results]
        flagged = [storage.flags for storage in arguments if storage.flags]
        if self._half_graph:
            flagged.append((self._overflow_flag(self._half_graph, results.pop(), arguments),))
        if flagged:
            flags = merged(flagged)
            for storage in set(results).intersection(written):
                storage.flags = flags
        return results

    def _overflow_flag(self, graph: Graph, alarm: Storage, arguments: list[Storage]) -> Flag:
        """Results that are never read must not keep the arguments of every call alive."""
        flag, recent = OverflowFlag(graph, alarm, arguments), self._overflow_flags
        recent.append(weakref.ref(flag))
        if len(recent) > _MOST_KEPT_CALLS and (oldest := recent.popleft()()):
            oldest.forget_arguments()
        return flag

    def _make_plans(self, key: tuple[Layout, ...], buffers: list[Any]) -> tuple[list[Plan], int]:
        """An argument may be stored in several ways: a scalar as a uniform or in a texture."""
        plans = []
        for description, inputs, readings, output in self._passes:
            pairs = zip(inputs, readings, strict=True)
            signature = tuple(
                (shape, buffers[number].layout, order) for number, (shape, order) in pairs
            )
            plans.append(self._backend.plan(description, signature, buffers[output].layout))
        self._backend.device.prepare(plans)
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        self._plans[key] = found = plans, sum(plan.work for plan in plans)
        return found


class ScheduleReplay:
    """Runs the parts of a schedule in turn, and drops each value after its last use."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._replays = [
            Replay(work) if isinstance(work, Graph) else replay_of(work)
            for work, *_ in schedule.parts
        ]
        later = set(schedule.results)
        self._dying: list[set[Value]] = []
        for _, inputs, outputs, _ in reversed(schedule.parts):
            self._dying.insert(0, {*inputs, *outputs} - later)
            later = (later - set(outputs)) | set(inputs)

    def run(self, arguments: list[Storage], lasting: set[Storage]) -> list[Storage]:
        schedule = self._schedule
        values = dict(zip(schedule.arguments, arguments, strict=True))
        for part, replay, dying in zip(schedule.parts, self._replays, self._dying, strict=True):
            storages = [values[value] for value in part.inputs]
            count = len(part.outputs)
            kept = lasting | {values[value] for value in part.inputs if value not in dying}
            if part.repeats != 1:
                kept.update(storages[count:])  # every round reads these
            for value in dying:
                values.pop(value, None)
            for _ in itertools.count() if part.repeats is None else range(part.repeats):
                if part.repeats is None and not _is_true(storages[count - 1]):
                    break
                storages[:count] = replay.run(storages, kept)
                mark_shared(storages[:count], kept)
            mark_shared(storages[:count], kept)  # after no rounds at all, these are its inputs
            pairs = zip(part.outputs, storages, strict=False)
            values.update((value, storage) for value, storage in pairs if value not in dying)
        return [values[value] for value in schedule.results]


def replay_of(schedule: Schedule) -> Replay | ScheduleReplay:
    return Replay(graph) if (graph := schedule.graph) else ScheduleReplay(schedule)


def copied(storage: Storage, like: Value) -> Storage:
    source = Tensor(storage, like.shape, like.dtype)
    return elementwise(storage.backend, IDENTITY, [source], like.dtype).storage


def mark_shared(results: Iterable[Storage], lasting: set[Storage]) -> None:
    """A result may be another result, or an argument that lives on."""
    seen = set()
    for storage in results:
        if storage in lasting or storage in seen:
            storage.is_shared = True
        seen.add(storage)


def _is_true(flag: Storage) -> bool:
    return bool(flag.backend.download(flag, (), BOOL))
