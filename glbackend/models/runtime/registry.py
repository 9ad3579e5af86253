"""The table in which a front end keeps its ops, by the names that its files use."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Operation = Callable[..., Any]
AnyOperation = TypeVar("AnyOperation", bound=Operation)
Entry = TypeVar("Entry")

signature_of = functools.cache(inspect.signature)


class Registry(dict[str, Entry]):
    """`entry(function, **options)` makes what is kept for an op. Options are the format's own."""

    def __init__(self, entry: Callable[..., Entry]) -> None:
        self._entry = entry

    def define(self, operations: Mapping[str, Operation], **options: Any) -> None:
        """Add ops. A key may hold several names, with spaces between them."""
        for names, function in operations.items():
            self.update(dict.fromkeys(names.split(), self._entry(function, **options)))

    def operation(self, names: str, **options: Any) -> Callable[[AnyOperation], AnyOperation]:
        """`define`, as a decorator."""

        def register(function: AnyOperation) -> AnyOperation:
            self.define({names: function}, **options)
            return function

        return register
