"""Records kernel calls that depend on watched tensors, keeping only what gradients ask for."""

from __future__ import annotations

import array
import copy
import threading
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..common.dtypes import DType
from ..common.errors import GradientError
from ..common.shapes import Shape
from .registry import Gradient
from .state import state
from .tensors import Tensor


class TensorInfo(NamedTuple):
    """A tensor as the tape remembers it: without its storage."""

    id: int
    shape: Shape
    dtype: DType

    @classmethod
    def of(cls, tensor: Tensor) -> TensorInfo:
        return cls(tensor.id, tensor.shape, tensor.dtype)


class Call(NamedTuple):
    kernel: str
    gradient: Gradient | None
    inputs: list[tuple[str, int | None, TensorInfo]]  # name, place in a list input, tensor
    outputs: list[TensorInfo]
    returns_list: bool
    arguments: dict[str, Any]


class Tape:
    def __init__(self, watched: Iterable[Tensor]) -> None:
        self.tracked = {tensor.id for tensor in watched}
        self.calls: list[Call] = []
        self.thread = threading.get_ident()

    def watches(self, value: Any) -> bool:
        return isinstance(value, Tensor) and value.id in self.tracked


class CustomScope:
    """One run of a `custom_grad` function. Its pullback covers `arguments`, and nothing else."""

    def __init__(self, tapes: Iterable[Tape], arguments: Iterable[Tensor]) -> None:
        self._starts = {tape: len(tape.calls) for tape in tapes}
        self._arguments = {tensor.id for tensor in arguments}

    def covers(self, tape: Tape, tensors: Iterable[Tensor]) -> bool:
        """Whether `tensors` depend on what `tape` watches through the arguments alone."""
        if tape not in self._starts:
            return False
        origins = {tensor.id for tensor in tensors} & tape.tracked
        for call in reversed(tape.calls[self._starts[tape] :]):
            if made := origins.intersection(info.id for info in call.outputs):
                origins -= made
                origins.update(info.id for _, _, info in call.inputs if info.id in tape.tracked)
        return origins <= self._arguments


def record(
    tapes: tuple[Tape, ...],
    kernel: str,
    gradient: Gradient | None,
    inputs: dict[str, Any],
    result: Any,
    attrs: dict[str, Any],
) -> Any:
    """Add a call to each tape that tracks one of its inputs, and return its result."""
    infos: list[tuple[str, int | None, TensorInfo]] = []
    for name, value in inputs.items():
        if isinstance(value, list):
            infos += [(name, place, TensorInfo.of(item)) for place, item in enumerate(value)]
        else:
            infos.append((name, None, TensorInfo.of(value)))
    ids = [info.id for _, _, info in infos]
    if not (watching := [tape for tape in tapes if not tape.tracked.isdisjoint(ids)]):
        return result
    if state.recorder and any(tape.thread != threading.get_ident() for tape in watching):
        raise GradientError(
            "a jit function closes over a tensor that another thread is differentiating, and a "
            "capture would make it a constant. Pass the tensor as an argument"
        )

    # A kernel may return one of its inputs, so the outputs get identities of their own.
    returns_list = not isinstance(result, Tensor)
    outputs = [Tensor(t.storage, t.shape, t.dtype) for t in (result if returns_list else [result])]
    if differentiable := [item.id for item in outputs if item.dtype.is_inexact]:
        arguments = _saved(kernel, gradient, inputs, outputs, attrs) if gradient else {}
        results = list(map(TensorInfo.of, outputs))
        call = Call(kernel, gradient, infos, results, returns_list, arguments)
        for tape in watching:
            tape.calls.append(call)
            tape.tracked.update(differentiable)
    return outputs if returns_list else outputs[0]


def _saved(
    kernel: str,
    gradient: Gradient,
    inputs: dict[str, Any],
    outputs: list[Tensor],
    attrs: dict[str, Any],
) -> dict[str, Any]:
    wanted = gradient.attrs
    arguments = {key: _copied(attrs[key]) for key in attrs if wanted is None or key in wanted}
    for name in gradient.inputs_to_save:
        # The incoming gradient is passed first, so an input that is itself called dy is renamed.
        arguments["input_dy" if name == "dy" else name] = inputs.get(name)
    if len(gradient.outputs_to_save) > len(outputs):
        raise GradientError(f"the gradient of {kernel} saves more outputs than the kernel has")
    arguments.update(zip(gradient.outputs_to_save, outputs, strict=False))
    for name in gradient.shapes_to_save:
        value = inputs.get(name)
        shape = (
            [t.shape for t in value] if isinstance(value, list) else getattr(value, "shape", None)
        )
        arguments[f"{name}_shape"] = shape
    return arguments


def _copied(attr: Any) -> Any:
    """The caller may change a list or an array before the backward pass reads it."""
    kind = type(attr)
    if kind in (int, float, bool, str, type(None), Tensor):
        return attr
    if kind is list or kind is tuple:
        return kind(map(_copied, attr))
    if kind is dict:
        return {key: _copied(value) for key, value in attr.items()}
    is_mutable = isinstance(attr, (list, tuple, dict, set, deque, bytearray, array.array))
    return copy.deepcopy(attr) if is_mutable or hasattr(kind, "__array__") else attr
