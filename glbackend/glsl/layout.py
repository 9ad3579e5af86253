"""Where a tensor's texels lie in a texture."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from ..common.errors import LimitError
from ..common.shapes import ceil_div, round_up

MAX_ELEMENTS = 2**28  # 1 GiB; Mesa refuses textures not much larger
TEXEL_BYTES = 16


class Layout(NamedTuple):
    """Texel `t` is in plane `t % planes`, at position `t // planes`, wrapped at `width`.

    Only block programs write more than one plane: each is a render target. Width and planes
    are powers of two. A width of 0 marks a lone texel that travels among the uniforms.
    """

    width: int
    height: int
    planes: int
    is_integer: bool
    is_half: bool = False  # 16-bit floats, which only a capture's own textures have

    @property
    def image_format(self) -> str:
        return "rgba32i" if self.is_integer else "rgba16f" if self.is_half else "rgba32f"

    @property
    def nbytes(self) -> int:
        return self.width * self.height * self.planes * TEXEL_BYTES >> self.is_half


class Blocking(NamedTuple):
    """How a fragment pass over blocks leaves a stack of matrices: not row-major, but with the rows
    of each block in the planes of its texture. Only kernels and captures hold such tensors."""

    rows: int  # of a matrix
    columns: int  # in texels


INLINE_FLOAT = Layout(0, 0, 1, False)
INLINE_INTEGER = Layout(0, 0, 1, True)


def max_elements(max_side: int) -> int:
    return min(MAX_ELEMENTS, 4 * max_side**2)


def check_size(elements: int, limit: int = MAX_ELEMENTS) -> None:
    if elements > limit:
        raise LimitError(f"a tensor may have {limit:,} elements, and this needs {elements:,}")


@lru_cache(maxsize=4096)
def layout_for(
    elements: int, is_integer: bool, planes: int, max_side: int, is_half: bool = False
) -> Layout:
    """Choose the texture for a tensor. Sizes come in buckets, so that the pool can reuse them."""
    check_size(elements, max_elements(max_side))
    positions = ceil_div(elements, 4 * planes)
    # Software renderers share out 64-pixel tiles among threads and shade 4 x 4 pixels at a time,
    # so grow to two tiles across, then to 32 rows, and only then grow wider.
    width = max(
        4,
        min(128, _power_of_two(ceil_div(positions, 4))),
        min(1024, _power_of_two(ceil_div(positions, 32))),
    )
    while width < max_side and positions > width * width * 4:
        width *= 2
    width = max(width, _power_of_two(ceil_div(positions, max_side)))
    rows = max(3, ceil_div(positions, width))
    rows = round_up(rows, 1 << max(0, rows.bit_length() - 4))
    # Mesa recompiles a program when a side changes between a power of two and not.
    rows += rows == _power_of_two(rows)
    return Layout(width, min(rows, max_side), planes, is_integer, is_half)


def _power_of_two(at_least: int) -> int:
    return 1 << max(0, at_least - 1).bit_length()
