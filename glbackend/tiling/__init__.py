"""`tiled`: runs a function of a picture a tile at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..common.dtypes import Array, to_array
from ..common.errors import ArgumentError
from ..common.shapes import as_int
from ..common.trees import tree_map
from ..engine import Tensor, TensorLike, tensor
from ..engine.state import current_tracer
from ..engine.watching import LIVE_TAPES
from .functions import picture_function
from .planning import plan_tiles
from .running import join_on_host, join_with_ops, tile_numbers
from .tracing import Refusal

__all__ = ["tiled"]


def tiled(f: Any, tile: int = 512, overlap: int | None = None) -> Callable[[TensorLike], Any]:
    """Make a function, a model or a PyTorch module of one picture work in tiles.

    The result is the same as `f`'s, but the working memory is that of one tile: at most `tile`
    pixels a side (fewer for a wide network), and a margin. The margin and the scale are worked out
    from the kernels that `f` calls. If a result depends on the whole picture, as after a mean over
    it, that is an `ArgumentError` that names the layer. Then give `overlap`, the margin in the
    picture's pixels, and accept a result that differs from `f`'s.
    """
    function, tile = picture_function(f), as_int(tile, "tile", minimum=1)
    overlap = None if overlap is None else as_int(overlap, "overlap", minimum=0)

    def in_tiles(picture: TensorLike) -> Any:
        # An array stays on the host, where it may be larger than any tensor.
        x: Tensor | Array = picture if isinstance(picture, np.ndarray) else tensor(picture)
        dtype = x.dtype if isinstance(x, Tensor) else to_array(x.flat[:1])[1]
        try:
            directions = plan_tiles(
                function, x.shape, dtype, tile=tile, overlap=overlap, any_layout=True
            )
        except Refusal as error:
            raise ArgumentError(
                f"tiled: the function is not local, so tiles would leave seams: {error}. "
                "Give overlap=PIXELS to accept that"
            ) from error.__cause__
        tiles = tile_numbers(directions)
        if current_tracer() or LIVE_TAPES or len(tiles) == 1:
            return join_with_ops(function.call, x, directions)
        return tree_map(tensor, join_on_host(function.call, x, directions, tiles))

    in_tiles.__wrapped__ = f  # type: ignore[attr-defined]  # so that jit guards what f reads
    return in_tiles
