"""The work that tuning times: each kind in several sizes, with NumPy's way to the same answer.

Every result is proportional to the first argument, which the check of values relies on.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .. import ops
from ..common.dtypes import Array
from ..common.shapes import Shape
from ..engine import Tensor
from ..engine.autodiff import vjp

# Small work is done this many times in a call, each on the last one's result, as a network's
# layers are. Once would time Python more than the device.
_LAYERS = 8


class Workload(NamedTuple):
    name: str
    shapes: tuple[Shape, ...]  # of the arguments
    function: Callable[..., Tensor]
    reference: Callable[..., Array]
    amount: int  # of operations, two to a multiply-add, or of bytes read and written
    unit: str = "GFLOP/s"
    constants: int = 0  # the last so many arguments are weights, which a capture holds


class Ladder(NamedTuple):
    """One kind of work in growing sizes. The first that takes `enough_seconds` is used."""

    workloads: list[Workload]
    enough_seconds: float = 0.004


def ladders() -> list[Ladder]:
    """Large work grows with the device's speed. Small work is as small as in real models."""
    sides = (512, 1024, 2048, 4096, 8192)
    return [
        Ladder([_elementwise(side) for side in sides]),
        Ladder([_sum(side) for side in sides]),
        Ladder([_column_sums(rows, 64) for rows in (1024, 8192)]),
        Ladder([_product(64, 128, _LAYERS)]),
        Ladder([_product(side, side, _LAYERS) for side in (128, 256, 512)], 0.002),
        Ladder([_product(side, side) for side in (256, 512, 1024, 2048, 4096)], 0.02),
        Ladder([_product(4, side, _LAYERS) for side in (512, 1024, 2048)], 0.002),
        Ladder([_scores((heads, 197, 64)) for heads in (3, 12, 96)]),
        Ladder([_convolution((1, 14, 14, n), 3, _LAYERS) for n in (32, 128)], 0.002),
        Ladder([_convolution((batch, 56, 56, 64), 3) for batch in (1, 4, 16, 64)]),
        Ladder([_convolution((batch, 14, 14, 128), 3) for batch in (1, 8, 64)]),
        Ladder([_convolution((batch, 56, 56, 32), 5) for batch in (1, 4, 16)]),
        Ladder([_convolution((batch, 28, 28, 96), 1, _LAYERS) for batch in (1, 8)], 0.001),
        Ladder([_depthwise((batch, 56, 56, 96)) for batch in (1, 4, 16, 64)]),
        Ladder([_filter_gradient((batch, 28, 28, 32)) for batch in (2, 8, 32, 128)]),
    ]


def _elementwise(side: int) -> Workload:
    def formula(a: Any, b: Any) -> Any:
        return a * b + a

    name = f"a * b + a, {side}x{side}"
    return Workload(name, ((side, side),) * 2, formula, formula, 3 * 4 * side**2, "GB/s")


def _sum(side: int) -> Workload:
    return Workload(
        f"row sums, {side}x{side}",
        ((side, side),),
        lambda x: ops.sum(x, 1),
        lambda x: x.sum(1),
        4 * side**2,
        "GB/s",
    )


def _column_sums(rows: int, columns: int) -> Workload:
    return Workload(
        f"column sums, {rows}x{columns}",
        ((rows, columns),),
        lambda x: ops.sum(x, 0),
        lambda x: x.sum(0),
        4 * rows * columns,
        "GB/s",
    )


def _product(rows: int, side: int, layers: int = 1) -> Workload:
    name = f"product, {rows}x{side} by {side}x{side}"
    shapes = ((rows, side), (side, side))
    return _stacked(Workload(name, shapes, ops.matmul, np.matmul, 2 * rows * side**2), layers)


def _scores(shape: Shape) -> Workload:
    """Attention's stack of products: the right operand is transposed, and no tile fits evenly."""
    return Workload(
        f"attention scores, {_label(shape)}",
        (shape, shape),
        lambda a, b: ops.matmul(a, b, transpose_b=True),
        lambda a, b: a @ b.mT,
        2 * math.prod(shape) * shape[1],
    )


def _convolution(shape: Shape, size: int, layers: int = 1) -> Workload:
    def reference(x: Array, filters: Array) -> Array:
        result = np.zeros_like(x)
        for tap, pixels in _taps(x, size):
            result += np.tensordot(pixels, filters[tap], 1)
        return result

    channels = shape[-1]
    workload = Workload(
        f"{size}x{size} convolution, {_label(shape)}",
        (shape, (size, size, channels, channels)),
        lambda x, filters: ops.conv2d(x, filters, 1, "same"),
        reference,
        2 * math.prod(shape) * size**2 * channels,
        constants=1,
    )
    return _stacked(workload, layers)


def _depthwise(shape: Shape) -> Workload:
    return Workload(
        f"3x3 depthwise, {_label(shape)}",
        (shape, (3, 3, shape[-1], 1)),
        lambda x, filters: ops.depthwise_conv2d(x, filters, 1, "same"),
        lambda x, filters: np.asarray(sum(at * filters[tap][:, 0] for tap, at in _taps(x, 3))),
        2 * math.prod(shape) * 3**2,
    )


def _filter_gradient(shape: Shape) -> Workload:
    filter_shape = (3, 3, shape[-1], shape[-1])

    def function(x: Tensor, dy: Tensor) -> Tensor:
        _, pull_back = vjp(
            lambda filters: ops.conv2d(x, filters, 1, "same"), ops.ones(filter_shape)
        )
        gradient: Tensor = pull_back(dy)[0]
        return gradient

    def reference(x: Array, dy: Array) -> Array:
        taps = [np.tensordot(pixels, dy, ([0, 1, 2], [0, 1, 2])) for _, pixels in _taps(x, 3)]
        return np.reshape(taps, filter_shape)

    name = f"3x3 filter gradient, {_label(shape)}"
    amount = 2 * math.prod(shape) * 3**2 * shape[-1]
    return Workload(name, (shape, shape), function, reference, amount)


def _stacked(workload: Workload, layers: int) -> Workload:
    def repeated(layer: Callable[..., Any]) -> Callable[..., Any]:
        def network(x: Any, weights: Any) -> Any:
            for _ in range(layers):
                x = layer(x, weights)
            return x

        return network

    return workload._replace(
        function=repeated(workload.function),
        reference=repeated(workload.reference),
        amount=layers * workload.amount,
    )


def _taps(x: Array, size: int) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Each tap of a square filter, and the pixels that it meets under "same" padding."""
    _, height, width, _ = x.shape
    padded = np.pad(x, [(0, 0), (size // 2,) * 2, (size // 2,) * 2, (0, 0)])
    for row, column in np.ndindex(size, size):
        yield (row, column), padded[:, row : row + height, column : column + width]


def _label(shape: Shape) -> str:
    return "x".join(map(str, shape))
