"""Programs that take several passes, such as a product, and the lists of those passes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ..common.dtypes import DType
from ..common.shapes import Shape
from ..device.profile import DeviceProfile
from ..glsl import Description, GPGPUProgram
from .calls import KernelScope
from .state import run_with
from .storage import StandIn, Storage
from .tensors import Tensor

Signature = tuple[tuple[Shape, DType], ...]


class CompoundProgram(GPGPUProgram):
    """A frozen dataclass that other programs carry out.

    A capture keeps it whole at first, so that the compiler knows what it is.
    """

    def outline(self, signature: Signature) -> Description | None:
        """One `Unrouted` pass, if a capture should fuse that and only then choose the real ones.

        Of those, the first alone may read the inputs, and each other reads the one before it.
        """
        return None

    def run(self, backend: Any, *inputs: Tensor) -> Tensor:
        """Run those programs, and return the last one's result.

        The inputs have no values: this is called once for their shapes, and its passes are kept.
        """
        raise NotImplementedError


class CompoundStep(NamedTuple):
    """One pass. A source counts the compound program's inputs, and then the earlier steps."""

    description: Description
    sources: tuple[int | Storage, ...]  # a storage is a constant that the program made
    signature: Signature
    dtype: DType


@lru_cache(maxsize=4096)
def steps_of(
    program: CompoundProgram,
    signature: Signature,
    backend: Any,
    profile: DeviceProfile,
    dtype: DType,
    keeps_outlines: bool = False,
) -> tuple[CompoundStep, ...]:
    """The passes that carry out `program` on a device with this profile."""
    notes = _StepNotes(backend, profile, keeps_outlines)
    inputs = [notes.stand_in(shape, dtype) for shape, dtype in signature]
    scope = KernelScope(type(program).__name__, notes)
    run_with((scope,), notes.note, program, inputs, program.output_shape, dtype)
    return tuple(notes.steps)


class _StepNotes:
    def __init__(self, backend: Any, profile: DeviceProfile, keeps_outlines: bool) -> None:
        self.device_profile, self._keeps_outlines = profile, keeps_outlines
        self.steps: list[CompoundStep] = []
        self._backend = backend
        self._placeholder = StandIn("jit", may_be_differentiated=False)
        self._numbers: dict[Storage, int] = {}

    def stand_in(self, shape: Shape, dtype: DType) -> Tensor:
        storage = Storage(self._backend, self._placeholder)
        self._numbers[storage] = len(self._numbers)
        return Tensor(storage, shape, dtype)

    def note(
        self,
        work: Description | CompoundProgram,
        inputs: Sequence[Tensor],
        shape: Shape,
        dtype: DType,
    ) -> Tensor:
        if isinstance(work, CompoundProgram):
            if not self._keeps_outlines or (outline := work.outline(signature_of(inputs))) is None:
                return Tensor(work.run(self._backend, *inputs).storage, shape, dtype)
            work = outline
        sources = tuple([self._numbers.get(item.storage, item.storage) for item in inputs])
        self.steps.append(CompoundStep(work, sources, signature_of(inputs), dtype))
        return self.stand_in(shape, dtype)


def signature_of(tensors: Sequence[Tensor]) -> Signature:
    return tuple([(item.shape, item.dtype) for item in tensors])
