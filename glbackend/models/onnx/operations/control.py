"""Branches and loops. A loop whose length is known on the host is unrolled into the capture."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .... import ops
from ....common.errors import ArgumentError, ModelError
from ....common.shapes import as_axis
from ....engine import Tensor
from ...runtime import Value, check_iterations, integer, integers, is_small, iterations, scalar
from ..elements import Element, on_gpu
from ..nodes import OnnxNode, Subgraph
from .registry import keywords_of, operation
from .shapes import along

Body = Callable[..., list[Any]]


def as_value(value: Any) -> Value:
    if not isinstance(value, (Tensor, np.ndarray)):
        raise ModelError("expected a tensor, got a sequence or nothing")
    return value


def _branch_types(node: OnnxNode) -> Sequence[Element]:
    first, second = (graph.output_types for graph in node.subgraphs.values())
    if len(first) != len(second):
        raise ModelError("its branches have different numbers of outputs")
    return first


@operation("If", types=_branch_types)
def branch(condition: Value, *, then_branch: Body, else_branch: Body) -> list[Any]:
    return then_branch() if scalar(condition) else else_branch()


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
    count: Value | None = None, going: Any = None, *initial: Any, body: Body, node: OnnxNode
) -> list[Any]:
    most = None if count is None else integer(as_value(count))
    is_while, state = going is not None, list(initial)
    rows: list[list[Any]] = []
    may_end_early = is_while and _condition_varies(node.attrs["body"])
    for number in iterations():
        if (most is not None and number >= most) or (is_while and not scalar(as_value(going))):
            break
        if most is not None and not may_end_early and number == 1:  # now it will run to the end
            check_iterations(most)
        going, *results = body(np.array(number), np.array(True), *state, iteration=number)
        state, scanned = results[: len(state)], results[len(state) :]
        rows += [scanned] if scanned else []
    places = range(len(state), len(node.output_types))
    return state + [_stacked([row[i] for row in rows], 0, node, p) for i, p in enumerate(places)]


def _condition_varies(body: Subgraph) -> bool:
    """Whether a loop's condition follows from its counter, its state or a random draw."""
    varying = {body.inputs[0], *body.inputs[2:]}
    for node in body.nodes:
        is_random = node.definition and "environment" in keywords_of(node.definition.function)
        if is_random or node.subgraphs or not varying.isdisjoint(node.reads):
            varying.update(filter(None, node.outputs))
    return body.outputs[0] in varying


def _stacked(items: Sequence[Any], axis: int, node: OnnxNode, output: int) -> Any:
    """The steps' values of one output. With no steps, the body's declared shape stands in."""
    values = list(map(as_value, items))
    declared = node.attrs["body"].output_shapes[output - len(node.output_types)]
    shape = values[0].shape if values else declared
    place = as_axis(axis, len(shape) + 1)
    if not values:
        return ops.zeros((*shape[:place], 0, *shape[place:]), on_gpu(node.output_types[output]))
    if all(is_small(value) and value.shape == shape for value in values):
        return np.stack(values, place)
    return ops.stack(values, place)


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
) -> list[Any]:
    values = list(map(as_value, inputs[1:] if node.opset < 9 else inputs))
    carried = len(values) - num_scan_inputs
    if not 0 <= carried < len(values) or carried > len(node.output_types):
        raise ArgumentError(f"num_scan_inputs is {num_scan_inputs}, of {len(values)} inputs")
    reading = _walks(scan_input_axes, scan_input_directions or directions, num_scan_inputs)
    writing = _walks(scan_output_axes, scan_output_directions, len(node.output_types) - carried)

    def run(state: list[Any], sequences: Sequence[Value]) -> list[Any]:
        for x, (axis, _) in zip(sequences, reading, strict=True):
            check_iterations(x.shape[as_axis(axis, x.ndim)])
        columns = [_slices(x, *walk) for x, walk in zip(sequences, reading, strict=True)]
        if len(lengths := set(map(len, columns))) != 1:
            raise ArgumentError(f"the scanned inputs have different lengths: {sorted(lengths)}")
        rows = []
        for number, items in enumerate(zip(*columns, strict=True)):
            results = body(*state, *items, iteration=number)
            state = results[:carried]
            rows.append(results[carried:])
        return state + [
            _stacked([row[i] for row in rows][:: -1 if backwards else 1], axis, node, carried + i)
            for i, (axis, backwards) in enumerate(writing)
        ]

    if node.opset >= 9:
        return run(values[:carried], values[carried:])
    return _scan_each_item(run, inputs[0], values, carried, node)


def _walks(axes: Sequence[int], directions: Sequence[int], count: int) -> list[tuple[int, int]]:
    if {len(axes), len(directions)} - {0, count}:
        raise ArgumentError(f"expected {count} axes and directions, got {axes} and {directions}")
    return list(zip(axes or [0] * count, directions or [0] * count, strict=True))


def _slices(x: Value, axis: int, backwards: int) -> list[Any]:
    place = as_axis(axis, x.ndim)
    items = ops.unstack(x, place) if x.shape[place] else []
    return list(items)[:: -1 if backwards else 1]


def _scan_each_item(
    run: Body, lengths: Value | None, values: list[Value], carried: int, node: OnnxNode
) -> list[Any]:
    """Opset 8 scans along axis 1, for each item of a batch, and pads what the short ones give."""
    if values[-1].ndim < 2 or any(x.shape[:1] != values[-1].shape[:1] for x in values):
        raise ArgumentError("every input must start with the same batch axis")
    batch, longest = values[-1].shape[:2]
    items = []
    for item, length in enumerate([longest] * batch if lengths is None else integers(lengths)):
        given = [along(x, 0, as_axis(item, batch)) for x in values]
        results = run(given[:carried], [along(x, 0, slice(length)) for x in given[carried:]])
        padded = [
            ops.pad(y, [(0, longest - len(y)), *[(0, 0)] * (y.ndim - 1)]) for y in results[carried:]
        ]
        items.append([*results[:carried], *padded])
    return [
        _stacked([item[i] for item in items], 0, node, i) for i in range(len(node.output_types))
    ]
