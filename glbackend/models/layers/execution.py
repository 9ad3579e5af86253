"""Runs placements as a routine of the shared runtime, with each tensor's mask alongside it."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...common.dtypes import BOOL, Array
from ...common.errors import ArgumentError
from ...engine import Tensor, tensor
from ..runtime import Edge, Instruction, Routine
from .calls import Arguments, Link, leaves, with_links
from .layer import Layer, LayerCall, Mask, Run

Ref = tuple[int, int]  # a placement, and one of its outputs


@dataclass
class Masked:
    """What flows from one layer to the next."""

    value: Tensor | Array  # an array is a shape, or is worked out from shapes
    mask: Mask = None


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
    placements: Sequence[Placement], run: Run, inputs: Sequence[Masked], wanted: Sequence[Ref]
) -> list[Tensor]:
    """Run the placements that `wanted` needs. The first ones take `inputs`."""
    feeds = [Edge("input", index) for index in range(len(inputs))]
    used: dict[int, dict[Edge, int]] = defaultdict(dict)

    def edges(refs: Sequence[Ref]) -> list[Edge]:
        for index, output in refs:
            used[index][Edge(str(index), output)] = output
        return [Edge(str(index), output) for index, output in refs]

    fetches, instructions = edges(wanted), []
    for index, placement in reversed(list(enumerate(placements))):
        if index in used:
            reads = edges(placement.sources) or [feeds[index]]
            function = functools.partial(_run_layer, placement)
            instructions.append(Instruction(placement.label, function, reads, outputs=used[index]))
    results = Routine(instructions[::-1], feeds, fetches).run(run, inputs)
    return [tensor(result.value) for result in results]


def _run_layer(placement: Placement, run: Run, *given: Masked) -> list[Masked]:
    layer, arguments = placement.layer, placement.arguments
    found = dict(zip(arguments.links, given, strict=True))

    def value(link: Link) -> Any:
        return found[link].value if layer.takes_arrays else tensor(found[link].value)

    inputs, kwargs = list(leaves(arguments.args, Link)), with_links(arguments.kwargs, value)
    carried = [found[link].mask for link in inputs]
    call = LayerCall(
        run,
        inputs=[] if layer.takes_arrays else [value(link) for link in inputs],
        masks=carried if layer.takes_arrays else _masks(carried, kwargs.get("mask")),
        training=run.training if placement.training is None else placement.training,
        args=with_links(arguments.args, value),
        kwargs=kwargs,
    )
    result = layer.compute(call)
    results: list[Any] = list(result) if isinstance(result, (list, tuple)) else [result]
    if layer.takes_masks_away:
        for link in inputs:
            found[link].mask = None
    if not placement.passes_given_mask:
        call = replace(call, masks=carried)
    mask = layer.mask(call) if layer.mask else None
    return [Masked(y, mask if n < layer.masked_outputs else None) for n, y in enumerate(results)]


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
