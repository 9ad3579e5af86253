"""Rewrites how a functional model's layers are connected, as near to TF.js's form as it can."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from ...common.errors import ModelError
from .calls import Arguments, Link, is_keras3_call, leaves, read_call, read_links, write_call
from .config import Entry, Release
from .functions import USERS_LAYERS
from .layer import LAYERS, MODELS
from .operations import KERAS_OP
from .recurrent import RECURRENT, SEQUENCES_LOSE_MASKS

_OPS_THAT_TFJS_HAS = ("Add", "Multiply", "Maximum", "Minimum", "Concatenate")
_KEEP_THEIR_MASK = ("Dense", "Dropout", "SpatialDropout1D", "LayerNormalization", "Activation")


@dataclass
class _CalledLayer:
    """A layer of the model, and its calls."""

    entry: Entry
    kind: str
    calls: list[Arguments]


Members = dict[str, _CalledLayer]


def connect(config: dict[str, Any], keras: Release) -> None:
    """Replace the layers, inputs and outputs in `config`, and drop the layers that none needs."""
    members: Members = {}
    for entry in config["layers"]:
        name = entry.get("name") or entry["config"]["name"]
        if name in members:
            raise ModelError(f"two layers are named {name!r}")
        members[name] = _read_member(entry)
    inputs, outputs = read_links(config["input_layers"]), read_links(config["output_layers"])
    if any(is_keras3_call(call) for it in config["layers"] for call in it.get("inbound_nodes", [])):
        _align_keras3_outputs(members, outputs)
    if keras < SEQUENCES_LOSE_MASKS:
        for member in members.values():
            member.calls = [_without_implied_mask(members, call) for call in member.calls]
    _number_nested_calls(members, outputs)
    needed = _upstream(members, [link.layer for link in inputs + outputs])
    config["layers"] = [
        {
            **member.entry,
            "class_name": member.kind,
            "name": name,
            "inbound_nodes": [write_call(call) for call in member.calls],
        }
        for name, member in members.items()
        if name in needed
    ]
    config["input_layers"] = [link.written() for link in inputs]
    config["output_layers"] = [link.written() for link in outputs]


def _read_member(entry: Entry) -> _CalledLayer:
    kind, written = entry["class_name"], entry.get("inbound_nodes", [])
    calls = [read_call(call) for call in written]
    if not isinstance(kind, str) or kind in USERS_LAYERS or kind.endswith("OpLambda"):
        return _CalledLayer(entry, kind, calls)
    if not (any(map(is_keras3_call, written)) and _is_op(entry)):
        return _CalledLayer(entry, kind, [_flattened(kind, call) for call in calls])
    if kind in _OPS_THAT_TFJS_HAS and all(_merges_like_a_layer(kind, call) for call in written):
        as_layer = {**entry, "config": {**entry["config"], "ends_mask": True}}
        return _CalledLayer(as_layer, kind, [Arguments([call.links]) for call in calls])
    return _CalledLayer(entry, KERAS_OP + kind, calls)


def _is_op(entry: Entry) -> bool:
    """Whether a Keras 3 entry is an op, such as `a + b`. Some ops have the names of layers."""
    if "module" in entry:  # the converter removes this key, so most files lack it
        return str(entry["module"]).startswith("keras.src.ops")
    kind, config = entry["class_name"], entry["config"]
    is_layer = "trainable" in config or isinstance(config.get("dtype"), dict) or "layers" in config
    return not is_layer and (KERAS_OP + kind in LAYERS or kind not in LAYERS)


def _merges_like_a_layer(kind: str, call: dict[str, Any]) -> bool:
    """Whether an op's operands are all tensors of one rank: a layer broadcasts otherwise."""
    operands = call["args"][0] if kind == "Concatenate" else call["args"]
    if call.get("kwargs") or not isinstance(operands, list) or len(operands) < 2:
        return False
    if not all(isinstance(it, dict) and "keras_history" in it.get("config", {}) for it in operands):
        return False
    ranks = {len(operand["config"]["shape"]) for operand in operands}
    return len(ranks) == 1 and 0 not in ranks


def _flattened(kind: str, call: Arguments) -> Arguments:
    """TF.js takes one flat list of inputs, which ends with a recurrent layer's initial states."""
    kwargs = {key: value for key, value in call.kwargs.items() if value is not None}
    inputs = list(call.args)
    if kind in (*RECURRENT, "Bidirectional"):
        inputs.append(kwargs.pop("initial_state", None))
    if len(call.args) != 1 or any(True for _ in leaves(inputs, (int, float, str))):
        return call  # the layer takes these as they are, or refuses them
    links = list(leaves(inputs, Link))
    return Arguments(links if len(links) == 1 else [links], kwargs)


def _upstream(members: Members, names: list[str]) -> set[str]:
    found: set[str] = set()
    while names:
        if (name := names.pop()) not in members:
            raise ModelError(f"no layer is named {name!r}")
        if name not in found:
            found.add(name)
            names += [link.layer for call in members[name].calls for link in call.links]
    return found


def _without_implied_mask(members: Members, call: Arguments) -> Arguments:
    """Drop a `mask` argument that is just the mask that the input carries.

    Early Keras 3 spells an Embedding's mask out, as an op that TF.js lacks.
    """
    mask = call.kwargs.get("mask")
    if not isinstance(mask, Link) or len(call.links) != 2:
        return call
    test, operands = _origin(members, mask)
    tokens = _masked_tokens(members, next(leaves(call.args, Link), None))
    if test is None or test.kind != f"{KERAS_OP}NotEqual" or tokens is None:
        return call
    if [it.written() if isinstance(it, Link) else it for it in operands] != [tokens.written(), 0]:
        return call
    return Arguments(call.args, {key: it for key, it in call.kwargs.items() if key != "mask"})


def _masked_tokens(members: Members, link: Link | None) -> Link | None:
    """The input of the Embedding whose mask `link` is sure to carry, if there is one."""
    for _ in members:  # a damaged file may hold a cycle
        member, args = _origin(members, link)
        if member is None or not (link := next(leaves(args, Link), None)):
            break
        config = member.entry["config"]
        if member.kind == "Embedding":
            return link if config.get("mask_zero") else None
        inner = config["layer"]["config"] if member.kind == "Bidirectional" else config
        if member.kind not in _KEEP_THEIR_MASK and not inner.get("return_sequences"):
            break
    return None


def _origin(members: Members, link: Link | None) -> tuple[_CalledLayer | None, list[Any]]:
    """The layer whose first output `link` is, and its positional arguments."""
    member = members.get(link.layer) if link and not link.output else None
    if link is None or member is None or link.call >= len(member.calls):
        return None, []
    return member, member.calls[link.call].args


def _align_keras3_outputs(members: Members, outputs: list[Link]) -> None:
    """Keras 3 counts a nested functional model's calls from 1 here, and from 0 elsewhere."""
    for link in outputs:
        if link.call and link.layer in members and members[link.layer].kind == "Functional":
            link.call -= 1


def _number_nested_calls(members: Members, outputs: list[Link]) -> None:
    """Make a nested model's calls count from 1, whichever way the file counts them."""
    uses = defaultdict(list)
    inner = [link for member in members.values() for call in member.calls for link in call.links]
    for link in outputs + inner:
        uses[link.layer].append(link)
    for name, links in uses.items():
        if name in members and members[name].kind in MODELS:
            shift = 1 - min(link.call for link in links)
            for link in links:
                link.call = 1 if len(members[name].calls) == 1 else link.call + shift
