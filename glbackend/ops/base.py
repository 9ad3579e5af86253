"""What every op shares: its registration, and the conversion of its arguments."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from ..common.dtypes import BOOL, FLOAT32, INT32, REAL, DType
from ..common.errors import BLAMED, ArgumentError
from ..common.shapes import check_rank
from ..common.symbols import type_of
from ..engine import Tensor, TensorLike, as_tensor, run_kernel, tensor
from ..engine.tensors import OPS
from ..engine.watching import is_traced

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_TWIN_KEYWORDS = {"axis": "dim", "keepdims": "keep_dims"}
_ONLY_TENSORS = {Tensor}


def op(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Mark a public op: its errors start with its name, and Tensor's operators can find it.

    It also takes NumPy's spelling of a keyword wherever it takes TF.js's.
    """
    parameters = inspect.signature(function).parameters
    twins = {
        numpys: ours
        for numpys, ours in _TWIN_KEYWORDS.items()
        if ours in parameters and numpys not in parameters
    }

    @functools.wraps(function)
    def named(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        try:
            if options and twins:
                _respell(options, twins)
            return sparing(function(*arguments, **options), arguments)
        except BLAMED as error:
            error.blame(function.__name__)
            raise

    OPS[function.__name__] = named
    return named


def sparing(result: Result, arguments: tuple[Any, ...]) -> Result:
    """An op with nothing to do may return its argument. Donating one must then spare the other."""
    if arguments and result is arguments[0] and isinstance(result, Tensor):
        result.storage.is_shared = True
    return result


def _respell(options: dict[str, Any], twins: dict[str, str]) -> None:
    for numpys in twins.keys() & options.keys():
        if twins[numpys] in options:
            raise ArgumentError(f"give {numpys} or {twins[numpys]}, not both")
        options[twins[numpys]] = options.pop(numpys)


def run(kernel: str, inputs: dict[str, Any] | list[Any], **attrs: Any) -> Tensor:
    """`run_kernel`, for kernels with one output."""
    result: Tensor = run_kernel(kernel, inputs, attrs)
    return result


def run_many(kernel: str, inputs: dict[str, Any] | list[Any], **attrs: Any) -> tuple[Tensor, ...]:
    """`run_kernel`, for kernels with several outputs."""
    return tuple(run_kernel(kernel, inputs, attrs))


def as_float_tensor(x: TensorLike) -> Tensor:
    """Convert to a tensor, and turn int32 and bool into float32."""
    if type(x) is Tensor and x.dtype is FLOAT32:
        return x
    value = as_tensor(x) if isinstance(x, Tensor) or not _is_int(x) else tensor(x, FLOAT32)
    return tensor(value, FLOAT32) if value.dtype in (INT32, BOOL) else value


def operands(*values: TensorLike) -> list[Tensor]:
    """Convert to tensors. Python ints beside floats become floats, so that any size of int fits."""
    if _ONLY_TENSORS.issuperset(map(type, values)):
        return list(values)  # type: ignore[arg-type]
    tensors = [None if _is_int(value) else as_tensor(value) for value in values]
    has_floats = any(item is not None and item.dtype.is_inexact for item in tensors)
    dtype: DType = FLOAT32 if has_floats else INT32
    return [tensor(v, dtype) if t is None else t for v, t in zip(values, tensors, strict=True)]


def is_traced_number(value: Any) -> bool:
    """Whether a setting is a real scalar tensor that `grad` or `jit` must see used as a tensor."""
    return is_traced(value) and not value.shape and value.dtype in REAL


def batched(x: Tensor, rank: int, name: str, function: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply `function`, which takes `rank` axes, to `x`, which may lack the batch axis."""
    check_rank(x.shape, name, rank - 1, rank)
    if x.ndim == rank:
        return function(x)
    result = function(x.reshape(1, *x.shape))
    return result.reshape(result.shape[1:])


def _is_int(value: Any) -> bool:
    return type_of(value) is int
