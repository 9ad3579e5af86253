"""`pad`, in each of NumPy's modes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import ops
from ..common.dtypes import INT32
from ..common.errors import ArgumentError
from ..common.shapes import as_axis, as_choice, as_ints, broadcasts_to
from ..engine import Tensor, TensorLike, as_tensor, tensor
from ..ops.gathering import padded_with_copies
from . import reductions
from .base import along, counting, holds_tensor, on_host, public, sliced
from .statistics import median

__all__ = ["pad"]

_COPYING = ("edge", "wrap", "reflect", "symmetric")
_STATISTICS: dict[str, Callable[..., Tensor]] = {
    "maximum": reductions.max,
    "minimum": reductions.min,
    "mean": reductions.mean,
    "median": median,
}
# The one keyword that each mode takes.
_KEYWORDS = {
    "constant": "constant_values",
    "empty": None,
    "linear_ramp": "end_values",
    "edge": None,
    "wrap": None,
    **dict.fromkeys(("reflect", "symmetric"), "reflect_type"),
    **dict.fromkeys(_STATISTICS, "stat_length"),
}


@public
def pad(array: TensorLike, pad_width: Any, mode: str = "constant", **kwargs: Any) -> Tensor:
    """Every named mode of NumPy's, but not `reflect_type="odd"` nor a function as the mode."""
    x, keyword = as_tensor(array), _KEYWORDS[as_choice(mode, "mode", _KEYWORDS)]
    if unknown := sorted(kwargs.keys() - {keyword}):
        raise ArgumentError(f"mode {mode!r} does not take {', '.join(unknown)}")
    as_choice(kwargs.get("reflect_type", "even"), "reflect_type", ("even",))
    widths = _widths(pad_width, x.ndim)
    setting: Any = kwargs.get(keyword or "", None if mode in _STATISTICS else 0)
    is_constant = mode in ("constant", "empty")
    if is_constant and not holds_tensor(setting) and not np.ndim(setting):
        return ops.pad(x, widths, setting)
    settings = _pairs(setting, keyword or "", x.ndim)
    for axis, width in enumerate(widths):
        if not any(width):
            continue
        if not x.shape[axis] and not is_constant:
            raise ArgumentError(f"mode {mode!r} cannot extend the empty axis {axis} of {x.shape}")
        if mode in _COPYING:
            x = _with_copies(x, axis, width, mode)
        else:
            before, after = (
                _border(x, axis, mode, width[side], settings[axis][side], at_end=bool(side))
                for side in (0, 1)
            )
            x = ops.concat([before, x, after], axis)
    return x


def _widths(pad_width: Any, rank: int) -> list[tuple[int, ...]]:
    if isinstance(pad_width, dict):
        by_axis = {as_axis(axis, rank): width for axis, width in pad_width.items()}
        return [as_ints(by_axis.get(axis, 0), "pad_width", 2, minimum=0) for axis in range(rank)]
    pairs = _pairs(on_host(pad_width, "pad_width"), "pad_width", rank)
    return [as_ints(pair, "pad_width", 2, minimum=0) for pair in pairs]


def _pairs(value: Any, name: str, rank: int) -> Any:
    """Broadcast a setting to a (before, after) pair for each axis."""
    values = as_tensor(value) if holds_tensor(value) else np.asarray(value)
    if not broadcasts_to(values.shape, (rank, 2)):
        raise ArgumentError(f"{name} of shape {values.shape} does not give {rank} pairs")
    return (ops if holds_tensor(value) else np).broadcast_to(values, (rank, 2))


def _with_copies(x: Tensor, axis: int, width: tuple[int, ...], mode: Any) -> Tensor:
    if mode in ("reflect", "symmetric") and max(width) < x.shape[axis]:
        return ops.mirror_pad(x, [width if i == axis else (0, 0) for i in range(x.ndim)], mode)
    return padded_with_copies(x, axis, width, mode)


def _border(x: Tensor, axis: int, mode: str, width: int, setting: Any, *, at_end: bool) -> Tensor:
    """What goes before or after `x`. `setting` is the value of the mode's keyword for that side."""

    def nearest(count: int | None) -> Tensor:
        return sliced(x, axis, -count if count else None) if at_end else sliced(x, axis, 0, count)

    if mode == "constant":
        border = as_tensor(setting)
    elif mode == "linear_ramp":
        steps = along(counting(width)[:: -1 if at_end else 1], axis, x.ndim)
        border = (nearest(1) - setting) * steps / max(width, 1) + setting
        border = ops.floor(border) if x.dtype is INT32 else border
    else:
        count = None if setting is None else as_ints(setting, "stat_length", minimum=1)[0]
        border = _STATISTICS[mode](nearest(count), axis, keepdims=True)
        border = ops.round(border) if x.dtype is INT32 else border
    shape = (*x.shape[:axis], width, *x.shape[axis + 1 :])
    return ops.broadcast_to(tensor(border, x.dtype), shape)
