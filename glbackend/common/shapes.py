"""Shapes, axes, broadcasting and the checking of attrs."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Collection, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from .errors import ArgumentError, AxisError, LimitError
from .symbols import derive, pin

Shape = tuple[int, ...]
Axes = int | Sequence[int] | None

MAX_RANK = 64  # NumPy's own


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(value: int, multiple: int) -> int:
    return ceil_div(value, multiple) * multiple


def as_int(value: Any, name: str, minimum: int | None = None) -> int:
    """Check an integer attr. Whole floats pass, since JSON does not tell them from ints."""
    if type(value) is int and (minimum is None or value >= minimum):
        return value
    try:
        whole = isinstance(value, (float, np.floating)) and derive(_is_whole, value)
        result = derive(int if whole else operator.index, value)
    except TypeError:
        raise ArgumentError(f"{name} must be an integer, got {value!r}") from None
    if minimum is not None and result < minimum:
        raise ArgumentError(f"{name} must be at least {minimum}, got {result}")
    return result


def _is_whole(number: float) -> bool:
    return float(number).is_integer()


def as_ints(
    value: Any, name: str, length: int | None = None, minimum: int | None = None
) -> tuple[int, ...]:
    """Check a list of integers. A lone integer stands for `length` copies of itself."""
    if type(value) in (tuple, list) and length in (None, len(value)):
        for item in value:  # the common case, kept short
            if type(item) is not int or (minimum is not None and item < minimum):
                break
        else:
            return tuple(value)
    # A class such as np.float32 has an `ndim` too, which is not a number.
    if not isinstance(value, (list, tuple, range)) and (
        isinstance(value, type) or not getattr(value, "ndim", 0)
    ):
        return (as_int(value, name, minimum),) * (1 if length is None else length)
    items = np.asarray(value).tolist() if hasattr(value, "ndim") else value
    if length is not None and len(items) != length:
        raise ArgumentError(f"{name} must have {length} entries, got {list(items)}")
    name = f"each entry of {name}"
    return tuple([as_int(item, name, minimum) for item in items])


def as_float(value: Any, name: str) -> float:
    if isinstance(value, (numbers.Real, np.bool_)) or getattr(value, "shape", None) == ():
        return derive(float, value)
    raise ArgumentError(f"{name} must be a number, got {value!r}")


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ArgumentError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
    return value


def as_shape(value: Any, name: str = "shape") -> Shape:
    shape = as_ints(value, name, minimum=0)
    check_rank_limit(shape)
    return shape


def check_rank_limit(shape: Shape) -> None:
    if len(shape) > MAX_RANK:
        raise LimitError(f"a tensor may have {MAX_RANK} axes, not {len(shape)}")


def check_rank(shape: Shape, name: str, *ranks: int) -> None:
    if len(shape) not in ranks:
        wanted = " or ".join(map(str, ranks))
        raise ArgumentError(f"{name} must have rank {wanted}, got shape {shape}")


def fits_declared(shape: Shape, declared: Sequence[int | None] | None) -> bool:
    """In `declared`, None stands for any size or, as the whole shape, for any rank."""
    if declared is None:
        return True
    pairs = zip(declared, shape, strict=False)
    return len(declared) == len(shape) and all(size in (None, got) for size, got in pairs)


def check_shape(shape: Shape, name: str, wanted: Shape) -> None:
    if shape != wanted:
        raise ArgumentError(f"{name} must have shape {wanted}, got {shape}")


def as_axis(axis: Any, rank: int, name: str = "axis") -> int:
    """Return `axis` counted from the front."""
    index = pin(as_int(axis, name))
    if not -rank <= index < rank:
        raise AxisError(f"{name} {index} is out of range for rank {rank}")
    return index % rank


def as_axes(axes: Axes, rank: int, name: str = "axis") -> tuple[int, ...]:
    """Return sorted, distinct axes counted from the front; None means all of them."""
    if axes is None:
        return tuple(range(rank))
    if type(axes) is int:
        return (as_axis(axes, rank, name),)
    result = sorted([as_axis(axis, rank, name) for axis in as_ints(axes, name)])
    if len(set(result)) != len(result):
        raise ArgumentError(f"{name} {axes} names an axis twice")
    return tuple(result)


class Span(NamedTuple):
    """Evenly spaced coordinates of an axis. Unlike a `range`, it can hold symbols."""

    start: int
    length: int
    step: int = 1

    @classmethod
    def of_slice(cls, extent: int, start: int | None, stop: int | None, step: int) -> Span:
        """What `slice(start, stop, step)` keeps of an axis."""
        if start is stop is None and step == 1:
            return cls(0, extent)
        found: Any = derive(_sliced, extent, start, stop, step)
        return cls._make([derive(operator.getitem, found, place) for place in range(3)])

    @property
    def lowest(self) -> int:
        return self.start + (self.length - 1) * min(self.step, 0)

    def as_range(self) -> range:
        return range(self.start, self.start + self.length * self.step, self.step)


def _sliced(extent: int, start: int | None, stop: int | None, step: int) -> tuple[int, int, int]:
    kept = range(extent)[start:stop:step]
    # With fewer than two, the step may be of any size, and an empty range may start anywhere.
    return kept.start if kept else 0, len(kept), kept.step if len(kept) > 1 else 1


def strides_of(shape: Shape) -> tuple[int, ...]:
    """Row-major strides, in elements."""
    return tuple([math.prod(shape[axis:]) for axis in range(1, len(shape) + 1)])


def around_axis(shape: Shape, axis: int) -> tuple[int, int, int]:
    """View a shape as (everything before the axis, the axis, everything after it)."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def reduced_shape(shape: Shape, axes: Collection[int], keep_dims: bool) -> Shape:
    if keep_dims:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def with_rank(shape: Shape, rank: int) -> Shape:
    """With as many leading axes of size 1 as broadcasting to `rank` adds."""
    return (1,) * (rank - len(shape)) + shape


