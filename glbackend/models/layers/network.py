"""Wires a model's layers, nested models included, into one list of placements."""

from __future__ import annotations

import graphlib
import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...common.dtypes import DType
from ...common.errors import ArgumentError, ModelError
from ...engine import Tensor, tensor
from ..base import InputSpec
from ..document import malformed
from .calls import Arguments, Link, read_call, read_links, taking
from .config import Config, dtype_named
from .execution import Placement, Ref, compile_placements
from .layer import CHAINS, MODELS, Layer, LayerCall, build, keeping_mask, label, layer

MAX_LAYER_CALLS = 200_000
MAX_LAYER_OUTPUTS = 10_000

CallId = tuple[str, int]  # a layer's name, and which of its calls

_BIND_MODEL = taking("training", "mask")


class LayerNetwork:
    """`placements` are in an order that can be run, and start with one for each input."""

    def __init__(self, config: Config) -> None:
        self.inputs: list[InputSpec] = []
        self.placements: list[Placement] = []
        self.outputs: list[Ref] = []
        self.output_names: list[str] = []
        self.names: dict[str, list[Ref]] = {}  # what each layer's first call gives
        self.size = 0
        config.ignore("build_input_shape")
        (self._chain if config.kind in CHAINS else self._connect)(config)

    def _chain(self, config: Config) -> None:
        members = config.members(config.get("layers"))
        if not members:
            raise ModelError("a Sequential model has no layers")
        first = members[0]
        parts = [_part(member) for member in members[first.kind == "InputLayer" :]]
        if first.kind == "InputLayer":
            spec = _input_spec(members.pop(0), first.name)
        elif isinstance(parts[0], LayerNetwork):
            spec = parts[0].inputs[0]
        else:
            spec = _input_spec(first, f"{first.name}_input")
        self.outputs = self._add_input(spec)
        for member, part in zip(members, parts, strict=True):
            refs = {Link(): ref for ref in self.outputs}
            first_argument = list(refs) if len(refs) > 1 else next(iter(refs))
            self.outputs = self._add(member, part, Arguments([first_argument]), refs)
        self.output_names = [members[-1].name if members else spec.name] * len(self.outputs)

    def _connect(self, config: Config) -> None:
        entries = {entry["name"]: entry for entry in config.get("layers")}
        members = dict(zip(entries, config.members(list(entries.values())), strict=True))
        parts = {name: _part(it) for name, it in members.items() if it.kind != "InputLayer"}
        results: dict[CallId, list[Ref]] = {}
        for link in read_links(config.get("input_layers")):
            if (name := link.layer) in parts or name not in members or (name, 0) in results:
                raise ModelError(f"the input {name!r} is not an InputLayer of its own")
            results[name, 0] = self._add_input(_input_spec(members[name], name))

        def find(link: Link) -> Ref:
            if link.output >= len(found := results.get((link.layer, link.call), [])):
                raise ModelError(
                    f"nothing gives output {link.output} of call {link.call} of layer "
                    f"{link.layer!r}"
                )
            return found[link.output]

        # A nested model's calls count from 1: its own definition is number 0.
        calls = {
            (name, number): read_call(call)
            for name, part in parts.items()
            for number, call in enumerate(
                entries[name]["inbound_nodes"], isinstance(part, LayerNetwork)
            )
        }
        outputs = read_links(config.get("output_layers"))
        used: Counter[CallId] = Counter()
        for link in [*outputs, *(link for call in calls.values() for link in call.links)]:
            used[link.layer, link.call] = max(used[link.layer, link.call], link.output + 1)
        for key in _in_order(calls):
            refs = {link: find(link) for link in calls[key].links}
            results[key] = self._add(members[key[0]], parts[key[0]], calls[key], refs, used[key])
        self.outputs = [find(link) for link in outputs]
        self.output_names = [link.layer for link in outputs]
        if not self.outputs:
            raise ModelError("it has no outputs")

    def _add_input(self, spec: InputSpec) -> list[Ref]:
        self.inputs.append(spec)
        placement = Placement(f"input {spec.name!r}", _cast_to(spec.dtype), Arguments([Link()]))
        self.names[spec.name] = self._append(placement)
        return self.names[spec.name]

    def _add(
        self,
        config: Config,
        part: Layer | LayerNetwork,
        given: Arguments,
        refs: dict[Link, Ref],
        outputs_used: int = 1,
    ) -> list[Ref]:
        kwargs = dict(given.kwargs)
        with malformed(label(config)):
            training = _fixed_mode(config, kwargs.pop("training", None))
            bind = _BIND_MODEL if isinstance(part, LayerNetwork) else part.bind
            arguments = bind(Arguments(given.args, kwargs))
            if not arguments.links:
                raise ModelError("it is called on no tensor")
        if isinstance(part, LayerNetwork):
            outputs = self._inline(config, part, arguments, refs, training)
        else:
            placement = Placement(
                label(config),
                part,
                arguments,
                sources=tuple(refs[link] for link in arguments.links),
                outputs=part.outputs or min(max(outputs_used, 1), MAX_LAYER_OUTPUTS),
                training=training,
                # In these releases a `mask` argument does not travel on with the result.
                passes_given_mask=not (3, 0) <= config.keras < (3, 11),
            )
            outputs = self._append(placement)
        self.names.setdefault(config.name, outputs)
        return outputs

    def _inline(
        self,
        config: Config,
        inner: LayerNetwork,
        arguments: Arguments,
        refs: dict[Link, Ref],
        training: bool | None,
    ) -> list[Ref]:
        inputs, masks = arguments.args[0], arguments.kwargs.get("mask")
        if len(inputs) != len(inner.inputs):
            raise ModelError(f"{label(config)} takes {len(inner.inputs)} inputs, not {len(inputs)}")
        if isinstance(masks, dict):
            masks = [masks[key] for key in sorted(masks)]
        masks = masks if isinstance(masks, list) else [masks]
        start = len(self.placements)

        def moved(inner_refs: Sequence[Ref]) -> list[Ref]:
            return [(start + index, output) for index, output in inner_refs]

        for index, placement in enumerate(inner.placements):
            sources = moved(placement.sources)
            if not sources:
                mask = masks[index] if index < len(masks) else None
                placement = replace(placement, arguments=Arguments([inputs[index]], {"mask": mask}))
                sources = [refs[link] for link in placement.arguments.links]
            mode = training if placement.training is None else placement.training
            self._append(replace(placement, sources=tuple(sources), training=mode))
        for name, inner_refs in inner.names.items():
            self.names.setdefault(f"{config.name}/{name}", moved(inner_refs))
        return moved(inner.outputs)

    def _append(self, placement: Placement) -> list[Ref]:
        self.size += placement.layer.size
        if self.size > MAX_LAYER_CALLS:
            raise ModelError(f"it calls layers more than {MAX_LAYER_CALLS} times, the limit")
        with_padding = placement.layer.with_padding
        if with_padding is not None and len(placement.sources) == 1:
            before = self.placements[placement.sources[0][0]]
            padding = before.layer.padding if len(before.sources) == 1 else None
            if padding and (merged := with_padding(*padding)):
                placement = replace(placement, layer=merged, sources=before.sources)
        self.placements.append(placement)
        return [(len(self.placements) - 1, output) for output in range(placement.outputs)]


