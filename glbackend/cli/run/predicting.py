"""Runs a model on each set of files in turn, and prints or saves its results as arrays."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from ...common.dtypes import Array
from ...common.picture_axes import CHANNEL_COUNTS, has_channels_first, input_layout
from ...models import Model
from ...pictures import Filter
from ...pictures.filtering import PICTURE_ERRORS
from ...pictures.filtering.tiles import Tiler
from .._labels import best_classes
from .._progress import say
from .inputs import ARRAY_SUFFIXES, Files, Fitting, read_inputs
from .outputs import Tally, save, summarize


def predict_all(
    model: Model,
    filter_: Filter | None,
    runs: list[Files],
    fitting: Fitting,
    labels: Sequence[str],
    out: Path | None,
    arguments: argparse.Namespace,
) -> int:
    """With a `filter_`, the model gives a picture for a picture, and the result keeps its size."""
    saved: dict[str, Array] = {}
    tally, layout = Tally(), None
    for number, files in enumerate(runs):
        file = next(iter(files.values()), Path())
        try:
            is_picture = filter_ and not fitting.size and file.suffix.lower() not in ARRAY_SUFFIXES
            if filter_ and is_picture and (values := filter_._values_for(file)) is not None:
                results = {(arguments.output or model.outputs)[0]: values}
            else:
                inputs = read_inputs(files, fitting)
                layouts = (input_layout(x.shape, fitting.channels_first) for x in inputs.values())
                layout = next(filter(None, layouts), None)
                results = _predict(model, inputs, arguments)
        except PICTURE_ERRORS as error:
            if len(runs) == 1:
                raise
            tally.note_failure(file, error)
            continue
        if len(runs) > 1:
            say(str(file))
        for name, values in results.items():
            say(f"{name}: {summarize(values)}")
            for line in best_classes(values, arguments.top, labels):
                say(line)
            if out:
                saved[f"{number}/{name}" if len(runs) > 1 else name] = values
    if out and saved:
        save(out, saved, layout, fitting.levels, arguments)
        say(f"wrote {out}")
    return tally.status


def _predict(
    model: Model, inputs: dict[str, Array], arguments: argparse.Namespace
) -> dict[str, Array]:
    if not (pixels := _free_pixels(model, inputs)):
        return {name: y.numpy() for name, y in model.predict(inputs, arguments.output).items()}
    ((name, picture),), (spec,) = inputs.items(), model.inputs
    tiler = Tiler(
        lambda x: model.predict({name: x}, arguments.output),
        spec.shape,
        spec.dtype,
        tile=arguments.tile,
        overlap=arguments.overlap,
        progress=True,
    )
    return dict(tiler.in_tiles_if_large(picture.shape, pixels)(picture))


def _free_pixels(model: Model, inputs: dict[str, Array]) -> int:
    """The pixels of the one input, if it is a picture of free size, and else 0."""
    if len(inputs) != 1:
        return 0
    (picture,), declared = inputs.values(), model.inputs[0].shape
    if picture.ndim not in (3, 4) or (declared and declared.count(None) < 2):
        return 0
    channels = picture.shape[-3 if has_channels_first(picture.shape) else -1]
    return int(picture.size // channels) if channels in CHANNEL_COUNTS else 0
