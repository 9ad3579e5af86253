"""How an op says what it needs on the host, so that a stage knows where its capture must stop.

A parameter that is annotated `Ints`, `Int`, `Number`, `OnHost` or `Inspected` gets its input
converted, and its node waits for the replay while that input is a stand-in. An op whose need
depends on its settings or on what its inputs hold returns `Later` instead of reading them.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, get_args

import numpy as np

from ...common.dtypes import STRING, Array
from ...engine import Tensor
from ...engine.watching import is_stand_in
from .registry import Operation, signature_of
from .values import host, inspected, integer, integers, scalar

Ints = Annotated[Sequence[int], integers]
Int = Annotated[int, integer]
Number = Annotated[Any, scalar]
OnHost = Annotated[Array, host]
Inspected = Annotated[Array, inspected]

Reader = Callable[[Any], Any]


@dataclass(frozen=True)
class Later:
    """In place of results that cannot be had within a capture."""

    reason: str = "it needs the value of an input on the CPU"


UNSEEDED = Later("its random numbers need a seed, or a replay would repeat them")


def readers_of(
    function: Operation, count: int, named: Mapping[str | int, Reader] | None = None
) -> dict[int, Reader]:
    """What converts each of `count` inputs that is needed on the host, by its position.

    `named` stands for the annotations that a lambda cannot have, by name or by position.
    """
    readers = {**_annotated(function), **(named or {})}
    parameters = signature_of(function).parameters.values()
    names = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    names += [p.name for p in parameters if p.kind is p.VAR_POSITIONAL] * count
    return {
        place: readers[key]
        for place, name in enumerate(names[:count])
        for key in (name, place, place - count)
        if key in readers
    }


@functools.cache
def _annotated(function: Operation) -> dict[str | int, Reader]:
    return {
        name: option.__metadata__[0]
        for name, hint in inspect.get_annotations(function, eval_str=True).items()
        for option in (hint, *get_args(hint))
        if hasattr(option, "__metadata__")
    }


def with_readers(function: Operation, readers: Mapping[int, Reader]) -> Operation:
    def converted(*inputs: Any, **attrs: Any) -> Any:
        given = list(inputs)
        for place, read in readers.items():
            if given[place] is not None:
                given[place] = read(given[place])
        return function(*given, **attrs)

    return converted if readers else function


def mixes_text_with_stand_ins(inputs: Sequence[Any]) -> bool:
    """Text stays on the host, so whatever moves or chooses it is needed there too."""
    return any(map(is_stand_in, inputs)) and any(map(_is_text, inputs))


def _is_text(value: Any) -> bool:
    if isinstance(value, Tensor):
        return value.dtype is STRING
    return isinstance(value, np.ndarray) and value.dtype.kind == "O"
