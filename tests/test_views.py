"""Views, against the indices that they stand for. -1 marks padding."""

import math

import numpy as np

from glbackend.common.shapes import strides_of
from glbackend.common.views import (
    Axis,
    compose,
    join,
    padded_view,
    split_axes,
    transposed_view,
    view_of,
)


def indices_of(axes, offset):
    shape = [axis.extent for axis in axes]
    found, inside = np.full(shape, offset), np.ones(shape, bool)
    for axis, at in zip(axes, np.indices(shape, sparse=True), strict=True):
        found = found + (at - axis.start) * axis.stride
        inside = inside & (axis.start <= at) & (at < axis.stop)
    return np.where(inside, found, -1).ravel()


def some_shape(rng, size):
    shape = []
    while size > 1:
        shape.append(int(rng.choice([d for d in range(2, size + 1) if size % d == 0])))
        size //= shape[-1]
    return tuple(shape) or (1,)


def some_axes(rng, shape):
    """A random slice, reversal, pad, broadcast and transpose of `shape`, with its offset."""
    axes, offset = [], 0
    for extent, stride in zip(shape, strides_of(shape), strict=True):
        kept = range(extent)
        if rng.random() < 0.3:
            kept = kept[rng.integers(extent) :: rng.choice([1, 1, 2, -1, -2])]
        before, after = rng.integers(0, 3, 2).tolist() if rng.random() < 0.3 else (0, 0)
        size = before + len(kept) + after
        axes.append(Axis(size, kept.step * stride, before, before + len(kept)))
        offset += kept.start * stride
    axes += [Axis(2, 0)] * (rng.random() < 0.1)
    return [axes[i] for i in rng.permutation(len(axes))] if rng.random() < 0.5 else axes, offset


def test_a_composed_view_reads_what_the_two_did(rng):
    composed = 0
    for _ in range(2000):
        first = some_axes(rng, tuple(rng.integers(1, 6, rng.integers(1, 4)).tolist()))
        inner, shape = view_of(*first), tuple(axis.extent for axis in first[0])
        np.testing.assert_array_equal(indices_of(inner.axes, inner.offset), indices_of(*first))
        is_reshaped = rng.random() < 0.4
        outer = view_of(
            *some_axes(rng, some_shape(rng, math.prod(shape)) if is_reshaped else shape)
        )
        if (both := compose(outer, inner)) is not None:
            composed += 1
            through = indices_of(outer.axes, outer.offset)
            want = np.where(through < 0, -1, indices_of(inner.axes, inner.offset)[through])
            np.testing.assert_array_equal(indices_of(both.axes, both.offset), want)
    assert composed > 1600


def test_a_transpose_and_its_inverse_cancel():
    there, back = (
        transposed_view((2, 3, 5, 7), (0, 2, 3, 1)),
        transposed_view((2, 5, 7, 3), (0, 3, 1, 2)),
    )
    (view,) = join((back,), (there,))
    assert view.keeps_places and not view.is_padded


def test_a_reshape_across_moved_axes_leaves_a_chain():
    first, second = transposed_view((2, 3), (1, 0)), transposed_view((2, 3), (1, 0))
    assert join((second,), (first,)) == (second, first)


def test_merged_axes_split_again():
    view = padded_view((2, 3, 4), (2, 5, 4), (0, 1, 0))
    assert len(view.axes) == 2
    assert split_axes(view, (2, 5, 4)) == [
        [Axis(2, 12, 0, 2)],
        [Axis(5, 4, 1, 4)],
        [Axis(4, 1, 0, 4)],
    ]
    assert split_axes(view, (2, 4, 5)) is None
