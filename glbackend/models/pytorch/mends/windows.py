"""Pooling and resizing."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..markers import first_of_ties
from .registry import aten, mends


@mends(aten.adaptive_avg_pool1d, aten.adaptive_avg_pool2d, aten.adaptive_avg_pool3d)
def adaptive_average(x: Tensor, sizes: list[int]) -> Tensor | None:
    """The exporter chooses windows for the example's size. These matrices follow the input's."""
    axes = range(x.ndim - len(sizes), x.ndim)
    pairs = list(zip(x.shape[-len(sizes) :], sizes, strict=True))
    if all(isinstance(old, int) and isinstance(new, int) and old % new == 0 for old, new in pairs):
        return None
    if all(isinstance(size, int) and size == 1 for size in sizes):
        return x.mean(list(axes), keepdim=True)
    for axis, size in zip(axes, sizes, strict=True):
        inside = _adaptive_windows(x, axis, size).to(x.dtype)
        x = (x.movedim(axis, -1) @ (inside / inside.sum(0))).movedim(-1, axis)
    return x


def _adaptive_windows(x: Tensor, axis: int, size: int) -> Tensor:
    """Whether each place along `axis`, by row, lies in each of `size` windows, by column."""
    length = x.shape[axis]
    places = torch.arange(length, device=x.device)[:, None] * size
    starts = torch.arange(size, device=x.device) * length
    return (places + size > starts) & (places < starts + length)


@mends(aten.adaptive_max_pool1d, aten.adaptive_max_pool2d, aten.adaptive_max_pool3d)
def adaptive_max(x: Tensor, sizes: list[int]) -> tuple[Tensor, Tensor] | None:
    if not all(isinstance(size, int) and size == 1 for size in sizes):
        return None
    rows, shape = x.flatten(-len(sizes)), (*x.shape[: -len(sizes)], *sizes)
    return first_of_ties(rows, -1, True).amax(-1).reshape(shape), rows.argmax(-1).reshape(shape)


def _average_pool(
    rank: int,
    x: Tensor,
    kernel_size: list[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor | None:
    """The exporter ignores the divisor. Padded until all windows are whole, means give sums."""
    if divisor_override is None:
        return None
    pool = aten.avg_pool2d if rank == 2 else aten.avg_pool3d
    counts = pool(x, kernel_size, stride, padding, ceil_mode).shape[-rank:]
    windows, steps, before = (
        list(given) * (rank // len(given))
        for given in (kernel_size, stride or kernel_size, padding)
    )
    pads: list[int] = []
    for axis in range(-1, -rank - 1, -1):
        needed = (counts[axis] - 1) * steps[axis] + windows[axis]
        pads += [before[axis], torch.sym_max(needed - x.shape[axis] - before[axis], 0)]
    return pool(F.pad(x, pads), windows, steps) * (math.prod(windows) / divisor_override)


mends(aten.avg_pool2d)(partial(_average_pool, 2))
mends(aten.avg_pool3d)(partial(_average_pool, 3))


def _triangle(distance: Tensor) -> Tensor:
    return (1 - distance).clamp(min=0)


def _cubic(distance: Tensor) -> Tensor:
    """Keys's kernel, with a = -0.5."""
    near = (1.5 * distance - 2.5) * distance * distance + 1
    far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    return torch.where(distance < 1, near, torch.where(distance < 2, far, 0))


def _antialiased(
    kernel: Callable[[Tensor], Tensor],
    x: Tensor,
    sizes: list[int] | None,
    align_corners: bool,
    factors: list[float] | None,
) -> Tensor | None:
    """Each axis is resized by a matrix, with the kernel stretched over the pixels that merge."""
    if not factors and not align_corners:
        return None
    for axis in (-1, -2):
        old = x.shape[axis]
        new = torch.sym_int(old * factors[axis]) if factors else (sizes or [])[axis]
        before, after = (x.new_full((), length, dtype=torch.float32) for length in (old, new))
        if align_corners:
            scale = torch.where(after > 1, (before - 1) / (after - 1), 0)
        else:
            scale = before.new_full((), 1 / factors[axis]) if factors else before / after
        places, centres = (torch.arange(length, device=x.device) + 0.5 for length in (old, new))
        weights = kernel((places[:, None] - centres * scale).abs() / scale.clamp(min=1))
        x = (x.movedim(axis, -1) @ (weights / weights.sum(0)).to(x)).movedim(-1, axis)
    return x


mends(aten._upsample_bilinear2d_aa.vec)(partial(_antialiased, _triangle))
mends(aten._upsample_bicubic2d_aa.vec)(partial(_antialiased, _cubic))


@mends(aten.hamming_window, aten.hamming_window.periodic)
def hamming_window(length: int, periodic: bool = True, **options: Any) -> Tensor:
    """ONNX's window has other coefficients."""
    if length == 1:
        return torch.ones(1, **options)
    turns = torch.arange(length, device=options.get("device")) / (length - (not periodic))
    return (0.54 - 0.46 * (2 * math.pi * turns).cos()).to(options.get("dtype") or torch.float32)