@layer(*MODELS)
def wrapped_model(config: Config) -> Layer:
    """A model inside a wrapper cannot be inlined, and runs as one layer."""
    network = LayerNetwork(config)
    routine = compile_placements(network.placements, network.outputs, takes_masks=True)
    if any(item.host or item.draws for item in routine.instructions):
        config.inventory.eager.append(config.name)

    def compute(call: LayerCall) -> list[Tensor]:
        if len(call.inputs) != len(network.inputs):
            raise ArgumentError(f"it takes {len(network.inputs)} inputs, got {len(call.inputs)}")
        run = replace(call.run, training=call.training)
        *results, states = routine.run(run, [run.states, *call.inputs, *call.masks])
        run.states.update(states)
        return [tensor(result) for result in results]

    return Layer(compute, outputs=len(network.outputs), size=network.size)


@layer("InputLayer")
def misplaced_input(config: Config) -> Layer:
    raise ModelError("an input cannot follow another layer")


def _in_order(calls: dict[CallId, Arguments]) -> Iterator[CallId]:
    """Each call after those that it needs, and otherwise as listed, which is how Keras runs."""
    sorter = graphlib.TopologicalSorter(
        {key: [(link.layer, link.call) for link in call.links] for key, call in calls.items()}
    )
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        raise ModelError(f"the layer {error.args[1][0][0]!r} depends on itself") from None
    places = {key: place for place, key in enumerate(calls)}
    ready: list[tuple[int, CallId]] = []
    while sorter.is_active():
        for key in sorter.get_ready():
            heapq.heappush(ready, (places.get(key, -1), key))
        _, key = heapq.heappop(ready)
        sorter.done(key)
        if key in calls:
            yield key


def _fixed_mode(config: Config, training: Any) -> bool | None:
    """A call's `training` argument. TF.js writes it, but does not let it switch training on."""
    if training not in (None, False, True):
        raise ModelError("its argument training must be true or false")
    return None if training is None or (training and not config.by_keras) else bool(training)


def _part(config: Config) -> Layer | LayerNetwork:
    if config.kind not in MODELS:
        return build(config)
    with malformed(label(config)):
        return LayerNetwork(config)


def _input_spec(config: Config, name: str) -> InputSpec:
    with malformed(label(config)):
        config.ignore("sparse", "optional")  # we take such an input as a dense, required one
        config.require(ragged=False)
        shape = config.sizes("batch_input_shape") if config.has("batch_input_shape") else None
        return InputSpec(name, shape, dtype_named(config.get("dtype", "float32")))


def _cast_to(dtype: DType) -> Layer:
    return keeping_mask(lambda call: tensor(call.input, dtype))
