"""An index out of range is an error where the host can see it, and harmless in a tensor."""

import numpy as np
import pytest

import glbackend as gb

X = np.array([1.0, 2.0, 3.0])
TABLE = np.arange(1.0, 7.0).reshape(2, 3)
IMAGES, BOX = np.ones((2, 2, 2, 1)), [[0.0, 0.0, 1.0, 1.0]]

# A call, the bad indices, the end of the message, and the result if they are in a tensor.
BAD = {
    "gather past the end": (lambda i: gb.gather(X, i), [0, 9], r"9 \(at \[1\]\).* than 3", [1, 0]),
    "gather of -1": (lambda i: gb.gather(X, i), -1, "index -1 .* not be negative", 0),
    "gather along an axis": (lambda i: gb.gather(TABLE.T, i, 1), [2], "than 2", [[0]] * 3),
    "gather in batches": (lambda i: gb.gather(TABLE, i, 1, 1), [[2], [3]], "than 3", [[3], [0]]),
    "gather_nd": (lambda i: gb.gather_nd(TABLE, i), [[1, 2], [2, 1]], "than 2", [6, 0]),
    "gather_nd of rows": (lambda i: gb.gather_nd(TABLE, i), [2], "than 2", [0, 0, 0]),
    "one_hot": (lambda i: gb.one_hot(i, 2), [2], "than 2", [[0, 0]]),
    "scatter_nd": (lambda i: gb.scatter_nd(i, [5, 6], [2]), [1, 2], "than 2", [0, 5]),
    "scatter_nd by coordinates": (
        lambda i: gb.scatter_nd(i, [5], [2, 1]), [[0, 1]], "than 1", [[0], [0]],
    ),
    "scatter update": (lambda i: gb.tensor_scatter_update(X, i, [7]), [[-1]], "negative", X),
    "sparse_to_dense": (lambda i: gb.sparse_to_dense(i, 5, [2]), 2, "than 2", [0, 0]),
    "segment's row": (lambda i: gb.sparse_segment_sum(X, i, [0, 0]), [1, 3], "than 3", [2]),
    "bincount": (lambda i: gb.bincount(i, None, 2), [1, -1], "negative", [0, 1]),
    "dense_bincount": (lambda i: gb.dense_bincount(i, None, 2), [[-1]], "negative", [[0, 0]]),
    "box": (lambda i: gb.crop_and_resize(IMAGES, BOX, i, (1, 1)), [2], "box index 2", [[[[0]]]]),
    "label": (lambda i: gb.sparse_softmax_cross_entropy(i, TABLE), [0, 3], "label 3", np.nan),
    "negative label": (
        lambda i: gb.sparse_softmax_cross_entropy(i, TABLE), [-100, -1], "label -1", np.nan,
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", BAD)
def test_an_index_out_of_range(name):
    call, indices, message, unchecked = BAD[name]
    for given in (indices, np.array(indices), np.array(indices, np.int8)):
        with pytest.raises(IndexError, match=message):
            call(given)
    with pytest.raises(gb.ArgumentError, match=message):
        gb.jit(lambda: call(indices))()
    np.testing.assert_array_equal(call(gb.tensor(indices)).numpy(), unchecked)


def test_values_out_of_range_that_have_a_meaning():
    assert gb.one_hot([-1, 1], 2).numpy().tolist() == [[0, 0], [0, 1]]
    assert gb.unsorted_segment_sum(X, [-1, 0, 0], 1).numpy().tolist() == [5]
    assert gb.unsorted_segment_sum(X, [1, 0, 0], 1).numpy().tolist() == [5]
    assert gb.sparse_segment_sum(X, [0, 1], [-1, 0]).numpy().tolist() == [2]
    assert gb.bincount([0, 7], None, 2).numpy().tolist() == [1, 0]
    loss = gb.sparse_softmax_cross_entropy([0, 255], np.zeros((2, 2)), ignore_index=255)
    assert loss.item() == pytest.approx(np.log(2))
