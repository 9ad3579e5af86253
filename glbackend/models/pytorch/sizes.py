"""Conditions on the sizes of a model's inputs, as plain data that a file can hold.

An expression is a number, `["size", input, axis]`, or a list of a function's name and its operands.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ...common.errors import ArgumentError
from ...common.shapes import Shape

# By their names in SymPy, or in PyTorch's additions to it.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *factors: math.prod(factors),
    "And": lambda *parts: all(parts),
    "Or": lambda *parts: any(parts),
    "Not": operator.not_,
    "Max": max,
    "Min": min,
    "Abs": abs,
    "Equality": operator.eq,
    "Unequality": operator.ne,
    "LessThan": operator.le,
    "StrictLessThan": operator.lt,
    "GreaterThan": operator.ge,
    "StrictGreaterThan": operator.gt,
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "IntTrueDiv": operator.truediv,
    "FloatTrueDiv": operator.truediv,
    "Pow": math.pow,
    "FloatPow": math.pow,
    "ToFloat": float,
    "TruncToInt": math.trunc,
    "FloorToInt": math.floor,
    "CeilToInt": math.ceil,
    "RoundToInt": round,
}


class Condition(NamedTuple):
    text: str
    expression: Any

    def holds(self, shapes: Mapping[str, Shape]) -> bool:
        try:
            return bool(_evaluate(self.expression, shapes))
        except ArithmeticError:  # a division by an empty axis
            return False


def check_sizes(conditions: Sequence[Sequence[Any]], shapes: Mapping[str, Shape]) -> None:
    for condition in map(Condition._make, conditions):
        if not condition.holds(shapes):
            given = ", ".join(f"{name} of shape {shape}" for name, shape in shapes.items())
            raise ArgumentError(
                f"the module was converted for sizes with {condition.text}; got {given}. "
                "It may do something else at these, so call from_torch with such an example"
            )


def _evaluate(expression: Any, shapes: Mapping[str, Shape]) -> Any:
    if not isinstance(expression, list):
        return expression
    name, *operands = expression
    if name == "size":
        return shapes[operands[0]][operands[1]]
    return FUNCTIONS[name](*(_evaluate(operand, shapes) for operand in operands))
