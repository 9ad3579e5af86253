"""Runs a function in tiles, with progress, and with results that may be too large for a tensor."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

from ...common.dtypes import Array, DType
from ...common.errors import ArgumentError, LimitError, OutOfMemoryError
from ...common.shapes import Shape, as_int
from ...common.trees import tree_map
from ...engine import Tensor, tensor
from ...tiling.functions import PictureFunction
from ...tiling.planning import plan_tiles
from ...tiling.running import join_on_host, join_with_ops, tile_numbers
from ...tiling.tracing import Refusal
from ..progress import progress_bar

Runner = Callable[[Tensor | Array], Any]  # arrays give arrays, and tensors give tensors


class NotLocalError(ArgumentError):
    """Tiles would give another result than the whole picture does."""


class Growth(NamedTuple):
    """A side of n pixels becomes `n * scale + extra`. Neighbouring tiles share `shared` pixels."""

    scale: Fraction
    extra: Fraction
    shared: Fraction = Fraction(0)

    def of(self, pixels: int) -> Fraction:
        return pixels * self.scale + self.extra


class TileCut(NamedTuple):
    """Tiles start `step` pixels apart. Later ones' results begin with `skipped` bad ones."""

    growth: Growth
    step: int
    skipped: int


class Tiler:
    """`declared` is the shape that `call` takes, with None for a size that is free."""

    def __init__(
        self,
        call: Callable[[Tensor], Any],
        declared: tuple[int | None, ...] | None,
        dtype: DType,
        *,
        tile: int,
        overlap: int | None,
        progress: bool,
    ) -> None:
        self._function, self._progress = PictureFunction(call, declared, dtype), progress
        self.tile = as_int(tile, "tile", minimum=1)
        self.overlap = None if overlap is None else as_int(overlap, "overlap", minimum=0)

    def cuts(self, shape: Shape) -> list[TileCut]:
        """Of the rows and of the columns, as they are for the first result."""
        found = []
        for direction in self._plan(shape):
            _, scale, extra, spoiled = direction.reaches[0]
            growth = Growth(scale, extra, (sum(spoiled) - extra) / scale)
            second = min(1, len(direction.starts) - 1)
            found.append(
                TileCut(growth, direction.starts[second], direction.kept(second, 0)[0].start)
            )
        return found

    def whole(self, x: Tensor | Array) -> Any:
        results = tree_map(tensor, self._function.call(tensor(x)))
        return results if isinstance(x, Tensor) else tree_map(Tensor.numpy, results)

    def in_tiles(self, shape: Shape) -> Runner:
        directions, call = self._plan(shape), self._function.call

        def run(x: Tensor | Array) -> Any:
            if isinstance(x, Tensor):
                return join_with_ops(call, x, directions)
            numbers = tile_numbers(directions)
            with progress_bar(numbers, "tile", self._progress and len(numbers) > 1) as tiles:
                return join_on_host(call, x, directions, tiles)

        return run

    def in_tiles_if_large(self, shape: Shape, pixels: int) -> Runner:
        """For a function of any size. One that is not local runs whole, if it can."""
        if pixels <= self.tile**2:
            return self.whole
        try:
            return self.in_tiles(shape)
        except NotLocalError as error:
            cause = str(error)

        def run(x: Tensor | Array) -> Any:
            try:
                return self.whole(x)
            except (LimitError, OutOfMemoryError) as error:
                raise ArgumentError(
                    f"the picture is too large to run whole ({error}), and tiles would leave "
                    f"seams ({cause}). Give an overlap to accept them, or a smaller size"
                ) from None

        return run

    def _plan(self, shape: Shape) -> Any:
        function = self._function
        try:
            return plan_tiles(function, shape, function.dtype, tile=self.tile, overlap=self.overlap)
        except Refusal as error:
            raise NotLocalError(str(error)) from None
