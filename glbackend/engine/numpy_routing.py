"""What NumPy's own functions do with tensors.

Normally they read a tensor back and compute on the CPU. That would lose a gradient under `grad`,
and cannot work under `jit`, so there `np.exp(x)` and its like go to `glbackend.numpy`. A function
that it lacks still reads the tensor back, which warns or raises.
"""

from __future__ import annotations

import dis
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from .numpy_members import NumPyMembers, numpy_namespace
from .readback import is_captured
from .state import state
from .watching import LIVE_TAPES, would_lose_gradient

_OPERATORS = (dis.opmap["BINARY_OP"], dis.opmap["COMPARE_OP"])
_MODULES = {"numpy": "", "numpy.fft": "fft", "numpy.linalg": "linalg"}
# People fill the results of these in place, and they depend on no value, so they stay arrays.
_TAKE_ONLY_A_SHAPE = (np.empty_like, np.full_like, np.ones_like, np.zeros_like)
# NumPy would hand these to the tensor's method of that name, and so return a tensor.
_DELEGATED = {*vars(NumPyMembers), "around", "reshape"}
_EMPTY = np.empty(0)


class UfuncHook:
    """`Tensor.__array_ufunc__`, which exists only while a ufunc may need routing.

    A class that has this attribute loses its operators to NumPy: `array + tensor` becomes
    `np.add(array, tensor)`, and `array += tensor` writes to the array. So NumPy must not find it
    when it is asking on behalf of an operator.
    """

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if not _is_tracing() or _is_at_operator(sys._getframe().f_back):
            raise AttributeError("__array_ufunc__")
        return _route_ufunc if instance is None else _route_ufunc.__get__(instance)


def _is_tracing() -> bool:
    return bool(LIVE_TAPES or state.recorder) and not state.kernel


def _is_at_operator(frame: FrameType | None) -> bool:
    return frame is not None and frame.f_code.co_code[frame.f_lasti] in _OPERATORS


def _must_stay_tensor(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(_must_stay_tensor, value))
    if not isinstance(value, NumPyMembers):
        return False
    tensor: Any = value
    return is_captured(tensor) or would_lose_gradient(tensor)


def _read_back(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_read_back, value))
    return np.asarray(value) if isinstance(value, NumPyMembers) else value


def _on_arrays(function: Callable[..., Any], arguments: Any, options: dict[str, Any]) -> Any:
    return function(*_read_back(arguments), **{key: _read_back(v) for key, v in options.items()})


def _counterpart(module: str, name: str, values: tuple[Any, ...]) -> Any:
    """The function of `glbackend.numpy` to call, if there is one and the values need it."""
    if module not in _MODULES or not _is_tracing() or not _must_stay_tensor(values):
        return None
    return getattr(numpy_namespace(_MODULES[module]), name, None)


def _route_ufunc(tensor: Any, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    is_numpys = method == "__call__" and getattr(np, ufunc.__name__, None) is ufunc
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
