"""Captured passes. Values are storages: those with a buffer are constants."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..dtypes import DType
from ..engine import Backend
from ..engine.backends import Pass
from ..engine.state import state
from ..engine.storage import Storage
from ..glsl import Description
from ..shapes import Shape

# A scalar spread over more elements than this is cheaper to fuse than to keep as a constant.
_LARGEST_FOLDED_SPLAT = 4096


class Operand(NamedTuple):
    value: Storage
    shape: Shape


class Node(NamedTuple):
    description: Description
    inputs: tuple[Operand, ...]
    output: Storage
    dtype: DType
    kernels: tuple[str, ...]

    @property
    def is_elementwise(self) -> bool:
        return self.description.source is None


class Recorder:
    """An executor that runs passes on constants at once, and only notes the others."""

    def __init__(self, backend: Backend, arguments: Iterable[Storage]) -> None:
        self.nodes: list[Node] = []
        self._backend = backend
        self._captured = set(arguments)

    def check(self, value: Storage) -> None:
        """Refuse a value that leaked from another capture."""
        if value not in self._captured and value.strings is None:
            value.require_buffer()

    def execute(self, work: Pass) -> None:
        description, inputs, output = work
        for item in inputs:
            self.check(item.storage)
        is_splat = (
            description.source is None
            and description.size > _LARGEST_FOLDED_SPLAT
            and all(item.size == 1 for item in inputs)
        )
        if not is_splat and all(item.storage.buffer for item in inputs):
            self._backend.execute(work)
            return
        operands = tuple(Operand(item.storage, item.shape) for item in inputs)
        kernel = state.kernel or description.name
        self.nodes.append(Node(description, operands, output.storage, output.dtype, (kernel,)))
        self._captured.add(output.storage)


def prune(nodes: list[Node], results: Iterable[Storage]) -> list[Node]:
    """Drop the passes that no result depends on."""
    needed, kept = set(results), []
    for node in reversed(nodes):
        if node.output in needed:
            needed.update(operand.value for operand in node.inputs)
            kept.append(node)
    return kept[::-1]
