"""Ops that make tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..common.shapes import as_choice, as_float, as_int, as_shape, check_rank
from ..common.symbols import type_of
from ..engine import Tensor, TensorLike, as_tensor, tensor
from .base import is_traced_number, op, run
from .gathering import one_hot
from .shape import broadcast_to

__all__ = [
    "eye",
    "fill",
    "linspace",
    "meshgrid",
    "ones",
    "ones_like",
    "range",
    "scalar",
    "zeros",
    "zeros_like",
]


@op
def fill(shape: int | Sequence[int], value: Any, dtype: Any = None) -> Tensor:
    """A tensor with one value throughout. Numbers give float32 unless `dtype` says otherwise."""
    if is_traced_number(value):
        return broadcast_to(tensor(value, "float32" if dtype is None else dtype), as_shape(shape))
    return run("Fill", {}, shape=shape, value=value, dtype=dtype)


@op
def zeros(shape: int | Sequence[int], dtype: Any = "float32") -> Tensor:
    """A tensor of zeros."""
    return fill(shape, 0, dtype)


@op
def ones(shape: int | Sequence[int], dtype: Any = "float32") -> Tensor:
    """A tensor of ones."""
    return fill(shape, 1, dtype)


@op
def zeros_like(x: TensorLike) -> Tensor:
    """Zeros with the shape and dtype of `x`."""
    return run("ZerosLike", [x])


@op
def ones_like(x: TensorLike) -> Tensor:
    """Ones with the shape and dtype of `x`."""
    return run("OnesLike", [x])


@op
def scalar(value: Any, dtype: Any = None) -> Tensor:
    """A tensor of rank 0. A Python int gives float32 unless `dtype` says otherwise."""
    result = tensor(value, "float32" if dtype is None and type_of(value) is int else dtype)
    check_rank(result.shape, "value", 0)
    return result


@op
def range(
    start: float, stop: float | None = None, step: float = 1, dtype: Any = "float32"
) -> Tensor:
    """The numbers from `start` up to but without `stop`, as float32 or int32.

    `range(n)` starts at 0. A step of 1 counts down if `stop` is below `start`, as in TF.js; any
    other step that leads away from `stop` gives an empty tensor.
    """
    if stop is None:
        start, stop = 0, max(0, as_float(start, "stop"))
    return run("Range", {}, start=start, stop=stop, step=step, dtype=dtype)


@op
def linspace(start: float, stop: float, num: int) -> Tensor:
    """`num` evenly spaced floats from `start` to `stop`, both included."""
    return run("LinSpace", {}, start=start, stop=stop, num=num)


@op
def eye(
    num_rows: int,
    num_columns: int | None = None,
    batch_shape: Sequence[int] | None = None,
    dtype: Any = "float32",
) -> Tensor:
    """An identity matrix, square by default, repeated over the leading axes `batch_shape`."""
    rows = as_int(num_rows, "num_rows", minimum=0)
    columns = rows if num_columns is None else as_int(num_columns, "num_columns", minimum=0)
    batch = () if batch_shape is None else as_shape(batch_shape, "batch_shape")
    matrix = tensor(one_hot(range(rows, dtype="int32"), columns, dtype="float32"), dtype)
    return broadcast_to(matrix, (*batch, rows, columns))


@op
def meshgrid(*vectors: TensorLike, indexing: str = "xy") -> list[Tensor]:
    """One grid for each vector, in which that vector runs along its own axis.

    With `indexing="ij"` vector `i` has axis `i`; "xy" swaps the first two, as for pictures.
    """
    swap = as_choice(indexing, "indexing", ("xy", "ij")) == "xy" and len(vectors) > 1
    tensors = [as_tensor(vector) for vector in vectors]
    if swap:
        tensors[:2] = tensors[1::-1]
    shape = [item.size for item in tensors]
    grids = [
        broadcast_to(item.reshape([item.size] + [1] * (len(shape) - 1 - axis)), shape)
        for axis, item in enumerate(tensors)
    ]
    if swap:
        grids[:2] = grids[1::-1]
    return grids
