"""Where images keep their channels. Programs want them last."""

from __future__ import annotations

from typing import NamedTuple

from ..common.shapes import Shape, as_choice, check_rank
from ..engine import Backend, Tensor
from .primitives.remap import transpose

_FORMATS = {2: ("NHWC", "NCHW"), 3: ("NDHWC", "NCDHW")}


class DataFormat(NamedTuple):
    spatial_axes: int
    channels_first: bool

    @classmethod
    def parse(cls, name: str | None, spatial_axes: int) -> DataFormat:
        """None stands for channels last."""
        last, first = choices = _FORMATS[spatial_axes]
        chosen = as_choice(last if name is None else name, "data_format", choices)
        return cls(spatial_axes, chosen == first)

    def split(self, shape: Shape, name: str) -> tuple[int, Shape, int]:
        """Check a shape's rank, and return its batch, its spatial size and its channels."""
        check_rank(shape, name, self.spatial_axes + 2)
        if self.channels_first:
            return shape[0], shape[2:], shape[1]
        return shape[0], shape[1:-1], shape[-1]

    def join(self, batch: int, size: Shape, channels: int) -> Shape:
        return (batch, channels, *size) if self.channels_first else (batch, *size, channels)

    def to_channels_last(self, backend: Backend, x: Tensor) -> Tensor:
        return transpose(backend, x, (0, *range(2, x.ndim), 1)) if self.channels_first else x

    def from_channels_last(self, backend: Backend, x: Tensor) -> Tensor:
        last = x.ndim - 1
        return transpose(backend, x, (0, last, *range(1, last))) if self.channels_first else x
