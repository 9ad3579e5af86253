"""`export_mpv`: a function of one picture as a user shader for the mpv video player.

record of kernel calls -> cells (by the rules) -> vectors -> passes -> GLSL
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from ...common.dtypes import FLOAT32
from ...common.errors import ArgumentError
from ...common.files import as_path, replacing
from ...common.shapes import as_choice
from ...picture_calls import PictureFunction, Refusal, picture_function, record_calls
from . import convolutions, elementwise, moves  # noqa: F401 - importing them fills the rules
from .cells import Cell
from .glsl import shader_text
from .passes import plan_passes
from .translation import Translation
from .vectors import Formula, Lane, Pair, Vector, filled

_CHANNELS = {"MAIN": 3, "LUMA": 1}
# A function that gives one shader at these unrelated sizes is taken to give it at every size.
_TRIAL_SIZES = ((48, 64), (4099, 37), (41, 7687))
_SUPPORTED = (
    "A shader can hold convolutions that keep the size, elementwise ops, concatenation and "
    "slices of channels, pixel shuffles and enlargement by whole numbers"
)


def export_mpv(
    model_or_function: Any,
    path: str | os.PathLike[str],
    hook: str = "MAIN",
    *,
    when_larger: bool = False,
) -> Path:
    """Write a function of one picture as an mpv user shader, and return the file's path.

    The function takes and returns [1, height, width, channels] in 0..1. A model may also have its
    channels first. `hook` is "MAIN" for RGB, or "LUMA" for one channel of brightness. The shader
    works at any video size; with `when_larger`, only while mpv shows the video larger than it is.
    What it cannot hold is an `ArgumentError` that names the kernel.
    """
    function, file = picture_function(model_or_function), as_path(path)
    hook = as_choice(hook, "hook", tuple(_CHANNELS))
    if function.dtype is not FLOAT32:
        raise ArgumentError(
            f"the model takes {function.dtype}, but a video's values are floats in 0..1. Export a "
            "function that scales and casts them, as the command `glbackend export` does"
        )
    try:
        first, *others = (_shader(function, hook, size, when_larger) for size in _TRIAL_SIZES)
        if any(other != first for other in others):
            raise Refusal("what it computes depends on the picture's size")
    except Refusal as error:
        raise ArgumentError(f"cannot export this for mpv: {error}. {_SUPPORTED}") from None
    try:
        with replacing(file) as stream:
            stream.write(first.encode())
    except OSError as error:
        raise ArgumentError(f"cannot write {file}: {error.strerror}") from None
    return file


def _shader(function: PictureFunction, hook: str, size: Pair, when_larger: bool) -> str:
    video = Vector((1, 1))
    picture = _input_cell(function, video, hook, size)
    record = record_calls(function.call, picture.shape, FLOAT32)
    if len(record.results) > 1:
        raise Refusal(f"it has {len(record.results)} results")
    result = Translation(record, picture).cell(record.results[0])
    channels = tuple(result.channels())
    if result.axes[0] > result.axes[1] or len(channels) not in (1, _CHANNELS[hook]):
        raise ArgumentError(
            f"for a picture of shape {picture.shape} the result has shape "
            f"{record.results[0].shape}, which is no upright picture with the "
            f"{_CHANNELS[hook]} channels of the hook {hook}"
        )
    # gpu-next blends the video by the last pass's alpha.
    shown = Formula(result.scale, "opIdentity", ((*filled(channels)[:3], 1.0),))
    return shader_text(plan_passes(video, shown), video=video, hook=hook, when_larger=when_larger)


def _input_cell(function: PictureFunction, video: Vector, hook: str, size: Pair) -> Cell:
    """A model that declares a size is followed at that size, and its shader still takes any."""
    declared, count = function.shape or (None,) * 4, _CHANNELS[hook]
    if len(declared) != 4 or declared[0] not in (None, 1):
        raise ArgumentError(f"the model takes shape {declared}, which is not one picture")
    channels_first = declared[1] in _CHANNELS.values() and declared[3] not in _CHANNELS.values()
    channel_axis, axes = (1, (2, 3)) if channels_first else (3, (1, 2))
    if declared[channel_axis] not in (None, count):
        raise ArgumentError(
            f"the model takes shape {declared}, but the hook {hook} has {count} channels; "
            'the hook "MAIN" gives RGB, and "LUMA" gives brightness alone'
        )
    if hook == "LUMA":
        # For a rotated video, vo=gpu turns this plane as it is read, and its places and sizes
        # disagree. A copy is upright, and gets a pass of its own once neighbours are read.
        video = Formula(video.scale, "opIdentity", (filled((Lane(video, 0),)),))
    lanes = np.array([Lane(video, index) for index in range(count)], object)
    elements = np.moveaxis(lanes.reshape(1, 1, 1, count), 3, channel_axis)
    return Cell(elements, axes, (declared[axes[0]] or size[0], declared[axes[1]] or size[1]))
