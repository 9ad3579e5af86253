"""Turns functions into op layers.

Keras 3 gives each op a class. Keras 2 wraps TensorFlow's functions in TFOpLambda. A function's
parameters have the names that files use, and so decide which arguments are understood.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ...runtime.registry import signature_of
from ..calls import Arguments, Link, leaves
from ..config import Config
from ..functions import function_layer, settings_for
from ..layer import LAYERS, Compute, Layer, LayerCall, Mask, layer

Op = Callable[..., Any]
MaskRule = Callable[[LayerCall], Mask] | None

KERAS_OP = "keras.ops."  # starts the class name of a Keras 3 op, once a file is rewritten

# TensorFlow records these flags even when they are off, and only then are they supported.
_OFF_BY_DEFAULT = (
    *("adjoint_a", "adjoint_b", "a_is_sparse", "b_is_sparse", "grad_a", "grad_b", "conjugate"),
    *("preserve_aspect_ratio", "antialias"),
)
# The parameters that take tensors. Any other is a setting, whose value is needed on the host.
_DATA = {
    *("x", "y", "a", "b", "tensors", "operands", "test", "indices", "bias", "value"),
    *("x_min", "x_max", "clip_value_min", "clip_value_max"),
}


def define(op: Op, *, keras: str = "", tf: str = "", mask: MaskRule = None) -> None:
    """`keras` lists classes, and `tf` functions, with spaces between. Most ops end a mask."""
    LAYERS.update({KERAS_OP + kind: partial(_keras_op, op, mask) for kind in keras.split()})
    LAYERS.update({tf_kind(name): partial(_tf_op, op, mask) for name in tf.split()})


def tf_kind(function: str) -> str:
    """A function's key among the layers: without its module, which differs between releases."""
    *modules, name = function.split(".")
    known = {"compat", "v1", "math", "nn", "linalg", "__operators__"}
    other_meaning = function == "compat.v1.where"  # it broadcasts along the first axis
    return f"tf.{name if known.issuperset(modules) and not other_meaning else function}"


@layer("TFOpLambda", "SlicingOpLambda")
def tf_function(config: Config) -> Layer | Compute:
    return LAYERS[tf_kind(config.get("function"))](config)


def _tf_op(op: Op, mask: MaskRule, config: Config) -> Layer:
    built = _op_layer(op, mask, {})

    def bind(given: Arguments) -> Arguments:
        kept = {
            key: value
            for key, value in given.kwargs.items()
            if key != "name" and not (key in _OFF_BY_DEFAULT and value is False)
        }
        return built.bind(Arguments(given.args, kept))

    return replace(built, bind=bind)


def _keras_op(op: Op, mask: MaskRule, config: Config) -> Layer:
    config.require(antialias=False, crop_to_aspect_ratio=False, pad_to_aspect_ratio=False)
    settings = settings_for(config, op)
    if "dtype" not in settings:  # unlike a layer's, an op's dtype is that of its result
        config.choice("dtype", "float32")
    return _op_layer(op, mask, settings)


def _op_layer(op: Op, mask: MaskRule, settings: dict[str, Any]) -> Layer:
    def on_host(given: Arguments) -> list[Link]:
        named = signature_of(op).bind_partial(*given.args, **given.kwargs).arguments
        return list(leaves([named[key] for key in named if key not in _DATA], Link))

    return replace(function_layer(op, settings), mask=mask, takes_arrays=True, on_host=on_host)
