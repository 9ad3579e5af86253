"""What NumPy's own functions do with tensors.

Normally they read a tensor back and compute on the CPU. That would lose a gradient under `grad`,
and cannot work under `jit`, so there `np.exp(x)` and its like go to `glbackend.numpy`. A function
that it lacks still reads the tensor back, which is an error.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..common.errors import DTypeError
from .numpy_members import NumPyMembers, numpy_namespace
from .state import state
from .watching import LIVE_TAPES, is_stand_in, would_lose_gradient

# NumPy turns `array + tensor` into `np.add(array, tensor)`. These are the methods meant.
_REFLECTED: dict[Any, str] = {
    np.add: "__radd__", np.subtract: "__rsub__", np.multiply: "__rmul__",
    np.true_divide: "__rtruediv__", np.floor_divide: "__rfloordiv__", np.remainder: "__rmod__",
    np.power: "__rpow__", np.matmul: "__rmatmul__", np.divmod: "__rdivmod__",
    np.bitwise_and: "__rand__", np.bitwise_or: "__ror__", np.bitwise_xor: "__rxor__",
    np.left_shift: "__rlshift__", np.right_shift: "__rrshift__",
    np.less: "__gt__", np.less_equal: "__ge__", np.greater: "__lt__", np.greater_equal: "__le__",
    np.equal: "__eq__", np.not_equal: "__ne__",
}  # fmt: skip
_MODULES = {"numpy": "", "numpy.fft": "fft", "numpy.linalg": "linalg"}
# People fill the results of these in place, and they depend on no value, so they stay arrays.
_TAKE_ONLY_A_SHAPE = (np.empty_like, np.full_like, np.ones_like, np.zeros_like)
# NumPy would hand these to the tensor's method of that name, and so return a tensor.
_DELEGATED = {*vars(NumPyMembers), "around", "reshape"}
_EMPTY = np.empty(0)


def _must_stay_tensor(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(_must_stay_tensor, value))
    return isinstance(value, NumPyMembers) and (is_stand_in(value) or would_lose_gradient(value))


def _read_back(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_read_back, value))
    return np.asarray(value) if isinstance(value, NumPyMembers) else value


def _on_arrays(function: Callable[..., Any], arguments: Any, options: dict[str, Any]) -> Any:
    return function(*_read_back(arguments), **{key: _read_back(v) for key, v in options.items()})


def _counterpart(module: str, name: str, values: tuple[Any, ...]) -> Any:
    """The function of `glbackend.numpy` to call, if there is one and the values need it."""
    if module not in _MODULES or not (LIVE_TAPES or state.stack) or not _must_stay_tensor(values):
        return None
    return getattr(numpy_namespace(_MODULES[module]), name, None)


def route_ufunc(tensor: Any, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    """`Tensor.__array_ufunc__`."""
    is_numpys = method == "__call__" and getattr(np, ufunc.__name__, None) is ufunc
    if is_numpys and ufunc in _REFLECTED and isinstance(inputs[0], (np.ndarray, np.generic)):
        if not options:
            return getattr(tensor, _REFLECTED[ufunc])(inputs[0])
        if "out" in options and _must_stay_tensor(inputs):
            raise DTypeError(
                f"{ufunc.__name__}: under grad or jit, a tensor cannot be written into an array, "
                "by out= or by an operator such as +=. Write `total = total + x`"
            )
    if is_numpys and (ours := _counterpart("numpy", ufunc.__name__, inputs)):
        return ours(*inputs, **options)
    return _on_arrays(getattr(ufunc, method), inputs, options)


def route_function(
    tensor: Any, function: Any, types: Any, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """`Tensor.__array_function__`."""
    name = function.__name__
    if function in _TAKE_ONLY_A_SHAPE and arguments and arguments[0] is tensor:
        arguments = (np.empty(tensor.shape, tensor.dtype.numpy), *arguments[1:])
    if ours := _counterpart(function.__module__, name, (*arguments, *options.values())):
        return ours(*arguments, **options)

    def unrouted(*arguments: Any, **options: Any) -> Any:
        return _EMPTY.__array_function__(function, (np.ndarray,), arguments, options)

    if name in _DELEGATED:
        return _on_arrays(unrouted, arguments, options)
    return unrouted(*arguments, **options)
