"""Convolutions of one to three dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .... import ops
from ....common.errors import ArgumentError
from ....common.shapes import as_int, as_ints, check_shape
from ...runtime import Value
from ..nodes import OnnxNode
from .registry import operation
from .shapes import pad
from .windows import (
    AUTO_PAD,
    NodeWindow,
    as_image,
    channels_first,
    channels_last,
    check_spatial,
    halves,
    sliding,
)

# Attributes that `sliding` reads from the node.
WINDOW: dict[str, Any] = {"ignores": ("strides", "dilations", "pads"), "choices": AUTO_PAD}


def _window(x: Value, w: Value, kernel_shape: Sequence[int], node: OnnxNode) -> NodeWindow:
    if w.ndim != x.ndim or tuple(kernel_shape) not in ((), w.shape[2:]):
        raise ArgumentError(
            f"weights of shape {w.shape} do not fit the input's {x.shape} and kernel_shape"
        )
    return sliding(check_spatial(x).shape, w.shape[2:], node.attrs)


def _finish(y: Any, bias: Value | None, rank: int) -> Any:
    if bias is not None:
        check_shape(bias.shape, "the bias", y.shape[-1:])
        y = y + bias
    return channels_first(y.reshape(y.shape[0], *y.shape[2:]) if rank == 3 else y)


@operation("Conv", **WINDOW)
def convolve(
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    auto_pad: str = "NOTSET",
    node: OnnxNode,
) -> Any:
    window, filters = _window(x, w, kernel_shape, node), ops.transpose(w, [*range(2, w.ndim), 1, 0])
    if x.ndim == 3:
        window, filters = window.as_row(), filters.reshape(1, *filters.shape)
    y = (ops.conv3d if x.ndim == 5 else ops.conv2d)(
        as_image(channels_last(x)),
        filters,
        window.strides,
        window.padding,
        dilations=window.dilations,
        groups=group,
    )
    return _finish(y, bias, x.ndim)


@operation("ConvTranspose", **WINDOW)
def convolve_transposed(
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    auto_pad: str = "NOTSET",
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    node: OnnxNode,
) -> Any:
    window, rank = _window(x, w, kernel_shape, node), x.ndim - 2
    extra = as_ints(output_padding or 0, "output_padding", rank, minimum=0)
    axes = zip(x.shape[2:], window.strides, window.spans, strict=True)
    reach = [(size - 1) * step + span for size, step, span in axes]
    pads = window.pads
    if output_shape or auto_pad.startswith("SAME"):
        same = [size * step for size, step in zip(x.shape[2:], window.strides, strict=True)]
        wanted = as_ints(output_shape[-rank:] or same, "output_shape", rank, minimum=0)
        totals = [a + b - size for a, b, size in zip(reach, extra, wanted, strict=True)]
        pads = [halves(total, auto_pad) if total > 0 else (0, total) for total in totals]

    # What is cut off each end of all that the windows reach. Less than nothing means more zeros.
    cuts = [(before, after - more) for (before, after), more in zip(pads, extra, strict=True)]
    window = window._replace(pads=[(before, max(after, 0)) for before, after in cuts])
    size = [max(full - sum(pair), 0) for full, pair in zip(reach, window.pads, strict=True)]
    filters = ops.transpose(w, [*range(2, w.ndim), 1, 0])
    if rank == 1:
        window, filters, size = window.as_row(), filters.reshape(1, *filters.shape), [1, *size]
    y = (ops.conv3d_transpose if rank == 3 else ops.conv2d_transpose)(
        as_image(channels_last(x)),
        filters,
        (x.shape[0], *size, w.shape[1] * as_int(group, "group", minimum=1)),
        window.strides,
        window.padding,
        dilations=window.dilations,
        groups=group,
    )
    zeros = [*[0] * (y.ndim - 1 - rank), *(max(-after, 0) for _, after in cuts), 0]
    return _finish(pad(y, [*[0] * y.ndim, *zeros]), bias, x.ndim)
