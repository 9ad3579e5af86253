"""The table of ONNX ops.

An op is a function. A node's inputs are its positional arguments, with None for one that is left
out, and the node's attributes are its keywords. So a setting that moved from an attribute to an
input, as Squeeze's `axes` did, is one parameter. A subgraph arrives as a function that returns a
list. An op may also ask for `node`, which knows the opset and the element types, and for
`environment`. It returns one value, or a list of them.

Values are tensors or, if they are constants or shapes, NumPy arrays. The public ops take both.
An input that is needed on the host has one of the annotations in `runtime/needs.py`.
"""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ....common.errors import ModelError
from ...runtime.registry import Operation as Operation
from ...runtime.registry import Registry, signature_of
from ..elements import Element, element_of
from ..nodes import OnnxNode

EVERY = range(2**31)  # as a set of positions: all of the inputs

_SPECIAL = frozenset(["node", "environment"])  # the keywords that are not attributes


@functools.cache
def keywords_of(function: Operation) -> frozenset[str]:
    parameters = signature_of(function).parameters.values()
    return frozenset(p.name for p in parameters if p.kind is not p.VAR_POSITIONAL)


@functools.cache
def _most_inputs(function: Operation) -> float:
    kinds = [parameter.kind for parameter in signature_of(function).parameters.values()]
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return math.inf
    return kinds.count(inspect.Parameter.POSITIONAL_OR_KEYWORD)


@dataclass(frozen=True)
class Definition:
    function: Operation
    # A NumPy form with one output, for small constants and shapes, and for 64-bit values.
    on_host: Operation | None = None
    # The outputs' element types, where the schema does not settle them.
    types: Callable[[OnnxNode], Sequence[Element]] | None = None
    # The values that each attribute may have. A node with another is unsupported.
    choices: Mapping[str, Collection[Any]] = field(default_factory=dict)
    # Attributes that are no parameter: they change nothing, or the op reads them from `node`.
    ignores: Collection[str] = ()
    # The positions of the inputs that can make an integer result overflow.
    grows: Collection[int] = ()
    # The positions of the inputs whose values it only compares, or moves to its first output.
    moves: Collection[int] = ()
    # The positions of the float inputs that are settings or statistics, and are not learned.
    fixed: Collection[int] = ()
    # Whether inputs may be sequences or empty optionals.
    containers: bool = False
    # Whether it reads its data back and works on the CPU, as it must if data decides a shape.
    host: bool = False
    # Whether it draws random numbers.
    draws: bool = False
    # A node that this refuses is left to the op's function body in the standard.
    accepts: Callable[[OnnxNode], bool] = lambda node: True

    def check(self, node: OnnxNode) -> list[str]:
        """Return what is unsupported about a node, and raise if it is malformed."""
        known = keywords_of(self.function) - _SPECIAL
        others = node.attrs.keys() - known - set(self.ignores)
        parts = [f"the attribute {key}" for key in others if not key.startswith("_")]
        parts += [
            f"{key}={node.attrs[key]!r}"
            for key, allowed in self.choices.items()
            if key in node.attrs and node.attrs[key] not in allowed
        ]
        if len(node.inputs) > _most_inputs(self.function):
            parts.append(f"{len(node.inputs)} inputs")
        if not parts:
            given = tuple(edge is not None for edge in node.inputs)
            attrs = known.intersection(node.attrs)
            _check_arguments(self.function, given, attrs, may_lack=self.containers)
        return [f"{node.op} with {part}" for part in parts]


@functools.lru_cache(maxsize=4096)
def _check_arguments(
    function: Operation, given: tuple[bool, ...], attrs: frozenset[str], *, may_lack: bool
) -> None:
    """`given` says which inputs a node has. With `may_lack`, the op looks for gaps itself."""
    signature = signature_of(function)
    keywords = dict.fromkeys(attrs | keywords_of(function) & _SPECIAL, True)
    try:
        bound = signature.bind(*given, **keywords)
    except TypeError as error:
        raise ModelError(
            f"its {len(given)} inputs and its attributes do not fit: {error}"
        ) from None
    for name, value in bound.arguments.items():
        parameter = signature.parameters[name]
        is_given = all(value) if parameter.kind is parameter.VAR_POSITIONAL else value
        if not is_given and parameter.default is not None and not may_lack:
            raise ModelError(f"its input {name} is missing")


def named_type(attr: str, default: Element) -> Callable[[OnnxNode], list[Element]]:
    """For `types`: the type of the one output is named by an attribute, which may be left out."""
    return lambda node: [element_of(node.attrs[attr]) if node.attrs.get(attr) else default]


# A name outside ONNX's own domain starts with that domain.
OPERATIONS = Registry(Definition)
define, operation = OPERATIONS.define, OPERATIONS.operation
