"""Turns a model or function into a call from tensors by name to tensors by name."""

from __future__ import annotations

import inspect
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...common.dtypes import STRING
from ...common.errors import ArgumentError, DTypeError
from ...common.trees import Static, Structure, flatten, unflatten
from ...compiler.function import settings_of
from ...engine import Tensor, as_tensor
from ...models import Model
from ...models.pytorch import from_torch

Tensors = dict[str, Tensor]


class NamedCall(NamedTuple):
    function: Callable[[Tensors], Tensors]
    examples: Tensors
    precision: str


def named_call(source: Any, examples: Any, outputs: str | Sequence[str] | None) -> NamedCall:
    if (torch := sys.modules.get("torch")) and isinstance(source, torch.nn.Module):
        source = from_torch(source, examples)
    if isinstance(source, Model):
        given = _numeric(source._check_inputs(examples))
        return NamedCall(lambda x: _numeric(source.predict(x, outputs)), given, source.precision)
    if not callable(source):
        raise DTypeError(
            f"export_webgl takes a model or a function, got {type(source).__name__}; "
            "open a model's file with load_model"
        )
    if outputs is not None:
        raise ArgumentError("`outputs` is for models; a function's outputs are what it returns")
    return _function_call(source, examples)


def _function_call(function: Callable[..., Any], examples: Any) -> NamedCall:
    """Arrays are inputs, named by their paths. Other arguments are fixed, as under jit."""
    arguments, apply = _bind(function, examples)
    leaves, structure = flatten(arguments)
    paths = enumerate(_paths(structure))
    places = _by_name([(path, i) for i, path in paths if hasattr(leaves[i], "__array__")], "inputs")
    if leaves and not places:
        raise ArgumentError("no example input is an array; lists and numbers are taken as fixed")

    def call(inputs: Tensors) -> Tensors:
        given = {place: inputs[name] for name, place in places.items()}
        filled = [given.get(place, leaf) for place, leaf in enumerate(leaves)]
        return _named_results(apply(unflatten(structure, filled)))

    tensors = {name: as_tensor(leaves[place]) for name, place in places.items()}
    return NamedCall(call, _numeric(tensors), settings_of(function).precision or "float32")


def _bind(function: Callable[..., Any], examples: Any) -> tuple[dict[Any, Any], Callable[..., Any]]:
    """Return the examples by name, and a function that takes them so.

    A dict, tuple or list holds the arguments if it fits the function, and else is its one argument.
    """
    signature = inspect.signature(function)

    def bound(*arguments: Any, **options: Any) -> inspect.BoundArguments | None:
        try:
            return signature.bind(*arguments, **options)
        except TypeError:
            return None

    def call_by_position(named: dict[str, Any]) -> Any:
        """Wherever it can, since the `argnums` of grad and the `donate` of jit count positions."""
        arguments = signature.bind(**named)
        return function(*arguments.args, **arguments.kwargs)

    if isinstance(examples, Mapping):
        if all(isinstance(key, str) for key in examples) and bound(**examples):
            return dict(examples), call_by_position
        if bound(examples):
            return dict(examples), function
    elif found := (type(examples) in (tuple, list) and bound(*examples)) or bound(examples):
        return found.arguments, lambda named: function(*type(found)(signature, named).args)
    given = list(examples) if isinstance(examples, Mapping) else type(examples).__name__
    raise ArgumentError(
        f"the example inputs ({given}) do not fit the function's parameters {signature}"
    )


def _named_results(returned: Any) -> Tensors:
    leaves, structure = flatten(returned)
    has_own_names = structure is not None and bool(_keys(structure))
    paths = _paths(structure, () if has_own_names else ("output",))
    if not leaves:
        raise ArgumentError("the function returns no tensor")
    return _numeric(_by_name(list(zip(paths, map(as_tensor, leaves), strict=True)), "outputs"))


def _keys(structure: Structure) -> Sequence[Any]:
    """The names of a container's parts. A list or a plain tuple has none."""
    assert structure is not None
    kind, keys, _ = structure
    return () if kind is Static else keys or getattr(kind, "_fields", ())


def _paths(structure: Structure, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The keys and positions that lead to each leaf, in the order of the leaves."""
    if structure is None:
        yield path
        return
    keys = _keys(structure)
    for place, child in enumerate(structure[2]):
        yield from _paths(child, (*path, str(keys[place] if place < len(keys) else place)))


def _by_name(items: Sequence[tuple[tuple[str, ...], Any]], what: str) -> dict[str, Any]:
    names = [".".join(path) for path, _ in items]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ArgumentError(f"two {what} would both be called {repeated[0]!r}; rename one")
    return {name: item for name, (_, item) in zip(names, items, strict=True)}


def _numeric(tensors: Tensors) -> Tensors:
    for name, item in tensors.items():
        if item.dtype is STRING:
            raise DTypeError(
                f"cannot export {name!r} for WebGL, since shaders hold no strings; "
                "turn text into numbers in JavaScript"
            )
    return tensors
