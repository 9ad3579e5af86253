from __future__ import annotations

from typing import Any

import numpy as np

from ...common.dtypes import Array
from ..table import booleans, case, complexes, integers, normal, row


@row(
    "Slice",
    case(normal(3, 5, 7), begin=[1, 1, 2], size=[2, -1, 3]),
    case(normal(3, 16), begin=[1, 4], size=[2, 8]),
    case(integers(0, 2**31, 3, 11), begin=[0, 3], size=[3, 8]),
    case(complexes(5, 3), begin=[2, 1], size=[3, 2]),
    second_order=True,
)
def slice_reference(x: Array, begin: list[int], size: list[int]) -> Array:
    pairs = zip(begin, size, strict=True)
    return x[tuple(slice(start, start + n if n >= 0 else None) for start, n in pairs)]


@row(
    "StridedSlice",
    case(normal(7, 5, 9), begin=[1, -1, 7], end=[99, 0, -99], strides=[3, -2, -1]),
    case(normal(5, 8), begin=[3, 3], end=[4, 4], strides=[-2, 2], begin_mask=2, end_mask=3),
    case(
        normal(2, 3, 2, 1, 5, 3),
        begin=[-1, 0, 0, 1, 1],
        end=[0, 0, 0, 5, 0],
        strides=[2, 1, 1, 2, 1],
        ellipsis_mask=2,
        new_axis_mask=4,
        shrink_axis_mask=17,
    ),
    case(booleans(5, 3), begin=[4], end=[1], strides=[1]),
    second_order=True,
)
def strided_slice(x: Array, begin: Any, end: Any, strides: Any, **masks: int) -> Array:
    def entry(i: int) -> Any:
        on = {name for name, mask in masks.items() if mask & 2**i}
        special = {"ellipsis_mask": ..., "new_axis_mask": None, "shrink_axis_mask": begin[i]}
        start, stop = None if "begin_mask" in on else begin[i], None if "end_mask" in on else end[i]
        return next((special[name] for name in on & special.keys()), slice(start, stop, strides[i]))

    return np.asarray(x[tuple(map(entry, range(len(begin))))])


row(
    "Reverse",
    case(normal(3, 5, 7), dims=[0, -1]),
    case(integers(0, 2**31, 5, 3), dims=None),
    second_order=True,
)(lambda x, dims: np.flip(x, dims))
row("FlipLeftRight", case(normal(2, 3, 5, 3)), case(normal(1, 3, 2, 4)), second_order=True)(
    lambda image: image[:, :, ::-1]
)
row(
    "SplitV",
    case(normal(3, 7, 2), num_or_size_splits=[2, 0, 5], axis=1),
    case(normal(3, 12), num_or_size_splits=[4, 4, 4], axis=-1),
    case(normal(5), num_or_size_splits=[5], axis=0),
    second_order=True,
)(lambda x, num_or_size_splits, axis: np.split(x, np.cumsum(num_or_size_splits)[:-1], axis))
row(
    "Unpack",
    case(normal(5, 3, 7), axis=1),
    case(normal(3), axis=-1),
    second_order=True,
)(lambda value, axis: list(np.moveaxis(value, axis, 0)))
