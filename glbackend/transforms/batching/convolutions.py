"""`vmap`'s rule for convolutions. Where each example has its own filter, it becomes a group."""

from __future__ import annotations

from typing import Any

from ...engine import forms, run_kernel
from .calls import BatchedCall, batch_rule
from .layout import joined, parted

# Each role's name as an input, and the attr that holds its shape when it is the output.
_ROLES = {
    "image": ("x", "input_shape"),
    "filter": ("filter", "filter_shape"),
    "result": ("dy", None),
}


@batch_rule.register
def _convolution(form: forms.Convolution, batched: BatchedCall) -> Any:
    example, size = batched.example, batched.size
    output_name, shape_attr = _ROLES[form.role]
    shapes = {name: x.shape for name, x in example.inputs.items()}
    shapes[output_name] = shape = example.outputs[0].shape
    if form.role != "filter" and not batched.has_batch("filter"):
        (name,) = example.inputs.keys() - {"filter"}
        larger = {shape_attr: (size * shape[0], *shape[1:])} if shape_attr else {}
        return batched.run({name: joined(batched.full(name), 0)}, **larger)

    last = len(shape) - 1
    channels = 1 if form.channels_first else last
    axes = {"x": channels, "dy": channels, "filter": last}
    # A depthwise filter is a grouped one under another shape.
    inputs, outputs = shapes["x"][channels] // form.groups, shapes["dy"][channels]
    shapes["filter"] = (*shapes["filter"][:-2], inputs, outputs)
    wide = {
        name: joined(x.reshape(size, *shapes[name]), axes[name])
        for name, x in batched.all_full().items()
    }
    shape, axis = shapes[output_name], axes[output_name]
    attrs: dict[str, Any] = {**example.attrs, "groups": size * form.groups}
    if shape_attr:
        attrs[shape_attr] = (*shape[:axis], size * shape[axis], *shape[axis + 1 :])
    return parted(run_kernel(form.grouped, wide, attrs), axis, size, shape)
