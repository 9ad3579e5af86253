"""Walks a tape backwards."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..dtypes import COMPLEX64, FLOAT32
from ..errors import GradientError
from ..shapes import broadcasts_to
from .convert import as_tensor
from .dispatch import run_kernel
from .tape import Node, Slot
from .tensors import Tensor


def backpropagate(
    nodes: list[Node],
    tracked: set[int],
    seeds: Iterable[tuple[int, Tensor]],
    sources: Sequence[Tensor],
) -> list[Tensor]:
    """Return the gradient for each source. `nodes` is emptied, which frees saved tensors early."""
    gradients: dict[int, Tensor] = {}

    def accumulate(key: int, gradient: Tensor) -> None:
        earlier = gradients.get(key)
        gradients[key] = gradient if earlier is None else run_kernel("Add", [earlier, gradient])

    for key, seed in seeds:
        accumulate(key, seed)
    while nodes:
        node = nodes.pop()
        if not any(slot.id in gradients for slot in node.outputs):
            continue
        if node.gradient is None:
            raise GradientError(f"the kernel {node.kernel} has no gradient")
        dys = [_take(gradients, slot) for slot in node.outputs]
        thunks = node.gradient.function(dys if node.returns_list else dys[0], **node.arguments)
        for name, place, slot in node.inputs:
            if slot.id in tracked and (found := _evaluate(node, thunks, name, place)) is not None:
                accumulate(slot.id, _fit(as_tensor(found), slot, f"{node.kernel}'s input {name}"))
    return [_take(gradients, Slot.of(source)) for source in sources]


def _take(gradients: dict[int, Tensor], slot: Slot) -> Tensor:
    if slot.id in gradients:
        return gradients.pop(slot.id)
    zeros: Tensor = run_kernel("Fill", {}, {"shape": slot.shape, "value": 0, "dtype": slot.dtype})
    return zeros


def _evaluate(node: Node, thunks: Any, name: str, place: int | None) -> Any:
    if not isinstance(thunks, dict):
        raise GradientError(f"the gradient of {node.kernel} must return a dict by input name")
    if name not in thunks:
        raise GradientError(f"the kernel {node.kernel} has no gradient for its input {name}")
    thunk = thunks[name] if place is None else thunks[name][place]
    return thunk() if callable(thunk) else thunk


def _fit(gradient: Tensor, slot: Slot, label: str) -> Tensor:
    """Check a gradient against its input, and sum it over the axes that were broadcast."""
    if gradient.dtype is COMPLEX64 and slot.dtype is FLOAT32:  # the input was promoted
        gradient = run_kernel("Real", [gradient])
    if gradient.dtype is not slot.dtype:
        raise GradientError(f"the gradient for {label} is {gradient.dtype}, not {slot.dtype}")
    if gradient.shape == slot.shape:
        return gradient
    if not broadcasts_to(slot.shape, gradient.shape):
        raise GradientError(
            f"the gradient for {label} has shape {gradient.shape}, not {slot.shape}"
        )
    padded = (1,) * (gradient.ndim - len(slot.shape)) + slot.shape
    axes = [axis for axis, size in enumerate(padded) if size != gradient.shape[axis]]
    total = run_kernel("Sum", [gradient], {"axis": axes})
    fitted: Tensor = run_kernel("Reshape", [total], {"shape": slot.shape})
    return fitted
