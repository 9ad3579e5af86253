"""The outcome of a replay's checks, which waits on the GPU until a result is read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..common.dtypes import INT32_MIN, Array
from ..common.errors import GLBackendError

PASSED = INT32_MIN  # a check's witness is this, or else a value at which it failed

# Results that feed each other for long, and are never read, would collect flags without end.
_MOST_PENDING = 256


class Complaint(NamedTuple):
    """The error of a failed check. If there is a text `after`, the witness stands before it."""

    kind: type[GLBackendError]
    before: str
    after: str | None = None

    def raise_if_failed(self, witness: int) -> None:
        if witness != PASSED:
            raise self.kind(self.before + ("" if self.after is None else f"{witness}{self.after}"))


class Flag:
    """`read` downloads one witness for each complaint. Everything computed from a replay's
    results carries its flag."""

    def __init__(self, complaints: Sequence[Complaint], read: Callable[[], Array]) -> None:
        self._complaints = complaints
        self.read: Callable[[], Array] | None = read  # None once every check has passed

    def settle(self) -> None:
        if read := self.read:
            for complaint, witness in zip(self._complaints, read().tolist(), strict=True):
                complaint.raise_if_failed(witness)
            self.read = None


Flags = tuple[Flag, ...]


def merged(groups: Iterable[Flags]) -> Flags:
    """The flags that are still open, each once, oldest first."""
    flags = tuple({flag: None for group in groups for flag in group if flag.read})
    if len(flags) <= _MOST_PENDING:
        return flags
    for flag in flags:
        flag.settle()
    return ()
