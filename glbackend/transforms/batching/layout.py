"""`vmap`'s rules for the kernels that need only have the batch put in the right place."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ... import ops
from ...common.shapes import with_rank
from ...engine import Tensor, forms, run_kernel
from ...engine.calls import as_list
from .calls import BatchedCall, batch_rule, expanded


def moved(x: Tensor, source: int, target: int) -> Tensor:
    """Move one axis, and keep the order of the others."""
    order = [axis for axis in range(x.ndim) if axis != source]
    order.insert(target, source)
    return ops.transpose(x, order)


def joined(x: Tensor, axis: int) -> Tensor:
    """Make the batch the outer part of this axis of an example."""
    size, *shape = x.shape
    shape[axis] *= size
    return moved(x, 0, axis).reshape(shape) if axis else x.reshape(shape)


def parted(y: Tensor, axis: int, size: int, shape: tuple[int, ...]) -> Tensor:
    """The inverse of `joined`, for examples of this shape."""
    return moved(y.reshape(*shape[:axis], size, *shape[axis:]), axis, 0)


def aligned(x: Tensor, rank: int) -> Tensor:
    """Give each example `rank` axes, as broadcasting would."""
    return x if x.ndim > rank else x.reshape(x.shape[0], *with_rank(x.shape[1:], rank))


@batch_rule.register
def _elementwise(form: forms.Elementwise, batched: BatchedCall) -> Any:
    shape = batched.example.outputs[0].shape
    inputs = {name: batched.full(name) for name in form.whole}
    for name, x in batched.call.inputs.items():
        if name not in inputs and batched.has_batch(name):
            inputs[name] = aligned(x, len(shape))
    attrs = {form.shape_attr: (batched.size, *shape)} if form.shape_attr else {}
    return batched.run(inputs, **attrs)


@batch_rule.register
def _along_axes(form: forms.AlongAxes, batched: BatchedCall) -> Any:
    given = batched.example.attrs[form.attr]
    axes = [axis + 1 for axis in form.axes(batched.example)]
    is_one = given is not None and not np.ndim(given)
    return batched.run(batched.all_full(), **{form.attr: axes[0] if is_one else axes})


@batch_rule.register
def _last_axes(form: forms.LastAxes, batched: BatchedCall) -> Any:
    is_shared = not any(map(batched.has_batch, form.shared))
    if form.otherwise and not is_shared:
        return expanded(form.otherwise, batched)
    names = [name for name in batched.call.inputs if not (is_shared and name in form.shared)]
    attrs = {form.batch_attr: batched.call.attrs[form.batch_attr] + 1} if form.batch_attr else {}
    return batched.run({name: batched.full(name) for name in names}, **attrs)


@batch_rule.register
def _first_axes(form: forms.FirstAxes, batched: BatchedCall) -> Any:
    y = batched.run({name: moved(x, 0, x.ndim - 1) for name, x in batched.all_full().items()})
    return moved(y, y.ndim - 1, 0)


@batch_rule.register
def _leading_batch(form: forms.LeadingBatch, batched: BatchedCall) -> Any:
    outputs = as_list(batched.run({name: joined(x, 0) for name, x in batched.all_full().items()}))
    if form.index_output is not None:
        outputs[form.index_output] %= max(batched.example.tensors[0].size, 1)
    return outputs


@batch_rule.register
def _per_channel(form: forms.PerChannel, batched: BatchedCall) -> Any:
    y = batched.run({name: joined(x, x.ndim - 2) for name, x in batched.all_full().items()})
    return parted(y, y.ndim - 1, batched.size, batched.example.outputs[0].shape)


@batch_rule.register
def _reshaping(form: forms.Reshaping, batched: BatchedCall) -> Any:
    return batched.call.tensors[0]


@batch_rule.register
def _transposition(form: forms.Transposition, batched: BatchedCall) -> Any:
    x = batched.call.tensors[0].reshape(batched.size, *form.split)
    return ops.transpose(x, [0, *(axis + 1 for axis in form.order)])


@batch_rule.register
def _slices(form: forms.Slices, batched: BatchedCall) -> Any:
    x = batched.call.tensors[0]

    def part(ranges: list[range]) -> Tensor:
        if not math.prod(map(len, ranges)):
            return ops.slice(x.reshape(x.size), 0, 0)
        # A range that counts down to the first element ends at -1, which a slice would misread.
        slices = [slice(r.start, r.stop if r.stop >= 0 else None, r.step) for r in ranges]
        return x[(slice(None), *slices)]

    return list(map(part, form.ranges))


@batch_rule.register
def _padded(form: forms.Padded, batched: BatchedCall) -> Any:
    return batched.run({}, paddings=[(0, 0), *form.pairs])


@batch_rule.register
def _repeated(form: forms.Repeated, batched: BatchedCall) -> Any:
    return run_kernel("Tile", batched.call.inputs, {"reps": (1, *form.counts)})
