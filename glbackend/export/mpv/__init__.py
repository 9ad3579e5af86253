"""`export_mpv`: a function of one picture as a user shader for the mpv video player.

trace -> cells (by the rules) -> vectors, at many sizes -> one graph for all -> passes -> GLSL
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

from ...common.dtypes import FLOAT32
from ...common.errors import ArgumentError
from ...common.files import as_path, replacing
from ...common.shapes import as_choice
from ...tiling.functions import picture_function
from ...tiling.tracing import Refusal
from .glsl import shader_text
from .passes import plan_passes
from .sampling import CHANNELS, Sampler

_BYTES_A_PIXEL = 8  # four half floats, which is mpv's usual format


class Cost(NamedTuple):
    passes: int
    bytes_at_1080p: int


def export_mpv(
    model_or_function: Any,
    path: str | os.PathLike[str],
    hook: str = "MAIN",
    *,
    when_larger: bool = False,
) -> Path:
    """Write a function of one picture as an mpv user shader, and return the file's path.

    A function takes and returns [1, height, width, channels] in 0..1. A model may also have its
    channels first, and a PyTorch module must. `hook` is "MAIN" for RGB, or "LUMA" for one channel
    of brightness. The shader works at any video size; with `when_larger`, only while mpv shows
    the video larger than it is. What it cannot hold is an `ArgumentError` that names the layer.
    """
    write_shader(model_or_function, file := as_path(path), hook, when_larger)
    return file


def write_shader(source: Any, file: Path, hook: str, when_larger: bool) -> Cost:
    function, hook = picture_function(source), as_choice(hook, "hook", tuple(CHANNELS))
    if function.dtype is not FLOAT32:
        raise ArgumentError(
            f"the model takes {function.dtype}, but a video's values are floats in 0..1. Export a "
            "function that scales and casts them, as the command `glbackend export` does"
        )
    try:
        video, upright, result = Sampler(function, hook).graph()
        passes = plan_passes(video, upright, result)
        text = shader_text(passes, video=video, upright=upright, hook=hook, when_larger=when_larger)
    except Refusal as error:
        raise ArgumentError(
            f"cannot export this for mpv: {error}. A shader can hold what makes each pixel from "
            "those around it: convolutions, pools, resizes, shuffles, and work across channels"
        ) from error.__cause__
    try:
        with replacing(file) as stream:
            stream.write(text.encode())
    except OSError as error:
        raise ArgumentError(f"cannot write {file}: {error.strerror}") from None
    extents = [vector.extent for work in passes for vector in work.saves]
    pixels = sum(rows.at(1080) * columns.at(1920) for rows, columns in extents)
    return Cost(len(passes), pixels * _BYTES_A_PIXEL)
