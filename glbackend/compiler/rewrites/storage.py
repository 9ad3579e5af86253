"""Settles the order and the format in which values are stored."""

from __future__ import annotations

import math
import struct
from dataclasses import replace

from ...common.dtypes import FLOAT32, INT32
from ...device.textures import Inline
from ...glsl import Description
from ...glsl.expression import Apply, Load
from ..constants import prepared
from ..formulas import EPILOGUE, parts_of
from ..graph import Graph, Node, Operand, Value
from .rules import with_values

LARGEST_HALF = 65_519.996  # the largest float32 that rounds to a finite half float
_COPYING = ("opIdentity", "opSelect")


def arrange_results(graph: Graph) -> Graph:
    """Copy the results that would be left in blocks, since a user's tensors are row-major."""
    in_blocks = [
        node for node in graph.nodes if node.output in graph.results and graph.output_of(node)[1]
    ]
    copies = {
        node.output: _copy(node.output, replace(node.output), node.kernels) for node in in_blocks
    }
    results = tuple(copies[value].output if value in copies else value for value in graph.results)
    return replace(graph, nodes=(*graph.nodes, *copies.values()), results=results)


def store_halves(graph: Graph) -> Graph:
    """Under float16 precision, store constants and intermediates as half floats."""
    if graph.precision != "float16":
        return graph
    exact = _values_kept_exact(graph) | _sensitive_values(graph) | _masked_values(graph)
    _add_copies(graph, exact)
    sizes: dict[Value, int] = {}
    for node in graph.nodes:
        sizes |= {item.value: max(item.size, sizes.get(item.value, 0)) for item in node.inputs}
    halves: dict[Value, Value] = {}
    for value, size in sizes.items():
        if value.dtype is not FLOAT32 or value in exact or value.is_inline or value.is_half:
            continue
        halves[value] = replace(value, is_half=True)
        if value.storage:
            flat = replace(value, shape=(size,))
            half = prepared(
                graph.backend, _copy(flat, replace(flat, is_half=True), ()), [value.storage]
            )
            halves[value] = replace(halves[value], storage=half)
    nodes = [
        with_values(node, halves)._replace(output=halves.get(node.output, node.output))
        for node in graph.nodes
    ]
    return replace(graph, nodes=tuple(nodes))


def _values_kept_exact(graph: Graph) -> set[Value]:
    """Arguments, results, and the outputs of programs that declare themselves `exact`."""
    declared = [n.output for n in graph.nodes if n.description.promises.exact or n.overwrites]
    return {*graph.arguments, *graph.results, *declared}


def _add_copies(graph: Graph, exact: set[Value]) -> None:
    """A slice, join or gather of exact values is exact too: it may hold indices or coordinates."""
    for node in graph.nodes:
        work = node.description
        computes = any(type(t) is Apply and t.function not in _COPYING for t in work.epilogue)
        if not computes and (node.is_map or work.promises.copies):
            floats = [v for v, _ in node.inputs if v.dtype is FLOAT32 and not v.is_inline]
            if exact.issuperset(floats):
                exact.add(node.output)


def _sensitive_values(graph: Graph) -> set[Value]:
    """Constant vectors, converted integers, and intermediates that are broadcast.

    They take little room, and are often positions, frequencies or rates. A half float cannot
    count past 2048, and its error in a frequency grows with the position that multiplies it.
    """
    sensitive: set[Value] = set()
    matrices: set[Value] = set()
    for node in graph.nodes:
        matrices.update(item.value for item in node.inputs if item.size not in item.shape)
        dtypes = {value.dtype for value, _ in node.inputs if not value.is_inline}
        if node.is_map and dtypes == {INT32}:
            sensitive.add(node.output)
        for part in parts_of(node).values():
            sensitive.update(
                value for load, value in part.reads() if not value.storage and load.repeats
            )
    return sensitive | (graph.constants.keys() - matrices)


def _masked_values(graph: Graph) -> set[Value]:
    """Logits, the masks that go into them, and whatever else is given a huge negative number.

    A mask of -1e9 is out of a half float's range, and a row that it hides wholly would be NaN.
    """
    masked: set[Value] = set()
    for node in reversed(graph.nodes):
        names = node.description.promises.logits
        if node.output in masked:
            names = (*names, EPILOGUE)
        if any(_is_huge_and_negative(value) for value, _ in node.inputs):
            masked.add(node.output)
        for name, part in parts_of(node).items() if names else ():
            masked.update(value for _, value in part.reads() if name in names)
    return masked


def _is_huge_and_negative(value: Value) -> bool:
    buffer = value.storage and value.storage.buffer
    if not isinstance(buffer, Inline) or value.dtype is not FLOAT32:
        return False
    return bool(-math.inf < struct.unpack_from("=f", buffer.data)[0] < -LARGEST_HALF)


def _copy(source: Value, output: Value, kernels: tuple[str, ...]) -> Node:
    work = Description("Copy", source.shape, epilogue=(Load(0),))
    return Node(work, (Operand(source, source.shape),), output, kernels)
