"""The table of TensorFlow's ops.

An op is a function. Its positional parameters are the node's inputs, and its keyword-only ones
the node's attrs, or else `environment` or `node_name`. It returns one value, or a list of them.
An input that is needed on the host has one of the annotations in `runtime/needs.py`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ...runtime.needs import Reader
from ...runtime.registry import Operation as Operation
from ...runtime.registry import Registry


@dataclass(frozen=True)
class TensorFlowOp:
    function: Operation
    # A NumPy form, for small values that are on the host already. One that raises leaves the node
    # to `function`, which has the last word on errors and edge cases.
    on_host: Operation | None = None
    # The types of the inputs that are not tensors, by position. None allows anything.
    handles: Mapping[int, Any] | None = field(default_factory=dict)
    # For a lambda: what converts each input that it needs on the host, by name or by position.
    takes: Mapping[str | int, Reader] = field(default_factory=dict)
    host: bool = False  # whether it works on the CPU, and so needs all of its inputs there
    draws: bool = False  # whether it draws random numbers


OPERATIONS = Registry(TensorFlowOp)
define, operation = OPERATIONS.define, OPERATIONS.operation

# What a fused op can apply to its result, by lower-case name, and how many arguments each takes.
FUSED: dict[str, tuple[Operation, int]] = {}


def amend(names: str, **options: Any) -> None:
    """Set fields of ops that are defined already."""
    OPERATIONS.update({name: replace(OPERATIONS[name], **options) for name in names.split()})
