"""Ops whose gradient at a tie or a kink is JAX's here, and TF.js's at the top level."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import ops
from ..common.dtypes import FLOAT32
from ..engine import Tensor
from ..engine.custom_gradients import custom_grad
from ..engine.watching import may_be_differentiated


def extreme_of_two(pick: Callable[[Tensor, Tensor], Tensor], a: Tensor, b: Tensor) -> Tensor:
    """`pick` is `maximum` or `minimum`. At a tie each operand gets half of the gradient."""

    def halving(a: Tensor, b: Tensor) -> Any:
        def pullback(dy: Tensor) -> tuple[Tensor, Tensor]:
            share = ops.where(a == b, 0.5 * dy, dy)
            return ops.where(a == y, share, 0.0), ops.where(b == y, share, 0.0)

        y = pick(a, b)
        return y, pullback

    if may_be_differentiated(a) or may_be_differentiated(b):
        return custom_grad(halving, linear=True)(a, b)  # type: ignore[no-any-return]
    return pick(a, b)


def magnitude(x: Tensor) -> Tensor:
    """|x|, with a slope of 1 at 0."""

    def rising_at_zero(x: Tensor) -> Any:
        return ops.abs(x), lambda dy: ops.where(x >= 0, dy, -dy)

    if x.dtype is FLOAT32 and may_be_differentiated(x):
        return custom_grad(rising_at_zero, linear=True)(x)  # type: ignore[no-any-return]
    return ops.abs(x)
