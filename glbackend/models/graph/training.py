"""Tells a graph's learned weights from its other constants."""

from __future__ import annotations

from collections.abc import Iterable

from ...common.dtypes import FLOAT32
from ..runtime import Edge
from .nodes import NodeDef, Nodes

# No gradient passes these: they give integers, booleans or positions.
_NOT_DIFFERENTIABLE = """
    ArgMax ArgMin Equal Greater GreaterEqual Less LessEqual NotEqual Shape ShapeN Size StopGradient
    NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5 Where
    Ceil Floor Round LowerBound UpperBound OnesLike ZerosLike
"""
_OPAQUE = frozenset(_NOT_DIFFERENTIABLE.split())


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
