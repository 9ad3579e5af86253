"""Lets a program that only copies elements serve complex64 and strings too."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...common.dtypes import COMPLEX64, FLOAT32, STRING
from ...common.shapes import Shape
from ...engine import Backend, Tensor


def move_elements(
    backend: Backend, x: Tensor, shape: Shape, move: Callable[[Tensor], Tensor]
) -> Tensor:
    """Return `move(x)` as `shape`. `move` may get `x` with a further last axis, to carry along."""
    if x.dtype is COMPLEX64:
        return move(x.read_as((*x.shape, 2), FLOAT32)).read_as(shape, COMPLEX64)
    if x.dtype is STRING:
        # Strings stay on the host, so move their numbers instead. Number 0 is the empty string.
        numbers = move(backend.upload(np.arange(1, x.size + 1).reshape(x.shape))).numpy()
        strings = np.array([b"", *x.numpy().flat], object)
        return backend.upload(strings[numbers.ravel()], STRING).read_as(shape)
    return move(x).read_as(shape)
