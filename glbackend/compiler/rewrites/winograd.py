"""Chooses the 3x3 convolutions that are quicker by Winograd's method."""

from __future__ import annotations

import math
from dataclasses import replace

from ...engine.packed import PackedStorage
from ...kernels.primitives.convolve import Conv2DProgram
from ...kernels.primitives.winograd import TERMS, WinogradProgram
from ..graph import Graph, Node, Value

_FEWEST_PATCHES = 8  # with fewer, reading the larger filters costs more than the product saves
_MOST_TERM_ELEMENTS = 1 << 24  # the terms take four times the room of their picture


def use_winograd(graph: Graph) -> Graph:
    """Only for constant filters, which are transformed once. Half floats would lose too much."""
    fewest_channels = graph.profile.costs.winograd_channels
    if fewest_channels is None or graph.precision != "float32":
        return graph
    quantised = _quantised(graph)
    chosen: dict[Value, Node] = {}
    total = 0
    for node in graph.nodes:
        if not isinstance(node.work, Conv2DProgram):
            continue
        filters, work = node.inputs[1].value, WinogradProgram(node.output.shape, node.work.geometry)
        is_fixed = filters.is_constant and filters not in quantised
        if is_fixed and (saving := _saving(node, work, fewest_channels)):
            chosen[node.output] = node._replace(work=work)
            total += saving
    if total < graph.profile.costs.winograd_saving:
        return graph
    return replace(graph, nodes=tuple(chosen.get(node.output, node) for node in graph.nodes))


def _saving(node: Node, work: WinogradProgram, fewest_channels: int) -> int:
    """The multiplications that the method saves, or 0 where it does not pay."""
    (_, (batch, *_)), (_, (*_, channels, columns)) = node.inputs
    if not work.fits or channels % 4 or columns % 4 or min(channels, columns) < fewest_channels:
        return 0
    patches = batch * math.prod(work.patch_counts)
    largest = TERMS * max(patches * channels, patches * columns, channels * columns)
    if patches < _FEWEST_PATCHES or largest > _MOST_TERM_ELEMENTS:
        return 0
    direct = batch * math.prod(work.geometry.output_size) * work.geometry.taps
    return max(direct - TERMS * patches, 0) * channels * columns


def _quantised(graph: Graph) -> set[Value]:
    """Quantised models count on whole numbers adding up exactly, which takes the direct sums.

    Nor may packed filters grow to 16 floats for every 9 weights.
    """
    found = {value for value, kept in graph.constants.items() if isinstance(kept, PackedStorage)}
    for node in graph.nodes:
        if node.is_map:
            sources = [value for value, _ in node.inputs]
            if any(value.dtype.is_integer or value in found for value in sources):
                found.add(node.output)
    return found
