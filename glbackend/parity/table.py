"""How rows of the parity table are written."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..common.dtypes import Array

Reference = TypeVar("Reference", bound=Callable[..., Any])
Maker = Callable[[np.random.Generator], Array]


@dataclasses.dataclass(frozen=True)
class Case:
    """A kernel call. An input is a Maker, an array, a list of those, or None if left out.

    An element's error is `|got - want| / (|want| + floor)`. By default each element has its own
    `floor`, the size of the terms that it is made of (`numeric.rounding_floors`), so a small
    element among large ones must be right too. 0 asks for relative accuracy in every element.
    """

    inputs: tuple[Any, ...]
    attrs: dict[str, Any]
    gradient: bool = True
    floor: float | None = None

    def values_only(self, floor: float | None = None) -> Case:
        """For inputs where differences cannot find a slope: huge, extreme or at a kink."""
        return dataclasses.replace(self, gradient=False, floor=floor)


@dataclasses.dataclass(frozen=True)
class Row:
    kernel: str
    reference: Callable[..., Any]
    cases: tuple[Case, ...]
    second_order: bool


ROWS: dict[str, Row] = {}


def case(*inputs: Any, **attrs: Any) -> Case:
    return Case(inputs, attrs)


def row(kernel: str, *cases: Case, second_order: bool = False) -> Callable[[Reference], Reference]:
    """Register a reference. It gets the inputs in the kernel's order, at 64 bits, and the attrs."""

    def register(reference: Reference) -> Reference:
        ROWS[kernel] = Row(kernel, reference, cases, second_order)
        return reference

    return register


def normal(*shape: int) -> Maker:
    return lambda rng: np.asarray(rng.standard_normal(shape))


def uniform(low: float, high: float, *shape: int) -> Maker:
    return lambda rng: np.asarray(rng.uniform(low, high, shape))


def integers(low: int, high: int, *shape: int) -> Maker:
    return lambda rng: np.asarray(rng.integers(low, high, shape))


def booleans(*shape: int) -> Maker:
    return lambda rng: np.asarray(rng.random(shape) < 0.5)


def complexes(*shape: int) -> Maker:
    return lambda rng: np.asarray(rng.standard_normal(shape) + 1j * rng.standard_normal(shape))


def distinct(*shape: int) -> Maker:
    """Well-separated values, so that a small step changes no maximum and no order."""
    size = int(np.prod(shape))
    return lambda rng: (rng.permutation(size).reshape(shape) - size / 2 + 0.25) / 8


def whole_range(largest: float = 3e38) -> Maker:
    """Both signs of every magnitude, more densely around 1, and the special values."""

    def make(rng: np.random.Generator) -> Array:
        magnitudes = np.concatenate(
            [
                np.geomspace(1.2e-38, largest, 2001),
                rng.uniform(0, min(largest, 2), 1000),
                rng.uniform(0, min(largest, 100), 1000),
                1 + np.geomspace(1e-7, 0.5, 100),
                1 - np.geomspace(1e-7, 0.5, 100),
                [0, 0.5, 1, 2, np.inf],
            ]
        )
        return np.concatenate([magnitudes, -magnitudes, [np.nan]])

    return make
