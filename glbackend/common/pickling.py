"""Pickles name one public function and a kind, so that the library's modules are free to move."""

from __future__ import annotations

import dataclasses
import importlib
from collections.abc import Callable
from typing import Any

from .errors import ModelError

FORMAT_VERSION = 3

_PACKAGE = __name__.partition(".")[0]
# Where each kind's maker is now. Pickles of versions 1 and 2 name those of that time themselves.
_MAKERS = {
    "tensor": "engine.convert:tensor",
    "dtype": "common.dtypes:as_dtype",
    "packed-array": "common.packing:PackedArray",
    "packed-matrix": "ops.packed:PackedMatrix",
    "graph-model": "models.graph.model:GraphModel",
    "layers-model": "models.layers.model:LayersModel",
    "onnx-model": "models.onnx.model:OnnxModel",
    "sgd": "optimizers.rules:_SGD",
    "adam": "optimizers.rules:_Adam",
    "adamw": "optimizers.rules:_AdamW",
    "rmsprop": "optimizers.rules:_RMSProp",
    "schedule": "optimizers.schedules:_named_schedule",
}
_KINDS = {f"{_PACKAGE}.{place}": kind for kind, place in _MAKERS.items()}


def unpickle(version: int, kind: str, *arguments: Any) -> Any:
    """Rebuild a tensor, a model or an optimiser. Pickles call this; allow it in an `Unpickler`."""
    if version > FORMAT_VERSION or kind not in _MAKERS:
        raise ModelError(
            f"this pickle holds a {kind} of format version {version}, which a later glbackend "
            f"wrote. This one reads up to version {FORMAT_VERSION}: upgrade it"
        )
    module, _, name = _MAKERS[kind].partition(":")
    return getattr(importlib.import_module(f"{_PACKAGE}.{module}"), name)(*arguments)


unpickle.__module__ = _PACKAGE


def reduced(maker: Callable[..., Any], *arguments: Any) -> tuple[Any, ...]:
    """What `__reduce__` returns for `maker(*arguments)`. A user's subclass is named as usual."""
    kind = _KINDS.get(f"{maker.__module__}:{maker.__qualname__}")
    return (unpickle, (FORMAT_VERSION, kind, *arguments)) if kind else (maker, arguments)


def reduced_by_fields(instance: Any) -> tuple[Any, ...]:
    """`__reduce__`, for a dataclass."""
    fields = dataclasses.fields(instance)
    return reduced(type(instance), *(getattr(instance, field.name) for field in fields))
