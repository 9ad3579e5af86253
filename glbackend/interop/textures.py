"""Pictures between the host's textures and tensors."""

from __future__ import annotations

import math
from typing import Any

from ..common.dtypes import FLOAT32, REAL
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import Shape
from ..device.host_objects import HostPicture, HostTexture
from ..engine import Tensor
from ..engine.storage import Storage
from ..engine.tensors import OPS
from .contexts import attached_backend, texture_of


def from_texture(texture: HostTexture | int) -> Tensor:
    """Copy a texture, on the GPU, to a float32 tensor of [height, width, channels].

    It is a `moderngl.Texture`, or the integer name of a `GL_TEXTURE_2D`. The values and the order
    of rows are those of `glGetTexImage`, with 8 bits scaled to 0..1. Later changes to the texture
    do not reach the tensor.
    """
    current = attached_backend("from_texture")

    def copy() -> Tensor:
        picture = current.objects.describe_texture(texture)
        packed = current.device.acquire(current.layout_for(math.prod(picture.shape), FLOAT32))
        result = Tensor(Storage(current, packed), picture.shape, FLOAT32)
        current.textures.read(picture, packed)
        return result

    return current.device.call(copy)


def to_texture(x: Tensor, texture: Any = None) -> Any:
    """The body of `Tensor.to_texture`."""
    current = attached_backend("to_texture")
    shape = picture_shape(current.adopt(x).shape)
    if x.dtype not in REAL:
        raise DTypeError(f"a texture cannot hold a {x.dtype} tensor")
    plain = current.in_one_texture(x, FLOAT32)

    def copy(target: Any) -> None:
        picture = current.objects.describe_texture(target)
        _check_fit(x.shape, picture)
        current.textures.write(texture_of(plain), shape[2], picture)

    return current.fill(texture, copy, create=lambda: current.textures.create(*shape))


def picture_shape(shape: Shape) -> tuple[int, int, int]:
    """Return the height, width and channels of a shape that is a picture's."""
    found = (*shape, 1) if len(shape) == 2 else shape
    found = found[1:] if len(found) == 4 and found[0] == 1 else found
    if len(found) != 3 or found[2] > 4 or 0 in found:
        raise ArgumentError(
            "a picture is [height, width], [height, width, channels] or a batch of one, with 1 to "
            f"4 channels and no empty side; got shape {shape}"
        )
    return found[0], found[1], found[2]


def _check_fit(shape: Shape, picture: HostPicture) -> None:
    height, width, channels = picture_shape(shape)
    gains_alpha = (channels, picture.channels) == (3, 4)
    if (height, width, channels + gains_alpha) != picture.shape:
        raise ArgumentError(
            f"a tensor of shape {shape} does not fit a texture whose height, width and "
            f"channels are {picture.shape}"
        )
    if picture.is_depth:
        raise ArgumentError("cannot write into a depth texture")


OPS["to_texture"] = to_texture
