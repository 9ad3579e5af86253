"""The families of kernels that readers of a record treat alike, and their attrs in one form."""

from __future__ import annotations

from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ..common.dtypes import Array
from ..common.shapes import as_axes, as_axis
from ..common.windows import Geometry, slide_window
from ..kernels.primitives.elementwise import PLAIN_KERNELS
from ..kernels.slicing import slice_ranges, strided_ranges, subscripts
from .recording import KernelCall

ELEMENTWISE = (
    *PLAIN_KERNELS,
    # These have kernel functions of their own, for their attrs or for more dtypes.
    *("Add", "AddN", "Sub", "Multiply", "RealDiv", "Neg", "Square", "Sign", "Equal", "NotEqual"),
    *("BroadcastTo", "Cast", "ClipByValue", "FusedBatchNorm", "LeakyRelu", "Select", "Step"),
)
CONVOLUTIONS = (
    "Conv2D",
    "DepthwiseConv2dNative",
    "GroupedConv2D",
    "FusedConv2D",
    "FusedDepthwiseConv2D",
)
TRANSPOSED_CONVOLUTIONS = (
    "Conv2DBackpropInput",
    "DepthwiseConv2dNativeBackpropInput",
    "GroupedConv2DBackpropInput",
)
SLICES = ("Slice", "StridedSlice", "Reverse", "SplitV", "Unpack")


class Sliding(NamedTuple):
    """The window of a convolution or a pool. For a transposed one, that of its forward form."""

    geometry: Geometry
    spatial_axes: tuple[int, int]
    channel_axis: int


def sliding_of(call: KernelCall) -> Sliding:
    attrs = call.attrs
    channels_first = attrs.get("data_format") == "NCHW"
    rows, columns, channels = (2, 3, 1) if channels_first else (1, 2, 3)
    image = call.outputs[0] if call.kernel in TRANSPOSED_CONVOLUTIONS else call.tensors[0]
    if isinstance(pad := attrs.get("pad", "valid"), (list, tuple)):
        pad = [pair if axis in (rows, columns) else (0, 0) for axis, pair in enumerate(pad)]
    geometry = slide_window(
        (image.shape[rows], image.shape[columns]),
        attrs["filter_size"] if "filter_size" in attrs else call.inputs["filter"].shape[:2],
        attrs.get("strides", 1),
        pad,
        attrs.get("dilations"),
        attrs.get("dim_rounding_mode"),
        channels_first,
    )
    return Sliding(geometry, (rows, columns), channels)


def kept_ranges(call: KernelCall) -> list[list[range]]:
    """For each output of one of `SLICES`, the coordinates that it keeps on each input axis."""
    attrs, shape = call.attrs, call.tensors[0].shape
    whole = [range(extent) for extent in shape]
    if call.kernel == "Slice":
        return [slice_ranges(shape, attrs["begin"], attrs["size"])]
    if call.kernel == "StridedSlice":
        return [strided_ranges(shape, subscripts(**attrs))[0]]
    if call.kernel == "Reverse":
        axes = as_axes(attrs["dims"], len(shape))
        return [[kept[::-1] if axis in axes else kept for axis, kept in enumerate(whole)]]
    axis = as_axis(attrs["axis"], len(shape))
    sizes = [1 if call.kernel == "Unpack" else part.shape[axis] for part in call.outputs]
    return [
        [*whole[:axis], range(stop - size, stop), *whole[axis + 1 :]]
        for size, stop in zip(sizes, accumulate(sizes), strict=True)
    ]


def edge_padding(call: KernelCall) -> tuple[int, int] | None:
    """How often a GatherV2 repeats the first and the last element, if that is all that it does."""
    x, indices = call.inputs["x"], call.inputs["indices"]
    if indices.ndim != 1 or not indices.storage.has_value:
        return None
    places, extent = indices.numpy(), x.shape[call.attrs["axis"]]
    before = int((places == 0).sum()) - 1
    after = len(places) - extent - before
    wanted = np.arange(-before, extent + after).clip(0, extent - 1)
    return (before, after) if min(before, after) >= 0 and np.array_equal(places, wanted) else None


def resize_pattern(indices: Array, extent: int) -> Array | None:
    """ONNX's cubic resizes gather from a table of [new place, tap]. This is what repeats in it.

    With `new` places for every `old` ones, the pattern is the first `new` rows as they would be
    if the table were not cut at the edges. Each later group of rows adds `old` to them.
    """
    table = indices.reshape(len(indices), -1)
    new, old = Fraction(len(table), extent).as_integer_ratio()
    steps = np.arange(len(table))[:, None] // new * old
    groups = (table - steps).reshape(-1, new, table.shape[1])
    pattern: Array = groups[len(groups) // 2]
    wanted = (np.resize(pattern, table.shape) + steps).clip(0, extent - 1)
    return pattern if np.array_equal(table, wanted) else None


def reduced_axes(call: KernelCall) -> tuple[int, ...]:
    axes = call.attrs["reduction_indices" if call.kernel == "Max" else "axis"]
    return as_axes(axes, call.tensors[0].ndim)
