"""`vmap`'s rules for the kernels that take indices. One that is out of range stays so."""

from __future__ import annotations

from typing import Any

from ... import ops
from ...common.dtypes import INT32
from ...engine import Tensor, forms
from .calls import BatchedCall, batch_rule
from .layout import joined, moved


def _numbers(size: int, rank: int) -> Tensor:
    """0 to `size - 1` along the first of `rank` axes."""
    return ops.range(size, dtype=INT32).reshape(size, *[1] * (rank - 1))


@batch_rule.register
def _gathering(form: forms.Gathering, batched: BatchedCall) -> Any:
    if not form.batch_dims and not batched.has_batch("indices"):
        return batched.run({}, axis=form.axis + 1)
    if not form.batch_dims and not batched.has_batch("x"):
        return moved(batched.run({}, axis=form.axis), form.axis, 0)
    return batched.run(batched.all_full(), axis=form.axis + 1, batch_dims=form.batch_dims + 1)


@batch_rule.register
def _coordinates(form: forms.Coordinates, batched: BatchedCall) -> Any:
    """The number of the example becomes the first coordinate."""
    is_scatter = "updates" in batched.call.inputs
    if not is_scatter and not batched.has_batch("params"):
        return batched.run({})
    inputs = batched.all_full()
    indices = inputs["indices"]
    if is_scatter and indices.ndim == 2:  # a vector of indices has one coordinate each
        indices = indices.reshape(*indices.shape, 1)
    examples = ops.broadcast_to(_numbers(batched.size, indices.ndim), (*indices.shape[:-1], 1))
    shape = (batched.size, *batched.example.outputs[0].shape)
    attrs = {form.shape_attr: shape} if form.shape_attr else {}
    return batched.run(inputs | {"indices": ops.concat([examples, indices], -1)}, **attrs)


@batch_rule.register
def _crops(form: forms.Crops, batched: BatchedCall) -> Any:
    image, picks = batched.call.inputs["image"], batched.full("box_ind")
    if batched.has_batch("image"):
        image, count = joined(image, 0), image.shape[1]
        is_inside = (picks >= 0) & (picks < count)
        picks = ops.where(is_inside, picks + count * _numbers(batched.size, 2), -1)
    boxes = joined(batched.full("boxes"), 0)
    return batched.run({"image": image, "boxes": boxes, "box_ind": joined(picks, 0)})


@batch_rule.register
def _dynamic_block(form: forms.DynamicBlock, batched: BatchedCall) -> Any:
    example, starts = batched.example, batched.call.inputs["starts"]
    is_update = "update" in example.inputs
    block = (example.inputs["update"] if is_update else example.outputs[0]).shape
    if not batched.has_batch("starts"):
        inputs = {name: batched.full(name) for name in example.inputs.keys() - {"starts"}}
        attrs = {} if is_update else {"sizes": (batched.size, *block)}
        return batched.run(inputs | {"starts": ops.pad(starts, [(1, 0)])}, **attrs)

    # Each example has its own place, so every axis that the block does not span is a gather.
    shape = example.inputs["x"].shape
    source = "update" if is_update else "x"
    found, has_batch, is_inside = batched.call.inputs[source], batched.has_batch(source), None
    for axis, (extent, size) in enumerate(zip(shape, block, strict=True)):
        if size == extent:
            continue
        start = starts[:, axis : axis + 1]
        start = ops.clip_by_value(ops.where(start < 0, start + extent, start), 0, extent - size)
        places = ops.range(extent if is_update else size, dtype=INT32)
        places = places - start if is_update else places + start
        if has_batch:
            found = ops.gather(found, places, axis + 1, batch_dims=1)
        else:
            found, has_batch = moved(ops.gather(found, places, axis), axis, 0), True
        if is_update:
            along = [extent if other == axis else 1 for other in range(len(shape))]
            fits = ((places >= 0) & (places < size)).reshape(batched.size, *along)
            is_inside = fits if is_inside is None else is_inside & fits
    if not has_batch:
        return batched.full(source)
    return found if is_inside is None else ops.where(is_inside, found, batched.call.inputs["x"])
