"""Write a model as shaders that run without Python."""

from __future__ import annotations

import argparse
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import ops
from ..common.dtypes import FLOAT32, STRING, Array
from ..common.errors import ArgumentError
from ..common.files import as_path
from ..common.levels import as_levels
from ..common.picture_axes import has_channels_first
from ..common.shapes import Shape
from ..common.trees import tree_map
from ..compiler.function import PRECISIONS
from ..engine import Tensor
from ..export import export_webgl
from ..export.mpv import write_shader
from ..glsl.layout import check_size
from ..models import InputSpec, Model, load_model
from ..models.metadata import read_metadata
from ..tiling.functions import picture_function
from ._destination import check_destination
from ._labels import read_labels
from ._levels import add_range_option, add_statistics_options, statistics_in
from ._progress import say, ticking

_SIZES = re.compile(r"[1-9][0-9]{0,8}([,x][1-9][0-9]{0,8})*")  # nine digits fit in int32


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=as_path, help="the model's file, folder or archive")
    add("--to", required=True, choices=sorted(_TARGETS), help="what will run it")
    add("--out", type=as_path, help="where to write (default: the folder web, or shader.glsl)")
    add(
        "--output",
        action="append",
        metavar="NAME",
        help="an output or inner node to end at; for webgl it may be repeated",
    )
    add_range_option(parser)
    webgl = parser.add_argument_group("for webgl")
    webgl.add_argument(
        "--shape",
        action="append",
        metavar="[NAME=]SIZES",
        help="an input's shape, as in 1,224,224,3, where the model leaves more than its batch open",
    )
    webgl.add_argument("--precision", choices=PRECISIONS, help="float16 halves the download")
    add_statistics_options(webgl)
    webgl.add_argument(
        "--labels", type=as_path, metavar="FILE", help="class names, as lines or JSON"
    )
    mpv = parser.add_argument_group("for mpv")
    mpv.add_argument(
        "--hook",
        type=str.upper,
        choices=("MAIN", "LUMA"),
        help="RGB or brightness alone (default: as the model's channels say)",
    )
    mpv.add_argument(
        "--when-larger",
        action="store_true",
        help="run only while the video is shown larger than it is",
    )


def run(arguments: argparse.Namespace) -> int:
    for option, target in _ONLY_FOR.items():
        if getattr(arguments, option) and target != arguments.to:
            raise ArgumentError(f"--{option.replace('_', '-')} is for --to {target}")
    with ticking("exporting"):
        say(_TARGETS[arguments.to](load_model(arguments.model), arguments))
    return 0


def _to_mpv(model: Model, arguments: argparse.Namespace) -> str:
    out = arguments.out or Path("shader.glsl")
    check_destination(out, inputs=[arguments.model])
    function = picture_function(model)
    low, high = as_levels(arguments.range).range_for(function.dtype)

    def in_unit_range(x: Tensor) -> Any:
        if (low, high) == (0, 1):
            return model.predict(x, arguments.output)
        x = x * (high - low) + low
        x = ops.round(x).astype(function.dtype) if function.dtype.is_integer else x
        return tree_map(lambda y: (y - low) / (high - low), model.predict(x, arguments.output))

    shape = function.shape if function.shape and len(function.shape) == 4 else (None,) * 4
    channels = shape[1 if has_channels_first(shape, function.prefers_channels_first) else 3]
    hook = arguments.hook or ("LUMA" if channels == 1 else "MAIN")
    scaled = function._replace(call=in_unit_range, dtype=FLOAT32)
    passes, size = write_shader(scaled, out, hook, arguments.when_larger)
    return (
        f"wrote {out}: {passes} {'pass' if passes == 1 else 'passes'}, and {size / 1e6:,.0f} MB of "
        "textures at 1080p. Play it with mpv's option --glsl-shader"
    )


def _to_webgl(model: Model, arguments: argparse.Namespace) -> str:
    out, shapes = arguments.out or Path("web"), _given_shapes(model, arguments.shape or ())
    examples = {spec.name: _example(spec, shapes.get(spec.name)) for spec in model.inputs}
    metadata = read_metadata(arguments.model)
    export_webgl(
        model,
        examples,
        out,
        precision=arguments.precision,
        outputs=arguments.output,
        pixel_range=arguments.range or metadata.span,
        crop=metadata.crops,
        labels=read_labels(arguments.labels) if arguments.labels else metadata.labels,
        **statistics_in(arguments),
    )
    return f"wrote {out / 'model.js'}; to try it, run python -m http.server in {out}"


def _given_shapes(model: Model, options: Sequence[str]) -> dict[str, Shape]:
    names, shapes = [spec.name for spec in model.inputs], {}
    for option in options:
        name, _, sizes = option.rpartition("=")
        name = name or (names[0] if len(names) == 1 else "")
        if name not in names:
            raise ArgumentError(f"--shape {option} must start with NAME=, for one of {names}")
        if not _SIZES.fullmatch(sizes := sizes.replace(" ", "")):
            raise ArgumentError(f"--shape takes sizes such as 1,224,224,3, got {option!r}")
        shapes[name] = tuple(map(int, re.split("[,x]", sizes)))
    return shapes


def _example(spec: InputSpec, shape: Shape | None) -> Array:
    """With no `shape`, an open first axis is taken for the batch, and gets the size 1."""
    if shape is None:
        if spec.shape is None or None in spec.shape[1:]:
            raise ArgumentError(f"an export has fixed shapes, so give --shape for the input {spec}")
        shape = tuple(1 if size is None else size for size in spec.shape)
    check_size(math.prod(shape))
    return np.zeros(shape, str if spec.dtype is STRING else spec.dtype.numpy)


_TARGETS = {"mpv": _to_mpv, "webgl": _to_webgl}
_ONLY_FOR = {
    "hook": "mpv",
    "when_larger": "mpv",
    **dict.fromkeys(("shape", "precision", "mean", "std", "labels"), "webgl"),
}
