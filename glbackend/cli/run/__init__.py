"""Run a model on pictures or arrays."""

from __future__ import annotations

import argparse
import math
from contextlib import suppress
from typing import Any

from ...common.dtypes import Array
from ...common.errors import ArgumentError, printable
from ...common.files import as_path
from ...common.shapes import as_int
from ...compiler.function import PRECISIONS
from ...models import load_model
from ...models.metadata import read_metadata
from ...pictures.writing import picture_format
from .._destination import check_destination
from .._labels import best_classes, read_labels
from .._levels import add_range_option
from .inputs import ARRAY_SUFFIXES, Fitting, assign_files, read_inputs
from .outputs import check_room, save, summarize
from .predicting import predict


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="the model's file, folder or archive")
    add("inputs", nargs="+", metavar="INPUT", help="a picture, .npy or .npz file, or NAME=FILE")
    add("--size", type=_size, metavar="HxW", help="resize pictures (default: as the model needs)")
    add_range_option(parser)
    per_channel: dict[str, Any] = {"type": _numbers, "metavar": "R,G,B"}
    add("--mean", default=(0.0,), help="subtract this from pictures, after --range", **per_channel)
    add("--std", default=(1.0,), help="then divide them by this deviation", **per_channel)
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
    add("--precision", choices=PRECISIONS, default="float32", help="how values are stored")
    add("--output", action="append", metavar="NAME", help="an output or inner node; may repeat")
    add("--top", type=int, metavar="K", help="print the K best classes (default: 5 of a softmax)")
    add("--labels", type=as_path, metavar="FILE", help="class names, as lines or JSON")
    add(
        "--out",
        type=as_path,
        metavar="FILE",
        help="save the outputs (.npz), or one (.npy, picture)",
    )


def run(arguments: argparse.Namespace) -> int:
    top = None if arguments.top is None else as_int(arguments.top, "--top", minimum=1)
    if (out := arguments.out) and out.suffix.lower() not in ARRAY_SUFFIXES:
        picture_format(out)
    model = load_model(arguments.model, arguments.precision)
    metadata = read_metadata(arguments.model)
    labels = read_labels(arguments.labels) if arguments.labels else metadata.labels
    if 0 in arguments.std:
        raise ArgumentError("--std must not be 0")
    channels = arguments.channels or ("first" if model.format == "onnx" else "last")
    fitting = Fitting(
        arguments.size,
        arguments.range or metadata.span,
        metadata.crops,
        channels_first=channels == "first",
        mean=arguments.mean,
        deviation=arguments.std,
    )
    runs = assign_files(model.inputs, arguments.inputs)
    if out:
        check_destination(out, inputs=[file for files in runs for file in files.values()])
        check_room(out, len(runs), arguments.output or model.outputs)

    saved: dict[str, Array] = {}
    for number, files in enumerate(runs):
        results = predict(model, read_inputs(files, fitting), arguments)
        if len(runs) > 1:
            print(*(printable(str(file)) for file in files.values()))
        for name, values in results.items():
            for line in (f"{name}: {summarize(values)}", *best_classes(values, top, labels)):
                print(printable(line))
            if out:
                saved[f"{number}/{name}" if len(runs) > 1 else name] = values
    if out:
        save(out, saved, fitting.span)
        print(printable(f"wrote {out}"))
    return 0


def _numbers(text: str) -> tuple[float, ...]:
    with suppress(ValueError):
        if all(map(math.isfinite, values := tuple(map(float, text.split(","))))):
            return values
    raise argparse.ArgumentTypeError(f"expected one number, or one for each channel, got {text!r}")


def _size(text: str) -> tuple[int, int]:
    sides = text.lower().split("x")
    if len(sides) > 2 or not all(side.isdecimal() and int(side) for side in sides):
        raise argparse.ArgumentTypeError(f"expected HEIGHTxWIDTH or one side, got {text!r}")
    return int(sides[0]), int(sides[-1])
