"""A parsed ONNX graph: names are resolved to edges, types are known, functions are inlined."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...common.shapes import Shape
from ..runtime import Edge
from .elements import Element

LAYERS_KEY = "pkg.torch.onnx.name_scopes"  # in the metadata of a node from PyTorch


@dataclass(eq=False)
class OnnxNode:
    """One use of an op. An optional input or output that is left out is None."""

    op: str  # with its domain in front, unless that is ONNX's own
    name: str
    opset: int
    attrs: dict[str, Any]  # decoded: numbers, text, tuples, arrays and subgraphs
    inputs: Sequence[Edge | None]
    input_types: Sequence[Element | None]
    outputs: Sequence[Edge | None] = ()
    output_types: Sequence[Element] = ()
    attr_types: dict[str, Element] = field(default_factory=dict)  # of the attrs that are arrays
    unsupported: list[str] = field(default_factory=list)  # why it cannot run, if it cannot
    layer: str = ""  # of the PyTorch module that it was exported from

    def __str__(self) -> str:
        place = f" in the layer {self.layer}" if self.layer else ""
        return f"{self.op} node {self.name}{place}"

    @property
    def output_type(self) -> Element:
        return self.output_types[0]

    def wants(self, place: int) -> bool:
        """Whether the file gives this output a name."""
        return place < len(self.outputs) and self.outputs[place] is not None

    @cached_property
    def reads(self) -> list[Edge]:
        """Its inputs, and what its subgraphs read from outside themselves."""
        captures = [edge for graph in self.subgraphs.values() for edge in graph.captures]
        return [*filter(None, self.inputs), *captures]

    @cached_property
    def subgraphs(self) -> dict[str, Subgraph]:
        return {name: value for name, value in self.attrs.items() if isinstance(value, Subgraph)}


@dataclass(eq=False)
class Subgraph:
    """A model's graph, a branch or a loop's body. Its nodes have their dependencies first."""

    inputs: Sequence[Edge]
    nodes: Sequence[OnnxNode]
    outputs: Sequence[Edge]
    output_types: Sequence[Element] = ()
    # What each output is declared as, with 0 for a free size. Only an empty loop needs them.
    output_shapes: Sequence[Shape] = ()
    fusable: bool = True  # False for the pieces that a fused node falls back on

    @cached_property
    def captures(self) -> list[Edge]:
        """The values that it reads from the graphs around it."""
        own = {*self.inputs, *(edge for node in self.nodes for edge in node.outputs)}
        reads = [*self.outputs, *(edge for node in self.nodes for edge in node.reads)]
        return [edge for edge in dict.fromkeys(reads) if edge not in own]
