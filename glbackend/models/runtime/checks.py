"""Checks on values that live on the GPU, such as an index's range.

Reading a value back would end a capture, so a stage collects its checks and makes them after
each replay. The caller's own `jit` has no such moment, and there they are skipped.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from ...engine.state import state
from .values import Value, inspected, is_constant


class Check(NamedTuple):
    test: Callable[..., None]
    values: tuple[Value, ...]

    def make(self) -> None:
        self.test(*map(inspected, self.values))


_collected: ContextVar[list[Check] | None] = ContextVar("collected", default=None)


def verify(test: Callable[..., None], *values: Value) -> None:
    """Call `test`, which raises if something is wrong, on `values` as arrays once they exist."""
    check = Check(test, values)
    if not state.recorder or is_constant(values):
        check.make()
    elif (collected := _collected.get()) is not None:
        collected.append(check)


@contextmanager
def collecting_checks() -> Iterator[list[Check]]:
    checks: list[Check] = []
    token = _collected.set(checks)
    try:
        yield checks
    finally:
        _collected.reset(token)
