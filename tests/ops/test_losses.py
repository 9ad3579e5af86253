import numpy as np
import pytest
from numpy.testing import assert_allclose

import glbackend as gb


def huber(labels, predictions, delta):
    error = abs(labels - predictions)
    return np.where(error < delta, error**2 / 2, delta * (error - delta / 2))


def binary_entropy(labels, p, epsilon=0):
    return -labels * np.log(p + epsilon) - (1 - labels) * np.log(1 - p + epsilon)


def softmax_entropy(labels, logits):
    return -(labels * np.log(np.exp(logits) / np.exp(logits).sum(-1, keepdims=True))).sum(-1)


LOSSES = [
    (gb.absolute_difference, {}, lambda y, p: abs(y - p)),
    (gb.mean_squared_error, {}, lambda y, p: (y - p) ** 2),
    (gb.huber_loss, {"delta": 0.3}, lambda y, p: huber(y, p, 0.3)),
    (gb.hinge_loss, {}, lambda y, p: np.maximum(0, 1 - np.where(y, p, -p))),
    (gb.log_loss, {"epsilon": 0.01}, lambda y, p: binary_entropy(y, p, 0.01)),
    (gb.cosine_distance, {"axis": 1}, lambda y, p: 1 - (y * p).sum(1, keepdims=True)),
    (
        gb.sigmoid_cross_entropy,
        {"label_smoothing": 0.2},
        lambda y, p: binary_entropy(0.8 * y + 0.1, 1 / (1 + np.exp(-p))),
    ),
    (
        gb.softmax_cross_entropy,
        {"label_smoothing": 0.2},
        lambda y, p: softmax_entropy(0.8 * y + 0.2 / 5, p),
    ),
]


@pytest.mark.parametrize(("loss", "options", "reference"), LOSSES)
def test_values_and_gradients(loss, options, reference, rng):
    labels = np.eye(5, dtype=int)[rng.integers(0, 5, (2, 3))]
    predictions, direction = rng.uniform(0.05, 0.95, (2, 2, 3, 5))
    want = reference(labels, predictions)
    assert_allclose(loss(labels, predictions, reduction="none", **options), want, atol=1e-5)

    value, slopes = gb.value_and_grad(lambda p: loss(labels, p, **options))(gb.tensor(predictions))
    assert_allclose(value, want.mean(), rtol=1e-5)
    moved = reference(labels, predictions + 1e-7 * direction)
    assert_allclose(np.vdot(slopes, direction), (moved - want).mean() / 1e-7, atol=1e-5)


@pytest.mark.parametrize(
    ("reduction", "want"),
    [("none", [[0, 8], [0, 16]]), ("sum", 24), ("mean", 3), ("sum_by_nonzero_weights", 12)],
)
def test_weights_broadcast(reduction, want):
    assert_allclose(gb.absolute_difference([[1, 2], [3, 4]], [[0, 0]] * 2, [0, 4], reduction), want)
    assert not gb.compute_weighted_loss([1, 2], 0, reduction).numpy().any()


def test_cross_entropies_at_extremes():
    losses = gb.sigmoid_cross_entropy([1, 0, 1], [-200, -30, 200], reduction="none")
    assert_allclose(losses, [200, np.exp(-30), 0], rtol=1e-5)
    slope = gb.grad(lambda x: gb.sigmoid_cross_entropy(1, x))(gb.tensor(0.0))
    assert_allclose(slope, -0.5)

    loss_and_slopes = gb.value_and_grad(lambda x: gb.softmax_cross_entropy([1, 0, 0], x))
    loss, slopes = loss_and_slopes(gb.tensor([-500, 500, -np.inf]))
    assert (loss.item(), slopes.tolist()) == (1000, [-1, 1, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gb.mean_squared_error([1, 2], [[1], [2]]), r"mean_squared_error: .* \(2, 1\)"),
        (lambda: gb.hinge_loss([1], [1], [1, 2]), r"weights of shape \(2,\)"),
        (lambda: gb.log_loss([1], [1], reduction="total"), "reduction must be one of"),
        (lambda: gb.huber_loss([1], [1], delta=-1), "delta must be at least 0"),
        (lambda: gb.softmax_cross_entropy([1], [1], label_smoothing=2), "between 0 and 1"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(gb.ArgumentError, match=message):
        call()
