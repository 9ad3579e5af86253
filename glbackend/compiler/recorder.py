"""The tracer of `jit`. It keeps the passes that kernels ask for, as nodes, and draws nothing."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..common.dtypes import COMPLEX64, FLOAT32, INT32, DType
from ..common.errors import GradientError
from ..common.shapes import Shape
from ..common.symbols import hint, is_symbol
from ..device.profile import DeviceProfile
from ..device.textures import Inline
from ..engine import Tensor, run_kernel
from ..engine.calls import Call, as_list, evaluate
from ..engine.compound import CompoundProgram
from ..engine.flags import PASSED, Complaint
from ..engine.state import Stack, state
from ..engine.storage import Storage
from ..engine.traces import Tracer
from ..engine.watching import LIVE_TAPES, foreign_tapes
from ..glsl import Description
from .constants import origin_of, recipe_for, sized_constant
from .graph import Node, Operand, Value

ListFunction = Callable[[list[Tensor]], list[Tensor]]


class RecordedBlock(NamedTuple):
    """A function or a loop's body, as recorded. It may also read the values of outer blocks."""

    arguments: tuple[Value, ...]
    nodes: list[Node]
    steps: list[Subroutine]
    results: tuple[Value, ...]
    precision: str


class Subroutine(NamedTuple):
    """A block that is compiled on its own. It runs after the first `place` nodes around it.

    When it repeats, its results become its arguments. With `repeats` None, it does so for as long
    as the last of those is true.
    """

    place: int
    body: RecordedBlock
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    repeats: int | None


def is_loop(repeats: int | None) -> bool:
    return is_symbol(repeats) or repeats != 1


class Recorder(Tracer):
    """Work on constants alone is noted too, so that rewrites can see through it. Its results also
    get recipes, in case the function reads one or keeps it."""

    may_be_differentiated = False

    def __init__(
        self,
        device_profile: DeviceProfile,
        precision: str = "float32",
        *,
        has_symbols: bool = False,
    ) -> None:
        super().__init__("jit")
        self.has_symbols = has_symbols
        self._constant_outputs: list[weakref.ref[Tensor]] = []
        self.device_profile = device_profile
        self.precision = precision
        self.keeps_precision = False  # even in a nested function that has its own
        self.nodes: list[Node] = []
        self.steps: list[Subroutine] = []
        self.constant_nodes: list[Node] = []  # of every block
        self._checks: list[tuple[Tensor, Sequence[Complaint]]] = []
        self._values: dict[Storage | Inline, Value] = {}

    def handle(self, call: Call, below: Stack) -> Any:
        for tape in foreign_tapes() if LIVE_TAPES else ():
            if any(tensor.id in tape.tracked for tensor in call.tensors):
                raise GradientError(
                    "a jit function closes over a tensor that another thread is differentiating, "
                    "and a capture would make it a constant. Pass the tensor as an argument"
                )
        result = evaluate(call, self)
        if self.has_symbols:
            constants = (output for output in as_list(result) if output.storage.has_value)
            self._constant_outputs += map(weakref.ref, constants)
        return result

    def release_constants(self) -> None:
        """Give plain shapes to the constants that the function has kept."""
        for reference in self._constant_outputs:
            if (tensor := reference()) is not None:
                tensor.shape = tuple(map(hint, tensor.shape))

    def stand_in(self, value: Value, storage: Storage | None = None) -> Storage:
        storage = storage or Storage(self.backend, self.placeholder)
        self._values[storage] = value
        return storage

    def blank(self, shape: Shape, dtype: DType) -> Tensor:
        """A stand-in that no node computes: an argument, or the output of a step."""
        return Tensor(self.stand_in(value_like(shape, dtype)), shape, dtype)

    def value_of(self, tensor: Tensor) -> Value:
        """A tensor that this recording has not made is a constant."""
        storage = tensor.storage
        # Equal scalars are one value.
        key = storage.content if isinstance(storage.content, Inline) else storage
        if key not in self._values:
            if not storage.has_value:  # it was donated, or leaked from another capture
                storage.require_buffer()
            storage.settle()
            origin_of(storage)
            self._values[key] = value_like(tensor.shape, tensor.dtype, storage)
        return self._values[key]

    def note(
        self,
        work: Description | CompoundProgram,
        inputs: Sequence[Tensor],
        shape: Shape,
        dtype: DType,
    ) -> Tensor:
        operands, is_constant = [], True
        for item in inputs:
            value = self._values.get(item.storage) or self.value_of(item)
            operands.append(Operand(value, item.shape))
            is_constant &= value.is_constant
        label = state.stack[-1].kernel_name or ""
        node = Node(work, tuple(operands), Value(shape, dtype, is_constant), (label,))
        self.nodes.append(node)
        storage = None
        if is_constant:
            self.constant_nodes.append(node)
            sources = [item.storage for item in inputs]
            sized = sized_constant(self.backend, node, sources) if self.has_symbols else None
            storage = sized or Storage(self.backend, recipe_for(self.backend, node, sources))
        return Tensor(self.stand_in(node.output, storage), shape, dtype)

    def note_check(self, witness: Tensor, complaint: Complaint) -> None:
        self._checks.append((witness, [complaint]))

    def take_checks(self) -> tuple[list[Tensor], list[Complaint]]:
        """The checks so far: a vector of their witnesses, if there are any, and their errors."""
        checks, self._checks = self._checks, []
        vectors = [run_kernel("Reshape", [witness], {"shape": [-1]}) for witness, _ in checks]
        complaints = [complaint for _, group in checks for complaint in group]
        return [run_kernel("Concat", vectors)] if checks else [], complaints

    def block(self, arguments: Sequence[Tensor], results: Sequence[Tensor]) -> RecordedBlock:
        """What has been recorded, between these tensors."""
        values = [tuple(map(self.value_of, tensors)) for tensors in (arguments, results)]
        return RecordedBlock(values[0], self.nodes, self.steps, values[1], self.precision)

    def step(
        self,
        function: ListFunction,
        inputs: list[Tensor],
        *,
        repeats: int | None = 1,
        precision: str | None = None,
    ) -> list[Tensor]:
        """Record `function` as a `Subroutine`, and return stand-ins for its last results."""
        outer = self.nodes, self.steps, self._checks, self.precision
        try:
            self.nodes, self.steps, self._checks = [], [], []
            self.precision = precision or self.precision
            arguments = [self.blank(item.shape, item.dtype) for item in inputs]
            results = function(arguments)
            witnesses, complaints = self.take_checks()
            if complaints and is_loop(repeats):  # a failure must outlast the later rounds
                inputs = [self.backend.upload(np.full(len(complaints), PASSED)), *inputs]
                arguments = [self.blank(inputs[0].shape, INT32), *arguments]
                witnesses = [run_kernel("Maximum", [arguments[0], *witnesses])]
            body = self.block(arguments, [*witnesses, *results])
        finally:
            self.nodes, self.steps, self._checks, self.precision = outer
        outputs = [self.blank(item.shape, item.dtype) for item in (*witnesses, *results)]
        values = [tuple(map(self.value_of, tensors)) for tensors in (inputs, outputs)]
        self.steps.append(Subroutine(len(self.nodes), body, values[0], values[1], repeats))
        if complaints:
            self._checks.append((outputs.pop(0), complaints))
        return outputs


def value_like(shape: Shape, dtype: DType, storage: Storage | None = None) -> Value:
    """An argument, or with `storage` a constant. Programs see complex numbers as pairs."""
    if dtype is COMPLEX64:
        shape, dtype = (*shape, 2), FLOAT32
    return Value(shape, dtype, storage is not None, storage)
