"""Decodes attr values from protobuf's JSON form."""

from __future__ import annotations

import base64
from collections.abc import Callable
from typing import Any

from ...dtypes import BOOL, COMPLEX64, FLOAT32, INT32, STRING, DType
from ...errors import ModelError

PartialShape = tuple[int | None, ...] | None

# TensorFlow's types, by name and by number, and what each narrows to. Handles have no dtype.
_TYPES: list[tuple[DType | None, dict[str, int]]] = [
    (FLOAT32, {"FLOAT": 1, "DOUBLE": 2, "BFLOAT16": 14, "HALF": 19}),
    (INT32, {"INT32": 3, "UINT8": 4, "INT16": 5, "INT8": 6, "INT64": 9}),
    (INT32, {"UINT16": 17, "UINT32": 22, "UINT64": 23}),
    (STRING, {"STRING": 7}),
    (COMPLEX64, {"COMPLEX64": 8, "COMPLEX128": 18}),
    (BOOL, {"BOOL": 10}),
    (None, {"RESOURCE": 20, "VARIANT": 21}),
]
_DTYPES = {
    key: dtype
    for dtype, members in _TYPES
    for name, number in members.items()
    for key in (f"DT_{name}", number)
}


class FunctionName(str):
    """The name of a function in the graph's library."""


def decode_dtype(name: Any) -> DType | None:
    if name not in _DTYPES:
        raise ModelError(f"the type {name!r} is not supported")
    return _DTYPES[name]


def decode_shape(shape: Any) -> PartialShape:
    if shape is None or shape.get("unknownRank"):
        return None
    sizes = [(dim or {}).get("size") for dim in shape.get("dim") or []]
    return tuple(None if size is None or int(size) < 0 else int(size) for size in sizes)


def _decode_text(text: Any) -> str:
    data = bytes(text) if isinstance(text, list) else base64.b64decode(text, validate=True)
    return data.decode()


def _decode_list(value: Any) -> tuple[Any, ...]:
    kinds = [kind for kind in _DECODERS if kind != "list" and value.get(kind)]
    return tuple(_DECODERS[kind](item) for kind in kinds for item in value[kind])


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "s": _decode_text,
    "i": int,  # 64-bit integers are written as text
    "f": float,  # and so are NaN and the infinities
    "b": bool,
    "type": decode_dtype,
    "shape": decode_shape,
    "func": lambda function: FunctionName(function["name"]),
    "list": _decode_list,
}


def decode_attrs(attrs: dict[str, Any], names: Any) -> dict[str, Any]:
    """Decode those of `names` that have a value."""
    return {
        name: decode(attrs[name][kind])
        for name in names
        if attrs.get(name)
        for kind, decode in _DECODERS.items()
        if attrs[name].get(kind) is not None
    }
