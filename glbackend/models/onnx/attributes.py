"""Decodes nodes' attributes, and the tensors that are not weights."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import AttributeProto, SparseTensorProto

from ...common.dtypes import Array
from ...common.errors import ModelError
from .elements import FLOAT, INT64, STRING, Element, decode_tensor, element_of

MAX_SPARSE_ELEMENTS = 1 << 28

_DECODERS: dict[int, Callable[[AttributeProto], Any]] = {
    AttributeProto.FLOAT: lambda attr: attr.f,
    AttributeProto.INT: lambda attr: attr.i,
    AttributeProto.STRING: lambda attr: attr.s.decode(),
    AttributeProto.TENSOR: lambda attr: decode_tensor(attr.t),
    AttributeProto.FLOATS: lambda attr: tuple(attr.floats),
    AttributeProto.INTS: lambda attr: tuple(attr.ints),
    AttributeProto.STRINGS: lambda attr: tuple(text.decode() for text in attr.strings),
    AttributeProto.TYPE_PROTO: lambda attr: attr.tp,
}
_CONSTANT_TYPES = {
    **dict.fromkeys([AttributeProto.FLOAT, AttributeProto.FLOATS], FLOAT),
    **dict.fromkeys([AttributeProto.INT, AttributeProto.INTS], INT64),
}


def decode_attr(attr: AttributeProto) -> Any:
    if attr.type not in _DECODERS:
        raise ModelError(f"the attribute {attr.name} is of a kind that no op takes")
    return _DECODERS[attr.type](attr)


def decode_constant(attr: AttributeProto) -> tuple[Array, Element]:
    """The value of a Constant node, in any form but a dense tensor."""
    if attr.type == AttributeProto.SPARSE_TENSOR:
        return decode_sparse(attr.sparse_tensor)
    if attr.type in (AttributeProto.STRING, AttributeProto.STRINGS):
        texts = attr.s if attr.type == AttributeProto.STRING else list(attr.strings)
        return np.array(texts, STRING), STRING
    if attr.type not in _CONSTANT_TYPES:
        raise ModelError(f"the attribute {attr.name} holds no constant")
    return np.array(decode_attr(attr), _CONSTANT_TYPES[attr.type]), _CONSTANT_TYPES[attr.type]


def decode_sparse(proto: SparseTensorProto) -> tuple[Array, Element]:
    if (size := math.prod(proto.dims)) > MAX_SPARSE_ELEMENTS:
        raise ModelError(f"a sparse tensor has {size} elements, more than {MAX_SPARSE_ELEMENTS}")
    values, indices = decode_tensor(proto.values), decode_tensor(proto.indices)
    dense = np.zeros(tuple(proto.dims), values.dtype)
    if indices.ndim == 1:
        dense.flat[indices] = values
    else:
        dense[tuple(indices.T)] = values
    return dense, element_of(proto.values.data_type)
