"""Checks a program object, and turns it into a description."""

from __future__ import annotations

import math
import re
import sys
import typing
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import ArgumentError, DTypeError, LimitError, ShaderError
from ..common.shapes import as_int, as_ints
from ..common.symbols import derive
from ..common.templates import pinned
from .description import Body, Description, Promises
from .division import Block, Division, MatrixBlocks, Patches, TexelBlocks, Texels
from .includes import Source, load, resolve
from .layout import check_size
from .parameters import Parameter, parameter
from .program import LOOP_BUDGET, ExpressionProgram, Role

_IDENTIFIER = re.compile(r"(?!gl_|glb_)(?!.*__)[A-Za-z_]\w*", re.ASCII)
_ENTRY_POINTS = ("computeBlock", "computeTexel", "computeValue", "main")
_BUILTIN_ENTRY_POINTS = ("computeMatrixBlock", "nextInStrip", "computePatch", *_ENTRY_POINTS)
_NEEDS_NEIGHBOURS = re.compile(r"(dFd[xy]|fwidth)(Fine|Coarse)?")
_GLSL_TYPE = re.compile(r"(float|int|bool)|(i?)vec([234])")


def describe(program: Any, custom_values: Sequence[Any] = ()) -> Description:
    """Check a `GPGPUProgram`, or any object with TF.js's three attributes, and snapshot it."""
    if not len(custom_values) and _is_frozen(program.__class__):
        try:
            return _describe_frozen(program)
        except TypeError:  # a field may hold a list or an array; any other error comes again
            pass
    return _describe(program, custom_values)


@lru_cache(maxsize=1024)
def _is_frozen(program_class: Any) -> bool:
    options = getattr(program_class, "__dataclass_params__", None)
    return bool(options and options.frozen and options.eq)


def _describe(program: Any, custom_values: Sequence[Any] = ()) -> Description:
    name = type(program).__name__
    if isinstance(program, ExpressionProgram):
        check_size(math.prod(program.output_shape))
        return Description(name, program.output_shape, epilogue=program.expression)
    for attribute in ("variable_names", "output_shape"):
        if not hasattr(program, attribute):
            raise DTypeError(f"{name} is not a program: it has no {attribute}")
    output_shape = as_ints(program.output_shape, "output_shape", minimum=0)
    check_size(math.prod(output_shape))
    source = _source_of(program)
    division = _division_of(program, _entry_point(source))
    defines, parameters = [], list(_custom_uniforms(program, custom_values))
    for field, role, annotation in _marked_fields(program.__class__):
        if role is Role.DEFINE:
            literal = derive(_literal, getattr(program, field), field, annotation)
            defines.append((field.upper(), literal))
        else:
            parameters.append(_field_parameter(field, annotation, getattr(program, field), role))
    variable_names = tuple(_identifier(variable) for variable in program.variable_names)
    if len({variable[0].upper() + variable[1:] for variable in variable_names}) < len(
        variable_names
    ):
        raise ArgumentError(f"{name} repeats a name in variable_names {variable_names}")
    calls = 4 if division in (Texels.BY_ELEMENT, Texels.BY_SCALAR) else 1
    builtin = program if source.is_builtin else None  # only these may speak of expressions
    body = Body(
        source,
        division,
        variable_names,
        tuple(defines),
        tuple(parameters),
        _loop_steps(program, calls),
        Promises(
            getattr(builtin, "streams", ()),
            getattr(builtin, "gathers", ()),
            bool(getattr(program, "exact", False)),
            getattr(builtin, "logits", ()),
            getattr(builtin, "copies", False),
        ),
    )
    description = Description(name, output_shape, body, getattr(builtin, "readers", ()))
    # A user's class hashes a symbol as its number, so other calls will find this in the cache.
    return description if builtin else pinned(description)


_describe_frozen = lru_cache(maxsize=4096)(_describe)


@lru_cache(maxsize=1024)
def _entry_point(source: Source) -> str:
    names = resolve((source,)).names
    entries = _BUILTIN_ENTRY_POINTS if source.is_builtin else _ENTRY_POINTS
    if (entry := next((entry for entry in entries if entry in names), None)) is None:
        raise ShaderError(f"{source.name} must define one of {', '.join(_ENTRY_POINTS)}")
    if found := sorted(filter(_NEEDS_NEIGHBOURS.fullmatch, names)):
        raise ShaderError(
            f"{source.name} uses {', '.join(found)}, but a program has no neighbouring pixels to "
            "take differences with. Read the neighbouring elements of an input instead"
        )
    return entry


def _division_of(program: Any, entry_point: str) -> Division:
    match entry_point:
        case "computeMatrixBlock":
            tile, row_texels = getattr(program, "tile", None), getattr(program, "row_texels", 1)
            return MatrixBlocks(program.block, tile, program.team, row_texels, program.group_width)
        case "nextInStrip":
            return MatrixBlocks(Block(1, 1), group_width=program.group_width, strip=program.strip)
        case "computePatch":
            return Patches(program.patches)
        case "computeBlock":
            return TexelBlocks(_block_texels(program))
        case "computeTexel":
            return Texels.WHOLE
        case "computeValue":
            return Texels.BY_VECTOR if getattr(program, "vectorized", False) else Texels.BY_SCALAR
    return Texels.BY_ELEMENT