def broadcast_shapes(*shapes: Shape) -> Shape:
    if len(shapes) == 2 and (shapes[0] == shapes[1] or not shapes[1]):
        return tuple(shapes[0])
    result = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        first, *others = [size for size in sizes if size != 1] or [1]
        if others.count(first) < len(others):
            raise ArgumentError(f"shapes {' and '.join(map(str, shapes))} do not broadcast")
        result.append(first)
    return tuple(reversed(result))


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def broadcast_strides(shape: Shape, target: Shape) -> tuple[int, ...]:
    """Strides that read `shape` as if it were `target`: 0 along the broadcast axes."""
    if not broadcasts_to(shape, target):
        raise ArgumentError(f"shape {shape} does not broadcast to {target}")
    padded = with_rank(shape, len(target))
    return tuple(
        stride if size == wanted else 0
        for size, wanted, stride in zip(padded, target, strides_of(padded), strict=True)
    )


def infer_shape(wanted: Any, current: Shape) -> Shape:
    """Resolve the -1 in a reshape, and check that the size is kept."""
    shape, size = as_ints(wanted, "shape", minimum=-1), math.prod(current)
    check_rank_limit(shape)
    resolved = shape
    if shape.count(-1) == 1 and (known := -math.prod(shape)):
        resolved = tuple(size // known if extent == -1 else extent for extent in shape)
    if -1 in resolved or math.prod(resolved) != size:
        raise ArgumentError(f"cannot reshape {current} ({size} elements) to {shape}")
    return resolved


def rows_a_texel(extent: int) -> int:
    """The most rows of this length that one texel can span."""
    return 4 if extent == 1 else 2 if extent % 4 else 1


def in_values(extent: int) -> tuple[int, bool]:
    """For `computeValue` programs: the last axis in Values, and whether those are texels."""
    return (extent, False) if extent % 4 else (extent // 4, True)
