"""Ops on the bits of integers, and of floats."""

from __future__ import annotations

from typing import Any

import numpy as np

from .... import ops
from ....common.dtypes import INT32, Array
from ....engine import tensor
from ...runtime import Value, kernel
from ..elements import FLOAT, Element, element_of, is_integer, is_narrow, is_wide
from ..nodes import OnnxNode
from .integers import check_fits_int32, wrapped
from .registry import Operation, define, operation


def _in_type(x: Any, node: OnnxNode) -> Any:
    """Read int32's bits as the node's type. A wide unsigned type cannot have its top bit set."""
    if is_narrow(node.output_type):
        return wrapped(x, node.output_type)
    if node.output_type.kind == "u":
        check_fits_int32(x < 0, node)
    return x


def _binary(name: str, numpy_form: Operation) -> None:
    define({name: lambda a, b: kernel(name, a, b)}, on_host=lambda a, b: numpy_form(a, b))


_binary("BitwiseAnd", np.bitwise_and)
_binary("BitwiseOr", np.bitwise_or)
_binary("BitwiseXor", np.bitwise_xor)


@operation("BitwiseNot", on_host=lambda x: ~x)
def invert(x: Value, *, node: OnnxNode) -> Any:
    return _in_type(kernel("Invert", x), node)


def _shift_on_host(x: Array, count: Array, *, direction: str) -> Any:
    return x << count if direction == "LEFT" else x >> count


@operation("BitShift", on_host=_shift_on_host, choices={"direction": ("LEFT", "RIGHT")})
def shift(x: Value, count: Value, *, direction: str, node: OnnxNode) -> Any:
    if direction == "RIGHT":
        return kernel("RightShift", x, count)
    result = kernel("LeftShift", x, count)
    if not is_wide(node.output_type):
        return _in_type(result, node)
    # Shifting back restores what has not overflowed. A count past the type's own width gives 0.
    has_lost_bits = (kernel("RightShift", result, count) != x) & (count >= 0) & (count < 64)
    check_fits_int32(has_lost_bits, node)
    return result


def _has_bits_on_gpu(element: Element | None) -> bool:
    """Whether the GPU's 32 bits are this type's own. float16 and float64 are held as float32."""
    if element is None or element.kind not in "biuf":
        return False
    return element == FLOAT or (element.kind != "f" and element.itemsize <= 4)


def _can_bit_cast(node: OnnxNode) -> bool:
    source, target = node.input_types[0], element_of(node.attrs["to"])
    both = _has_bits_on_gpu(source) and _has_bits_on_gpu(target)
    return both and source is not None and source.itemsize == target.itemsize


@operation("BitCast", accepts=_can_bit_cast, ignores=("to",))
def bit_cast(x: Value, *, node: OnnxNode) -> Any:
    source, target = node.input_types[0], node.output_type
    if source == target:
        return x
    if target.kind == "b":
        return ops.not_equal(x, 0)
    bits = kernel("Bitcast", x) if FLOAT in (source, target) else tensor(x, INT32)
    return _in_type(bits, node) if is_integer(target) else bits
