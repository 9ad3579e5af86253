"""Captures a call within WebGL 2's limits, or says why it cannot."""

from __future__ import annotations

from typing import NamedTuple

from ...common.errors import ArgumentError, CaptureError, ReadbackError, ShaderError
from ...common.shapes import as_choice
from ...common.trees import flatten, unflatten
from ...compiler.capture import TensorType, compile_call
from ...compiler.function import PRECISIONS
from ...compiler.recorder import Recorder
from ...compiler.schedule import Schedule
from ...device.profile import Capabilities, Costs, DeviceProfile
from ...engine import Backend
from ...engine.flags import Complaint
from ...glsl.assemble import Shader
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


class NamedSchedule(NamedTuple):
    """The schedule's arguments and results, in order, with the shapes that a page sees."""

    schedule: Schedule
    complaints: list[Complaint]
    inputs: dict[str, TensorType]
    outputs: dict[str, TensorType]


def record_for_webgl(call: NamedCall, precision: str | None) -> NamedSchedule:
    recorder = Recorder(WEBGL, as_choice(precision or call.precision, "precision", PRECISIONS))
    recorder.keeps_precision = precision is not None
    try:
        schedule, leaves, structure, complaints = compile_call(
            recorder, call.function, flatten(((call.examples,), {}))
        )
    except CaptureError as error:
        reason = str(error)
        if isinstance(error, ReadbackError):
            reason = f"{error.cause}, and an export has only shaders. {_ADVICE}"
        raise ArgumentError(f"cannot export this for WebGL: {reason}") from None
    if _has_while_loop(schedule):
        raise ArgumentError(
            "cannot export this for WebGL: while_loop reads its condition back in every round. "
            "Use scan or fori_loop, for as many rounds as it could need"
        )
    inputs = {name: TensorType(item.shape, item.dtype) for name, item in call.examples.items()}
    return NamedSchedule(schedule, complaints, inputs, unflatten(structure, leaves))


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


def _has_while_loop(schedule: Schedule) -> bool:
    return any(
        repeats is None or (isinstance(work, Schedule) and _has_while_loop(work))
        for work, _, _, repeats in schedule.parts
    )
