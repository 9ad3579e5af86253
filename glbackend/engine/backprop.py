"""Walks a tape backwards."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ..common.dtypes import COMPLEX64, FLOAT32
from ..common.errors import GradientError
from ..common.shapes import broadcasts_to, with_rank
from .convert import as_tensor
from .dependence import used_inputs
from .dispatch import run_kernel
from .gradient_sums import RESHAPING_GRADIENTS, GradientSums, SparseGradient
from .registry import KERNELS
from .tape import Entry, Saved, TensorInfo
from .tensors import Tensor


def backpropagate(
    entries: list[Entry],
    tracked: set[int],
    seeds: Iterable[tuple[int, Tensor]],
    sources: Iterable[TensorInfo],
) -> list[Tensor]:
    """Return the gradient for each source. `entries` is emptied, to free saved tensors early."""
    sums = GradientSums()
    for key, seed in seeds:
        sums.add(key, seed)
    while entries:
        entry = entries.pop()
        backward = entry.backward
        if isinstance(backward, Saved) and backward.gradient.function in RESHAPING_GRADIENTS:
            sums.move_sparse(entry.outputs[0], entry.inputs[0][-1])
        if not any(info in sums for info in entry.outputs):
            continue
        for name, info, found in _gradients(entry, sums, tracked):
            if isinstance(found, SparseGradient):
                sums.add_sparse(info, found)
            elif found is not None:
                sums.add(info.id, fitted(found, info, f"{entry.kernel}'s input {name}"))
    return list(map(sums.take, sources))


def _gradients(
    entry: Entry, sums: GradientSums, tracked: set[int]
) -> Iterator[tuple[str, TensorInfo, Any]]:
    """The gradient for each input that is watched."""
    backward = entry.backward
    if backward is None:
        if entry.kernel not in KERNELS:
            raise GradientError(
                f"{entry.kernel} (a program run outside a registered kernel) has no gradient"
            )
        raise GradientError(
            f"the kernel {entry.kernel} has no gradient. Give it one with register_gradient, or "
            "keep its inputs out of the gradient with stop_gradient"
        )
    if not isinstance(backward, Saved):
        given = [sums.take(y) if y in sums else None for y in entry.outputs]
        used = used_inputs(backward.marks, given)
        # The others get no zeros, which an infinite slope further back would turn into NaN.
        for bit, gradient in enumerate(backward.function(given) if used else ()):
            if used >> bit & 1:
                name, _, info = entry.inputs[bit]
                yield name, info, gradient
        return
    dys = [sums.take(info) for info in entry.outputs]
    dy = dys if backward.returns_list else dys[0]
    thunks = backward.gradient.function(dy, **backward.arguments)
    if not isinstance(thunks, dict):
        raise GradientError(f"the gradient of {entry.kernel} must return a dict by input name")
    for name, place, info in entry.inputs:
        if info.id not in tracked:
            continue
        if name not in thunks:
            raise GradientError(f"the kernel {entry.kernel} has no gradient for its input {name}")
        thunk = thunks[name] if place is None else thunks[name][place]
        yield name, info, thunk() if callable(thunk) else thunk


def fitted(found: Any, info: TensorInfo, label: str) -> Tensor:
    """Check a gradient against its input, and sum it over the axes that were broadcast."""
    gradient = as_tensor(found)
    if gradient.dtype is COMPLEX64 and info.dtype is FLOAT32:  # the input was promoted
        gradient = run_kernel("Real", [gradient])
    if gradient.dtype is not info.dtype:
        raise GradientError(f"the gradient for {label} is {gradient.dtype}, not {info.dtype}")
    if gradient.shape == info.shape:
        return gradient
    if not broadcasts_to(info.shape, gradient.shape):
        raise GradientError(
            f"the gradient for {label} has shape {gradient.shape}, not {info.shape}"
        )
    padded = with_rank(info.shape, gradient.ndim)
    axes = [axis for axis, size in enumerate(padded) if size != gradient.shape[axis]]
    total = run_kernel("Sum", [gradient], {"axis": axes})
    result: Tensor = run_kernel("Reshape", [total], {"shape": info.shape})
    return result
