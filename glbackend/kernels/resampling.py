"""Bicubic and area resizing, and their gradients.

Along each axis a resize is a product with a banded matrix, and its gradient is the product with
the transpose. The matrices depend on sizes alone, so they are worked out on the host, in float64.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..common.dtypes import FLOAT, FLOAT32, INT32, Array
from ..common.shapes import Shape, around_axis, as_choice, ceil_div, in_values
from ..engine import Backend, Tensor, forms, register_kernel
from ..engine.calls import Call
from ..glsl import GPGPUProgram, Size
from .primitives.elementwise import fill
from .primitives.reduce import SUM, reduce
from .resize import axes_to_resize, gradient_sizes, resize_form, resize_sizes

_LONGEST_PART = 1024  # a wider band is summed in parts, to stay within the loop budget


class Taps(NamedTuple):
    """For each new position, the old positions that it blends and their weights: [new, taps]."""

    positions: Array
    weights: Array


Method = Callable[[int, int], Taps]  # of an axis's old and new sizes


@dataclass(frozen=True)
class ResizeBandedProgram(GPGPUProgram):
    shader = "image/resize_banded.glsl"
    variable_names = ("x", "starts", "weights")
    output_shape: Shape
    inner: Size[int]
    vectorized: bool
    outer: Size[int]
    old_extent: Size[int]
    new_extent: Size[int]
    band: Size[int]
    part_size: Size[int]

    @property
    def loop_steps(self) -> int:
        return self.part_size


def _cubic_form(call: Call) -> forms.Form:
    if (convention := call.attrs["convention"]) == "pytorch":
        return resize_form(2)(call)
    return forms.Resize(2, widens=convention == "pillow")


@register_kernel("ResizeBicubic", dtypes=FLOAT, form=_cubic_form)
def resize_bicubic(
    backend: Backend,
    images: Tensor,
    *,
    size: Sequence[int],
    align_corners: bool = False,
    half_pixel_centers: bool = True,
    convention: str = "pytorch",
) -> Tensor:
    _, new = resize_sizes(images, size, align_corners, half_pixel_centers)
    return _resize(
        backend, images, new, cubic_method(convention, align_corners, half_pixel_centers)
    )


@register_kernel("ResizeBicubicGrad", dtypes=FLOAT, form=forms.LeadingBatch())
def resize_bicubic_grad(
    backend: Backend,
    dy: Tensor,
    images: Tensor,
    *,
    size: Sequence[int] | None = None,
    align_corners: bool = False,
    half_pixel_centers: bool = True,
    convention: str = "pytorch",
) -> Tensor:
    old, _ = gradient_sizes(dy, images, size, align_corners, half_pixel_centers)
    method = cubic_method(convention, align_corners, half_pixel_centers)
    return _resize(backend, dy, old, method, transposed=True)


@register_kernel("ResizeArea", dtypes=FLOAT, form=forms.Resize(0))
def resize_area(
    backend: Backend, images: Tensor, *, size: Sequence[int], convention: str = "pytorch"
) -> Tensor:
    _, new = resize_sizes(images, size, False, False)
    return _resize(backend, images, new, _area(convention))


@register_kernel("ResizeAreaGrad", dtypes=FLOAT, form=forms.LeadingBatch())
def resize_area_grad(
    backend: Backend,
    dy: Tensor,
    images: Tensor,
    *,
    size: Sequence[int] | None = None,
    convention: str = "pytorch",
) -> Tensor:
    old, _ = gradient_sizes(dy, images, size, False, False)
    return _resize(backend, dy, old, _area(convention), transposed=True)


def cubic_method(convention: str, align_corners: bool, half_pixel_centers: bool) -> Method:
    """Keys's cubic. Conventions differ in its parameter `a`, at the edges, and when shrinking."""
    as_choice(convention, "convention", ("pytorch", "tensorflow", "pillow"))
    # Without pixel centres, TensorFlow keeps its older rule, which is PyTorch's.
    is_pytorch = convention == "pytorch" or (convention == "tensorflow" and not half_pixel_centers)
    a = -0.75 if is_pytorch else -0.5

    def taps(old: int, new: int) -> Taps:
        step = (old - 1) / max(new - 1, 1) if align_corners else old / new
        margin = 0.5 if half_pixel_centers else 0.0
        centers = (np.arange(new)[:, None] + margin) * step - margin
        stretch = max(step, 1.0) if convention == "pillow" else 1.0
        positions = np.floor(centers - 2 * stretch) + 1 + np.arange(np.ceil(4 * stretch))
        gap = np.minimum(np.abs(positions - centers) / stretch, 2)
        near, far = ((a + 2) * gap - a - 3) * gap**2 + 1, a * (gap - 1) * (gap - 2) ** 2
        weights = np.where(gap < 1, near, far)
        clamped = positions.clip(0, old - 1)
        if not is_pytorch:  # PyTorch repeats the edge; the others drop what lies beyond it
            weights *= positions == clamped
        return Taps(clamped.astype(int), weights / weights.sum(1, keepdims=True))

    return taps


