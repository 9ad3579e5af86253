"""Finds a graph's learned weights, and its way into training mode."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence

from ...common.dtypes import BOOL, FLOAT32
from ...common.errors import ModelError
from ..base import InputSpec
from ..runtime import Edge
from .nodes import NodeDef, Nodes

# No gradient passes these: they give integers, booleans or positions.
_NOT_DIFFERENTIABLE = """
    ArgMax ArgMin Equal Greater GreaterEqual Less LessEqual NotEqual Shape ShapeN Size StopGradient
    NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5 Where
    Ceil Floor Round LowerBound UpperBound OnesLike ZerosLike
"""
_OPAQUE = frozenset(_NOT_DIFFERENTIABLE.split())
_MODE = re.compile("learning_phase|train", re.IGNORECASE)
_DROPOUT = re.compile("dropout|keep_prob", re.IGNORECASE)
_BRANCHES = {"Switch", "If", "StatelessIf"}


def training_switches(
    nodes: Sequence[NodeDef], inputs: Sequence[InputSpec], fed: Collection[str]
) -> list[str]:
    """The inputs, other than those fed, that put the graph in training mode when they are true.

    Raises if the graph shows that it was frozen for prediction. It has then lost dropout's rate
    and batch normalisation's momentum, and only its nodes' names tell where dropout was.
    """
    switches = [spec.name for spec in inputs if spec.dtype is BOOL and _MODE.search(spec.name)]
    for name, _, dtype in inputs:
        if dtype is FLOAT32 and _DROPOUT.search(name) and name not in fed:
            raise ModelError(f"in training mode, give the input {name!r}, which sets a dropout")
    ops = {node.op for node in nodes}
    draws = any(op.startswith("Random") for op in ops) and (switches or not ops & _BRANCHES)
    for node in nodes:
        if _has_fixed_statistics(node) or (not draws and _DROPOUT.search(node.name)):
            raise ModelError(
                f"the graph cannot run in training mode: {node.name} was frozen for prediction. "
                "Fine-tune with apply(training=False), or convert the model as a layers model"
            )
    return [name for name in switches if name not in fed]


def _has_fixed_statistics(node: NodeDef) -> bool:
    return node.op.startswith("FusedBatchNorm") and not node.attr("is_training", False)


def reached_by_gradients(nodes: Nodes, outputs: Iterable[Edge]) -> set[str]:
    reached: set[str] = set()
    pending = [edge.node for edge in outputs]
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += [edge.node for edge in _learned_inputs(nodes[name])]
    return reached


def _learned_inputs(node: NodeDef) -> tuple[Edge, ...]:
    if node.op in _OPAQUE or (node.op == "Cast" and node.attr("DstT", FLOAT32) is not FLOAT32):
        return ()
    # Batch normalisation's mean and variance are measured, not learned.
    return node.inputs[:3] if node.op.startswith("FusedBatchNorm") else node.inputs
