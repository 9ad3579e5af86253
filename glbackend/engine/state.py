"""What each thread is in the middle of: its stack of interpreters.

`grad`, `jit` and the other transforms each push an interpreter while they run a function. A kernel
call goes to the one on top, which may record it, change it, or hand it to those below.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


class Interpreter:
    """Sees the kernel calls that are made while it is on the stack."""

    # The nearest tracer at or below this one. It takes the passes that would otherwise be drawn.
    tracer: Any = None
    # The outermost kernel that is running, for labels and messages.
    kernel_name: str | None = None
    is_unlimited = False  # only shapes are wanted under it, however large
    is_eager = False  # calls under it simply run, as they do with an empty stack
    drawn: list[Any] | None = None  # the passes of an eager call, while it may become a `Rerun`

    def handle(self, call: Any, below: Stack) -> Any:
        """Return the result of a `Call`: a tensor, or a list of them."""
        raise NotImplementedError

    def speaks_for(self, tensor_id: int, tape: Any) -> bool:
        """Whether it will give `tape` the gradient that passes through this tensor."""
        return False


Stack = tuple[Interpreter, ...]


class _ThreadState(threading.local):
    stack: Stack = ()  # outermost first
    profile: Any = None  # the `Profile` that is being filled


state = _ThreadState()


def current_tracer() -> Any:
    """The innermost tracer, or None if passes are drawn."""
    return stack[-1].tracer if (stack := state.stack) else None


def run_with(stack: Stack, function: Callable[..., Result], *arguments: Any) -> Result:
    # Not a context manager, because Ctrl-C can land between one's `__enter__` and its body.
    outer = state.stack
    try:
        state.stack = stack
        return function(*arguments)
    finally:
        state.stack = outer


def run_under(top: Interpreter, function: Callable[..., Result], *arguments: Any) -> Result:
    return run_with((*state.stack, top), function, *arguments)
