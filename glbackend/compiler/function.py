"""`jit`: decides when to capture, and keeps a bounded cache of captures."""

from __future__ import annotations

import functools
import inspect
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, overload

import numpy as np

from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import as_choice, as_int, as_ints
from ..common.trees import Structure, flatten, unflatten
from ..engine import Backend, Tensor, backend
from ..engine.state import state
from ..engine.watching import LIVE_TAPES, is_watched
from .arguments import ChangeCounter, signature_of
from .capture import Capture, record_call
from .graph import Graph
from .rewrites import optimise

Function = Callable[..., Any]

PRECISIONS = ("float32", "float16")
_TRACED = (Tensor, np.ndarray, np.generic)


class _Settings(NamedTuple):
    donate: tuple[int, ...] = ()
    precision: str = "float32"

    def donated_tensors(self, arguments: tuple[Any, ...]) -> frozenset[int]:
        """The places, among all the tensors of a call, of those in the donated arguments."""
        if self.donate and max(self.donate) >= len(arguments):
            raise ArgumentError(
                f"donate names argument {max(self.donate)}, but the call has {len(arguments)} "
                "positional arguments"
            )
        owners = [
            position
            for position, argument in enumerate(arguments)
            for leaf in flatten(argument, with_static=True)[0]
            if isinstance(leaf, _TRACED)
        ]
        return frozenset(place for place, position in enumerate(owners) if position in self.donate)


_SETTINGS: weakref.WeakKeyDictionary[Function, _Settings] = weakref.WeakKeyDictionary()


@overload
def jit(
    function: Function,
    max_captures: int = 32,
    *,
    donate: int | Sequence[int] = (),
    precision: str = "float32",
) -> Function: ...


@overload
def jit(
    *, max_captures: int = 32, donate: int | Sequence[int] = (), precision: str = "float32"
) -> Callable[[Function], Function]: ...


def jit(
    function: Function | None = None,
    max_captures: int = 32,
    *,
    donate: int | Sequence[int] = (),
    precision: str = "float32",
) -> Function:
    """Capture `function`'s passes on its first call, and from then on replay them, fused.

    Use it as `jit(f)`, `@jit` or `@jit(max_captures=...)`. Arguments and results may be trees:
    nested lists, tuples, dicts and dataclasses. Tensors, arrays and NumPy scalars are the inputs.
    There is one capture for each set of shapes and dtypes and of values of the other arguments,
    so pass a number that keeps changing as a tensor. An object is captured again when anything in
    it has changed. The `max_captures` used most recently are kept.

    Python runs only while capturing. Tensors that `function` closes over are constants, and
    reading any other tensor back is a `CaptureError`. Under `grad` or another `jit`, `function`
    is simply called: to capture a backward pass, write `jit(grad(f))`.

    `donate` lists the positions of arguments whose storage the call may reuse, so that
    `dynamic_update_slice` writes into them. Using a donated tensor afterwards is an error, so
    `clone` one that you want to keep.

    With `precision="float16"`, constants and intermediates are stored as half floats. Arithmetic,
    sums, inputs and results stay float32. So do constant vectors, converted integers and
    intermediates that are broadcast.
    """
    capacity = as_int(max_captures, "max_captures", minimum=1)
    settings = _Settings(
        as_ints(donate, "donate", minimum=0), as_choice(precision, "precision", PRECISIONS)
    )
    if function is None:
        return functools.partial(jit, max_captures=max_captures, donate=donate, precision=precision)
    if not callable(function):
        raise DTypeError(f"jit takes a function, got {function!r}; give its options by keyword")
    captures: OrderedDict[tuple[Any, ...], Capture] = OrderedDict()
    changes = ChangeCounter(function, capacity)
    lock = threading.Lock()

    @functools.wraps(function)
    def replayed(*arguments: Any, **options: Any) -> Any:
        current = backend()
        leaves, structure = _flattened(current, arguments, options)
        if state.tapes or state.recorder or (LIVE_TAPES and any(map(is_watched, leaves))):
            arguments, options = unflatten(structure, leaves)
            return function(*arguments, **options)

        signatures = tuple(map(signature_of, leaves))
        key = (current, current.device_profile, structure, signatures)
        with lock:
            if capture := captures.get(key):
                captures.move_to_end(key)
        if capture is None:
            changes.count(structure, leaves, signatures)
            donated = settings.donated_tensors(arguments)
            recording = record_call(
                current, function, (leaves, structure), donated=donated, precision=precision
            )
            capture = Capture(recording, donated)
            with lock:
                captures[key] = capture
                while len(captures) > capacity:
                    captures.popitem(last=False)
        return capture.run(leaves)

    _SETTINGS[replayed] = settings
    return replayed


def trace(function: Function, *arguments: Any, **options: Any) -> Graph:
    """Return the optimised graph that `jit` would replay for these arguments.

    `print` shows its passes with their shapes, and `nodes` lists them. No pass is run, except those
    that prepare constants. A function that `jit` returned is traced with its own settings.
    """
    current = backend()
    settings = settings_of(function)
    call = _flattened(current, arguments, options)
    donated = settings.donated_tensors(arguments)
    recording = record_call(current, function, call, donated=donated, precision=settings.precision)
    return optimise(recording.graph)


def settings_of(function: Function) -> _Settings:
    """What `jit` was given when it made `function`, or the defaults if it did not make it."""
    return _SETTINGS.get(function, _Settings()) if inspect.isfunction(function) else _Settings()


def _flattened(current: Backend, arguments: Any, options: Any) -> tuple[list[Any], Structure]:
    leaves, structure = flatten((arguments, options), with_static=True)
    return [
        current.adopt(leaf) if isinstance(leaf, _TRACED) else leaf for leaf in leaves
    ], structure
