"""What a capture computes: values, and the nodes that make them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..common.dtypes import DType
from ..common.lazy import lazy
from ..common.shapes import Shape
from ..device.profile import DeviceProfile
from ..device.textures import Inline
from ..engine import Backend, Tensor
from ..engine.compound import CompoundProgram
from ..engine.storage import Storage
from ..glsl import Description
from ..glsl.expression import Move
from ..glsl.layout import Blocking, Layout
from ..kernels.primitives.elementwise import in_row_major_order

_NAMES_SHOWN = 4


@dataclass(eq=False, slots=True)
class Value:
    """An argument, a constant or a node's result. Readers may give it other shapes.

    It is never changed. A frozen dataclass would take three times as long to make.
    """

    shape: Shape
    dtype: DType
    is_constant: bool = False  # it depends on no argument
    storage: Storage | None = None  # of a constant that no node computes
    is_half: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_inline(self) -> bool:
        """Whether it reaches shaders as a uniform, and so needs no texture unit."""
        return self.storage is not None and type(self.storage.content) is Inline

    def __str__(self) -> str:
        return f"{'float16' if self.is_half else self.dtype}{list(self.shape)}"


class Operand(NamedTuple):
    value: Value
    shape: Shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Node(NamedTuple):
    """`work` is a compound program, such as a product, or else the `Description` of one pass.

    A description without a body is an elementwise map, and one with a body is an opaque program.
    Once every rewrite has run, all nodes are descriptions.
    """

    work: Description | CompoundProgram
    inputs: tuple[Operand, ...]
    output: Value
    kernels: tuple[str, ...]
    overwrites: Value | None = None  # whose texture it patches, instead of filling a new one

    @property
    def description(self) -> Description:
        assert isinstance(self.work, Description)
        return self.work

    @property
    def is_map(self) -> bool:
        return isinstance(self.work, Description) and self.work.body is None

    @property
    def is_program(self) -> bool:
        return isinstance(self.work, Description) and self.work.body is not None

    @property
    def move(self) -> Move | None:
        """Set for a map that only copies elements."""
        return self.work.move if isinstance(self.work, Description) else None

    @property
    def label(self) -> str:
        return "+".join(self.kernels[:_NAMES_SHOWN]) + "+..." * (len(self.kernels) > _NAMES_SHOWN)

    def run(self, backend: Backend, storages: Iterable[Storage]) -> Tensor:
        """Do the node's work on these inputs: at once, or into the recording under way."""
        pairs = zip(storages, self.inputs, strict=True)
        tensors = [Tensor(storage, shape, value.dtype) for storage, (value, shape) in pairs]
        if not isinstance(self.work, Description):
            return backend.run_webgl_program(self.work, tensors, self.output.dtype)
        output = self.output
        drawn = backend.execute(self.work, tensors, output.dtype, is_half=output.is_half)
        return in_row_major_order(backend, drawn)


@dataclass(frozen=True)
class Graph:
    """Nodes in an order in which they can run, built for `profile`. `print` lists them."""

    backend: Backend  # where the constants are
    profile: DeviceProfile
    arguments: tuple[Value, ...]
    nodes: tuple[Node, ...]
    results: tuple[Value, ...]
    donated: frozenset[Value] = frozenset()
    precision: str = "float32"
    is_general: bool = False  # it was recorded with symbols, for a family of sizes

    @property
    def constants(self) -> dict[Value, Storage]:
        used = [*(value for node in self.nodes for value, _ in node.inputs), *self.results]
        return {value: value.storage for value in used if value.storage}

    def readers(self) -> Counter[Value]:
        """How many nodes read each value. Being a result counts as one."""
        reads = [value for node in self.nodes for value in {value for value, _ in node.inputs}]
        return Counter([*reads, *self.results])

    def output_of(self, node: Node) -> tuple[Layout, Blocking | None]:
        """The texture that a finished node needs, and its order if that is not row-major."""
        output = node.output
        return self.profile.output_of(
            node.description, output.dtype.is_integer, is_half=output.is_half
        )

    @lazy
    def textures(self) -> dict[Value, tuple[Layout, Blocking | None]]:
        """`output_of` each node."""
        return {node.output: self.output_of(node) for node in self.nodes}

    def __repr__(self) -> str:
        names = {value: f"x{number}" for number, value in enumerate(self.arguments)}
        names |= {value: f"c{number}" for number, value in enumerate(self.constants)}
        names |= {node.output: f"v{number}" for number, node in enumerate(self.nodes)}
        lines = [f"graph({', '.join(f'{names[value]}: {value}' for value in self.arguments)}):"]
        for node in self.nodes:
            inputs = ", ".join(f"{names[value]}{list(shape)}" for value, shape in node.inputs)
            kind = (
                node.work.name if isinstance(node.work, Description) else type(node.work).__name__
            )
            note = "map" if node.is_map else kind
            note += f", in place of {names[node.overwrites]}" if node.overwrites else ""
            lines.append(
                f"  {names[node.output]}: {node.output} = {node.label}({inputs})  # {note}"
            )
        lines.append(f"  return {', '.join(names[value] for value in self.results)}")
        return "\n".join(lines)
