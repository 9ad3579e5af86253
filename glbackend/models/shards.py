"""The weights' binary format: a manifest of groups, each stored back to back in shard files."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from ..dtypes import ANY, FLOAT32, INT32, STRING, Array, DType, as_dtype, to_array
from ..errors import ModelError
from ..shapes import Shape, as_choice, as_float, as_shape
from .document import malformed

MAX_WEIGHT_BYTES = 4 << 30
_LENGTH_BYTES = 4  # each string is stored after its length
_QUANTIZED = ("uint8", "uint16", "float16")


class _Entry(NamedTuple):
    name: str
    shape: Shape
    dtype: DType
    stored: np.dtype[Any]
    affine: tuple[float, float] | None  # scale and minimum

    @property
    def least_bytes(self) -> int:
        return math.prod(self.shape) * self.stored.itemsize


def read_weights(manifest: Any, document: Path) -> dict[str, Array]:
    """Read the weights that `manifest` lists. Paths and sizes are checked before any is read."""
    if not isinstance(manifest, list):
        raise ModelError("weightsManifest must be a list of groups")
    groups = []
    seen: set[Path] = set()
    for group in manifest:
        if not isinstance(group["paths"], list):
            raise ModelError(f"paths must be a list, got {reprlib.repr(group['paths'])}")
        shards = {}
        for name in group["paths"]:
            if (file := _locate(name, document)) in seen:
                raise ModelError(f"the shard {name} is listed twice")
            seen.add(file)
            shards[name] = file
        entries = [_parse_entry(entry) for entry in group["weights"]]
        needed = sum(entry.least_bytes for entry in entries)
        if sum(_sizes(shards).values()) < needed:
            raise _too_short(shards, needed)
        groups.append((shards, entries))
    if (total := sum(file.stat().st_size for file in seen)) > MAX_WEIGHT_BYTES:
        raise ModelError(f"its shards have {total} bytes, past the limit of {MAX_WEIGHT_BYTES}")

    arrays: dict[str, Array] = {}
    for shards, entries in groups:
        data, offset = memoryview(b"".join(map(Path.read_bytes, shards.values()))), 0
        for entry in entries:
            size = _stored_bytes(entry, data[offset:])
            if offset + size > len(data):
                raise _too_short(shards, offset + size)
            with malformed(f"weight {entry.name}"):
                array = _decode(entry, data[offset : offset + size])
                first = arrays.setdefault(entry.name, array)
                if first is not array and not np.array_equal(first, array):
                    raise ModelError("it is listed twice, with different values")
            offset += size
    return arrays


def encode_weights(arrays: Mapping[str, Array]) -> tuple[list[dict[str, Any]], bytes]:
    """Return the manifest's entries for `arrays`, and their bytes."""
    entries, parts = [], []
    for name, array in arrays.items():
        dtype = STRING if array.dtype == object else as_dtype(array.dtype)
        entries.append({"name": name, "shape": list(array.shape), "dtype": dtype.name})
        if dtype is STRING:
            parts += [len(text).to_bytes(_LENGTH_BYTES, "little") + text for text in array.flat]
        else:
            parts.append(array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes())
    return entries, b"".join(parts)


def _locate(name: Any, document: Path) -> Path:
    if not isinstance(name, str):
        raise ModelError(f"a shard's path must be text, got {reprlib.repr(name)}")
    written = PureWindowsPath(name)  # knows both separators, and drives
    file = document.parent.joinpath(*written.parts).resolve()
    # Download caches keep each file as a link into one store, the JSON file included.
    folders = (document.parent.resolve(), document.resolve().parent)
    if written.anchor or ".." in written.parts or not any(map(file.is_relative_to, folders)):
        raise ModelError(f"the shard path {name} leaves the model's folder")
    if not file.is_file():
        raise ModelError(f"the shard {name} is missing")
    return file


def _sizes(shards: Mapping[str, Path]) -> dict[str, int]:
    return {name: file.stat().st_size for name, file in shards.items()}


def _too_short(shards: Mapping[str, Path], needed: int) -> ModelError:
    sizes = _sizes(shards)
    if not sizes:
        return ModelError(f"weights of {needed} bytes are declared, with no shard to hold them")
    # Shards are written in one size, but for the last.
    *others, last = sizes
    full = max(sizes.values())
    suspects = [name for name in others if sizes[name] < full]
    if sum(full - sizes[name] for name in suspects) < needed - sum(sizes.values()):
        suspects.append(last)
    names = ", ".join(f"{name} ({sizes[name]} bytes)" for name in suspects)
    return ModelError(
        f"the shard {names} is too short: the weights declare {needed} bytes, "
        f"and their shards hold {sum(sizes.values())}"
    )


def _parse_entry(entry: Any) -> _Entry:
    if not isinstance(name := entry["name"], str):
        raise ModelError(f"a weight's name must be text, got {reprlib.repr(name)}")
    with malformed(f"weight {name}"):
        shape = as_shape(entry["shape"])
        dtype = as_dtype(as_choice(entry.get("dtype", "float32"), "dtype", ANY))
        stored, affine = f"u{_LENGTH_BYTES}" if dtype is STRING else dtype.name, None
        if quantization := entry.get("quantization"):
            stored = as_choice(quantization["dtype"], "the quantization's dtype", _QUANTIZED)
            if dtype is not FLOAT32 and (dtype is not INT32 or stored == "float16"):
                raise ModelError(f"{dtype} cannot be stored as {stored}")
            if stored != "float16":
                affine = (
                    as_float(quantization["scale"], "scale"),
                    as_float(quantization["min"], "min"),
                )
        return _Entry(name, shape, dtype, np.dtype(stored).newbyteorder("<"), affine)


def _split_strings(data: memoryview, count: int) -> tuple[list[bytes], int]:
    strings, end = [], 0
    for _ in range(count):
        start = end + _LENGTH_BYTES
        end = start + int.from_bytes(data[end:start], "little")
        strings.append(bytes(data[start:end]))
    return strings, end


def _stored_bytes(entry: _Entry, rest: memoryview) -> int:
    if entry.dtype is STRING:
        return _split_strings(rest, math.prod(entry.shape))[1]
    return entry.least_bytes


def _decode(entry: _Entry, data: memoryview) -> Array:
    if entry.dtype is STRING:
        strings, _ = _split_strings(data, math.prod(entry.shape))
        return np.array(strings, object).reshape(entry.shape)
    values: Array = np.frombuffer(data, np.uint8 if entry.stored.kind == "b" else entry.stored)
    if entry.affine:
        scale, minimum = entry.affine
        with np.errstate(all="ignore"):
            values = values * scale + minimum
        if entry.dtype is INT32:
            values = np.floor(values + 0.5)
    return np.require(to_array(values, entry.dtype)[0], requirements="A").reshape(entry.shape)
