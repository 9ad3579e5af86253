"""Writes an expression as a GLSL function."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..common.packing import Packing
from ..common.views import Axis, Chain, view_of
from .expression import Apply, Constant, Expression, Head, Load, Within
from .parameters import Parameter
from .view_code import ViewWriter


class WrittenFunction(NamedTuple):
    code: str
    parameters: list[Parameter]
    is_integer: bool


def texel_type(is_integer: bool) -> str:
    return "ivec4" if is_integer else "vec4"


def write_function(
    name: str,
    expression: Expression,
    integer_operands: Sequence[bool],
    *,
    at_output: bool = False,
    row_length: int = 0,
) -> WrittenFunction:
    """Write `name(texel[, head])`.

    With `at_output`, `texel` is the one at the pixel being drawn. With `row_length`, in elements,
    what depends on the column alone, as a bias does, is left to `glb_readColumn(column)`. That is
    called first, once for all the rows of a block.
    """
    if row_length:
        expression, row_length = _for_any_rows(expression, row_length)
    return _write(name, expression, tuple(integer_operands), at_output, row_length)


def _for_any_rows(expression: Expression, row_length: int) -> tuple[Expression, int]:
    """The number of rows changes nothing in a bias's code. Without it, new sizes hit the cache."""
    terms, period = list(expression), 1
    for place, term in enumerate(expression):
        if type(term) is Load and not term.keeps_places and _repeats_every(term.views, row_length):
            first, *rest = term.views
            view = view_of((Axis(2, 0), *first.axes[1:]), first.offset)
            terms[place] = Load(term.operand, (view, *rest), term.packing)
            period = math.lcm(period, view.size // 2)
    return tuple(terms), period


@lru_cache(maxsize=4096)
def _write(
    name: str,
    expression: Expression,
    integer_operands: tuple[bool, ...],
    at_output: bool,
    row_length: int,
) -> WrittenFunction:
    prefix = f"glb_{name.removeprefix('glb_')}"
    writer, column_writer = ViewWriter(prefix), ViewWriter("glb_column", any_size=True)
    signature, declarations = ["int texel"], []
    integers: list[bool] = []
    for place, term in enumerate(expression):
        if isinstance(term, Load):
            is_integer, reader = integer_operands[term.operand], f"readOperand{term.operand}"
            if term.packing:
                words, reader = reader, f"{prefix}_fields{place}"
                declarations += _field_readers(reader, words, term.packing)
            if term.keeps_places:
                value = f"{reader}{'Here' if at_output and not term.packing else 'Texel'}(texel)"
            elif _repeats_every(term.views, row_length):
                kind, value = texel_type(is_integer), f"glb_columnValue{place}"
                declarations.append(f"{kind} {value};")
                read = column_writer.read(reader, kind, term.views, "column")
                column_writer.statements.append(f"{value} = {read};")
            else:
                value = writer.read(reader, texel_type(is_integer), term.views, "texel")
        elif isinstance(term, Within):
            inside, outside = term.arguments
            is_integer, padding = integers[inside], writer.padding(term.views, "texel")
            value = f"choose(lessThan({padding}, ivec4(0)), value{outside}, value{inside})"
        elif isinstance(term, Constant):
            is_integer, bits = term.dtype.is_integer, f"{prefix}_bits{place}"
            writer.parameters.append(Parameter(bits, "int", "scalar", (term.bits,), False))
            value = f"ivec4({bits})" if is_integer else f"vec4(intBitsToFloat({bits}))"
        elif isinstance(term, Head):
            is_integer, value = term.dtype.is_integer, "head"
            signature.append(f"{texel_type(is_integer)} head")
        else:
            is_integer = term.dtype.is_integer
            value = f"{term.function}({', '.join(_arguments(term, expression))})"
        integers.append(is_integer)
        writer.statements.append(f"{texel_type(is_integer)} value{place} = {value};")
    if row_length:
        declarations += _definition("void glb_readColumn(int column)", column_writer.statements)
    includes = {term.shader: None for term in expression if isinstance(term, Apply)}
    lines = [
        *(f'#include "{shader}"' for shader in ("runtime/views.glsl", *includes)),
        *declarations,
        *_definition(
            f"{texel_type(integers[-1])} {name}({', '.join(signature)})",
            [*writer.statements, f"return value{len(expression) - 1};"],
        ),
    ]
    return WrittenFunction(
        "\n".join(lines), writer.parameters + column_writer.parameters, integers[-1]
    )


def _field_readers(name: str, words: str, packing: Packing) -> list[str]:
    """The accessors of an operand's packed integers, given the name of those of its words."""
    bits, shift = packing.bits, (32 // packing.bits).bit_length() - 1
    fields = f"glb_fields({words}Texel(t >> {shift}), t, {bits}, {str(packing.is_signed).lower()})"
    lanes = ", ".join(f"{name}(i.{lane})" for lane in "xyzw")
    run = f"glb_run({name}Texel(i >> 2), {name}Texel((i + 3) >> 2), i)"
    return [
        '#include "packed/fields.glsl"',
        f"ivec4 {name}Texel(int t) {{ return {fields}; }}",
        f"int {name}(int i) {{ return laneOf({name}Texel(i >> 2), i); }}",
        f"ivec4 {name}Lanes(ivec4 i) {{ return ivec4({lanes}); }}",
        f"ivec4 {name}Run(int i) {{ return {run}; }}",
    ]


def _definition(head: str, statements: list[str]) -> list[str]:
    return [f"{head} {{", *(f"  {statement}" for statement in statements), "}"]


def _repeats_every(views: Chain, length: int) -> bool:
    first, *rest = views[0].axes
    is_repeated = not first.stride and not first.is_padded
    return bool(length) and is_repeated and length % math.prod(axis.extent for axis in rest) == 0


def _arguments(call: Apply, expression: Expression) -> Iterator[str]:
    """Hide computed and repeated values from the optimiser, which would rewrite (a + b) - b or
    x - x. A fused chain then rounds between steps, and treats NaN, as separate passes do."""
    seen = set()
    for place in call.arguments:
        term = expression[place]
        is_fresh = isinstance(term, Load) and term.operand not in seen
        if isinstance(term, Load):
            seen.add(term.operand)
        yield f"value{place}" if is_fresh else f"opaque(value{place})"
