"""Runs a list of placements, and carries each tensor's mask along with it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...dtypes import BOOL, Array
from ...engine import Tensor, tensor
from ...engine.dispatch import blame
from ...errors import ArgumentError, DTypeError
from .calls import Arguments, Link, leaves, with_links
from .layer import Call, Layer, Mask, Run

Ref = tuple[int, int]  # a placement, and one of its outputs
Value = tuple[Tensor | Array, Mask]  # an array is a shape, or is worked out from shapes


@dataclass(frozen=True)
class Placement:
    """One call of a layer, in its place in a model."""

    label: str
    layer: Layer
    arguments: Arguments
    sources: tuple[Ref, ...] = ()  # one for each link in `arguments`; a model's inputs have none
    outputs: int = 1
    training: bool | None = None  # a mode that the file fixes for this call
    passes_given_mask: bool = True  # whether a `mask` argument also masks the results


def evaluate(
    placements: Sequence[Placement],
    run: Run,
    inputs: Sequence[Value],
    wanted: Sequence[Ref],
    training: bool,
) -> list[Tensor]:
    """Run only what `wanted` needs, and drop each value after its last use."""
    last_use = dict.fromkeys((index for index, _ in wanted), len(placements))
    for index in reversed(range(len(placements))):
        if index in last_use:
            for source, _ in placements[index].sources:
                last_use.setdefault(source, index)
    values: dict[int, list[Value]] = {}
    for index in sorted(last_use):
        placement = placements[index]
        given = [values[at][output] for at, output in placement.sources] or [inputs[index]]
        try:
            values[index] = _run_layer(placement, run, given, training)
        except (ArgumentError, DTypeError) as error:
            error.__dict__.pop("cause", None)  # keep the op's name in the message
            blame(error, placement.label)
            raise
        for at, output in placement.sources:
            if last_use[at] == index:
                values.pop(at, None)
            elif placement.layer.takes_masks_away:
                values[at][output] = (values[at][output][0], None)
    return [tensor(values[index][output][0]) for index, output in wanted]


def _run_layer(placement: Placement, run: Run, given: list[Value], training: bool) -> list[Value]:
    layer, arguments = placement.layer, placement.arguments
    found = dict(zip(arguments.links, given, strict=True))

    def value(link: Link) -> Any:
        return found[link][0] if layer.takes_arrays else tensor(found[link][0])

    inputs, kwargs = list(leaves(arguments.args, Link)), with_links(arguments.kwargs, value)
    carried = [found[link][1] for link in inputs]
    call = Call(
        run,
        inputs=[] if layer.takes_arrays else [value(link) for link in inputs],
        masks=carried if layer.takes_arrays else _masks(carried, kwargs.get("mask")),
        training=training if placement.training is None else placement.training,
        args=with_links(arguments.args, value),
        kwargs=kwargs,
    )
    result = layer.compute(call)
    results: list[Any] = list(result) if isinstance(result, (list, tuple)) else [result]
    if len(results) < placement.outputs:
        raise ArgumentError(f"it gives {len(results)} outputs, not {placement.outputs}")
    if not placement.passes_given_mask:
        call = replace(call, masks=carried)
    mask = layer.mask(call) if layer.mask else None
    return [(y, mask if n < layer.masked_outputs else None) for n, y in enumerate(results)]


def _masks(carried: list[Mask], argument: Any) -> list[Mask]:
    """A `mask` argument, one or a list, takes the place of the masks that the inputs carry."""
    given = argument if isinstance(argument, list) else [argument]
    masks = list(carried)
    for place, mask in enumerate(given[: len(masks)]):
        if mask is not None:
            if not isinstance(mask, Tensor):
                raise ArgumentError(f"its mask must be a tensor, got {mask!r}")
            masks[place] = tensor(mask, BOOL)
    return masks
