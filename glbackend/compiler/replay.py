"""A capture made ready to run again."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..device.plan import Plan
from ..device.textures import Texture
from ..dtypes import FLOAT32, INT32
from ..engine import Backend
from ..engine.storage import Storage
from ..glsl import Description
from ..glsl.layout import Layout
from ..shapes import Shape
from .chains import fuse_chains
from .epilogues import fuse_epilogues
from .graph import Node, Operand, prune
from .memory import assign_textures

_MOST_PLANS = 8


class _Pass(NamedTuple):
    description: Description
    inputs: list[int]
    shapes: list[Shape]
    output: int


class Replay:
    """Holds no intermediate textures between runs, so any number of threads may share it.

    Values are numbered: the arguments, then the textures that passes write, then the constants.
    """

    def __init__(
        self,
        backend: Backend,
        nodes: list[Node],
        arguments: Sequence[Storage],
        results: Sequence[Storage],
    ) -> None:
        wanted = set(results)
        nodes = _inline_scalars(backend, prune(nodes, wanted))
        nodes = fuse_epilogues(fuse_chains(nodes, wanted), wanted)
        self._backend = backend
        self._layouts, slots = assign_textures(backend, nodes, wanted)

        numbers = {value: number for number, value in enumerate(arguments)}
        numbers |= {value: len(arguments) + slot for value, slot in slots.items()}
        used = [*(operand.value for node in nodes for operand in node.inputs), *results]
        self._constants = [value for value in dict.fromkeys(used) if value not in numbers]
        first_constant = len(arguments) + len(self._layouts)
        numbers |= {value: first_constant + i for i, value in enumerate(self._constants)}
        self._results = [numbers[value] for value in results]

        self._passes = [
            _Pass(
                node.description,
                [numbers[value] for value, _ in node.inputs],
                [shape for _, shape in node.inputs],
                numbers[node.output],
            )
            for node in nodes
        ]
        self._plans: dict[tuple[Layout, ...], tuple[list[Plan], int]] = {}
        self._labels = [
            "+".join(node.kernels[:4]) + "+..." * (len(node.kernels) > 4) for node in nodes
        ]

    def run(self, arguments: list[Storage]) -> list[Storage]:
        backend = self._backend
        # The storages that are not returned hand their textures back when this call ends.
        written = [Storage(backend, backend.device.acquire(layout)) for layout in self._layouts]
        values = arguments + written + self._constants
        buffers = [value.buffer for value in values]
        key = tuple([value.require_buffer().layout for value in arguments])
        plans, work = self._plans.get(key) or self._make_plans(key, buffers)
        draws = [
            (plan, [buffers[number] for number in step.inputs], buffers[step.output])
            for plan, step in zip(plans, self._passes, strict=True)
        ]
        backend.draw(draws, work, self._labels)
        return [values[number] for number in self._results]

    def _make_plans(self, key: tuple[Layout, ...], buffers: list[Any]) -> tuple[list[Plan], int]:
        """An argument may be stored in several ways: a scalar as a uniform or in a texture."""
        plans = []
        for description, inputs, shapes, output in self._passes:
            layouts = (buffers[number].layout for number in inputs)
            signature = tuple(zip(shapes, layouts, strict=True))
            plans.append(self._backend.plan(description, signature, buffers[output].layout))
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        self._plans[key] = found = plans, sum(plan.work for plan in plans)
        return found


def _inline_scalars(backend: Backend, nodes: list[Node]) -> list[Node]:
    """Turn one-element constants into uniforms, which saves a fetch for every texel."""
    scalars: dict[Storage, Storage] = {}

    def inlined(operand: Operand) -> Operand:
        value, shape = operand
        if not isinstance(value.buffer, Texture) or math.prod(shape) != 1:
            return operand
        if value not in scalars:
            dtype = INT32 if value.buffer.layout.is_integer else FLOAT32
            scalars[value] = backend.upload(backend.download(value, (), dtype)).storage
        return Operand(scalars[value], shape)

    return [node._replace(inputs=tuple(map(inlined, node.inputs))) for node in nodes]
