"""Elementwise ops that lose precision, overflow, or have another gradient at a corner."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ....common.errors import ModelError
from ..markers import only_gradient, stop_gradient
from .registry import aten, mends


@mends(aten.log_sigmoid)
def log_sigmoid(x: Tensor) -> Tensor:
    return -F.softplus(-x)


@mends(aten.expm1)
def expm1(x: Tensor) -> Tensor:
    """Near 0, by way of tanh, which keeps its precision there."""
    is_small = x.abs() < 1
    half = (torch.where(is_small, x, 0) / 2).tanh()
    return torch.where(is_small, 2 * half / (1 - half), x.exp() - 1)


@mends(aten.log1p)
def log1p(x: Tensor) -> Tensor:
    is_small = x.abs() < 0.5
    small = torch.where(is_small, x, 0)
    return torch.where(is_small, 2 * (small / (2 + small)).atanh(), (1 + x).log())


@mends(aten.logaddexp)
def logaddexp(x: Tensor, y: Tensor) -> Tensor:
    gap = torch.where((x == y) & x.isinf(), 0, x - y)
    return torch.where(gap > 0, x, y) + F.softplus(torch.where(gap > 0, -gap, gap))


@mends(aten.xlogy.Tensor)
def xlogy(x: Tensor, y: Tensor) -> Tensor:
    return x * torch.where((x == 0) & ((y <= 0) | y.isinf()), 1, y).log()


@mends(aten.sinc)
def sinc(x: Tensor) -> Tensor:
    angle = torch.where(x == 0, 1, x) * math.pi
    return torch.where(x == 0, 1, angle.sin() / angle)


@mends(aten.atan2, aten.arctan2)
def atan2(y: Tensor, x: Tensor) -> Tensor:
    """Divides the smaller by the larger, so that the gradient is finite on the axes too."""
    is_steep = y.abs() > x.abs()
    small, large = torch.where(is_steep, x, y), torch.where(is_steep, y, x)
    are_infinite = small.isinf()
    small, large = (torch.where(are_infinite, v.sign(), v) for v in (small, large))
    is_origin = (large == 0) & (small == 0)
    angle = (torch.where(is_origin, 0, small) / torch.where(is_origin, 1, large)).atan()
    half_turn = torch.where(_has_sign(y), -math.pi, math.pi).to(angle)
    flat = torch.where(_has_sign(x), angle + half_turn, angle)
    return torch.where(is_steep, half_turn / 2 - angle, flat)


def _has_sign(x: Tensor) -> Tensor:
    """True for -0 too."""
    return (x < 0) | (1 / x < 0)


@mends(aten.angle)
def angle(z: Tensor) -> Tensor | None:
    if not z.is_complex():
        return None
    real, imaginary = torch.view_as_real(z).unbind(-1)
    return atan2(imaginary, real)


@mends(aten.add.Tensor, aten.add_.Tensor)
def add(x: Any, y: Any, *, alpha: Any = 1) -> Tensor | None:
    are_bools = all(getattr(value, "dtype", None) is torch.bool for value in (x, y))
    return x | y if are_bools and alpha else None


@mends(aten.abs, aten.abs_, aten.absolute)
def absolute(x: Tensor) -> Tensor:
    """Its gradient at 0 is 0."""
    return torch.where(x == 0, 0, x.abs()) if x.is_floating_point() else x.abs()


@mends(aten.fmod.Scalar, aten.fmod.Tensor)
def fmod(x: Tensor, y: Any) -> Tensor | None:
    if not x.is_floating_point():
        return None
    return torch.where(x == 0, x + y * 0, torch.fmod(x, y))


@mends(aten.hardtanh, aten.hardtanh_)
def hardtanh(x: Tensor, min_val: float = -1, max_val: float = 1) -> Tensor:
    """Unlike `clamp`, it has no gradient at its bounds."""
    return torch.where(x <= min_val, min_val, torch.where(x >= max_val, max_val, x)).to(x.dtype)


@mends(aten.relu6, aten.relu6_)
def relu6(x: Tensor) -> Tensor:
    return hardtanh(x, 0, 6)


@mends(aten.hardsigmoid, aten.hardsigmoid_)
def hardsigmoid(x: Tensor) -> Tensor:
    return (hardtanh(x, -3, 3) + 3) / 6


@mends(aten.hardswish, aten.hardswish_)
def hardswish(x: Tensor) -> Tensor:
    return x * hardsigmoid(x)


@mends(aten.prelu)
def prelu(x: Tensor, slopes: Tensor) -> Tensor:
    shape = (-1, *[1] * (x.ndim - 2)) if x.ndim else ()
    return torch.where(x > 0, x, x * slopes.reshape(shape))


@mends(aten.maximum, aten.max.other)
def maximum(x: Tensor, y: Tensor) -> Tensor:
    return _sharing_ties(torch.maximum(x, y), x, y)


@mends(aten.minimum, aten.min.other)
def minimum(x: Tensor, y: Tensor) -> Tensor:
    return _sharing_ties(torch.minimum(x, y), x, y)


def _sharing_ties(result: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return torch.where(x == y, x / 2 + y / 2, result) if result.is_floating_point() else result


@mends(aten.fake_quantize_per_tensor_affine, aten.fake_quantize_per_tensor_affine.tensor_qparams)
def fake_quantize(x: Tensor, scale: Any, zero: Any, low: int, high: int) -> Tensor:
    """The gradient passes straight through, except where the value is clipped."""
    scale = scale if isinstance(scale, Tensor) else x.new_full((), scale, dtype=torch.float32)
    steps = (x * (1 / scale)).round() + zero
    rounded = ((steps.clamp(low, high) - zero) * scale).to(x.dtype).reshape(x.shape)
    is_inside = ((steps >= low) & (steps <= high)).reshape(x.shape)
    return stop_gradient(rounded) + only_gradient(x, is_inside)


@mends(aten.fake_quantize_per_channel_affine)
def fake_quantize_channels(
    x: Tensor, scales: Tensor, zeros: Tensor, axis: int, low: int, high: int
) -> Tensor:
    if zeros.is_floating_point():
        raise ModelError("it has fake quantisation whose zero points are floats")
    return fake_quantize(x.movedim(axis, -1), scales, zeros, low, high).movedim(-1, axis)
