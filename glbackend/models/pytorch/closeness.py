"""How near a model's result is to PyTorch's."""

from __future__ import annotations

import numpy as np
import torch

from ...common.dtypes import Array

_TOLERANCE = 2e-4  # of an element, plus as much of its tensor's larger elements
_NEGLIGIBLE = 1e-6
_HUGE = 1e8  # from here on a number is a mask, and says nothing of its neighbours' precision


def as_array(x: torch.Tensor) -> Array:
    """As the model has it: floats in 32 bits, and complex numbers as pairs."""
    x = torch.view_as_real(x.resolve_conj()) if x.is_complex() else x
    array: Array = (x.float() if x.is_floating_point() else x).numpy(force=True)
    return array


def is_close(got: Array, expected: Array, rounding: float) -> bool:
    """`rounding` is the relative error of the module's own dtype."""
    if got.shape != expected.shape or expected.dtype.kind != "f":
        return np.array_equal(got, expected)
    sizes = np.abs(expected[np.abs(expected) < _HUGE])
    tolerance = max(_TOLERANCE, rounding)
    floor = tolerance * (np.quantile(sizes, 0.9) if sizes.size else 0) + _NEGLIGIBLE
    return np.allclose(got, expected, tolerance, floor, equal_nan=True)


def distance(got: Array, expected: Array) -> float:
    """The sum of the elements' differences, less those of masks that nearly agree."""
    if got.shape != expected.shape:
        return np.inf
    is_mask = (np.abs(expected) >= _HUGE) & np.isclose(got, expected, rtol=0.01)
    return float(_gaps(got, expected)[~is_mask].sum())


def describe(got: Array, expected: Array) -> str:
    if got.shape != expected.shape:
        return f"has shape {got.shape}, not {expected.shape}"
    place = np.unravel_index(_gaps(got, expected).argmax(), got.shape)
    return f"has {got[place]:.7g} at {list(map(int, place))}, not {expected[place]:.7g}"


def _gaps(got: Array, expected: Array) -> Array:
    """A NaN or an infinity that only one side has is infinitely far from the other."""
    with np.errstate(invalid="ignore"):
        gaps = np.abs(got.astype(np.float64) - expected)
    is_same = (got == expected) | (np.isnan(got) & np.isnan(expected))
    return np.where(is_same, 0, np.where(np.isnan(gaps), np.inf, gaps))
