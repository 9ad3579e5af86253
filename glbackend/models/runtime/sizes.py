"""The small arrays in which a model computes with its shapes, even if those hold symbols."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...common.dtypes import Array, as_dtype
from ...common.shapes import Shape
from ...common.symbols import derive, is_symbol, pin
from ...common.templates import Parts
from ...compiler.generalising import FreeSize
from ...engine import Tensor, backend

HOST_SIZE = 128  # constants and shape arithmetic up to this many elements stay in NumPy


@dataclass(frozen=True)
class SizeArray:
    """Takes the place of a small array on the host, some of whose numbers are symbols.

    From a template it comes with numbers instead. It then goes to the next stage as an argument,
    where those become symbols again.
    """

    numbers: tuple[Any, ...]
    shape: Shape = field(metadata={"static": True})
    dtype: np.dtype[Any] = field(metadata={"static": True})

    @property
    def size(self) -> int:
        return len(self.numbers)

    def numpy(self) -> Array:
        return np.array(list(map(pin, self.numbers)), self.dtype).reshape(self.shape)

    def tensor(self) -> Tensor:
        return backend().upload_computed(_listed, self.numbers, self.shape, as_dtype(self.dtype))

    def taken_apart(self) -> Parts:
        are_free = [is_symbol(item) and self.dtype.kind in "iu" for item in self.numbers]
        shape, dtype = self.shape, self.dtype

        def build(numbers: Sequence[Any]) -> SizeArray:
            pairs = zip(numbers, are_free, strict=True)
            return SizeArray(tuple([FreeSize(n) if flag else n for n, flag in pairs]), shape, dtype)

        return build, self.numbers


def is_small(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size <= HOST_SIZE


def _listed(*numbers: Any) -> tuple[Any, ...]:
    return numbers


def array_of(numbers: Sequence[Any], dtype: Any, shape: Shape | None = None) -> Any:
    """A vector by default. It is an ordinary array unless there is a symbol."""
    found = SizeArray(tuple(numbers), (len(numbers),) if shape is None else shape, np.dtype(dtype))
    return usable(found)


def usable(value: SizeArray) -> Any:
    return value if any(map(is_symbol, value.numbers)) else value.numpy()


def taking_sizes(
    run: Callable[..., Any],
    read: Collection[int],
    moves: Collection[int],
    on_host: Callable[[list[Any]], Array] | None,
) -> Callable[..., Any]:
    """Let `run(inputs, ...)`, which is a node's op, take a `SizeArray` for any input.

    It reads the inputs at the places `read` as numbers itself. If it only moves the elements of
    some inputs, `moves` has their places. `on_host` is its NumPy form, if it has one.
    """

    def run_on_sizes(inputs: Sequence[Any], *others: Any) -> Any:
        if SizeArray not in map(type, inputs):
            return run(inputs, *others)
        places = [place for place, value in enumerate(inputs) if type(value) is SizeArray]
        if all(type(value) is SizeArray or value is None or is_small(value) for value in inputs):
            has_labels = inputs[places[0]].dtype.itemsize >= 4  # a narrower type has too few
            if has_labels and all(place in moves for place in places):
                return _moved(lambda labels: run(labels, *others), inputs, moves)
            if on_host:
                return _computed(on_host, inputs)
        given = list(inputs)
        for place in places:
            given[place] = given[place] if place in read else given[place].tensor()
        return run(given, *others)

    return run_on_sizes


def _computed(function: Callable[[list[Any]], Array], inputs: Sequence[Any]) -> Any:
    """`function(inputs)`, which is called again with arrays for each new size."""
    forms = [(x.shape, x.dtype) if type(x) is SizeArray else x for x in inputs]

    def on_numbers(*numbers: Any) -> tuple[Any, ...]:
        given = iter(numbers)
        arrays = [
            np.fromiter(given, x[1], math.prod(x[0])).reshape(x[0]) if type(x) is tuple else x
            for x in forms
        ]
        result = function(arrays)
        return (result.shape, result.dtype), *result.ravel().tolist()

    found = derive(on_numbers, *[n for x in inputs if type(x) is SizeArray for n in x.numbers])
    shape, dtype = pin(derive(operator.getitem, found, 0))
    places = range(1, math.prod(shape) + 1)
    return array_of([derive(operator.getitem, found, place) for place in places], dtype, shape)


def _moved(function: Callable[..., Any], inputs: Sequence[Any], places: Collection[int]) -> Any:
    """Run the op on labels, in place of the numbers that it moves."""
    dtype = next(value.dtype for value in inputs if type(value) is SizeArray)
    table: list[Any] = []
    given = list(inputs)
    for place, value in enumerate(inputs):
        if place in places:
            labels = np.arange(len(table), len(table) + value.size, dtype=dtype)
            given[place] = labels.reshape(value.shape)
            table += value.numbers if type(value) is SizeArray else value.ravel().tolist()

    def restored(labels: Array) -> Any:
        return array_of([table[int(label)] for label in labels.flat], dtype, labels.shape)

    result = function(given)
    return list(map(restored, result)) if type(result) is list else restored(result)
