"""The order of a graph's nodes, and the limits on its control flow."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from ...common.errors import LimitError, ModelError

Item = TypeVar("Item", bound=Hashable)

MAX_DEPTH = 32  # of loops, branches and functions within each other
MAX_ITERATIONS = 1_000_000
MAX_NODES = 500_000


def check_node_count(count: int) -> None:
    if count > MAX_NODES:
        raise ModelError(f"it has more than {MAX_NODES} nodes, with functions inlined")


def check_iterations(count: float) -> None:
    """Refuse a loop whose length is known before it starts."""
    if count == math.inf:
        raise LimitError("the loop never ends")
    if count > MAX_ITERATIONS:
        raise LimitError(f"the loop has {count} iterations, past the limit of {MAX_ITERATIONS}")


def iterations() -> Iterator[int]:
    """Count a loop's iterations, and refuse one that does not end."""
    yield from range(MAX_ITERATIONS)
    raise LimitError(not_ended())


def not_ended() -> str:
    return f"the loop does not end within {MAX_ITERATIONS} iterations"


def dependencies_first(
    roots: Iterable[Item], dependencies: Callable[[Item], Iterable[Item]]
) -> list[Item]:
    """Order all that `roots` need, depth first so that values die soon, and with no recursion."""
    done: dict[Item, None] = {}
    for root in roots:
        path = {} if root in done else {root: iter(dependencies(root))}
        while path:
            item = next(reversed(path))
            if (child := next((c for c in path[item] if c not in done), None)) is None:
                done[path.popitem()[0]] = None
            elif child in path:
                raise ModelError(f"the graph has a cycle through {child}")
            else:
                path[child] = iter(dependencies(child))
    return list(done)
