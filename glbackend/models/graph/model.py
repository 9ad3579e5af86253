"""The GraphModel class."""

from __future__ import annotations

import difflib
import weakref
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ...dtypes import Array
from ...engine import Tensor, TensorLike, as_tensor
from ...errors import ArgumentError, ModelError
from ..base import Model, Predictor, Tensors
from ..document import Document, malformed
from ..weights import Weights
from .compiler import Compiler, check_supported
from .nodes import CONTROL, Slot, parse_nodes, resolve
from .operations.tables import TABLE_WRITERS
from .program import Program
from .signature import Signature, listed
from .stages import StagedProgram
from .training import reached_by_gradients
from .values import Context


class GraphModel(Model):
    format = "graph-model"

    def __init__(self, document: Document, arrays: Mapping[str, Array]) -> None:
        super().__init__(document, arrays)
        graphs = [document["modelTopology"], document.get("modelInitializer") or {}]
        compilers = [
            Compiler(parse_nodes(graph.get("node") or []), graph.get("library"), arrays)
            for graph in graphs
        ]
        check_supported(node for compiler in compilers for node in compiler.all_nodes())
        for compiler in compilers:
            compiler.compile_functions()
        self._compiler = compilers[0]
        self._signature = signature = Signature(document, self._compiler.nodes)
        self.inputs, self.outputs = signature.inputs, signature.outputs
        self._optional_inputs = signature.optional_inputs
        self._tables: dict[str, Any] = {}
        self._resources = self._initialize(compilers[1], Context(Weights(arrays), self._tables))
        self._usual = (tuple(spec.name for spec in self.inputs), tuple(self.outputs))
        self._usual_program = self._compile(*self._usual)

    def _initialize(self, compiler: Compiler, context: Context) -> list[Any]:
        """Fill the hash tables, and return the handles that the graph takes as inputs."""
        written = (self._document.get("initializerSignature") or {}).get("outputs")
        handles = {info["resourceId"]: s for s, info in listed(compiler.nodes, written).values()}
        writers = [Slot(n.name, CONTROL) for n in compiler.nodes.values() if n.op in TABLE_WRITERS]
        with malformed("the initializer"):
            wanted = [handles[key] for key in self._signature.resources.values()]
            results = compiler.compile([], [*wanted, *writers]).run(context, [])
        self._tables.update({k: table._replace(fixed=True) for k, table in self._tables.items()})
        return results[: len(wanted)]

    def _compile(self, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> Program:
        feeds = [*self._signature.resources, *(resolve(self._compiler.nodes, n) for n in inputs)]
        return self._compiler.compile(feeds, [self._output_slot(name) for name in outputs])

    def _program(self, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> Program:
        usual = (inputs, outputs) == self._usual
        return self._usual_program if usual else self._compile(inputs, outputs)

    def _output_slot(self, name: str) -> Slot:
        nodes = self._compiler.nodes
        if name not in self.outputs:
            name = self._signature.output_aliases.get(name, name)
        if name.split(":")[0] not in nodes:
            close = "".join(f"; try {c!r}" for c in difflib.get_close_matches(name, nodes, 1))
            raise ArgumentError(f"the graph has no node {name!r}{close}")
        with malformed(f"the output {name}"):
            return resolve(nodes, name)

    def _evaluate(
        self,
        weights: Weights,
        inputs: Tensors,
        outputs: tuple[str, ...],
        training: bool = False,
        seed: TensorLike | None = None,
    ) -> Tensors:
        program = self._program(tuple(inputs), outputs)
        context = Context(weights, self._tables, seed)
        return _as_outputs(outputs, program.run(context, [*self._resources, *inputs.values()]))

    def _predictor(self, weights: Weights, outputs: tuple[str, ...]) -> Predictor:
        model = weakref.proxy(self)

        @lru_cache(maxsize=4)
        def staged(inputs: tuple[str, ...]) -> StagedProgram:
            return StagedProgram(model._program(inputs, outputs), Context(weights, model._tables))

        def predict(inputs: Tensors) -> Tensors:
            results = staged(tuple(inputs)).run([*model._resources, *inputs.values()])
            return _as_outputs(outputs, results)

        return predict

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
        names = reached_by_gradients(self._compiler.nodes, map(self._output_slot, self.outputs))
        functions = self._compiler.functions.values()
        return names.union(*(reached_by_gradients(f.nodes, f.results) for f in functions))


def _as_outputs(names: Sequence[str], values: Sequence[Any]) -> Tensors:
    for name, value in zip(names, values, strict=True):
        if value is None:
            raise ModelError(f"the output {name} is on a branch that was not taken")
        if not isinstance(value, (Tensor, np.ndarray)):
            raise ModelError(f"the output {name} is a list or a table, not a tensor")
    return dict(zip(names, map(as_tensor, values), strict=True))
