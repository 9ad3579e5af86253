"""Sequences of tensors, and optional values. An optional that has a value is just that value."""

from __future__ import annotations

import enum
from typing import Annotated, Any, NamedTuple

import numpy as np

from .... import ops
from ....common.errors import ArgumentError, ModelError
from ....common.shapes import as_axis, as_int
from ...runtime import Value, integer, integers
from ...runtime.needs import OnHost
from ..elements import FLOAT, Element, element_of
from ..nodes import OnnxNode
from .control import as_value
from .registry import define, named_type, operation
from .shapes import pieces


class TensorSequence(NamedTuple):
    items: tuple[Any, ...]


class Absent(enum.Enum):
    """The value of an empty optional. None is taken: it marks a branch that did not run."""

    NOTHING = 0


def _items(sequence: Any) -> list[Any]:
    if not isinstance(sequence, TensorSequence):
        raise ModelError("expected a sequence")
    return list(sequence.items)


Position = Annotated[int, lambda value: integer(as_value(value))]


def _place(position: int | None, length: int) -> int:
    return as_axis(-1 if position is None else position, length, "position")


def _insert(sequence: Any, x: Any, position: Position | None = None) -> TensorSequence:
    items = _items(sequence)
    place = len(items) if position is None else position
    if abs(place) > len(items):
        raise ArgumentError(f"position {place} is out of range for {len(items)} items")
    items.insert(place, as_value(x))
    return TensorSequence(tuple(items))


def _erase(sequence: Any, position: Position | None = None) -> TensorSequence:
    items = _items(sequence)
    del items[_place(position, len(items))]
    return TensorSequence(tuple(items))


def _at(sequence: Any, position: Position) -> list[Any]:
    items = _items(sequence)
    return [items[_place(position, len(items))]]


def _join(sequence: Any, *, axis: int, new_axis: int = 0) -> Any:
    return (ops.stack if new_axis else ops.concat)(_items(sequence), axis)


define({"SequenceConstruct": lambda first, *rest: TensorSequence((first, *rest))})
define(
    {"SequenceEmpty": lambda *, dtype=0: TensorSequence(())},
    types=named_type("dtype", FLOAT),
)
define(
    {
        "SequenceInsert": _insert,
        "SequenceErase": _erase,
        "SequenceAt": _at,
        "SequenceLength": lambda sequence: np.array(len(_items(sequence)), np.int64),
        "ConcatFromSequence": _join,
        "OptionalHasElement": lambda x=None: np.array(x is not None and x is not Absent.NOTHING),
    },
    containers=True,
)


@operation("SplitToSequence")
def split_to_sequence(
    x: Value, split: OnHost | None = None, *, axis: int = 0, keepdims: int = 1
) -> TensorSequence:
    place = as_axis(axis, x.ndim)
    if split is not None and split.ndim:
        return TensorSequence(tuple(pieces(x, integers(split), place)))
    size, extent = as_int(1 if split is None else integer(split), "split", 1), x.shape[place]
    items = pieces(x, [min(size, extent - start) for start in range(0, extent, size)], place)
    if split is None and not keepdims:
        items = [item.reshape((*x.shape[:place], *x.shape[place + 1 :])) for item in items]
    return TensorSequence(tuple(items))


def _optional_types(node: OnnxNode) -> list[Element]:
    if node.inputs and node.input_types[0] is not None:
        return [node.input_types[0]]
    declared = node.attrs["type"]
    held = declared.sequence_type.elem_type if declared.HasField("sequence_type") else declared
    return [element_of(held.tensor_type.elem_type)]


@operation("Optional", types=_optional_types, ignores=("type",), containers=True)
def optional(x: Any = None) -> list[Any]:
    return [Absent.NOTHING if x is None else x]


@operation("OptionalGetElement", containers=True)
def optional_value(x: Any) -> list[Any]:
    if x is None or x is Absent.NOTHING:
        raise ArgumentError("the optional is empty")
    return [x]
