"""TensorList and TensorArray. Both are immutable here: an array lives in its flow value."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .... import ops
from ....common.dtypes import FLOAT32, DType
from ....common.errors import ArgumentError, LimitError
from ....engine import as_tensor
from ....engine.checks import check
from ....engine.watching import is_stand_in
from ...runtime import Value, dtype_of, int32, integer, integers, is_small, kernel
from ...runtime.needs import Int, Later
from ..attributes import PartialShape
from .registry import amend, define

MAX_LENGTH = 1_000_000


class _Row(NamedTuple):
    """An item that is still part of a tensor, so that a long list costs no op for each item."""

    stack: Value
    place: int

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.stack.shape[1:])


class PendingWrite(NamedTuple):
    """Stands for a list in the traced step of a loop, and takes one write. `place` says which."""

    place: int
    at: Any = None
    value: Any = None


class TensorList(NamedTuple):
    items: tuple[Any, ...]  # None where nothing has been written
    element_shape: PartialShape
    dtype: DType | None
    grows: bool = False

    def resized(self, length: int) -> TensorList:
        if not 0 <= length <= MAX_LENGTH:
            raise LimitError(f"a list holds 0 to {MAX_LENGTH} tensors, not {length}")
        return self._replace(items=self.items[:length] + (None,) * (length - len(self.items)))

    def written(self, indices: Sequence[int], values: Sequence[Any]) -> TensorList:
        if len(indices) != len(values):
            raise ArgumentError(f"got {len(indices)} indices for {len(values)} values")
        length = max(len(self.items), max(indices, default=-1) + 1)
        result = self.resized(length) if self.grows else self
        items = list(result.items)
        for index, value in zip(indices, values, strict=True):
            items[result.checked(index)] = value
        return result._replace(items=tuple(items))

    def checked(self, index: int) -> int:
        if not 0 <= index < len(self.items):
            raise ArgumentError(f"index {index} is out of range for a list of {len(self.items)}")
        return index

    def read(self, indices: Iterable[int], hint: PartialShape = None) -> list[Any]:
        """Items that were never written are zeros."""
        items = [self.items[self.checked(index)] for index in indices]
        items = [x.stack[x.place, ...] if isinstance(x, _Row) else x for x in items]
        if any(item is None for item in items):
            zeros = ops.zeros(self.shape(hint), self.dtype or FLOAT32)
            items = [zeros if item is None else item for item in items]
        return items

    def read_one(self, index: Value, hint: PartialShape = None) -> list[Any] | Later:
        """A list that is just one tensor's rows may be read at an index that has no value yet."""
        if is_stand_in(index) and index.size == 1 and self.items:
            first, *others = self._runs(range(len(self.items)))
            if (
                not others
                and isinstance(row := self.items[0], _Row)
                and len(first) == len(row.stack)
            ):
                at, after = index.reshape(()), f" is out of range for a list of {len(first)}"
                check((at < 0) | (at >= len(first)), ArgumentError, "index ", at, after)
                return [ops.gather(row.stack, at)]
        return Later() if is_stand_in(index) else self.read([integer(index)], hint)

    def _runs(self, indices: Iterable[int]) -> list[list[int]]:
        """Split indices into those of consecutive rows of one tensor, and those between them."""

        def source(pair: tuple[int, int]) -> tuple[int, int] | None:
            item = self.items[self.checked(pair[1])]
            return (id(item.stack), item.place - pair[0]) if isinstance(item, _Row) else None

        groups = itertools.groupby(enumerate(indices), source)
        return [[index for _, index in group] for _, group in groups]

    def shape(self, hint: PartialShape) -> tuple[int, ...]:
        if written := [item for item in self.items if item is not None]:
            return tuple(written[0].shape)
        known = [shape for shape in (self.element_shape, hint) if shape is not None]
        sizes = [{size for size in axis if size is not None} for axis in zip(*known, strict=False)]
        if not known or not all(sizes):
            raise ArgumentError(f"the shape of the list's elements is unknown: {known}")
        return tuple(axis.pop() for axis in sizes)

    def stacked(self, indices: Iterable[int] | None = None, hint: PartialShape = None) -> Any:
        parts = []
        for run in self._runs(range(len(self.items)) if indices is None else indices):
            if isinstance(row := self.items[run[0]], _Row):
                parts.append(row.stack[row.place : row.place + len(run)])
            elif all(map(is_small, items := self.read(run, hint))):
                parts.append(np.stack(items))
            else:
                parts.append(kernel("Pack", *items))
        if not parts:
            return ops.zeros((0, *self.shape(hint)), self.dtype or FLOAT32)
        if len(parts) == 1:
            return parts[0]
        is_on_host = all(isinstance(part, np.ndarray) for part in parts)
        return np.concatenate(parts) if is_on_host else kernel("Concat", *parts, axis=0)

    def joined(self, rest: PartialShape) -> list[Any]:
        if not self.items:
            rest = rest if self.element_shape is None else self.element_shape[1:]
            empty = self._replace(element_shape=rest).stacked()
            return [empty, int32([])]
        items = self.read(range(len(self.items)))
        return [kernel("Concat", *items, axis=0), int32([item.shape[0] for item in items])]


