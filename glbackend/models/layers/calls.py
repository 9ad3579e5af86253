"""The arguments that a functional model passes to a layer, in each form that files write them.

- Keras 2 and TF.js list a [layer, call, output, keywords] for each tensor of the first argument.
- Keras 3 writes {"args": ..., "kwargs": ...}, with marked tensors inside.
- `save` writes TF.js's form where that can say it all, and else {"positional", "keywords"}.
"""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...common.errors import ModelError
from ...common.shapes import as_int
from .config import snake_case


@dataclass(eq=False)
class Link:
    """A tensor: one output of one call of a layer."""

    layer: str = ""
    call: int = 0
    output: int = 0

    def written(self) -> list[Any]:
        return [self.layer, self.call, self.output]


@dataclass(frozen=True)
class Arguments:
    """Plain JSON values, with a `Link` for each tensor."""

    args: list[Any]
    kwargs: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def links(self) -> list[Link]:
        return list(leaves([self.args, self.kwargs], Link))


# Checks a call's arguments when the model loads, and arranges them as the layer wants them.
Binder = Callable[[Arguments], Arguments]


def leaves(value: Any, kind: Any) -> Iterator[Any]:
    """Every `kind` inside nested lists and dicts, in the order that Keras flattens them."""
    if isinstance(value, kind):
        yield value
    elif isinstance(value, (list, tuple, dict)):
        for item in [value[key] for key in sorted(value)] if isinstance(value, dict) else value:
            yield from leaves(item, kind)


def with_links(value: Any, replacement: Callable[[Link], Any]) -> Any:
    if isinstance(value, list):
        return [with_links(item, replacement) for item in value]
    if isinstance(value, dict):
        return {key: with_links(item, replacement) for key, item in value.items()}
    return replacement(value) if isinstance(value, Link) else value


def taking(*names: str, more_inputs: tuple[str, ...] = ()) -> Binder:
    """For a layer whose parameters, after its input, are `names`. It refuses any other.

    The one positional argument of the result lists the layer's inputs, which end with the tensors
    given for `more_inputs`. A null argument is one that was left out.
    """

    def bind(given: Arguments) -> Arguments:
        first, *rest = given.args or [None]
        if len(rest) > len(names):
            raise ModelError(f"it takes {1 + len(names)} arguments, got {len(given.args)}")
        named = dict(zip(names, rest, strict=False)) | given.kwargs
        named = {name: value for name, value in named.items() if value is not None}
        if unknown := sorted(named.keys() - {*names, "training"}):
            raise ModelError(f"the argument {' and '.join(unknown)} is not supported")
        inputs = [_tensors(first), *(_tensors(named.pop(name, [])) for name in more_inputs)]
        if not inputs[0]:
            raise ModelError("it is called on no tensor")
        return Arguments([[link for group in inputs for link in group]], named)

    return bind


def _tensors(value: Any) -> list[Link]:
    if constants := list(leaves(value, (int, float, str))):
        raise ModelError(f"it takes tensors, not the constant {reprlib.repr(constants[0])}")
    return list(leaves(value, Link))


def read_call(call: Any) -> Arguments:
    if isinstance(call, dict) and "positional" in call:
        return Arguments(list(_decoded(call["positional"])), dict(_decoded(call["keywords"])))
    if is_keras3_call(call):
        args, kwargs = list(_decoded(call["args"])), dict(_decoded(call.get("kwargs", {})))
        kwargs.pop("training", None)  # Keras 3 saves this argument, but never obeys it
        first = [name for name in ("inputs", "sequences", "query", "data") if name in kwargs]
        return Arguments(args or [kwargs.pop(name) for name in first], kwargs)
    keywords: dict[str, Any] = {}
    first = _listed(call, keywords)
    kwargs = {snake_case(name): _decoded(value) for name, value in keywords.items()}
    return Arguments(first if isinstance(first, list) and len(first) == 1 else [first], kwargs)


def is_keras3_call(call: Any) -> bool:
    return isinstance(call, dict) and "args" in call and call.keys() <= {"args", "kwargs"}


def write_call(call: Arguments) -> Any:
    args, kwargs = (with_links(part, Link.written) for part in (call.args, call.kwargs))
    first = call.args[0] if len(call.args) == 1 else None
    listed = first if isinstance(first, list) and len(first) > 1 else [first]
    if len(links := [item for item in listed if isinstance(item, Link)]) == len(listed):
        return [[*link.written(), kwargs] for link in links]
    return {"positional": args, "keywords": kwargs}


def read_links(value: Any) -> list[Link]:
    """A model's inputs or outputs."""
    return list(leaves(_decoded(value), Link))


def _listed(value: Any, keywords: dict[str, Any]) -> Any:
    """The first argument of a Keras 2 call. Each item repeats the others, for `keywords`."""
    if isinstance(value, dict):
        return {key: _listed(item, keywords) for key, item in value.items()}
    if not isinstance(value, list):
        raise ModelError(f"a layer is called on {reprlib.repr(value)}, which is no tensor")
    if not value or not isinstance(value[0], str):
        return [_listed(item, keywords) for item in value]
    keywords.update((value[3] or {}) if len(value) > 3 else {})
    return _decoded(value[2]) if value[0] == "_CONSTANT_VALUE" else _link(value)


def _link(value: list[Any]) -> Link:
    call, output = (as_int(number, "the number of a call or output", 0) for number in value[1:3])
    return Link(value[0], call, output)


def _decoded(value: Any) -> Any:
    if isinstance(value := plain(value), dict):
        if value.get("class_name") == "__keras_tensor__":
            return _link(value["config"]["keras_history"])
        return {key: _decoded(item) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    if len(value) in (3, 4) and isinstance(value[0], str) and isinstance(value[1], int):
        return _link(value)
    return [_decoded(item) for item in value]


def plain(value: Any) -> Any:
    """Unwrap the tuples and arrays that Keras marks as such, into lists."""
    marker = value.get("class_name") if isinstance(value, dict) else None
    if marker in ("__tuple__", "__numpy__", "__tensor__", "TensorShape"):
        value = value["items"] if "items" in value else value["config"]["value"]
    return [plain(item) for item in value] if isinstance(value, list) else value
