"""Chooses the 3x3 convolutions that are quicker by Winograd's method."""

from __future__ import annotations

import math
from dataclasses import replace

from ...common.symbols import derive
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
    candidates: dict[Value, tuple[Node, int]] = {}
    for node in graph.nodes:
        if not isinstance(node.work, Conv2DProgram):
            continue
        filters, work = node.inputs[1].value, WinogradProgram(node.output.shape, node.work.geometry)
        is_fixed = filters.is_constant and filters not in quantised
        (batch, *_), (*_, channels, columns) = (shape for _, shape in node.inputs)
        is_wide = min(channels, columns) >= fewest_channels and not (channels % 4 or columns % 4)
        if is_fixed and is_wide and work.fits:
            patches = batch * math.prod(work.patch_counts)
            direct = batch * math.prod(work.geometry.output_size) * work.geometry.taps
            saving = derive(_saving, patches, direct, channels, columns)
            candidates[node.output] = node._replace(work=work), saving
    if sum(saving for _, saving in candidates.values()) < graph.profile.costs.winograd_saving:
        return graph
    chosen = {value: node for value, (node, saving) in candidates.items() if saving}
    return replace(graph, nodes=tuple(chosen.get(node.output, node) for node in graph.nodes))


def _saving(patches: int, direct: int, channels: int, columns: int) -> int:
    """The multiplications that the method saves, or 0 where it does not pay."""
    largest = TERMS * max(patches * channels, patches * columns, channels * columns)
    if patches < _FEWEST_PATCHES or largest > _MOST_TERM_ELEMENTS:
        return 0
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
