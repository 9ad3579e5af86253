"""The host kernels that pick elements and boxes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gb


def test_suppression_of_thousands_of_boxes_agrees_with_tfjs(tfjs, rng):
    corners = rng.random((2000, 2), np.float32)
    boxes = np.hstack([corners, corners + rng.uniform(-0.2, 0.2, (2000, 2)).astype(np.float32)])
    scores = rng.integers(0, 256, 2000) / 256  # with many ties
    script = """return [
        tf.image.nonMaxSuppression(...input, 300, 0.3, 0.25),
        tf.image.nonMaxSuppressionWithScore(...input, 300, 0.8, 0.25, 0.3)]"""
    hard, soft = tfjs(script, [boxes, scores])
    assert_array_equal(gb.non_max_suppression(boxes, scores, 300, 0.3, 0.25), hard)
    indices, kept = gb.non_max_suppression_with_score(boxes, scores, 300, 0.8, 0.25, 0.3)
    assert_array_equal(indices, soft["selectedIndices"])
    assert_allclose(kept, soft["selectedScores"], rtol=1e-6)


def test_padded_suppression_skips_nan_scores():
    boxes = [[0, 0, 1, 1], [0, 0, 1, 1], [2, 2, 3, 3]]
    indices, count = gb.non_max_suppression_padded(boxes, [np.nan, 1, 2], 4, 0.5, 0, True)
    assert (indices.tolist(), count.item()) == ([2, 1, 0, 0], 2)
    indices, count = gb.non_max_suppression_padded(boxes, [0, 0, 0], 2, 0.5, 1, True)
    assert (indices.tolist(), count.item()) == ([0, 0], 0)


def test_boolean_mask_and_its_gradient(rng):
    x, mask = rng.random((2, 3, 4, 2), np.float32), rng.random((3, 4)) < 0.5
    assert_array_equal(gb.boolean_mask(x, mask, axis=1), x[:, mask])
    assert gb.boolean_mask(x, [False, False]).shape == (0, 3, 4, 2)
    dx = gb.grad(lambda x: gb.boolean_mask(x, mask, 1).sum())(gb.tensor(x))
    assert_array_equal(dx, np.broadcast_to(mask[..., None], x.shape))


def test_unique_with_nan_and_with_nothing():
    values, indices = gb.unique([np.nan, 1, np.nan])
    assert_array_equal(values, [np.nan, 1])
    assert indices.tolist() == [0, 1, 0]
    assert [part.shape for part in gb.unique(np.zeros((0, 2)))] == [(0, 2), (0,)]
    assert [part.shape for part in gb.unique(np.zeros((2, 0)))] == [(1, 0), (2,)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gb.non_max_suppression(np.ones((2, 4)), [1.0], 1), r"boxes must have shape"),
        (lambda: gb.non_max_suppression(np.ones((1, 4)), [1.0], 1, 2), "iou_threshold"),
        (lambda: gb.boolean_mask([1, 2], [1, 0]), "mask must be bool"),
        (lambda: gb.boolean_mask([1, 2], [True]), r"mask must have shape \(2,\)"),
        (lambda: gb.unique([1, 2], 1), "axis 1 is out of range"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(gb.GLBackendError, match=message):
        call()
