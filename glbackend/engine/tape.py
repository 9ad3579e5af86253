"""Records kernel calls that depend on watched tensors, keeping only what gradients ask for."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import compress, islice
from typing import Any, NamedTuple

from ..common.dtypes import DType
from ..common.errors import GradientError
from ..common.shapes import Shape
from .calls import Call, as_list, send
from .dependence import STOP_GRADIENT, output_marks
from .registry import GRADIENTS, Gradient
from .state import Stack, run_with
from .tensors import Tensor
from .watching import Watcher


class TensorInfo(NamedTuple):
    """A tensor as the tape remembers it: without its storage."""

    id: int
    shape: Shape
    dtype: DType

    @classmethod
    def of(cls, tensor: Tensor) -> TensorInfo:
        return cls(tensor.id, tensor.shape, tensor.dtype)


class Saved(NamedTuple):
    """A registered gradient, and the arguments that it has asked for."""

    gradient: Gradient
    arguments: dict[str, Any]
    returns_list: bool


class Pullback(NamedTuple):
    """What a kernel's `differentiate` has returned, and the call without its tensors."""

    function: Callable[[list[Tensor | None]], list[Tensor | None]]
    call: Call
    marks: list[int]  # for each output, a bit for each watched input that it depends on


class Entry(NamedTuple):
    kernel: str
    inputs: list[tuple[str, int | None, TensorInfo]]  # name, place in a list input, tensor
    outputs: list[TensorInfo]
    backward: Saved | Pullback | None  # None if the kernel has no gradient


class Tape(Watcher):
    """With `transposes`, it records a backward pass, in order that `jvp` can run it in reverse."""

    def __init__(self, watched: Iterable[Tensor], *, transposes: bool = False) -> None:
        super().__init__(watched)
        self.transposes = transposes
        self.entries: list[Entry] = []

    def handle(self, call: Call, below: Stack) -> Any:
        kernel, tracked = call.kernel, self.tracked
        wanted = [tensor.id in tracked for tensor in call.tensors]
        if not any(wanted) or kernel is STOP_GRADIENT:
            return send(call, below)
        backward: Saved | Pullback | None = None
        if kernel.differentiate:
            result, function = run_with(below, kernel.differentiate, call, wanted)
            outputs = as_list(result)
            bits = [flag << place for place, flag in enumerate(wanted)]
            marks = list(islice(output_marks(call, bits, by_gradient=True), len(outputs)))
            backward = Pullback(function, call._replace(inputs={}), marks)
            reached = list(compress(outputs, marks))
        else:
            result = send(call, below)
            reached = outputs = as_list(result)
        if differentiable := [item.id for item in reached if item.dtype.is_inexact]:
            if not backward and (gradient := GRADIENTS.get(kernel.name)):
                arguments = _saved(call, gradient, outputs)
                backward = Saved(gradient, arguments, not isinstance(result, Tensor))
            results = list(map(TensorInfo.of, outputs))
            self.entries.append(Entry(kernel.name, _described(call), results, backward))
            tracked.update(differentiable)
        return result


def _described(call: Call) -> list[tuple[str, int | None, TensorInfo]]:
    infos: list[tuple[str, int | None, TensorInfo]] = []
    for name, value in call.inputs.items():
        if isinstance(value, list):
            infos += [(name, place, TensorInfo.of(item)) for place, item in enumerate(value)]
        else:
            infos.append((name, None, TensorInfo.of(value)))
    return infos


def _saved(call: Call, gradient: Gradient, outputs: list[Tensor]) -> dict[str, Any]:
    wanted, inputs = gradient.attrs, call.inputs
    attrs = call.kept_attrs()
    arguments = {key: attrs[key] for key in attrs if wanted is None or key in wanted}
    for name in gradient.inputs_to_save:
        # The incoming gradient is passed first, so an input that is itself called dy is renamed.
        arguments["input_dy" if name == "dy" else name] = inputs.get(name)
    if len(gradient.outputs_to_save) > len(outputs):
        raise GradientError(
            f"the gradient of {call.kernel.name} saves more outputs than the kernel has"
        )
    for name, output in zip(gradient.outputs_to_save, outputs, strict=False):
        # The user may get this output, and donate it while the pullback lives.
        arguments[name], output.storage.is_shared = output, True
    for name in gradient.shapes_to_save:
        value = inputs.get(name)
        shape = (
            [t.shape for t in value] if isinstance(value, list) else getattr(value, "shape", None)
        )
        arguments[f"{name}_shape"] = shape
    return arguments
