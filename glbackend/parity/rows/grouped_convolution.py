"""The references run the dense ones on each group in turn."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ...common.dtypes import Array
from ...common.shapes import Shape
from ..table import case, normal, row, uniform
from . import convolution as dense


def _by_group(reference: Any, first: Array, second: Array, groups: int, **attrs: Any) -> Array:
    pairs = zip(np.split(first, groups, -1), np.split(second, groups, -1), strict=True)
    return np.concatenate([reference(*pair, **attrs) for pair in pairs], -1)


def _one_group(shape: Shape, groups: int) -> Shape:
    return (*shape[:-1], shape[-1] // groups)


def backprop_input(dy: Array, filter: Array, input_shape: Shape, groups: int, **a: Any) -> Array:
    shape = _one_group(input_shape, groups)
    return _by_group(dense.backprop_input, dy, filter, groups, input_shape=shape, **a)


def backprop_filter(x: Array, dy: Array, filter_shape: Shape, groups: int, **a: Any) -> Array:
    shape = _one_group(filter_shape, groups)
    return _by_group(dense.backprop_filter, x, dy, groups, filter_shape=shape, **a)


def _rows(name: str, shapes: tuple[Shape, Shape, Shape], long: Shape, **attrs: Any) -> None:
    """`shapes` are those of an input, a filter and their output.

    An input of the shape `long` makes the filter's gradient a very long sum.
    """
    x, filter, y = (normal(*shape) for shape in shapes)
    ones = (1,) * (len(long) - 2)
    long_sum = case(
        uniform(0, 1, *long),
        uniform(0, 1, *long),
        filter_shape=(*ones, 1, 2),
        groups=2,
        strides=1,
        pad="valid",
    )
    row(name, case(x, filter, **attrs), second_order=True)(partial(_by_group, dense.convolve))
    for_input = case(y, filter, input_shape=shapes[0], **attrs)
    row(f"{name}BackpropInput", for_input, second_order=True)(backprop_input)
    for_filter = case(x, y, filter_shape=shapes[1], **attrs)
    row(f"{name}BackpropFilter", for_filter, long_sum.values_only(), second_order=True)(
        backprop_filter
    )


_rows(
    "GroupedConv2D",
    ((2, 7, 9, 15), (3, 2, 5, 6), (2, 4, 10, 6)),
    (1, 260, 260, 2),
    groups=3,
    strides=[2, 1],
    pad=2,
    dilations=[2, 3],
)
_rows(
    "GroupedConv3D",
    ((1, 5, 4, 3, 8), (2, 3, 2, 4, 16), (1, 3, 4, 3, 16)),
    (1, 41, 41, 41, 2),
    groups=2,
    strides=[2, 1, 1],
    pad="same",
)
