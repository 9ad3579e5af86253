"""Attention, normalisation, embeddings and losses."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from ..markers import refusing_gradient, stop_gradient
from .arithmetic import absolute
from .registry import aten, mends

_MEAN, _SUM = 1, 2  # a loss's reductions


@mends(aten.scaled_dot_product_attention)
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """A query that sees no key gives zeros, and a gradient of zeros."""
    if enable_gqa:
        k, v = (_repeat_heads(x, q.shape[-3] // x.shape[-3]) for x in (k, v))
    scores = q @ k.mT * (q.shape[-1] ** -0.5 if scale is None else scale)
    mask, sees_any = attn_mask, None
    if is_causal:
        queries, keys = (torch.arange(size, device=q.device) for size in scores.shape[-2:])
        is_earlier = keys <= queries[:, None]
        mask = is_earlier if mask is None else _additive(mask, q) + _additive(is_earlier, q)
    if mask is not None:
        mask = _additive(mask, q)
        if attn_mask is not None:
            sees_any = (mask > -math.inf).to(q.dtype).amax(-1, keepdim=True) > 0
            mask = torch.where(sees_any, mask, 0.0)
        scores = scores + mask
    weights = scores.softmax(-1)
    result = (torch.dropout(weights, dropout_p, True) if dropout_p else weights) @ v
    return result if sees_any is None else torch.where(sees_any, result, 0.0)


def _repeat_heads(x: Tensor, times: int) -> Tensor:
    return x.unsqueeze(-3).expand(*x.shape[:-2], times, *x.shape[-2:]).flatten(-4, -3)


def _additive(mask: Tensor, like: Tensor) -> Tensor:
    return (torch.where(mask, 0.0, -math.inf) if mask.dtype is torch.bool else mask).to(like.dtype)


@mends(aten.batch_norm)
def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor | None:
    """PyTorch's running variance is unbiased, and ONNX's is not."""
    if not training:
        return None
    ones = x.new_ones(x.shape[1])
    scale, offset = ones if weight is None else weight, ones * 0 if bias is None else bias
    # With no momentum, the node's running statistics are the batch's own.
    y, mean, variance = torch.onnx.ops.symbolic_multi_out(
        "BatchNormalization",
        [x, scale, offset, ones, ones],
        {"epsilon": eps, "momentum": 0.0, "training_mode": 1},
        dtypes=[x.dtype] * 3,
        shapes=[x.shape, ones.shape, ones.shape],
    )
    _follow(running_mean, mean, momentum)
    _follow(running_var, _unbiased(variance, x.numel() // x.shape[1]), momentum)
    return y


@mends(aten.instance_norm)
def instance_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    if not use_input_stats:
        return aten.batch_norm(x, weight, bias, running_mean, running_var, False, 0, eps, False)
    rows = x.flatten(2)
    _follow(running_mean, rows.mean((0, 2)), momentum)
    _follow(running_var, _unbiased(rows.var(2, correction=0).mean(0), rows.shape[2]), momentum)
    return aten.instance_norm(x, weight, bias, None, None, True, momentum, eps, False)


def _unbiased(variance: Tensor, count: int) -> Tensor:
    total = variance.new_full((), count, dtype=torch.float32)
    return variance * (total / (total - 1))


def _follow(running: Tensor | None, new: Tensor, momentum: float) -> None:
    if running is not None:
        running.copy_(running * (1 - momentum) + stop_gradient(new) * momentum)


@mends(aten.embedding)
def embedding(
    table: Tensor,
    ids: Tensor,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The padding's row gets no gradient."""
    rows = aten.embedding(table, ids)
    if scale_grad_by_freq:
        rows = refusing_gradient(rows, [table], "an embedding has scale_grad_by_freq")
    if padding_idx < 0:
        return rows
    return torch.where((ids == padding_idx).unsqueeze(-1), stop_gradient(rows), rows)


@mends(aten.cross_entropy_loss)
def cross_entropy(
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = _MEAN,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> Tensor | None:
    """The exporter knows neither smoothing nor targets that are probabilities."""
    is_soft = target.is_floating_point()
    if not is_soft and not label_smoothing:
        return None
    axis = min(logits.ndim - 1, 1)
    logs, classes = logits.log_softmax(axis).movedim(axis, -1), logits.shape[axis]
    if is_soft:
        chances = target.movedim(axis, -1)
    else:
        chances = (target.unsqueeze(-1) == torch.arange(classes, device=logs.device)).to(logs)
    smooth = chances * (1 - label_smoothing) + label_smoothing / classes
    losses = -(logs * smooth * (1 if weight is None else weight)).sum(-1)
    if is_soft:
        return _reduced(losses, reduction)
    losses = torch.where(target == ignore_index, 0, losses)
    counts = chances * (1 if weight is None else weight) * (target != ignore_index).unsqueeze(-1)
    return losses.sum() / counts.sum() if reduction == _MEAN else _reduced(losses, reduction)


@mends(aten.binary_cross_entropy_with_logits)
def cross_entropy_of_logits(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    pos_weight: Tensor | None = None,
    reduction: int = _MEAN,
) -> Tensor:
    positive = target if pos_weight is None else target * pos_weight
    losses = positive * F.softplus(-x) + (1 - target) * F.softplus(x)
    return _reduced(losses if weight is None else losses * weight, reduction)


@mends(aten.binary_cross_entropy)
def cross_entropy_of_chances(
    x: Tensor, target: Tensor, weight: Tensor | None = None, reduction: int = _MEAN
) -> Tensor:
    """PyTorch bounds each logarithm at -100, and the gradient at 1e12."""
    fixed = stop_gradient(x)
    is_edge = fixed * (1 - fixed) < 1e-12
    inner = torch.where(is_edge, fixed, x)
    losses = (target - 1) * (1 - inner).log().clamp(min=-100) - target * inner.log().clamp(min=-100)
    losses = losses + torch.where(is_edge, (x - fixed) * (fixed - target) * 1e12, 0)
    return _reduced(losses if weight is None else losses * weight, reduction)


@mends(aten.l1_loss)
def absolute_error(x: Tensor, target: Tensor, reduction: int = _MEAN) -> Tensor:
    return _reduced(absolute(x - target), reduction)


def _reduced(losses: Tensor, reduction: int) -> Tensor:
    return losses.mean() if reduction == _MEAN else losses.sum() if reduction == _SUM else losses
