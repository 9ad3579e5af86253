"""Gradients of the reductions."""

from __future__ import annotations

import math

from .. import ops
from ..common.shapes import Axes, Shape, around_axis, as_axes, as_axis, reduced_shape
from ..engine import Tensor
from ..engine.watching import may_be_differentiated
from .base import Gradients, register_gradient


def _with_kept_dims(reduced: Tensor, shape: Shape, axis: Axes) -> Tensor:
    return reduced.reshape(reduced_shape(shape, as_axes(axis, len(shape)), keep_dims=True))


@register_gradient("Sum", shapes_to_save=("x",))
def sum_grad(dy: Tensor, x_shape: Shape, axis: Axes) -> Gradients:
    return {"x": lambda: ops.broadcast_to(_with_kept_dims(dy, x_shape, axis), x_shape)}


@register_gradient("Mean", shapes_to_save=("x",))
def mean_grad(dy: Tensor, x_shape: Shape, axis: Axes) -> Gradients:
    return sum_grad(dy / (math.prod(x_shape) // max(dy.size, 1)), x_shape, axis)


@register_gradient("Min", inputs_to_save=("x",), outputs_to_save=("y",))
def min_grad(dy: Tensor, x: Tensor, y: Tensor, axis: Axes) -> Gradients:
    """Elements that tie share it, so that shifting all of `x` shifts the result by as much."""
    is_chosen = x == _with_kept_dims(y, x.shape, axis)
    ties = ops.maximum(ops.sum(is_chosen, axis, keep_dims=True), 1)
    return {"x": lambda: ops.where(is_chosen, dy.reshape(ties.shape) / ties, 0.0)}


@register_gradient("Max", inputs_to_save=("x",), outputs_to_save=("y",))
def max_grad(dy: Tensor, x: Tensor, y: Tensor, reduction_indices: Axes) -> Gradients:
    return min_grad(dy, x, y, reduction_indices)


@register_gradient("Prod", inputs_to_save=("x",))
def prod_grad(dy: Tensor, x: Tensor, axis: Axes) -> Gradients:
    """Multiplies what is before and after each element: dividing by it would fail at 0."""

    def through(partial: Tensor, axes: tuple[int, ...]) -> Tensor:
        if not axes:
            return _with_kept_dims(dy, x.shape, axis)
        before = ops.cumprod(partial, axes[0], exclusive=True)
        after = ops.cumprod(partial, axes[0], exclusive=True, reverse=True)
        rest = ops.prod(partial, axes[0], keep_dims=True) if axes[1:] else partial
        return before * after * through(rest, axes[1:])

    return {"x": lambda: through(x, as_axes(axis, x.ndim))}


@register_gradient("Cumsum")
def cumsum_grad(dy: Tensor, axis: int, exclusive: bool, reverse: bool) -> Gradients:
    return {"x": lambda: ops.cumsum(dy, axis, exclusive, not reverse)}


@register_gradient("Cumprod", inputs_to_save=("x",))
def cumprod_grad(dy: Tensor, x: Tensor, axis: int, exclusive: bool, reverse: bool) -> Gradients:
    """Divides each element back out of the products that hold it, with the zeros set apart."""
    # Setting zeros apart loses the higher derivatives at them, which an outer tape will ask for.
    if x.size and may_be_differentiated(x):
        return {"x": lambda: _cumprod_grad_by_products(dy, x, axis, exclusive, reverse)}

    def later_terms(factors: Tensor) -> Tensor:
        products = ops.cumprod(factors, axis, exclusive, reverse)
        return ops.cumsum(dy * products, axis, exclusive, not reverse)

    is_zero = x == 0
    is_first_zero = is_zero & (ops.cumsum(is_zero, axis, reverse=reverse) == 1)
    at_first_zero = later_terms(ops.where(is_first_zero, 1.0, x))
    elsewhere = later_terms(x) / ops.where(is_zero, 1.0, x)  # 0 after the first zero
    return {"x": lambda: ops.where(is_first_zero, at_first_zero, elsewhere)}


def _cumprod_grad_by_products(
    dy: Tensor, x: Tensor, axis: int, exclusive: bool, reverse: bool
) -> Tensor:
    """The same gradient without a division: right to every order, but in more passes."""
    rows = around_axis(x.shape, as_axis(axis, x.ndim))
    order = slice(None, None, -1 if reverse else 1)
    factors, terms = (item.reshape(rows)[:, order] for item in (x, dy))
    later = _nested_sums(_next(factors), _next(terms) if exclusive else terms)
    return (ops.cumprod(factors, 1, exclusive=True) * later)[:, order].reshape(x.shape)


def _next(x: Tensor) -> Tensor:
    """Each element's successor along the middle one of three axes, and 0 at the end."""
    return ops.pad(x[:, 1:], [(0, 0), (0, 1), (0, 0)])


def _nested_sums(a: Tensor, b: Tensor) -> Tensor:
    """Solve s[i] = b[i] + a[i] * s[i + 1] along the middle axis, by halving its length."""
    outer, length, inner = a.shape
    if length == 1:
        return b
    a, b = (ops.pad(item, [(0, 0), (0, length % 2), (0, 0)]) for item in (a, b))
    a_even, a_odd, b_even, b_odd = a[:, ::2], a[:, 1::2], b[:, ::2], b[:, 1::2]
    even = _nested_sums(a_even * a_odd, b_even + a_even * b_odd)
    odd = b_odd + a_odd * _next(even)
    return ops.stack([even, odd], 2).reshape(outer, -1, inner)[:, :length]
