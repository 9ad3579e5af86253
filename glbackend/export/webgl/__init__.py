"""`export_webgl`: any function that captures whole, as a folder that a web page can run.

named call -> optimised graph -> manifest of passes and textures -> files, with the player
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...common.errors import DTypeError
from ...common.files import as_path
from ...common.levels import as_levels
from .calls import named_call
from .folder import write_folder
from .manifest import build_manifest
from .pictures import PictureSettings
from .recording import record_for_webgl
from .tiles import tiling_of


def export_webgl(
    model_or_function: Any,
    example_inputs: Any,
    folder: str | os.PathLike[str],
    *,
    precision: str | None = None,
    outputs: str | Sequence[str] | None = None,
    pixel_range: Sequence[float] | None = None,
    mean: float | Sequence[float] = 0.0,
    std: float | Sequence[float] = 1.0,
    crop: bool = False,
    labels: Sequence[str] = (),
) -> Path:
    """Write `folder/model.js`, an ES module that runs on WebGL 2, and return its path.

    It takes a function, a `Model` or a PyTorch module. `example_inputs` gives the shapes and
    dtypes: one array, a tuple of arguments, or a dict of them by name. `precision="float16"`
    halves the weights; by default it is that of the model or jit function. `outputs` names other
    nodes of a model to end at. `labels` names a classifier's classes.

    `pixel_range` gives the values of black and white in pictures: by default 0 and 1, or 0 and 255
    for integers. A picture that goes in is stretched, or with `crop` cut to shape. Then it has
    `mean` subtracted and is divided by `std`, which are one number or one for each channel.

    What no shader can do is an `ArgumentError` that names it. If the export fails, one that was
    there before stays whole.
    """
    destination, levels = as_path(folder), as_levels(pixel_range, mean, std)
    if isinstance(labels, (str, os.PathLike, Mapping)):
        raise DTypeError(f"labels must be a list of names, got {type(labels).__name__}")
    is_onnx = getattr(model_or_function, "format", None) == "onnx"
    settings = PictureSettings(levels, bool(crop), is_onnx)
    call = named_call(model_or_function, example_inputs, outputs)
    recording = record_for_webgl(call, precision)
    manifest, weights = build_manifest(recording, settings)
    manifest["labels"] = list(map(str, labels))
    if tiling := tiling_of(call, recording, settings):
        manifest["inputs"][0]["tiling"] = tiling
    return write_folder(destination, manifest, weights)
