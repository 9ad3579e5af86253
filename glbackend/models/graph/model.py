"""The GraphModel class."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ...common.errors import ArgumentError, suggestion
from ...common.packing import StoredArray
from ...engine import TensorLike, tensor
from ..base import Tensors
from ..document import Document, located, malformed, parsing
from ..runtime import CONTROL, DataflowModel, Edge, Environment, Routine
from ..weights import Weights
from .compiler import Compiler
from .nodes import parse_nodes, resolve
from .operations.tables import TABLE_WRITERS
from .signature import GraphSignature, listed
from .training import reached_by_gradients, training_switches


class GraphModel(DataflowModel):
    format = "graph-model"

    def __init__(self, document: Document, arrays: Mapping[str, StoredArray]) -> None:
        super().__init__(document, arrays)
        graphs = [document["modelTopology"], document.get("modelInitializer") or {}]
        with parsing():
            self._compiler, initializer = (
                Compiler(parse_nodes(graph.get("node") or []), graph.get("library"), arrays)
                for graph in graphs
            )
            self._signature = signature = GraphSignature(document, self._compiler.nodes)
        self.inputs, self.outputs = signature.inputs, signature.outputs
        self._optional_inputs = signature.optional_inputs
        self._tables = {}
        self._resources = self._initialize(initializer, self._environment(Weights(arrays)))
        self._compile_usual()

    def _initialize(self, compiler: Compiler, environment: Environment) -> list[Any]:
        """Fill the hash tables, and return the handles that the graph takes as inputs."""
        writers = [Edge(n.name, CONTROL) for n in compiler.nodes.values() if n.op in TABLE_WRITERS]
        with malformed("the initializer"):
            written = (self._document.get("initializerSignature") or {}).get("outputs")
            outputs = listed(compiler.nodes, written).values()
            handles = {info["resourceId"]: edge for edge, info in outputs}
            wanted = [handles[key] for key in self._signature.resources.values()]
            routine = compiler.compile([], [*wanted, *writers])
        with located("the initializer"):
            results = routine.run(environment, [])
        tables = environment.tables
        tables.update({name: table._replace(fixed=True) for name, table in tables.items()})
        return results[: len(wanted)]

    def _compile(self, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> Routine:
        feeds = [*self._signature.resources, *(resolve(self._compiler.nodes, n) for n in inputs)]
        fetches = [self._output_edge(name) for name in outputs]
        with malformed("the graph"):
            return self._compiler.compile(feeds, fetches)

    def _train(
        self, weights: Weights, inputs: Tensors, seed: TensorLike | None
    ) -> tuple[Tensors, Tensors]:
        specs = [*self.inputs, *self._optional_inputs]
        switches = training_switches(self._compiler.all_nodes(), specs, inputs)
        return super()._train(weights, inputs | dict.fromkeys(switches, tensor(True)), seed)

    def _output_edge(self, name: str) -> Edge:
        nodes = self._compiler.nodes
        if name not in self.outputs:
            name = self._signature.output_aliases.get(name, name)
        if name.split(":")[0] not in nodes:
            raise ArgumentError(f"the graph has no node {name!r}{suggestion(name, nodes)}")
        with malformed(f"the output {name}"):
            return resolve(nodes, name)

    def _input_name(self, alias: str) -> str:
        if any(spec.name == alias for spec in self.inputs):
            return alias
        return self._signature.input_aliases.get(alias, alias).removesuffix(":0")

    def _operations(self) -> list[str]:
        return [node.op for node in self._compiler.all_nodes() if node.op != "Const"]

    def _is_trainable(self, name: str) -> bool:
        """Scalars are left out: they are a graph's fixed numbers, such as a scale or an epsilon."""
        shape = self._weights.shape(name)
        return bool(shape) and all(shape) and name in self._learned

    @cached_property
    def _learned(self) -> set[str]:
        names = reached_by_gradients(self._compiler.nodes, map(self._output_edge, self.outputs))
        functions = self._compiler.functions.values()
        return names.union(*(reached_by_gradients(f.nodes, f.results) for f in functions))
