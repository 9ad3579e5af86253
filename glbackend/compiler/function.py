"""`jit`: decides when to capture, and keeps a bounded cache of captures."""

from __future__ import annotations

import functools
import inspect
import threading
import types
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar, overload

from ..common.collector import collector_paused
from ..common.errors import ArgumentError, CaptureError, DTypeError
from ..common.shapes import as_choice, as_int, as_ints
from ..common.templates import Template
from ..common.trees import Structure, flatten, unflatten
from ..engine import Backend, Tensor, backend
from ..engine.state import current_tracer, state
from ..engine.watching import LIVE_TAPES, is_watched
from .arguments import ChangeCounter, signature_of
from .capture import Capture, Compiled, compile_call
from .generalising import Generaliser, Recorded, SizeHistory, built, outline_of, sizes_in
from .guards import Guards
from .nesting import call_as_one, is_array
from .recorder import Recorder
from .schedule import Schedule

Function = Callable[..., Any]

Kept = TypeVar("Kept")
PRECISIONS = ("float32", "float16")
_MOST_TEMPLATES = 16


class _Settings(NamedTuple):
    donate: tuple[int, ...] = ()
    precision: str | None = None

    def donated_tensors(self, arguments: tuple[Any, ...]) -> frozenset[int]:
        """The places, among all the tensors of a call, of those in the donated arguments."""
        if not self.donate:
            return frozenset()
        if max(self.donate) >= len(arguments):
            raise ArgumentError(
                f"donate names argument {max(self.donate)}, but the call has {len(arguments)} "
                "positional arguments"
            )
        owners = [
            position
            for position, argument in enumerate(arguments)
            for leaf in flatten(argument, with_static=True)[0]
            if is_array(leaf)
        ]
        return frozenset(place for place, position in enumerate(owners) if position in self.donate)


_SETTINGS: weakref.WeakKeyDictionary[Function, _Settings] = weakref.WeakKeyDictionary()


@overload
def jit(
    function: Function,
    max_captures: int = 64,
    *,
    donate: int | Sequence[int] = (),
    precision: str | None = None,
) -> Function: ...


@overload
def jit(
    *, max_captures: int = 64, donate: int | Sequence[int] = (), precision: str | None = None
) -> Callable[[Function], Function]: ...


def jit(
    function: Function | None = None,
    max_captures: int = 64,
    *,
    donate: int | Sequence[int] = (),
    precision: str | None = None,
) -> Function:
    """Capture `function`'s passes on its first call, and from then on replay them, fused.

    Use it as `jit(f)`, `@jit` or `@jit(max_captures=...)`. Arguments and results may be trees:
    nested lists, tuples, dicts and dataclasses. Tensors, arrays and NumPy scalars are the inputs.
    There is one capture for each set of shapes and dtypes and of values of the other arguments,
    so pass a number that keeps changing as a tensor. An object is captured again when anything in
    it has changed. The `max_captures` used most recently are kept.

    Python runs only while capturing, and most new sizes are derived from an earlier capture
    without it. Reading a tensor back then is a `CaptureError`. What else `function` reads, such as
    a global or a model's weights, is constant in a capture, and it is captured again once that has
    been replaced. Under `grad`, `function` is simply called: to capture a backward pass, write
    `jit(grad(f))`.

    `donate` lists the positions of arguments whose storage the call may reuse, so that
    `dynamic_update_slice` writes into them. Using a donated tensor afterwards is an error, so
    `clone` one that you want to keep.

    With `precision="float16"`, constants and intermediates are stored as half floats. Arithmetic,
    sums, inputs and results stay float32, as do the values that docs/performance.md lists. If a
    value is too large for a half float, reading a result raises `LimitError`. The default is
    "float32" or, inside another `jit`, that one's.
    """
    capacity = as_int(max_captures, "max_captures", minimum=1)
    chosen = None if precision is None else as_choice(precision, "precision", PRECISIONS)
    settings = _Settings(as_ints(donate, "donate", minimum=0), chosen)
    if function is None:
        return functools.partial(jit, max_captures=max_captures, donate=donate, precision=precision)
    if not callable(function):
        raise DTypeError(f"jit takes a function, got {function!r}; give its options by keyword")
    captures = _UsersCaptures(function, capacity, settings)

    @functools.wraps(function)
    def replayed(*arguments: Any, **options: Any) -> Any:
        return captures.call(arguments, options)

    _SETTINGS[replayed] = settings
    return replayed


