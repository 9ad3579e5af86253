"""What the functions of `glbackend.numpy` share: keyword checks, dtypes and values on the host."""

from __future__ import annotations

import functools
import inspect
import reprlib
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import numpy as np

from .. import ops
from ..common.dtypes import (
    BOOL,
    COMPLEX64,
    FLOAT32,
    INT32,
    Array,
    DType,
    promote,
    requested_dtype,
)
from ..common.errors import BLAMED, ArgumentError, DTypeError, LimitError, ReadbackError
from ..common.shapes import Axes, as_axes, as_axis
from ..common.symbols import derive, type_of
from ..engine import Tensor, TensorLike, as_tensor, tensor
from ..engine.checks import check
from ..engine.numpy_members import DEVICE
from ..ops.base import operands, run, sparing

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# NumPy's keywords that most functions here lack, and the values with which they ask for nothing.
_NEUTRAL_KEYWORDS: dict[str, tuple[Any, ...]] = {
    "casting": ("same_kind",),
    "device": (None, DEVICE),
    "dtype": (None,),
    "like": (None,),
    "order": (None, "C", "K", "A"),
    "out": (None,),
    "overwrite_input": (False,),
    "subok": (False, True),
    "where": (True,),
}


def public(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Mark a function of the namespace: its errors start with its name, and it checks keywords."""
    name, parameters = function.__name__, inspect.signature(function).parameters
    takes_any = any(item.kind is item.VAR_KEYWORD for item in parameters.values())

    @functools.wraps(function)
    def checked(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        try:
            if options and not takes_any:
                for key in options.keys() - parameters.keys():
                    _check_neutral(key, options.pop(key))
            return sparing(function(*arguments, **options), arguments)
        except BLAMED as error:
            error.blame(name)
            raise

    checked.__doc__ = function.__doc__ or f"As NumPy's `{name}`."
    return checked


def named(name: str, function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """`public`, for a function that another function made."""
    function.__name__ = function.__qualname__ = name
    return public(function)


def _check_neutral(key: str, value: Any) -> None:
    if isinstance(value, (str, bool, type(None))) and value in _NEUTRAL_KEYWORDS.get(key, ()):
        return
    if key == "out":
        raise DTypeError("out= is not supported, since tensors never change; use the result")
    raise DTypeError(f"the keyword {key}={reprlib.repr(value)} is not supported")


def supported_dtype(dtype: Any, default: DType = FLOAT32) -> DType:
    """The dtype to compute in. 64-bit types narrow; any other that we lack is refused."""
    return default if dtype is None else requested_dtype(dtype)


def converted(x: TensorLike, dtype: Any = None) -> Tensor:
    """`x` as a tensor, and as `dtype` if that is given."""
    if dtype is None:
        return as_tensor(x)
    wanted = supported_dtype(dtype)
    if wanted is BOOL and isinstance(x, Tensor) and x.dtype is COMPLEX64:
        return ops.not_equal(x, 0)  # the Cast kernel would look at the real part alone
    return tensor(x, wanted)


def promoted(*values: TensorLike, least: DType = BOOL) -> list[Tensor]:
    """Tensors of one dtype: the widest among them, and no narrower than `least`."""
    if least is FLOAT32:  # a Python int need not fit int32 then
        values = tuple(derive(float, value) if type_of(value) is int else value for value in values)
    tensors = operands(*values)
    dtype = promote(least, *[item.dtype for item in tensors])
    return [tensor(item, dtype) for item in tensors]


def inexact(x: TensorLike) -> Tensor:
    """`x` as float32, unless it is complex64."""
    return x if type(x) is Tensor and x.dtype.is_inexact else promoted(x, least=FLOAT32)[0]


def truth(x: TensorLike) -> Tensor:
    """Whether each element is not zero."""
    return converted(as_tensor(x), BOOL)


def real_only(x: TensorLike) -> Tensor:
    if (x := as_tensor(x)).dtype is COMPLEX64:
        raise DTypeError("complex64 is not supported")
    return x


def unwrapped(combine: Callable[[Tensor], Tensor], x: Tensor, dtype: Any, name: str) -> Tensor:
    """A sum or product of `x`. NumPy would widen int32 for it, so here it must not wrap around."""
    result = combine(x)
    if x.dtype is INT32 and (dtype is None or np.dtype(dtype) != np.int32):
        # In float32 it is too coarse to be the result, but a wrap moves that by 2^32 or more.
        check(
            ops.abs(combine(tensor(x, FLOAT32)) - result) > 2.0**30,
            LimitError,
            f"the {name} does not fit in int32, the widest integer on the GPU; give dtype=float",
        )
    return result


def by_parts(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Apply a real function to `x`, or to each of its two parts if it is complex."""
    if x.dtype is COMPLEX64:
        return ops.complex(function(ops.real(x)), function(ops.imag(x)))
    return function(x)


def order_key(x: Tensor) -> Tensor:
    """Integers that order as `x` does, with NaN last and equal to itself."""
    return run("OrderKey", [x]) if real_only(x).dtype is FLOAT32 else x


def holds_tensor(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(holds_tensor, value))
    return isinstance(value, Tensor)


def on_host(value: Any, name: str, remedy: str = "pass it as a Python value") -> Array:
    """Read a value that sets a result's shape, and so cannot be one that `jit` computes."""
    try:
        return np.asarray(value)
    except ReadbackError as error:
        error.explain(f"{name} sets the shape of the result", f"Instead, {remedy}", is_final=True)
        raise


def counting(stop: int) -> Tensor:
    """The int32 vector 0, 1, ..., stop - 1."""
    return ops.range(stop, dtype=INT32)


def along(vector: Tensor, axis: int, rank: int) -> Tensor:
    """Reshape a vector so that it broadcasts along `axis` of a tensor of `rank` axes."""
    return vector.reshape([vector.size] + [1] * (rank - 1 - axis))


def sliced(x: Tensor, axis: int, start: int | None = None, stop: int | None = None) -> Tensor:
    return x[(*[slice(None)] * as_axis(axis, x.ndim), slice(start, stop))]


def flat_or_along(x: TensorLike, axis: int | None) -> tuple[Tensor, int]:
    """NumPy's rule for one axis: None means the flattened tensor, and a scalar is a vector."""
    x = as_tensor(x)
    if axis is None or not x.ndim:
        x = x.reshape(x.size)
    return x, as_axis(0 if axis is None else axis, x.ndim)


def axes_of(x: Tensor, axis: Axes) -> tuple[int, ...]:
    """The axes to reduce. As in NumPy, a scalar takes axis 0 or -1."""
    if not x.ndim and isinstance(axis, int) and axis in (0, -1):
        return ()
    return as_axes(axis, x.ndim)


def check_least_rank(x: Tensor, rank: int) -> None:
    if x.ndim < rank:
        raise ArgumentError(f"the input must have rank {rank} or more, got shape {x.shape}")


def one_of(names: Sequence[str], first: Any, second: Any, default: Any = None) -> Any:
    """The value of an argument that NumPy takes under two names."""
    if first is not None and second is not None:
        raise ArgumentError(f"give {' or '.join(names)}, not both")
    return next((value for value in (first, second) if value is not None), default)
