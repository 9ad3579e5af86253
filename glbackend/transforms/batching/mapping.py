"""The trees of arguments, results and axes around a batched trace."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ...common.errors import ArgumentError, DTypeError
from ...common.shapes import as_int
from ...common.trees import Structure, flatten, leaf_names, spread_prefix, unflatten
from ...engine import Tensor, as_tensor
from ...engine.autodiff import merged, sparing_results
from ...engine.tape import TensorInfo
from ...engine.traces import Tracer
from .calls import run_batched
from .layout import moved

Function = Callable[..., Any]


def vmap(f: Function, in_axes: Any = 0, out_axes: Any = 0) -> Function:
    """Make a function of one example into one of a batch, with no loop over the examples.

    `in_axes` says which axis of each argument is the batch: an int, None for an argument that all
    examples share, or a tuple with one of those, or a tree of them, for each positional argument.
    Keyword arguments have it on axis 0. `out_axes` says where it goes in the results.
    """
    if not callable(f):
        raise DTypeError(f"vmap takes a function, got {f!r}")
    in_axes = tuple(in_axes) if isinstance(in_axes, list) else in_axes

    @functools.wraps(f)
    def mapped(*arguments: Any, **options: Any) -> Any:
        leaves, structure = flatten((arguments, options))
        axes = _axes_for(flatten(arguments)[1], in_axes, "in_axes")
        axes += [0] * (len(leaves) - len(axes))
        is_mapped = [axis is not None for axis in axes]

        def names() -> list[str]:
            positional = leaf_names(flatten(arguments)[1], "args")
            return positional + leaf_names(flatten(options)[1], "kwargs")

        batches = _batches(leaves, axes, names)
        returned: list[Structure] = []

        def of_one(examples: list[Tensor]) -> list[Any]:
            given, keywords = unflatten(structure, merged(is_mapped, examples, leaves))
            results, result_structure = flatten(f(*given, **keywords))
            returned.append(result_structure)
            return results

        likes = [TensorInfo(x.id, x.shape[1:], x.dtype) for x in batches]
        trace, closed = Tracer("vmap").trace(of_one, likes)
        flags = [True] * len(batches) + [False] * len(closed)
        targets, varying = _axes_for(returned[0], out_axes, "out_axes"), trace.reached(flags)
        for place, (result, axis) in enumerate(zip(trace.results, targets, strict=True)):
            if axis is None and result.id in varying:
                problem = "differs between the examples, but its out_axes is None"
            elif axis is not None and not -result.ndim - 1 <= axis <= result.ndim:
                problem = f"has shape {result.shape}, so the batch cannot go on its axis {axis}"
            else:
                continue
            raise ArgumentError(f"vmap: {leaf_names(returned[0], 'result')[place]} {problem}")
        wanted = [axis is not None for axis in targets]
        results = run_batched(trace, [*batches, *closed], flags, batches[0].shape[0], wanted)
        pairs = zip(results, targets, strict=True)
        return unflatten(returned[0], [moved(y, 0, a % y.ndim) if a else y for y, a in pairs])

    return sparing_results(mapped)


def _axes_for(structure: Structure, axes: Any, name: str) -> list[int | None]:
    try:
        found = spread_prefix(structure, axes)
    except ArgumentError as error:
        raise ArgumentError(f"vmap: {name} {axes!r} does not fit its tree: {error}") from None
    return [None if axis is None else as_int(axis, f"vmap: an axis in {name}") for axis in found]


def _batches(
    leaves: list[Any], axes: list[int | None], names: Callable[[], list[str]]
) -> list[Tensor]:
    """The leaves that are mapped, with their batches on axis 0."""
    batches: dict[int, Tensor] = {}
    for place, (leaf, axis) in enumerate(zip(leaves, axes, strict=True)):
        if axis is None:
            continue
        x = as_tensor(leaf)
        if not -x.ndim <= axis < x.ndim:
            raise ArgumentError(
                f"vmap: {names()[place]} of shape {x.shape} has no axis {axis} to map over. Give "
                "None in in_axes for what all examples share, and arrays rather than lists"
            )
        batches[place] = moved(x, axis % x.ndim, 0) if axis else x
        first = next(iter(batches))
        if batches[place].shape[0] != batches[first].shape[0]:
            raise ArgumentError(
                f"vmap: the mapped axes must have one size, but that of {names()[first]} is "
                f"{len(batches[first])} and that of {names()[place]} is {len(batches[place])}"
            )
    if not batches:
        raise ArgumentError("vmap: in_axes must map at least one argument")
    return list(batches.values())
