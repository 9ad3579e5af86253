"""Runs all of a language model's steps with one capture, although their inputs keep growing.

Two things change shape from token to token. The attention mask only tells GroupQueryAttention how
long the sequences are, so the few nodes that read it run ahead of the capture, as its *prologue*.
And each past goes into the capture as a `SplitCache`, which `caches.py` looks after.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ... import ops
from ...common.shapes import round_up
from ...engine import as_tensor
from ..runtime import WEIGHT, Edge, Environment, Instruction, inspected, integer
from ..runtime.sizes import array_of
from ..runtime.stages import StagedRoutine
from .caches import DecodingStep, split_caches
from .compiler import all_needed, compile_graph, needed
from .nodes import OnnxNode, Subgraph
from .operations.microsoft.grouped_attention import NAME

# Places among GroupQueryAttention's inputs.
_QUERY, _PASTS, _LENGTHS, _BIAS, _QUERY_LENGTHS = [0], [3, 4], [5, 6], [10], [16]

_BIAS_COLUMNS = 256  # an attention bias is padded to a multiple of this
_REMEMBERED_SHAPES = 256


# For each pair of the inputs `seqlens_k` and `total_sequence_length`, the present of each past.
_Caches = dict[tuple[Edge, ...], dict[Edge, Edge | None]]


def decoder_for(graph: Subgraph, environment: Environment, precision: str) -> Decoder | None:
    """None unless the graph has GroupQueryAttention, and uses its caches in the usual way."""
    nodes = needed(graph)
    attention = [node for node in all_needed(graph) if node.op == NAME]
    if not attention or not set(attention) <= set(nodes):
        return None
    heavy: set[Edge | None] = set()  # all that comes from attention or from a large weight
    for node in nodes:
        weights = (environment.is_large_weight(e.node) for e in node.reads if e.port == WEIGHT)
        if node.op == NAME or any(weights) or not heavy.isdisjoint(node.reads):
            heavy.update(filter(None, node.outputs))
    reads = Counter(edge for node in nodes if heavy & {*node.outputs} for edge in node.reads)

    caches: _Caches = {}
    for node in attention:
        lengths, pasts = _inputs(node, _LENGTHS), _inputs(node, _PASTS)
        if len(lengths) != 2 or not heavy.isdisjoint(lengths):
            return None
        if node.attrs.get("sliding_window_cache"):  # its cache keeps one shape as it is
            continue
        presents = [*node.outputs[1:], None, None][:2]
        is_own = all(e in graph.inputs and reads[e] == 1 and e not in graph.outputs for e in pasts)
        is_read = any(reads[edge] for edge in presents if edge)
        if len(pasts) != 2 or not is_own or is_read or _inputs(node, _QUERY_LENGTHS):
            return None
        caches.setdefault(tuple(lengths), {}).update(zip(pasts, presents, strict=True))

    # The inputs that grow are the pasts and those behind the lengths and the bias, but not tokens.
    sizing = [edge for node in attention for edge in _inputs(node, _LENGTHS + _BIAS)]
    behind = {*sizing, *(e for n in needed(replace(graph, outputs=sizing)) for e in n.reads)}
    growing = {edge for edge in graph.inputs if edge in behind and not reads[edge]}
    growing.update(*caches.values())
    for node in nodes:
        if heavy.isdisjoint(node.outputs) and not growing.isdisjoint(node.reads):
            growing.update(filter(None, node.outputs))
    biases = Counter(edge for node in attention for edge in _inputs(node, _BIAS))
    padded = {edge for edge, count in biases.items() if count == reads[edge] and edge not in heavy}
    padded -= {*graph.outputs}
    return Decoder(graph, caches, growing | padded, padded, environment, precision)


def _inputs(node: OnnxNode, places: Iterable[int]) -> list[Edge]:
    return [edge for place in places if place < len(node.inputs) and (edge := node.inputs[place])]


class Decoder:
    def __init__(
        self,
        graph: Subgraph,
        caches: _Caches,
        growing: set[Edge],
        biases: set[Edge],
        environment: Environment,
        precision: str,
    ) -> None:
        """`growing` has the inputs whose shapes change, and what the prologue makes of them."""
        self._graph, self._caches, self._biases = graph, caches, biases
        self._environment = environment
        body = replace(graph, nodes=[n for n in graph.nodes if growing.isdisjoint(n.outputs)])
        nodes = needed(body)
        read = dict.fromkeys([*graph.outputs, *(edge for node in nodes for edge in node.reads)])
        fed = {*growing, *graph.inputs}.difference(*caches.values())
        self._fed = [edge for edge in read if edge in fed and edge.port != WEIGHT]
        self._early = [*set(self._fed).union(*caches)]
        self._prologue = compile_graph(replace(graph, outputs=self._early))
        pasts = [past for presents in caches.values() for past in presents]
        routine = compile_graph(replace(body, inputs=[*self._fed, *pasts]))
        opening = [_opening(list(presents)) for presents in caches.values()]
        feeds = [*self._fed, *(item.inputs[0] for item in opening)]
        routine = replace(routine, instructions=[*opening, *routine.instructions], feeds=feeds)
        self._body = StagedRoutine(routine, environment, precision)

        # A capture of the nodes up to the first query tells its length, and computes nothing.
        (query,) = _inputs(next(node for node in nodes if node.op == NAME), _QUERY)
        routine = compile_graph(replace(body, inputs=self._fed, outputs=[query]))
        shape = Edge(query.node, 1)
        measure = Instruction("the query's shape", _shape_of, [query], outputs={shape: 0})
        routine = replace(routine, instructions=[*routine.instructions, measure], fetches=[shape])
        self._query_shape = StagedRoutine(routine, environment, precision)
        self._query_shapes: dict[tuple[Any, ...], Any] = {}

    def run(self, arguments: Sequence[Any]) -> list[Any] | None:
        """The graph's outputs, or None if the arguments are not those of an ordinary step."""
        given = dict(zip(self._graph.inputs, arguments, strict=True))
        early = dict(
            zip(self._early, self._prologue.run(self._environment, arguments), strict=True)
        )
        fed = [_padded(early[e]) if e in self._biases else early[e] for e in self._fed]
        query = self._shape_of_query(fed)
        if len(query) != 3 or not all(query):
            return None
        steps = []
        for (last_places, total), presents in self._caches.items():
            pasts = [as_tensor(given[past]) for past in presents]
            if any(past.ndim != 4 for past in pasts):
                return None
            ends = inspected(early[last_places]).reshape(-1).astype(np.int64) + 1
            steps.append(DecodingStep(pasts, ends, integer(early[total]), int(query[1])))
        found = self._body.run([*fed, *(step.argument for step in steps)])
        results = dict(zip(self._graph.outputs, found, strict=True))
        for step, presents in zip(steps, self._caches.values(), strict=True):
            for number, present in enumerate(presents.values()):
                if present and present in results:
                    results[present] = step.present(number, results[present])
        return [results[edge] for edge in self._graph.outputs]

    def _shape_of_query(self, fed: list[Any]) -> Any:
        key = tuple(getattr(value, "shape", None) for value in fed)
        if (shape := self._query_shapes.get(key)) is None:
            if len(self._query_shapes) >= _REMEMBERED_SHAPES:
                self._query_shapes.clear()
            shape = self._query_shapes[key] = inspected(self._query_shape.run(fed)[0])
        return shape


def _opening(pasts: list[Edge]) -> Instruction:
    """Gives the pasts their values, out of the one argument that holds them all."""
    return Instruction(
        "the caches",
        lambda _, argument: split_caches(*argument),
        [Edge(pasts[0].node, 1)],
        outputs={past: place for place, past in enumerate(pasts)},
    )


def _shape_of(environment: Environment, value: Any) -> Any:
    return array_of(value.shape, np.int64)


def _padded(bias: Any) -> Any:
    *rows, columns = bias.shape or (0,)
    spare = round_up(columns, _BIAS_COLUMNS) - columns
    return ops.pad(bias, [*[(0, 0)] * len(rows), (0, spare)]) if spare else bias
