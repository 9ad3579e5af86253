"""`checkpoint`: trades a second run of a function for the memory of its intermediates."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..common.dtypes import STRING
from ..common.errors import DTypeError
from ..common.trees import tree_map
from ..compiler.nesting import call_as_one, is_array
from ..engine import backend
from ..engine.state import current_tracer


def checkpoint(f: Callable[..., Any]) -> Callable[..., Any]:
    """Make `f` keep only its inputs for the gradient, which then runs it again.

    The results and gradients are the same. `f` is traced, so it cannot read tensors back.
    """
    if not callable(f):
        raise DTypeError(f"checkpoint takes a function, got {f!r}")

    @functools.wraps(f)
    def recomputed(*arguments: Any, **options: Any) -> Any:
        def run() -> Any:
            given, keywords = tree_map(_traced, (arguments, options))
            return f(*given, **keywords)

        return call_as_one("checkpoint", run)

    return recomputed


def _traced(leaf: Any) -> Any:
    """Otherwise what follows from a constant alone, such as a seed's masks, would be kept."""
    if not is_array(leaf) or (x := backend().adopt(leaf)).dtype is STRING:
        return leaf
    return current_tracer().stand_in_for(x)
