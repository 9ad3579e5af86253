"""Branches and loops."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .... import ops
from ....common.errors import ArgumentError, ModelError
from ....common.shapes import as_axis
from ....engine import Tensor
from ....engine.watching import is_stand_in
from ...runtime import (
    Environment,
    Outcome,
    Value,
    check_iterations,
    integer,
    integers,
    is_small,
    run_branch,
    run_loop,
)
from ...runtime.needs import Later
from ...runtime.steps import Stepped
from ..elements import Element, on_gpu
from ..nodes import OnnxNode, Subgraph
from .registry import OPERATIONS, keywords_of, operation
from .shapes import along

Body = Callable[..., list[Any] | Later]

_TRUE = np.array(True)


def as_value(value: Any) -> Value:
    if not isinstance(value, (Tensor, np.ndarray)):
        raise ModelError("expected a tensor, got a sequence or nothing")
    return value


def _single(value: Any) -> Value:
    if (single := as_value(value)).size != 1:
        raise ArgumentError(f"expected a single value, got shape {single.shape}")
    return single


def _branch_types(node: OnnxNode) -> Sequence[Element]:
    first, second = (graph.output_types for graph in node.subgraphs.values())
    if len(first) != len(second):
        raise ModelError("its branches have different numbers of outputs")
    return first


@operation("If", types=_branch_types)
def branch(
    condition: Value, *, then_branch: Body, else_branch: Body, environment: Environment
) -> list[Any] | Later:
    return run_branch(_single(condition), then_branch, else_branch, environment)


def _loop_types(node: OnnxNode) -> Sequence[Element]:
    body, count = node.attrs["body"], len(node.inputs)
    if (
        None in node.inputs[2:]
        or len(body.inputs) != max(count, 2)
        or len(body.outputs) < max(count - 1, 1)
    ):
        raise ModelError("its body does not fit its inputs")
    return list(body.output_types[1:])


@operation("Loop", types=_loop_types, containers=True)
def loop(
    count: Value | None = None,
    going: Any = None,
    *initial: Any,
    body: Body,
    node: OnnxNode,
    environment: Environment,
) -> list[Any] | Later:
    most: Any = math.inf
    if count is not None:
        most = count if is_stand_in(_single(count)) else integer(count)
    runs_to_end = going is None or not _condition_varies(node.attrs["body"])

    def step(number: int | Tensor, state: list[Any]) -> Stepped:
        if runs_to_end and isinstance(number, int) and number == 1 and not is_stand_in(most):
            check_iterations(most)
        counter = number if isinstance(number, Tensor) else np.array(number)
        if isinstance(made := body(counter, _TRUE, *state, iteration=number), Later):
            return made
        more, *results = made
        more = _TRUE if going is None else _single(more)
        return more, results[: len(state)], results[len(state) :]

    first = _TRUE if going is None else _single(going)
    if isinstance(outcome := run_loop(step, list(initial), first, most, environment), Later):
        return outcome
    places = range(len(node.output_types) - len(initial))
    return outcome.state + [_scanned(outcome, place, node) for place in places]


def _condition_varies(body: Subgraph) -> bool:
    """Whether a loop's condition follows from its counter, its state or a random draw."""
    varying = {body.inputs[0], *body.inputs[2:]}
    for node in body.nodes:
        definition = OPERATIONS.get(node.op)
        is_random = definition and "environment" in keywords_of(definition.function)
        if is_random or node.subgraphs or not varying.isdisjoint(node.reads):
            varying.update(filter(None, node.outputs))
    return body.outputs[0] in varying


def _scanned(outcome: Outcome, place: int, node: OnnxNode) -> Any:
    """What the steps gave for one output, stacked along a new first axis."""
    head = _stacked([row[place] for row in outcome.rows], node, len(outcome.state) + place)
    return ops.concat([head, outcome.stacks[place]]) if outcome.stacks else head


