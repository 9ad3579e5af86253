"""Kernels that find elements. How many there are depends on the data, so they run on the host."""

from __future__ import annotations

import math

import numpy as np

from ..common.dtypes import ANY, INT32, STRING, Array
from ..common.shapes import as_axis
from ..engine import Backend, Tensor, register_kernel


@register_kernel("Where", host=True)
def where(backend: Backend, condition: Tensor) -> Tensor:
    return backend.upload(np.argwhere(condition.numpy()), INT32)


@register_kernel("Unique", dtypes=ANY, host=True)
def unique(backend: Backend, x: Tensor, *, axis: int = 0) -> list[Tensor]:
    axis = as_axis(axis, x.ndim)
    values = x.numpy()
    slices = np.moveaxis(values, axis, 0)
    rows = slices.reshape(len(slices), math.prod(slices.shape[1:]))
    _, firsts, groups = np.unique(_keys(rows, x.dtype is STRING), True, True)
    in_order = np.argsort(firsts)
    return [
        backend.upload(values.take(firsts[in_order], axis), x.dtype),
        backend.upload(np.argsort(in_order)[groups], INT32),
    ]


def _keys(rows: Array, is_text: bool) -> Array:
    """One sortable value for each row. 0 and -0 are the same, and so are all NaNs."""
    if not rows.size:
        return np.zeros(len(rows))
    if is_text:
        rows = np.unique(rows, return_inverse=True)[1].reshape(rows.shape)
    if rows.shape[1] == 1:
        return rows[:, 0]
    if rows.dtype.kind in "fc":
        rows = np.where(np.isnan(rows), np.nan, rows + 0.0)
    return np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}")[:, 0]
