"""NumPy forms of the ops that graphs compute shapes, indices and loop counters with."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ....common.dtypes import FLOAT32, INT32, Array, DType, to_array
from ...runtime import HOST_SIZE, dtype_of, integer, integers
from . import arrays, creation, reduction  # noqa: F401 - they define the ops that are amended here
from .arithmetic import by_rows
from .registry import Operation, amend


def _require(condition: Any) -> None:
    if not condition:
        raise ValueError("left to the kernel")


def _unary(function: Callable[..., Any]) -> Operation:
    return lambda x: np.asarray(function(x), x.dtype)


def _binary(function: Callable[..., Any]) -> Operation:
    return lambda a, b: function(*_alike(a, b))


def _reduction(function: Callable[..., Any]) -> Operation:
    return lambda x, axes, *, keep_dims=False: np.asarray(
        function(x, integers(axes), keepdims=keep_dims), x.dtype
    )


def _divide(a: Array, b: Array) -> Any:
    return (a - np.fmod(a, b)) // b if dtype_of(a) is INT32 else a / b


def _fill(shape: Array, value: Array) -> Array:
    _require(math.prod(integers(shape)) <= HOST_SIZE)
    return np.full(integers(shape), value.reshape(()), value.dtype)


def _tile(x: Array, multiples: Array) -> Array:
    _require(multiples.size == x.ndim and x.size * math.prod(integers(multiples)) <= HOST_SIZE)
    return np.tile(x, integers(multiples))


def _range(start: Array, stop: Array, step: Array) -> Array:
    numbers = range(start.item(), stop.item(), step.item())
    _require(len(numbers) <= HOST_SIZE)
    return np.array(numbers, np.int32)


def _slice(x: Array, begin: Array, size: Array) -> Array:
    index = []
    for extent, start, count in zip(x.shape, integers(begin), integers(size), strict=True):
        stop = extent if count == -1 else start + count
        _require(0 <= start <= stop <= extent)
        index.append(slice(start, stop))
    return x[tuple(index)]


def _gather(x: Array, indices: Array, axis: Array | None = None, *, batch_dims: int = 0) -> Any:
    _require(not batch_dims and (indices >= 0).all())
    return np.asarray(x.take(indices, 0 if axis is None else integer(axis)), x.dtype)


def _split(x: Array, sizes: Array, axis: Array) -> list[Array]:
    _require((sizes >= 0).all() and sizes.sum() == x.shape[integer(axis)])
    return np.split(x, sizes.cumsum()[:-1], integer(axis))


def _pad(x: Array, paddings: Array, *, constant_value: float = 0) -> Array:
    _require(not constant_value and math.prod((paddings.sum(1) + x.shape).tolist()) <= HOST_SIZE)
    return np.pad(x, paddings)


def _cast(x: Array, *, DstT: DType = FLOAT32) -> Array:
    return to_array(x, DstT)[0]


def _alike(*values: Array) -> tuple[Array, ...]:
    _require(len({value.dtype for value in values}) == 1)
    return values


_UNARY: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Ceil": np.ceil,
    "Floor": np.floor,
    "LogicalNot": np.logical_not,
    "Neg": np.negative,
    "OnesLike": np.ones_like,
    "Reciprocal": np.reciprocal,
    "Round": np.round,
    "Sqrt": np.sqrt,
    "Square": np.square,
    "ZerosLike": np.zeros_like,
}
_BINARY: dict[str, Callable[..., Any]] = {
    "Add AddV2": np.add,
    "Div RealDiv": _divide,
    "Equal": np.equal,
    "FloorDiv": np.floor_divide,
    "FloorMod": np.mod,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "LogicalAnd": np.logical_and,
    "LogicalOr": np.logical_or,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Mod": np.fmod,
    "Mul": np.multiply,
    "NotEqual": np.not_equal,
    "Pow": np.power,
    "Sub": np.subtract,
}
_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "All": np.all,
    "Any": np.any,
    "Max": np.max,
    "Min": np.min,
    "Prod": np.prod,
    "Sum": np.sum,
}

_FORMS: dict[str, Operation] = {
    **{names: _unary(function) for names, function in _UNARY.items()},
    **{names: _binary(function) for names, function in _BINARY.items()},
    **{names: _reduction(function) for names, function in _REDUCTIONS.items()},
    "Cast": _cast,
    "Concat": lambda axis, *values: np.concatenate(_alike(*values), integer(axis)),
    "ConcatV2": lambda *values: np.concatenate(_alike(*values[:-1]), integer(values[-1])),
    "Fill": _fill,
    "Gather GatherV2": _gather,
    "Pack": lambda *values, axis=0: np.stack(_alike(*values), axis),
    "Pad": _pad,
    "Range": _range,
    "ReverseV2": lambda x, axes: np.flip(x, integers(axes)),
    "Select": lambda condition, a, b: np.where(by_rows(condition, a), *_alike(a, b)),
    "SelectV2": lambda condition, a, b: np.where(condition, *_alike(a, b)),
    "Slice": _slice,
    "Split": lambda axis, x, *, num_split=1: np.split(x, num_split, integer(axis)),
    "SplitV": _split,
    "Tile": _tile,
    "Transpose": lambda x, perm: x.transpose(integers(perm)),
    "Unpack": lambda x, *, axis=0: list(np.moveaxis(x, axis, 0)),
}
for _names, _form in _FORMS.items():
    amend(_names, on_host=_form)
