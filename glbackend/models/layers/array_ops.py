"""The ops of `operations.py` that rearrange tensors, or that may work on shapes."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from ... import ops
from ...dtypes import INT32
from ...engine import Tensor, tensor
from ...errors import ArgumentError
from ...shapes import around_axis, as_axis, as_choice, as_int, as_ints
from .calls import leaves
from .config import dtype_named
from .layer import Call, Mask


def are_sizes(*values: Any) -> bool:
    """Whether these are all integers on the host: shapes, or constants that go with them."""
    items = leaves(values, (Tensor, np.ndarray, np.generic, float, str))
    return all(isinstance(item, np.ndarray) for item in items)


def on_host(function: Callable[..., Any], *arguments: Any) -> Any:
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


def mask_after_cast(call: Call) -> Mask:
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


def add_bias(x: Tensor, bias: Any, data_format: str) -> Tensor:
    if as_choice(data_format, "data_format", ("NHWC", "NCHW")) == "NCHW":
        bias = ops.reshape(bias, (-1, *[1] * (x.ndim - 2)))
    return ops.add(x, bias)


def swap_axes(x: Any, axis1: Any, axis2: Any) -> Tensor:
    order = list(range(tensor(x).ndim))
    a, b = as_axis(axis1, len(order)), as_axis(axis2, len(order))
    order[a], order[b] = b, a
    return ops.transpose(x, order)


def join(op: Callable[..., Tensor], on_shapes: Callable[..., Any], values: Any, axis: Any) -> Any:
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
    edges = [0, *as_ints(indices_or_sections, "indices"), x.shape[as_axis(axis, x.ndim)]]
    return ops.split(x, [end - start for start, end in itertools.pairwise(edges)], axis)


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
    taken: Tensor = x[(*[slice(None)] * as_axis(axis or 0, x.ndim), tensor(indices, INT32))]
    return taken


def gather(x: Any, indices: Any, axis: Any = None, batch_dims: Any = 0) -> Tensor:
    return ops.gather(x, tensor(indices, INT32), batch_dims if axis is None else axis, batch_dims)


def one_hot(
    x: Any, num_classes: Any, axis: Any = -1, dtype: Any = None, sparse: bool = False
) -> Tensor:
    """`sparse` changes only how Keras stores the result."""
    hot = ops.one_hot(tensor(x, INT32), num_classes)
    order = list(range(hot.ndim - 1))
    order.insert(as_axis(axis, hot.ndim), hot.ndim - 1)
    return tensor(ops.transpose(hot, order), dtype_named(dtype or "float32"))
