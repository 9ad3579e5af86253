"""Turns the calls that kernels make into nodes, without running anything."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..common.dtypes import COMPLEX64, FLOAT32, DType
from ..common.shapes import Shape
from ..device.profile import DeviceProfile
from ..device.textures import Inline
from ..engine import Backend, Tensor
from ..engine.compound import CompoundProgram
from ..engine.state import state
from ..engine.storage import Recipe, Storage
from ..glsl import Description
from .constants import origin_of, recipe_for
from .graph import Node, Operand, Value

Result = TypeVar("Result")


class Recorder:
    """Takes the backend's place inside `record`.

    Work on constants alone is noted too, so that rewrites can see through it. Its results also
    get recipes, in case the function reads one or keeps it.
    """

    def __init__(self, backend: Backend, device_profile: DeviceProfile) -> None:
        self.nodes: list[Node] = []
        self.device_profile = device_profile
        self.backend = backend
        self._values: dict[Storage | Inline, Value] = {}

    def record(self, function: Callable[..., Result], *arguments: Any) -> Result:
        outer = state.recorder
        try:
            state.recorder = self
            return function(*arguments)
        finally:
            state.recorder = outer

    def stand_in(self, value: Value, recipe: Recipe | None = None) -> Storage:
        storage = Storage(self.backend, recipe=recipe)
        self._values[storage] = value
        return storage

    def value_of(self, tensor: Tensor) -> Value:
        """A tensor that this recording has not made is a constant."""
        storage = tensor.storage
        # Equal scalars are one value.
        key = storage.buffer if isinstance(storage.buffer, Inline) else storage
        if key not in self._values:
            if not storage.has_value:  # it was donated, or leaked from another capture
                storage.require_buffer()
            origin_of(storage)
            self._values[key] = value_like(tensor, storage)
        return self._values[key]

    def note(
        self,
        work: Description | CompoundProgram,
        inputs: Sequence[Tensor],
        shape: Shape,
        dtype: DType,
    ) -> Tensor:
        operands = tuple(Operand(self.value_of(item), item.shape) for item in inputs)
        is_constant = all(value.is_constant for value, _ in operands)
        kernel = state.kernel or getattr(work, "name", type(work).__name__)
        node = Node(work, operands, Value(shape, dtype, is_constant), (kernel,))
        self.nodes.append(node)
        sources = [item.storage for item in inputs]
        recipe = recipe_for(self.backend, node, sources) if is_constant else None
        return Tensor(self.stand_in(node.output, recipe), shape, dtype)


def value_like(tensor: Tensor, storage: Storage | None = None) -> Value:
    """An argument, or with `storage` a constant. Programs see complex numbers as pairs."""
    if tensor.dtype is COMPLEX64:
        return Value((*tensor.shape, 2), FLOAT32, storage is not None, storage)
    return Value(tensor.shape, tensor.dtype, storage is not None, storage)
