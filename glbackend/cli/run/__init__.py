"""Run a model on pictures, videos or arrays."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from ...common.errors import ArgumentError
from ...common.files import as_path
from ...common.levels import as_levels, as_pixel_range
from ...common.shapes import as_int
from ...models import Model, load_model
from ...models.metadata import Metadata, read_metadata
from ...pictures import Filter
from ...pictures.filtering.inputs import NoPictureError
from ...pictures.video import check_video_format, is_video
from ...pictures.writing import as_quality, picture_format
from .._destination import check_destination
from .._labels import read_labels
from .._levels import statistics_in
from .._progress import say, ticking
from .inputs import ARRAY_SUFFIXES, Files, Fitting, assign_files, with_folders_opened
from .options import configure
from .outputs import Tally, check_room
from .predicting import predict_all

__all__ = ["configure", "run"]


def run(arguments: argparse.Namespace) -> int:
    out = arguments.out and as_path(arguments.out)
    is_folder = bool(out) and _names_a_folder(arguments.out, arguments.inputs)
    _check_options(arguments, None if is_folder else out, is_folder)
    with ticking("loading the model"):
        model = load_model(arguments.model, arguments.precision)
    metadata = read_metadata(arguments.model)
    runs = assign_files(model.inputs, arguments.inputs)
    with ticking("running"):
        if is_folder:
            return _fill_folder(_filter(model, metadata, arguments), runs, out, arguments.format)
        return _run_files(model, metadata, with_folders_opened(runs), out, arguments)


def _names_a_folder(out: str, inputs: list[str]) -> bool:
    is_many = len(inputs) > 1 or as_path(inputs[0]).is_dir()
    path = as_path(out)
    return out.endswith(("/", os.sep)) or path.is_dir() or (is_many and not path.suffix)


def _check_options(arguments: argparse.Namespace, file: Path | None, is_folder: bool) -> None:
    """What can be refused before the model is loaded."""
    as_pixel_range(arguments.range, "--range")
    as_pixel_range(arguments.out_range, "--out-range")
    as_quality(arguments.quality)
    if arguments.top is not None:
        as_int(arguments.top, "--top", minimum=1)
    if arguments.format and not is_folder:
        raise ArgumentError("--format is for --out FOLDER/; a file's suffix names its format")
    if file and file.suffix.lower() not in ARRAY_SUFFIXES:
        (check_video_format if is_video(file) else picture_format)(file)


def _fill_folder(filter_: Filter, runs: list[Files], folder: Path, suffix: str | None) -> int:
    tally = Tally()
    sources = [file for files in runs for file in files.values()]
    written = filter_.write_all(sources, folder, suffix=suffix, on_error=tally.note_failure)
    failed = f"; {tally.failures} failed" if tally.failures else ""
    say(f"wrote {len(written)} file{'s' * (len(written) != 1)} in {folder}{failed}")
    return tally.status


def _run_files(
    model: Model,
    metadata: Metadata,
    runs: list[Files],
    out: Path | None,
    arguments: argparse.Namespace,
) -> int:
    sources = [file for files in runs for file in files.values()]
    if out:
        check_destination(out, inputs=[*sources, as_path(arguments.model)])
        check_room(out, len(runs), arguments.output or model.outputs)
    writes_media = out and out.suffix.lower() not in ARRAY_SUFFIXES
    has_video = any(map(is_video, [*sources, *filter(None, [out])]))
    if has_video and not (out and is_video(out)):
        raise ArgumentError("a video needs a video to go to, such as --out result.mp4")

    filter_ = None
    labels = read_labels(arguments.labels) if arguments.labels else metadata.labels
    has_pictures = any(file.suffix.lower() not in ARRAY_SUFFIXES for file in sources)
    if has_video or (has_pictures and (writes_media or not labels)):
        try:
            filter_ = _filter(model, metadata, arguments)
        except NoPictureError:  # so a classifier, say
            if has_video:
                raise
    if filter_ and out and writes_media:
        say(f"wrote {filter_.write(sources[0], out)}")
        return 0

    is_first = model.format == "onnx" if not arguments.channels else arguments.channels == "first"
    levels = as_levels(arguments.range or metadata.span, **statistics_in(arguments))
    fitting = Fitting(arguments.size, levels, metadata.crops, is_first)
    return predict_all(model, filter_, runs, fitting, labels, out, arguments)


def _filter(model: Model, metadata: Metadata, arguments: argparse.Namespace) -> Filter:
    outputs = list(dict.fromkeys(arguments.output or model.outputs))
    if len(outputs) != 1:
        raise NoPictureError(f"the outputs are {outputs}; choose one with --output")
    as_given = ("out_range", "size", "tile", "overlap", "drop", "quality", "codec", "crf")
    return Filter(
        model,
        output=outputs[0],
        pixel_range=arguments.range or metadata.span,
        channels_first=arguments.channels and arguments.channels == "first",
        progress=True,
        **statistics_in(arguments),
        **{name: getattr(arguments, name) for name in as_given},
    )
