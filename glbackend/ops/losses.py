"""Losses, with TF.js's weights and reductions."""

from __future__ import annotations

import math

from ..common.dtypes import INT32
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import as_axis, as_choice, as_float, as_int, broadcasts_to, check_shape
from ..engine import Tensor, TensorLike
from .base import as_float_tensor, op, run
from .gathering import indices_within, one_hot
from .normalization import log_softmax

__all__ = [
    "absolute_difference",
    "compute_weighted_loss",
    "cosine_distance",
    "hinge_loss",
    "huber_loss",
    "log_loss",
    "mean_squared_error",
    "sigmoid_cross_entropy",
    "softmax_cross_entropy",
    "sparse_softmax_cross_entropy",
]

_DEFAULT = "sum_by_nonzero_weights"
_REDUCTIONS = ("none", "mean", "sum", _DEFAULT)


@op
def compute_weighted_loss(
    losses: TensorLike, weights: TensorLike | None = None, reduction: str = _DEFAULT
) -> Tensor:
    """Multiply `losses` by `weights`, which broadcast to them, and reduce them.

    `reduction` is "none", "sum", "mean" (the sum divided by that of the weights) or
    "sum_by_nonzero_weights" (divided by the number of losses whose weight is not 0).
    Where all the weights are 0, so is the result.
    """
    as_choice(reduction, "reduction", _REDUCTIONS)
    losses = as_float_tensor(losses)
    if weights is not None:
        weights = as_float_tensor(weights)
        if not broadcasts_to(weights.shape, losses.shape):
            raise ArgumentError(
                f"weights of shape {weights.shape} do not broadcast to the losses' {losses.shape}"
            )
        losses = losses * weights
    if reduction == "none":
        return losses
    if reduction == "sum":
        return losses.sum()
    if weights is None:
        return losses.mean()
    shares = weights if reduction == "mean" else as_float_tensor(weights != 0)
    divisor = shares.sum() * (losses.size / max(weights.size, 1))
    return losses.sum() / run("Select", [divisor == 0, 1.0, divisor])


def _matching(labels: TensorLike, predictions: TensorLike) -> tuple[Tensor, Tensor]:
    """Shapes must be equal: [n] against [n, 1] would broadcast to a meaningless loss."""
    labels, predictions = as_float_tensor(labels), as_float_tensor(predictions)
    check_shape(labels.shape, "the labels, like the predictions,", predictions.shape)
    return labels, predictions


def _smoothing(label_smoothing: float) -> float:
    amount = as_float(label_smoothing, "label_smoothing")
    if not 0 <= amount <= 1:
        raise ArgumentError(f"label_smoothing must be between 0 and 1, got {amount}")
    return amount


def _smoothed(labels: Tensor, label_smoothing: float, classes: int) -> Tensor:
    amount = _smoothing(label_smoothing)
    return labels * (1 - amount) + amount / max(classes, 1) if amount else labels


@op
def absolute_difference(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    reduction: str = _DEFAULT,
) -> Tensor:
    """|labels - predictions|, reduced by `compute_weighted_loss`."""
    labels, predictions = _matching(labels, predictions)
    return compute_weighted_loss(abs(labels - predictions), weights, reduction)


@op
def mean_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    reduction: str = _DEFAULT,
) -> Tensor:
    """(labels - predictions) ** 2, reduced by `compute_weighted_loss`."""
    losses = run("SquaredDifference", list(_matching(labels, predictions)))
    return compute_weighted_loss(losses, weights, reduction)


@op
def huber_loss(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    delta: float = 1.0,
    reduction: str = _DEFAULT,
) -> Tensor:
    """Half the squared error up to `delta`, then linear; reduced by `compute_weighted_loss`."""
    labels, predictions = _matching(labels, predictions)
    if not (delta := as_float(delta, "delta")) >= 0:
        raise ArgumentError(f"delta must be at least 0, got {delta}")
    error = abs(predictions - labels)
    capped = run("Minimum", [error, delta])
    return compute_weighted_loss(capped * (error - 0.5 * capped), weights, reduction)


@op
def hinge_loss(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    reduction: str = _DEFAULT,
) -> Tensor:
    """max(0, 1 - (2 * labels - 1) * predictions), reduced by `compute_weighted_loss`.

    Labels are 0 or 1.
    """
    labels, predictions = _matching(labels, predictions)
    losses = run("Relu", [1 - (2 * labels - 1) * predictions])
    return compute_weighted_loss(losses, weights, reduction)


