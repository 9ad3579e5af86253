"""The weights' binary format: a manifest of groups, each stored back to back in shard files."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..common.dtypes import ANY, FLOAT32, INT32, STRING, Array, DType, as_dtype, to_array
from ..common.errors import ModelError
from ..common.packing import PackedArray, StoredArray
from ..common.shapes import Shape, as_choice, as_float, as_shape
from .document import malformed
from .sources import FileSource
from .wrong_files import START_BYTES, check_downloaded

MAX_WEIGHT_BYTES = 4 << 30
_LENGTH_BYTES = 4  # each string is stored after its length
_QUANTIZED = ("uint8", "uint16", "float16")


class _ManifestEntry(NamedTuple):
    name: str
    shape: Shape
    dtype: DType
    stored: np.dtype[Any]
    affine: tuple[float, float] | None  # scale and minimum

    @property
    def least_bytes(self) -> int:
        return math.prod(self.shape) * self.stored.itemsize


class MissingShardError(ModelError):
    """A save that is under way can cause this, so a loader may try again."""


def read_weights(manifest: Any, source: FileSource, *, beside: str) -> dict[str, StoredArray]:
    """Read the weights that `manifest` lists. Paths and sizes are checked before any is read."""
    groups = []
    seen: set[Hashable] = set()
    for paths, entries in _parse_manifest(manifest):
        sizes = {}
        for path in paths:
            if (name := source.find(path, beside)) is None:
                raise MissingShardError(f"the shard {path} is missing")
            if (identity := source.identity(name)) in seen:
                raise ModelError(f"the shard {path} is listed twice")
            seen.add(identity)
            sizes[name] = source.size(name)
        if sum(sizes.values()) < (needed := sum(entry.least_bytes for entry in entries)):
            for name in sizes:
                check_downloaded(source.read(name, START_BYTES), f"the shard {name}")
            raise _too_short(sizes, needed)
        groups.append((sizes, entries))
    if (total := sum(sum(sizes.values()) for sizes, _ in groups)) > MAX_WEIGHT_BYTES:
        raise ModelError(f"its shards have {total} bytes, past the limit of {MAX_WEIGHT_BYTES}")

    arrays: dict[str, StoredArray] = {}
    for sizes, entries in groups:
        data = memoryview(b"".join(_read_shard(source, name) for name in sizes))
        for name, array in _decode_group(data, entries, sizes):
            first = arrays.setdefault(name, array)
            if first is not array and not np.array_equal(first, array):
                raise ModelError(f"weight {name}: it is listed twice, with different values")
    return arrays


def encode_weights(arrays: Mapping[str, StoredArray]) -> tuple[list[dict[str, Any]], bytes]:
    """Return the manifest's entries for `arrays`, and their bytes."""
    entries: list[dict[str, Any]] = []
    parts: list[bytes | memoryview] = []
    for name, array in arrays.items():
        dtype = STRING if array.dtype == object else as_dtype(array.dtype)
        entries.append({"name": name, "shape": list(array.shape), "dtype": dtype.name})
        if isinstance(array, PackedArray):
            affine = dict(zip(("scale", "min"), array.affine or (), strict=False))
            entries[-1]["quantization"] = {"dtype": array.codes.dtype.name, **affine}
            array = array.codes
        if dtype is STRING:
            parts += [len(text).to_bytes(_LENGTH_BYTES, "little") + text for text in array.flat]
        else:
            parts.append(array.astype(array.dtype.newbyteorder("<"), copy=False).ravel().data)
    return entries, b"".join(parts)


def _parse_manifest(manifest: Any) -> list[tuple[list[str], list[_ManifestEntry]]]:
    """Each group's paths and entries."""
    if not isinstance(manifest, list):
        raise ModelError("weightsManifest must be a list of groups")
    groups = []
    with malformed("weightsManifest"):
        for group in manifest:
            paths = group["paths"]
            if not isinstance(paths, list) or not all(isinstance(path, str) for path in paths):
                raise ModelError(f"paths must be a list of text, got {reprlib.repr(paths)}")
            groups.append((paths, [_parse_entry(entry) for entry in group["weights"]]))
    return groups


def _read_shard(source: FileSource, name: str) -> bytes:
    data = source.read(name)
    check_downloaded(data[:START_BYTES], f"the shard {name}")
    return data


def _decode_group(
    data: memoryview, entries: list[_ManifestEntry], sizes: Mapping[str, int]
) -> Iterator[tuple[str, StoredArray]]:
    offset = 0
    for entry in entries:
        size = _stored_bytes(entry, data[offset:])
        if offset + size > len(data):
            raise _too_short(sizes, offset + size)
        with malformed(f"weight {entry.name}"):
            array = _decode(entry, data[offset : offset + size])
        yield entry.name, array
        offset += size
    # A final line break, or padding to a whole word, has moved no weight. Anything else may have.
    if data[offset:] not in (b"", b"\n", b"\r\n", bytes(-offset % 4)):
        raise ModelError(
            f"the weights declare {offset} bytes, but their shards ({', '.join(sizes)}) hold "
            f"{len(data)}; they belong to another model, or were copied as text and not as binary"
        )


def _too_short(sizes: Mapping[str, int], needed: int) -> ModelError:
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


def _parse_entry(entry: Any) -> _ManifestEntry:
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
        return _ManifestEntry(name, shape, dtype, np.dtype(stored).newbyteorder("<"), affine)


def _split_strings(data: memoryview, count: int) -> tuple[list[bytes], int]:
    strings, end = [], 0
    for _ in range(count):
        start = end + _LENGTH_BYTES
        end = start + int.from_bytes(data[end:start], "little")
        strings.append(bytes(data[start:end]))
    return strings, end


def _stored_bytes(entry: _ManifestEntry, rest: memoryview) -> int:
    if entry.dtype is STRING:
        return _split_strings(rest, math.prod(entry.shape))[1]
    return entry.least_bytes


def _stays_finite(affine: tuple[float, float] | None) -> bool:
    """Whether a shader can decode every code in float32."""
    scale, minimum = affine or (0, 0)
    return abs(scale) * 2**16 + abs(minimum) < 1e38


def _decode(entry: _ManifestEntry, data: memoryview) -> StoredArray:
    if entry.dtype is STRING:
        strings, _ = _split_strings(data, math.prod(entry.shape))
        return np.array(strings, object).reshape(entry.shape)
    values: Array = np.frombuffer(data, np.uint8 if entry.stored.kind == "b" else entry.stored)
    if entry.dtype is FLOAT32 and entry.stored.itemsize < 4 and _stays_finite(entry.affine):
        codes = np.require(values, values.dtype.name, "A").reshape(entry.shape)
        return PackedArray(codes, 8 * codes.itemsize, entry.affine)
    if entry.affine:
        scale, minimum = entry.affine
        with np.errstate(all="ignore"):
            values = values * scale + minimum
        if entry.dtype is INT32:
            values = np.floor(values + 0.5)
    return np.require(to_array(values, entry.dtype)[0], requirements="A").reshape(entry.shape)
