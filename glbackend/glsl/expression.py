"""Chains of elementwise functions, run on their own or after another program's result."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from ..dtypes import DType
from ..shapes import Shape, broadcast_strides, strides_of
from .includes import Source
from .parameters import Parameter, sizes


class Load(NamedTuple):
    """Reads the pass's next input, broadcast to the output.

    An output index `i` maps to the sum of `(i // divisor % extent) * stride` over `terms`.
    An extent of 0 marks the outermost axis, which needs no remainder.
    `mode` says what is mapped: "texel" whole texels, "splat" one element for the whole texel,
    "pair" its first and last elements, which the others repeat, and "lane" each element.
    "same" needs no mapping.
    """

    mode: str
    terms: tuple[tuple[int, int, int], ...] = ()


class Head(NamedTuple):
    """The result of the program that the expression follows."""

    dtype: DType


class Apply(NamedTuple):
    """Calls a function over texels, defined in the file `shader`, on earlier steps' values."""

    function: str
    shader: str
    arguments: tuple[int, ...]
    dtype: DType


Step = Load | Head | Apply
Expression = tuple[Step, ...]  # its value is that of the last step


def broadcast_load(shape: Shape, output_shape: Shape) -> Load:
    """Choose the cheapest way to read `shape` as `output_shape`."""
    if math.prod(shape) == math.prod(output_shape):
        return Load("same")
    terms: list[tuple[int, int, int]] = []
    strides = broadcast_strides(shape, output_shape)
    for divisor, extent, stride in zip(
        strides_of(output_shape), output_shape, strides, strict=True
    ):
        if stride and extent > 1:
            merged = terms.pop()[1] if terms and terms[-1][0] == divisor * extent else 1
            terms.append((divisor, merged * extent, stride))
    if terms and terms[0][0] * terms[0][1] == math.prod(output_shape) and terms[0][0] > 1:
        terms[0] = (terms[0][0], 0, terms[0][2])
    if not terms or terms[-1][0] % 4 == 0:
        return Load("splat", tuple(terms))
    if terms[-1][0] == 1 and terms[-1][1] % 4 == 0:
        return Load("texel", tuple(terms))
    return Load("pair" if terms[-1][0] > 2 else "lane", tuple(terms))


def operand_names(expression: Expression) -> tuple[str, ...]:
    return tuple(f"operand{i}" for i, step in enumerate(expression) if isinstance(step, Load))


def texel_type(is_integer: bool) -> str:
    return "ivec4" if is_integer else "vec4"


def expression_source(
    expression: Expression, is_integer: dict[str, bool]
) -> tuple[Source, list[Parameter]]:
    """Write `glb_epilogue(texel[, head])`. `is_integer` gives the operands' types by name."""
    includes = {step.shader: None for step in expression if isinstance(step, Apply)}
    signature, kind = "int texel", ""
    body: list[str] = []
    parameters: list[Parameter] = []
    for index, step in enumerate(expression):
        if isinstance(step, Load):
            kind = texel_type(is_integer[f"operand{index}"])
            value = _load_code(step, index, kind, parameters)
        elif isinstance(step, Head):
            kind, value = texel_type(step.dtype.is_integer), "head"
            signature += f", {kind} head"
        else:
            kind = texel_type(step.dtype.is_integer)
            value = f"{step.function}({', '.join(_arguments(step, expression))})"
        body.append(f"  {kind} value{index} = {value};")
    lines = [
        *(f'#include "{shader}"' for shader in includes),
        f"{kind} glb_epilogue({signature}) {{",
        *body,
        f"  return value{len(expression) - 1};",
        "}",
    ]
    return Source("<elementwise>", "\n".join(lines)), parameters


def _arguments(call: Apply, expression: Expression) -> Iterator[str]:
    """Hide computed and repeated values from the optimiser, which would rewrite (a + b) - b or
    x - x. A fused chain then rounds between steps, and treats NaN, as separate passes do."""
    for position, index in enumerate(call.arguments):
        is_fresh = isinstance(expression[index], Load) and index not in call.arguments[:position]
        yield f"value{index}" if is_fresh else f"opaque(value{index})"


def _load_code(load: Load, index: int, kind: str, parameters: list[Parameter]) -> str:
    read = f"readOperand{index}"
    if load.mode == "same":
        return f"{read}Here(texel)"
    names = [f"glb_term{index}_{position}" for position in range(len(load.terms))]
    parameters += map(sizes, names, load.terms)

    def source(start: str) -> str:
        terms = []
        for name, (divisor, extent, _) in zip(names, load.terms, strict=True):
            index = start if divisor == 1 else f"divideIndex({start}, {name}.x)"
            terms.append(f"{f'wrapIndex({index}, {name}.y)' if extent else index} * {name}.z")
        return " + ".join(terms) or "0"

    if load.mode == "texel":
        return f"{read}Texel(({source('4 * texel')}) >> 2)"
    if load.mode == "lane":
        return f"{read}Lanes({source('laneIndices(texel)')})"
    first, last = (f"{kind}({read}({source(i)}))" for i in ("4 * texel", "4 * texel + 3"))
    if load.mode == "splat":
        return first
    left = f"{names[-1]}.x - wrapIndex(4 * texel, {names[-1]}.x)"
    return f"choose(lessThan(ivec4(0, 1, 2, 3), ivec4({left})), {first}, {last})"
