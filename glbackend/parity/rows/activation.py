from __future__ import annotations

import numpy as np

from ...common.dtypes import Array
from ..operands import SPECIAL_INTS, binary_cases, unary_cases
from ..table import case, normal, row, uniform

row("Relu", *unary_cases(), case(SPECIAL_INTS), second_order=True)(lambda x: np.maximum(x, 0))
row("Relu6", *unary_cases(-3, 9), case(SPECIAL_INTS), second_order=True)(lambda x: x.clip(0, 6))
row("Sigmoid", *unary_cases(), second_order=True)(lambda x: 1 / (1 + np.exp(-x)))
row("SigmoidSlope", *unary_cases(), second_order=True)(lambda x: (2 * np.cosh(x / 2)) ** -2)
row("Softplus", *unary_cases(), second_order=True)(lambda x: np.logaddexp(x, 0))
row("Elu", *unary_cases(), second_order=True)(lambda x: np.where(x > 0, x, np.expm1(x)))


@row("Selu", *unary_cases(), second_order=True)
def selu(x: Array) -> Array:
    return 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x))


@row("EluGrad", case(normal(3, 7), uniform(-1, 1, 3, 7)), second_order=True)
def elu_grad(dy: Array, y: Array) -> Array:
    return np.where(y > 0, dy, dy * (y + 1))


@row("LeakyRelu", *unary_cases(), case(normal(7), alpha=-1.5), second_order=True)
@row("Prelu", *binary_cases(), second_order=True)
def prelu(x: Array, alpha: Array | float = 0.2) -> Array:
    return np.where(x < 0, alpha * x, x)


@row(
    "Step",
    *unary_cases(),
    case(normal(7), alpha=0.1),
    case(SPECIAL_INTS, alpha=-(2**24) - 1),
    case(SPECIAL_INTS, alpha=0.5),
    second_order=True,
)
def step(x: Array, alpha: float = 0) -> Array:
    return np.where(np.isnan(x), x, np.where(x > 0, 1, alpha))
