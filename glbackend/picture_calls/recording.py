"""Runs a function on a stand-in for a picture, and notes the kernel calls that depend on it.

As under `jit`, passes on constants run and the others do not, so the picture's size costs nothing.
A value is known by its storage. Reshapes share their input's, and so are no calls of their own:
a reader of the record meets the same storage again under another shape.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ..common.dtypes import Array, DType
from ..common.errors import ArgumentError, CaptureError
from ..common.shapes import Shape
from ..common.trees import tree_leaves
from ..engine import Tensor, backend
from ..engine.compound import CompoundProgram
from ..engine.registry import VARIADIC, Kernel
from ..engine.state import state
from ..engine.storage import Storage
from ..glsl import Description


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
    picture = Tensor(Storage(backend()), shape, dtype)
    listener = _Listener(picture)
    before = state.tapes, state.recorder, state.on_kernel
    try:
        state.tapes, state.recorder, state.on_kernel = (), listener, listener.note_kernel
        results = tree_leaves(function(picture))
    except CaptureError as error:
        raise Refusal(f"it cannot be captured ({error})") from None
    finally:
        state.tapes, state.recorder, state.on_kernel = before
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


class _Listener:
    """Hears of kernels through `note_kernel`, and takes the backend's place for passes."""

    def __init__(self, picture: Tensor) -> None:
        self.calls: list[KernelCall] = []
        self.dependent = {picture.storage}
        self.device_profile = backend().device_profile

    def note(
        self,
        work: Description | CompoundProgram,
        inputs: Sequence[Tensor],
        shape: Shape,
        dtype: DType,
    ) -> Tensor:
        current = backend()
        if all(item.storage.has_value for item in inputs):
            if isinstance(work, Description):
                return current.execute(work, inputs, dtype)
            return Tensor(work.run(current, *inputs).storage, shape, dtype)
        output = Tensor(Storage(current), shape, dtype)
        if state.kernel is None and isinstance(work, Description):
            self._add(
                KernelCall(f"the program {work.name}", {VARIADIC: list(inputs)}, {}, [output])
            )
        return output

    def note_kernel(
        self, kernel: Kernel, inputs: dict[str, Any], attrs: Mapping[str, Any], result: Any
    ) -> None:
        ordered = {name: inputs[name] for name in kernel.inputs if name in inputs}
        # The caller may change a list after the call.
        settings = {k: copy.deepcopy(v) if type(v) is list else v for k, v in attrs.items()}
        self._add(KernelCall(kernel.name, ordered, kernel.defaults | settings, tree_leaves(result)))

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