@op
def log_loss(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike | None = None,
    epsilon: float = 1e-7,
    reduction: str = _DEFAULT,
) -> Tensor:
    """The binary cross-entropy of probabilities, reduced by `compute_weighted_loss`.

    `epsilon` is added inside the logarithms, to keep them finite.
    """
    labels, predictions = _matching(labels, predictions)
    epsilon = as_float(epsilon, "epsilon")
    if_true, if_false = (run("Log", [p + epsilon]) for p in (predictions, 1 - predictions))
    return compute_weighted_loss((labels - 1) * if_false - labels * if_true, weights, reduction)


@op
def cosine_distance(
    labels: TensorLike,
    predictions: TensorLike,
    axis: int = -1,
    weights: TensorLike | None = None,
    reduction: str = _DEFAULT,
) -> Tensor:
    """1 - the dot product along `axis`, reduced by `compute_weighted_loss`.

    The vectors must have length 1 already. The losses keep `axis`, with size 1.
    """
    labels, predictions = _matching(labels, predictions)
    losses = 1 - (labels * predictions).sum(axis, keep_dims=True)
    return compute_weighted_loss(losses, weights, reduction)


@op
def sigmoid_cross_entropy(
    multi_class_labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike | None = None,
    label_smoothing: float = 0.0,
    reduction: str = _DEFAULT,
) -> Tensor:
    """The binary cross-entropy of each sigmoid(logit), reduced by `compute_weighted_loss`.

    `label_smoothing` moves the labels that fraction of the way to 0.5.
    """
    labels, logits = _matching(multi_class_labels, logits)
    labels = _smoothed(labels, label_smoothing, 2)
    # Both terms are positive, so a tiny loss does not cancel, and there is no kink at 0.
    losses = labels * run("Softplus", [-logits]) + (1 - labels) * run("Softplus", [logits])
    return compute_weighted_loss(losses, weights, reduction)


@op
def softmax_cross_entropy(
    onehot_labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike | None = None,
    label_smoothing: float = 0.0,
    reduction: str = _DEFAULT,
) -> Tensor:
    """The cross-entropy of softmax(logits) over the last axis, reduced by `compute_weighted_loss`.

    `label_smoothing` moves the labels that fraction of the way to equal shares. A class can be
    masked with a logit of -inf where its label is 0.
    """
    labels, logits = _matching(onehot_labels, logits)
    labels = _smoothed(labels, label_smoothing, logits.shape[as_axis(-1, logits.ndim)])
    logs = log_softmax(logits)
    logs = run("Select", [(labels == 0) & (logs == float("-inf")), 0.0, logs])
    return compute_weighted_loss(-(labels * logs).sum(-1), weights, reduction)


@op
def sparse_softmax_cross_entropy(
    labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike | None = None,
    label_smoothing: float = 0.0,
    reduction: str = _DEFAULT,
    *,
    ignore_index: int | None = -100,
) -> Tensor:
    """`softmax_cross_entropy` for integer labels [...] and logits [..., classes].

    A label equal to `ignore_index` has no loss and no gradient, and does not count in a mean. Any
    other label that is not a class is an error, or gives NaN if it is in a tensor.
    """
    logits = as_float_tensor(logits)
    classes = logits.shape[as_axis(-1, logits.ndim)]
    ignored = None if ignore_index is None else as_int(ignore_index, "ignore_index")
    labels = indices_within(labels, classes, "label", ignored=ignored)
    if labels.dtype is not INT32:
        raise DTypeError(f"labels must be int32 class numbers, got {labels.dtype}")
    if labels.shape != (wanted := logits.shape[:-1]):  # writing a size into a text pins it
        check_shape(labels.shape, f"the labels for logits of shape {logits.shape}", wanted)
    is_class = (labels >= 0) & (labels < classes)
    if ignored is not None:
        counted = labels != ignored
        weights = compute_weighted_loss(counted, weights, "none")
        # The logits at a padded position may be anything, and NaN would reach the gradient.
        logits = run("Select", [counted.reshape(*labels.shape, 1), logits, 0.0])
        is_class = is_class | ~counted
    logs = log_softmax(logits)
    losses = -run("Select", [one_hot(labels, classes, dtype="bool"), logs, 0.0]).sum(-1)
    if amount := _smoothing(label_smoothing):
        losses = losses * (1 - amount) - logs.mean(-1) * amount
    return compute_weighted_loss(run("Select", [is_class, losses, math.nan]), weights, reduction)
