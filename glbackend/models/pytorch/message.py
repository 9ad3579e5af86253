"""Joins a module's two modes in one ONNX message.

The main graph is the evaluation mode. The training mode is the graph in `training_info`, which
other runtimes ignore. What ONNX cannot say goes into the main graph's metadata, as JSON:

    state       the initializer behind each name of `state_dict`
    trainable   the parameters that require a gradient
    hooked      those whose gradient a hook may change
    renamed     the name of each output that the graph must call something else
    conditions  on the inputs' sizes, as `sizes.py` writes them
    training    null if it is the same as evaluation, the reason if it could not be converted,
                or its `conditions`, and the values that are its `outputs` and its `updates`
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
from onnx import GraphProto, ModelProto, TensorProto, ValueInfoProto, helper
from onnxscript import ir

from ...common.errors import ModelError
from ..onnx.nodes import LAYERS_KEY
from ..onnx.operations.gradients import DOMAIN, MARKERS
from .model import NOTES_KEY
from .translation import STATE, ModuleTranslation

_TRAINING = "training/"  # in front of the names of that graph's values


def build_message(
    module: torch.nn.Module,
    main: ModuleTranslation,
    training: ModuleTranslation | str | None = None,
) -> ModelProto:
    tensors = _state_of(module)
    first_names: dict[int, str] = {}
    for name, tensor in itertools.chain(module.named_parameters(), tensors.items()):
        first_names.setdefault(id(tensor), STATE + name if name in main.sizes.shapes else name)
    state = {name: first_names[id(tensor)] for name, tensor in tensors.items()}
    stored = {key: tensors[name] for name, key in state.items()}

    message = _without_state(main, state)
    graph = message.graph
    del graph.output[len(main.outputs) :]
    renamed = _name_outputs(graph, main.outputs, {*state, *(value.name for value in graph.input)})
    notes = {
        "state": state,
        "trainable": [name for name, value in module.named_parameters() if value.requires_grad],
        "hooked": [name for name, value in module.named_parameters() if value._backward_hooks],
        "renamed": renamed,
        "conditions": main.sizes.conditions,
        "training": training,
    }
    if isinstance(training, ModuleTranslation):
        notes["training"] = _add_training(message, training, main, state)
    graph.initializer.extend(itertools.starmap(_serialize, stored.items()))
    graph.metadata_props.add(key=NOTES_KEY, value=json.dumps(notes))
    _read_every_initializer(graph)
    _define_markers(message)
    return message


def _state_of(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    """`state_dict`'s tensors, and any parameter that one of its hooks has renamed."""
    named = {**module.state_dict(keep_vars=True), **dict(module.named_parameters())}
    return {name: value for name, value in named.items() if isinstance(value, torch.Tensor)}


def _serialize(name: str, tensor: torch.Tensor) -> TensorProto:
    """The exporter holds complex numbers as pairs."""
    plain = tensor.detach().cpu()
    plain = torch.view_as_real(plain.resolve_conj()) if plain.is_complex() else plain
    proto: TensorProto = ir.to_proto(ir.tensor(plain.contiguous(), name=name))
    return proto


def _without_state(translation: ModuleTranslation, state: Mapping[str, str]) -> ModelProto:
    """The message of one mode, which reads each of the module's tensors by its first name."""
    initializers = translation.onnx.graph.initializers
    keys = {STATE + name: key for name, key in state.items()}
    for name in keys.keys() & initializers.keys():
        del initializers[name]
    message: ModelProto = ir.to_proto(translation.onnx)
    moved = {key: f"{key}/value" for key in state.values()} | keys
    _rename(message.graph, lambda name: moved.get(name, name))
    for graph in _graphs(message.graph):
        del graph.value_info[:], graph.metadata_props[:]
        for node in graph.node:
            layers = [note for note in node.metadata_props if note.key == LAYERS_KEY]
            del node.metadata_props[:]  # the rest has stack traces, with the user's paths
            node.metadata_props.extend(layers)
    return message


