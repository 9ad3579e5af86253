"""One call of a function, recorded and compiled, with the trees around its tensors."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..common.dtypes import INT32, DType
from ..common.shapes import Shape
from ..common.symbols import is_symbol
from ..common.trees import Structure, flatten, tree_leaves, unflatten
from ..engine import Backend, Tensor
from ..engine.flags import Complaint, Flag, merged
from ..engine.storage import Donated, Storage
from .recorder import Recorder
from .replay import copied, mark_shared, replay_of
from .schedule import Schedule, finished, scheduled


class TensorType(NamedTuple):
    """Stands for one of a schedule's results among the leaves that its function returned."""

    shape: Shape
    dtype: DType


class Compiled(NamedTuple):
    """The schedule's arguments are the tensors among the leaves that went in, in order.

    If there are `complaints`, its last result holds a witness for each.
    """

    schedule: Schedule
    outputs: list[Any]
    structure: Structure
    complaints: list[Complaint]

    def finished(self) -> Compiled:
        return self._replace(schedule=finished(self.schedule))


def compile_call(
    recorder: Recorder,
    function: Callable[..., Any],
    call: tuple[Sequence[Any], Structure],
    donated: Collection[int] = (),
) -> Compiled:
    """`record_call`, made ready to run."""
    return record_call(recorder, function, call, donated).finished()


def record_call(
    recorder: Recorder,
    function: Callable[..., Any],
    call: tuple[Sequence[Any], Structure],
    donated: Collection[int] = (),
) -> Compiled:
    """`call` is `(arguments, options)`, flattened. `donated` counts among its tensors."""
    leaves, structure = call
    given = [recorder.blank(x.shape, x.dtype) if isinstance(x, Tensor) else x for x in leaves]
    arguments, options = unflatten(structure, given)

    def run() -> tuple[Any, list[Tensor], list[Complaint]]:
        return function(*arguments, **options), *recorder.take_checks()

    returned, witnesses, complaints = recorder.follow(run)
    outputs, output_structure = flatten(returned, _is_fixed_record)
    results = [recorder.backend.adopt(item) for item in outputs if isinstance(item, Tensor)]
    block = recorder.block([x for x in given if isinstance(x, Tensor)], [*results, *witnesses])
    schedule = scheduled(recorder, block, [block.arguments[place] for place in donated])
    types = [TensorType(y.shape, y.dtype) if isinstance(y, Tensor) else y for y in outputs]
    return Compiled(schedule, types, output_structure, complaints)


class Capture:
    """A compiled call, ready to replay."""

    def __init__(self, backend: Backend, compiled: Compiled, donated: Collection[int] = ()) -> None:
        schedule, self._outputs, self._structure, self._complaints = compiled
        self._backend, self._replay, self._donated = backend, replay_of(schedule), donated
        self._results = schedule.results

    def run(self, leaves: Sequence[Any]) -> Any:
        arguments = [leaf.storage for leaf in leaves if isinstance(leaf, Tensor)]
        flagged = [storage.flags for storage in arguments if storage.flags]
        flags = merged(flagged) if flagged else ()
        if self._donated:
            # A shared storage, or one that is also passed without donation, must last.
            pairs = enumerate(arguments)
            lasting = {s for place, s in pairs if s.is_shared or place not in self._donated}
            results = self._run_donating(arguments, lasting)
        else:
            lasting = set(arguments)
            results = self._replay.run(arguments, lasting)
        mark_shared(results, lasting)
        if self._complaints:
            read = partial(self._backend.download, results.pop(), (len(self._complaints),), INT32)
            flags = (*flags, Flag(self._complaints, read))
        for place, storage in enumerate(results) if flags else ():
            if storage in lasting or storage.origin is not None:  # an argument, or a constant
                if not self._complaints:
                    continue
                storage = results[place] = copied(storage, self._results[place])
            storage.flags = merged([flags, storage.flags])
        found = iter(results)
        outputs = [Tensor(next(found), *y) if type(y) is TensorType else y for y in self._outputs]
        return unflatten(self._structure, outputs)

    def _run_donating(self, arguments: list[Storage], lasting: set[Storage]) -> list[Storage]:
        backend = self._backend
        for storage in arguments:
            storage.require_buffer()
        heirs = {s: Storage(backend, Donated()) for s in arguments if s not in lasting}
        submissions = backend.submissions
        try:
            # First of all, so that no interrupt can leave a tensor readable but changed.
            for storage, heir in heirs.items():
                storage.hand_over(heir)
            return self._replay.run([heirs.get(s, s) for s in arguments], lasting)
        except BaseException:
            for storage, heir in heirs.items() if backend.submissions == submissions else ():
                if heir.has_value:  # nothing was drawn, so nothing is lost
                    heir.hand_over(storage)
            raise


def _is_fixed_record(part: Any) -> bool:
    """Whether `part` is a frozen dataclass that no replay changes, and so need not be rebuilt."""
    if not getattr(getattr(type(part), "__dataclass_params__", None), "frozen", False):
        return False
    tensors = [leaf for leaf in tree_leaves(part) if isinstance(leaf, Tensor)]
    return all(map(is_fixed, tensors))


def is_fixed(tensor: Tensor) -> bool:
    """Whether a tensor that a capture has made is the same in every replay, and at every size."""
    storage = tensor.storage
    return storage.has_value and not storage.is_sized and not any(map(is_symbol, tensor.shape))