_WRITABLE = (TensorList, PendingWrite)


def _shape(value: Value) -> PartialShape:
    """A scalar -1 stands for an unknown rank."""
    return tuple(None if size < 0 else size for size in integers(value)) if value.ndim else None


def rows_of(x: Value) -> list[Any]:
    stack = x if is_small(x) else as_tensor(x)
    return [_Row(stack, place) for place in range(len(x))]


def _pieces(x: Value, lengths: Sequence[int]) -> list[Any]:
    ends = list(itertools.accumulate(lengths, initial=0))
    if ends[-1] != len(x):
        raise ArgumentError(f"the lengths add up to {ends[-1]}, and there are {len(x)} rows")
    return [x[start:end] for start, end in itertools.pairwise(ends)]


def _list_of(items: Sequence[Any], shape: PartialShape, source: Value) -> TensorList:
    return TensorList(tuple(items), shape, dtype_of(source))


def _scatter(
    x: Value, indices: Sequence[int], shape: PartialShape, length: int | None = None
) -> TensorList:
    reserved = TensorList((), shape, dtype_of(x), grows=True)
    reserved = reserved.resized(0 if length is None else max(length, 0))
    return reserved.written(indices, rows_of(x))._replace(grows=False)


def _set_item(
    items: Any, index: Value, x: Any, *, resize_if_index_out_of_bounds: bool = False
) -> Any:
    if isinstance(items, TensorList):
        items = items._replace(grows=resize_if_index_out_of_bounds)
    return _write(items, index, x)


def _write(items: TensorList | PendingWrite, index: Value, x: Any) -> Any:
    if isinstance(items, TensorList):
        return Later() if is_stand_in(index) else items.written([integer(index)], [x])
    if items.at is not None:
        raise ArgumentError("a step writes to one list twice")
    return items._replace(at=index, value=x)


def _pop(items: TensorList, shape: PartialShape) -> list[Any]:
    last = items.read([len(items.items) - 1], shape)
    return [items.resized(len(items.items) - 1), *last]


def _array(
    size: Int,
    *,
    dtype: DType = FLOAT32,
    element_shape: PartialShape = None,
    dynamic_size: bool = False,
) -> list[Any]:
    return [int32(0), TensorList((), element_shape, dtype, dynamic_size).resized(size)]


define(
    {
        "EmptyTensorList": lambda shape, most, *, element_dtype=FLOAT32: TensorList(
            (), shape, element_dtype
        ),
        "TensorListReserve": lambda shape, length, *, element_dtype=FLOAT32: TensorList(
            (), shape, element_dtype
        ).resized(length),
        "TensorListFromTensor": lambda x, shape: _list_of(rows_of(x), shape, x),
        "TensorListSplit": lambda x, shape, lengths: _list_of(_pieces(x, lengths), shape, x),
        "TensorListScatter TensorListScatterV2": _scatter,
        "TensorListSetItem": _set_item,
        "TensorListPushBack": lambda items, x: items._replace(items=(*items.items, x)),
        "TensorListPopBack": _pop,
        "TensorListResize": lambda items, length: items.resized(length),
        "TensorListLength": lambda items: int32(len(items.items)),
        "TensorListGetItem": lambda items, index, shape: items.read_one(index, shape),
        "TensorListGather": lambda items, indices, shape: items.stacked(indices, shape),
        "TensorListStack": lambda items, shape: items.stacked(hint=shape),
        "TensorListConcat TensorListConcatV2": lambda items, *hints, element_shape=None: (
            items.joined(element_shape and element_shape[1:])
        ),
        "TensorArrayV3": _array,
        "TensorArrayWriteV3": lambda _, index, x, flow: _write(flow, index, x),
        "TensorArrayScatterV3": lambda _, indices, x, flow: flow.written(indices, rows_of(x)),
        "TensorArraySplitV3": lambda _, x, lengths, flow: flow.written(
            range(len(lengths)), _pieces(x, lengths)
        ),
        "TensorArrayReadV3": lambda _, index, flow: flow.read_one(index),
        "TensorArrayGatherV3": lambda _, indices, flow, *, element_shape=None: flow.stacked(
            indices, element_shape
        ),
        "TensorArrayConcatV3": lambda _, flow, *, element_shape_except0=None: flow.joined(
            element_shape_except0
        ),
        "TensorArraySizeV3": lambda _, flow: int32(len(flow.items)),
        "TensorArrayCloseV3": lambda _: [],
    },
    takes={"shape": _shape, "length": integer, "lengths": integers, "indices": integers},
)
amend(
    """TensorListPopBack TensorListResize TensorListLength TensorListGetItem TensorListGather
    TensorListStack TensorListConcat TensorListConcatV2""",
    handles={0: TensorList},
)
amend("TensorListPushBack", handles={0: TensorList, 1: object})  # lists may hold lists
amend("TensorListSetItem", handles={0: _WRITABLE, 2: object})
amend("TensorArrayWriteV3", handles={-1: _WRITABLE})
amend(
    """TensorArrayScatterV3 TensorArraySplitV3 TensorArrayReadV3
    TensorArrayGatherV3 TensorArrayConcatV3 TensorArraySizeV3""",
    handles={-1: TensorList},
)
