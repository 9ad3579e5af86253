"""Ops on images, which are [batch, height, width, channels]."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..common.dtypes import INT32
from ..common.errors import ArgumentError
from ..common.shapes import as_choice, as_int, check_rank
from ..engine import Tensor, TensorLike, as_tensor
from .base import as_float_tensor, batched, op, run
from .gathering import indices_within

if TYPE_CHECKING:
    from PIL import Image

__all__ = [
    "crop_and_resize",
    "from_pixels",
    "grayscale_to_rgb",
    "grid_sample",
    "resize_area",
    "resize_bicubic",
    "resize_bilinear",
    "resize_nearest_neighbor",
    "rgb_to_grayscale",
    "rotate_with_offset",
    "space_to_depth",
    "transform",
]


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


@op
def resize_bicubic(
    images: TensorLike,
    size: Sequence[int],
    align_corners: bool = False,
    half_pixel_centers: bool | None = None,
    *,
    convention: str = "pytorch",
) -> Tensor:
    """Resize to `size` (height, width) with cubic curves, giving float32, which may overshoot.

    The batch axis is optional, and the flags are those of `resize_nearest_neighbor`, except that
    `half_pixel_centers` is on unless `align_corners` is. Libraries differ, so `convention` names
    one: "pytorch", "tensorflow", or "pillow", which smooths when it shrinks, as PyTorch's
    `antialias=True` does.
    """
    if half_pixel_centers is None:
        half_pixel_centers = not align_corners
    attrs = {
        "size": size,
        "align_corners": align_corners,
        "half_pixel_centers": half_pixel_centers,
        "convention": convention,
    }
    return batched(
        as_float_tensor(images), 4, "images", lambda x: run("ResizeBicubic", [x], **attrs)
    )


@op
def resize_area(images: TensorLike, size: Sequence[int], *, convention: str = "pytorch") -> Tensor:
    """Resize to `size` (height, width) by averaging the pixels that each new one covers.

    The batch axis is optional. A partly covered pixel counts in full under the "pytorch"
    convention (adaptive average pooling), and by its covered part under "tensorflow".
    """
    attrs = {"size": size, "convention": convention}
    return batched(as_float_tensor(images), 4, "images", lambda x: run("ResizeArea", [x], **attrs))


@op
def grid_sample(
    images: TensorLike,
    grid: TensorLike,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Tensor:
    """Read images at the points of grid [batch, height, width, 2], as PyTorch's `grid_sample`.

    A point is (x, y), where -1 and 1 are the image's outer edges, or with `align_corners` the
    centres of its outermost pixels. `mode` is "bilinear", "nearest" or "bicubic". Outside the
    image, `padding_mode` is "zeros", "border" or "reflection". Volumes
    [batch, depth, height, width, channels] take points (x, y, z).
    """
    inputs = [as_float_tensor(images), as_float_tensor(grid)]
    return run(
        "GridSample", inputs, mode=mode, padding_mode=padding_mode, align_corners=align_corners
    )


@op
def space_to_depth(x: TensorLike, block_size: int, data_format: str = "NHWC") -> Tensor:
    """Undo `depth_to_space`: make each square of `block_size` by `block_size` pixels one pixel.

    Channels come in the order (row, column, channel). `data_format` is "NHWC" or "NCHW".
    """
    x, block = as_tensor(x), as_int(block_size, "block_size", minimum=1)
    check_rank(x.shape, "x", 4)
    channels_last = as_choice(data_format, "data_format", ("NHWC", "NCHW")) == "NHWC"
    batch, height, width, channels = (
        x.shape[axis] for axis in ((0, 1, 2, 3) if channels_last else (0, 2, 3, 1))
    )
    if height % block or width % block:
        raise ArgumentError(f"block_size {block} does not divide the size {height} x {width}")
    rows, columns, depth = height // block, width // block, block * block * channels
    if channels_last:
        blocks = x.reshape(batch, rows, block, columns, block, channels)
        return blocks.transpose([0, 1, 3, 2, 4, 5]).reshape(batch, rows, columns, depth)
    blocks = x.reshape(batch, channels, rows, block, columns, block)
    return blocks.transpose([0, 3, 5, 1, 2, 4]).reshape(batch, depth, rows, columns)


@op
def crop_and_resize(
    image: TensorLike,
    boxes: TensorLike,
    box_ind: TensorLike,
    crop_size: Sequence[int],
    method: str = "bilinear",
    extrapolation_value: float = 0,
) -> Tensor:
    """Cut boxes out of a batch, and resize each to `crop_size` by "bilinear" or "nearest".

    `boxes` is [n, 4], as (y1, x1, y2, x2), with 0 and 1 at the centres of the outermost pixels.
    Beyond those lies `extrapolation_value`. `box_ind` gives each box's image in the batch; one
    that is out of range is an error, or gives zeros if it is in a tensor.
    """
    if (image := as_tensor(image)).ndim:
        box_ind = indices_within(box_ind, len(image), "box index")
    return run(
        "CropAndResize",
        [image, boxes, box_ind],
        crop_size=crop_size,
        method=method,
        extrapolation_value=extrapolation_value,
    )


@op
def rotate_with_offset(
    image: TensorLike,
    radians: float,
    fill_value: float | Sequence[float] = 0,
    center: float | Sequence[float] = 0.5,
) -> Tensor:
    """Rotate anticlockwise, copying the nearest pixel. The batch axis is optional.

    `center` is (x, y), as fractions of the size. `fill_value`, a number or one for each channel,
    goes where nothing lands; for RGBA, three numbers get an alpha of 255.
    """
    attrs = {"radians": radians, "fill_value": fill_value, "center": center}
    return batched(as_tensor(image), 4, "image", lambda x: run("RotateWithOffset", [x], **attrs))


@op
def transform(
    image: TensorLike,
    transforms: TensorLike,
    interpolation: str = "nearest",
    fill_mode: str = "constant",
    fill_value: float = 0,
    output_shape: Sequence[int] | None = None,
) -> Tensor:
    """Apply projective maps, given as [batch, 8] or [1, 8]. The image's batch axis is optional.

    With a row (a, b, c, d, e, f, g, h), output pixel (x, y) comes from
    `(a*x + b*y + c, d*x + e*y + f) / (g*x + h*y + 1)`, by "nearest" or "bilinear" interpolation.
    Outside the image, `fill_mode` is "constant" (`fill_value`), "reflect", "wrap" or "nearest".
    """
    attrs = {
        "interpolation": interpolation,
        "fill_mode": fill_mode,
        "fill_value": fill_value,
        "output_shape": output_shape,
    }
    return batched(
        as_tensor(image), 4, "image", lambda x: run("Transform", [x, transforms], **attrs)
    )


@op
def from_pixels(pixels: Image.Image | TensorLike, num_channels: int = 3) -> Tensor:
    """A picture as int32 [height, width, num_channels], from 0 to 255.

    It takes a Pillow image of any mode, or a uint8 array of [height, width] or with 1 to 4
    channels. As on a browser's canvas, the result is the first `num_channels` of R, G, B and A.
    """
    return run("FromPixels", [pixels], num_channels=num_channels)


@op
def rgb_to_grayscale(image: TensorLike) -> Tensor:
    """Turn [..., 3] into its brightness, [..., 1]. int32 stays int32, rounded towards zero."""
    image = _with_channels(image, 3)
    grey = (image * [0.2989, 0.587, 0.114]).sum(-1, True)
    return grey.astype(INT32) if image.dtype is INT32 else grey


@op
def grayscale_to_rgb(image: TensorLike) -> Tensor:
    """Turn [..., 1] into [..., 3], by repeating the channel."""
    image = _with_channels(image, 1)
    return run("BroadcastTo", [image], shape=(*image.shape[:-1], 3))


def _with_channels(image: TensorLike, channels: int) -> Tensor:
    image = as_tensor(image)
    if image.shape[-1:] != (channels,):
        raise ArgumentError(f"the last axis must have size {channels}, got shape {image.shape}")
    return image


def _resize(
    kernel: str, images: TensorLike, size: Sequence[int], align_corners: bool, half_pixel: bool
) -> Tensor:
    attrs = {"size": size, "align_corners": align_corners, "half_pixel_centers": half_pixel}
    return batched(as_tensor(images), 4, "images", lambda x: run(kernel, [x], **attrs))
