"""Turns a value that is too large for a half float into an error that names its pass.

Such a value is stored as NaN, which nearly every op hands on. So a replay only looks for NaN in its
results, and where an op would lose it. If it has found one, reading a result runs the passes again,
one at a time, to tell an overflow from a NaN that float32 gives too.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..common.dtypes import FLOAT32, Array
from ..common.errors import LimitError
from ..engine import Tensor
from ..engine.calls import KernelScope
from ..engine.flags import Flag
from ..engine.state import run_with
from ..engine.storage import Storage
from ..glsl import Description
from ..glsl.expression import Apply, Head, Load, Within
from ..kernels.primitives.elementwise import TexelFunction
from ..kernels.primitives.reduce import MAX, ReduceProgram
from .formulas import parts_of
from .graph import Graph, Node, Operand, Value
from .rewrites.lowering import choose_routes, lower_operations
from .rewrites.storage import LARGEST_HALF

_LABEL = ("float16 check",)
_MAXIMUM = TexelFunction(MAX.function, "elementwise/arithmetic.glsl")
_FEW_RESULTS = 4  # of more, as a decoder's caches are, only those that add to the others are read
_ADVICE = 'Use precision="float32", or scale the values down'


def with_alarm(graph: Graph) -> Graph | None:
    """The graph with one more result, which is NaN if a value overflowed; None if none can."""
    if graph.precision != "float16" or not (watched := _watched(graph)):
        return None
    nodes: list[Node] = []
    alarm: Value | None = None
    for node in graph.nodes:
        nodes.append(node)
        if (size := watched.get(node.output)) is None:
            continue
        peak = node.output
        if size > 1:
            program, peak = ReduceProgram(MAX, FLOAT32, (size,), True), Value((), FLOAT32)
            nodes.append(Node(program, (Operand(node.output, (size,)),), peak, _LABEL))
        peaks = (Operand(peak, ()), Operand(alarm or peak, ()))
        if alarm or size == 1:
            terms = (Load(0), Load(1), _MAXIMUM.applied((0, 1), FLOAT32))
            peak = Value((), FLOAT32)
            nodes.append(Node(Description("Alarm", (), epilogue=terms), peaks, peak, _LABEL))
        alarm = peak
    assert alarm
    graph = replace(graph, nodes=tuple(nodes), results=(*graph.results, alarm))
    return choose_routes(lower_operations(graph))


def _watched(graph: Graph) -> dict[Value, int]:
    """The values to look for NaN in, and how many of their elements."""
    at_risk = {value for value in graph.constants if value.is_half}
    watched: dict[Value, int] = {}
    for node in graph.nodes:
        risky = [item for item in node.inputs if item.value in at_risk]
        if risky and _loses_nan(node, at_risk):
            watched |= {item.value: item.size for item in risky if not item.value.storage}
        if node.output.dtype is FLOAT32 and (risky or node.output.is_half):
            at_risk.add(node.output)
    results = [value for value in graph.results if value in at_risk and not value.storage]
    if len(results) > _FEW_RESULTS:
        results = list(_covering(graph, set(results)))
    return watched | {value: value.size for value in results}


def _loses_nan(node: Node, at_risk: set[Value]) -> bool:
    """Whether it turns floats that may be NaN into integers, as argmax and comparisons do."""
    if node.output.dtype is not FLOAT32:
        return True
    for expression, inputs in parts_of(node).values():
        is_risky: list[bool] = []
        for term in expression:
            if isinstance(term, (Apply, Within)):
                is_risky.append(any(is_risky[place] for place in term.arguments))
                if is_risky[-1] and isinstance(term, Apply) and term.dtype.is_integer:
                    return True
            elif isinstance(term, Load):
                is_risky.append(inputs[term.operand].value in at_risk)
            else:
                is_risky.append(isinstance(term, Head) and term.dtype is FLOAT32)
    return False


def _covering(graph: Graph, results: set[Value]) -> Iterator[Value]:
    """The last results that, between them, depend on every half float."""
    producers = {node.output: node for node in graph.nodes}
    seen: set[Value] = set()
    for result in [node.output for node in reversed(graph.nodes) if node.output in results]:
        pending, adds_halves = [result], False
        while pending:
            if (value := pending.pop()) not in seen:
                seen.add(value)
                adds_halves |= value.is_half
                pending += (
                    [item for item, _ in producers[value].inputs] if value in producers else []
                )
        if adds_halves:
            yield result


class OverflowFlag(Flag):
    """Keeps a replay's arguments until one of its results is read, or until `forget_arguments`."""

    def __init__(self, graph: Graph, alarm: Storage, arguments: Sequence[Storage]) -> None:
        super().__init__((), lambda: graph.backend.download(alarm, (), FLOAT32))
        self._graph = graph
        self._arguments: Sequence[Storage] | None = arguments

    def forget_arguments(self) -> None:
        self._arguments = None

    def settle(self) -> None:
        if (read := self.read) and np.isnan(read()):
            arguments = self._arguments
            if arguments is None or not all(storage.has_value for storage in arguments):
                raise LimitError(
                    'with precision="float16", a result is NaN, as it is when a value is too large '
                    f"for a half float. {_ADVICE}. To learn which pass it was, read the results of "
                    "each call before the next"
                )
            run_with((KernelScope(_LABEL[0], None),), _raise_on_overflow, self._graph, arguments)
        self.read = self._arguments = None


def _raise_on_overflow(graph: Graph, arguments: Sequence[Storage]) -> None:
    """Run the passes with float32 outputs, and look at each that the replay stored as halves."""
    backend = graph.backend
    storages = dict(zip(graph.arguments, arguments, strict=True)) | graph.constants
    last_reader = {value: node for node in graph.nodes for value, _ in node.inputs}
    patched = {node.overwrites for node in graph.nodes}

    def values_of(value: Value, size: int) -> Array:
        copy = Description("Copy", (size,), epilogue=(Load(0),))
        found = backend.execute(copy, [Tensor(storages[value], (size,), FLOAT32)], FLOAT32).storage
        found.flags = ()  # the arguments' flags may include this very check
        return backend.download(found, (size,), FLOAT32)

    for node in graph.nodes:
        where = f'with precision="float16", the pass {node.label} of shape {node.output.shape}'
        for item in node.inputs:
            is_weight = item.value.is_half and item.value.storage
            if is_weight and np.isnan(values_of(item.value, item.size)).any():
                raise LimitError(f"{where} reads a constant that no half float holds. {_ADVICE}")
        output = node.output
        if node.overwrites:  # the replay has patched it already
            storages[output] = storages[node.overwrites]
            continue
        inputs = [Tensor(storages[value], shape, value.dtype) for value, shape in node.inputs]
        storages[output] = backend.execute(node.description, inputs, output.dtype).storage
        if output.is_half:
            values = np.abs(values_of(output, output.size))
            if (largest := values[np.isfinite(values)].max(initial=0)) > LARGEST_HALF:
                raise LimitError(
                    f"{where} gives a value of size {largest:,.0f}, and half floats end at 65,504. "
                    f"{_ADVICE}"
                )
        for value, _ in node.inputs:
            if last_reader[value] is node and value not in patched:
                storages.pop(value, None)
