"""What programs that slide a window share. They all see three spatial axes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ...common.shapes import Shape, round_up
from ...common.windows import Geometry
from ...engine import Backend, Tensor
from ...glsl import GPGPUProgram, Size
from .remap import pad_to

Triple = tuple[int, int, int]


class Volume(NamedTuple):
    """A `Geometry` with exactly three axes."""

    input_size: Triple
    filter_size: Triple
    strides: Triple
    dilations: Triple
    pad_before: Triple
    output_size: Triple


_IDLE_AXIS = (1, 1, 1, 1, 0, 1)


def as_volume(window: Geometry, first_busy_axis: int = 2) -> Volume:
    """Move the axes that have work together: to the end, or to start at `first_busy_axis`."""
    axes = zip(*(getattr(window, field) for field in Volume._fields), strict=True)
    busy = [axis for axis in axes if axis != _IDLE_AXIS]
    padded = [_IDLE_AXIS] * min(first_busy_axis, 3 - len(busy)) + busy + [_IDLE_AXIS] * 3
    return Volume(*zip(*padded[:3], strict=True))


@dataclass(frozen=True)
class SlidingProgram(GPGPUProgram):
    """The fields after `output_shape` are a `Volume`'s."""

    output_shape: Shape
    input_size: Size[Triple]
    filter_size: Size[Triple]
    strides: Size[Triple]
    dilations: Size[Triple]
    pad_before: Size[Triple]
    output_size: Size[Triple]


class Overlap(NamedTuple):
    """How neighbouring taps and pixels share a run of inputs that are `spacing` pixels apart.

    Of `window` taps, tap `t` of pixel `p` reads entry `p * step + t`.
    """

    window: int
    step: int
    spacing: int

    @property
    def most_rows(self) -> int:
        """A block of more pixels would fetch a long run, which is slow to compile."""
        return 8 // self.step

    @classmethod
    def along(cls, volume: Volume, axis: int, widest: int = 7) -> Overlap:
        taps = volume.filter_size[axis]
        stride, dilation = volume.strides[axis], volume.dilations[axis]
        window = next((size for size in (7, 5, 4, 3, 2) if size <= widest and taps % size == 0), 1)
        if window > 1 and stride in (dilation, 2 * dilation):
            return cls(window, stride // dilation, dilation)
        return cls(1, 1, stride)


def whole_texels(backend: Backend, x: Tensor) -> Tensor:
    """Pad the channels with zeros, so that every pixel starts on a texel."""
    if x.shape[-1] % 4 == 0:
        return x
    return pad_to(backend, x, (*x.shape[:-1], round_up(x.shape[-1], 4)))
