"""Small windows that an invocation carries along a row of pixels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gb
from glbackend.device.families import LLVMPIPE
from glbackend.parity.rows.convolution import convolve
from glbackend.parity.windows import sources_of
from tests.helpers.passes import forced_profile


@pytest.fixture(autouse=True)
def strips():
    if not gb.backend().device_profile.capabilities.has_compute:
        pytest.skip("this driver has no compute shaders")
    with forced_profile(LLVMPIPE, "auto"):
        yield


def programs_of(function, *arrays):
    return {node.description.name for node in gb.trace(function, *map(gb.tensor, arrays)).nodes}


@st.composite
def windows(draw):
    """The shape of an input whose rows take up to five strips, a window's taps, and its attrs."""
    taps = draw(st.sampled_from([(3, 3), (2, 2), (1, 4), (5, 5), (3, 2)]))
    shape = (draw(st.integers(1, 2)), draw(st.integers(9, 12)), draw(st.integers(6, 37)), 8)
    before, after = (draw(st.integers(0, 1)) for _ in range(2))
    pad = draw(st.sampled_from(["same", "valid", [(0, 0), (0, 0), (before, after), (0, 0)]]))
    strides = [draw(st.integers(1, 3)), draw(st.integers(1, taps[1]))]
    return shape, taps, {"strides": strides, "pad": pad}


@given(window=windows(), multiplier=st.integers(1, 2), dilation=st.integers(1, 2))
def test_depthwise_convolutions(window, multiplier, dilation, rng):
    shape, taps, attrs = window
    attrs = {**attrs, "dilations": [dilation, 1]}
    x, weights = rng.standard_normal(shape), rng.standard_normal((*taps, 8, multiplier))
    assert "StripsProgram" in programs_of(
        lambda x, w: gb.depthwise_conv2d(x, w, **attrs), x, weights
    )
    want = convolve(x, weights, **attrs, depthwise=True)
    assert_allclose(gb.depthwise_conv2d(x, weights, **attrs).numpy(), want, atol=1e-5)


@given(window=windows())
def test_max_pools_skip_nan_and_padding(window, rng):
    shape, taps, attrs = window
    x = rng.standard_normal(shape, np.float32) - 5
    x[rng.random(shape) < 0.2] = np.nan
    assert programs_of(lambda x: gb.max_pool(x, taps, **attrs), x) == {"StripsProgram"}
    sources = sources_of(shape, taps, **attrs)
    seen = np.where(sources >= 0, np.take(x, sources), np.nan)
    assert_array_equal(
        gb.max_pool(x, taps, **attrs).numpy(), np.fmax.reduce(seen, -1, initial=-np.inf)
    )


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_reaches_only_its_own_windows(stride, value):
    x, weights = np.ones((2, 6, 30, 4), np.float32), np.ones((3, 3, 4, 1), np.float32)
    x[0, 2, 7, 1] = x[0, 5, 29, 2] = x[1, 3, 0, 3] = value
    want = convolve(x, weights, strides=stride, pad="same", depthwise=True)
    assert_array_equal(gb.depthwise_conv2d(x, weights, stride, "same").numpy(), want)


def test_a_window_over_the_whole_input_takes_no_shader_of_its_own():
    x = np.ones((1, 4, 5, 8), np.float32)
    assert "StripsProgram" not in programs_of(lambda x: gb.max_pool(x, (4, 5), 1, "valid"), x)
