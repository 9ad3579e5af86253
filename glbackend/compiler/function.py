"""`jit`: decides when to capture, and keeps a bounded cache of captures."""

from __future__ import annotations

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, NamedTuple, overload

import numpy as np

from ..dtypes import STRING, DType
from ..engine import Backend, Tensor, backend
from ..engine.state import state
from ..engine.storage import Storage
from ..engine.watching import LIVE_TAPES, is_watched
from ..errors import DTypeError
from ..shapes import Shape, as_int
from ..trees import Structure, flatten, tree_leaves, unflatten
from .arguments import ChangeCounter, signature_of
from .graph import Recorder
from .replay import Replay

Function = Callable[..., Any]

_TRACED = (Tensor, np.ndarray, np.generic)


class _Result(NamedTuple):
    shape: Shape
    dtype: DType


class _Capture:
    def __init__(
        self,
        current: Backend,
        function: Callable[..., Any],
        leaves: list[Any],
        structure: Structure,
    ) -> None:
        stand_ins = [
            Tensor(Storage(current), leaf.shape, leaf.dtype) if isinstance(leaf, Tensor) else leaf
            for leaf in leaves
        ]
        placeholders = [item.storage for item in stand_ins if isinstance(item, Tensor)]
        recorder = Recorder(current, placeholders)
        arguments, options = unflatten(structure, stand_ins)
        try:
            state.recorder = recorder
            outputs, self._structure = flatten(function(*arguments, **options), _is_fixed_record)
        finally:
            state.recorder = None
        results = [current.adopt(item).storage for item in outputs if isinstance(item, Tensor)]
        for result in results:
            recorder.check(result)
        self._replay = Replay(current, recorder.nodes, placeholders, results)
        self._outputs = [
            _Result(item.shape, item.dtype) if isinstance(item, Tensor) else item
            for item in outputs
        ]

    def run(self, leaves: list[Any]) -> Any:
        arguments = [leaf.storage for leaf in leaves if isinstance(leaf, Tensor)]
        storages = iter(self._replay.run(arguments))
        outputs = [
            Tensor(next(storages), *item) if type(item) is _Result else item
            for item in self._outputs
        ]
        return unflatten(self._structure, outputs)


@overload
def jit(function: Function, max_captures: int = 32) -> Function: ...


@overload
def jit(*, max_captures: int = 32) -> Callable[[Function], Function]: ...


def jit(function: Function | None = None, max_captures: int = 32) -> Function:
    """Capture `function`'s passes on its first call, and from then on replay them, fused.

    Use it as `jit(f)`, `@jit` or `@jit(max_captures=...)`. Arguments and results may be trees:
    nested lists, tuples, dicts and dataclasses. Tensors, arrays and NumPy scalars are the inputs.
    There is one capture for each set of shapes and dtypes and of values of the other arguments,
    so pass a number that keeps changing as a tensor. An object is captured again when anything in
    it has changed. The `max_captures` used most recently are kept.

    Python runs only while capturing. Tensors that `function` closes over are constants, and
    reading any other tensor back is a `CaptureError`. Under `grad` or another `jit`, `function`
    is simply called: to capture a backward pass, write `jit(grad(f))`.
    """
    capacity = as_int(max_captures, "max_captures", minimum=1)
    if function is None:
        return functools.partial(jit, max_captures=max_captures)
    if not callable(function):
        raise DTypeError(f"jit takes a function, got {function!r}; give its options by keyword")
    captures: OrderedDict[tuple[Any, ...], _Capture] = OrderedDict()
    changes = ChangeCounter(function, capacity)
    lock = threading.Lock()

    @functools.wraps(function)
    def replayed(*arguments: Any, **options: Any) -> Any:
        current = backend()
        leaves, structure = flatten((arguments, options), with_static=True)
        leaves = [current.adopt(leaf) if isinstance(leaf, _TRACED) else leaf for leaf in leaves]
        if state.tapes or state.recorder or (LIVE_TAPES and any(map(is_watched, leaves))):
            arguments, options = unflatten(structure, leaves)
            return function(*arguments, **options)

        signatures = tuple(map(signature_of, leaves))
        key = (current, current.routes, structure, signatures)
        with lock:
            if capture := captures.get(key):
                captures.move_to_end(key)
        if capture is None:
            changes.count(structure, leaves, signatures)
            capture = _Capture(current, function, leaves, structure)
            with lock:
                captures[key] = capture
                while len(captures) > capacity:
                    captures.popitem(last=False)
        return capture.run(leaves)

    return replayed


def _is_fixed_record(part: Any) -> bool:
    """Whether `part` is a frozen dataclass that no replay changes, and so need not be rebuilt."""
    if not getattr(getattr(type(part), "__dataclass_params__", None), "frozen", False):
        return False
    tensors = [leaf for leaf in tree_leaves(part) if isinstance(leaf, Tensor)]
    return all(item.storage.buffer is not None or item.dtype is STRING for item in tensors)
