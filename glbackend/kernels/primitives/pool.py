"""Folds the window of every output into one value, and sends gradients back the same way."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from enum import Enum

from ...common.dtypes import INT32, bits_of
from ...common.shapes import ceil_div, in_values
from ...common.symbols import smallest
from ...common.windows import Geometry
from ...engine import Backend, Tensor
from ...glsl import Define, Size, Uniform
from .elementwise import fill
from .reduce import MAX, MIN, SUM, reduce
from .sliding import SlidingProgram, Triple, Volume, as_volume
from .strips import fold_in_strips, suits_strips

_CHUNK = 256
_COST_OF_A_RESULT = 8  # in fetches: finding its window and storing it


class Fold(Enum):
    """What a pass computes; pooling/pool.glsl describes each."""

    MAXIMUM = 0
    FIND = 1
    MEAN = 2
    PICK = 3
    SHARE = 4
    ROUTE = 5
    ROUTE_TO_TAPS = 6


@dataclass(frozen=True)
class PoolProgram(SlidingProgram):
    shader = "pooling/pool.glsl"
    variable_names: tuple[str, ...]
    mode: Define[str]
    weighted: Define[bool]
    traced: Define[bool]
    dilated: Define[bool]
    integer_input: Define[bool]
    channels: Size[int]
    vectorized: Define[bool]
    result_size: Size[Triple]
    is_split: Define[bool]
    chunks: Size[int]
    chunk_size: Size[int]
    identity_bits: Uniform[int]

    @property
    def loop_steps(self) -> int:
        return self.chunk_size

    @property
    def exact(self) -> bool:
        return self.is_split


def pool(
    backend: Backend,
    fold: Fold,
    x: Tensor,
    window: Geometry,
    *,
    weights: Tensor | None = None,
    targets: Tensor | None = None,
    origins: Tensor | None = None,
) -> Tensor:
    """Fold x [batch, *space, channels] into the window's outputs, its inputs or its taps."""
    volume = as_volume(window)
    side, steps = _extent_of(fold, volume)
    shape = (x.shape[0], *getattr(window, side), x.shape[-1])
    reducer = {Fold.MAXIMUM: MAX, Fold.FIND: MIN}.get(fold, SUM)
    dtype = INT32 if fold is Fold.FIND else x.dtype
    if not x.size:
        return fill(
            backend, shape, math.nan if fold is Fold.MEAN else reducer.identity(dtype), dtype
        )

    if fold is Fold.MAXIMUM and weights is None and suits_strips(backend, x, window):
        return fold_in_strips(backend, x, window)

    given = {"x": x, "weights": weights, "targets": targets, "origins": origins}
    inputs = {name: item for name, item in given.items() if item is not None}
    chunks = ceil_div(steps, _CHUNK)
    channels, vectorized = in_values(shape[-1])
    program = PoolProgram(
        (math.prod(shape[:-1]), chunks, shape[-1]),
        *volume,
        variable_names=tuple(inputs),
        mode=fold.name,
        weighted=weights is not None,
        traced=origins is not None,
        dilated=max(window.dilations) > 1,
        integer_input=x.dtype.is_integer,
        channels=channels,
        vectorized=vectorized,
        result_size=getattr(volume, side),
        is_split=chunks > 1,
        chunks=chunks,
        chunk_size=ceil_div(steps, chunks),
        identity_bits=bits_of(reducer.identity(dtype), dtype),
    )
    result = backend.run_webgl_program(program, list(inputs.values()), dtype)
    return (reduce(backend, result, reducer, [1]) if chunks > 1 else result).read_as(shape)


def in_stages(window: Geometry) -> list[Geometry]:
    """A maximum or a mean can be taken an axis at a time, which pays for wide, dense windows."""
    stages, size = [], window.input_size
    for axis in range(len(size)):
        idle = {"filter_size": 1, "strides": 1, "dilations": 1, "pad_before": 0}
        alone = {
            field: tuple(v if i == axis else value for i, v in enumerate(getattr(window, field)))
            for field, value in idle.items()
        }
        done = (*window.output_size[: axis + 1], *size[axis + 1 :])
        stages.append(dataclasses.replace(window, input_size=size, output_size=done, **alone))
        size = done
    return min([window], stages, key=lambda passes: sum(map(_cost, passes)))


def _cost(window: Geometry) -> int:
    return math.prod(window.output_size) * (window.taps + _COST_OF_A_RESULT)


def _extent_of(fold: Fold, volume: Volume) -> tuple[str, int]:
    """The field that holds the result's size, and the most pixels that one result reads."""
    if fold is Fold.ROUTE_TO_TAPS:
        return "filter_size", math.prod(volume.output_size)
    if fold in (Fold.SHARE, Fold.ROUTE):
        readers = map(ceil_div, volume.filter_size, volume.strides)
        return "input_size", math.prod(map(smallest, readers, volume.output_size))
    return "output_size", math.prod(map(smallest, volume.filter_size, volume.input_size))
