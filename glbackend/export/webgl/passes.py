"""Lays a schedule out over a fixed set of textures, as passes and loops for the player."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...common.dtypes import Array
from ...common.shapes import ceil_div
from ...compiler.graph import Graph, Node, Operand, Value
from ...compiler.memory import assign_textures
from ...compiler.schedule import Schedule
from ...device.textures import Inline
from ...engine import Backend
from ...engine.storage import Storage
from ...glsl import Description
from ...glsl.accessors import Input
from ...glsl.assemble import assemble
from ...glsl.division import Patches
from ...glsl.expression import Load
from ...glsl.layout import Blocking, Layout
from .recording import WEBGL, check_compiles

Json = dict[str, Any]

_PROMISED_SIDE = 2048  # of a viewport, on any device with WebGL 2


class Programs:
    """Passes that differ only in their sizes share a program, and programs share sources."""

    def __init__(self) -> None:
        self._sources: dict[str, int] = {}
        self._programs: dict[tuple[tuple[int, ...], tuple[str, ...]], int] = {}

    def number_of(self, vertex: str, fragment: str, samplers: tuple[str, ...]) -> int:
        sources = self._sources
        stages = tuple(sources.setdefault(text, len(sources)) for text in (vertex, fragment))
        return self._programs.setdefault((stages, samplers), len(self._programs))

    def described(self) -> Json:
        programs = [{"stages": stages, "samplers": names} for stages, names in self._programs]
        return {"programs": programs, "sources": list(self._sources)}


class Passes:
    """`arguments` and `results` are the numbers of the schedule's textures.

    Each of `loops` is the start and the end of some passes, and how often they run.
    """

    def __init__(self, backend: Backend, schedule: Schedule) -> None:
        self.passes: list[Json] = []
        self.loops: list[tuple[int, int, int]] = []
        self.layouts: list[Layout] = []
        self.contents: dict[int, tuple[int, int]] = {}  # where constants are among the weights
        self.weights = bytearray()
        self.programs = Programs()
        self._backend = backend
        self._constants: dict[Storage, int] = {}
        # Readers may give a constant different sizes.
        self._sizes: Counter[Storage] = Counter()
        for value, size in _reads(schedule):
            if value.storage:
                self._sizes[value.storage] = max(self._sizes[value.storage], size)
        self.arguments = [self._new_texture(value, value.size) for value in schedule.arguments]
        self.results = self._add_schedule(schedule, self.arguments)

    def _add_schedule(self, schedule: Schedule, arguments: list[int]) -> list[int]:
        numbers = dict(zip(schedule.arguments, arguments, strict=True))
        for work, inputs, outputs, repeats in schedule.parts:
            given = [numbers[value] for value in inputs]
            if isinstance(work, Graph):
                made = self._add_graph(work, given, outputs)
            elif repeats == 1:
                made = self._add_schedule(work, given)
            else:
                assert repeats is not None
                made = self._add_loop(work, given, repeats)
            numbers.update(zip(outputs, made, strict=True))
        return [numbers[value] for value in schedule.results]

    def _add_loop(self, body: Schedule, given: list[int], repeats: int) -> list[int]:
        """The carry has textures of its own, into which each round copies its results."""
        values = body.arguments[: len(body.results)]
        carry = [self._copied(value, source) for value, source in zip(values, given, strict=False)]
        start = len(self.passes)
        results = self._add_schedule(body, [*carry, *given[len(carry) :]])
        moves = [move for move in zip(values, results, carry, strict=True) if move[1] != move[2]]
        # One carry may take another's place, so that one is saved before it is overwritten.
        moves = [(v, self._copied(v, old) if old in carry else old, new) for v, old, new in moves]
        for move in moves:
            self._copied(*move)
        self.loops.append((start, len(self.passes), repeats))
        return carry

    def _add_graph(self, graph: Graph, arguments: list[int], likes: tuple[Value, ...]) -> list[int]:
        layouts, written = assign_textures(graph)
        numbers = dict(zip(graph.arguments, arguments, strict=True))
        numbers |= {value: len(self.layouts) + number for value, number in written.items()}
        self.layouts += layouts
        blockings = {node.output: graph.output_of(node)[1] for node in graph.nodes}
        for node in graph.nodes:
            if node.overwrites:
                numbers[node.output] = numbers[node.overwrites]
            self._add_pass(node, numbers, blockings)
        results: list[int] = []
        for value, like in zip(graph.results, likes, strict=True):
            number = self._constant(value) if value.storage else numbers[value]
            # The player reads back only one plane, and a later pass may overwrite a result.
            is_own = not value.storage and value not in graph.arguments and number not in results
            is_plain = is_own and self.layouts[number].planes == 1
            results.append(number if is_plain else self._copied(like, number))
        return results

    def _add_pass(
        self, node: Node, numbers: dict[Value, int], blockings: dict[Value, Blocking | None]
    ) -> None:
        description, output = node.description, self.layouts[numbers[node.output]]
        inputs, textures, scalars = [], [], b""
        for value, shape in node.inputs:
            if value.storage and isinstance(buffer := value.storage.buffer, Inline):
                inputs.append(Input(shape, buffer.layout))
                scalars += buffer.data
            else:
                textures.append(self._constant(value) if value.storage else numbers[value])
                inputs.append(Input(shape, self.layouts[textures[-1]], blockings.get(value)))
        shader = assemble(description, inputs, output, WEBGL.target_for(description))
        if not description.is_builtin:
            check_compiles(self._backend, shader, description.name)
        self.passes.append({
            "label": node.label,
            "program": self.programs.number_of(shader.vertex_text, shader.text, shader.samplers),
            "parameters": np.frombuffer(shader.uniform_data + scalars, np.int32).tolist(),
            "inputs": textures,
            "output": numbers[node.output],
            **_coverage(description, output),
        })  # fmt: skip

    def _copied(self, like: Value, source: int, target: int | None = None) -> int:
        old, new = (Value(like.shape, like.dtype) for _ in range(2))
        target = self._new_texture(new, new.size) if target is None else target
        if new.size:
            copy = Description("Copy", new.shape, epilogue=(Load(0),))
            node = Node(copy, (Operand(old, old.shape),), new, ("Copy",))
            self._add_pass(node, {old: source, new: target}, {})
        return target

    def _new_texture(self, value: Value, size: int) -> int:
        self.layouts.append(WEBGL.layout_for(size, value.dtype.is_integer, is_half=value.is_half))
        return len(self.layouts) - 1

    def _constant(self, value: Value) -> int:
        storage = value.storage
        assert storage
        if storage not in self._constants:
            size = self._sizes[storage]
            number = self._constants[storage] = self._new_texture(value, size)
            self.contents[number] = (len(self.weights), size)
            self.weights += self._stored_bits(storage, size).tobytes()
            self.weights += bytes(-len(self.weights) % 4)  # typed arrays must be aligned
        return self._constants[storage]

    def _stored_bits(self, storage: Storage, size: int) -> Array:
        """Nothing is converted, so NaNs and floats that stand for bits arrive as they are."""
        buffer = storage.require_buffer()
        if isinstance(buffer, Inline):
            return np.frombuffer(buffer.data, np.int32, size)
        words: Array = self._backend.device.call(buffer.read, size)
        return words


def _reads(schedule: Schedule) -> Iterator[tuple[Value, int]]:
    """Each value that needs a texture, and how many of its elements are read."""
    for work, _, outputs, _ in schedule.parts:
        if isinstance(work, Schedule):
            yield from _reads(work)
            continue
        operands = (item for node in work.nodes for item in node.inputs)
        yield from ((item.value, item.size) for item in operands if not item.value.is_inline)
        yield from zip(work.results, (value.size for value in outputs), strict=True)


def _coverage(description: Description, output: Layout) -> Json:
    """The viewport is doubled where the smallest device allows it; see runtime/vertex.glsl."""
    if isinstance(division := description.division, Patches):
        whole = output.width, output.height
        return {"extent": whole, "viewport": whole, "firstVertex": 0, "vertices": division.vertices}
    positions = description.invocations
    extent = min(positions, output.width), ceil_div(positions, output.width)
    is_doubled = 2 * max(extent) <= _PROMISED_SIDE
    viewport = [side * (1 + is_doubled) for side in extent]
    return {"extent": extent, "viewport": viewport, "firstVertex": 0 if is_doubled else 3}
