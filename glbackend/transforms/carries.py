"""Traces the body of a loop, and checks that what it returns can be carried into the next round."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..common.dtypes import BOOL, STRING, promote
from ..common.errors import ArgumentError, DTypeError
from ..common.symbols import type_of
from ..common.trees import Static, Structure, flatten, leaf_names, leaves_like, unflatten
from ..engine import Tensor, as_tensor, tensor
from ..engine.tape import TensorInfo
from ..engine.traces import Trace, Tracer


class LoopBody(NamedTuple):
    """The trace takes the carry, the other arguments and `closed`. The new carry comes first."""

    trace: Trace
    closed: list[Tensor]
    carry: list[Tensor]  # for the first round
    structure: Structure


def trace_body(
    transform: str,
    step: Callable[[Any, list[Tensor]], tuple[Any, list[Any]]],
    init: Any,
    others: Sequence[Tensor | TensorInfo],
) -> LoopBody:
    """`step` takes the carry and tensors like `others`. It returns the carry and further leaves."""
    leaves, structure = flatten(init)
    carry, count = list(map(as_tensor, leaves)), len(leaves)

    def flat(arguments: list[Tensor]) -> list[Any]:
        new, rest = step(unflatten(structure, arguments[:count]), arguments[count:])
        return [*matching(structure, new, transform, "carry", ("first", "new")), *rest]

    while True:
        trace, closed = Tracer(transform).trace(flat, [*carry, *others])
        # As in JAX, a Python number such as 0 takes the wider dtype that the body gives it.
        widened = [
            tensor(leaf, promote(old.dtype, new.dtype))
            if type_of(leaf) in (int, float) and new.dtype is not STRING
            else old
            for leaf, old, new in zip(leaves, carry, trace.results, strict=False)
        ]
        if all(new.dtype is old.dtype for new, old in zip(widened, carry, strict=True)):
            break
        carry = widened
    check_alike(
        structure,
        carry,
        trace.results[:count],
        f"{transform}: carry",
        "{name} goes in as {first} and comes out as {second}; it must keep its shape and dtype",
    )
    return LoopBody(trace, closed, carry, structure)


def matching(
    structure: Structure, tree: Any, transform: str, root: str, kinds: tuple[str, str]
) -> list[Any]:
    """The leaves of `tree`, which must have this structure. A dict's keys may come in any order."""
    leaves, found = flatten(tree)
    try:
        parts = leaves_like(structure, tree)
        if len(leaves) != len(parts) or any(flatten(part)[1] is not None for part in parts):
            raise ArgumentError("a tensor stands where the other has a container or None")
        if any(static not in _statics(structure) for static in _statics(found)):
            raise ArgumentError("their static fields differ")
    except ArgumentError as error:
        names = [leaf_names(item, root) for item in (structure, found)]
        causes = [
            f"only the {kind} one has a tensor at {name}"
            for kind, own, others in zip(kinds, names, names[::-1], strict=True)
            for name in own
            if name not in others
        ]
        raise ArgumentError(
            f"{transform}: the {kinds[1]} {root} must have the structure of the {kinds[0]} one, "
            f"but {causes[0] if causes else error}"
        ) from None
    return parts


def _statics(structure: Structure) -> list[Static]:
    if structure is None:
        return []
    kind, keys, children = structure
    return list(keys) if kind is Static else [s for child in children for s in _statics(child)]


def check_alike(
    structure: Structure, firsts: Sequence[Tensor], seconds: Sequence[Tensor], root: str, form: str
) -> None:
    for place, (first, second) in enumerate(zip(firsts, seconds, strict=True)):
        if (first.shape, first.dtype) != (second.shape, second.dtype):
            kind = DTypeError if first.shape == second.shape else ArgumentError
            types = [f"{x.dtype}{list(x.shape)}" for x in (first, second)]
            name = leaf_names(structure, root)[place]
            raise kind(form.format(name=name, first=types[0], second=types[1]))


def as_condition(value: Any, name: str) -> Tensor:
    """A boolean scalar. A number counts as true unless it is 0."""
    condition = as_tensor(value)
    if condition.size != 1 or condition.dtype is STRING:
        raise ArgumentError(
            f"{name} must be a single boolean, got {condition.dtype} of shape {condition.shape}"
        )
    condition = condition if condition.dtype is BOOL else condition != 0
    return condition.reshape(()) if condition.ndim else condition
