"""Elementwise ops, reductions and products."""

from __future__ import annotations

from typing import Any

import numpy as np

from .... import ops
from ....common.dtypes import BOOL, FLOAT32
from ....common.shapes import as_axis, as_choice, as_float
from ....engine import Tensor, tensor
from ....engine.autodiff import stop_gradient
from ..activations import ACTIVATIONS, relu6_sigmoid
from ..config import KERAS_EPSILON, snake_case
from ..normalization import LEAST_SQUARE, unit_length
from .arrays import are_sizes, on_host
from .registry import Op, define


def _unary(op: Op) -> Op:
    return lambda x: op(tensor(x))


def _binary(op: Op, on_shapes: Op | None = None) -> Op:
    return lambda x, y: on_host(on_shapes, x, y) if on_shapes and are_sizes(x, y) else op(x, y)


def _logical(op: Op) -> Op:
    return lambda x, y: op(tensor(x, BOOL), tensor(y, BOOL))


def _reduction(op: Op, dtype: Any = None) -> Op:
    return lambda x, axis=None, keepdims=False: op(tensor(x, dtype), axis, bool(keepdims))


def _tf_mean(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    """In TensorFlow, unlike Keras 3, the mean of integers is an integer."""
    return tensor(ops.mean(x, axis, keepdims), x.dtype)


def _variance(x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    return ops.moments(x, axis, keepdims)[1]


def _keras_arg_extreme(op: Op) -> Op:
    def apply(x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
        x = tensor(x)
        if axis is None:
            return tensor(op(x.reshape(-1), 0)).reshape((1,) * x.ndim if keepdims else ())
        found: Tensor = op(x, axis)
        return ops.expand_dims(found, as_axis(axis, x.ndim)) if keepdims else found

    return apply


def _tf_arg_extreme(op: Op) -> Op:
    return lambda x, axis=None, output_type=None: op(x, axis or 0)


def _keras_softmax(op: Op) -> Op:
    """No axis means all of them."""

    def apply(x: Any, axis: Any = -1) -> Any:
        x = tensor(x)
        return op(x.reshape(-1), 0).reshape(x.shape) if axis is None else op(x, axis)

    return apply


def _tf_softmax(op: Op) -> Op:
    return lambda x, axis=None: op(x, -1 if axis is None else axis)


def _clip(x: Any, clip_value_min: Any, clip_value_max: Any) -> Tensor:
    return ops.minimum(ops.maximum(x, clip_value_min), clip_value_max)


def _round(x: Any, decimals: Any = 0) -> Tensor:
    as_choice(str(decimals), "decimals", ("0",))
    return ops.round(x)


def _elu(x: Any, alpha: Any = 1.0) -> Tensor:
    return ops.where(ops.greater(x, 0), x, ops.mul(ops.elu(x), alpha))


def _add_bias(x: Any, bias: Any, data_format: Any = None) -> Tensor:
    if as_choice(data_format or "NHWC", "data_format", ("NHWC", "NCHW")) == "NCHW":
        bias = ops.reshape(bias, (-1, *[1] * (tensor(x).ndim - 2)))
    return ops.add(x, bias)


def _normalize(x: Any, axis: Any = -1, order: Any = 2, epsilon: Any = None) -> Tensor:
    as_choice(str(order), "order", ("2",))
    return unit_length(tensor(x, FLOAT32), axis, as_float(epsilon or KERAS_EPSILON, "epsilon") ** 2)


def _norm(x: Any, ord: Any = "euclidean", axis: Any = None, keepdims: Any = False) -> Tensor:
    return ops.norm(x, ord, axis, bool(keepdims))


def _keras_cumsum(x: Any, axis: Any = None) -> Tensor:
    return ops.cumsum(ops.reshape(x, (-1,))) if axis is None else ops.cumsum(x, axis)


def _dot(x: Any, y: Any) -> Tensor:
    """NumPy's, for the ranks at which it is a matrix product."""
    as_choice(str(tensor(y).ndim), "the rank of the second operand", ("1", "2"))
    return tensor(x) @ tensor(y)


for _name in (
    *("Exp", "Expm1", "Log", "Log1p", "Sqrt", "Rsqrt", "Square", "Reciprocal", "Sign", "Floor"),
    *("Ceil", "Sin", "Cos", "Tan", "Sinh", "Cosh", "Erf", "LogicalNot"),
):
    define(_unary(getattr(ops, snake_case(_name))), keras=_name, tf=snake_case(_name))
define(_unary(ops.abs), keras="Absolute Abs", tf="abs")
define(_unary(ops.neg), keras="Negative", tf="negative")
define(_unary(ops.identity), keras="Copy", tf="identity")
define(_unary(stop_gradient), keras="StopGradient", tf="stop_gradient")
define(_round, keras="Round", tf="round")

for _name in ("Relu", "Relu6", "Sigmoid", "Tanh", "Softplus", "Softsign", "Selu", "LogSigmoid"):
    define(_unary(ACTIVATIONS[snake_case(_name)]), keras=_name, tf=snake_case(_name))
define(_unary(ops.silu), keras="Silu")
define(lambda x, beta=1.0: ops.mul(x, ops.sigmoid(ops.mul(x, beta))), tf="silu swish")
define(_unary(relu6_sigmoid), keras="HardSigmoid")
define(_unary(ACTIVATIONS["hard_swish"]), keras="HardSilu")
define(_elu, keras="Elu", tf="elu")
define(lambda x, negative_slope=0.2: ops.leaky_relu(x, negative_slope), keras="LeakyRelu")
define(ops.leaky_relu, tf="leaky_relu")
define(lambda x, approximate=True: ops.gelu(x, approximate), keras="Gelu")
define(ops.gelu, tf="gelu")
for _name in ("Softmax", "LogSoftmax"):
    define(_keras_softmax(getattr(ops, snake_case(_name))), keras=_name)
    define(_tf_softmax(getattr(ops, snake_case(_name))), tf=snake_case(_name))

define(_binary(ops.add, np.add), keras="Add", tf="add")
define(_binary(ops.sub, np.subtract), keras="Subtract", tf="subtract")
define(_binary(ops.mul, np.multiply), keras="Multiply", tf="multiply")
define(_binary(ops.floor_div, np.floor_divide), keras="FloorDivide", tf="floordiv floor_div")
define(_binary(ops.mod, np.mod), keras="Mod", tf="floormod mod")
define(_binary(ops.maximum, np.maximum), keras="Maximum", tf="maximum")
define(_binary(ops.minimum, np.minimum), keras="Minimum", tf="minimum")
define(_binary(ops.div), keras="TrueDivide Divide", tf="truediv divide")
define(_binary(ops.div_no_nan), keras="DivideNoNan", tf="divide_no_nan")
define(_binary(ops.pow), keras="Power", tf="pow")
define(_binary(ops.squared_difference), tf="squared_difference")
for _name in ("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"):
    define(_binary(getattr(ops, snake_case(_name))), keras=_name, tf=snake_case(_name))
for _name in ("LogicalAnd", "LogicalOr", "LogicalXor"):
    define(_logical(getattr(ops, snake_case(_name))), keras=_name, tf=snake_case(_name))
define(lambda test, x, y: ops.where(tensor(test, BOOL), x, y), keras="Where", tf="where")
define(lambda x, x_min, x_max: _clip(x, x_min, x_max), keras="Clip")
define(_clip, tf="clip_by_value")
define(_add_bias, tf="bias_add")
define(ops.add_n, tf="add_n")

for _name in ("Sum", "Prod", "Max", "Min", "Logsumexp"):
    define(_reduction(getattr(ops, _name.lower())), keras=_name, tf=f"reduce_{_name.lower()}")
define(_reduction(ops.mean), keras="Mean Average")
define(_reduction(_tf_mean), tf="reduce_mean")
define(_reduction(ops.max), keras="Amax")
define(_reduction(ops.min), keras="Amin")
define(_reduction(ops.any, BOOL), keras="Any", tf="reduce_any")
define(_reduction(ops.all, BOOL), keras="All", tf="reduce_all")
define(_reduction(_variance), keras="Var", tf="reduce_variance")
define(_reduction(lambda *given: ops.sqrt(_variance(*given))), keras="Std", tf="reduce_std")
for _name in ("Argmax", "Argmin"):
    define(_keras_arg_extreme(getattr(ops, _name.lower())), keras=_name)
    define(_tf_arg_extreme(getattr(ops, _name.lower())), tf=_name.lower())
define(_keras_cumsum, keras="Cumsum")
define(ops.cumsum, tf="cumsum")
define(lambda x, k=1, sorted=True, is_stable=True: ops.topk(x, k), keras="TopK", tf="top_k")
define(_norm, tf="norm")
define(_normalize, keras="Normalize")
define(lambda x, axis=None, epsilon=LEAST_SQUARE: unit_length(x, axis, epsilon), tf="l2_normalize")

define(lambda x, y: tensor(x) @ tensor(y), keras="Matmul")
define(ops.matmul, tf="matmul")
define(_dot, keras="Dot")
define(lambda *operands, subscripts: ops.einsum(subscripts, *operands), keras="Einsum")
