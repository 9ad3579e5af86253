"""A kernel call, and its way down the stack of interpreters to the kernel's function."""

from __future__ import annotations

import array
import copy
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..common.errors import GradientError
from ..common.symbols import Symbol
from .registry import Kernel
from .reruns import key_of
from .state import Interpreter, Stack, run_with, state
from .storage import Storage, next_id
from .tensors import Tensor
from .watching import LIVE_TAPES, Watcher, foreign_tapes, tapes_of


class Call(NamedTuple):
    """A checked call. In a trace it also has its outputs, and its attrs have their defaults."""

    backend: Any
    kernel: Kernel
    inputs: dict[str, Any]  # tensors, or lists of them, by name
    attrs: Mapping[str, Any]
    outputs: Sequence[Tensor] = ()

    @property
    def tensors(self) -> list[Tensor]:
        """All the inputs, in the kernel's order."""
        found: list[Tensor] = []
        for value in map(self.inputs.get, self.kernel.inputs):
            if type(value) is list:
                found += value
            elif value is not None:
                found.append(value)
        return found

    def with_inputs(self, change: Callable[[Tensor], Tensor]) -> Call:
        inputs = {
            name: list(map(change, value)) if type(value) is list else change(value)
            for name, value in self.inputs.items()
        }
        return Call(self.backend, self.kernel, inputs, self.attrs)

    def kept_attrs(self) -> dict[str, Any]:
        """Every attr, safe from a caller who changes a list or an array after the call."""
        return self.kernel.defaults | {key: _copied(value) for key, value in self.attrs.items()}


def send(call: Call, stack: Stack) -> Any:
    """Hand a call to the top of `stack`, or run it if that is empty."""
    if stack:
        return stack[-1].handle(call, stack[:-1])
    if LIVE_TAPES and (tapes := foreign_tapes()):
        return send(call, (_EAGER, *tapes))
    return evaluate(call, None)


def as_list(result: Any) -> list[Tensor]:
    """A call's outputs, whether its kernel returns one or several."""
    return [result] if isinstance(result, Tensor) else list(result)


def evaluate(call: Call, tracer: Any) -> Any:
    """Run a kernel's function. Its passes go to `tracer`, or without one they are drawn."""
    kernel, first, key = call.kernel, next_id(), None
    storages: list[Storage] = []
    if kernel.is_repeatable and tracer is None and state.profile is None:
        key = key_of(kernel.function, call.inputs, call.attrs, storages)
    if key and (rerun := call.backend.reruns.get(key)):
        result = rerun.run(call.backend, storages)
    else:
        # What a kernel does inside is not differentiated: its registered gradient speaks for it.
        scope = KernelScope(kernel.name, tracer, call, tapes_of(state.stack) if LIVE_TAPES else ())
        scope.drawn = [] if key else None
        result = run_with((scope,), _run_function, call)
        if scope.drawn is not None:
            call.backend.reruns.learn(key, storages, scope.drawn, result)
    if isinstance(result, Tensor) and result.storage.id > first:
        return result
    for output in as_list(result):
        if output.storage.id < first:  # as after a reshape: it lives on in the input too
            output.storage.is_shared = True
    return _with_new_identities(result)


class KernelScope(Interpreter):
    """The whole stack while a kernel's function runs, or work that is labelled like one."""

    def __init__(
        self, name: str, tracer: Any, call: Call | None = None, tapes: Sequence[Watcher] = ()
    ) -> None:
        self.kernel_name, self.tracer, self.is_eager = name, tracer, tracer is None
        self.is_unlimited = getattr(tracer, "is_unlimited", False)
        self._call, self._tapes = call, tapes

    def handle(self, call: Call, below: Stack) -> Any:
        self.drawn = None  # a user may register another kernel of that name
        if self._call and self._call.kernel.differentiate:  # it runs a trace of other kernels
            return evaluate(call, self.tracer)
        self.check_inputs(call.tensors)
        return _with_new_identities(run_with((self,), _run_function, call))

    def check_inputs(self, tensors: Iterable[Tensor]) -> None:
        """Refuse a watched tensor that the kernel's gradient knows nothing of."""
        for tape in self._tapes:
            for item in tensors:
                if item.id in tape.tracked and self._call and not self._has_input(item):
                    raise GradientError(
                        f"the kernel {self.kernel_name} closes over a tensor that is being "
                        "differentiated, and would give it no gradient. Make it an input"
                    )

    def _has_input(self, tensor: Tensor) -> bool:
        assert self._call
        return any(item is tensor for item in self._call.tensors)


class _Eager(Interpreter):
    """Lies under other threads' tapes, so that a call meets them only once."""

    is_eager = True

    def handle(self, call: Call, below: Stack) -> Any:
        return evaluate(call, None)


_EAGER = _Eager()


def _run_function(call: Call) -> Any:
    kernel = call.kernel
    return kernel.function(call.backend, *map(call.inputs.get, kernel.inputs), **call.attrs)


def _with_new_identities(result: Any) -> Any:
    """Tapes and traces know a tensor by its id, and a kernel may return one of its inputs."""
    if isinstance(result, Tensor):
        return Tensor(result.storage, result.shape, result.dtype)
    return [Tensor(item.storage, item.shape, item.dtype) for item in result]


def _copied(attr: Any) -> Any:
    kind = type(attr)
    if kind in (int, float, bool, str, type(None), Tensor, Symbol):
        return attr
    if kind is list or kind is tuple:
        return kind(map(_copied, attr))
    if kind is dict:
        return {key: _copied(value) for key, value in attr.items()}
    is_mutable = isinstance(attr, (list, tuple, dict, set, deque, bytearray, array.array))
    return copy.deepcopy(attr) if is_mutable or hasattr(kind, "__array__") else attr