def _area(convention: str) -> Method:
    in_full = as_choice(convention, "convention", ("pytorch", "tensorflow")) == "pytorch"

    def taps(old: int, new: int) -> Taps:
        # In units of 1 / new of an old pixel, every edge is a whole number.
        starts = np.arange(new)[:, None] * old
        positions = starts // new + np.arange(ceil_div(old, new) + 1)
        covered = np.minimum(starts + old, (positions + 1) * new)
        covered -= np.maximum(starts, positions * new)
        weights = covered.clip(0, 1 if in_full else None)
        return Taps(positions.clip(0, old - 1), weights / weights.sum(1, keepdims=True))

    return taps


def _resize(
    backend: Backend, x: Tensor, size: tuple[int, int], method: Method, transposed: bool = False
) -> Tensor:
    shape = (x.shape[0], *size, x.shape[3])
    backend.check_size(*shape)  # before the host makes matrices for it
    if not x.size or 0 in size:
        return fill(backend, shape, 0, FLOAT32)
    for axis in axes_to_resize((x.shape[1], x.shape[2]), size):
        extent, wanted = x.shape[axis], size[axis - 1]
        columns, weights = method(wanted, extent) if transposed else method(extent, wanted)
        rows = np.broadcast_to(np.arange(len(columns))[:, None], columns.shape)
        if transposed:
            rows, columns = columns, rows
        x = _times_band(backend, x, axis, _as_band(rows, columns, weights, height=wanted))
    return x


def _as_band(rows: Array, columns: Array, values: Array, *, height: int) -> tuple[Array, Array]:
    """From a matrix's entries: each row's first column, and its values from there on."""
    rows, columns, values = (item[values != 0] for item in (rows, columns, values))
    starts = np.full(height, columns.max())
    np.minimum.at(starts, rows, columns)
    offsets = columns - starts[rows]
    band = np.zeros((height, offsets.max() + 1))
    np.add.at(band, (rows, offsets), values)
    return starts, band


def _times_band(backend: Backend, x: Tensor, axis: int, matrix: tuple[Array, Array]) -> Tensor:
    starts, weights = backend.upload(matrix[0], INT32), backend.upload(matrix[1], FLOAT32)
    (outer, extent, inner), (wanted, band) = around_axis(x.shape, axis), weights.shape
    parts = ceil_div(band, _LONGEST_PART)
    program = ResizeBandedProgram(
        (parts, *x.shape[:axis], wanted, *x.shape[axis + 1 :]),
        *in_values(inner),
        outer=outer,
        old_extent=extent,
        new_extent=wanted,
        band=band,
        part_size=ceil_div(band, parts),
    )
    return reduce(backend, backend.run_webgl_program(program, [x, starts, weights]), SUM, [0])
