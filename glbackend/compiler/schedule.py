"""Cuts a recording into optimised graphs, at its loops and wherever its precision changes."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

from ..engine.storage import Storage
from .graph import Graph, Node, Value
from .recorder import RecordedBlock, Recorder, Subroutine, is_loop
from .rewrites import finish, optimise
from .rewrites.cleanup import drop_unused


class Part(NamedTuple):
    """A graph, or a step's own schedule. `repeats` is as in `Subroutine`."""

    work: Graph | Schedule
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    repeats: int | None = 1


@dataclass(frozen=True)
class Schedule:
    """What a capture replays: parts in order. `print` lists their passes.

    Values only link the parts here. Each graph has its own, once it is optimised.
    """

    arguments: tuple[Value, ...]
    parts: tuple[Part, ...]
    results: tuple[Value, ...]

    @property
    def graph(self) -> Graph | None:
        """The one graph of a function that has no steps."""
        (work, inputs, outputs, _), *others = self.parts or [(None, (), (), 1)]
        is_whole = not others and (inputs, outputs) == (self.arguments, self.results)
        return work if is_whole and isinstance(work, Graph) else None

    @property
    def nodes(self) -> tuple[Node, ...]:
        """A node for each pass. A loop's are listed once."""
        return tuple(node for part in self.parts for node in part.work.nodes)

    @property
    def constants(self) -> dict[Value, Storage]:
        return {key: item for part in self.parts for key, item in part.work.constants.items()}

    def __repr__(self) -> str:
        texts = []
        for work, _, _, repeats in self.parts:
            heading = "while:" if repeats is None else f"repeat {repeats} times:"
            indented = f"{heading}\n{textwrap.indent(repr(work), '  ')}"
            texts.append(repr(work) if repeats == 1 else indented)
        return "\n".join(texts)


def scheduled(recorder: Recorder, block: RecordedBlock, donated: Collection[Value]) -> Schedule:
    """The schedule takes the block's arguments, and then the outer values that it reads."""
    # A scalar may be a uniform, which has no texture to write to.
    writable = frozenset(value for value in donated if value.size > 2)
    settings = writable, block.precision, recorder.has_symbols
    empty = Graph(recorder.backend, recorder.device_profile, (), (), (), *settings)

    def graph_of(
        nodes: Iterable[Node], results: tuple[Value, ...], first: Iterable[Value]
    ) -> Graph:
        ordered = {node.output: node for node in nodes}
        graph = drop_unused(replace(empty, nodes=tuple(ordered.values()), results=results))
        read = [*(value for node in graph.nodes for value, _ in node.inputs), *results]
        outer = (value for value in read if not value.is_constant and value not in ordered)
        return replace(graph, arguments=tuple(dict.fromkeys([*first, *outer])))

    # Constants belong to no one block, so that each graph can see how they were made.
    constants = recorder.constant_nodes
    if not block.steps:
        nodes = block.nodes if block.nodes is recorder.nodes else [*constants, *block.nodes]
        graph = graph_of(nodes, block.results, block.arguments)
        whole = Part(optimise(graph), graph.arguments, block.results)
        return Schedule(graph.arguments, (whole,), block.results)

    # Going backwards, `needed` holds the values that later parts take and no later part makes.
    needed, parts, stop = dict.fromkeys(block.results), [], len(block.nodes)
    for step in [*reversed(block.steps), None]:
        nodes = block.nodes[step.place if step else 0 : stop]
        made = {node.output for node in nodes}
        if results := tuple(value for value in needed if value.is_constant or value in made):
            graph = graph_of([*constants, *nodes], results, ())
            graph = replace(graph, donated=writable - needed.keys())
            parts.append(Part(optimise(graph), graph.arguments, results))
            needed = _earlier(needed, parts[-1])
        if step:
            stop = step.place
            if not needed.keys().isdisjoint(step.outputs):
                step = _with_needed_carry(step, needed) if is_loop(step.repeats) else step
                carried = step.body.arguments if is_loop(step.repeats) else ()
                body = scheduled(recorder, step.body, carried)
                inputs = (*step.inputs, *body.arguments[len(step.inputs) :])
                parts.append(Part(body, inputs, step.outputs, step.repeats))
                needed = _earlier(needed, parts[-1])
    arguments = tuple(dict.fromkeys([*block.arguments, *needed]))
    return Schedule(arguments, tuple(reversed(parts)), block.results)


def finished(schedule: Schedule) -> Schedule:
    """Make a schedule from `scheduled`, which has no symbols, ready to run."""
    parts = [
        part._replace(work=finish(work) if isinstance(work := part.work, Graph) else finished(work))
        for part in schedule.parts
    ]
    return replace(schedule, parts=tuple(parts))


def _with_needed_carry(loop: Subroutine, needed: Collection[Value]) -> Subroutine:
    """The loop without what it carries for nothing, such as a `scan`'s unused stack of results."""
    body, kept = loop.body, [value in needed for value in loop.outputs]
    kept[-1] |= loop.repeats is None  # the condition
    while True:
        reached = _reached(body, compress(body.results, kept))
        more = [flag or value in reached for flag, value in zip(kept, body.arguments, strict=True)]
        if more == kept:
            break
        kept = more
    arguments, results, inputs, outputs = (
        tuple(compress(values, kept))
        for values in (body.arguments, body.results, loop.inputs, loop.outputs)
    )
    body = body._replace(arguments=arguments, results=results)
    return loop._replace(body=body, inputs=inputs, outputs=outputs)


def _reached(block: RecordedBlock, results: Iterable[Value]) -> set[Value]:
    """The values that these results are computed from."""
    reached, stop = set(results), len(block.nodes)
    for step in [*reversed(block.steps), None]:
        for node in reversed(block.nodes[step.place if step else 0 : stop]):
            if node.output in reached:
                reached.update(value for value, _ in node.inputs)
        if step:
            stop = step.place
            if not reached.isdisjoint(step.outputs):
                reached.update(step.inputs, _reached(step.body, step.body.results))
    return reached


def _earlier(needed: dict[Value, None], part: Part) -> dict[Value, None]:
    """What is needed before `part`, given what is needed after it."""
    made = set(part.outputs)
    return dict.fromkeys([*(value for value in needed if value not in made), *part.inputs])
