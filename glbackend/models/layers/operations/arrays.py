"""Ops that rearrange, convert or make tensors.

Shapes, and arithmetic on them alone, are arrays on the host, since later ops need their values.
"""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from .... import ops
from ....common.dtypes import INT32
from ....common.errors import ArgumentError
from ....common.shapes import around_axis, as_axis, as_choice, as_int, as_ints
from ....engine import Tensor, tensor
from ...runtime.ranges import verify_indices
from ..calls import leaves
from ..config import dtype_named
from ..layer import LayerCall, Mask
from .registry import Op, define


def are_sizes(*values: Any) -> bool:
    """Whether these are all integers on the host: shapes, or constants that go with them."""
    items = leaves(values, (Tensor, np.ndarray, np.generic, float, str))
    return all(isinstance(item, np.ndarray) for item in items)


def on_host(function: Op, *arguments: Any) -> Any:
    try:
        return np.asarray(function(*arguments), np.int32)
    except (IndexError, TypeError, ValueError, OverflowError) as error:
        raise ArgumentError(f"it cannot work out a shape from {arguments}: {error}") from None


def get_item(x: Any, slice_spec: Any) -> Any:
    items = slice_spec if isinstance(slice_spec, list) else [slice_spec]
    key = tuple(map(_subscript, items))
    return on_host(x.__getitem__, key) if isinstance(x, np.ndarray) else tensor(x)[key]


