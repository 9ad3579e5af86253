"""Works out how a page may run a picture of any size through an export, which has one size."""

from __future__ import annotations

from ...common.errors import GLBackendError
from ...common.shapes import round_up
from ...engine import Tensor
from ...pictures.filtering.inputs import rearranged
from ...pictures.filtering.tiles import Tiler
from .calls import NamedCall
from .passes import Json
from .pictures import PictureSettings, picture_shape
from .recording import NamedSchedule

_STRIDES = 384  # a multiple of the usual ones, so that tiles can cover the trial picture


def tiling_of(call: NamedCall, named: NamedSchedule, settings: PictureSettings) -> Json | None:
    """`Tiling` in api.d.ts. It is None unless tiles give the same as a whole picture would."""
    if len(named.inputs) != 1 or len(named.outputs) != 1 or settings.crops:
        return None
    ((name, taken),), (given,) = named.inputs.items(), named.outputs.values()
    before = picture_shape(*taken, prefers_first=settings.prefers_first)
    after = before and picture_shape(*given, prefers_first=settings.prefers_first, like=before)
    if not before or not after:
        return None

    def run(tile: Tensor) -> Tensor:
        (result,) = call.function({name: rearranged(tile, "nhwc", before.layout)}).values()
        pixels: Tensor = rearranged(result, after.layout, "nhwc")
        return pixels

    sides = before.height, before.width
    shape = (1, *sides, before.channels)
    tiler = Tiler(run, shape, taken.dtype, tile=max(sides), overlap=None, progress=False)
    try:
        cuts = tiler.cuts(
            (1, *(side + round_up(side, _STRIDES) for side in sides), before.channels)
        )
    except GLBackendError:
        return None
    for cut, side in zip(cuts, sides, strict=True):
        if cut.growth.extra or cut.growth.scale.denominator > 1 or 4 * cut.step < side:
            return None
    down, across = cuts
    return {"step": [across.step, down.step], "skip": [across.skipped, down.skipped]}
