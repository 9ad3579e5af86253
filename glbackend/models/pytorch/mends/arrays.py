"""Views, reductions and scatters."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..markers import first_of_ties, is_inexact, only_gradient, stop_gradient
from .arithmetic import absolute, logaddexp
from .registry import aten, mends


@mends(aten.view)
def view(x: Tensor, shape: Any) -> Tensor:
    """A mended op, or one that is taken apart, may lay its result out in another order."""
    return x.reshape(shape)


@mends(aten.max.dim)
def largest(x: Tensor, dim: int, keepdim: bool = False) -> Any:
    """Unlike `amax`, it gives the whole gradient to the element that its index names."""
    return aten.max.dim(first_of_ties(x, dim, True), dim, keepdim)


@mends(aten.min.dim)
def smallest(x: Tensor, dim: int, keepdim: bool = False) -> Any:
    return aten.min.dim(first_of_ties(x, dim, False), dim, keepdim)


@mends(aten.linalg_vector_norm)
def norm(
    x: Tensor, ord: float = 2, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor | None:
    """Its gradient at 0 is 0."""
    if ord == 2 or ord < 1 or x.is_complex():
        return None
    sizes = absolute(x).to(dtype or x.dtype)
    if ord == math.inf:
        return sizes.amax(dim or (), keepdim)
    return sizes.sum(dim, keepdim) if ord == 1 else _root((sizes**ord).sum(dim, keepdim), ord)


@mends(aten.std, aten.std.dim, aten.std.correction)
def deviation(*args: Any, **kwargs: Any) -> Tensor:
    return _root(torch.var(*args, **kwargs), 2)


@mends(aten.std_mean, aten.std_mean.dim, aten.std_mean.correction)
def deviation_and_mean(*args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(*args, **kwargs)
    return _root(variance, 2), mean


def _root(x: Tensor, degree: float) -> Tensor:
    safe = torch.where(x == 0, 1, x)
    return torch.where(x == 0, 0, safe.sqrt() if degree == 2 else safe ** (1 / degree))


@mends(aten.logcumsumexp)
def logcumsumexp(x: Tensor, dim: int) -> Tensor | None:
    """One shift for the whole axis would lose its small start."""
    return _accumulated(x, dim, logaddexp) if x.ndim else None


@mends(aten.cumprod)
def cumprod(x: Tensor, dim: int, *, dtype: Any = None) -> Tensor | None:
    x = x.to(dtype or (x.dtype if is_inexact(x) else torch.int64))
    return _accumulated(x, dim, torch.mul) if x.ndim else None


def _accumulated(x: Tensor, dim: int, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Each step doubles the span."""
    x, span = x.movedim(dim, -1), 1
    while span < x.shape[-1]:
        x = torch.cat([x[..., :span], combine(x[..., span:], x[..., :-span])], -1)
        span *= 2
    return x.movedim(-1, dim)


@mends(aten.sort.stable)
def stable_sort(x: Tensor, *, stable: bool | None, dim: int = -1, descending: bool = False) -> Any:
    """ONNX's sort is always stable."""
    return aten.sort.default(x, dim, descending)


@mends(aten.cdist)
def distances(x: Tensor, y: Tensor, p: float = 2, compute_mode: int | None = None) -> Tensor | None:
    """The exporter has only the way by a product, which PyTorch takes for many rows."""
    if p == 2 and (compute_mode == 1 or (not compute_mode and max(x.shape[-2], y.shape[-2]) > 25)):
        return None
    gaps = x.unsqueeze(-2) - y.unsqueeze(-3)
    mended = norm(gaps, p, -1)
    return torch.linalg.vector_norm(gaps, p, -1) if mended is None else mended


@mends(aten.scatter.src, aten.scatter_.src)
def scatter(x: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return x.scatter(dim, index, _cut_to(src, index))


@mends(aten.scatter_add, aten.scatter_add_)
def scatter_add(x: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return x.scatter_add(dim, index, _cut_to(src, index))


@mends(aten.scatter_reduce.two, aten.scatter_reduce_.two)
def scatter_reduce(
    x: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """The exporter takes a mean for a plain scatter."""
    src = _cut_to(src, index)
    if reduce != "mean":
        result = x.scatter_reduce(dim, index, src, reduce, include_self=include_self)
        if reduce not in ("amax", "amin") or not x.is_floating_point():
            return result
        # Ties share the gradient. PyTorch counts `x` among them even where it is not included.
        result = stop_gradient(result)
        is_own, is_given = x == result, src == result.gather(dim, index)
        ties = is_own.to(x.dtype).scatter_add(dim, index, is_given.to(x.dtype))
        own, given = (only_gradient(t, m & t.isfinite()) for t, m in [(x, is_own), (src, is_given)])
        shares = own.scatter_reduce(dim, index, given, "sum", include_self=include_self)
        return result + shares / ties.clamp(min=1)
    totals, counts = (
        start.scatter_reduce(dim, index, added, "sum", include_self=include_self)
        for start, added in ((x, src), (torch.ones_like(x), torch.ones_like(src)))
    )
    return totals / counts if x.is_floating_point() else totals // counts


def _cut_to(src: Tensor, index: Tensor) -> Tensor:
    """PyTorch lets a scatter's source be larger than its index."""
    for axis, size in enumerate(index.shape[: src.ndim]):
        if not statically_known_true(size == src.shape[axis]):
            src = aten.slice(src, axis, 0, size)
    return src
