"""Ops that read images at places which data decides."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .... import ops
from ....common.dtypes import INT32, Array
from ....common.errors import ArgumentError
from ....common.shapes import as_int, as_ints, as_shape, check_rank, check_shape
from ....engine import Tensor, tensor
from ....engine.watching import is_stand_in
from ...runtime import Value, dtype_of, inspected
from ...runtime.needs import Inspected, Ints, Later
from ..nodes import OnnxNode
from .indexing import from_front
from .registry import operation
from .windows import channels_first, channels_last, jointly, sliding

# Opset 20 dropped the "bi" from these names.
_MODES = {"linear": "bilinear", "cubic": "bicubic"}
_MODES |= {name: name for name in ("nearest", "bilinear", "bicubic")}


@operation(
    "GridSample com.microsoft.GridSample",
    choices={"mode": _MODES, "padding_mode": ("zeros", "border", "reflection")},
)
def grid_sample(
    x: Value,
    grid: Value,
    *,
    mode: str = "linear",
    padding_mode: str = "zeros",
    align_corners: int = 0,
) -> Any:
    sampled = ops.grid_sample(
        channels_last(x), grid, _MODES[mode], padding_mode, bool(align_corners)
    )
    return tensor(channels_first(sampled), dtype_of(x))


@operation(
    "RoiAlign",
    choices={
        "mode": ("avg", "max"),
        "coordinate_transformation_mode": ("half_pixel", "output_half_pixel"),
    },
    fixed=(1,),
)
def align_regions(
    x: Value,
    regions: Value,
    items: Value,
    *,
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
    coordinate_transformation_mode: str = "half_pixel",
    node: OnnxNode,
) -> Any:
    """With no `sampling_ratio`, a region's size decides its samples, so regions are read back."""
    check_rank(x.shape, "X", 4)
    check_rank(items.shape, "batch_indices", 1)
    check_shape(regions.shape, "rois", (items.size, 4))
    bins = as_ints((output_width, output_height), "the output's size", minimum=1)
    is_centered = node.opset >= 16 and coordinate_transformation_mode == "half_pixel"
    corners = ops.mul(regions, spatial_scale) - 0.5 * is_centered
    starts, sizes = corners[:, :2], corners[:, 2:] - corners[:, :2]
    sizes = sizes if is_centered else ops.maximum(sizes, 1.0)
    if sampling_ratio > 0:
        counts = np.full((items.size, 2), sampling_ratio)
    elif is_stand_in(sizes):
        return Later("the sizes of its regions are needed on the CPU")
    else:
        per_bin = np.ceil(inspected(sizes) / np.array(bins, np.float32))
        counts = _bounded(per_bin).clip(0).astype(int)
    images, items = channels_last(x), from_front(items, x.shape[0], node)
    parts, order = [ops.zeros((0, *bins[::-1], x.shape[1]))], []
    for count in np.unique(counts, axis=0):  # regions with the same numbers of samples go together
        chosen = np.flatnonzero((counts == count).all(1))
        start, size, item = (ops.gather(values, chosen) for values in (starts, sizes, items))
        across, down = (
            start[:, i, None] + size[:, i, None] * _centres(bins[i] * count[i]) for i in (0, 1)
        )
        shape = (len(chosen), bins[1], count[1], bins[0], count[0], x.shape[1])
        terms = [term.reshape(shape) for term in _corner_terms(images, item, down, across)]
        if mode == "max" and count.all():  # the standard takes the largest of the weighted corners
            parts.append(ops.max(functools.reduce(ops.maximum, terms), (2, 4)))
        else:
            parts.append(ops.sum(ops.add_n(terms), (2, 4)) / float(max(count.prod(), 1)))
        order += chosen.tolist()
    return channels_first(ops.gather(ops.concat(parts), np.argsort(order)))


def _bounded(x: Array) -> Array:
    """Finite, and within the whole numbers that float32 holds, so safe to turn into integers."""
    return np.nan_to_num(x).clip(-(2**24), 2**24)


def _centres(count: int) -> Tensor:
    """The middles of `count` equal parts of the range from 0 to 1."""
    return (ops.range(count) + 0.5) / float(max(count, 1))


def _corner_terms(images: Tensor, items: Tensor, down: Tensor, across: Tensor) -> Iterator[Tensor]:
    """The four weighted pixels around each sample: [regions, rows, columns, channels] each."""
    batch, height, width, channels = images.shape
    pixels, first_rows = images.reshape(batch * height * width, channels), items[:, None] * height
    for row, row_weight in _neighbours(down, height):
        for column, column_weight in _neighbours(across, width):
            places = ((first_rows + row) * width)[:, :, None] + column[:, None, :]
            weights = row_weight[:, :, None] * column_weight[:, None, :]
            yield ops.gather(pixels, places) * weights[..., None]


def _neighbours(places: Tensor, extent: int) -> list[tuple[Tensor, Tensor]]:
    """The pixels before and after each place, with weights. Past a pixel outside, those are 0."""
    is_near = (places >= -1.0) & (places <= float(extent))
    inside = ops.clip_by_value(places, 0, max(extent - 1, 0))
    before = tensor(inside, INT32)
    share = inside - before
    pairs = [(before, 1.0 - share), (ops.minimum(before + 1, extent - 1), share)]
    return [(pixel, ops.where(is_near, weight, 0.0)) for pixel, weight in pairs]