def _stacked(items: Sequence[Any], node: OnnxNode, output: int) -> Any:
    """With no items, the shape that the body declares stands in."""
    values = list(map(as_value, items))
    if not values:
        declared = node.attrs["body"].output_shapes[output - len(node.output_types)]
        return ops.zeros((0, *declared), on_gpu(node.output_types[output]))
    if all(is_small(value) and value.shape == values[0].shape for value in values):
        return np.stack(values)
    return ops.stack(values)


@operation("Scan", types=lambda node: node.attrs["body"].output_types, containers=True)
def scan(
    *inputs: Any,
    body: Body,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
    directions: Sequence[int] = (),
    node: OnnxNode,
    environment: Environment,
) -> list[Any] | Later:
    values = list(map(as_value, inputs[1:] if node.opset < 9 else inputs))
    carried = len(values) - num_scan_inputs
    if not 0 <= carried < len(values) or carried > len(node.output_types):
        raise ArgumentError(f"num_scan_inputs is {num_scan_inputs}, of {len(values)} inputs")
    reading = _walks(scan_input_axes, scan_input_directions or directions, num_scan_inputs)
    writing = _walks(scan_output_axes, scan_output_directions, len(node.output_types) - carried)

    def run(state: list[Any], sequences: Sequence[Value]) -> list[Any] | Later:
        columns = [_steps_first(x, *walk) for x, walk in zip(sequences, reading, strict=True)]
        if len(lengths := set(map(len, columns))) != 1:
            raise ArgumentError(f"the scanned inputs have different lengths: {sorted(lengths)}")
        check_iterations(length := lengths.pop())

        def step(number: int | Tensor, state: list[Any]) -> Stepped:
            items = [
                x[number] if isinstance(number, int) else ops.gather(x, number) for x in columns
            ]
            if isinstance(results := body(*state, *items, iteration=number), Later):
                return results
            return _TRUE, results[:carried], results[carried:]

        if isinstance(outcome := run_loop(step, state, _TRUE, length, environment), Later):
            return outcome
        return outcome.state + [
            _steps_along(_scanned(outcome, place, node), *walk)
            for place, walk in enumerate(writing)
        ]

    if node.opset >= 9:
        return run(values[:carried], values[carried:])
    return _scan_each_item(run, inputs[0], values, carried, node)


def _walks(axes: Sequence[int], directions: Sequence[int], count: int) -> list[tuple[int, int]]:
    if {len(axes), len(directions)} - {0, count}:
        raise ArgumentError(f"expected {count} axes and directions, got {axes} and {directions}")
    return list(zip(axes or [0] * count, directions or [0] * count, strict=True))


def _steps_first(x: Value, axis: int, backwards: int) -> Tensor:
    place = as_axis(axis, x.ndim)
    moved = ops.transpose(x, [place, *range(place), *range(place + 1, x.ndim)])
    return ops.reverse(moved, 0) if backwards else moved


def _steps_along(y: Value, axis: int, backwards: int) -> Any:
    place = as_axis(axis, y.ndim)
    ordered = y[::-1] if backwards else y
    return (
        ordered.transpose([*range(1, place + 1), 0, *range(place + 1, y.ndim)])
        if place
        else ordered
    )


def _scan_each_item(
    run: Body, lengths: Value | None, values: list[Value], carried: int, node: OnnxNode
) -> list[Any] | Later:
    """Opset 8 scans along axis 1, for each item of a batch, and pads what the short ones give."""
    if values[-1].ndim < 2 or any(x.shape[:1] != values[-1].shape[:1] for x in values):
        raise ArgumentError("every input must start with the same batch axis")
    if is_stand_in(lengths):
        return Later()
    batch, longest = values[-1].shape[:2]
    items = []
    for item, length in enumerate([longest] * batch if lengths is None else integers(lengths)):
        given = [along(x, 0, as_axis(item, batch)) for x in values]
        results = run(given[:carried], [along(x, 0, slice(length)) for x in given[carried:]])
        if isinstance(results, Later):
            return results
        padded = [
            ops.pad(y, [(0, longest - len(y)), *[(0, 0)] * (y.ndim - 1)]) for y in results[carried:]
        ]
        items.append([*results[:carried], *padded])
    return [_stacked([item[i] for item in items], node, i) for i in range(len(node.output_types))]
