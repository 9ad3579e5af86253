"""Reads and writes ONNX files.

A model is kept as a skeleton and its weights. The skeleton is the file's own message with each
weight's data replaced by that weight's name, so all else in the file survives a save unchanged.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, numpy_helper

from ...common.dtypes import Array
from ...common.errors import ModelError
from ...common.files import replace_with_parts
from ...common.packing import StoredArray
from ..document import ONNX_NAME, Document, malformed
from ..runtime import HOST_SIZE, needs_64_bits
from ..shards import MissingShardError
from ..sources import FileSource, Folder
from ..wrong_files import START_BYTES, check_downloaded
from .elements import STRING, bounds_of, decode_weight, element_of, is_float, is_integer

MAX_FILE_BYTES = (2 << 30) - 1  # protobuf's own
MAX_EXTERNAL_BYTES = 16 << 30

_LARGEST_EMBEDDED = 1 << 30  # more bytes of weights than this are saved beside the file
_ALWAYS_EMBEDDED = 8 * HOST_SIZE  # bytes of an int64 shape: shape inference reads no external data
_DATA_NAME = r"weights-[0-9a-f]{16}\.data"
_WEIGHT_KEY = "glbackend.weight"
_DATA_FIELDS = ("raw_data", "float_data", "int32_data", "int64_data", "double_data", "uint64_data")


def read_model(source: FileSource, name: str) -> tuple[Document, dict[str, StoredArray]]:
    """The document, which holds the skeleton, and the weights of a file and its external data."""
    if (size := source.size(name)) > MAX_FILE_BYTES:
        raise ModelError(f"it has {size} bytes, past the limit of {MAX_FILE_BYTES}")
    return split_model(_parse(source.read(name)), _ExternalData(source, name))


def read_bytes(data: bytes, folder: Path | None) -> tuple[Document, dict[str, StoredArray]]:
    """`read_model` for a file's content. Its external data, if it has any, lies in `folder`."""
    return split_model(_parse(data), _ExternalData(Folder(folder), ONNX_NAME) if folder else None)


def split_model(
    model: ModelProto, external: _ExternalData | None = None
) -> tuple[Document, dict[str, StoredArray]]:
    """Take the weights out of `model`, and return what an `OnnxModel` is made from."""
    weights: dict[str, StoredArray] = {}
    for name, proto, is_initializer in _tensors(model):
        data = None
        if proto.data_location == TensorProto.EXTERNAL:
            if external is None:
                raise ModelError(
                    f"the data of {proto.name!r} is in another file; give the model by its path"
                )
            data = external.read(proto)
        proto.ClearField("data_location")
        proto.ClearField("external_data")
        element, size = element_of(proto.data_type), math.prod(proto.dims)
        # Some exporters write weights as Constant nodes, but most such nodes are shapes or scalars.
        is_weight = is_initializer or size > (1 if is_float(element) else HOST_SIZE)
        if not isinstance(name, str | None):  # protobuf gives bytes for a name that is not UTF-8
            raise ModelError(f"the name {name!r} is not text")
        is_weight = is_weight and element != STRING
        if name and is_weight and not needs_64_bits(array := decode_weight(proto, data)):
            key = name if name not in weights else f"{name}#{len(weights)}"  # from a sibling branch
            if weights.setdefault(key, array) is not array:
                raise ModelError(f"two weights are named {name!r}")
            for field in _DATA_FIELDS:
                proto.ClearField(field)
            proto.external_data.add(key=_WEIGHT_KEY, value=key)
        elif data is not None:
            proto.raw_data = bytes(data)
    return {"skeleton": model.SerializeToString()}, weights


def _parse(data: bytes) -> ModelProto:
    check_downloaded(data[:START_BYTES])
    if data[4:8] == b"ORTM":
        raise ModelError(
            "it is in ONNX Runtime's .ort format; give the .onnx file it was made from"
        )
    try:
        model: ModelProto = ModelProto.FromString(data)
    except DecodeError:
        raise ModelError("it is not an ONNX model, or is cut short or nested too deep") from None
    if not model.HasField("graph"):
        raise ModelError("it is not an ONNX model: it has no graph")
    return model


def weight_name(proto: TensorProto) -> str | None:
    """The weight that a skeleton's tensor stands for, if it stands for one."""
    return next((entry.value for entry in proto.external_data if entry.key == _WEIGHT_KEY), None)


def with_small_weights(skeleton: bytes, weights: Mapping[str, StoredArray]) -> ModelProto:
    """The model's message, with data only in the tensors that are small enough to be shapes."""
    model: ModelProto = ModelProto.FromString(skeleton)
    for _, proto, _ in _tensors(model):
        if (name := weight_name(proto)) and weights[name].size <= HOST_SIZE:
            proto.raw_data = _encode(name, np.asarray(weights[name]), proto.data_type)
    return model