def own_jit(
    function: Function,
    precision: str = "float32",
    history: SizeHistory | None = None,
) -> Function:
    """`jit` for a model's own functions, which read nothing that changes, and need no warnings."""
    captures = _Captures(function, 64, _Settings((), own_precision(precision)), history)
    return lambda *arguments, **options: captures.call(arguments, options)


def own_precision(precision: str) -> str | None:
    """A model's precision is float32 until someone sets it, so that yields to an outer `jit`'s."""
    return None if precision == "float32" else precision


def call_unreplayed(function: Callable[[], Any], precision: str | None) -> Any:
    """Call a `jit` function under another transform. In an outer capture it keeps its precision."""
    tracer = current_tracer()
    if precision is None or tracer is None or getattr(tracer, "precision", None) == precision:
        return function()
    return call_as_one("jit", function, precision)


def is_transformed() -> bool:
    """Whether a transform follows this thread's calls, so that none can be replayed."""
    return bool(stack := state.stack) and not stack[-1].is_eager


class _Entry(Generic[Kept]):
    """A capture or a template, until one of the objects that its key names by id has died."""

    def __init__(self, kept: Kept, known_by_id: list[Any]) -> None:
        self.kept: Kept | None = kept
        forget = functools.partial(_forget, weakref.ref(self))
        self._watches = [weakref.ref(item, forget) for item in known_by_id]


def _forget(entry: weakref.ref[_Entry[Any]], _: object) -> None:
    if found := entry():
        found.kept = None


