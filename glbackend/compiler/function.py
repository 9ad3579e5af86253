"""`jit`: decides when to capture, and keeps a bounded cache of captures."""

from __future__ import annotations

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..dtypes import STRING, DType
from ..engine import Backend, Tensor, backend
from ..engine.state import state
from ..engine.storage import Storage
from ..errors import DTypeError
from ..shapes import Shape, as_int
from ..trees import Structure, flatten, unflatten
from .graph import Recorder
from .replay import Replay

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
            outputs, self._structure = flatten(function(*arguments, **options))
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


def jit(function: Callable[..., Any], max_captures: int = 32) -> Callable[..., Any]:
    """Capture `function`'s passes on its first call, and from then on replay them, fused.

    Arguments and results may be nested lists, tuples and dicts. Tensors, arrays and NumPy scalars
    are the inputs. There is one capture for each set of shapes and dtypes and of values of the
    other arguments, so pass a number that keeps changing as a tensor. The `max_captures` used
    most recently are kept.

    Python runs only while capturing. Tensors that `function` closes over are constants, and
    reading any other tensor back is a `CaptureError`. Under `grad` or another `jit`, `function`
    is simply called: to capture a backward pass, write `jit(grad(f))`.
    """
    capacity = as_int(max_captures, "max_captures", minimum=1)
    captures: OrderedDict[tuple[Any, ...], _Capture] = OrderedDict()
    lock = threading.Lock()

    @functools.wraps(function)
    def replayed(*arguments: Any, **options: Any) -> Any:
        current = backend()
        leaves, structure = flatten((arguments, options))
        leaves = [current.adopt(leaf) if isinstance(leaf, _TRACED) else leaf for leaf in leaves]
        if state.tapes or state.recorder:
            arguments, options = unflatten(structure, leaves)
            return function(*arguments, **options)

        key = (current, current.routes, structure, tuple(map(_signature, leaves)))
        with lock:
            if capture := captures.get(key):
                captures.move_to_end(key)
        if capture is None:
            capture = _Capture(current, function, leaves, structure)
            with lock:
                captures[key] = capture
                while len(captures) > capacity:
                    captures.popitem(last=False)
        return capture.run(leaves)

    return replayed


def _signature(leaf: Any) -> tuple[Any, ...]:
    if isinstance(leaf, Tensor):
        if leaf.dtype is STRING:
            raise DTypeError("jit cannot take string tensors, which live on the host")
        return leaf.shape, leaf.dtype
    try:
        hash(leaf)
    except TypeError:
        raise DTypeError(
            f"jit takes tensors, arrays and hashable values, not {type(leaf).__name__}"
        ) from None
    # repr tells 0.0 from -0.0, and makes NaN equal to itself.
    return type(leaf), repr(leaf) if isinstance(leaf, float) else leaf
