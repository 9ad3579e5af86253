import numpy as np
import pytest

import glbackend as gb

SPLITS, VALUES, BY_SPLITS = [[0, 2, 2, 3]], [1, 2, 3], ["ROW_SPLITS"]
BY_IDS = ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]


def test_ranges_gathered_and_made_dense():
    splits, values = gb.ragged_range(0, [2, 0, 3])
    splits, values = gb.ragged_gather([splits], values, [2, 1, 0])
    dense = gb.ragged_tensor_to_tensor(-1, values, -1, splits, BY_SPLITS)
    assert dense.tolist() == [[0, 1, 2], [-1, -1, -1], [0, 1, -1]]


def test_ragged_and_sparse_tensors_of_strings():
    dense = gb.ragged_tensor_to_tensor([-1, 2], ["a", "b", "c"], "?", SPLITS, BY_SPLITS)
    assert dense.tolist() == [[b"a", b"b"], [b"?", b"?"], [b"c", b"?"]]
    filled = gb.sparse_fill_empty_rows(*gb.string_split(["a b", "", "c"], " "), "?")
    assert filled[1].tolist() == [b"a", b"b", b"?", b"c"]


def test_nothing_in_gives_nothing_out():
    none = np.zeros(0, int)
    (splits,), values = gb.ragged_gather(SPLITS, VALUES, none)
    assert (splits.tolist(), values.tolist()) == ([0], [])
    assert gb.ragged_range(none, none)[0].tolist() == [0]
    assert gb.ragged_tensor_to_tensor(-1, none, 0, [2, none], BY_IDS).shape == (2, 0)
    assert gb.sparse_reshape(none.reshape(0, 2), [0, 3], [3, 0, 1])[0].shape == (0, 3)
    assert gb.sparse_fill_empty_rows(none.reshape(0, 2), none, [0, 3], 1)[0].shape == (0, 2)


def test_sparse_reshape_is_exact_past_int32():
    indices, shape = gb.sparse_reshape([[999_999, 999_998]], [10**6, 10**6], [-1, 1000])
    assert (indices.tolist(), shape.tolist()) == ([[10**9 - 1, 998]], [10**9, 1000])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gb.ragged_gather(SPLITS, VALUES, [0, 3]), r"indices\[1\] is 3, out of range"),
        (lambda: gb.ragged_gather(SPLITS, VALUES, -1), "is -1, out of range"),
        (lambda: gb.ragged_gather([[0, 2, 1, 3]], VALUES, [0]), "must rise from 0 to 3"),
        (lambda: gb.ragged_gather([], VALUES, [0]), "needs a list of row splits"),
        (lambda: gb.ragged_range(0, 5, 0), "no delta may be 0"),
        (lambda: gb.ragged_range([0, 1], [1, 2, 3]), "vectors of one length"),
        (lambda: gb.ragged_range(0, 1e30), "a tensor may have"),
        (lambda: gb.ragged_tensor_to_tensor([2**30, 9], VALUES, 0, SPLITS, BY_SPLITS), "may have"),
        (lambda: gb.ragged_tensor_to_tensor(-1, VALUES, 0, [[0, 2**28]], BY_SPLITS), "0 to 3"),
        (lambda: gb.ragged_tensor_to_tensor(-1, VALUES, 0, [2, [1, 0, 1]], BY_IDS), "sorted"),
        (lambda: gb.ragged_tensor_to_tensor(-1, VALUES, 0, [2, [0, 1]], BY_IDS), "cover 2"),
        (lambda: gb.ragged_tensor_to_tensor(-1, VALUES, 0, SPLITS, ["ROWS"]), "'ROWS'"),
        (lambda: gb.sparse_fill_empty_rows([[2, 0]], [1], [2, 2], 0), "is 2, out of range"),
        (lambda: gb.sparse_fill_empty_rows([[0, 0]], [1], [2**31 - 1, 2], 0), "may have"),
        (lambda: gb.sparse_reshape([[0, 0]], [2, 3], [4, -1]), "cannot reshape"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(gb.GLBackendError, match=message):
        call()
