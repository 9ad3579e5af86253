"""Recognises the scatters and block updates that replace whole channels, as `x[:, 0] = y` does."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..common.dtypes import Array
from ..common.shapes import Shape, strides_of
from ..engine import Tensor, forms
from ..engine.calls import Call
from .tracing import Refusal


class Assignment(NamedTuple):
    """With each tensor in the shape beside it, `new` replaces `places` along `axis` of `old`."""

    old: tuple[Tensor, Shape]
    new: tuple[Tensor, Shape]
    axis: int
    places: list[int]


def assignment_of(form: forms.Form, call: Call, layout: Shape, axes: Sequence[int]) -> Assignment:
    """One of the two tensors is a picture, which before any reshape had that shape and axes."""
    if len(call.tensors) != 3:  # the others read, or add up
        raise Refusal(f"{forms.name_of(call)} may reach any pixel")
    (key,) = call.kernel.indices
    old, new = (call.inputs[name] for name in call.kernel.inputs if name != key)
    if not call.inputs[key].storage.has_value:
        raise Refusal("the place that it assigns to is not a constant")
    indices = call.inputs[key].numpy().astype(np.int64)
    if isinstance(form, forms.DynamicBlock):
        return _block(old, new, indices)
    # Here the tensors may be flat, so they are cut into planes that each hold all rows and columns.
    plane = layout[min(axes) :]
    places = _planes(old.shape, indices, math.prod(plane))
    before, after = ((x, (x.size // math.prod(plane), *plane)) for x in (old, new))
    return Assignment(before, after, 0, places)


def _block(old: Tensor, new: Tensor, starts: Array) -> Assignment:
    axis, *others = [a for a in range(old.ndim) if old.shape[a] != new.shape[a]] or [0]
    if others:
        raise Refusal("it assigns along several axes")
    start = int(starts[axis]) + old.shape[axis] * bool(starts[axis] < 0)
    start = min(max(start, 0), old.shape[axis] - new.shape[axis])
    places = list(range(start, start + new.shape[axis]))
    return Assignment((old, old.shape), (new, new.shape), axis, places)


def _planes(shape: Shape, indices: Array, size: int) -> list[int]:
    """The planes of `size` elements that a scatter fills, in the order of its updates."""
    depth = indices.shape[-1] if indices.ndim > 1 else 1
    coordinates, width = indices.reshape(-1, depth), math.prod(shape[depth:])
    if ((coordinates >= 0) & (coordinates < shape[:depth])).all():
        starts = coordinates @ np.array(strides_of(shape)[:depth])
        if width % size == 0:
            return list(map(int, (starts[:, None] // size + np.arange(width // size)).flat))
        places = starts[:: max(size // width, 1)] // size
        whole = places[:, None] * size + np.arange(0, size, width)
        if size % width == 0 and np.array_equal(starts, whole.ravel()):
            return list(map(int, places))
    raise Refusal("it assigns to some pixels and not to others")
