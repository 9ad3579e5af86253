"""Walks a tape backwards."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..common.dtypes import COMPLEX64, FLOAT32
from ..common.errors import GradientError
from ..common.shapes import broadcasts_to, with_rank
from .convert import as_tensor
from .dispatch import run_kernel
from .gradient_sums import RESHAPING_GRADIENTS, GradientSums, SparseGradient
from .tape import Call, TensorInfo
from .tensors import Tensor


def backpropagate(
    calls: list[Call],
    tracked: set[int],
    seeds: Iterable[tuple[int, Tensor]],
    sources: Sequence[Tensor],
) -> list[Tensor]:
    """Return the gradient for each source. `calls` is emptied, which frees saved tensors early."""
    sums = GradientSums()
    for key, seed in seeds:
        sums.add(key, seed)
    while calls:
        call = calls.pop()
        if call.gradient and call.gradient.function in RESHAPING_GRADIENTS:
            sums.move_sparse(call.outputs[0], call.inputs[0][-1])
        if not any(info in sums for info in call.outputs):
            continue
        if call.gradient is None:
            raise GradientError(f"the kernel {call.kernel} has no gradient")
        dys = [sums.take(info) for info in call.outputs]
        thunks = call.gradient.function(dys if call.returns_list else dys[0], **call.arguments)
        for name, place, info in call.inputs:
            found = _evaluate(call, thunks, name, place) if info.id in tracked else None
            if isinstance(found, SparseGradient):
                sums.add_sparse(info, found)
            elif found is not None:
                sums.add(info.id, _fit(as_tensor(found), info, f"{call.kernel}'s input {name}"))
    return [sums.take(TensorInfo.of(source)) for source in sources]


def _evaluate(call: Call, thunks: Any, name: str, place: int | None) -> Any:
    if not isinstance(thunks, dict):
        raise GradientError(f"the gradient of {call.kernel} must return a dict by input name")
    if name not in thunks:
        raise GradientError(f"the kernel {call.kernel} has no gradient for its input {name}")
    thunk = thunks[name] if place is None else thunks[name][place]
    return thunk() if callable(thunk) else thunk


def _fit(gradient: Tensor, info: TensorInfo, label: str) -> Tensor:
    """Check a gradient against its input, and sum it over the axes that were broadcast."""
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
    fitted: Tensor = run_kernel("Reshape", [total], {"shape": info.shape})
    return fitted
