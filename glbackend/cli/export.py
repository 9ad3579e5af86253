"""Write a model as shaders that run without Python."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from .. import ops
from ..engine import Tensor
from ..errors import printable
from ..export import export_mpv
from ..files import as_path
from ..models import Model, load_model
from ..picture_calls import PictureFunction, picture_function
from ..trees import tree_map
from ._destination import check_destination
from ._span import add_span_option, span_for


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=as_path, help="the model's file, folder or archive")
    add("--to", required=True, choices=sorted(_TARGETS), help="what will run it")
    add("--out", type=as_path, help="where to write (default: shader.glsl for mpv)")
    mpv = parser.add_argument_group("for mpv")
    mpv.add_argument(
        "--hook",
        type=str.upper,
        choices=("MAIN", "LUMA"),
        help="RGB or brightness alone (default: as the model's channels say)",
    )
    mpv.add_argument("--output", metavar="NAME", help="an output or inner node to show")
    add_span_option(mpv)


def run(arguments: argparse.Namespace) -> int:
    print(printable(_TARGETS[arguments.to](load_model(arguments.model), arguments)))
    return 0


def _to_mpv(model: Model, arguments: argparse.Namespace) -> str:
    out = arguments.out or Path("shader.glsl")
    check_destination(out, inputs=[arguments.model])
    function = picture_function(model)
    low, high = span_for(function.dtype, arguments.range)

    def in_unit_range(x: Tensor) -> Any:
        if (low, high) == (0, 1):
            return model.predict(x, arguments.output)
        x = x * (high - low) + low
        x = ops.round(x).astype(function.dtype) if function.dtype.is_integer else x
        return tree_map(lambda y: (y - low) / (high - low), model.predict(x, arguments.output))

    shape = function.shape or ()
    hook = arguments.hook or ("LUMA" if 1 in shape[1::2] and 3 not in shape[1::2] else "MAIN")
    export_mpv(PictureFunction(in_unit_range, function.shape), out, hook)
    return f"wrote {out}; play it with mpv's option --glsl-shader"


_TARGETS = {"mpv": _to_mpv}