class _Captures:
    """The captures of one function, by the signatures of its arguments, and its templates."""

    def __init__(
        self, function: Function, capacity: int, settings: _Settings, history: SizeHistory | None
    ) -> None:
        self._function, self._capacity, self._settings = function, capacity, settings
        self._entries: OrderedDict[tuple[Any, ...], _Entry[Capture]] = OrderedDict()
        self._templates: deque[tuple[Any, _Entry[Template[Compiled]]]] = deque(
            maxlen=min(capacity, _MOST_TEMPLATES)
        )
        self._generaliser = Generaliser(history or SizeHistory())
        self._lock = threading.Lock()

    def call(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        current = backend()
        leaves, structure = _flattened(current, arguments, options)
        if is_transformed() or (LIVE_TAPES and any(map(is_watched, leaves))):
            arguments, options = unflatten(structure, leaves)
            call = functools.partial(self._function, *arguments, **options)
            return call_unreplayed(call, self._settings.precision)
        known_by_id: list[Any] = []
        signatures = tuple([signature_of(leaf, known_by_id) for leaf in leaves])
        key = (current, current.device_profile, structure, signatures)
        if (capture := self._find(key)) is not None:
            return capture.run(leaves)
        with collector_paused():
            donated = self._settings.donated_tensors(arguments)
            outline = *key[:-1], outline_of(leaves, signatures)
            if (compiled := self._from_template(outline, sizes_in(leaves))) is None:
                compiled, template = self._record(
                    (leaves, structure), donated, signatures, known_by_id
                )
                current.captures += 1
                if template:
                    with self._lock:
                        self._templates.appendleft((outline, _Entry(template, known_by_id)))
            capture = Capture(current, compiled.finished(), donated)
            self._keep(key, _Entry(capture, known_by_id))
            return capture.run(leaves)

    def _keep(self, key: tuple[Any, ...], entry: _Entry[Capture]) -> None:
        with self._lock:
            self._entries[key] = entry
            self._entries.move_to_end(key)
            while len(self._entries) > self._capacity:
                self._entries.popitem(last=False)

    def _find(self, key: tuple[Any, ...]) -> Capture | None:
        with self._lock:
            if (entry := self._entries.get(key)) is None:
                return None
            self._entries.move_to_end(key)
            return entry.kept

    def _from_template(self, outline: Any, sizes: list[int]) -> Compiled | None:
        with self._lock:
            templates = list(self._templates)
        for pair in templates:
            template = pair[1].kept if pair[0] == outline else None
            if template and (compiled := built(template, sizes)):
                self._generaliser.note_use()
                with self._lock:
                    if pair in self._templates:
                        self._templates.remove(pair)
                        self._templates.appendleft(pair)
                return compiled
        return None

    def _record(
        self, call: Any, donated: frozenset[int], signatures: Sequence[Any], known_by_id: list[Any]
    ) -> Recorded:
        return self._generaliser.record(self._function, call, donated, self._settings.precision)


class _UsersCaptures(_Captures):
    """Drops them all when something else that the function reads has changed."""

    def __init__(self, function: Function, capacity: int, settings: _Settings) -> None:
        super().__init__(function, capacity, settings, None)
        self._changes = ChangeCounter(function, capacity)
        self._guards: Guards | None = None
        self._code: dict[Any, Any] = {}  # of the functions and classes among past arguments

    def _find(self, key: tuple[Any, ...]) -> Capture | None:
        if (guards := self._guards) and not guards.hold():
            with self._lock:
                self._entries.clear()
                self._templates.clear()
                self._guards = None
            self._changes.count_change_elsewhere()
        return super()._find(key)

    def _record(
        self, call: Any, donated: frozenset[int], signatures: Sequence[Any], known_by_id: list[Any]
    ) -> Recorded:
        leaves, structure = call
        self._changes.count(structure, leaves, signatures)
        for item in known_by_id:
            if isinstance(item, types.FunctionType):
                self._code[item.__code__] = item.__code__, item.__globals__
            elif isinstance(item, type):
                self._code[item] = item
        code = list(self._code.values())
        before = self._guards or Guards([self._function], code)
        self._generaliser.is_allowed = not before.asks_for_types
        compiled, template = super()._record(call, donated, signatures, known_by_id)
        # Taken afterwards, since what the function changes while it is captured is no news.
        after = Guards([self._function], code)
        if after.has_replaced_with_stand_in(before):
            raise CaptureError(
                "the jit function replaces a tensor that it reads, in a variable or an object, "
                "with one that it computes. A replay would not do that. Pass the tensor as an "
                "argument, and return its new value"
            )
        self._guards = after
        return compiled, template


def trace(function: Function, *arguments: Any, **options: Any) -> Schedule:
    """Return the optimised passes that `jit` would replay for these arguments.

    `print` shows them with their shapes, and `nodes` lists them. No pass is run, except those
    that prepare constants. A function that `jit` returned is traced with its own settings.
    """
    call = _flattened(backend(), arguments, options)
    settings = settings_of(function)
    recorder = Recorder(backend().device_profile, settings.precision or "float32")
    return compile_call(recorder, function, call, settings.donated_tensors(arguments)).schedule


def settings_of(function: Function) -> _Settings:
    """What `jit` was given when it made `function`, or the defaults if it did not make it."""
    return _SETTINGS.get(function, _Settings()) if inspect.isfunction(function) else _Settings()


def _flattened(current: Backend, arguments: Any, options: Any) -> tuple[list[Any], Structure]:
    leaves, structure = flatten((arguments, options), with_static=True)
    return [
        current.adopt(leaf) if type(leaf) is Tensor or is_array(leaf) else leaf for leaf in leaves
    ], structure
