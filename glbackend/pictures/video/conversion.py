"""Converts between a video's planes of samples and RGB in 0..1, on the GPU."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ... import ops
from ...common.dtypes import FLOAT32, INT32, Array
from ...compiler.function import own_jit
from ...engine import Tensor
from ..colours import joined, split_alpha, with_channels

BT709, BT601 = 1, 6
# The shares of red and of blue in luma, by the number that H.273 gives each matrix.
MATRICES = {BT709: (0.2126, 0.0722), 4: (0.3, 0.11), 5: (0.299, 0.114), BT601: (0.299, 0.114)}
MATRICES |= {7: (0.212, 0.087), 9: (0.2627, 0.0593)}

Steps = tuple[int, int]  # the rows and the columns that share a sample of chroma
SUBSAMPLINGS: dict[str, Steps] = {"420": (2, 2), "422": (1, 2), "444": (1, 1)}


class Coding(NamedTuple):
    """What the samples in planes of Y, Cb, Cr and perhaps alpha mean."""

    matrix: int
    is_full_range: bool
    bits: int
    subsampling: str
    has_alpha: bool = False

    @property
    def luma(self) -> tuple[float, float, float]:
        red, blue = MATRICES[self.matrix]
        return red, 1 - red - blue, blue

    @property
    def pixel_format(self) -> str:
        depth = f"{self.bits}le" if self.bits > 8 else ""
        return f"yuv{'a' * self.has_alpha}{self.subsampling}p{depth}"

    def to_samples(self) -> tuple[Array, Array]:
        """The matrix and the offsets that take RGB in 0..1 to samples."""
        luma, unit = np.array(self.luma), 2 ** (self.bits - 8)
        blue, red = ((np.eye(3)[n] - luma) / (2 - 2 * luma[n]) for n in (2, 0))
        spans = np.full(3, 2**self.bits - 1) if self.is_full_range else unit * np.r_[219, 224, 224]
        offsets = unit * np.r_[0 if self.is_full_range else 16, 128, 128]
        return np.stack([luma, blue, red]) * spans[:, None], offsets


@lru_cache(8)
def decoder(coding: Coding) -> Callable[[Sequence[Tensor]], Tensor]:
    """From planes of [height, width, 1] to RGB or RGBA of [1, height, width, channels]."""
    return own_jit(partial(_to_rgb, coding))


@lru_cache(8)
def encoder(coding: Coding) -> Callable[[Tensor], list[Tensor]]:
    """From [1, height, width, 1 to 4 channels] to planes of int32."""
    return own_jit(partial(_to_planes, coding))


def turned(picture: Tensor, quarters: int) -> Tensor:
    """Anticlockwise."""
    if quarters % 2:
        picture = picture.transpose(0, 2, 1, 3)
    axes = [[], [1], [1, 2], [2]][quarters % 4]
    return ops.reverse(picture, axes) if axes else picture


# In nearly all video, chroma lies midway between its two rows, but on the first of its columns.


def _to_rgb(coding: Coding, planes: Sequence[Tensor]) -> Tensor:
    luma, *others = (plane.astype(FLOAT32)[None] for plane in planes)
    chroma, (down, across) = ops.concat(others[:2], 3), SUBSAMPLINGS[coding.subsampling]
    _, rows, columns, _ = chroma.shape
    if down > 1:
        chroma = ops.resize_bilinear(chroma, (rows * down, columns), half_pixel_centers=True)
    if across > 1:
        chroma = ops.resize_bilinear(chroma, (rows * down, columns * across))
    chroma = chroma[:, : luma.shape[1], : luma.shape[2]]
    matrix, offsets = coding.to_samples()
    samples = [luma, chroma[..., :1], chroma[..., 1:]]
    y, blue, red = (
        (plane - float(offset)) * shares
        for plane, offset, shares in zip(samples, offsets, np.linalg.inv(matrix).T, strict=True)
    )
    alpha = others[2] / (2**coding.bits - 1) if coding.has_alpha else None
    picture: Tensor = joined(y + blue + red, alpha)
    return picture


def _to_planes(coding: Coding, picture: Tensor) -> list[Tensor]:
    rgb, alpha = split_alpha(with_channels(picture, 3 + coding.has_alpha))
    coarse, (down, across) = rgb, SUBSAMPLINGS[coding.subsampling]
    if across > 1:
        spare = [(0, 0), (0, rgb.shape[1] % down), (0, rgb.shape[2] % across), (0, 0)]
        coarse = ops.mirror_pad(rgb, spare, "symmetric")
        coarse = coarse.reshape(1, -1, down, coarse.shape[2], 3).mean(2)
        padded = ops.mirror_pad(coarse, [(0, 0), (0, 0), (1, 0), (0, 0)], "symmetric")
        coarse = (padded[:, :, :-2:2] + 2 * padded[:, :, 1::2] + padded[:, :, 2::2]) / 4
    rows = zip((rgb, coarse, coarse), *coding.to_samples(), strict=True)
    planes = [(source[0] * shares).sum(2) + float(offset) for source, shares, offset in rows]
    planes += [] if alpha is None else [alpha[0, ..., 0] * (2**coding.bits - 1)]
    return [ops.round(plane.clip(0, 2**coding.bits - 1)).astype(INT32) for plane in planes]
