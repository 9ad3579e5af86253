"""Rules for convolutions, and for what can be written as one: products and enlargements."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...common.dtypes import Array
from ...common.shapes import as_ints, with_rank
from ...kernels.padding import as_pairs
from ...kernels.resampling import cubic_method
from ...picture_calls import KernelCall, Refusal
from ...picture_calls.kinds import CONVOLUTIONS, TRANSPOSED_CONVOLUTIONS, sliding_of
from .cells import Border, Cell, apply, convolve
from .translation import Translation, check_across_channels, number, rule, spread
from .vectors import Pair

_NO_BORDER = Border((0, 0), (0, 0), "zero")
_LEAKYRELU_ALPHA = 0.2  # where a fused kernel is given none
_ACTIVATIONS = {"relu": "opRelu", "relu6": "opRelu6", "elu": "opElu", "sigmoid": "opSigmoid"}


@rule(*CONVOLUTIONS)
def convolution(translation: Translation, call: KernelCall) -> Cell:
    sliding = sliding_of(call)
    window, cell = sliding.geometry, translation.cell(call.inputs["x"], waiting=True)
    _check_axes(cell, sliding.spatial_axes)
    if window.strides != (1, 1):
        raise Refusal(f"its strides are {window.strides}, and a shader cannot shrink the picture")
    border, block = cell.border or _NO_BORDER, cell.dilation or (1, 1)
    pads_too = window.reach != window.input_size
    if (border.edge != "zero" and pads_too) or (cell.dilation and (pads_too or not cell.border)):
        raise Refusal("it pads a picture that is padded already")
    size = tuple(cell.shape[axis] for axis in cell.axes)
    if not cell.dilation and window.output_size != size:
        raise Refusal("it changes the picture's size; pad it as 'same' does")
    filters = _dense_filters(translation, call)
    gaps = np.multiply(window.dilations, block)
    first = -np.add(window.pad_before, border.before)
    taps = {_pair(first + gaps * tap): filters[tap] for tap in np.ndindex(window.filter_size)}
    result = convolve(replace(cell, border=None), taps, border.edge, sliding.channel_axis)
    return _finish(translation, call, result, sliding.channel_axis)


@rule(*TRANSPOSED_CONVOLUTIONS)
def transposed_convolution(translation: Translation, call: KernelCall) -> Cell:
    """A convolution that gives all the outputs over an input pixel, and then a pixel shuffle."""
    sliding = sliding_of(call)
    window, cell = sliding.geometry, translation.cell(call.inputs["dy"])
    _check_axes(cell, sliding.spatial_axes)
    if window.input_size != tuple(np.multiply(window.output_size, window.strides)):
        raise Refusal("it does not enlarge the picture by a whole number")
    filters = _dense_filters(translation, call).swapaxes(2, 3)
    inputs, outputs = filters.shape[2:]
    taps: dict[Pair, Array] = {}
    for tap in np.ndindex(window.filter_size):
        shift, phase = divmod(
            np.multiply(tap, window.dilations) - window.pad_before, window.strides
        )
        block = taps.setdefault(_pair(-shift), np.zeros((inputs, *window.strides, outputs)))
        block[:, phase[0], phase[1]] += filters[tap]
    flat = {offset: block.reshape(inputs, -1) for offset, block in taps.items()}
    return _shuffled(
        convolve(cell, flat, "zero", sliding.channel_axis), sliding.channel_axis, window.strides
    )


@rule("SpaceToBatchND")
def space_to_batch(translation: Translation, call: KernelCall) -> Cell:
    """TensorFlow writes a dilated convolution as this, a plain one, and BatchToSpaceND."""
    cell, block = translation.cell(call.inputs["x"]), as_ints(call.attrs["block_shape"], "block")
    _check_axes(cell, tuple(range(1, len(block) + 1)))
    before, after = np.transpose(as_pairs(call.attrs["paddings"], "paddings", 2))
    return replace(cell, border=Border(_pair(before), _pair(after), "zero"), dilation=_pair(block))


@rule("BatchToSpaceND")
def batch_to_space(translation: Translation, call: KernelCall) -> Cell:
    cell = translation.cell(call.inputs["x"], waiting=True)
    block = as_ints(call.attrs["block_shape"], "block")
    shifts = any(pair[0] for pair in as_pairs(call.attrs["crops"], "crops", len(block)))
    if cell.border or cell.dilation != block or shifts or cell.shape != call.outputs[0].shape:
        raise Refusal("it does not end a dilated convolution that keeps the picture's size")
    return replace(cell, dilation=None)


@rule("BatchMatMul", "_FusedMatMul")
def product(translation: Translation, call: KernelCall) -> Cell:
    """A dense layer over the channels is a convolution with one tap."""
    cell, matrix = translation.cell(call.inputs["a"]), translation.weights(call.inputs["b"])
    check_across_channels(cell, last := cell.elements.ndim - 1)
    if call.attrs["transpose_a"] or math.prod(matrix.shape[:-2]) > 1:
        raise Refusal("it is not a product of each pixel's channels with one matrix")
    matrix = matrix.reshape(matrix.shape[-2:])
    taps = {(0, 0): matrix.T if call.attrs["transpose_b"] else matrix}
    return _finish(translation, call, convolve(cell, taps, "zero", last), last)


@rule("ResizeNearestNeighbor", "ResizeBilinear", "ResizeBicubic")
def enlarge(translation: Translation, call: KernelCall) -> Cell:
    cell = translation.cell(call.inputs["images"])
    _check_axes(cell, (1, 2))
    factors, spare = divmod(np.array(call.outputs[0].shape[1:3]), cell.shape[1:3])
    if spare.any():
        raise Refusal("it does not enlarge the picture by a whole number")
    if call.attrs["align_corners"]:
        raise Refusal("with align_corners, its weights depend on the picture's size")
    if call.kernel == "ResizeNearestNeighbor":
        return replace(cell, elements=cell.elements.repeat(factors[0], 1).repeat(factors[1], 2))
    weights = _linear_weights if call.kernel == "ResizeBilinear" else _cubic_weights
    rows, columns = (weights(factor, call.attrs) for factor in factors)
    same_channel, reach = np.eye(cell.shape[3]), len(rows) // 2
    taps = {
        (y - reach, x - reach): np.kron(np.outer(rows[y], columns[x]).ravel(), same_channel)
        for y, x in np.ndindex(len(rows), len(columns))
    }
    return _shuffled(convolve(cell, taps, "clamp", 3), 3, _pair(factors))


def _linear_weights(factor: int, attrs: Mapping[str, Any]) -> Array:
    """The share of the pixel before, the pixel itself and the one after, in each new pixel."""
    places = (np.arange(factor) + 0.5) / factor - 0.5
    places = places if attrs["half_pixel_centers"] else np.arange(factor) / factor
    return np.array([np.maximum(0, 1 - np.abs(places - pixel)) for pixel in (-1, 0, 1)])


def _cubic_weights(factor: int, attrs: Mapping[str, Any]) -> Array:
    """As `_linear_weights`, for two pixels to each side."""
    if (convention := attrs["convention"]) != "pytorch":
        raise Refusal(f'its convention is "{convention}"; only "pytorch" repeats the edge')
    positions, shares = cubic_method(convention, False, attrs["half_pixel_centers"])(5, 5 * factor)
    middle = slice(2 * factor, 3 * factor)  # the new pixels over the third of five old ones
    return np.array([(shares * (positions == pixel))[middle].sum(1) for pixel in range(5)])


def _shuffled(cell: Cell, channel_axis: int, factors: tuple[int, ...]) -> Cell:
    """Spread channels in the order [row, column, channel] over that many new rows and columns."""
    last = np.moveaxis(cell.elements, channel_axis, 3)
    batch, rows, columns, _ = last.shape
    split = last.reshape(batch, rows, columns, *factors, -1).swapaxes(2, 3)
    joined = split.reshape(batch, rows * factors[0], columns * factors[1], -1)
    return replace(cell, elements=np.moveaxis(joined, 3, channel_axis))


def _dense_filters(translation: Translation, call: KernelCall) -> Array:
    """[height, width, in, out], with zeros between the groups of channels."""
    filters = translation.weights(call.inputs["filter"])
    height, width, inputs, _ = filters.shape
    groups = call.attrs.get("groups", 1)
    if "Depthwise" in call.kernel:
        filters, groups = filters.reshape(height, width, 1, -1), inputs
    in_groups = filters.reshape(*filters.shape[:3], groups, -1)
    dense: Array = np.einsum("yxigo,gh->yxhigo", in_groups, np.eye(groups))
    return dense.reshape(height, width, -1, filters.shape[3])


def _finish(translation: Translation, call: KernelCall, cell: Cell, channel_axis: int) -> Cell:
    """Apply a fused kernel's bias and activation."""

    def operand(name: str) -> Cell:
        value, rank = call.inputs[name], cell.elements.ndim
        # A vector runs along the channels, wherever those are.
        trailing = (1,) * (rank - 1 - channel_axis) if value.ndim == 1 else ()
        shape = with_rank(value.shape + trailing, rank)
        if not value.storage.has_value:
            return translation.operands([value], [shape])[0]
        return spread(value, shape, cell)

    cell = apply("opAdd", cell, operand("bias")) if "bias" in call.inputs else cell
    activation, alpha = call.attrs.get("activation", "linear"), call.attrs.get("leakyrelu_alpha")
    if activation == "prelu":
        return apply("opPrelu", cell, operand("prelu_activation_weights"))
    if activation == "leakyrelu":
        return apply("opPrelu", cell, number(_LEAKYRELU_ALPHA if alpha is None else alpha, cell))
    if activation not in ("linear", *_ACTIVATIONS):
        raise Refusal(f"its activation is {activation}")
    return cell if activation == "linear" else apply(_ACTIVATIONS[activation], cell)


def _check_axes(cell: Cell, spatial_axes: tuple[int, ...]) -> None:
    if cell.axes != spatial_axes:
        raise Refusal("it does not slide along the picture's rows and columns")


def _pair(values: Array | tuple[int, ...]) -> Pair:
    return int(values[0]), int(values[1])
