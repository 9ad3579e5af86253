"""Aids for writing kernels: a numerical check of gradients, and a program's complete source."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..common.dtypes import FLOAT32, Array
from ..common.errors import ArgumentError, GradientError
from ..common.shapes import as_choice, as_float
from ..common.trees import flatten, unflatten
from ..engine import Tensor, as_tensor, backend, tensor
from ..engine.autodiff import vjp
from ..engine.backends import output_dtype
from ..glsl import describe
from ..glsl.accessors import Input
from ..glsl.assemble import assemble
from ..glsl.target import Target

# In float32 no one step suits every function, so the one that agrees best counts.
_STEPS = (1e-1, 1e-2, 1e-3, 1e-4)
_RANDOM_DIRECTIONS = 2
_SAMPLED_ELEMENTS = 6
_EPSILON = float(np.finfo(np.float32).eps)


def shader_source(
    program: Any,
    inputs: Sequence[Any],
    dtype: Any = None,
    custom_uniform_values: Sequence[Any] = (),
    *,
    target: str | None = None,
) -> str:
    """Return the GLSL that `run_webgl_program` would compile for the same arguments.

    `target` is "fragment", "compute", "vertex" or "es"; by default the dispatch path in use.
    Nothing is compiled, so this also works for a program that does not compile.
    """
    current = backend()
    description = describe(program, custom_uniform_values)
    tensors = [current.adopt(item) for item in inputs]
    dtype = output_dtype(tensors, dtype)
    if target is None:
        chosen = current.device_profile.target_for(description)
    elif as_choice(target, "target", ("fragment", "compute", "vertex", "es")) == "es":
        chosen = Target("fragment", "es")
    else:
        chosen = Target(target, current.device_profile.capabilities.dialect)
    return assemble(
        description,
        [Input(item.shape, item.storage.require_buffer().layout) for item in tensors],
        current.layout_for(description.size, dtype, description.block_texels),
        chosen,
    ).text


def check_gradient(function: Callable[..., Any], *arguments: Any, tolerance: float = 1e-2) -> float:
    """Compare `function`'s gradient with finite differences, and return the worst relative error.

    Raises GradientError if that is over `tolerance`. Every float32 tensor or array in the
    arguments is checked, along random directions and at a few single elements; everything else
    is passed as it is. Arguments and results may be nested. Choose inputs away from jumps and
    kinks, where differences mean nothing.
    """
    tolerance = as_float(tolerance, "tolerance")
    probe = _Probe(function, arguments)
    worst = 0.0
    for where, slopes in probe.comparisons(tolerance):
        if (error := slopes.error()) > tolerance:
            raise GradientError(
                f"the gradient for {where} is {slopes.claimed:.5g}, but finite differences give "
                f"{slopes.measured:.5g}: a relative error of {error:.2g}, over {tolerance:g}"
            )
        worst = max(worst, error)
    return worst


class _Slopes(NamedTuple):
    claimed: float
    measured: float
    scale: float
    rounding: float  # how far float32 may have moved `measured`

    def error(self) -> float:
        error = abs(self.claimed - self.measured) / self.scale
        return math.inf if math.isnan(error) else error


class _Probe:
    """A function's outputs, summed with random weights, and the gradient claimed for that sum."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._function = function
        self._rng = np.random.default_rng(0)
        self._leaves, self._structure = flatten(arguments)
        self._names = [name for i, item in enumerate(arguments) for name in _leaf_names(i, item)]
        self._primals = {
            place: value
            for place, leaf in enumerate(self._leaves)
            if isinstance(leaf, (Tensor, np.ndarray))
            and (value := as_tensor(leaf)).dtype is FLOAT32
        }
        if not self._primals:
            raise ArgumentError("check_gradient needs a float32 tensor or array as an argument")
        outputs, pullback = vjp(self._outputs, self._primals)
        if not outputs:
            raise ArgumentError("check_gradient needs a function with a float32 result")
        self._weights = [self._rng.standard_normal(y.shape, np.float32) for y in outputs]
        (self._gradients,) = pullback(self._weights)

    def comparisons(self, tolerance: float) -> Iterator[tuple[str, _Slopes]]:
        for place, primal in self._primals.items():
            x, gradient = primal.numpy(), self._gradients[place].numpy().astype(np.float64)
            name = self._names[place]
            for index in self._rng.permutation(x.size)[:_SAMPLED_ELEMENTS]:
                direction = np.zeros(x.shape)
                direction.flat[index] = 1
                found = self._slopes(place, x, gradient, direction, np.abs(gradient).max())
                # One element may sit on a kink, or drown in the rounding of a large sum.
                # It counts only if two steps see the same slope clearly.
                clear = [item for item in found if item.rounding < tolerance * item.scale]
                if any(
                    abs(a.measured - b.measured) < tolerance * a.scale for a, b in pairwise(clear)
                ):
                    element = [int(i) for i in np.unravel_index(index, x.shape)]
                    yield f"{name} at {element}", min(found, key=_Slopes.error)
            for _ in range(_RANDOM_DIRECTIONS if x.size else 0):
                direction = self._rng.standard_normal(x.shape)
                scale = np.linalg.norm(np.ravel(gradient * direction))
                found = self._slopes(place, x, gradient, direction, scale)
                yield f"{name} along a random direction", min(found, key=_Slopes.error)

    def _slopes(
        self, place: int, x: Array, gradient: Array, direction: Array, scale: Any
    ) -> list[_Slopes]:
        size = float(np.abs(x[direction != 0]).mean()) or 1.0
        found = []
        for step in (size * fraction for fraction in _STEPS):
            ahead, behind = (np.asarray(x + s * direction, np.float32) for s in (step, -step))
            high, low = self._weighted(place, ahead), self._weighted(place, behind)
            with np.errstate(all="ignore"):
                claimed = np.sum(gradient * (ahead.astype(np.float64) - behind)) / (2 * step)
                measured = np.sum(high - low) / (2 * step)
                moved = high[high != low] if measured else np.abs(high).max(initial=0)
                rounding = _EPSILON * np.linalg.norm(moved) / step
            slopes = claimed, measured, max(scale, abs(measured), 1e-30), rounding
            found.append(_Slopes(*map(float, slopes)))
        return found

    def _outputs(self, primals: dict[int, Tensor]) -> list[Tensor]:
        leaves = [primals.get(place, leaf) for place, leaf in enumerate(self._leaves)]
        results = flatten(self._function(*unflatten(self._structure, leaves)))[0]
        return [y for y in map(as_tensor, results) if y.dtype is FLOAT32]

    def _weighted(self, place: int, value: Array) -> Array:
        outputs = self._outputs({**self._primals, place: tensor(value)})
        pairs = zip(outputs, self._weights, strict=True)
        return np.concatenate([np.ravel(y.numpy().astype(np.float64) * w) for y, w in pairs])


def _leaf_names(position: int, argument: Any) -> list[str]:
    leaves, structure = flatten(argument)
    if structure is None:
        return [f"argument {position}"]
    return [f"item {index} of argument {position}" for index in range(len(leaves))]
