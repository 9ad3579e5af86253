"""Ops that a functional model uses as layers: `x * 2`, `x[:, 0]`, `keras.ops.mean`, `tf.reshape`.

Keras 3 gives each op a class. Keras 2 wraps TensorFlow's functions in TFOpLambda. An op's
parameters here have the names that files use, and so decide which arguments are understood.
Shapes, and arithmetic on them alone, are arrays on the host, since later ops need their values.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ... import ops
from ...dtypes import BOOL, FLOAT32, INT32
from ...engine import Tensor, tensor
from ...engine.autodiff import stop_gradient
from ...shapes import as_axis, as_choice, as_float
from . import array_ops as arrays
from .activations import ACTIVATIONS
from .calls import Arguments
from .config import Config, snake_case
from .functions import function_layer, settings_for
from .layer import LAYERS, Layer, layer
from .normalization import unit_length

KERAS_OP = "keras.ops."  # starts the class name of a Keras 3 op, once a file is rewritten

Op = Callable[..., Any]

TF_OPS: dict[str, Op] = {}

# TensorFlow records these flags even when they are off, and only then are they supported.
_OFF_BY_DEFAULT = (
    *("adjoint_a", "adjoint_b", "a_is_sparse", "b_is_sparse", "grad_a", "grad_b", "conjugate"),
    *("preserve_aspect_ratio", "antialias"),
)


def tf_name(function: str) -> str:
    """A function's name without its module, which differs between TensorFlow's releases."""
    *modules, name = function.split(".")
    known = {"compat", "v1", "math", "nn", "linalg", "__operators__"}
    return name if known.issuperset(modules) else function


@layer("TFOpLambda", "SlicingOpLambda")
def tf_op(config: Config) -> Layer:
    built = _op_layer(TF_OPS[tf_name(config.get("function"))], {})

    def bind(given: Arguments) -> Arguments:
        kept = {
            key: value
            for key, value in given.kwargs.items()
            if key != "name" and not (key in _OFF_BY_DEFAULT and value is False)
        }
        return built.bind(Arguments(given.args, kept))

    return replace(built, bind=bind)


def _keras_op(op: Op, config: Config) -> Layer:
    settings = settings_for(config, op)
    if "dtype" not in settings:  # unlike a layer's, an op's dtype is that of its result
        config.choice("dtype", "float32")
    return _op_layer(op, settings)


def _op_layer(op: Op, settings: dict[str, Any]) -> Layer:
    mask = arrays.mask_after_cast if op is arrays.cast else None
    return replace(function_layer(op, settings), mask=mask, takes_arrays=True)


def _define(keras_classes: str, tf_names: str, op: Op) -> None:
    """Both lists are separated by spaces."""
    for kind in keras_classes.split():
        LAYERS[KERAS_OP + kind] = functools.partial(_keras_op, op)
    TF_OPS.update(dict.fromkeys(tf_names.split(), op))


def _unary(op: Op) -> Op:
    return lambda x: op(tensor(x))


def _binary(op: Op, on_shapes: Op | None = None) -> Op:
    def apply(x: Any, y: Any) -> Any:
        if on_shapes is not None and arrays.are_sizes(x, y):
            return arrays.on_host(on_shapes, x, y)
        return op(x, y)

    return apply


def _reduction(op: Op) -> Op:
    return lambda x, axis=None, keepdims=False: op(x, axis, keepdims)


def _variance(x: Any, axis: Any, keepdims: bool) -> Tensor:
    return ops.moments(x, axis, keepdims)[1]


def _arg_extreme(op: Op) -> Op:
    def apply(x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
        x = tensor(x)
        if axis is None:
            return tensor(op(x.reshape(-1), 0)).reshape((1,) * x.ndim if keepdims else ())
        found: Tensor = op(x, axis)
        return ops.expand_dims(found, as_axis(axis, x.ndim)) if keepdims else found

    return apply


def _tf_arg_extreme(op: Op) -> Op:
    return lambda x, axis=None, output_type=None: op(x, axis or 0)


def _clip(x: Any, low: Any, high: Any) -> Tensor:
    return ops.minimum(ops.maximum(x, low), high)


def _over(op: Op, x: Any, axis: Any) -> Tensor:
    """Softmax or its logarithm. In Keras 3, no axis means all of them."""
    x = tensor(x)
    result: Tensor = op(x.reshape(-1), 0) if axis is None else op(x, axis)
    return result.reshape(x.shape)


def _normalize(x: Any, axis: Any = -1, order: Any = 2, epsilon: Any = None) -> Tensor:
    as_choice(str(order), "order", ("2",))
    return unit_length(tensor(x, FLOAT32), axis, as_float(epsilon or 1e-7, "epsilon") ** 2)


def _resize(x: Any, size: Any, method: str = "bilinear") -> Tensor:
    nearest = as_choice(method, "method", ("bilinear", "nearest")) == "nearest"
    resize = ops.resize_nearest_neighbor if nearest else ops.resize_bilinear
    return resize(x, size, half_pixel_centers=True)


for _name in (
    *("Exp", "Expm1", "Log", "Log1p", "Sqrt", "Rsqrt", "Square", "Reciprocal", "Sign", "Floor"),
    *("Ceil", "Sin", "Cos", "Tan", "Sinh", "Cosh", "Erf", "LogicalNot"),
):
    _define(_name, snake_case(_name), _unary(getattr(ops, snake_case(_name))))
for _name in ("Relu", "Relu6", "Sigmoid", "Tanh", "Softplus", "Softsign", "Selu", "LogSigmoid"):
    _define(_name, snake_case(_name), _unary(ACTIVATIONS[snake_case(_name)]))
_define("Absolute Abs", "abs", _unary(ops.abs))
_define("Negative", "negative", _unary(ops.neg))
_define("Copy", "identity", _unary(ops.identity))
_define("StopGradient", "stop_gradient", _unary(stop_gradient))
_define("Silu", "", _unary(ACTIVATIONS["swish"]))
_define("", "silu swish", lambda x, beta=1.0: x * ops.sigmoid(ops.mul(x, beta)))
_define("HardSigmoid", "", _unary(ACTIVATIONS["relu6_sigmoid"]))
_define("HardSilu", "", _unary(ACTIVATIONS["hard_swish"]))
_define("Elu", "elu", lambda x, alpha=1.0: ops.where(x > 0, x, ops.mul(ops.elu(x), alpha)))
_define("LeakyRelu", "", lambda x, negative_slope=0.2: ops.leaky_relu(x, negative_slope))
_define("", "leaky_relu", lambda x, alpha=0.2: ops.leaky_relu(x, alpha))
_define("Gelu", "", lambda x, approximate=True: ops.gelu(x, approximate))
_define("", "gelu", lambda x, approximate=False: ops.gelu(x, approximate))
for _name, _op in (("Softmax", ops.softmax), ("LogSoftmax", ops.log_softmax)):
    _define(_name, "", functools.partial(lambda op, x, axis=-1: _over(op, x, axis), _op))
    _define(
        "",
        snake_case(_name),
        functools.partial(lambda op, x, axis=None: op(x, -1 if axis is None else axis), _op),
    )

_define("Add", "add", _binary(ops.add, np.add))
_define("Subtract", "subtract", _binary(ops.sub, np.subtract))
_define("Multiply", "multiply", _binary(ops.mul, np.multiply))
_define("FloorDivide", "floordiv floor_div", _binary(ops.floor_div, np.floor_divide))
_define("Mod", "floormod mod", _binary(ops.mod, np.mod))
_define("Maximum", "maximum", _binary(ops.maximum, np.maximum))
_define("Minimum", "minimum", _binary(ops.minimum, np.minimum))
_define("TrueDivide Divide", "truediv divide", _binary(ops.div))
_define("DivideNoNan", "divide_no_nan", _binary(ops.div_no_nan))
_define("Power", "pow", _binary(ops.pow))
_define("", "squared_difference", _binary(ops.squared_difference))
_define("Equal", "equal eq", _binary(ops.equal))
_define("NotEqual", "not_equal ne", _binary(ops.not_equal))
for _name in ("Less", "LessEqual", "Greater", "GreaterEqual"):
    _define(_name, snake_case(_name), _binary(getattr(ops, snake_case(_name))))
for _name in ("LogicalAnd", "LogicalOr", "LogicalXor"):
    _define(
        _name,
        snake_case(_name),
        functools.partial(
            lambda op, x, y: op(tensor(x, BOOL), tensor(y, BOOL)), getattr(ops, snake_case(_name))
        ),
    )
_define("Where", "where", lambda condition, x, y: ops.where(tensor(condition, BOOL), x, y))
_define("Clip", "", lambda x, x_min, x_max: _clip(x, x_min, x_max))
_define(
    "",
    "clip_by_value",
    lambda x, clip_value_min, clip_value_max: _clip(x, clip_value_min, clip_value_max),
)
_define(
    "",
    "bias_add",
    lambda x, bias, data_format=None: arrays.add_bias(tensor(x), bias, data_format or "NHWC"),
)

for _name in ("Sum", "Mean", "Prod", "Max", "Min", "Logsumexp"):
    _define(_name, f"reduce_{_name.lower()}", _reduction(getattr(ops, _name.lower())))
_define("Amax", "", _reduction(ops.max))
_define("Amin", "", _reduction(ops.min))
_define("Any", "reduce_any", _reduction(lambda x, *how: ops.any(tensor(x, BOOL), *how)))
_define("All", "reduce_all", _reduction(lambda x, *how: ops.all(tensor(x, BOOL), *how)))
_define("Var", "reduce_variance", _reduction(_variance))
_define("Std", "reduce_std", _reduction(lambda *given: ops.sqrt(_variance(*given))))
_define("Argmax", "", _arg_extreme(ops.argmax))
_define("Argmin", "", _arg_extreme(ops.argmin))
_define("", "argmax", _tf_arg_extreme(ops.argmax))
_define("", "argmin", _tf_arg_extreme(ops.argmin))
_define("Normalize", "", _normalize)
_define("", "l2_normalize", lambda x, axis=None, epsilon=1e-12: unit_length(x, axis, epsilon))

_define("Matmul", "", lambda x, y: tensor(x) @ tensor(y))
_define("", "matmul", ops.matmul)
_define("Einsum", "", lambda *operands, subscripts: ops.einsum(subscripts, *operands))

_define("GetItem", "getitem", arrays.get_item)
_define(
    "ConvertToTensor",
    "convert_to_tensor",
    lambda x, dtype=None: arrays.cast(x, dtype) if dtype else x,
)
_define("Cast", "cast", arrays.cast)
_define("Reshape", "", lambda x, newshape: ops.reshape(x, newshape))
_define("", "reshape", lambda x, shape: ops.reshape(x, shape))
_define("Transpose", "", lambda x, axes=None: ops.transpose(x, axes))
_define("", "transpose", lambda x, perm=None: ops.transpose(x, perm))
_define("Swapaxes", "", arrays.swap_axes)
_define("ExpandDims", "expand_dims", lambda x, axis: ops.expand_dims(x, axis))
_define("Squeeze", "squeeze", lambda x, axis=None: ops.squeeze(x, axis))
_define("BroadcastTo", "broadcast_to", lambda x, shape: ops.broadcast_to(x, shape))
_define("Concatenate", "concat", lambda x, axis=0: arrays.join(ops.concat, np.concatenate, x, axis))
_define("Stack", "stack", lambda x, axis=0: arrays.join(ops.stack, np.stack, x, axis))
_define("Unstack", "unstack", arrays.unstack)
_define("Split", "", arrays.split_at)
_define("", "split", lambda x, num_or_size_splits, axis=0: ops.split(x, num_or_size_splits, axis))
_define("Tile", "", lambda x, repeats: arrays.tile(x, repeats))
_define("", "tile", lambda x, multiples: arrays.tile(x, multiples))
_define("Repeat", "repeat", arrays.repeat)
_define("Flip", "reverse", lambda x, axis=None: ops.reverse(x, axis))
_define(
    "Pad",
    "",
    lambda x, constant_values=0, *, pad_width, mode="constant": arrays.pad(
        x, pad_width, mode, constant_values
    ),
)
_define("", "pad", arrays.pad)
_define("Take", "", arrays.take)
_define("", "gather", arrays.gather)
_define("OneHot", "", arrays.one_hot)
_define("", "one_hot", lambda x, depth: tensor(ops.one_hot(tensor(x, INT32), depth), FLOAT32))
_define("OnesLike", "ones_like", lambda x, dtype=None: arrays.filled_like(x, 1, dtype))
_define(
    "ZerosLike", "zeros_like", lambda x, dtype=None, optimize=True: arrays.filled_like(x, 0, dtype)
)
_define("", "shape", lambda x, out_type=None: np.array(tensor(x).shape, np.int32))
_define("", "range", arrays.number_range)
_define(
    "",
    "depth_to_space",
    lambda x, block_size, data_format="NHWC": ops.depth_to_space(x, block_size, data_format),
)
_define("", "image.resize", _resize)
