"""Runs a function on each tile, and joins the results."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .. import ops
from ..common.dtypes import Array
from ..common.errors import ArgumentError
from ..common.trees import flatten, unflatten
from ..engine import Tensor, tensor
from .planning import Direction

Function = Callable[[Tensor], Any]
Numbers = tuple[int, ...]  # a tile's row and column among the tiles


def tile_numbers(directions: Sequence[Direction]) -> list[Numbers]:
    return list(itertools.product(*(range(len(direction.starts)) for direction in directions)))


def join_on_host(
    function: Function,
    picture: Tensor | Array,
    directions: Sequence[Direction],
    tiles: Iterable[Numbers],
) -> Any:
    """The results as arrays. The GPU holds one tile at a time. `tiles` may be a progress bar."""
    wholes: dict[int, Array] = {}
    for numbers in tiles:
        results, structure = _results(function, _tile(picture, directions, numbers))
        for which, result in enumerate(results):
            kept, place = _subscripts(result, which, directions, numbers)
            if which not in wholes:
                sides = {d.reaches[which].axis: d.reaches[which].extent(d.size) for d in directions}
                shape = [sides.get(axis, extent) for axis, extent in enumerate(result.shape)]
                wholes[which] = np.empty(shape, result.dtype.numpy)
            wholes[which][place] = result.numpy()[kept]
    return unflatten(structure, wholes.values())


def join_with_ops(
    function: Function, picture: Tensor | Array, directions: Sequence[Direction]
) -> Any:
    """The results as tensors, made in a way that `jit` and `grad` can follow."""
    rows, columns = directions
    pieces: dict[tuple[int, int], list[Tensor]] = {}  # by result and row of tiles
    for numbers in tile_numbers(directions):
        results, structure = _results(function, _tile(picture, directions, numbers))
        for which, result in enumerate(results):
            kept, _ = _subscripts(result, which, directions, numbers)
            pieces.setdefault((which, numbers[0]), []).append(result[kept])
    wholes = []
    for which, (down, across) in enumerate(zip(rows.reaches, columns.reaches, strict=True)):
        bands = [ops.concat(pieces.pop((which, n)), across.axis) for n in range(len(rows.starts))]
        wholes.append(ops.concat(bands, down.axis))
    return unflatten(structure, wholes)


def _tile(picture: Tensor | Array, directions: Sequence[Direction], numbers: Numbers) -> Tensor:
    cut = [slice(None)] * picture.ndim
    for direction, number in zip(directions, numbers, strict=True):
        start = direction.starts[number]
        cut[direction.axis] = slice(start, start + direction.length)
    return tensor(picture[tuple(cut)])


def _results(function: Function, tile: Tensor) -> tuple[list[Tensor], Any]:
    """They may be arrays: outside `jit` and `grad`, that is what `np.tanh(x)` gives."""
    results, structure = flatten(function(tile))
    return [tensor(result) for result in results], structure


def _subscripts(
    result: Tensor, which: int, directions: Sequence[Direction], numbers: Numbers
) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """The part of a tile's result to keep, and its place in the whole."""
    kept, place = [slice(None)] * result.ndim, [slice(None)] * result.ndim
    for direction, number in zip(directions, numbers, strict=True):
        reach = direction.reaches[which]
        if result.shape[reach.axis :][:1] != (reach.extent(direction.length),):
            raise ArgumentError(
                f"a tile's result has shape {result.shape}, which does not follow from the "
                "function's results at other sizes"
            )
        kept[reach.axis], place[reach.axis] = direction.kept(number, which)
    return tuple(kept), tuple(place)
