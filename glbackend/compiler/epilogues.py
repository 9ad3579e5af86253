"""Fuses an elementwise pass into the program whose result it reads."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from ..engine.storage import Storage
from ..glsl import MAX_INPUTS
from ..glsl.expression import Head, Load
from .chains import texture_reads
from .graph import Node


def fuse_epilogues(nodes: list[Node], results: set[Storage]) -> list[Node]:
    uses = Counter([*results, *(operand.value for node in nodes for operand in node.inputs)])
    fused: dict[Storage, Node] = {}
    for node in nodes:
        if node.is_elementwise:
            node = _absorb_a_producer(node, fused, uses)
        fused[node.output] = node
    return list(fused.values())


def _absorb_a_producer(node: Node, earlier: dict[Storage, Node], uses: Counter[Storage]) -> Node:
    steps = node.description.epilogue
    load_places = [place for place, step in enumerate(steps) if isinstance(step, Load)]
    for index, place in enumerate(load_places):
        value = node.inputs[index].value
        head = earlier.get(value)
        if head is None or uses[value] > 1 or steps[place] != Load("same"):
            continue
        program = head.description
        inputs = head.inputs + node.inputs[:index] + node.inputs[index + 1 :]
        if program.epilogue or program.kind == "block" or texture_reads(inputs) > MAX_INPUTS:
            continue
        del earlier[value]
        epilogue = (*steps[:place], Head(head.dtype), *steps[place + 1 :])
        kernels = tuple(dict.fromkeys(head.kernels + node.kernels))
        return Node(replace(program, epilogue=epilogue), inputs, node.output, node.dtype, kernels)
    return node
