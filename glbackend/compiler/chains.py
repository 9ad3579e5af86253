"""Fuses elementwise passes into each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ..engine.storage import Storage
from ..glsl import MAX_INPUTS
from ..glsl.expression import Apply, Load, Step
from .graph import Node, Operand

_MAX_STEPS = 96  # keeps compile times and register use down
_MAX_READS = 2 * MAX_INPUTS
# A value that several passes need is recomputed in each, instead of stored, if it is this cheap.
_RECOMPUTE_IN = 3
_RECOMPUTE_READS = 2
_RECOMPUTE_PASSES = 12

_SAME = Load("same")


def fuse_chains(nodes: list[Node], results: set[Storage]) -> list[Node]:
    inlinable = _choose_inlined(nodes, results)
    pending: dict[Storage, Node] = {}  # fused so far, and not yet given a pass of their own
    fused: list[Node] = []
    for node in nodes:
        if node.is_elementwise:
            while not _fits(merged := _inline(node, pending)):
                candidates = [pending[value] for value, _ in node.inputs if value in pending]
                largest = max(candidates, key=lambda other: len(other.description.epilogue))
                fused.append(pending.pop(largest.output))
            node = merged
        if node.output in inlinable:
            pending[node.output] = node
        else:
            fused.append(node)
    return fused


def loads_of(node: Node) -> Iterator[tuple[Load, Operand]]:
    """Pair an elementwise pass's inputs with the steps that read them."""
    loads = (step for step in node.description.epilogue if isinstance(step, Load))
    return zip(loads, node.inputs, strict=True)


def _choose_inlined(nodes: list[Node], results: set[Storage]) -> set[Storage]:
    """Find the elementwise values that need no texture."""
    stored = set(results)
    for node in nodes:
        if node.is_elementwise:
            stored.update(operand.value for load, operand in loads_of(node) if load != _SAME)
        else:
            stored.update((node.output, *(operand.value for operand in node.inputs)))

    # What recomputing each value would take: the textures read, and the passes repeated.
    cheap: dict[Storage, tuple[set[Storage], set[Storage]]] = {}
    candidates = {node.output for node in nodes} - stored
    for node in nodes:
        if node.output not in candidates:
            continue
        reads, passes = set(), {node.output}
        for load, (value, _) in loads_of(node):
            if value in cheap:
                reads |= cheap[value][0]
                passes |= cheap[value][1]
            elif load == _SAME:
                reads.add(value)
        is_shallow = all(v in cheap or v not in candidates for v, _ in node.inputs)
        if is_shallow and len(reads) <= _RECOMPUTE_READS and len(passes) <= _RECOMPUTE_PASSES:
            cheap[node.output] = reads, passes

    inlined = set()
    needed_by: dict[Storage, set[Storage]] = defaultdict(set)
    for node in reversed(nodes):
        users = needed_by[node.output]
        if node.output in candidates and len(users) <= (
            _RECOMPUTE_IN if node.output in cheap else 1
        ):
            inlined.add(node.output)
        else:
            users = {node.output}
        for value, _ in node.inputs:
            needed_by[value] |= users
    return inlined


def _inline(node: Node, pending: dict[Storage, Node]) -> Node:
    """Substitute the pending producers of a pass's inputs, computing repeated steps once."""
    places: dict[tuple[Step, Storage | None], int] = {}
    inputs: list[Operand] = []
    kernels: dict[str, None] = {}

    def append(part: Node) -> int:
        operands = iter(part.inputs)
        renumbered: list[int] = []
        for step in part.description.epilogue:
            operand = next(operands) if isinstance(step, Load) else None
            # A producer's own inputs were settled when it was fused.
            if operand and part is node and operand.value in pending:
                renumbered.append(append(pending[operand.value]))  # noqa: F821
                continue
            if isinstance(step, Apply):
                step = step._replace(arguments=tuple(renumbered[i] for i in step.arguments))
            key = (step, operand.value if operand else None)
            if operand and key not in places:
                inputs.append(operand)
            renumbered.append(places.setdefault(key, len(places)))
        kernels.update(dict.fromkeys(part.kernels))
        return renumbered[-1]

    append(node)
    del append  # it refers to itself, and that cycle would keep the constants alive
    description = replace(node.description, epilogue=tuple(step for step, _ in places))
    return Node(description, tuple(inputs), node.output, node.dtype, tuple(kernels))


def texture_reads(inputs: tuple[Operand, ...]) -> int:
    return sum(value.buffer is None or value.buffer.layout.width > 0 for value, _ in inputs)


def _fits(node: Node) -> bool:
    return (
        len(node.description.epilogue) <= _MAX_STEPS
        and len(node.inputs) <= _MAX_READS
        and texture_reads(node.inputs) <= MAX_INPUTS
    )
