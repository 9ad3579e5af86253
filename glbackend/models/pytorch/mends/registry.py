"""The table of mends.

A mend takes the arguments of its op, and is traced in that op's place. It returns None for a call
that needs no mending. The ops that it calls are not mended again.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.fx import GraphModule, has_side_effect

aten = torch.ops.aten
Mend = Callable[..., Any]

_MENDS: dict[Any, Mend] = {}


def mends(*ops: Any) -> Callable[[Mend], Mend]:
    """An op that is given without an overload stands for its default one."""

    def register(function: Mend) -> Mend:
        _MENDS.update({getattr(op, "default", op): function for op in ops})
        return function

    return register


def mend(module: GraphModule) -> None:
    for node in module.graph.nodes:
        if node.op == "call_function" and node.target in _MENDS:
            node.target, node.args = _mended, (node.target, *node.args)


@has_side_effect  # type: ignore[untyped-decorator]
def _mended(op: Any, *args: Any, **kwargs: Any) -> Any:
    result = _MENDS[op](*args, **kwargs)
    if result is None:
        return op(*args, **kwargs)
    return args[0].copy_(result) if op._schema.is_mutable else result
