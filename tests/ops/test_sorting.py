import numpy as np
import pytest
from costs import blank, cost_of
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import glbackend as gb
from glbackend.kernels import sorting


@given(st.integers(0, 5), st.integers(0, 700), st.data())
def test_topk_is_a_stable_sort_cut_short(rows, extent, data):
    k = data.draw(st.integers(0, extent))
    x = np.random.default_rng(0).integers(-40, 40, (rows, extent)) / 4
    values, indices = gb.topk(x, k)
    assert_array_equal(indices, np.argsort(-x, kind="stable")[:, :k])
    assert_array_equal(values, -np.sort(-x)[:, :k])


@pytest.mark.parametrize("k", [24, 100, 1000, 9001])
def test_rows_long_enough_for_whole_strips(k, rng):
    x = rng.integers(-500, 500, (5, 9001))
    assert_array_equal(gb.topk(x, k)[1], np.argsort(-x, kind="stable")[:, :k])


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_sort_along_any_axis(axis, rng):
    x = rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-30, -2], (19, 3, 11)).astype(np.float32)
    assert_array_equal(gb.sort(x, axis), np.sort(x, axis))
    assert_array_equal(gb.argsort(x, axis), np.argsort(x, axis, kind="stable"))
    assert_array_equal(gb.sort(x, axis, descending=True), np.flip(np.sort(x, axis), axis))


def test_the_ends_of_int32_are_not_taken_for_padding(rng):
    x = rng.choice([-(2**31), 2**31 - 1, 0], 43)
    assert_array_equal(gb.argsort(x), np.argsort(x, kind="stable"))
    assert_array_equal(gb.argsort(x, descending=True), np.argsort(-x, kind="stable"))


def test_sort_sends_gradients_back_to_their_places():
    slopes = gb.grad(lambda x: (gb.sort(x) * [1, 2, 3]).sum())(gb.tensor([5.0, -1, 2]))
    assert slopes.tolist() == [3, 1, 2]


def test_bounds():
    sequence, values = [0, 3, 9, 9, 10], [[-1, 9], [3.5, 11]]
    assert gb.lower_bound(sequence, values).tolist() == [[0, 2], [2, 5]]
    assert gb.upper_bound(sequence, values).tolist() == [[0, 4], [2, 5]]
    assert gb.search_sorted(sequence, 4).item() == 2
    assert gb.search_sorted([], [1.0]).tolist() == [0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gb.topk([1, 2], 3), r"topk: k is 3, but the last axis of \(2,\)"),
        (lambda: gb.topk([1, 2], -1), "k must be at least 0"),
        (lambda: gb.topk(1), "at least one axis"),
        (lambda: gb.search_sorted([1], [1], "middle"), "side must be one of left, right"),
        (lambda: gb.lower_bound([[1], [2]], [[1]]), r"lower_bound: .* \(2, 1\) and \(1, 1\)"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(gb.ArgumentError, match=message):
        call()


@pytest.mark.parametrize("shape", [(21_000_000, 1), (2**28, 1), (2**27, 2), (2**24, 9)])
def test_short_rows_are_not_padded_past_the_size_limit(shape):
    (values, indices), cost = cost_of(gb.topk, blank(*shape))
    assert values.shape == indices.shape == (shape[0], 1)
    assert cost.largest <= shape[0] * shape[1]


@pytest.mark.parametrize("extent", [1, 3])
def test_rows_sorted_in_bands(extent, rng, monkeypatch):
    monkeypatch.setattr(sorting, "_MOST_SORTED", 32)
    x = rng.integers(0, 4, (3, 7, extent))
    values, indices = gb.topk(x, extent)
    assert_array_equal(indices, np.argsort(-x, kind="stable"))
    assert_array_equal(values, -np.sort(-x))
