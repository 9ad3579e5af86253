"""`run_kernel`: checks a call, and hands it to the interpreters."""

from __future__ import annotations

import difflib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..common.dtypes import INT32
from ..common.errors import (
    BLAMED,
    ArgumentError,
    DTypeError,
    GLBackendError,
    LimitError,
    OutOfMemoryError,
    ReadbackError,
)
from .backends import Backend, backend
from .calls import Call, send
from .registry import KERNELS, VARIADIC, Kernel
from .state import state
from .tensors import OPS, Tensor, tensors_in
from .watching import LIVE_TAPES, is_watched, setting_error

_PLAIN = {int, float, bool, str, type(None)}
_TILE_SIDE = 512  # the default of `tiled`, which belongs to a later layer


def run_kernel(
    name: str, inputs: Mapping[str, Any] | Sequence[Any], attrs: Mapping[str, Any] | None = None
) -> Any:
    """Run a kernel by its TF.js name, and return a tensor or a list of tensors.

    `inputs` is a dict by snake_case name, or a list. Inputs that are None count as left out.
    """
    if (kernel := KERNELS.get(name)) is None:
        close = difflib.get_close_matches(str(name), KERNELS, 1)
        raise ArgumentError(f"no kernel is named {name!r}" + "".join(f"; try {c}" for c in close))
    return call_kernel(kernel, inputs, attrs or {})


def call_kernel(
    kernel: Kernel, inputs: Mapping[str, Any] | Sequence[Any], attrs: Mapping[str, Any]
) -> Any:
    """`run_kernel`, for a kernel that is at hand."""
    current, stack, name = backend(), state.stack, kernel.name
    named: dict[str, Any] = {}
    try:
        named = _check_inputs(current, kernel, inputs)
        if LIVE_TAPES:
            _refuse_watched_attrs(name, attrs)
        if kernel.attrs is not None and (attrs or kernel.attrs):
            _check_attrs(kernel, kernel.attrs, attrs)
        return send(Call(current, kernel, named, attrs), stack)
    except BLAMED as error:
        is_outermost = not (stack and stack[0].kernel_name)
        if isinstance(error, LimitError) and is_outermost and _has_picture(named):
            error.args = (f"{error}. For a large picture, tiled(f) runs f a tile at a time",)
        if isinstance(error, ReadbackError) and kernel.host:
            error.blame_host_kernel(name)
        elif kernel.name in KERNELS:  # the transforms' own kernels mean nothing to a user
            error.blame(name)
        raise
    except MemoryError as error:
        if isinstance(error, GLBackendError):
            raise
        raise OutOfMemoryError(f"{name}: the host is out of memory: {error}") from None


def _has_picture(inputs: dict[str, Any]) -> bool:
    """Whether an input has the rank of a picture, and two sides that could be cut into tiles."""
    tensors = tensors_in(list(inputs.values()))
    return any(item.ndim in (3, 4) and sorted(item.shape)[-2] > _TILE_SIDE for item in tensors)


def _check_inputs(current: Backend, kernel: Kernel, inputs: Any) -> dict[str, Any]:
    if type(inputs) in (list, tuple) and _need_no_conversion(current, kernel, inputs):
        return dict(zip(kernel.inputs, inputs, strict=True))
    if not isinstance(inputs, (dict, Mapping)):
        if not isinstance(inputs, (list, tuple)):
            raise DTypeError(f"inputs must be a dict or a list, got {type(inputs).__name__}")
        if kernel.inputs == (VARIADIC,):
            inputs = [inputs]
        if len(inputs) > len(kernel.inputs):
            raise ArgumentError(f"got {len(inputs)} inputs for {list(kernel.inputs)}")
        inputs = dict(zip(kernel.inputs, inputs, strict=False))
    named: dict[str, Any] = {}
    for key, value in inputs.items():
        if key not in kernel.inputs:
            raise ArgumentError(f"unknown input {key!r}; the inputs are {list(kernel.inputs)}")
        if isinstance(value, (list, tuple)) and key in kernel.list_inputs:
            named[key] = [_check_input(current, kernel, key, item) for item in value]
        elif value is not None:
            named[key] = _check_input(current, kernel, key, value)
    if not kernel.required_inputs <= named.keys():
        raise ArgumentError(f"missing inputs {sorted(kernel.required_inputs - named.keys())}")
    return named


def _need_no_conversion(current: Backend, kernel: Kernel, inputs: Sequence[Any]) -> bool:
    """The common case, kept short: a tensor for each input, of a dtype that the kernel takes."""
    if len(inputs) != len(kernel.inputs) or kernel.indices or kernel.convert:
        return False
    for item in inputs:
        if (
            type(item) is not Tensor
            or item.dtype not in kernel.dtypes
            or item.storage.backend is not current
        ):
            return False
    return kernel.inputs != (VARIADIC,)


def _check_input(current: Backend, kernel: Kernel, key: str, value: Any) -> Tensor:
    if kernel.convert:
        value = kernel.convert(value)
    tensor: Tensor = current.adopt(value if type(value) is Tensor else OPS["tensor"](value))
    allowed = (INT32,) if key in kernel.indices else kernel.dtypes
    if tensor.dtype not in allowed:
        raise DTypeError(f"{key} must be {' or '.join(allowed)}, got {tensor.dtype}")
    return tensor


def _refuse_watched_attrs(name: str, attrs: Mapping[str, Any]) -> None:
    for key, value in attrs.items():
        if type(value) not in _PLAIN and any(map(is_watched, tensors_in(value))):
            raise setting_error(name, f"the setting {key}")


def _check_attrs(kernel: Kernel, known: frozenset[str], attrs: Mapping[str, Any]) -> None:
    if attrs.keys() != known:
        if unknown := attrs.keys() - known:
            raise ArgumentError(f"unknown attrs {sorted(unknown)}; the attrs are {sorted(known)}")
        if missing := known - attrs.keys() - kernel.defaults.keys():
            raise ArgumentError(f"missing attrs {sorted(missing)}")
    for key in kernel.flags:
        # Truthiness would read the string "false" as true.
        if not isinstance(attrs.get(key), (int, np.bool_, np.integer, type(None))):
            raise ArgumentError(f"{key} must be True or False, got {attrs[key]!r}")
