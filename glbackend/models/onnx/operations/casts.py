"""Conversions between element types.

Arithmetic is always in float32, but a cast to a smaller float type does round as that type would.
"""

from __future__ import annotations

import math
from typing import Any

import ml_dtypes
import numpy as np

from .... import ops
from ....common.dtypes import FLOAT32, INT32_MAX, INT32_MIN, Array
from ....engine import Tensor, tensor
from ....engine.custom_gradients import custom_grad
from ...runtime import Value, kernel
from ..elements import (
    Element,
    bounds_of,
    element_of,
    is_float,
    is_integer,
    is_narrow,
    is_wide,
    on_gpu,
)
from ..nodes import OnnxNode
from .integers import check_fits_int32, wrapped
from .registry import operation


def is_castable(element: Element | None) -> bool:
    """Text, complex numbers and the float type with no mantissa are not."""
    if element is None or element.name == "float8_e8m0fnu":
        return False
    return is_float(element) or is_integer(element) or element.kind == "b"


def rounded(x: Value, element: Element, *, saturate: bool = True) -> Tensor:
    """The nearest values of a float type, with ties to even. Gradients pass straight through."""
    if element.itemsize >= 4:
        return tensor(x)

    def forward(x: Tensor) -> tuple[Tensor, Any]:
        return _nearest(x, element, saturate), lambda dy: dy

    result: Tensor = custom_grad(forward, linear=True)(tensor(x))
    return result


def _nearest(x: Tensor, element: Element, saturate: bool) -> Tensor:
    info = ml_dtypes.finfo(element)  # type: ignore[no-untyped-call]
    largest, smallest_normal = float(info.max), float(info.smallest_normal)
    result = kernel("RoundMantissa", x, float(info.nmant))
    if smallest_normal > np.finfo(np.float32).smallest_normal:  # below it, the steps are even
        step = float(info.smallest_subnormal)
        result = ops.where(abs(x) < smallest_normal, ops.round(x * (1 / step)) * step, result)
    overflow = _overflow(element, saturate)
    return ops.where(abs(result) > largest, ops.sign(x) * overflow, result)


def _overflow(element: Element, saturate: bool) -> float:
    """What a value that is too large becomes. `saturate` applies only to types of one byte."""
    if saturate and element.itemsize == 1:
        return float(ml_dtypes.finfo(element).max)  # type: ignore[no-untyped-call]
    return float(np.array(math.inf, np.float32).astype(element))


def _holds(target: Element, source: Element) -> bool:
    """Whether every value of `source` is one of the integer type `target`."""
    if not is_integer(source):
        return not is_float(source)
    (low, high), (lowest, highest) = bounds_of(target), bounds_of(source)
    return low <= lowest and highest <= high


def _check_fits(node: OnnxNode, x: Value) -> None:
    """The standard leaves NaN and the infinities undefined, and here they saturate."""
    x = tensor(x, FLOAT32)
    is_low = x <= -1.0 if node.output_type.kind == "u" else x < float(INT32_MIN)
    check_fits_int32(ops.is_finite(x) & (is_low | (x >= INT32_MAX + 1.0)), node)


def _cast_on_host(x: Array, *, saturate: int = 1, node: OnnxNode) -> Array:
    if is_float(target := node.output_type) and target.itemsize == 1 and saturate:
        x = np.clip(x.astype(float), -_overflow(target, True), _overflow(target, True))
    return x.astype(target)


@operation(
    "Cast",
    on_host=_cast_on_host,
    accepts=lambda node: all(map(is_castable, [*node.input_types, element_of(node.attrs["to"])])),
    ignores=("to", "round_mode"),
)
def cast(x: Value, *, saturate: int = 1, node: OnnxNode) -> Any:
    source, target = node.input_types[0], node.output_type
    if source is None or source == target:
        return x
    if is_wide(target) and (
        is_float(source) or (target.kind == "u" and not _holds(target, source))
    ):
        _check_fits(node, x)
    result = tensor(x, on_gpu(target))
    if is_float(target):
        return rounded(result, target, saturate=bool(saturate))
    return wrapped(result, target) if is_narrow(target) and not _holds(target, source) else result
