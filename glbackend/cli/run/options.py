"""The options of `glbackend run`."""

from __future__ import annotations

import argparse

from ...common.files import as_path
from ...compiler.function import PRECISIONS
from ...pictures.filtering.keeping import DROPPABLE
from .._levels import add_range_option, add_statistics_options


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="the model's file, folder or archive")
    add(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="a picture, a folder of them, a video, a .npy or .npz file, or NAME=FILE",
    )
    add("--out", metavar="PATH", help="a picture, a video, a FOLDER/, or a .npy or .npz file")
    add("--output", action="append", metavar="NAME", help="an output or inner node; may repeat")
    add("--precision", choices=PRECISIONS, default="float32", help="how values are stored")

    group = parser.add_argument_group("pictures that go in")
    add = group.add_argument
    add("--size", type=_size, metavar="HxW", help="resize them first")
    add_range_option(group)
    add_statistics_options(group)
    add(
        "--channels",
        choices=("first", "last"),
        help="where they go if the input's shape leaves it open (default: first for ONNX)",
    )
    add(
        "--tile",
        type=int,
        default=512,
        metavar="PIXELS",
        help="the longest side of a large picture's tiles (default: %(default)s)",
    )
    add("--overlap", type=int, metavar="PIXELS", help="tile with this margin, even if seams show")

    add = parser.add_argument_group("pictures and videos that come out").add_argument
    add(
        "--out-range",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="the result's values of black and white (default: as --range)",
    )
    add(
        "--drop",
        action="append",
        default=[],
        choices=DROPPABLE,
        help="do not keep this of the input; may repeat",
    )
    add("--format", metavar="SUFFIX", help="of a folder's results, as in png (default: as given)")
    add("--quality", type=int, default=95, help="of JPEG, WebP and AVIF (default: %(default)s)")
    add("--codec", help="FFmpeg's name for a video encoder (default: libx264, or VP9 for .webm)")
    add("--crf", type=float, default=18, help="a video's loss: 0 is least (default: %(default)s)")

    add = parser.add_argument_group("classifiers").add_argument
    add("--top", type=int, metavar="K", help="print the K best classes (default: 5 of a softmax)")
    add("--labels", type=as_path, metavar="FILE", help="class names, as lines or JSON")


def _size(text: str) -> tuple[int, int]:
    sides = text.lower().split("x")
    if len(sides) > 2 or not all(side.isdecimal() and int(side) for side in sides):
        raise argparse.ArgumentTypeError(f"expected HEIGHTxWIDTH or one side, got {text!r}")
    return int(sides[0]), int(sides[-1])
