"""Ops on images, which are [batch, height, width, channels]."""

from __future__ import annotations

from collections.abc import Sequence

from ..engine import Tensor, TensorLike, as_tensor
from .base import batched, op, run

__all__ = ["resize_nearest_neighbor"]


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
    flags = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    return batched(
        as_tensor(images),
        4,
        "images",
        lambda x: run("ResizeNearestNeighbor", [x], size=size, **flags),
    )
