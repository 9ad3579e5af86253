"""Normalisation."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..common.errors import ArgumentError
from ..common.shapes import as_axis, as_float, as_int, broadcasts_to
from ..engine import Tensor, TensorLike
from ..engine.autodiff import stop_gradient
from .base import as_float_tensor, op, run

__all__ = [
    "batch_norm",
    "batch_norm_training",
    "group_norm",
    "layer_norm",
    "local_response_normalization",
    "log_softmax",
    "rms_norm",
    "softmax",
]


@op
def local_response_normalization(
    x: TensorLike, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Tensor:
    """x / (bias + alpha * s) ** beta, with s the sum of squares over nearby channels.

    Channels are the last axis, and those within `depth_radius` are near.
    """
    return run(
        "LRN", [as_float_tensor(x)], depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta
    )


@op
def softmax(logits: TensorLike, dim: int = -1) -> Tensor:
    """exp(logits) / sum(exp(logits)) along the axis `dim`, without overflow."""
    return run("Softmax", [as_float_tensor(logits)], dim=dim)


@op
def log_softmax(logits: TensorLike, axis: int = -1) -> Tensor:
    """log(softmax(logits)), which stays finite where the softmax itself rounds to 0."""
    logits = as_float_tensor(logits)
    axis = as_axis(axis, logits.ndim)
    shifted = logits - stop_gradient(logits).max(axis, keep_dims=True)
    return shifted - run("Log", [run("Exp", [shifted]).sum(axis, keep_dims=True)])


@op
def batch_norm(
    x: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    offset: TensorLike | None = None,
    scale: TensorLike | None = None,
    variance_epsilon: float = 0.001,
) -> Tensor:
    """(x - mean) / sqrt(variance + variance_epsilon) * scale + offset.

    The parameters broadcast to `x`; usually each is a vector over its last axis.
    """
    given = (x, mean, variance, offset, scale)
    inputs = [None if value is None else as_float_tensor(value) for value in given]
    return run("FusedBatchNorm", inputs, variance_epsilon=variance_epsilon)


@op
def batch_norm_training(
    x: TensorLike,
    offset: TensorLike | None = None,
    scale: TensorLike | None = None,
    variance_epsilon: float = 0.001,
    axis: int = -1,
) -> tuple[Tensor, Tensor, Tensor]:
    """`batch_norm` with the batch's own statistics. Returns (the result, mean, variance).

    `axis` holds the channels; the parameters and statistics are vectors over it. The variance
    divides by n, not n - 1.
    """
    x = as_float_tensor(x)
    axis = as_axis(axis, x.ndim)
    rows = x.reshape(math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :]))
    deviations, mean, variance = centered_moments(rows, [0, 2])
    y = deviations * run("Rsqrt", [variance + as_float(variance_epsilon, "variance_epsilon")])
    scale, offset = (_per_channel(value, x.shape[axis]) for value in (scale, offset))
    y = _affine(y, scale, offset)
    return y.reshape(x.shape), mean.reshape(x.shape[axis]), variance.reshape(x.shape[axis])


@op
def layer_norm(
    x: TensorLike,
    scale: TensorLike | None = None,
    offset: TensorLike | None = None,
    epsilon: float = 1e-5,
) -> Tensor:
    """(x - mean) / sqrt(variance + epsilon) * scale + offset, with moments over the last axis.

    `scale` and `offset` broadcast to `x`; usually each is a vector over its last axis.
    """
    return _normalize_rows(x, scale, offset, epsilon=epsilon, centered=True)


@op
def rms_norm(x: TensorLike, scale: TensorLike | None = None, epsilon: float = 1e-5) -> Tensor:
    """x / sqrt(mean(x * x) + epsilon) * scale, with the mean over the last axis."""
    return _normalize_rows(x, scale, None, epsilon=epsilon, centered=False)


@op
def group_norm(
    x: TensorLike,
    groups: int,
    scale: TensorLike | None = None,
    offset: TensorLike | None = None,
    epsilon: float = 1e-5,
) -> Tensor:
    """Normalise each item of x [batch, ..., channels], in `groups` runs of neighbouring channels.

    Moments are taken over a group's channels at all positions, so a group for each channel is
    instance normalisation. The rest is as in `layer_norm`.
    """
    x, groups = as_float_tensor(x), as_int(groups, "groups", minimum=1)
    if x.ndim < 2 or x.shape[-1] % groups:
        raise ArgumentError(
            f"x must be [batch, ..., a multiple of {groups} channels], got shape {x.shape}"
        )
    grouped = x.reshape(x.shape[0], math.prod(x.shape[1:-1]), groups, x.shape[-1] // groups)
    deviations, _, variance = centered_moments(grouped, [1, 3])
    y = deviations * run("Rsqrt", [variance + as_float(epsilon, "epsilon")])
    return _affine(y.reshape(x.shape), scale, offset)


def centered_moments(x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor, Tensor]:
    """(x - mean, mean, variance) over `axes`, which are kept.

    The mean comes off in two steps, because a large one is rounded by more than a small spread
    can bear.
    """
    rough = stop_gradient(x).mean(axes, keep_dims=True)
    shifted = x - rough
    missed = shifted.mean(axes, keep_dims=True)
    deviations = shifted - missed
    return deviations, rough + missed, run("Square", [deviations]).mean(axes, keep_dims=True)


def _normalize_rows(
    x: TensorLike,
    scale: TensorLike | None,
    offset: TensorLike | None,
    *,
    epsilon: float,
    centered: bool,
) -> Tensor:
    x = as_float_tensor(x)
    parameters = [None if value is None else as_float_tensor(value) for value in (scale, offset)]
    if all(value is None or value.shape == x.shape[-1:] for value in parameters):
        return run("LayerNorm", [x, *parameters], epsilon=epsilon, centered=centered)
    return _affine(run("LayerNorm", [x], epsilon=epsilon, centered=centered), *parameters)


def _affine(x: Tensor, scale: TensorLike | None, offset: TensorLike | None) -> Tensor:
    for name, kernel, given in (("scale", "Multiply", scale), ("offset", "Add", offset)):
        if given is None:
            continue
        value = as_float_tensor(given)
        if not broadcasts_to(value.shape, x.shape):
            raise ArgumentError(f"{name} of shape {value.shape} does not broadcast to {x.shape}")
        x = run(kernel, [x, value])
    return x


def _per_channel(given: TensorLike | None, channels: int) -> Tensor | None:
    if given is None:
        return None
    value = as_float_tensor(given)
    if value.shape not in ((), (channels,)):
        raise ArgumentError(f"scale and offset must have shape ({channels},), got {value.shape}")
    return value.reshape(value.size, 1)
