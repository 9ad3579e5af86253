"""A capture made ready to run again."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..device.textures import Buffer, Texture
from ..dtypes import FLOAT32, INT32
from ..engine import Backend
from ..engine.storage import Storage
from .chains import fuse_chains
from .epilogues import fuse_epilogues
from .graph import Node, Operand, prune
from .memory import assign_textures


class Replay:
    """Holds no intermediate textures between runs, so any number of threads may share it.

    Values are numbered: the arguments, then the textures that passes write, then the constants.
    """

    def __init__(
        self,
        backend: Backend,
        nodes: list[Node],
        arguments: dict[Storage, Buffer],
        results: Sequence[Storage],
    ) -> None:
        """`arguments` maps each placeholder to a buffer like those that it will stand for."""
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

        layouts = {value: buffer.layout for value, buffer in arguments.items()}
        layouts |= {value: self._layouts[slot] for value, slot in slots.items()}
        layouts |= {value: value.buffer.layout for value in self._constants if value.buffer}
        self._passes = [
            (
                backend.plan(
                    node.description,
                    tuple((shape, layouts[value]) for value, shape in node.inputs),
                    layouts[node.output],
                ),
                [numbers[value] for value, _ in node.inputs],
                numbers[node.output],
            )
            for node in nodes
        ]
        self._work = sum(plan.work for plan, _, _ in self._passes)
        self._labels = [
            "+".join(node.kernels[:4]) + "+..." * (len(node.kernels) > 4) for node in nodes
        ]

    def run(self, arguments: list[Storage]) -> list[Storage]:
        backend = self._backend
        # The storages that are not returned hand their textures back when this call ends.
        written = [Storage(backend, backend.device.acquire(layout)) for layout in self._layouts]
        values = arguments + written + self._constants
        buffers = [value.buffer for value in values]
        draws = [(plan, [buffers[i] for i in ins], buffers[out]) for plan, ins, out in self._passes]
        backend.draw(draws, self._work, self._labels)
        return [values[number] for number in self._results]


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
