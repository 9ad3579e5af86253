"""Ops that take evenly spaced parts of a tensor."""

from __future__ import annotations

from collections.abc import Sequence

from ..common.shapes import Axes
from ..engine import Tensor, TensorLike, run_kernel
from .base import op, run

__all__ = ["flip_left_right", "reverse", "slice", "split", "strided_slice", "unstack"]


@op
def slice(
    x: TensorLike, begin: int | Sequence[int], size: int | Sequence[int] | None = None
) -> Tensor:
    """The block that starts at `begin` and has the shape `size`, where -1 means "to the end".

    Trailing axes that the lists leave out are kept whole.
    """
    return run("Slice", [x], begin=begin, size=size)


@op
def strided_slice(
    x: TensorLike,
    begin: Sequence[int],
    end: Sequence[int],
    strides: Sequence[int] | None = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Tensor:
    """`x[begin[0]:end[0]:strides[0], ...]`, in TensorFlow's encoding.

    Bit `i` of a mask changes entry `i`: `begin_mask` and `end_mask` leave that bound out,
    `ellipsis_mask` makes it `...`, `new_axis_mask` None and `shrink_axis_mask` the int `begin[i]`.
    """
    return run(
        "StridedSlice",
        [x],
        begin=begin,
        end=end,
        strides=strides,
        begin_mask=begin_mask,
        end_mask=end_mask,
        ellipsis_mask=ellipsis_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
    )


@op
def reverse(x: TensorLike, axis: Axes = None) -> Tensor:
    """Reverse the order of the elements along `axis`, by default along every axis."""
    return run("Reverse", [x], dims=axis)


@op
def flip_left_right(image: TensorLike) -> Tensor:
    """Mirror images of shape [batch, height, width, channels]; the batch axis is optional."""
    return run("FlipLeftRight", [image])


@op
def split(x: TensorLike, num_or_size_splits: int | Sequence[int], axis: int = 0) -> list[Tensor]:
    """Cut `x` along `axis` into that many equal parts, or into parts of those sizes.

    One size may be -1, for what is left over.
    """
    return list(run_kernel("SplitV", [x], {"num_or_size_splits": num_or_size_splits, "axis": axis}))


@op
def unstack(x: TensorLike, axis: int = 0) -> list[Tensor]:
    """One tensor for each position along `axis`, without that axis."""
    return list(run_kernel("Unpack", [x], {"axis": axis}))
