from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...common.dtypes import Array
from ...common.shapes import Shape
from ..table import Case, case, normal, row, uniform
from ..windows import scatter_back, sources_of, windows_of

# How windows (t for taps, i for input channels), a filter and an output are indexed.
_DENSE = ("nit", "tio", "no")
_DEPTHWISE = ("nit", "tio", "nio")


def _flat(array: Array, kept: int) -> Array:
    return array.reshape(-1, *array.shape[-kept:])


def _as_output(dy: Array, filter_shape: Shape, depthwise: bool) -> Array:
    return dy.reshape(-1, *filter_shape[-2:]) if depthwise else _flat(dy, 1)


def convolve(
    x: Array, filter: Array, data_format: str = "NHWC", depthwise: bool = False, **attrs: Any
) -> Array:
    if data_format[1] == "C":
        last = convolve(np.moveaxis(x, 1, -1), filter, depthwise=depthwise, **attrs)
        return np.moveaxis(last, -1, 1)
    seen = windows_of(x, filter.shape[:-2], **attrs)
    formula = "{},{}->{}".format(*_DEPTHWISE if depthwise else _DENSE)
    y: Array = np.einsum(formula, _flat(seen, 2), _flat(filter, 2), optimize=True)
    return y.reshape(*seen.shape[:-2], -1)


def backprop_input(
    dy: Array, filter: Array, input_shape: Shape, depthwise: bool = False, **attrs: Any
) -> Array:
    sources = _flat(sources_of(input_shape, filter.shape[:-2], **attrs), 2)
    formula = "{2},{1}->{0}".format(*_DEPTHWISE if depthwise else _DENSE)
    shares = np.einsum(formula, _as_output(dy, filter.shape, depthwise), _flat(filter, 2))
    return scatter_back(input_shape, sources, shares)


def backprop_filter(
    x: Array, dy: Array, filter_shape: Shape, depthwise: bool = False, **attrs: Any
) -> Array:
    seen = _flat(windows_of(x, filter_shape[:-2], **attrs), 2)
    formula = "{0},{2}->{1}".format(*_DEPTHWISE if depthwise else _DENSE)
    found: Array = np.einsum(formula, seen, _as_output(dy, filter_shape, depthwise))
    return found.reshape(filter_shape)


def _family(
    names: tuple[str, str, str],
    small: list[tuple[Shape, Shape, Shape, dict[str, Any]]],
    long: list[tuple[Shape, Shape, Shape, dict[str, Any]]],
    *forward_only: Case,
    depthwise: bool = False,
) -> None:
    """Rows for three kernels, from calls given as (input, filter and output shapes, attrs).

    `long` has a call for each kernel in turn, in which that kernel's sum is very long.
    """

    def cases(which: int) -> list[Case]:
        def build(make: Any, x: Shape, filter: Shape, y: Shape, attrs: dict[str, Any]) -> Case:
            return [
                case(make(*x), make(*filter), **attrs),
                case(make(*y), make(*filter), input_shape=x, **attrs),
                case(make(*x), make(*y), filter_shape=filter, **attrs),
            ][which]

        positive = partial(uniform, 0, 1)
        return [
            *(build(normal, *call) for call in small),
            build(positive, *long[which]).values_only(),
            *(forward_only if which == 0 else ()),
        ]

    references: list[Callable[..., Array]] = [convolve, backprop_input, backprop_filter]
    for which, (name, reference) in enumerate(zip(names, references, strict=True)):
        row(name, *cases(which), second_order=True)(partial(reference, depthwise=depthwise))


_VALID = {"strides": 1, "pad": "valid"}
_SAME = {"strides": 1, "pad": "same"}

_family(
    ("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"),
    [
        ((2, 7, 9, 3), (3, 3, 3, 5), (2, 7, 9, 5), _SAME),
        ((1, 8, 7, 8), (3, 2, 8, 4), (1, 3, 2, 4), {"strides": [2, 3], "pad": "valid"}),
        (
            (1, 9, 9, 2),
            (3, 2, 2, 3),
            (1, 9, 5, 3),
            {"strides": [1, 2], "pad": 2, "dilations": [2, 3]},
        ),
        ((2, 5, 3, 4), (1, 1, 4, 12), (2, 5, 3, 12), _SAME),
    ],
    [
        ((1, 4, 3, 30_001), (3, 3, 30_001, 2), (1, 2, 1, 2), _VALID),
        ((1, 3, 4, 1), (3, 3, 1, 30_001), (1, 3, 4, 30_001), _SAME),
        ((350, 28, 28, 1), (2, 2, 1, 2), (350, 28, 28, 2), _SAME),
    ],
    case(normal(2, 3, 5, 6), normal(2, 2, 3, 2), strides=2, pad="same", data_format="NCHW"),
    case(normal(1, 37, 39, 24), normal(3, 3, 24, 30), **_SAME).values_only(),
)

_family(
    ("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"),
    [
        ((2, 5, 4, 7, 3), (3, 2, 3, 3, 5), (2, 3, 4, 4, 5), {"strides": [2, 1, 2], "pad": "same"}),
        ((1, 5, 3, 6, 2), (2, 1, 2, 2, 3), (1, 3, 3, 3, 3), {**_VALID, "dilations": [2, 1, 3]}),
    ],
    [
        ((1, 2, 2, 3, 33_001), (2, 2, 2, 33_001, 1), (1, 1, 1, 2, 1), _VALID),
        ((1, 2, 2, 3, 1), (2, 2, 2, 1, 33_001), (1, 2, 2, 3, 33_001), _SAME),
        ((3, 45, 45, 47, 1), (2, 1, 1, 1, 2), (3, 45, 45, 47, 2), _SAME),
    ],
)

_family(
    (
        "DepthwiseConv2dNative",
        "DepthwiseConv2dNativeBackpropInput",
        "DepthwiseConv2dNativeBackpropFilter",
    ),
    [
        ((2, 9, 11, 8), (3, 3, 8, 1), (2, 9, 11, 8), _SAME),
        ((1, 19, 17, 3), (5, 3, 3, 2), (1, 10, 9, 6), {"strides": 2, "pad": "same"}),
        ((1, 6, 9, 5), (2, 3, 5, 1), (1, 5, 7, 5), {"strides": 1, "pad": 1, "dilations": [3, 2]}),
    ],
    [
        ((1, 66_002, 1, 1), (66_001, 1, 1, 1), (1, 2, 1, 1), _VALID),
        ((1, 2, 1, 1), (66_001, 1, 1, 1), (1, 2, 1, 1), _SAME),
        ((2400, 28, 3, 1), (2, 3, 1, 1), (2400, 28, 3, 1), _SAME),
    ],
    depthwise=True,
)
