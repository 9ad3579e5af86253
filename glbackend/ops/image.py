"""Ops on images, which are [batch, height, width, channels]."""

from __future__ import annotations

from collections.abc import Sequence

from ..engine import Tensor, TensorLike, as_tensor
from .base import batched, op, run

__all__ = ["resize_bilinear", "resize_nearest_neighbor"]


@op
def resize_nearest_neighbor(
    images: TensorLike,
    size: Sequence[int],
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Tensor:
    """Resize to `size` (height, width) by copying the nearest pixel. The batch axis is optional.

    `align_corners` maps the corner pixels onto each other. `half_pixel_centers` maps the
    images' outer edges onto each other, as Pillow and OpenCV do.
    """
    return _resize("ResizeNearestNeighbor", images, size, align_corners, half_pixel_centers)


@op
def resize_bilinear(
    images: TensorLike,
    size: Sequence[int],
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Tensor:
    """Resize to `size` (height, width) by blending the four nearest pixels, giving float32.

    The batch axis is optional, and the flags are those of `resize_nearest_neighbor`.
    """
    return _resize("ResizeBilinear", images, size, align_corners, half_pixel_centers)


def _resize(
    kernel: str, images: TensorLike, size: Sequence[int], align_corners: bool, half_pixel: bool
) -> Tensor:
    attrs = {"size": size, "align_corners": align_corners, "half_pixel_centers": half_pixel}
    return batched(as_tensor(images), 4, "images", lambda x: run(kernel, [x], **attrs))
