"""`checkpoint`: trades a second run of a function for the memory of its intermediates."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..common.errors import DTypeError
from ..compiler.nesting import call_as_one


def checkpoint(f: Callable[..., Any]) -> Callable[..., Any]:
    """Make `f` keep only its inputs for the gradient, which then runs it again.

    The results and gradients are the same. `f` is traced, so it cannot read tensors back.
    """
    if not callable(f):
        raise DTypeError(f"checkpoint takes a function, got {f!r}")

    @functools.wraps(f)
    def recomputed(*arguments: Any, **options: Any) -> Any:
        return call_as_one("checkpoint", functools.partial(f, *arguments, **options))

    return recomputed
