"""The executor that every dataflow format shares. A front end turns its file into routines."""

from .control import Outcome, run_branch, run_loop
from .flow import MAX_DEPTH, check_iterations, check_node_count, dependencies_first
from .model import DataflowModel
from .routine import CONTROL, WEIGHT, Edge, Instruction, Routine
from .sizes import HOST_SIZE, is_small
from .values import (
    Environment,
    Value,
    dtype_of,
    host,
    inspected,
    int32,
    integer,
    integers,
    kernel,
    needs_64_bits,
    scalar,
)

__all__ = [
    "CONTROL",
    "HOST_SIZE",
    "MAX_DEPTH",
    "WEIGHT",
    "DataflowModel",
    "Edge",
    "Environment",
    "Instruction",
    "Outcome",
    "Routine",
    "Value",
    "check_iterations",
    "check_node_count",
    "dependencies_first",
    "dtype_of",
    "host",
    "inspected",
    "int32",
    "integer",
    "integers",
    "is_small",
    "kernel",
    "needs_64_bits",
    "run_branch",
    "run_loop",
    "scalar",
]