def _subscript(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    if item.get("class_name") == "__ellipsis__":
        return ...
    bounds = item.get("config", item)
    if not isinstance(bounds, dict) or bounds.keys() != {"start", "stop", "step"}:
        raise ArgumentError(f"{item} is not a subscript")
    return slice(bounds["start"], bounds["stop"], bounds["step"])


def cast(x: Any, dtype: Any) -> Any:
    wanted = dtype_named(dtype)
    if wanted is INT32 and dtype not in ("int32", "int64"):
        raise ArgumentError(f"a cast to {dtype} is not supported")
    return x if wanted is INT32 and isinstance(x, np.ndarray) else ops.cast(x, wanted)


def mask_after_cast(call: LayerCall) -> Mask:
    """A cast that changes nothing returns its input in Keras, with its mask."""
    x = call.args[0]
    dtype = call.kwargs.get("dtype")
    return call.masks[0] if isinstance(x, Tensor) and str(x.dtype) == dtype else None


def filled_like(x: Any, value: int, dtype: Any) -> Tensor:
    x = tensor(x)
    return ops.fill(x.shape, value, x.dtype if dtype is None else dtype_named(dtype))


def number_range(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = "int32") -> Tensor:
    bounds = [0, start] if limit is None else [start, limit]
    first, end, step = (as_int(it, "a bound of a range") for it in (*bounds, delta))
    return ops.range(first, end, step, dtype_named(dtype or "int32"))


def filled(shape: Any, value: Any, dtype: Any = None) -> Tensor:
    return ops.fill(shape, value, dtype and dtype_named(dtype))


def move_axis(x: Any, source: Any, destination: Any) -> Tensor:
    rank = tensor(x).ndim
    order = list(range(rank))
    order.insert(as_axis(destination, rank), order.pop(as_axis(source, rank)))
    return ops.transpose(x, order)


def swap_axes(x: Any, axis1: Any, axis2: Any) -> Tensor:
    order = list(range(tensor(x).ndim))
    a, b = as_axis(axis1, len(order)), as_axis(axis2, len(order))
    order[a], order[b] = b, a
    return ops.transpose(x, order)


def join(op: Op, on_shapes: Op, values: Any, axis: Any) -> Any:
    values = values if isinstance(values, list) else [values]
    return on_host(on_shapes, values, axis) if are_sizes(values) else op(values, axis)


def unstack(x: Any, num: Any = None, axis: Any = 0) -> list[Any]:
    """`num` only repeats the size of the axis."""
    if isinstance(x, np.ndarray) and x.ndim == 1:
        return [np.asarray(size) for size in x]
    return ops.unstack(x, axis)


def split_at(x: Any, indices_or_sections: Any, axis: Any = 0) -> list[Tensor]:
    x = tensor(x)
    if not isinstance(indices_or_sections, list):
        return ops.split(x, indices_or_sections, axis)
    before = [slice(None)] * as_axis(axis, x.ndim)
    edges = [None, *as_ints(indices_or_sections, "indices"), None]
    return [x[(*before, slice(start, end))] for start, end in itertools.pairwise(edges)]


def tile(x: Any, repeats: Any) -> Tensor:
    """As in NumPy, the shorter of the shape and the repeats gains ones in front."""
    x, repeats = tensor(x), as_ints(repeats, "repeats")
    missing = len(repeats) - x.ndim
    return ops.tile(x.reshape((1,) * missing + x.shape), (1,) * -missing + repeats)


def repeat(x: Any, repeats: Any, axis: Any = None) -> Tensor:
    """Follow each element by its copies along an axis."""
    x = tensor(x).reshape(-1) if axis is None else tensor(x)
    axis, count = as_axis(axis or 0, x.ndim), as_int(repeats, "repeats", 0)
    before, extent, after = around_axis(x.shape, axis)
    copies = ops.tile(x.reshape(before * extent, 1, after), (1, count, 1))
    return copies.reshape((*x.shape[:axis], extent * count, *x.shape[axis + 1 :]))


def pad(x: Any, paddings: Any, mode: Any = "constant", constant_values: Any = 0) -> Tensor:
    mode = as_choice(str(mode).lower(), "mode", ("constant", "reflect", "symmetric"))
    if isinstance(paddings, list) and len(paddings) == 1:
        paddings = paddings * tensor(x).ndim
    if mode == "constant":
        return ops.pad(x, paddings, 0 if constant_values is None else constant_values)
    return ops.mirror_pad(x, paddings, mode)


def take(x: Any, indices: Any, axis: Any = None) -> Tensor:
    x = tensor(x).reshape(-1) if axis is None else tensor(x)
    axis, indices = as_axis(axis or 0, x.ndim), tensor(indices, INT32)
    verify_indices(indices, x.shape[axis], "a Take layer", wraps=True)
    taken: Tensor = x[(*[slice(None)] * axis, indices)]
    return taken


def gather(x: Any, indices: Any, axis: Any = None, batch_dims: Any = 0) -> Tensor:
    x, indices = tensor(x), tensor(indices, INT32)
    axis = as_axis(batch_dims if axis is None else axis, x.ndim)
    verify_indices(indices, x.shape[axis], "a tf.gather layer")
    return ops.gather(x, indices, axis, batch_dims)


def one_hot(
    x: Any, num_classes: Any, axis: Any = -1, dtype: Any = None, sparse: bool = False
) -> Tensor:
    """`sparse` changes only how Keras stores the result."""
    hot = move_axis(ops.one_hot(tensor(x, INT32), num_classes), -1, axis)
    return tensor(hot, dtype_named(dtype or "float32"))


def keras_pad(
    x: Any, constant_values: Any = 0, *, pad_width: Any, mode: Any = "constant"
) -> Tensor:
    return pad(x, pad_width, mode, constant_values)


def resize(x: Any, size: Any, method: Any = "bilinear") -> Tensor:
    nearest = as_choice(method, "method", ("bilinear", "nearest")) == "nearest"
    op = ops.resize_nearest_neighbor if nearest else ops.resize_bilinear
    return op(x, size, half_pixel_centers=True)


def keras_resize(
    x: Any, *, size: Any, interpolation: Any, data_format: Any, fill_mode: Any, fill_value: Any
) -> Tensor:
    """The fill is for padding to the aspect ratio, which is refused."""
    as_choice(data_format or "channels_last", "data_format", ("channels_last",))
    return resize(x, size, interpolation)


define(get_item, keras="GetItem", tf="getitem")
define(lambda x, start, shape: ops.slice(x, start, shape), keras="Slice")
define(ops.slice, tf="slice")
define(take, keras="Take")
define(gather, tf="gather")

define(cast, keras="Cast", tf="cast", mask=mask_after_cast)
define(lambda x, dtype=None: cast(x, dtype) if dtype else x, keras="ConvertToTensor")

define(lambda x, newshape: ops.reshape(x, newshape), keras="Reshape")
define(ops.reshape, tf="reshape")
define(lambda x, axes=None: ops.transpose(x, axes), keras="Transpose")
define(ops.transpose, tf="transpose")
define(swap_axes, keras="Swapaxes")
define(move_axis, keras="Moveaxis")
define(ops.expand_dims, keras="ExpandDims", tf="expand_dims")
define(ops.squeeze, keras="Squeeze", tf="squeeze")
define(ops.reverse, keras="Flip", tf="reverse")
define(ops.depth_to_space, tf="depth_to_space")

define(
    lambda x, axis=0: join(ops.concat, np.concatenate, x, axis), keras="Concatenate", tf="concat"
)
define(lambda x, axis=0: join(ops.stack, np.stack, x, axis), keras="Stack", tf="stack")
define(unstack, keras="Unstack", tf="unstack")
define(split_at, keras="Split")
define(ops.split, tf="split")

define(ops.broadcast_to, keras="BroadcastTo", tf="broadcast_to")
define(tile, keras="Tile")
define(lambda x, multiples: tile(x, multiples), tf="tile")
define(repeat, keras="Repeat", tf="repeat")
define(keras_pad, keras="Pad")
define(pad, tf="pad")
define(keras_resize, keras="Resize")
define(resize, tf="image.resize")

define(one_hot, keras="OneHot")
define(lambda x, depth, axis=None: one_hot(x, depth, -1 if axis is None else axis), tf="one_hot")
define(lambda x, dtype=None: filled_like(x, 1, dtype), keras="OnesLike", tf="ones_like")
define(lambda x, dtype=None: filled_like(x, 0, dtype), keras="ZerosLike")
define(lambda x, dtype=None, optimize=True: filled_like(x, 0, dtype), tf="zeros_like")
define(lambda shape, dtype="float32": filled(shape, 0, dtype), tf="zeros")
define(lambda shape, dtype="float32": filled(shape, 1, dtype), tf="ones")
define(filled, tf="fill")
define(number_range, tf="range")
define(lambda x, out_type=None: np.array(tensor(x).shape, np.int32), tf="shape")
