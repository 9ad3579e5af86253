"""Turns placements into a routine of the shared runtime.

A placement's instruction gives the layer's results, their mask, and the states of the model's
stateful layers. A mask is None where there is none.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...common.dtypes import BOOL
from ...common.errors import ArgumentError
from ...engine import Tensor, tensor
from ..runtime import Edge, Instruction, Routine
from .calls import Arguments, Link, leaves, with_links
from .layer import Layer, LayerCall, Mask, Run, States

Ref = tuple[int, int]  # a placement, and one of its outputs

_STATES, _MASK, _FIRST_RESULT = range(3)  # places among what an instruction gives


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


def compile_placements(
    placements: Sequence[Placement], wanted: Sequence[Ref], *, takes_masks: bool = False
) -> Routine:
    """The routine takes the states, the inputs and, if asked, their masks.

    It gives the values of `wanted`, and then the new states.
    """
    count = sum(not placement.sources for placement in placements)
    inputs, masks = ([Edge(name, index) for index in range(count)] for name in ("input", "mask"))
    feeds = [states := Edge("states"), *inputs, *(masks if takes_masks else ())]
    needed = {index for index, _ in wanted}
    for index in reversed(range(len(placements))):
        needed.update(source for source, _ in placements[index].sources if index in needed)

    instructions: dict[str, Instruction] = {}
    masked: set[Ref] = set()  # the values that have a mask for their next reader
    for index, placement in enumerate(placements):
        layer, sources = placement.layer, placement.sources
        if index in needed:
            values = list(map(_value_edge, sources)) or [inputs[index]]
            carried = {
                n: Edge(str(ref[0]), _MASK) for n, ref in enumerate(sources) if ref in masked
            }
            carried |= {0: masks[index]} if takes_masks and not sources else {}
            reads = [*values, *carried.values(), *([states] if layer.stateful else ())]
            function = functools.partial(_run_layer, placement, tuple(carried))
            host = list(map(placement.arguments.links.index, layer.on_host(placement.arguments)))
            draws = layer.eager or (layer.draws and bool(placement.training))
            instructions[str(index)] = Instruction(
                placement.label, function, reads, merges=True, host=host, draws=draws
            )
            states = Edge(str(index), _STATES) if layer.stateful else states
        if layer.takes_masks_away:
            masked -= set(sources[: len(list(leaves(placement.arguments.args, Link)))])
        if layer.mask:
            masked.update((index, output) for output in range(layer.masked_outputs))

    fetches = [*map(_value_edge, wanted), states]
    for edge in [*fetches, *(edge for item in instructions.values() for edge in item.inputs)]:
        if edge.node in instructions:
            instructions[edge.node].outputs[edge] = edge.port
    return Routine(list(instructions.values()), feeds, fetches)


def _value_edge(ref: Ref) -> Edge:
    return Edge(str(ref[0]), _FIRST_RESULT + ref[1])


def _run_layer(placement: Placement, masked: Sequence[int], run: Run, *given: Any) -> list[Any]:
    """`given` has a value for each link, a mask for each link in `masked`, and any states."""
    layer, arguments, links = placement.layer, placement.arguments, placement.arguments.links
    found = dict(zip(links, given, strict=False))
    masks = {links[n]: mask for n, mask in zip(masked, given[len(links) :], strict=False)}
    states: States = dict(given[-1]) if layer.stateful else {}

    def value(link: Link) -> Any:
        return found[link] if layer.takes_arrays else tensor(found[link])

    inputs, kwargs = list(leaves(arguments.args, Link)), with_links(arguments.kwargs, value)
    carried = [masks.get(link) for link in inputs]
    call = LayerCall(
        replace(run, states=states) if layer.stateful else run,
        inputs=[] if layer.takes_arrays else [value(link) for link in inputs],
        masks=carried if layer.takes_arrays else _masks(carried, kwargs.get("mask")),
        training=run.training if placement.training is None else placement.training,
        args=with_links(arguments.args, value),
        kwargs=kwargs,
    )
    result = layer.compute(call)
    results: list[Any] = list(result) if isinstance(result, (list, tuple)) else [result]
    if len(results) < placement.outputs:
        raise ArgumentError(f"it has no output {placement.outputs - 1}")
    if not placement.passes_given_mask:
        call = replace(call, masks=carried)
    return [states, layer.mask(call) if layer.mask else None, *results]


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