def _name_outputs(graph: GraphProto, outputs: list[str], fixed: set[str]) -> dict[str, str]:
    """Give each output its name, unless an input or a weight has it. Return those that differ."""
    declared = [ValueInfoProto(type=value.type) for value in graph.output]
    moved = {name: f"{name}/inner" for name in {*outputs} - fixed}
    sources = [moved.get(value.name, value.name) for value in graph.output]
    _rename(graph, lambda name: moved.get(name, name))
    del graph.output[:]
    renamed = {}
    for name, source, value in zip(outputs, sources, declared, strict=True):
        value.name = f"{name}/output" if name in fixed else name
        if name in fixed:
            renamed[value.name] = name
        graph.node.add(op_type="Identity", input=[source], output=[value.name])
        graph.output.append(value)
    return renamed


def _add_training(
    message: ModelProto,
    training: ModuleTranslation,
    main: ModuleTranslation,
    state: Mapping[str, str],
) -> dict[str, Any]:
    """Add the training graph, and return the notes on it."""
    other = _without_state(training, state)
    graph, kept = other.graph, {*state.values(), *(value.name for value in other.graph.input)}
    # A buffer that `state_dict` leaves out is shared too, if both modes have it.
    kept |= {name for name in _names(message.graph.initializer) if name.startswith(STATE)}

    def value_of(name: str) -> str:
        return name if name in kept else _TRAINING + name

    own = [proto for proto in graph.initializer if proto.name not in kept]
    del graph.initializer[:], graph.input[:]
    graph.initializer.extend(own)
    _rename(graph, value_of)
    message.graph.initializer.extend(graph.initializer)
    del graph.initializer[:]

    values, count = [value.name for value in graph.output], len(training.outputs)
    changed = [value_of(state.get(name, STATE + name)) for name in training.updates]
    updates = dict(zip(changed, values[count:], strict=True))
    info = message.training_info.add(algorithm=graph)
    for name, value in updates.items():
        info.update_binding.add(key=name, value=value)
    message.functions.extend(f for f in other.functions if f not in message.functions)
    domains = {entry.domain for entry in message.opset_import}
    message.opset_import.extend(e for e in other.opset_import if e.domain not in domains)
    if len({(f.domain, f.name, f.overload) for f in message.functions}) < len(message.functions):
        raise ModelError("the module's branches or loops differ between its two modes")

    # The exporter names an output after its last op, and that may differ between the modes.
    is_alike = training.structure == main.structure and count == len(main.outputs)
    outputs = dict(zip((main if is_alike else training).outputs, values[:count], strict=True))
    return {"conditions": training.sizes.conditions, "outputs": outputs, "updates": updates}


def _read_every_initializer(graph: GraphProto) -> None:
    """ONNX Runtime prints a warning for each one that no node reads."""
    read = {name for part in _graphs(graph) for node in part.node for name in node.input}
    for name in _names(graph.initializer):
        if name not in read:
            graph.node.add(op_type="Identity", input=[name], output=[f"{name}/unused"])


def _define_markers(message: ModelProto) -> None:
    """To other runtimes, the ops that mark gradients only pass their first input on."""
    if all(entry.domain != DOMAIN for entry in message.opset_import):
        return
    standard = [entry for entry in message.opset_import if not entry.domain]
    body = [helper.make_node("Identity", ["x"], ["y"])]
    message.functions.extend(
        helper.make_function(DOMAIN, op, inputs, ["y"], body, standard, attrs)
        for op, (inputs, attrs) in MARKERS.items()
    )


def _rename(graph: GraphProto, new_name: Callable[[str], str]) -> None:
    for part in _graphs(graph):
        items: list[Any] = [*part.input, *part.output, *part.initializer]
        for item in items:
            item.name = new_name(item.name)
        for names in (names for node in part.node for names in (node.input, node.output)):
            names[:] = [name and new_name(name) for name in names]


def _graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for attr in (attr for node in graph.node for attr in node.attribute if attr.HasField("g")):
        yield from _graphs(attr.g)


def _names(protos: Iterable[TensorProto]) -> list[str]:
    return [proto.name for proto in protos]
