"""Restores a setting that early Keras 3 leaves out of its files, from the shapes that they record.

A transposed convolution's `output_padding` shows in the shape that the next layer was given.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import Any

from ...common.errors import ModelError
from .calls import plain
from .config import Entry

Sizes = list[int | None]


def restore_output_padding(entries: list[Entry]) -> list[Entry]:
    """`entries` are the layers of one model, as Keras wrote them."""
    if not any(map(_lacks_padding, entries)):
        return entries
    shapes: dict[tuple[str, int], Sizes] = {}  # what each call of a layer gave
    for entry in entries:
        for tensor in _tensors_in(entry.get("inbound_nodes")):
            name, call, _ = tensor["keras_history"]
            shapes[name, call] = plain(tensor["shape"])
    for entry, following in itertools.pairwise(entries):
        if "inbound_nodes" not in entry:  # a Sequential model's
            shapes[entry["config"]["name"], 0] = _input_shape(following)
    return [
        _with_padding(entry, shapes.get((entry["config"]["name"], 0), []))
        if _lacks_padding(entry)
        else entry
        for entry in entries
    ]


def _lacks_padding(entry: Entry) -> bool:
    is_transposed = re.fullmatch(r"Conv\dDTranspose", str(entry["class_name"]))
    return bool(is_transposed) and "output_padding" not in entry["config"]


def _tensors_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and "keras_history" in value:
        yield value
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors_in(item)


def _input_shape(entry: Entry) -> Sizes:
    recorded = [tensor["shape"] for tensor in _tensors_in(entry.get("inbound_nodes"))]
    built = (entry.get("build_config") or {}).get("input_shape") or []
    return list(plain(recorded[0] if recorded else built))


def _with_padding(entry: Entry, output_shape: Sizes) -> Entry:
    config, input_shape = entry["config"], _input_shape(entry)
    if not input_shape or len(output_shape) != len(input_shape):
        return entry
    space = slice(2, None) if config.get("data_format") == "channels_first" else slice(1, -1)
    settings = (plain(config[key]) for key in ("kernel_size", "dilation_rate", "strides"))
    same = config["padding"] == "same"
    usual, actual = [], []
    for before, after, taps, gap, stride in zip(
        input_shape[space], output_shape[space], *settings, strict=True
    ):
        span = (taps - 1) * gap + 1
        last = span % 2 if same else span  # what the last input adds, with a padding of 0
        usual.append((stride if same else max(span, stride)) - last)
        actual.append(None if None in (before, after) else after - (before - 1) * stride - last)
    if all(found in (None, expected) for found, expected in zip(actual, usual, strict=True)):
        return entry
    if None in actual:
        raise ModelError(
            f"the layer {config['name']!r} has an output_padding that this release of Keras did "
            "not save; add it to the layer's config, or export the model with a newer Keras"
        )
    return {**entry, "config": {**config, "output_padding": actual}}
