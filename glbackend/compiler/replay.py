"""An optimised graph made ready to run again and again."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..common.shapes import Shape
from ..device.plan import Plan
from ..engine.profiler import PassTime
from ..engine.storage import Storage
from ..glsl import Description
from ..glsl.layout import Blocking, Layout
from .graph import Graph
from .memory import assign_textures

_MOST_PLANS = 8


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
        self.overwritten = {numbers[node.output] for node in graph.nodes if node.overwrites}
        self._results = [numbers[value] for value in graph.results]

        blockings = {node.output: graph.output_of(node)[1] for node in graph.nodes}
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

    def run(self, arguments: list[Storage]) -> list[Storage]:
        """The arguments whose numbers are in `overwritten` must be the caller's to give away."""
        backend = self._backend
        key = tuple([storage.require_buffer().layout for storage in arguments])
        # The storages that are not returned hand their textures back when this call ends.
        written = [Storage(backend, backend.device.acquire(layout)) for layout in self._layouts]
        storages = arguments + written + self._constants
        buffers = [storage.buffer for storage in storages]
        plans, work = self._plans.get(key) or self._make_plans(key, buffers)
        draws = [
            (plan, [buffers[number] for number in step.inputs], buffers[step.output])
            for plan, step in zip(plans, self._passes, strict=True)
        ]
        backend.draw(draws, work, self._labels)
        return [storages[number] for number in self._results]

    def _make_plans(self, key: tuple[Layout, ...], buffers: list[Any]) -> tuple[list[Plan], int]:
        """An argument may be stored in several ways: a scalar as a uniform or in a texture."""
        plans = []
        for description, inputs, readings, output in self._passes:
            pairs = zip(inputs, readings, strict=True)
            signature = tuple(
                (shape, buffers[number].layout, order) for number, (shape, order) in pairs
            )
            plans.append(self._backend.plan(description, signature, buffers[output].layout))
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        self._plans[key] = found = plans, sum(plan.work for plan in plans)
        return found
