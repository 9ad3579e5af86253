"""Runs a row of the parity table."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from ..common.dtypes import Array, to_array
from ..common.trees import flatten, unflatten
from ..compiler import jit
from ..engine import Tensor, backend, run_kernel, tensor
from ..engine.autodiff import vjp
from ..engine.backends import using_profile
from ..engine.registry import GRADIENTS, KERNELS
from .numeric import (
    error_between,
    inner,
    largest,
    moved,
    norm_of_products,
    rounding_floors,
    slope,
    widen,
)
from .table import ROWS, Case, Row

TOLERANCES = {"values": 1e-5, "gradient": 1e-4, "second_order": 1e-3, "jit": 1e-6, "baked": 1e-5}
_SAMPLED_ELEMENTS = 6


@dataclass
class Result:
    """A kernel's worst error in each kind of check, and a line for each failure."""

    kernel: str
    errors: dict[str, float] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.failures


def check_kernel(kernel: str) -> Result:
    """Compare a kernel's values and gradients with its reference, on the backend in use."""
    result, profile = Result(kernel), backend().device_profile
    if profile.routes.most_vertex_work:  # the cases are small, so they take that route alone
        check_cases(result)
        profile = profile.with_costs(most_vertex_work=0)
    with using_profile(profile):
        check_cases(result)
        check_baked(result)
    return result


def check_cases(result: Result) -> None:
    for trial in _trials(result.kernel):
        for name, measure in trial.checks():
            note_error(result, trial, name, measure)


def check_baked(result: Result, most_cases: int | None = None) -> None:
    """Check the values again with the sizes built into the shaders, as busy passes have them."""
    with using_profile(backend().device_profile.with_costs(work_before_baking=0)):
        for trial in islice(_trials(result.kernel), most_cases):
            note_error(result, trial, "baked", trial.value_error)


def _trials(kernel: str) -> Iterator[Trial]:
    for index, case in enumerate(ROWS[kernel].cases):
        yield Trial(ROWS[kernel], case, zlib.crc32(kernel.encode()) + index)


def note_error(result: Result, trial: object, name: str, measure: Callable[[], float]) -> None:
    try:
        with np.errstate(all="ignore"):
            error = measure()
        problem = f"error {error:.2g} is over {TOLERANCES[name]:g}"
    except Exception as failure:  # one broken kernel must not hide the others
        error, problem = math.inf, f"{type(failure).__name__}: {failure}"
    error = math.inf if math.isnan(error) else error
    result.errors[name] = max(error, result.errors.get(name, 0.0))
    if error > TOLERANCES[name]:
        result.failures.append(f"{name} of {trial}: {problem}")


def _worst(got: list[Array], want: list[Array], floors: list[Any]) -> float:
    return max((error_between(*each) for each in zip(got, want, floors, strict=True)), default=0)


