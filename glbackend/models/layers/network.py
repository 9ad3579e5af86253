"""Wires a model's layers, nested models included, into one list of steps, and runs it."""

from __future__ import annotations

import graphlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...dtypes import ANY, DType, as_dtype
from ...engine import Tensor, tensor
from ...engine.dispatch import blame
from ...errors import ArgumentError, DTypeError, GLBackendError, ModelError
from ...shapes import as_choice
from ..base import InputSpec
from ..document import STRUCTURE_ERRORS, malformed
from .config import Config
from .layer import Call, Layer, Mask, Run, as_list, build, keeping_mask, label, layer

MODELS = ("Sequential", "Functional", "Model")
MAX_LAYER_CALLS = 200_000

Ref = tuple[int, int]  # a step, and one of its outputs
Value = tuple[Tensor, Mask]

_WIDER_DTYPES = {
    **dict.fromkeys(("float16", "bfloat16", "float64", "mixed_float16"), "float32"),
    **dict.fromkeys(("int8", "uint8", "int16", "uint16", "uint32", "int64"), "int32"),
}


@dataclass(frozen=True)
class Step:
    """A layer's call. The steps that stand for a model's own inputs have no inputs."""

    label: str
    layer: Layer
    inputs: tuple[Ref, ...] = ()
    mask: Ref | None = None  # a tensor that the call was given as its mask
    may_train: bool = True

    @property
    def sources(self) -> tuple[Ref, ...]:
        return self.inputs if self.mask is None else (*self.inputs, self.mask)


class Network:
    """`steps` are in an order that can be run, and start with one for each input."""

    def __init__(self, config: Config) -> None:
        self.inputs: list[InputSpec] = []
        self.steps: list[Step] = []
        self.outputs: list[Ref] = []
        self.output_names: list[str] = []
        self.names: dict[str, list[Ref]] = {}  # what each layer's first call gives
        self.size = 0
        (self._chain if config.kind == "Sequential" else self._connect)(config)

    def evaluate(
        self, run: Run, inputs: Sequence[Value], wanted: Sequence[Ref], training: bool
    ) -> list[Value]:
        """Run only the steps that `wanted` needs, and drop each value after its last use."""
        last_use = dict.fromkeys((index for index, _ in wanted), len(self.steps))
        for index in reversed(range(len(self.steps))):
            if index in last_use:
                for source, _ in self.steps[index].sources:
                    last_use.setdefault(source, index)
        values: dict[int, list[Value]] = {}
        for index in sorted(last_use):
            step = self.steps[index]
            given = [values[at][place] for at, place in step.inputs] or [inputs[index]]
            masks = [mask for _, mask in given]
            if step.mask is not None:
                masks[0] = values[step.mask[0]][step.mask[1]][0]
            call = Call(run, [x for x, _ in given], masks, training and step.may_train)
            values[index] = _run_step(step, call)
            for source, _ in step.sources:
                if last_use[source] == index:
                    values.pop(source, None)
        return [values[index][place] for index, place in wanted]

    def _chain(self, config: Config) -> None:
        members = [config.member(entry) for entry in config.get("layers")]
        if not members:
            raise ModelError("a Sequential model has no layers")
        first = members[0]
        parts = [_part(member) for member in members[first.kind == "InputLayer" :]]
        if first.kind == "InputLayer":
            spec = _input_spec(members.pop(0), first.name)
        elif isinstance(parts[0], Network):
            spec = parts[0].inputs[0]
        else:
            spec = _input_spec(first, f"{first.name}_input")
        self.outputs = self._add_input(spec)
        for member, part in zip(members, parts, strict=True):
            self.outputs = self._add(member, part, self.outputs)
        self.output_names = [members[-1].name if members else spec.name] * len(self.outputs)

    def _connect(self, config: Config) -> None:
        entries = {entry["name"]: entry for entry in config.get("layers")}
        members = {name: config.member(entry) for name, entry in entries.items()}
        parts = {name: _part(it) for name, it in members.items() if it.kind != "InputLayer"}
        results: dict[tuple[str, int], list[Ref]] = {}  # by layer and call
        for name, *_ in config.get("input_layers"):
            if name in parts or name not in members or (name, 0) in results:
                raise ModelError(f"the input {name!r} is not an InputLayer of its own")
            results[name, 0] = self._add_input(_input_spec(members[name], name))

        def find(name: str, call: int, place: int, *_: Any) -> Ref:
            if not 0 <= place < len(found := results.get((name, call), [])):
                raise ModelError(f"nothing gives output {place} of call {call} of layer {name!r}")
            return found[place]

        # A nested model's calls count from 1: its own definition is number 0.
        calls = {
            (name, number): node
            for name, part in parts.items()
            for number, node in enumerate(entries[name]["inbound_nodes"], isinstance(part, Network))
        }
        sources = {
            key: [(ref[0], ref[1]) for ref in (*node, node[0][3].get("mask")) if ref]
            for key, node in calls.items()
        }
        try:
            order = list(graphlib.TopologicalSorter(sources).static_order())
        except graphlib.CycleError as error:
            raise ModelError(f"the layer {error.args[1][0][0]!r} depends on itself") from None
        for key in filter(calls.__contains__, order):
            options = calls[key][0][3]
            results[key] = self._add(
                members[key[0]],
                parts[key[0]],
                [find(*ref) for ref in calls[key]],
                find(*options["mask"]) if options.get("mask") else None,
                may_train=options.get("training") is not False,
            )
        self.outputs = [find(*ref) for ref in config.get("output_layers")]
        self.output_names = [name for name, *_ in config.get("output_layers")]
        if not self.outputs:
            raise ModelError("it has no outputs")

    def _add_input(self, spec: InputSpec) -> list[Ref]:
        self.inputs.append(spec)
        step = Step(f"input {spec.name!r}", _cast_to(spec.dtype))
        self.names[spec.name] = self._append(step)
        return self.names[spec.name]

    def _add(
        self,
        config: Config,
        part: Layer | Network,
        inputs: list[Ref],
        mask: Ref | None = None,
        may_train: bool = True,
    ) -> list[Ref]:
        if isinstance(part, Network):
            outputs = self._inline(config, part, inputs, mask, may_train)
        else:
            outputs = self._append(Step(label(config), part, tuple(inputs), mask, may_train))
        self.names.setdefault(config.name, outputs)
        return outputs

    def _inline(
        self, config: Config, inner: Network, inputs: list[Ref], mask: Ref | None, may_train: bool
    ) -> list[Ref]:
        if len(inputs) != len(inner.inputs):
            raise ModelError(f"{label(config)} takes {len(inner.inputs)} inputs, not {len(inputs)}")
        start = len(self.steps)

        def moved(refs: Sequence[Ref]) -> list[Ref]:
            return [(start + index, place) for index, place in refs]

        for index, step in enumerate(inner.steps):
            if step.inputs:
                own_mask = step.mask and moved([step.mask])[0]
                step = replace(step, inputs=tuple(moved(step.inputs)), mask=own_mask)
            else:
                step = replace(step, inputs=(inputs[index],), mask=None if index else mask)
            self._append(replace(step, may_train=step.may_train and may_train))
        for name, refs in inner.names.items():
            self.names.setdefault(f"{config.name}/{name}", moved(refs))
        return moved(inner.outputs)

    def _append(self, step: Step) -> list[Ref]:
        self.size += step.layer.size
        if self.size > MAX_LAYER_CALLS:
            raise ModelError(f"it calls layers more than {MAX_LAYER_CALLS} times, the limit")
        if step.layer.with_padding is not None and len(step.inputs) == 1:
            before = self.steps[step.inputs[0][0]]
            if before.layer.padding and (merged := step.layer.with_padding(*before.layer.padding)):
                step = replace(step, layer=merged, inputs=before.inputs)
        self.steps.append(step)
        return [(len(self.steps) - 1, place) for place in range(step.layer.outputs)]


