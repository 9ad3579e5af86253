"""`cond`: a branch on a value."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import ops
from ..common.dtypes import promote
from ..common.symbols import type_of
from ..common.trees import Structure, flatten, tree_map, unflatten
from ..engine import Tensor, as_tensor, tensor
from ..engine.autodiff import sparing_results, stop_gradient
from ..engine.traces import Tracer
from ..engine.watching import may_be_differentiated
from .carries import as_condition, check_alike, matching


@sparing_results
def cond(
    predicate: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """`if_true(*operands)` if `predicate` holds, and otherwise `if_false(*operands)`.

    Where the predicate has no value yet, as under `jit` or `vmap`, both sides are computed, and
    they must return the same shapes and dtypes. The side not taken reaches no result or gradient,
    not even with a NaN.
    """
    condition = as_condition(predicate, "cond: the predicate")
    operands = tree_map(as_tensor, operands)
    if condition.storage.has_value:
        return tree_map(as_tensor, (if_true if condition.item() else if_false)(*operands))

    structures: list[Structure] = []
    is_number: list[list[bool]] = []

    def side(function: Callable[..., Any], is_taken: Tensor) -> list[Tensor]:
        def flat(_: list[Tensor]) -> list[Any]:
            result = function(*operands)
            structures.append(flatten(result)[1])
            leaves = matching(structures[0], result, "cond", "result", ("true", "false"))
            is_number.append([type_of(leaf) in (int, float) for leaf in leaves])
            return leaves

        trace, closed = Tracer("cond", guard=is_taken).trace(flat, [])
        # Selecting each input too turns the gradient of a side not taken into zeros.
        return trace.run([
            ops.where(is_taken, x, stop_gradient(x)) if may_be_differentiated(x) else x
            for x in closed
        ])  # fmt: skip

    sides = side(if_true, condition), side(if_false, ~condition)
    dtypes = [promote(a.dtype, b.dtype) for a, b in zip(*sides, strict=True)]
    # As in JAX, a Python number such as 0 takes the other side's wider dtype.
    chosen, others = (
        [tensor(y, dtype) if flag else y for y, dtype, flag in zip(ys, dtypes, flags, strict=True)]
        for ys, flags in zip(sides, is_number, strict=True)
    )
    form = "{name} is {first} if true and {second} if false; both sides must agree"
    check_alike(structures[0], chosen, others, "cond: result", form)
    pairs = zip(chosen, others, strict=True)
    return unflatten(structures[0], [ops.where(condition, a, b) for a, b in pairs])
