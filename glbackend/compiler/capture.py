"""One call of a function, recorded as a graph, with the trees around its tensors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from ..common.dtypes import DType
from ..common.shapes import Shape
from ..common.trees import Structure, flatten, tree_leaves, unflatten
from ..device.profile import DeviceProfile
from ..engine import Backend, Tensor
from ..engine.storage import Storage
from ..kernels.primitives.elementwise import IDENTITY, elementwise
from .graph import Graph
from .recorder import Recorder, value_like
from .replay import Replay
from .rewrites import optimise


class Result(NamedTuple):
    """Stands for one of a graph's results among the leaves that its function returned."""

    shape: Shape
    dtype: DType


class Recording(NamedTuple):
    """The graph's arguments are the tensors among the leaves that went in, in order."""

    graph: Graph
    outputs: list[Any]
    structure: Structure


def record_call(
    backend: Backend,
    function: Callable[..., Any],
    call: tuple[Sequence[Any], Structure],
    *,
    profile: DeviceProfile | None = None,
    donated: Collection[int] = (),
    precision: str = "float32",
) -> Recording:
    """Record `function` as it is, before any rewrite, for `profile` or else the backend's own.

    `call` is `(arguments, options)`, flattened. `donated` counts among its tensors.
    """
    leaves, structure = call
    recorder = Recorder(backend, profile or backend.device_profile)
    values = {
        place: value_like(leaf) for place, leaf in enumerate(leaves) if isinstance(leaf, Tensor)
    }
    stand_ins = [
        Tensor(recorder.stand_in(values[place]), leaf.shape, leaf.dtype)
        if place in values
        else leaf
        for place, leaf in enumerate(leaves)
    ]
    arguments, options = unflatten(structure, stand_ins)
    returned = recorder.record(lambda: function(*arguments, **options))
    outputs, output_structure = flatten(returned, _is_fixed_record)
    inputs = tuple(values.values())
    graph = Graph(
        backend=backend,
        profile=recorder.device_profile,
        arguments=inputs,
        nodes=tuple(recorder.nodes),
        results=tuple(
            recorder.value_of(backend.adopt(item)) for item in outputs if isinstance(item, Tensor)
        ),
        # A scalar may be a uniform, which has no texture to write to.
        donated=frozenset(inputs[place] for place in donated if inputs[place].size > 2),
        precision=precision,
    )
    outputs = [
        Result(item.shape, item.dtype) if isinstance(item, Tensor) else item for item in outputs
    ]
    return Recording(graph, outputs, output_structure)


class Capture:
    """A recording, optimised and ready to replay."""

    def __init__(self, recording: Recording, donated: Collection[int]) -> None:
        graph, self._outputs, self._structure = recording
        graph = optimise(graph)
        self._replay = Replay(graph)
        self._donated = donated
        # A result may be another result, or an argument that the caller keeps.
        kept = [value for place, value in enumerate(graph.arguments) if place not in donated]
        holders = Counter([*graph.results, *kept])
        self._shared = [place for place, value in enumerate(graph.results) if holders[value] > 1]

    def run(self, leaves: Sequence[Any]) -> Any:
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        storages = (
            self._run_donating(tensors)
            if self._donated
            else self._replay.run([t.storage for t in tensors])
        )
        for place in self._shared:
            storages[place].is_shared = True
        found = iter(storages)
        outputs = [
            Tensor(next(found), *item) if type(item) is Result else item for item in self._outputs
        ]
        return unflatten(self._structure, outputs)

    def _run_donating(self, tensors: list[Tensor]) -> list[Storage]:
        arguments = [item.storage for item in tensors]
        uses = Counter(arguments)
        # A shared storage, or one that is also passed without donation, must last.
        given = {arguments[place] for place in self._donated if not arguments[place].is_shared}
        given -= {storage for place, storage in enumerate(arguments) if place not in self._donated}
        for place in self._replay.overwritten:
            storage = arguments[place]
            if (
                storage not in given
                or uses[storage] > 1
                or storage.require_buffer().layout.planes > 1
            ):
                arguments[place] = _copied(tensors[place])
        results = self._replay.run(arguments)
        # Only now, so that a call which fails before it draws loses nothing.
        heirs = {storage: storage.donate() for storage in given}
        return [heirs.get(storage, storage) for storage in results]


def _copied(x: Tensor) -> Storage:
    words = value_like(x)
    source = Tensor(x.storage, words.shape, words.dtype)
    return elementwise(x.storage.backend, IDENTITY, [source], words.dtype).storage


def _is_fixed_record(part: Any) -> bool:
    """Whether `part` is a frozen dataclass that no replay changes, and so need not be rebuilt."""
    if not getattr(getattr(type(part), "__dataclass_params__", None), "frozen", False):
        return False
    return all(leaf.storage.has_value for leaf in tree_leaves(part) if isinstance(leaf, Tensor))
