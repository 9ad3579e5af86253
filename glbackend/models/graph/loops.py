"""Folds each Enter/Exit frame into one instruction, so that what is left has no cycles."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...common.errors import ModelError
from ..runtime import (
    CONTROL,
    MAX_DEPTH,
    WEIGHT,
    Edge,
    Environment,
    Instruction,
    Routine,
    dependencies_first,
)
from ..runtime.needs import Later
from .nodes import NodeDef
from .operations.control import run_while

PREVIOUS = -3  # the port under which a NextIteration's value reaches the next iteration

Frame = tuple[str, ...]


def fold_loops(
    nodes: Sequence[NodeDef], instructions: dict[str, Instruction], fetches: Sequence[Edge]
) -> list[Instruction]:
    """`nodes` have their dependencies first, and `instructions` has the instruction of each."""
    members: dict[Frame, list[Instruction]] = {(): []}
    exits: dict[Frame, list[Instruction]] = {}
    seen_in: dict[str, Frame] = {}
    switches = {Edge(node.name): instructions[node.name] for node in nodes if node.op == "Switch"}
    conditions: dict[Frame, Edge] = {}
    for node in nodes:
        instruction = instructions[node.name]
        sources = [edge.node for edge in instruction.reads if edge.port != PREVIOUS]
        frame = max((seen_in.get(name, ()) for name in sorted(sources)), key=len, default=())
        if node.op == "Enter":
            frame = (*frame, str(node.attr("frame_name", "")))
        if len(frame) > MAX_DEPTH:
            raise ModelError(f"loops are nested more than {MAX_DEPTH} deep")
        members.setdefault(frame, []).append(instruction)
        if node.op == "Exit":
            exits.setdefault(frame, []).append(instruction)
            if switch := switches.get(instruction.inputs[0]):
                conditions.setdefault(frame, switch.inputs[1])
        seen_in[node.name] = frame[:-1] if node.op == "Exit" else frame
    for frame in sorted(filter(None, members), key=len, reverse=True):
        members[frame[:-1]].append(
            _loop_instruction(
                frame[-1], members[frame], exits.get(frame, []), conditions.get(frame)
            )
        )
    for edge in [*fetches, *(edge for instruction in members[()] for edge in instruction.reads)]:
        if edge.port == PREVIOUS:
            raise ModelError(f"{edge} closes a loop that has no Enter")
        if edge.port != WEIGHT and seen_in.get(edge.node):
            raise ModelError(f"{edge} is inside a loop, which only an Exit node can leave")
    return _in_order(members[()])


def _in_order(instructions: Sequence[Instruction]) -> list[Instruction]:
    makers = {edge: instruction for instruction in instructions for edge in instruction.outputs}

    def dependencies(instruction: Instruction) -> Iterable[Instruction]:
        return [
            makers[edge] for edge in (*instruction.inputs, *instruction.controls) if edge in makers
        ]

    return dependencies_first(instructions, dependencies)


def _loop_instruction(
    name: str, instructions: list[Instruction], exits: list[Instruction], condition: Edge | None
) -> Instruction:
    """The frame's Merges hold the state. With its condition fed in, the same nodes are its body."""
    if not exits:
        raise ModelError(f"a node inside a loop is needed outside it, with no Exit from {name}")
    if condition is None:
        raise ModelError(f"the loop {name} has no Switch before an Exit")
    carried, initial, following, members = [], [], [], []
    for item in instructions:
        if back := [Edge(edge.node) for edge in item.inputs if edge.port == PREVIOUS]:
            if len(back) > 1 or len(item.inputs) != 2:
                raise ModelError(f"{item} must join one Enter and one NextIteration")
            carried.append(Edge(item.label, PREVIOUS))
            initial.append(item.inputs[1])
            following.append(back[0])
            item = replace(item, inputs=[carried[-1]])
        members.append(item)
    leaving = [edge for item in exits for edge in item.outputs]
    reads = [
        *(edge for item in members for edge in (*item.inputs, *item.controls)),
        *initial,
        *following,
    ]
    makers = {edge: item for item in members for edge in item.outputs}
    outer = [
        e for e in dict.fromkeys(reads) if e not in makers and e.port not in (PREVIOUS, WEIGHT)
    ]

    def part(feeds: list[Edge], fetches: list[Edge]) -> Routine:
        fed = {*feeds, *(Edge(edge.node, CONTROL) for edge in feeds)}

        def makers_of(edges: Iterable[Edge]) -> list[Instruction]:
            return [makers[edge] for edge in edges if edge in makers and edge not in fed]

        order = dependencies_first(
            makers_of(fetches), lambda i: makers_of([*i.inputs, *i.controls])
        )
        return Routine(order, [*outer, *feeds], fetches)

    start, test = part([], initial), part(carried, [condition])
    if any(not item.reads.isdisjoint(carried) for item in start.instructions):
        raise ModelError(f"the loop {name} starts from one of its own values")
    body, end = (part([*carried, condition], fetches) for fetches in (following, leaving))

    def loop(environment: Environment, *invariants: Any) -> list[Any] | Later:
        if isinstance(first := start.attempt(environment, invariants), Later):
            return first
        state = run_while(
            lambda inner, state: test.attempt(inner, [*invariants, *state]),
            lambda inner, state: body.attempt(inner, [*invariants, *state, np.array(True)]),
            first,
            environment,
        )
        if isinstance(state, Later):
            return state
        return end.attempt(environment, [*invariants, *state, np.array(False)])

    places = {edge: place for place, edge in enumerate(leaving)}
    return Instruction(f"the loop {name}", loop, outer, outputs=places)