def write_model(folder: Path, skeleton: bytes, weights: Mapping[str, StoredArray]) -> Path:
    model = ModelProto.FromString(skeleton)
    named = [(proto, name) for _, proto, _ in _tensors(model) if (name := weight_name(proto))]
    contents = [_encode(name, np.asarray(weights[name]), proto.data_type) for proto, name in named]
    parts = {}
    if sum(map(len, contents)) > _LARGEST_EMBEDDED:
        data = b"".join(content for content in contents if len(content) > _ALWAYS_EMBEDDED)
        parts[f"weights-{hashlib.sha256(data).hexdigest()[:16]}.data"] = data
    offset = 0
    for (proto, _), content in zip(named, contents, strict=True):
        proto.ClearField("external_data")
        if not parts or len(content) <= _ALWAYS_EMBEDDED:
            proto.raw_data = content
            continue
        proto.data_location = TensorProto.EXTERNAL
        entries = {"location": next(iter(parts)), "offset": offset, "length": len(content)}
        for key, value in entries.items():
            proto.external_data.add(key=key, value=str(value))
        offset += len(content)
    target = folder / ONNX_NAME
    try:
        replace_with_parts(target, model.SerializeToString(), parts=parts, part_name=_DATA_NAME)
    except OSError as error:
        raise ModelError(f"cannot save the model in {folder}: {error}") from error
    return target


def _encode(name: str, array: Array, code: int) -> bytes:
    """A weight's bytes, in the type that the file gives it."""
    element = element_of(code)
    if is_integer(element) and array.size:
        low, high = bounds_of(element)
        if int(array.min()) < low or int(array.max()) > high:
            raise ModelError(f"the weight {name!r} has values that do not fit in {element}")
    with np.errstate(over="ignore"):
        converted = array.astype(element, copy=False)
    if is_float(element) and np.isfinite(converted).sum() < np.isfinite(array).sum():
        raise ModelError(f"the weight {name!r} has values that do not fit in {element}")
    return bytes(numpy_helper.from_array(converted).raw_data)


def _tensors(model: ModelProto) -> Iterator[tuple[str | None, TensorProto, bool]]:
    """Every tensor, with its name if it could be a weight, and whether it is an initializer."""
    yield from _in_graph(model.graph)
    for function in model.functions:
        defaults = NodeProto(attribute=function.attribute_proto)
        if any(proto.external_data for _, proto, _ in _in_node(defaults)):
            raise ModelError(f"a default of the function {function.name!r} has external data")
        for node in function.node:
            yield from ((None, proto, False) for _, proto, _ in _in_node(node))


def _in_graph(graph: GraphProto) -> Iterator[tuple[str | None, TensorProto, bool]]:
    yield from ((proto.name or None, proto, True) for proto in graph.initializer)
    for sparse in graph.sparse_initializer:
        yield from ((None, proto, False) for proto in (sparse.values, sparse.indices))
    for node in graph.node:
        yield from _in_node(node)


def _in_node(node: NodeProto) -> Iterator[tuple[str | None, TensorProto, bool]]:
    name = node.output[0] if node.op_type == "Constant" and node.output else None
    for attr in node.attribute:
        if attr.HasField("t"):
            yield name or None, attr.t, False
        if attr.HasField("sparse_tensor"):
            parts = attr.sparse_tensor.values, attr.sparse_tensor.indices
            yield from ((None, proto, False) for proto in parts)
        if attr.HasField("g"):
            yield from _in_graph(attr.g)


class _ExternalData:
    """Reads tensors' bytes from files in the model's folder, and from nowhere else."""

    def __init__(self, source: FileSource, beside: str) -> None:
        self._source, self._beside = source, beside
        self._files: dict[str, bytes] = {}
        self._bytes_read = self._bytes_used = 0

    def read(self, proto: TensorProto) -> memoryview:
        entries = {entry.key: entry.value for entry in proto.external_data}
        location = entries.get("location", "")
        with malformed(f"the external data of {proto.name!r}"):
            offset = int(entries.get("offset") or 0)
            length = int(entries.get("length") or 0) or _byte_count(proto)
        data = self._file(location)
        if offset < 0 or length < 0 or offset + length > len(data):
            raise ModelError(
                f"the external data {location} ({len(data)} bytes) is too short for {proto.name!r}"
            )
        self._bytes_used += length  # many tensors may name the same bytes
        _check_external_size(self._bytes_used)
        return memoryview(data)[offset : offset + length]

    def _file(self, location: str) -> bytes:
        if location not in self._files:
            if (name := self._source.find(location, self._beside)) is None:
                raise MissingShardError(f"the external data {location} is missing")
            self._bytes_read += self._source.size(name)
            _check_external_size(self._bytes_read)
            self._files[location] = data = self._source.read(name)
            check_downloaded(data[:START_BYTES], f"the external data {location}")
        return self._files[location]


def _check_external_size(size: int) -> None:
    if size > MAX_EXTERNAL_BYTES:
        raise ModelError(f"its external data is past the limit of {MAX_EXTERNAL_BYTES} bytes")


def _byte_count(proto: TensorProto) -> int:
    """Eight elements fill whole bytes, also of the types that are packed several to a byte."""
    eight = numpy_helper.from_array(np.zeros(8, element_of(proto.data_type)))
    return -(-math.prod(proto.dims) * len(eight.raw_data) // 8)
