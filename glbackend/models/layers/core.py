"""Dense, embedding and masking layers, and those that only rearrange."""

from __future__ import annotations

import math
import string

from ... import ops
from ...common.dtypes import INT32
from ...common.errors import ArgumentError, ModelError
from ...common.shapes import check_rank, infer_shape
from ...engine import Tensor, tensor
from ..runtime.ranges import verify_indices
from .activations import activation_of
from .config import Config
from .layer import (
    Compute,
    Layer,
    LayerCall,
    Mask,
    batch_size,
    keeping_mask,
    label,
    layer,
    same_mask,
    to_channels_last,
)


def project(x: Tensor, kernel: Tensor) -> Tensor:
    """Multiply the last axis by `kernel`, as one product whatever the rank."""
    if not x.ndim or x.shape[-1] != kernel.shape[0]:
        raise ArgumentError(f"a kernel of shape {kernel.shape} does not fit an input of {x.shape}")
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    return ops.matmul(rows, kernel).reshape((*x.shape[:-1], kernel.shape[1]))


@layer("Identity", "ActivityRegularization")
def identity(config: Config) -> Layer:
    config.ignore("l1", "l2")
    ends_mask = config.kind == "Identity" and config.keras[0] == 2
    return Layer(lambda call: call.input, None if ends_mask else same_mask)


@layer("Dense")
def dense(config: Config) -> Layer:
    units, activation = config.integer("units"), activation_of(config)
    kernel, bias = config.weight("kernel", (None, units)), config.bias(units)
    return keeping_mask(
        lambda call: activation(call, call.biased(project(call.x, call[kernel]), bias))
    )


@layer("EinsumDense")
def einsum_dense(config: Config) -> Compute:
    config.ignore("output_shape")  # the kernel's shape says the same
    equation, activation = config.get("equation").replace(" ", ""), activation_of(config)
    result, bias_axes = equation.partition("->")[2], config.get("bias_axes", "")
    kernel, bias = config.weight("kernel", None), config.weight("bias", None) if bias_axes else None
    if not set(bias_axes) <= set(result):
        raise ModelError(f"bias_axes {bias_axes!r} are not all among the result's, {result!r}")
    first = equation.partition(",")[0]
    spare = [letter for letter in string.ascii_letters if letter not in equation]

    def compute(call: LayerCall) -> Tensor:
        hidden = "".join(spare[: call.input.ndim - len(first.replace("...", ""))])
        y = ops.einsum(equation.replace("...", hidden), call.x, call[kernel])
        if bias is not None:
            sizes = zip(result.replace("...", hidden), y.shape, strict=True)
            y += call[bias].reshape([size if axis in bias_axes else 1 for axis, size in sizes])
        return activation(call, y)

    return compute


@layer("LayerScale")
def layer_scale(config: Config) -> Compute:
    """From ConvNeXt in keras.applications."""
    config.ignore("init_values")
    gamma = config.weight("gamma", (config.integer("projection_dim"),))
    return lambda call: call.x * call[gamma]


@layer("Embedding")
def embedding(config: Config) -> Layer:
    config.ignore("sparse")  # how Keras stores the result
    table = config.weight("embeddings", (config.integer("input_dim"), config.integer("output_dim")))

    def mask(call: LayerCall) -> Mask:
        return ops.not_equal(call.input, 0)

    def compute(call: LayerCall) -> Tensor:
        tokens = tensor(call.input, INT32)
        verify_indices(tokens, len(call[table]), label(config))
        return ops.gather(call[table], tokens)

    return Layer(compute, mask if config.flag("mask_zero") else None)


@layer("Masking")
def masking(config: Config) -> Layer:
    value = config.number("mask_value", 0)

    def mask(call: LayerCall) -> Tensor:
        return ops.any(ops.not_equal(call.x, value), -1)

    return Layer(lambda call: ops.where(ops.expand_dims(mask(call), -1), call.x, 0.0), mask)


@layer("Flatten")
def flatten(config: Config) -> Compute:
    channels_first = config.channels_first

    def compute(call: LayerCall) -> Tensor:
        x = to_channels_last(call.input) if channels_first and call.input.ndim > 2 else call.input
        return x.reshape(batch_size(x), math.prod(x.shape[1:]))

    return compute


@layer("Reshape")
def reshape(config: Config) -> Compute:
    sizes = [-1 if size is None else size for size in config.sizes("target_shape")]

    def compute(call: LayerCall) -> Tensor:
        x = call.input
        return x.reshape((batch_size(x), *infer_shape(sizes, x.shape[1:])))

    return compute


@layer("Permute")
def permute(config: Config) -> Compute:
    order = (0, *config.integers("dims"))
    return lambda call: ops.transpose(call.input, order)


@layer("RepeatVector")
def repeat_vector(config: Config) -> Compute:
    count = config.integer("n")

    def compute(call: LayerCall) -> Tensor:
        check_rank(call.input.shape, "its input", 2)
        return ops.tile(ops.expand_dims(call.input, 1), (1, count, 1))

    return compute
