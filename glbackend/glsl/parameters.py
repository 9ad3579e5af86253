"""A pass's parameters. They travel in one uniform array, so a draw sets them with one call."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..common.errors import ArgumentError
from ..common.shapes import as_float, as_int
from ..common.symbols import derive, is_symbol

UNIFORM_ARRAY = "glb_parameters"
_VECTOR_PREFIX = {"float": "", "int": "i", "bool": "b"}
_FROM_BITS = {"float": "intBitsToFloat({})", "int": "{}", "bool": "({} != 0)"}


class Parameter(NamedTuple):
    """A global variable of the shader. Floats are held as their bits, so NaN equals itself."""

    name: str
    scalar: str  # "float", "int" or "bool"
    form: str  # "scalar", "vector" or "array"
    words: tuple[int, ...]
    bakeable: bool


def parameter(name: str, scalar: str, form: str, value: Any, bakeable: bool = True) -> Parameter:
    """Check and encode a value. Only numbers get through, so no text reaches the shader."""
    values = (value,) if form == "scalar" else value
    if scalar == "int" and type(values) is tuple and values and _are_plain_ints(values):
        return Parameter(name, scalar, form, values, bakeable)
    if type(values) is tuple and any(map(is_symbol, values)):
        words = [derive(_word, name, scalar, item) for item in values]
        return Parameter(name, scalar, form, tuple(words), bakeable)
    values = [value] if form == "scalar" else np.asarray(value, dtype=object).ravel().tolist()
    if scalar == "float":
        with np.errstate(over="ignore"):
            floats = np.array([as_float(item, name) for item in values], np.float32)
        words = floats.view(np.int32).tolist()
    else:
        words = [bool(item) if scalar == "bool" else as_int(item, name) for item in values]
        if not all(-(2**31) <= word < 2**31 for word in words):
            raise ArgumentError(f"{name} does not fit in int32: {value}")
    return Parameter(name, scalar, form, tuple(map(int, words)) or (0,), bakeable)


def _word(name: str, scalar: str, number: Any) -> int:
    return parameter(name, scalar, "scalar", number).words[0]


def _are_plain_ints(values: tuple[Any, ...]) -> bool:
    return set(map(type, values)) == {int} and min(values) >= -(2**31) and max(values) < 2**31


def sizes(name: str, values: Iterable[int], form: str = "vector") -> Parameter:
    """Integers that the framework worked out, and so need no checking."""
    words = tuple(values)
    form = "scalar" if form == "vector" and len(words) == 1 else form
    return tuple.__new__(Parameter, (name, "int", form, words, True))  # twice as quick as a call


# A parameter without its value: the words that are baked in, and None for the others.
_Outline = tuple[str, str, str, tuple[int | None, ...]]


class Declared(NamedTuple):
    code: str
    data: bytes
    passed_slots: int  # how many ivec4s reach the fragment shader through the vertex shader


def _may_be_infinite(word: int) -> bool:
    """Or NaN. Compilers may assume that no constant is, and some floats travel as ints' bits."""
    return word & 0x7FBFFFFF == 0x7F800000


def declare(
    parameters: Iterable[Parameter], inline_names: list[str], bake: bool, flat_slots: int
) -> Declared:
    """Write GLSL that declares the parameters and `glb_loadParameters`, and the array's data.

    Each of `inline_names` is a further ivec4, whose value a draw appends to the data.
    """
    outline: list[_Outline] = []
    words: list[int] = []
    for name, scalar, form, values, bakeable in parameters:
        if bake and bakeable:
            literals = tuple([None if _may_be_infinite(word) else word for word in values])
            words += [word for word in values if _may_be_infinite(word)]
            outline.append((name, scalar, form, literals))
        else:
            words += values
            outline.append((name, scalar, form, (None,) * len(values)))
    words += [0] * (-len(words) % 4)
    slots = len(words) // 4 + len(inline_names)
    is_passed = slots <= flat_slots
    code = _declarations(tuple(outline), tuple(inline_names), slots, is_passed)
    return Declared(code, struct.pack(f"={len(words)}i", *words), slots * is_passed)


@lru_cache(maxsize=1024)
def _declarations(
    outline: tuple[_Outline, ...], inline_names: tuple[str, ...], slots: int, is_passed: bool
) -> str:
    declarations, loads = [], []
    place = 0
    for name, scalar, form, literals in outline:
        count = len(literals)
        kind = f"{_VECTOR_PREFIX[scalar]}vec{count}" if form == "vector" else scalar
        declarations.append(f"{kind} {name}{f'[{count}]' if form == 'array' else ''};")
        for index, word in enumerate(literals):
            if word is None:
                bits = f"GLB_SLOTS[{place // 4}].{'xyzw'[place % 4]}"
                place += 1
            else:
                bits = str(word) if word > -(2**31) else "(-2147483647 - 1)"
            target = name if form == "scalar" else f"{name}[{index}]"
            loads.append(f"  {target} = {_FROM_BITS[scalar].format(bits)};")
    for slot, name in enumerate(inline_names, slots - len(inline_names)):
        declarations.append(f"ivec4 {name};")
        loads.append(f"  {name} = GLB_SLOTS[{slot}];")
    lines = [
        f"#define GLB_SLOTS {'glb_passed' if is_passed else UNIFORM_ARRAY}",
        f"{'flat in' if is_passed else 'uniform'} ivec4 GLB_SLOTS[{slots}];",
        *declarations,
        "void glb_loadParameters() {",
        *loads,
        "}",
    ]
    return "\n".join(lines)
