"""Puts into a trace the ONNX nodes that pass a value on, and say how its gradient flows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..onnx.operations.gradients import DOMAIN


def _marker(op: str, x: Tensor, *others: Tensor, **attrs: Any) -> Tensor:
    name = f"{DOMAIN}::{op}"
    return torch.onnx.ops.symbolic(
        name, [x, *others], attrs, dtype=x.dtype, shape=x.shape, version=1
    )


def is_inexact(value: Any) -> bool:
    return isinstance(value, Tensor) and (value.is_floating_point() or value.is_complex())


def stop_gradient(x: Tensor) -> Tensor:
    if x.is_complex():
        return torch.view_as_complex(stop_gradient(torch.view_as_real(x)))
    return _marker("StopGradient", x)


def only_gradient(x: Tensor, where: Tensor) -> Tensor:
    """Zeros that pass their gradient to `x` in these places, where it must be finite."""
    return torch.where(where, x - stop_gradient(x), 0)


def refusing_gradient(result: Tensor, sources: Sequence[Tensor], cause: str) -> Tensor:
    """`result`, for which a gradient with respect to any of `sources` is an error."""
    if result.is_complex():
        return torch.view_as_complex(refusing_gradient(torch.view_as_real(result), sources, cause))
    for source in filter(is_inexact, sources if is_inexact(result) else ()):
        real = torch.view_as_real(source) if source.is_complex() else source
        result = _marker("RefuseGradient", result, real, cause=cause)
    return result


def first_of_ties(x: Tensor, axis: int, largest: bool) -> Tensor:
    """`x` for a maximum or minimum along `axis`, whose gradient goes to the first such element."""
    has_ties = x.is_floating_point() and x.ndim
    return _marker("FirstOfTies", x, axis=axis, largest=int(largest)) if has_ties else x