@layer(*MODELS)
def wrapped_model(config: Config) -> Layer:
    """A model inside a wrapper cannot be inlined, and runs as one layer."""
    network = Network(config)

    def compute(call: Call) -> list[Tensor]:
        if len(call.inputs) != len(network.inputs):
            raise ArgumentError(f"it takes {len(network.inputs)} inputs, got {len(call.inputs)}")
        inputs = list(zip(call.inputs, call.masks, strict=True))
        return [y for y, _ in network.evaluate(call.run, inputs, network.outputs, call.training)]

    return Layer(compute, outputs=len(network.outputs), size=network.size)


@layer("InputLayer")
def misplaced_input(config: Config) -> Layer:
    raise ModelError("an input cannot follow another layer")


def _part(config: Config) -> Layer | Network:
    if config.kind not in MODELS:
        return build(config)
    with malformed(label(config)):
        return Network(config)


def _input_spec(config: Config, name: str) -> InputSpec:
    with malformed(label(config)):
        dtype = config.get("dtype", "float32")
        dtype = as_choice(_WIDER_DTYPES.get(dtype, dtype), "dtype", ANY)
        shape = config.sizes("batch_input_shape") if config.has("batch_input_shape") else None
        return InputSpec(name, shape, as_dtype(dtype))


def _cast_to(dtype: DType) -> Layer:
    return keeping_mask(lambda call: tensor(call.input, dtype))


def _run_step(step: Step, call: Call) -> list[Value]:
    try:
        outputs = as_list(step.layer.compute(call))
        mask = step.layer.mask(call) if step.layer.mask else None
    except (ArgumentError, DTypeError) as error:
        error.__dict__.pop("cause", None)  # keep the op's name in the message
        blame(error, step.label)
        raise
    except GLBackendError:
        raise
    except STRUCTURE_ERRORS as error:
        shapes = [x.shape for x in call.inputs]
        raise ModelError(f"{step.label} cannot take inputs of shapes {shapes}: {error}") from error
    return [(y, mask if n < step.layer.masked_outputs else None) for n, y in enumerate(outputs)]
