"""Sampling pictures and volumes at given points."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..common.dtypes import FLOAT
from ..common.errors import ArgumentError
from ..common.shapes import Shape, as_choice, check_rank, in_values
from ..engine import Backend, Tensor, forms, register_kernel
from ..glsl import Define, GPGPUProgram, Size, Uniform

TAPS = {"nearest": 1, "bilinear": 2, "bicubic": 4}  # pixels blended along each axis
_PADDING_MODES = ("zeros", "border", "reflection")


@dataclass(frozen=True)
class GridSampleProgram(GPGPUProgram):
    shader = "image/grid_sample.glsl"
    variable_names = ("images", "grid")
    output_shape: Shape
    channels: Size[int]
    vectorized: bool
    axes: Define[int]
    taps: Define[int]
    padding: Define[str]
    size: Size[tuple[int, int, int]]
    points: Size[int]  # in each image
    margin: Uniform[float]  # how far -1 and 1 lie beyond the outermost pixels' centres

    @property
    def loop_steps(self) -> int:
        return int(self.taps + self.taps**self.axes)


@register_kernel("GridSample", dtypes=FLOAT, form=forms.LeadingBatch())
def grid_sample(
    backend: Backend,
    images: Tensor,
    grid: Tensor,
    *,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Tensor:
    check_rank(images.shape, "images", 4, 5)
    batch, *size, channels = images.shape
    if grid.ndim != images.ndim or (grid.shape[0], grid.shape[-1]) != (batch, len(size)):
        raise ArgumentError(
            f"for images of shape {images.shape}, channels last, grid must have rank {images.ndim} "
            f"and be [{batch}, ..., {len(size)}], got shape {grid.shape}"
        )
    if 0 in size and grid.size:
        raise ArgumentError(f"images of shape {images.shape} have no pixels to sample")
    depth, height, width = (1, *size)[-3:]
    program = GridSampleProgram(
        (*grid.shape[:-1], channels),
        *in_values(channels),
        axes=len(size),
        taps=TAPS[as_choice(mode, "mode", TAPS)],
        padding=as_choice(padding_mode, "padding_mode", _PADDING_MODES) + "Padding",
        size=(width, height, depth),
        points=math.prod(grid.shape[1:-1]),
        margin=0.0 if align_corners else 0.5,
    )
    return backend.run_webgl_program(program, [images, grid])
