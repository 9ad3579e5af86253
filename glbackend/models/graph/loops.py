"""Folds each Enter/Exit frame into one instruction, so that what is left has no cycles."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ...common.errors import ModelError
from ..runtime import (
    MAX_DEPTH,
    WEIGHT,
    Edge,
    Environment,
    Instruction,
    Routine,
    dependencies_first,
    iterations,
)
from .nodes import NodeDef

PREVIOUS = -3  # the port under which a NextIteration's value reaches the next iteration

Frame = tuple[str, ...]


def fold_loops(
    nodes: Sequence[NodeDef], instructions: dict[str, Instruction], fetches: Sequence[Edge]
) -> list[Instruction]:
    """`nodes` have their dependencies first, and `instructions` has the instruction of each."""
    members: dict[Frame, list[Instruction]] = {(): []}
    exits: dict[Frame, list[Instruction]] = {}
    seen_in: dict[str, Frame] = {}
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
        seen_in[node.name] = frame[:-1] if node.op == "Exit" else frame
    for frame in sorted(filter(None, members), key=len, reverse=True):
        members[frame[:-1]].append(
            _loop_instruction(frame[-1], members[frame], exits.get(frame, []))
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
    name: str, instructions: list[Instruction], exits: list[Instruction]
) -> Instruction:
    if not exits:
        raise ModelError(f"a node inside a loop is needed outside it, with no Exit from {name}")
    reads = dict.fromkeys(
        edge
        for instruction in instructions
        for edge in (*instruction.inputs, *instruction.controls)
    )
    carried = [edge for edge in reads if edge.port == PREVIOUS]
    following = [Edge(edge.node) for edge in carried]
    leaving = [edge for instruction in exits for edge in instruction.outputs]
    made = {edge for instruction in instructions for edge in instruction.outputs}
    outer = [e for e in (*reads, *following) if e not in made and e.port not in (PREVIOUS, WEIGHT)]
    body = Routine(_in_order(instructions), [*outer, *carried], [*leaving, *following])

    def loop(environment: Environment, *invariants: Any) -> list[Any]:
        results, state = [], [None] * len(carried)
        for number in iterations():
            fetched = body.run(environment.in_iteration(number), [*invariants, *state])
            results, state = fetched[: len(leaving)], fetched[len(leaving) :]
            if any(v is not None for v in results) or all(v is None for v in state):
                break
        return results

    places = {edge: place for place, edge in enumerate(leaving)}
    return Instruction(f"the loop {name}", loop, outer, outputs=places)
