"""Rewrites how a functional model's layers are connected, in the form of Keras 2 and TF.js.

There a call is a list of [layer, call, output, options], one for each input. Keras 3 writes
{"args": ..., "kwargs": ...} with tensors inside, and spells out the ops that compute masks.
"""

from __future__ import annotations

import reprlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ...errors import ModelError
from ...shapes import as_int
from .config import Entry
from .network import MODELS

Link = list[Any]
Node = list[Link]

_OPS_THAT_ARE_LAYERS = ("Add", "Subtract", "Multiply", "Maximum", "Minimum", "Concatenate")


def connect(config: dict[str, Any]) -> None:
    """Replace the layers, inputs and outputs in `config`, and drop the layers that none needs."""
    layers: dict[str, Entry] = {}
    for given in config["layers"]:
        name = given.get("name") or given["config"]["name"]
        if name in layers:
            raise ModelError(f"two layers are named {name!r}")
        nodes = given.get("inbound_nodes", [])
        layers[name] = {**given, "name": name, "inbound_nodes": list(map(_node, nodes))}
        if _is_op(given) and not all(_is_layer_call(given, node) for node in nodes):
            layers[name]["class_name"] = f"keras.ops.{given['class_name']}"
    inputs, outputs = (list(_links(config[key])) for key in ("input_layers", "output_layers"))
    if any(
        isinstance(node, dict) for it in config["layers"] for node in it.get("inbound_nodes", [])
    ):
        _align_keras3_outputs(layers, outputs)
    _drop_implied_masks(layers)
    _number_nested_calls(layers, outputs)
    needed = _upstream(layers, [link[0] for link in inputs + outputs])
    config["layers"] = [entry for name, entry in layers.items() if name in needed]
    config["input_layers"], config["output_layers"] = inputs, outputs


def _links(value: Any) -> Iterator[Link]:
    """Every [layer, call, output] in nested arguments, in the order that Keras flattens them."""
    if isinstance(value, dict):
        if value.get("class_name") == "__keras_tensor__":
            yield from _links(value["config"]["keras_history"])
        else:
            yield from _links([value[key] for key in sorted(value)])
    elif isinstance(value, list):
        if len(value) in (3, 4) and isinstance(value[0], str) and isinstance(value[1], int):
            yield [value[0], value[1], as_int(value[2], "the number of an output")]
        else:
            for item in value:
                yield from _links(item)


def _node(node: Any) -> Node:
    """Initial states become further inputs; only the options `mask` and `training` remain."""
    if isinstance(node, dict):
        # Keras 3 records the default of `training`, and overrides it when it trains.
        options = {**node.get("kwargs", {}), "training": None}
        arguments = [node.get("args"), options.get("inputs"), options.get("sequences")]
    else:
        arguments, options = node, _options(node)
    links = [*_links(arguments), *_links(options.get("initial_state"))]
    kept: dict[str, Any] = {"training": False} if options.get("training") is False else {}
    if masks := list(_links(options.get("mask"))):
        kept["mask"] = masks[0]
    return [[*link, kept] for link in links]


def _options(node: Any) -> dict[str, Any]:
    while isinstance(node, (list, dict)) and node:
        first = node[0] if isinstance(node, list) else next(iter(node.values()))
        if isinstance(first, str):
            return dict(node[3] or {}) if len(node) > 3 else {}
        node = first
    raise ModelError(f"a layer is called on no tensor: {reprlib.repr(node)}")


def _is_op(entry: Entry) -> bool:
    return str(entry.get("module")).startswith("keras.src.ops")


def _is_layer_call(entry: Entry, node: Any) -> bool:
    """Whether an op, such as `a + b`, does what the layer of its name does."""
    arguments = node["args"][0] if entry["class_name"] == "Concatenate" else node["args"]
    return (
        entry["class_name"] in _OPS_THAT_ARE_LAYERS
        and len(list(_links(arguments))) == len(arguments) > 1
        and len({len(item["config"]["shape"]) for item in arguments}) == 1
    )


def _all_links(entry: Entry) -> Iterator[Link]:
    for node in entry["inbound_nodes"]:
        yield from node
        if node and "mask" in node[0][3]:
            yield node[0][3]["mask"]


def _upstream(layers: dict[str, Entry], names: list[str]) -> set[str]:
    found: set[str] = set()
    while names:
        if (name := names.pop()) not in layers:
            raise ModelError(f"no layer is named {name!r}")
        if name not in found:
            found.add(name)
            names += [link[0] for link in _all_links(layers[name])]
    return found


def _drop_implied_masks(layers: dict[str, Entry]) -> None:
    """Forget the masks that come from Embedding and Masking layers: they travel by themselves."""
    masked = {
        link[0]
        for entry in layers.values()
        if entry["class_name"] in ("Embedding", "Masking", "TimeDistributed", *MODELS)
        for link in _all_links(entry)
    }
    users = defaultdict(list)
    for name in filter(lambda name: _is_op(layers[name]), layers):
        for link in _all_links(layers[name]):
            users[link[0]].append(name)
    implied: set[str] = set()
    waiting = [op for name in masked for op in users[name] if _is_zero_test(layers[op])]
    while waiting:
        if (name := waiting.pop()) not in implied:
            implied.add(name)
            waiting += users[name]
    for entry in layers.values():
        for node in filter(None, entry["inbound_nodes"]):
            if node[0][3].get("mask", [None])[0] in implied:
                del node[0][3]["mask"]


def _is_zero_test(entry: Entry) -> bool:
    return bool(entry["class_name"] == "keras.ops.NotEqual")


def _align_keras3_outputs(layers: dict[str, Entry], outputs: list[Link]) -> None:
    """Keras 3 counts a nested functional model's calls from 1 here, and from 0 elsewhere."""
    for link in outputs:
        if link[1] and layers.get(link[0], {}).get("class_name") == "Functional":
            link[1] -= 1


def _number_nested_calls(layers: dict[str, Entry], outputs: list[Link]) -> None:
    """Make a nested model's calls count from 1, whichever way the file counts them."""
    uses = defaultdict(list)
    for link in [*outputs, *(link for entry in layers.values() for link in _all_links(entry))]:
        uses[link[0]].append(link)
    for name, links in uses.items():
        if layers.get(name, {}).get("class_name") in MODELS:
            shift = 1 - min(link[1] for link in links)
            only_call = len(layers[name]["inbound_nodes"]) == 1
            for link in links:
                link[1] = 1 if only_call else link[1] + shift