@operation("MaxRoiPool", fixed=(1,))
def pool_regions(
    x: Value, regions: Inspected, *, pooled_shape: Sequence[int], spatial_scale: float = 1.0
) -> Any:
    """A bin that lies outside the image gives 0."""
    check_rank(x.shape, "X", 4)
    check_shape(regions.shape, "rois", (*regions.shape[:1], 5))
    bins = as_ints(pooled_shape, "pooled_shape", 2, minimum=1)
    table = _bounded(regions)
    scaled = table[:, 1:] * np.float32(spatial_scale)
    corners = _bounded(np.trunc(scaled + np.copysign(0.5, scaled)))
    results = [ops.zeros((0, x.shape[1], *bins))]
    for item, (left, top, right, bottom) in zip(table[:, 0].astype(int), corners, strict=True):
        pooled = tensor(x)[int(item), None]
        for axis, first, last in ((2, top, bottom), (3, left, right)):
            step = np.float32(max(last - first + 1, 1) / bins[axis - 2])
            edges = np.arange(bins[axis - 2] + 1, dtype=np.float32) * step
            starts = (np.floor(edges[:-1]) + first).clip(0, x.shape[axis]).astype(int)[:, None]
            ends = (np.ceil(edges[1:]) + first).clip(0, x.shape[axis]).astype(int)[:, None]
            places = np.minimum(starts + np.arange(max((ends - starts).max(), 1)), ends - 1)
            picks = tensor(np.where(ends > starts, places, -1))  # an empty bin reads 0
            pooled = ops.gather(pooled, picks, axis).max(axis + 1)
        results.append(pooled)
    return ops.concat(results)


@operation("DeformConv", ignores=("strides", "dilations", "pads", "kernel_shape"))
def deformable_convolution(
    x: Value,
    w: Value,
    offsets: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    *,
    group: int = 1,
    offset_group: int = 1,
    node: OnnxNode,
) -> Any:
    """Samples each tap where its offset points, and multiplies the samples by the weights."""
    check_rank(x.shape, "X", 4, 5)
    (batch, channels, *size), rank = x.shape, x.ndim - 2
    window = sliding(x.shape, w.shape[2:], node.attrs)
    counts, taps = window.output_size(size), math.prod(window.taps)
    groups, sets = as_int(group, "group", 1), as_int(offset_group, "offset_group", 1)
    if channels != w.shape[1] * groups or len(w) % groups or channels % sets:
        raise ArgumentError(f"weights of shape {w.shape} and the groups do not fit {x.shape}")
    check_shape(offsets.shape, "offset", (batch, sets * taps * rank, *counts))

    outputs = math.prod(counts)
    usual = np.stack(np.broadcast_arrays(*jointly(window.coordinates(size))), -1)
    moves = ops.transpose(offsets.reshape(batch * sets, taps, rank, outputs), [0, 3, 1, 2])
    pixels = moves + usual.reshape(outputs, taps, rank)
    points = (pixels * 2.0 + 1.0) / np.array(size, np.float32) - 1.0  # a grid runs from -1 to 1
    grid = points[..., ::-1].reshape(batch * sets, *[1] * (rank - 2), outputs, taps, rank)
    samples = ops.grid_sample(channels_last(x.reshape(batch * sets, channels // sets, *size)), grid)
    samples = samples.reshape(batch * sets, outputs, taps, channels // sets).transpose(0, 3, 2, 1)
    if mask is not None:
        check_shape(mask.shape, "mask", (batch, sets * taps, *counts))
        samples = samples * mask.reshape(batch * sets, 1, taps, outputs)
    depth = w.shape[1] * taps
    columns = samples.reshape(batch, groups, depth, outputs)
    filters = w.reshape(groups, len(w) // groups, depth)
    y = ops.matmul(filters, columns).reshape(batch, len(w), *counts)
    return y if bias is None else channels_first(channels_last(y) + bias)


@operation("Col2Im", ignores=("strides", "dilations", "pads"))
def fold(x: Value, image_shape: Ints, block_shape: Ints, *, node: OnnxNode) -> Any:
    """Adds each column of `x`, a block of pixels, to its place in the image."""
    check_rank(x.shape, "the input", 3)
    size = as_shape(image_shape, "image_shape")
    window = sliding((1, 1, *size), block_shape, node.attrs)
    blocks, taps = math.prod(window.output_size(size)), math.prod(window.taps)
    batch, channels = x.shape[0], x.shape[1] // taps
    check_shape(x.shape, "the input", (batch, channels * taps, blocks))
    places: Any = 0
    for coordinates, extent in zip(jointly(window.coordinates(size)), size, strict=True):
        is_inside = (places >= 0) & (coordinates >= 0) & (coordinates < extent)
        places = np.where(is_inside, places * extent + coordinates, -1)
    rows = ops.transpose(x.reshape(batch * channels, taps, blocks))
    sums = ops.unsorted_segment_sum(rows, places.reshape(blocks, taps), math.prod(size))
    return sums.T.reshape(batch, channels, *size)
