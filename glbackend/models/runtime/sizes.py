"""A model's arithmetic on shapes, while some of its sizes are symbols."""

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
        return backend().upload_sized(self.numbers, self.shape, as_dtype(self.dtype))

    def taken_apart(self) -> Parts:
        are_free = [is_symbol(item) and isinstance(item, int) for item in self.numbers]
        are_free = [flag and self.dtype.kind in "iu" for flag in are_free]
        shape, dtype = self.shape, self.dtype

        def build(numbers: Sequence[Any]) -> SizeArray:
            pairs = zip(numbers, are_free, strict=True)
            return SizeArray(tuple([FreeSize(n) if flag else n for n, flag in pairs]), shape, dtype)

        return build, self.numbers


def array_of(numbers: Sequence[Any], dtype: Any, shape: Shape | None = None) -> Any:
    """A vector by default. It is an ordinary array unless there is a symbol."""
    found = SizeArray(tuple(numbers), (len(numbers),) if shape is None else shape, np.dtype(dtype))
    return usable(found)


def usable(value: SizeArray) -> Any:
    return value if any(map(is_symbol, value.numbers)) else value.numpy()


def computed(function: Callable[[list[Any]], Array], inputs: Sequence[Any]) -> Any:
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


def moved(function: Callable[..., Any], inputs: Sequence[Any], places: Collection[int]) -> Any:
    """For an op that only moves the numbers of the inputs at `places`: it moves labels instead."""
    table: list[Any] = []
    given = list(inputs)
    for place, value in enumerate(inputs):
        if place in places:
            given[place] = np.arange(len(table), len(table) + value.size).reshape(value.shape)
            table += value.numbers if type(value) is SizeArray else value.ravel().tolist()
    dtype = next(value.dtype for value in inputs if type(value) is SizeArray)

    def restored(labels: Array) -> Any:
        return array_of([table[label] for label in labels.ravel().tolist()], dtype, labels.shape)

    result = function(*given)
    return list(map(restored, result)) if type(result) is list else restored(result)
