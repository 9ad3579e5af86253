"""Turns parsed nodes into routines: prunes them, fuses patterns, and binds each to its op."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ...common.errors import ModelError
from ..runtime import WEIGHT, Edge, Environment, Instruction, Routine, dependencies_first
from ..runtime.needs import Later
from .binding import bind
from .fusion import FUSED, fuse
from .nodes import OnnxNode, Subgraph
from .operations import OPERATIONS


def compile_graph(graph: Subgraph, fed_weights: Sequence[Edge] = ()) -> Routine:
    """The routine takes the graph's inputs, and then values for `fed_weights`."""
    if missing := sorted({part for node in all_needed(graph) for part in node.unsupported}):
        raise ModelError(f"unsupported ops: {', '.join(missing)}")
    renamed = {edge: Edge(edge.node) for edge in fed_weights}
    routine = _compile(graph, renamed)
    return replace(routine, feeds=[*graph.inputs, *renamed.values()])


def needed(graph: Subgraph) -> list[OnnxNode]:
    """The nodes that the outputs need, in an order that lets values die soon."""
    makers = {edge: node for node in graph.nodes for edge in node.outputs if edge}

    def makers_of(edges: Sequence[Edge]) -> list[OnnxNode]:
        return [makers[edge] for edge in edges if edge in makers]

    return dependencies_first(makers_of(graph.outputs), lambda node: makers_of(node.reads))


def all_needed(graph: Subgraph) -> Iterator[OnnxNode]:
    for node in needed(graph):
        yield node
        for subgraph in node.subgraphs.values():
            yield from all_needed(subgraph)


def _compile(graph: Subgraph, renamed: Mapping[Edge, Edge]) -> Routine:
    """The routine is fed the graph's inputs, and then what it reads from the graphs around it."""
    if graph.fusable:
        graph = replace(graph, nodes=fuse(needed(graph), graph.outputs))
    instructions = [_instruction(node, renamed) for node in needed(graph)]
    fetches = [renamed.get(edge, edge) for edge in graph.outputs]
    used = dict.fromkeys([*fetches, *(edge for item in instructions for edge in item.inputs)])
    made = {*graph.inputs, *(edge for item in instructions for edge in item.outputs)}
    for item in instructions:
        item.outputs = {edge: place for edge, place in item.outputs.items() if edge in used}
    outer = [edge for edge in used if edge not in made and edge.port != WEIGHT]
    return Routine(instructions, [*graph.inputs, *outer], fetches)


def _instruction(node: OnnxNode, renamed: Mapping[Edge, Edge]) -> Instruction:
    inputs = [renamed.get(edge, edge) for edge in node.inputs if edge]
    bodies = {name: _compile(graph, renamed) for name, graph in node.subgraphs.items()}
    outer = {name: body.feeds[len(node.attrs[name].inputs) :] for name, body in bodies.items()}
    edges = [*inputs, *dict.fromkeys(edge for feeds in outer.values() for edge in feeds)]
    definition = OPERATIONS.get(node.op, FUSED)
    function, on_host = bind(node, definition)

    def run(environment: Environment, *values: Any) -> Any:
        given = iter(values)
        arguments = [next(given) if edge else None for edge in node.inputs]
        if not bodies:
            return function(arguments, environment, {})
        found = dict(zip(edges, values, strict=True))
        calls = {
            name: partial(_call, body, environment, [found[edge] for edge in outer[name]])
            for name, body in bodies.items()
        }
        return function(arguments, environment, calls)

    outputs = {edge: place for place, edge in enumerate(node.outputs) if edge}
    selector = inputs[0] if node.op == "If" else None
    places = [place for place, edge in enumerate(node.inputs) if edge]
    host = [number for number, place in enumerate(places) if place in on_host]
    draws = definition.draws and "seed" not in node.attrs
    return Instruction(
        str(node), run, edges, outputs=outputs, selector=selector, host=host, draws=draws
    )


def _call(
    body: Routine, environment: Environment, outer: list[Any], *inputs: Any, iteration: Any = None
) -> list[Any] | Later:
    inner = environment if iteration is None else environment.in_iteration(iteration)
    return body.attempt(inner, [*inputs, *outer])
