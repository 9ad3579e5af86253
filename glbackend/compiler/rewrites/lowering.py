"""Replaces compound programs with the passes that carry them out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...common.dtypes import DType
from ...common.shapes import Shape
from ...engine import Tensor
from ...engine.backends import CompoundProgram
from ...engine.state import state
from ...glsl import Description
from ...kernels.dynamic_slicing import SliceUpdateProgram
from ..graph import Graph, Node
from ..recorder import Recorder
from .rules import apply_rules


def lower_operations(graph: Graph) -> Graph:
    """Lower reductions and products. Updates are lowered last."""

    def lower(node: Node, _: object) -> list[Node] | None:
        work = node.work
        return (
            None
            if isinstance(work, (Description, SliceUpdateProgram))
            else _record(graph, node, work.run)
        )

    return apply_rules(graph, lower)


def lower_updates(graph: Graph) -> Graph:
    """Write an update into its operand's own texture, if that is donated and never read again."""
    last_reader = {value: node for node in graph.nodes for value, _ in node.inputs}
    writable = set(graph.donated)
    nodes = []
    for node in graph.nodes:
        if not isinstance(update := node.work, SliceUpdateProgram):
            nodes.append(node)
            continue
        target = node.inputs[0].value
        is_whole = node.inputs[0].size == target.size
        if (
            is_whole
            and target in writable
            and target not in graph.results
            and last_reader[target] is node
        ):
            *earlier, patch = _record(graph, node, update.patch)
            nodes += [*earlier, patch._replace(overwrites=target)]
            writable.add(node.output)
        else:
            nodes += _record(graph, node, update.run)
    return replace(graph, nodes=tuple(nodes))


class _Lowering(Recorder):
    """Runs a compound program at once, so that only the passes within it are noted."""

    def note(
        self,
        work: Description | CompoundProgram,
        inputs: Sequence[Tensor],
        shape: Shape,
        dtype: DType,
    ) -> Tensor:
        if isinstance(work, Description):
            return super().note(work, inputs, shape, dtype)
        return Tensor(work.run(self.backend, *inputs).storage, shape, dtype)


def _record(graph: Graph, node: Node, run: Callable[..., Tensor]) -> list[Node]:
    recorder = _Lowering(graph.backend, graph.profile)
    tensors = [Tensor(recorder.stand_in(value), shape, value.dtype) for value, shape in node.inputs]
    outer = state.kernel
    try:
        state.kernel = node.label
        recorder.record(run, graph.backend, *tensors)
    finally:
        state.kernel = outer
    *earlier, last = (part._replace(kernels=node.kernels) for part in recorder.nodes)
    return [*earlier, last._replace(output=node.output)]
