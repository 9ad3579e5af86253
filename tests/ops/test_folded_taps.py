"""Convolutions of one or two channels, whose taps are folded into channels."""

import numpy as np
import pytest
from passes import forced_profile

import glbackend as gb
from glbackend.device.families import LLVMPIPE
from glbackend.kernels.primitives import folded_taps
from glbackend.parity.rows.convolution import convolve


@pytest.fixture
def always_folded(monkeypatch):
    monkeypatch.setattr(folded_taps, "_LEAST_SAVED_STEPS", -np.inf)


def taps_of_the_product(x, filters, **attrs):
    with forced_profile(LLVMPIPE, "fragment"):  # which splits no sum as short as these
        graph = gb.trace(lambda x: gb.conv2d(x, filters, **attrs), x)
    (product,) = (node for node in graph.nodes if "Product" in node.description.name)
    return np.prod(product.inputs[1].shape[:-2])


@pytest.mark.parametrize("seed", range(24))
def test_any_geometry_gives_the_reference_values(always_folded, seed):
    rng = np.random.default_rng(seed)
    rank = int(rng.choice([2, 2, 3]))
    taps = rng.choice([1, 2, 3, 4, 7, 9, 12] if rank == 2 else [1, 2, 3], rank)
    steps = [int(step) for step in rng.integers(1, 5, rank)]
    attrs = {"strides": 1, "pad": str(rng.choice(["same", "valid"]))}
    attrs["dilations" if seed % 3 == 0 else "strides"] = steps
    channels = rng.integers(1, 3)
    x, filters = (  # whole numbers, whose sums are exact in any order
        rng.integers(-9, 10, shape).astype(np.float32)
        for shape in (
            (2, *(4 * taps + rng.integers(0, 4, rank)), channels),
            (*taps, channels, rng.integers(1, 7)),
        )
    )

    def function(x):
        return (gb.conv2d if rank == 2 else gb.conv3d)(x, filters, **attrs)

    expected = convolve(x.astype(float), filters.astype(float), **attrs)
    np.testing.assert_array_equal(function(x).numpy(), expected)
    np.testing.assert_array_equal(gb.jit(function)(x).numpy(), expected)


def test_a_nan_spoils_only_the_windows_that_hold_it(always_folded):
    x, filters = np.ones((1, 9, 30, 1), np.float32), np.ones((3, 7, 1, 2), np.float32)
    x[0, 4, 15] = np.nan
    assert taps_of_the_product(x, filters, strides=1, pad="same") == 3
    spoiled = np.zeros((1, 9, 30, 2), bool)
    spoiled[:, 3:6, 12:19] = True
    np.testing.assert_array_equal(np.isnan(gb.conv2d(x, filters, 1, "same").numpy()), spoiled)


@pytest.mark.parametrize(
    ("length", "channels", "taps"), [(8000, 1, 16), (8000, 2, 32), (8000, 3, 64), (100, 1, 64)]
)
def test_only_thin_and_large_convolutions_are_folded(length, channels, taps):
    x, filters = gb.ones((1, 1, length, channels)), gb.ones((1, 64, channels, 8))
    assert taps_of_the_product(x, filters, strides=2, pad="same") == taps
