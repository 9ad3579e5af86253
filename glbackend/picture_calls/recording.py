"""Runs a function on a stand-in for a picture, and notes the kernel calls that depend on it.

As under `jit`, passes on constants run and the others do not, so the picture's size costs nothing.
A value is known by its storage. Reshapes share their input's, and so are no calls of their own:
a reader of the record meets the same storage again under another shape.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ..common.dtypes import Array, DType
from ..common.errors import ArgumentError, CaptureError
from ..common.shapes import Shape
from ..common.trees import tree_leaves
from ..compiler.nesting import NESTED
from ..compiler.recorder import Recorder
from ..engine import Tensor, backend
from ..engine.calls import Call
from ..engine.registry import KERNELS
from ..engine.state import Stack, run_with


class Refusal(ArgumentError):
    """The function does something that the reader of its record cannot follow."""


class KernelCall(NamedTuple):
    kernel: str
    inputs: dict[str, Any]  # tensors, or lists of them, in the kernel's order
    attrs: dict[str, Any]  # with the defaults filled in
    outputs: list[Tensor]

    @property
    def tensors(self) -> list[Tensor]:
        return tree_leaves(list(self.inputs.values()))


class PictureRecord(NamedTuple):
    picture: Tensor
    calls: list[KernelCall]  # in order, and only those that a result needs
    results: list[Tensor]


def record_calls(function: Callable[[Tensor], Any], shape: Shape, dtype: DType) -> PictureRecord:
    listener = _Listener(shape, dtype)
    picture = listener.picture
    try:
        results = tree_leaves(run_with((listener,), function, picture))
    except CaptureError as error:
        raise Refusal(f"it cannot be captured ({error})") from None
    if not results or not all(isinstance(result, Tensor) for result in results):
        raise Refusal("it does not return tensors")
    if not all(result.storage in listener.dependent for result in results):
        raise Refusal("its result does not depend on the picture")
    return PictureRecord(picture, _needed(listener.calls, results), results)


def without_repeats(constant: Tensor) -> Array:
    """A constant's values, with each axis along which they never change cut to one element."""
    values = constant.numpy()
    for axis in range(values.ndim):
        if values.shape[axis] > 1 and (values == (first := values.take([0], axis))).all():
            values = first
    return values


class _Listener(Recorder):
    def __init__(self, shape: Shape, dtype: DType) -> None:
        super().__init__(backend().device_profile)
        self.keeps_precision = True
        self.picture = self.blank(shape, dtype)
        self.calls: list[KernelCall] = []
        self.dependent = {self.picture.storage}

    def handle(self, call: Call, below: Stack) -> Any:
        if call.kernel is NESTED:
            return call.attrs["body"].run(call.tensors)
        result, name = super().handle(call, below), call.kernel.name
        ordered = {key: call.inputs[key] for key in call.kernel.inputs if key in call.inputs}
        name = name if name in KERNELS else f"the program {name}"
        self._add(KernelCall(name, ordered, call.kept_attrs(), tree_leaves(result)))
        return result

    def _add(self, call: KernelCall) -> None:
        read = {item.storage for item in call.tensors}
        made = {item.storage for item in call.outputs if not item.storage.has_value} - read
        if made and not self.dependent.isdisjoint(read):
            self.dependent |= made
            self.calls.append(call)


def _needed(calls: list[KernelCall], results: list[Tensor]) -> list[KernelCall]:
    needed, kept = {result.storage for result in results}, []
    for call in reversed(calls):
        if any(item.storage in needed for item in call.outputs):
            needed.update(item.storage for item in call.tensors)
            kept.append(call)
    return kept[::-1]
