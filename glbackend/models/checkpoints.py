"""Trees of tensors in safetensors files.

A tensor is named by its path, as in `layers.0.kernel`, so that other libraries can read it. How
the tree nests is noted in the file's metadata, as JSON.
"""

from __future__ import annotations

import json
import math
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..common.dtypes import BOOL, COMPLEX64, FLOAT32, INT32, STRING, Array, as_dtype, to_array
from ..common.errors import ArgumentError, DTypeError, ModelError
from ..common.files import as_path, replacing
from ..common.shapes import check_rank_limit
from ..common.trees import Static, Structure, flatten, tree_map, unflatten
from ..engine import Tensor, tensor
from ..ops.packed import PackedMatrix
from .wrong_files import START_BYTES, check_downloaded, other_weights

_LAYOUT = "glbackend.tree"
_CONTAINERS: dict[str, Callable[[Any], Any]] = {
    "list": list,
    "tuple": tuple,
    "dict": dict,
    "packed": lambda fields: PackedMatrix(*fields),
}
_DTYPE_NAMES = {COMPLEX64: "C64", FLOAT32: "F32", INT32: "I32", BOOL: "BOOL"}


def save_weights(weights: Any, path: str | os.PathLike[str]) -> None:
    """Write any tree of tensors or arrays to a safetensors file, whole or not at all."""
    if not isinstance(path, (str, os.PathLike)):
        raise DTypeError(
            f"save_weights takes the weights and then a path, not a {type(path).__name__}"
        )
    leaves, structure = flatten(weights)
    layout, names = _describe(structure)
    values = {name: _as_value(leaf, name) for name, leaf in zip(names, leaves, strict=True)}
    file = as_path(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as stream:
        _write(stream, values, {_LAYOUT: json.dumps(layout)})


def _write(stream: BinaryIO, values: dict[str, Tensor | Array], metadata: dict[str, str]) -> None:
    """Reads back one tensor at a time. The safetensors package needs them all on the host."""
    # With the widest dtypes first, each tensor starts at a multiple of its element's size.
    names = sorted(values, key=lambda name: -values[name].itemsize)
    header: dict[str, Any] = {"__metadata__": metadata}
    end = 0
    for name in names:
        value = values[name]
        start, end = end, end + value.nbytes
        dtype = _DTYPE_NAMES[as_dtype(value.dtype)]
        header[name] = {"dtype": dtype, "shape": value.shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text = text.ljust(8 * math.ceil(len(text) / 8))
    stream.write(len(text).to_bytes(8, "little") + text)
    for name in names:
        array = value.numpy() if isinstance(value := values[name], Tensor) else value
        stream.write(array.astype(array.dtype.newbyteorder("<"), copy=False).reshape(-1).data)


def load_weights(path: str | os.PathLike[str], like: Any = None, *, strict: bool = True) -> Any:
    """Read a safetensors file. Half, bfloat16 and double values become float32.

    A file from `save_weights` gives its tree, with dicts and lists in place of your own classes,
    and any other file a dict by name. With `like`, the result is built like that tree, whose shapes
    must match. `strict=False` lets the file hold more than `like` does.
    """
    import ml_dtypes  # noqa: F401 - importing it teaches NumPy bfloat16
    import safetensors

    file = as_path(path)
    start = _start_of(file)
    check_downloaded(start, str(file))
    try:
        with safetensors.safe_open(file, "numpy") as reader:
            layout = (reader.metadata() or {}).get(_LAYOUT)
            if like is not None:
                return _load_like(reader, layout, like, strict)
            names = {name: name for name in reader.offset_keys()}
            tree = names if layout is None else _parse_layout(layout)
            return tree_map(lambda name: _read(reader, name), tree)
    except safetensors.SafetensorError as error:
        if what := other_weights(start):
            raise ModelError(f"{file} is not a safetensors file, but {what}") from None
        raise ModelError(f"{file} is not a whole safetensors file: {error}") from None
    except ModelError as error:
        raise ModelError(f"{file}: {error}") from None


def _start_of(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(START_BYTES)
    except OSError as error:
        raise ModelError(f"cannot read {file}: {error.strerror}") from None


def _load_like(reader: Any, layout: str | None, like: Any, strict: bool) -> Any:
    leaves, structure = flatten(like)
    (own_layout, names), stored = _describe(structure), set(reader.keys())
    if own := _packings(json.dumps(own_layout)):
        for name, packing in _packings(layout or "null").items():
            if own.get(name, packing) != packing:
                raise ModelError(
                    f"{name} has the depth, bits, block and transposition {packing}, "
                    f"but {own[name]} in `like`"
                )
    if missing := set(names) - stored:
        raise ModelError(f"it lacks {_some_of(missing)}")
    if strict and (extra := stored - set(names)):
        raise ModelError(f"`like` has no place for {_some_of(extra)}; strict=False skips them")
    for name, leaf in zip(names, leaves, strict=True):
        shape, wanted = tuple(reader.get_slice(name).get_shape()), tuple(np.shape(leaf))
        if shape != wanted:
            raise ModelError(f"{name} has shape {shape}, but {wanted} in `like`")
    return unflatten(structure, [_read(reader, name) for name in names])


def _packings(layout: str) -> dict[str, tuple[Any, ...]]:
    """What the shapes do not tell of each packed matrix, by the name of its words."""
    found: list[PackedMatrix] = []
    _parse_layout(layout, found.append)
    return {str(m.words): (m.depth, m.bits, m.block, m.is_transposed) for m in found}


def _read(reader: Any, name: str) -> Tensor:
    stored = reader.get_slice(name).get_dtype()
    if stored.startswith(("F4", "F6_", "F8_")):  # these need scales that only the model knows
        raise ModelError(f"{name} is quantised as {stored}, which cannot be read")
    try:
        check_rank_limit(tuple(reader.get_slice(name).get_shape()))
        array = reader.get_tensor(name)
        return tensor(array.astype(np.float32) if stored == "BF16" else array)
    except ArgumentError as error:
        raise ModelError(f"{name}: {error}") from None


def _as_value(leaf: Any, name: str) -> Tensor | Array:
    try:
        value, dtype = (leaf, leaf.dtype) if isinstance(leaf, Tensor) else to_array(leaf)
    except (ArgumentError, DTypeError) as error:
        raise type(error)(f"cannot save {name}: {error}") from None
    if dtype is STRING:
        raise DTypeError(f"cannot save {name}: safetensors files hold no strings")
    return value


def _describe(structure: Structure) -> tuple[Any, list[str]]:
    """The tree as JSON with names for leaves, and those names in order."""
    names: list[str] = []

    def visit(part: Structure, path: tuple[Any, ...]) -> Any:
        if part is None:
            names.append(".".join(map(str, path)) if path else "value")
            return names[-1]
        kind, keys, children = part
        if kind is type(None):
            return None
        if children and children[-1] is not None and children[-1][0] is Static:
            # A dataclass, or a registered class, whose parts are numbered whatever it derives from.
            children, is_dict = children[:-1], False
        else:
            keys, is_dict = keys or getattr(kind, "_fields", ()), issubclass(kind, dict)
        pairs = zip(keys or range(len(children)), children, strict=True)
        items = [visit(child, (*path, key)) for key, child in pairs]
        if kind is PackedMatrix:
            matrix = unflatten(part, [name for name in items if name])
            return {"packed": list(vars(matrix).values())}
        if keys or is_dict:
            plain = [key if isinstance(key, (str, int, float)) else str(key) for key in keys]
            return {"dict": list(zip(plain, items, strict=True))}
        return {"tuple" if kind is tuple else "list": items}

    layout = visit(structure, ())
    # The format keeps "__metadata__" for itself.
    if clashes := {name for name, uses in Counter([*names, "__metadata__"]).items() if uses > 1}:
        raise ArgumentError(f"two things in the file would be named {_some_of(clashes)}")
    return layout, names


def _parse_layout(text: str, on_packed: Callable[[PackedMatrix], None] = lambda _: None) -> Any:
    def container(entry: dict[str, Any]) -> Any:
        ((kind, items),) = entry.items()
        made = _CONTAINERS[kind](items)
        if kind == "packed":
            on_packed(made)
        return made

    try:
        tree = json.loads(text, object_hook=container)
    except (ValueError, KeyError, TypeError, RecursionError):
        tree = NotImplemented
    if not all(isinstance(leaf, str) for leaf in flatten(tree)[0]):
        raise ModelError(f"its metadata {_LAYOUT} is damaged")
    return tree


def _some_of(names: set[str]) -> str:
    shown = ", ".join(sorted(names)[:3])
    return shown if len(names) <= 3 else f"{shown} and {len(names) - 3} more"
