import numpy as np
import pytest
from numpy.testing import assert_array_equal

import glbackend as gb

X = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.mark.parametrize(
    ("starts", "first"),
    [((1, 1), (1, 1)), ((2, 3), (1, 2)), ((-2, -3), (1, 1)), ((-1, -1), (1, 2)), ((-9, 9), (0, 2))],
)
def test_starts_wrap_and_clamp_in_every_spelling(starts, first):
    block = np.s_[first[0] : first[0] + 2, first[1] : first[1] + 2]
    updated = X.copy()
    updated[block] = -1
    mixed = [gb.tensor(starts[0]), np.int64(starts[1])]
    for given in (starts, np.array(starts), gb.tensor(starts), mixed):
        assert_array_equal(gb.dynamic_slice(X, given, (2, 2)), X[block])
        assert_array_equal(gb.dynamic_update_slice(X, np.full((2, 2), -1), given), updated)


def test_one_capture_serves_every_position():
    captures = []

    @gb.jit
    def step(cache, row, position):
        captures.append(position)
        cache = gb.dynamic_update_slice(cache, row, [position, 0])
        return cache, gb.dynamic_slice(cache, [position, 0], [1, 4])

    cache = gb.zeros((3, 4))
    for position in range(3):
        cache, row = step(cache, gb.tensor(X[position][None]), gb.tensor(position))
        assert_array_equal(row, X[position][None])
    assert_array_equal(cache, X)
    assert len(captures) == 1


def test_scalars_whole_blocks_empty_blocks_and_strings():
    assert gb.dynamic_slice(3.0, [], []).item() == 3
    assert gb.dynamic_update_slice(3.0, 4, []).item() == 4
    assert_array_equal(gb.dynamic_slice(X, [2, 2], X.shape), X)
    assert_array_equal(gb.dynamic_update_slice(X, -X, [2, 2]), -X)
    assert gb.dynamic_slice(X, [1, 1], [0, 2]).shape == (0, 2)
    assert gb.dynamic_slice(X[:, :0], [1, 1], [1, 0]).shape == (1, 0)
    assert_array_equal(gb.dynamic_update_slice(X, np.zeros((0, 2)), [1, 1]), X)
    assert gb.dynamic_slice(["a", "b", "c"], [1], [2]).tolist() == [b"b", b"c"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gb.dynamic_slice(X, [0], [1, 1]), "one integer for each axis"),
        (lambda: gb.dynamic_slice(X, [0, 0], [4, 1]), "fit inside"),
        (lambda: gb.dynamic_slice(X, [0.5, 0], [1, 1]), "starts must be int32"),
        (lambda: gb.dynamic_slice(X, [gb.tensor([0]), 0], [1, 1]), "must be a scalar"),
        (lambda: gb.dynamic_update_slice(X, [1.0], [0, 0]), "must have the rank"),
        (lambda: gb.dynamic_update_slice([1, 2], [0.5], [0]), "update is float32, but x is int32"),
    ],
)
def test_misuse_names_its_cause(call, message):
    with pytest.raises(gb.GLBackendError, match=f"^dynamic_.*{message}"):
        call()
