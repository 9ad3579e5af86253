"""Runs a model on one set of inputs: in tiles, if that is a large picture and tiles will do."""

from __future__ import annotations

import argparse
from functools import partial

from tqdm import tqdm

from ...common.dtypes import Array
from ...common.errors import ArgumentError, LimitError, OutOfMemoryError
from ...common.shapes import as_int
from ...models import Model
from ...picture_calls import PictureFunction, Refusal
from ...tiling.planning import plan_tiles
from ...tiling.running import join_on_host, tile_numbers
from .inputs import CHANNELS


def predict(
    model: Model, inputs: dict[str, Array], arguments: argparse.Namespace
) -> dict[str, Array]:
    tile = as_int(arguments.tile, "--tile", minimum=1)
    overlap = None if arguments.overlap is None else as_int(arguments.overlap, "--overlap", 0)
    run = partial(model.predict, outputs=arguments.output)
    why_whole = ""
    if _is_large_picture(model, inputs, tile):
        ((name, picture),), spec = inputs.items(), model.inputs[0]
        function = PictureFunction(lambda x: run({name: x}), spec.shape)
        try:
            directions = plan_tiles(function, picture.shape, spec.dtype, tile=tile, overlap=overlap)
        except Refusal as error:
            why_whole = str(error)
        else:
            with tqdm(tile_numbers(directions), unit="tile", leave=False) as tiles:
                return dict(join_on_host(function.call, picture, directions, tiles))
    try:
        return {name: result.numpy() for name, result in run(inputs).items()}
    except (LimitError, OutOfMemoryError) as error:
        if not why_whole:
            raise
        raise ArgumentError(
            f"the picture is too large to run whole ({error}), and tiles would leave seams "
            f"({why_whole}). Give --overlap to accept them, or a smaller --size"
        ) from None


def _is_large_picture(model: Model, inputs: dict[str, Array], tile: int) -> bool:
    """Whether the one input is a picture of free size with more pixels than a tile."""
    if len(inputs) != 1:
        return False
    (picture,), declared = inputs.values(), model.inputs[0].shape
    if picture.ndim not in (3, 4) or (declared and declared.count(None) < 2):
        return False
    channels = [extent for extent in (picture.shape[-1], picture.shape[-3]) if extent in CHANNELS]
    return bool(channels) and picture.size // channels[0] > tile * tile
