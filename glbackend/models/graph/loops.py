"""Folds each Enter/Exit frame into one step, so that what is left has no cycles."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ...errors import ModelError
from .nodes import Node, Slot, dependencies_first
from .operations.control import iterations
from .program import WEIGHT, Program, Step
from .values import Context

MAX_DEPTH = 32  # of loops in loops, and of functions in functions
PREVIOUS = -3  # the port under which a NextIteration's value reaches the next iteration

Frame = tuple[str, ...]


def fold_loops(
    nodes: Sequence[Node], steps: dict[str, Step], fetches: Sequence[Slot]
) -> list[Step]:
    """`nodes` have their dependencies first, and `steps` has the step of each."""
    members: dict[Frame, list[Step]] = {(): []}
    exits: dict[Frame, list[Step]] = {}
    seen_in: dict[str, Frame] = {}
    for node in nodes:
        step = steps[node.name]
        sources = [slot.node for slot in step.reads if slot.port != PREVIOUS]
        frame = max((seen_in.get(name, ()) for name in sorted(sources)), key=len, default=())
        if node.op == "Enter":
            frame = (*frame, str(node.attr("frame_name", "")))
        if len(frame) > MAX_DEPTH:
            raise ModelError(f"loops are nested more than {MAX_DEPTH} deep")
        members.setdefault(frame, []).append(step)
        if node.op == "Exit":
            exits.setdefault(frame, []).append(step)
        seen_in[node.name] = frame[:-1] if node.op == "Exit" else frame
    for frame in sorted(filter(None, members), key=len, reverse=True):
        members[frame[:-1]].append(_loop_step(frame[-1], members[frame], exits.get(frame, [])))
    for slot in [*fetches, *(slot for step in members[()] for slot in step.reads)]:
        if slot.port == PREVIOUS:
            raise ModelError(f"{slot} closes a loop that has no Enter")
        if slot.port != WEIGHT and seen_in.get(slot.node):
            raise ModelError(f"{slot} is inside a loop, which only an Exit node can leave")
    return _in_order(members[()])


def _in_order(steps: Sequence[Step]) -> list[Step]:
    makers = {slot: step for step in steps for slot in step.outputs}

    def dependencies(step: Step) -> Iterable[Step]:
        return [makers[slot] for slot in (*step.inputs, *step.controls) if slot in makers]

    return dependencies_first(steps, dependencies)


def _loop_step(name: str, steps: list[Step], exits: list[Step]) -> Step:
    if not exits:
        raise ModelError(f"a node inside a loop is needed outside it, with no Exit from {name}")
    reads = dict.fromkeys(slot for step in steps for slot in (*step.inputs, *step.controls))
    carried = [slot for slot in reads if slot.port == PREVIOUS]
    following = [Slot(slot.node) for slot in carried]
    leaving = [slot for step in exits for slot in step.outputs]
    made = {slot for step in steps for slot in step.outputs}
    outer = [s for s in (*reads, *following) if s not in made and s.port not in (PREVIOUS, WEIGHT)]
    body = Program(_in_order(steps), [*outer, *carried], [*leaving, *following])

    def loop(context: Context, *invariants: Any) -> list[Any]:
        results, state = [], [None] * len(carried)
        for _ in iterations():
            fetched = body.run(context, [*invariants, *state])
            results, state = fetched[: len(leaving)], fetched[len(leaving) :]
            if any(v is not None for v in results) or all(v is None for v in state):
                break
        return results

    places = {slot: place for place, slot in enumerate(leaving)}
    return Step(f"the loop {name}", loop, outer, outputs=places)
