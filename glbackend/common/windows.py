"""The geometry of a window sliding over spatial axes, for convolutions and pools."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from .errors import ArgumentError
from .shapes import Shape, as_choice, as_int, as_ints, ceil_div

Padding = str | int | Sequence[Sequence[int]]
PerAxis = int | Sequence[int]

_ROUNDING = {"floor": math.floor, "ceil": math.ceil, "round": lambda size: math.floor(size + 0.5)}


@dataclass(frozen=True)
class Geometry:
    """Every field has one entry per spatial axis.

    Tap `t` of output `o` reads the input at `o * stride + t * dilation - pad_before`.
    """

    input_size: Shape
    filter_size: Shape
    strides: Shape
    dilations: Shape
    pad_before: Shape
    output_size: Shape

    @property
    def taps(self) -> int:
        return math.prod(self.filter_size)

    @property
    def reach(self) -> Shape:
        """The extent that the windows cover together, padding included."""
        axes = zip(self.output_size, self.strides, self.filter_size, self.dilations, strict=True)
        return tuple(
            (outputs - 1) * stride + (taps - 1) * dilation + 1 if outputs else 0
            for outputs, stride, taps, dilation in axes
        )


def slide_window(
    input_size: Shape,
    filter_size: PerAxis,
    strides: PerAxis,
    pad: Padding,
    dilations: PerAxis | None = 1,
    dim_rounding_mode: str | None = None,
    channels_first: bool = False,
) -> Geometry:
    """Check TF.js's window attrs and work out the padding and the output's size.

    `pad` is "same", "valid", a number for every side, or a (before, after) pair for every axis
    of the tensor, in which case `channels_first` says where the spatial axes are.
    """
    rank = len(input_size)
    taps = as_ints(filter_size, "filter_size", rank, minimum=1)
    steps = as_ints(strides, "strides", rank, minimum=1)
    gaps = as_ints(1 if dilations is None else dilations, "dilations", rank, minimum=1)
    is_hashable = isinstance(pad, (str, int)) and isinstance(dim_rounding_mode, (str, type(None)))
    place = _placed_once if is_hashable else _placed
    return place(tuple(input_size), taps, steps, gaps, pad, dim_rounding_mode, channels_first)


def _placed(
    input_size: Shape,
    taps: Shape,
    steps: Shape,
    gaps: Shape,
    pad: Any,
    dim_rounding_mode: str | None,
    channels_first: bool,
) -> Geometry:
    rank = len(input_size)
    spans = [(count - 1) * gap + 1 for count, gap in zip(taps, gaps, strict=True)]
    mode = "floor" if dim_rounding_mode is None else dim_rounding_mode
    rounding = _ROUNDING[as_choice(mode, "dim_rounding_mode", _ROUNDING)]

    if isinstance(pad, str) and dim_rounding_mode:
        raise ArgumentError(f"dim_rounding_mode needs a numeric pad, got pad={pad!r}")
    if isinstance(pad, str) and as_choice(pad, "pad", ("same", "valid")) == "same":
        pairs = [_same_padding(*axis) for axis in zip(input_size, spans, steps, strict=True)]
    else:
        pairs = _explicit_padding(0 if isinstance(pad, str) else pad, rank, channels_first)
    output_size = tuple(
        max(0, rounding((size + sum(pair) - span) / step + 1))
        for size, pair, span, step in zip(input_size, pairs, spans, steps, strict=True)
    )
    return Geometry(input_size, taps, steps, gaps, tuple(pair[0] for pair in pairs), output_size)


_placed_once = lru_cache(maxsize=4096)(_placed)


def _same_padding(size: int, span: int, stride: int) -> tuple[int, ...]:
    total = max((ceil_div(size, stride) - 1) * stride + span - size, 0)
    return total // 2, total - total // 2


def _explicit_padding(pad: Any, rank: int, channels_first: bool) -> list[tuple[int, ...]]:
    if not isinstance(pad, (list, tuple)):
        return [(as_int(pad, "pad", minimum=0),) * 2] * rank
    if len(pad) != rank + 2:
        raise ArgumentError(f"pad must hold a (before, after) pair for {rank + 2} axes, got {pad}")
    pairs = [as_ints(pair, "pad", 2, minimum=0) for pair in pad]
    if any(pairs.pop(1 if channels_first else -1)) or any(pairs.pop(0)):
        raise ArgumentError(f"pad must be 0 on the batch and channel axes, got {pad}")
    return pairs
