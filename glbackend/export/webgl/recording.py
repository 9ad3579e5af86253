"""Captures a call as a graph within WebGL 2's limits, or says why it cannot."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ...common.errors import ArgumentError, CaptureError, ReadbackError, ShaderError
from ...common.shapes import as_choice
from ...common.trees import flatten, unflatten
from ...compiler.capture import TensorType, compile_call
from ...compiler.function import PRECISIONS
from ...compiler.graph import Graph, Node, Operand
from ...compiler.recorder import Recorder
from ...device.profile import Capabilities, Costs, DeviceProfile
from ...engine import Backend
from ...glsl import Description
from ...glsl.assemble import Shader
from ...glsl.expression import Load
from .calls import NamedCall

# WebGL 2 promises four draw buffers. It promises textures of only 2048, but phones have 4096.
WEBGL = DeviceProfile(
    "WebGL 2",
    "the standard's limits, and Chromium on llvmpipe; no phone or GPU was timed",
    # Sums are shared out less than on a desktop GPU: each further program delays the first result.
    Costs(band_work=None, widest_window=3, busy_invocations=1024, shortest_chunk=128),
    capabilities=Capabilities("es", max_side=4096, draw_buffers=4),
)

_ADVICE = (
    "End the export before that step and do the rest in JavaScript (`outputs` cuts a model at the "
    "nodes that it names, such as the boxes and scores before its NMS), or replace a branch on "
    "data with `where`"
)


class NamedGraph(NamedTuple):
    """The graph's arguments and results, in order, with the shapes that a page sees."""

    graph: Graph
    inputs: dict[str, TensorType]
    outputs: dict[str, TensorType]


def record_for_webgl(call: NamedCall, precision: str | None) -> NamedGraph:
    recorder = Recorder(WEBGL, as_choice(precision or call.precision, "precision", PRECISIONS))
    recorder.keeps_precision = precision is not None
    try:
        schedule, leaves, structure, _ = compile_call(
            recorder, call.function, flatten(((call.examples,), {}))
        )
    except CaptureError as error:
        reason = str(error)
        if isinstance(error, ReadbackError):
            reason = f"{error.cause}, and an export has only shaders. {_ADVICE}"
        raise ArgumentError(f"cannot export this for WebGL: {reason}") from None
    assert schedule.graph
    graph = _with_plain_results(
        replace(schedule.graph, results=schedule.graph.results[: len(leaves)])
    )
    inputs = {name: TensorType(item.shape, item.dtype) for name, item in call.examples.items()}
    return NamedGraph(graph, inputs, unflatten(structure, leaves))


def check_compiles(owner: Backend, shader: Shader, name: str) -> None:
    """Compile a user's program as GLSL ES, which is stricter, where this driver knows how."""
    device = owner.device
    context = device.context
    if context.dialect == "gl" and "GL_ARB_ES3_compatibility" not in context.gl.extensions:
        return
    try:
        device.call(device.programs.compile, shader)
    except ShaderError as error:
        raise ShaderError(
            f"cannot export {name} for WebGL, whose GLSL ES 3.00 never turns an int into a float "
            f"by itself, and lacks some functions: {error}"
        ) from None


def _with_plain_results(graph: Graph) -> Graph:
    """Copy each result that would have several planes, since the player reads back only one."""
    copies = {}
    for node in graph.nodes:
        if (value := node.output) in graph.results and graph.output_of(node)[0].planes > 1:
            copy = Description("Copy", value.shape, epilogue=(Load(0),))
            copies[value] = Node(copy, (Operand(value, value.shape),), replace(value), node.kernels)
    results = tuple(copies[value].output if value in copies else value for value in graph.results)
    return replace(graph, nodes=(*graph.nodes, *copies.values()), results=results)
