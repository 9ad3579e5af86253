"""Work that takes different routes under different profiles, each with its float64 reference."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import ops
from ..common.dtypes import Array
from ..common.shapes import Shape
from ..engine import Tensor, run_kernel, tensor
from .rows.convolution import backprop_filter, convolve
from .rows.pooling import max_pool


class RouteCase(NamedTuple):
    function: Callable[..., Tensor]
    reference: Callable[..., Array]
    shapes: tuple[Shape, ...]
    constants: int = 0  # the last so many arguments are weights, which a capture holds
    donates: bool = False  # its first argument
    precision: str = "float32"  # under "float16" the arguments are -1, 0 or 1, so sums are exact


def _product(*shapes: Shape, transpose_b: bool = False) -> RouteCase:
    function = partial(ops.matmul, transpose_b=transpose_b)
    return RouteCase(function, lambda a, b: a @ (b.mT if transpose_b else b), shapes)


def _convolution(op: Any, *shapes: Shape, strides: int = 1, dilations: int = 1) -> RouteCase:
    attrs: dict[str, Any] = {"strides": strides, "pad": "same", "dilations": dilations}
    reference = partial(convolve, **attrs, depthwise=op is ops.depthwise_conv2d)
    return RouteCase(partial(op, **attrs), reference, shapes, constants=1)


def _filter_gradient(x: Shape, filters: Shape, dy: Shape, depthwise: bool = False) -> RouteCase:
    kernel = "DepthwiseConv2dNativeBackpropFilter" if depthwise else "Conv2DBackpropFilter"
    attrs: dict[str, Any] = {"filter_shape": filters, "strides": 1, "pad": "same"}
    return RouteCase(
        lambda x, dy: run_kernel(kernel, {"x": x, "dy": dy}, attrs),
        partial(backprop_filter, **attrs, depthwise=depthwise),
        (x, dy),
    )


def _two_products(a: Any, b: Any, c: Any) -> Any:
    """The second reads the first's blocks where they lie, and their epilogues differ."""
    return abs((a @ b + 1) @ c)


def _cases() -> dict[str, RouteCase]:
    # Results fill most of a tile of any size, and none evenly. Few rows get short blocks.
    cases = {}
    for rows in (125, 4, 1):
        cases[f"product of {rows}"] = _product((rows, 389), (389, 123))
        cases[f"transposed product of {rows}"] = _product((rows, 389), (123, 389), transpose_b=True)
    for height, width in ((8, 31), (3, 4), (3, 1)):
        x = (1, height, width, 45)
        cases[f"convolution of {width}"] = _convolution(ops.conv2d, x, (3, 3, 45, 123))
        cases[f"1D convolution of {width}"] = _convolution(ops.conv2d, x, (9, 1, 45, 123))
    pool: dict[str, Any] = {"filter_size": 3, "strides": 2, "pad": "same"}
    depthwise, picture = ops.depthwise_conv2d, (2, 19, 18, 8)
    return cases | {
        "stack of products": _product((2, 1, 121, 50), (3, 50, 118)),
        "strided convolution": _convolution(ops.conv2d, (1, 15, 62, 3), (3, 3, 3, 125), strides=2),
        "Winograd's convolution": _convolution(ops.conv2d, (1, 9, 10, 8), (3, 3, 8, 12)),
        "depthwise": _convolution(depthwise, picture, (3, 3, 8, 1)),
        "strided depthwise": _convolution(depthwise, picture, (5, 5, 8, 2), strides=2),
        "wide depthwise": _convolution(depthwise, picture, (9, 9, 8, 1), dilations=2),
        "max pool": RouteCase(partial(ops.max_pool, **pool), partial(max_pool, **pool), (picture,)),
        "filter gradient": _filter_gradient((2, 9, 10, 18), (3, 3, 18, 21), (2, 9, 10, 21)),
        "thin filter gradient": _filter_gradient((2, 9, 10, 3), (3, 3, 3, 21), (2, 9, 10, 21)),
        "depthwise gradient": _filter_gradient(picture, (3, 3, 8, 1), picture, depthwise=True),
        "wide depthwise gradient": _filter_gradient(picture, (7, 7, 8, 1), picture, depthwise=True),
        "row sums": RouteCase(partial(ops.sum, axis=1), partial(np.sum, axis=1), ((37, 1501),)),
        "column sums": RouteCase(partial(ops.sum, axis=0), partial(np.sum, axis=0), ((1501, 37),)),
        "elementwise": RouteCase(ops.mul, np.multiply, ((301, 203), (203,))),
        "sort": RouteCase(
            lambda x: ops.topk(x, 60)[0], lambda x: -np.sort(-x)[:, :60], ((99, 61),)
        ),
        "two products": RouteCase(_two_products, _two_products, ((37, 24), (24, 20), (20, 28))),
        "half floats": RouteCase(
            _two_products, _two_products, ((37, 24), (24, 20), (20, 28)), precision="float16"
        ),
        "update in place": RouteCase(
            lambda x, row: ops.dynamic_update_slice(x, row, tensor([3, 0])),
            lambda x, row: np.concatenate([x[:3], row, x[4:]]),
            ((64, 12), (1, 12)),
            donates=True,
        ),
    }


CASES = _cases()
