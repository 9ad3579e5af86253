import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import glbackend as gb


@given(st.integers(0, 20) | st.integers(500, 5000), st.integers(0, 300), st.integers(1, 8))
def test_sums_and_replacements_at_any_size(count, slots, inner):
    rng = np.random.default_rng(0)
    ids = rng.integers(-2, slots + 2, count)
    updates = rng.integers(-99, 99, (count, inner)).astype(np.float32)
    base = rng.standard_normal((slots, inner), np.float32)
    sums, replaced = np.zeros_like(base), base.copy()
    for slot, update in zip(ids, updates, strict=True):
        if 0 <= slot < slots:
            sums[slot] += update
            replaced[slot] = update
    ids = gb.tensor(ids)  # some are out of range
    assert_array_equal(gb.unsorted_segment_sum(updates, ids, slots), sums)
    assert_array_equal(gb.tensor_scatter_update(base, ids, updates), replaced)


def test_a_million_updates_on_one_output():
    counts = gb.bincount(gb.fill(1_000_003, 70_000, "int32"), None, 100_000).numpy()
    assert counts[70_000] == counts.sum() == 1_000_003


@pytest.mark.parametrize("length", [3, 700])
def test_segments_do_not_disturb_each_other(length):
    values = np.float32([1e30, 1, np.nan, 2, np.inf, 3])
    sums = gb.unsorted_segment_sum(np.tile(values, length), np.tile(range(6), length), 6)
    np.testing.assert_allclose(sums, values * length, rtol=1e-6)


@pytest.mark.usefixtures("no_programs")
def test_one_set_of_programs_serves_all_sizes(rng):
    def count(size):
        ids = rng.integers(0, size, size)
        assert_array_equal(gb.bincount(ids, None, size), np.bincount(ids, minlength=size))

    count(600)
    before = gb.memory().programs
    for size in range(700, 20_000, 1931):
        count(size)
    assert gb.memory().programs == before


def test_coordinates_out_of_range_do_not_wrap_into_other_rows():
    indices = gb.tensor([[0, 2], [1, -1], [2**31 - 1, 2], [1, 1]])
    assert gb.scatter_nd(indices, [1, 2, 3, 4], (2, 2)).tolist() == [[0, 0], [0, 4]]
    assert gb.dense_bincount(gb.tensor([[2, 0], [-1, 1]]), None, 2).tolist() == [[1, 0], [0, 1]]


def test_integer_sums_stay_exact():
    total = gb.unsorted_segment_sum([2**24, 1], [0, 0], 1)
    assert (total.dtype, total.item()) == ("int32", 2**24 + 1)


def test_plain_lists_and_empty_inputs():
    assert gb.tensor_scatter_update([0.5, 0.5], [1], [2]).tolist() == [0.5, 2]
    assert gb.tensor_scatter_update([1, 2], [], []).tolist() == [1, 2]
    assert gb.scatter_nd(np.zeros((2, 0)), [[1, 2], [3, 4]], [2]).tolist() == [4, 6]
    assert gb.sparse_to_dense([0, 2], 7, [3]).tolist() == [7, 0, 7]
    assert gb.sparse_to_dense([1], [7], [2], 0.5).tolist() == [0.5, 7]
    assert gb.bincount([], None, 2).tolist() == [0, 0]
    assert gb.dense_bincount(np.zeros((2, 0)), [], 1).tolist() == [[0], [0]]
    assert gb.sparse_segment_mean([[1.0, 2]], [], []).shape == (0, 2)
    assert gb.sparse_segment_mean([-7, 2], [0, 1], [1, 1]).tolist() == [0, -2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gb.scatter_nd([[0]], [1, 2], [3]), r"scatter_nd: updates .* \(1,\), got \(2,\)"),
        (lambda: gb.scatter_nd([[0, 0]], [1], [3]), "more axes than"),
        (lambda: gb.scatter_nd([0.5], [1], [3]), "indices must be int32"),
        (lambda: gb.tensor_scatter_update([1], [0], [0.5]), "float32, but tensor is int32"),
        (lambda: gb.sparse_to_dense([0], [1], [2, 2]), "do not index output_shape"),
        (lambda: gb.unsorted_segment_sum([1, 2], [0], 1), "must start with"),
        (lambda: gb.bincount([0, 1], [1.0], 2), "bincount: weights"),
        (lambda: gb.bincount([0], None, -1), "size must be at least 0"),
        (lambda: gb.bincount([0] * 9, None, 2**40), "a tensor may have"),
        (lambda: gb.sparse_segment_sum([1], [0], [0, 0]), "segment_ids must have shape"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(gb.GLBackendError, match=message):
        call()
