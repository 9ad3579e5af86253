"""Decodes attr values from protobuf's JSON form."""

from __future__ import annotations

import base64
from collections.abc import Callable
from typing import Any

import numpy as np

from ...common.dtypes import BOOL, COMPLEX64, FLOAT32, INT32, STRING, DType
from ...common.errors import ModelError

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
_INTEGERS = {
    key: np.dtype(name.lower())
    for dtype, members in _TYPES
    for name, number in members.items()
    for key in (f"DT_{name}", number)
    if dtype is INT32
}


class FunctionName(str):
    """The name of a function in the graph's library."""


def decode_dtype(name: Any) -> DType | None:
    if name not in _DTYPES:
        raise ModelError(f"the type {name!r} is not supported")
    return _DTYPES[name]


def integer_type(attr: Any) -> np.dtype[Any] | None:
    """The integer type that an attr names, at its own width."""
    return _INTEGERS.get((attr or {}).get("type", ""))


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


# The kind of each attr that an op reads. TensorFlow gives one name the same kind in every op.
_NAMES_BY_KIND = {
    ("s",): """data_format equation fill_mode frame_name interpolation left_pad message method mode
        padding pattern rewrite right_pad separator shared_name""",
    ("b",): """adj_x adj_y align_corners binary_output dynamic_size exclusive half_pixel_centers
        include_batch_in_index is_training keep_dims narrow_range pad_to_max_output_size
        preserve_short_sequences replace_global resize_if_index_out_of_bounds reverse skip_empty
        transpose_a transpose_b""",
    ("i",): """OUTPUT_RAGGED_RANK batch_dims begin_mask block_size depth_radius dilation end_mask
        ellipsis_mask new_axis_mask num_bits num_buckets num_split pad_width seed seed2
        shrink_axis_mask stride summarize""",
    ("f", "i"): """alpha beta bias constant_value epsilon extrapolation_value leakyrelu_alpha
        maxval means minval stddev""",
    ("list",): """dilations explicit_paddings fused_ops ksize ngram_widths rates
        row_partition_types squeeze_dims strides""",
    ("i", "list"): "axis",
    ("type",): "DstT T dtype element_dtype",
    ("shape",): "element_shape element_shape_except0 shape",
    ("func",): "body cond else_branch then_branch",
}
_KINDS = {name: kinds for kinds, names in _NAMES_BY_KIND.items() for name in names.split()}

# Attrs that no op reads because they are hints, or repeat what the inputs already say.
_HINTS = """
    N PARAMS_RAGGED_RANK Truncate bad_indices_policy clear_after_read container dynamic_size
    element_shape exponential_avg_factor first_n frame_name grad_a grad_b grad_x grad_y
    identical_element_shapes incompatible_shape_error is_constant ksize num num_args
    num_elements num_host_args num_row_partition_tensors num_split output_shapes
    parallel_iterations shape sorted sparse_gradient tensor_array_name use_cudnn_on_gpu
    use_node_name_sharing validate_indices value
"""
_HARMLESS = frozenset(_HINTS.split())
# Attrs that change nothing while they have TensorFlow's default.
_DEFAULTS = {"filter_format": "HWIO", "data_format": "NHWC"}


def decode_attrs(attrs: dict[str, Any], names: Any) -> dict[str, Any]:
    """Decode those of `names` that have a value."""
    decoded = {}
    for name in names:
        for kind, decode in _DECODERS.items():
            if attrs.get(name) and attrs[name].get(kind) is not None:
                if kind not in _KINDS.get(name, (kind,)):
                    raise ModelError(f"the attr {name} must be of kind {_KINDS[name][0]!r}")
                decoded[name] = decode(attrs[name][kind])
    return decoded


def could_matter(name: str, attr: Any) -> bool:
    """Whether an attr that its op does not read could change the answer."""
    if name.startswith("_") or name in _HARMLESS or not attr:
        return False
    if "type" in attr or "type" in (attr.get("list") or {}):  # values carry their own types
        return False
    value = decode_attrs({name: attr}, [name]).get(name, ())
    return bool(value != _DEFAULTS.get(name, ()))