@lru_cache(maxsize=256)
def _folder_of(module_file: str) -> Path:
    return Path(module_file).parent


def _source_of(program: Any) -> Source:
    name = type(program).__name__
    module_file = getattr(sys.modules.get(type(program).__module__), "__file__", None)
    folder = _folder_of(module_file) if module_file else Path.cwd()
    if getattr(program, "packed_inputs", False) or getattr(program, "packed_output", False):
        raise ShaderError(f"{name} uses TF.js's 2x2 packing; port its unpacked twin instead")
    if isinstance(code := getattr(program, "user_code", None), str):
        return Source(f"<{name}.user_code>", code, folder)
    if shader := getattr(program, "shader", None):
        return load(str(shader), folder)
    raise DTypeError(f"{name} is not a program: it has neither user_code nor shader")


def _loop_steps(program: Any, calls: int) -> int | None:
    if (declared := getattr(program, "loop_steps", None)) is None:
        return None
    steps = calls * as_int(declared, "loop_steps", minimum=0)
    if steps > LOOP_BUDGET:
        raise LimitError(
            f"{type(program).__name__} would loop {steps:,} times in one invocation, and drivers "
            f"cut long shaders short. The budget is {LOOP_BUDGET:,}: split the work into passes"
        )
    return steps


def _block_texels(program: Any) -> int:
    texels = as_int(getattr(program, "block_texels", None), "block_texels", minimum=1)
    if texels & (texels - 1):
        raise ArgumentError(f"block_texels must be a power of two, got {texels}")
    return texels


@lru_cache(maxsize=1024)
def _marked_fields(program_class: type) -> list[tuple[str, Role, Any]]:
    try:
        hints = typing.get_type_hints(program_class, include_extras=True)
    except NameError as error:
        raise DTypeError(
            f"cannot read the annotations of {program_class.__name__}: {error}"
        ) from None
    return [
        (_identifier(field), role, typing.get_args(hint)[0])
        for field, hint in hints.items()
        for role in getattr(hint, "__metadata__", ())
        if isinstance(role, Role)
    ]


def _field_parameter(name: str, annotation: Any, value: Any, role: Role) -> Parameter:
    scalar, form, length = _uniform_type(name, annotation)
    result = parameter(name, scalar, form, value, role is Role.SIZE)
    if form == "vector" and len(result.words) != length:
        raise ArgumentError(f"{name} must have {length} entries, got {value}")
    return result


@lru_cache(maxsize=1024)
def _uniform_type(name: str, annotation: Any) -> tuple[str, str, int]:
    """A field's scalar type and form, and its length if it is a vector."""
    scalar, *rest = typing.get_args(annotation) or (annotation,)
    if scalar not in (bool, int, float) or len(rest) > 3:
        raise DTypeError(f"{name} cannot be a uniform of type {annotation}")
    form = "array" if rest == [...] else "vector" if rest else "scalar"
    return scalar.__name__, form, len(rest) + 1


def _custom_uniforms(program: Any, values: Sequence[Any]) -> Iterator[Parameter]:
    """TF.js's way to pass uniforms: `{"name", "type"}` entries, with values given per run."""
    uniforms = getattr(program, "custom_uniforms", None) or ()
    if len(uniforms) != len(values):
        raise ArgumentError(f"got {len(values)} values for {len(uniforms)} custom_uniforms")
    for uniform, value in zip(uniforms, values, strict=True):
        name, length = _identifier(uniform["name"]), uniform.get("array_index")
        kind = _GLSL_TYPE.fullmatch(uniform["type"])
        if not kind or (length and kind[3]):
            raise DTypeError(f"the custom uniform {name} cannot have type {uniform['type']!r}")
        items = np.ravel(value)
        if len(items) != int(length or kind[3] or 1):
            raise ArgumentError(f"the custom uniform {name} does not take {len(items)} values")
        scalar = kind[1] or ("int" if kind[2] else "float")
        form = "array" if length else "vector" if kind[3] else "scalar"
        yield parameter(name, scalar, form, items[0] if form == "scalar" else items, False)


def _identifier(name: Any) -> str:
    if not isinstance(name, str) or not _IDENTIFIER.fullmatch(name):
        raise ArgumentError(f"{name!r} is not a name that GLSL allows")
    return name


def _literal(value: Any, name: str, annotation: Any) -> str:
    """Spell a Define: a number, or the name of something in the shader."""
    if annotation is str:
        return _identifier(value)
    if annotation is float:
        (bits,) = parameter(name, "float", "scalar", value).words
        finite = math.isfinite(number := float(np.int32(bits).view(np.float32)))
        return f"({number!r})" if finite else f"intBitsToFloat({bits})"
    integer = int(bool(value)) if annotation is bool else as_int(value, name)
    return str(integer) if integer >= 0 else f"({integer})"