class Trial:
    """A case with its inputs drawn. `primals` are the inputs that can be differentiated."""

    def __init__(self, row: Row, case: Case, seed: int) -> None:
        self._row, self._case = row, case
        self._rng = np.random.default_rng(seed)
        makers, self._structure = flatten(case.inputs)
        self._arrays = [to_array(m(self._rng) if callable(m) else m)[0] for m in makers]
        self._places = [i for i, array in enumerate(self._arrays) if array.dtype.kind in "fc"]
        self._primals = [widen(self._arrays[place]) for place in self._places]

    def __str__(self) -> str:
        inputs = ", ".join(f"{array.dtype}{list(array.shape)}" for array in self._arrays)
        return f"{self._row.kernel}({inputs}) {self._case.attrs}"

    @property
    def _has_gradient(self) -> bool:
        return bool(self._case.gradient and self._primals and self._row.kernel in GRADIENTS)

    def checks(self) -> Iterator[tuple[str, Callable[[], float]]]:
        yield "values", self.value_error
        if not KERNELS[self._row.kernel].host and all(a.dtype != object for a in self._arrays):
            yield "jit", self._jit_error
        if self._has_gradient:
            yield "gradient", self._gradient_error
            if self._row.second_order:
                yield "second_order", self._second_order_error

    def _with_primals(self, primals: Any, convert: Callable[[Array], Any]) -> list[Any]:
        given = dict(zip(self._places, primals, strict=True))
        return [given[i] if i in given else convert(a) for i, a in enumerate(self._arrays)]

    def _run(self, leaves: list[Tensor]) -> list[Tensor]:
        names, inputs = KERNELS[self._row.kernel].inputs, unflatten(self._structure, leaves)
        named = dict(zip(names, inputs, strict=False))
        return flatten(run_kernel(self._row.kernel, named, self._case.attrs))[0]

    def _kernel(self, *primals: Tensor) -> list[Tensor]:
        return self._run(self._with_primals(primals, tensor))

    def _reference(self, primals: list[Array]) -> list[Array]:
        inputs = unflatten(self._structure, self._with_primals(primals, widen))
        outputs = self._row.reference(*inputs, **self._case.attrs)
        return [np.asarray(output) for output in flatten(outputs)[0]]

    def _random_like(self, arrays: list[Array]) -> list[Array]:
        """Directions that float32 holds exactly; zero where there is no gradient."""

        def draw(like: Array) -> Array:
            real, imaginary = self._rng.standard_normal((2, *like.shape), np.float32)
            drawn = {"f": real, "c": real + 1j * imaginary}.get(like.dtype.kind, 0 * real)
            return widen(np.asarray(drawn))

        return list(map(draw, arrays))

    @cached_property
    def _outputs(self) -> list[Array]:
        return self._reference(self._primals)

    @cached_property
    def _floors(self) -> list[Any]:
        if self._case.floor is not None:
            return [self._case.floor] * len(self._outputs)
        return rounding_floors(self._reference, self._primals, self._outputs)

    def value_error(self) -> float:
        got = [item.numpy() for item in self._kernel(*map(tensor, self._primals))]
        return _worst(got, self._outputs, self._floors)

    def _jit_error(self) -> float:
        """Captured against eager, with every input as an argument, and the backward pass too."""
        dys = self._random_like(self._outputs) if self._has_gradient else []

        def both_ways(inputs: list[Tensor], dys: list[Tensor]) -> list[Tensor]:
            def forward(*primals: Tensor) -> list[Tensor]:
                given = dict(zip(self._places, primals, strict=True))
                return self._run([given.get(i, item) for i, item in enumerate(inputs)])

            outputs, pullback = vjp(forward, *(inputs[place] for place in self._places))
            return [*outputs, *(pullback(dys) if dys else ())]

        arguments = list(map(tensor, self._arrays)), list(map(tensor, dys))
        got, want = ([t.numpy() for t in f(*arguments)] for f in (jit(both_ways), both_ways))
        return _worst(got, want, [*self._floors, *map(largest, want[len(self._floors) :])])

    def _pull_back(self, primals: list[Tensor], dys: list[Tensor]) -> list[Tensor]:
        return list(vjp(self._kernel, *primals)[1](dys))

    def _projected(self, primals: list[Array], dys: list[Array]) -> float:
        return inner(self._reference(primals), dys)

    def _gradient_error(self) -> float:
        """Along a random direction, which sees every element, and along a few single elements."""
        dys = self._random_like(self._outputs)
        found = self._pull_back(list(map(tensor, self._primals)), list(map(tensor, dys)))
        gradients = [widen(item.numpy()) for item in found]

        def error_along(directions: list[Array], scale: float) -> float:
            want = slope(lambda t: self._projected(moved(self._primals, directions, t), dys))
            return abs(inner(gradients, directions) - want) / max(scale, abs(want), 1e-2)

        directions = self._random_like(self._primals)
        errors = [error_along(directions, norm_of_products(gradients, directions))]
        for which, gradient in enumerate(gradients):
            for index in self._rng.permutation(gradient.size)[:_SAMPLED_ELEMENTS]:
                directions = [np.zeros_like(primal) for primal in self._primals]
                directions[which].flat[index] = 1
                errors.append(error_along(directions, np.abs(gradient).max()))
        return float(np.max(errors))

    def _second_order_error(self) -> float:
        """Differentiates the pullback with respect to both the inputs and dy."""
        dys, dy_directions = self._random_like(self._outputs), self._random_like(self._outputs)
        first, second = self._random_like(self._primals), self._random_like(self._primals)
        _, pullback = vjp(self._pull_back, list(map(tensor, self._primals)), list(map(tensor, dys)))
        found = [widen(item.numpy()) for item in flatten(pullback(first))[0]]

        def first_slope(t: float) -> float:
            primals, weights = moved(self._primals, second, t), moved(dys, dy_directions, t)
            return slope(lambda s: self._projected(moved(primals, first, s), weights), 2e-5)

        want, directions = slope(first_slope, 2e-5), second + dy_directions
        scale = max(norm_of_products(found, directions), abs(want), 1e-1)
        return abs(inner(found, directions) - want) / scale
