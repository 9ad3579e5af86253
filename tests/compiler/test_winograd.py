"""Which convolutions a capture computes by Winograd's method, and that they stay right."""

import numpy as np
import pytest
from onnx_graphs import build, load
from passes import forced_profile

import glbackend as gb
from glbackend.compiler.rewrites import winograd
from glbackend.device.families import GENERIC, LLVMPIPE
from glbackend.parity.rows.convolution import convolve


@pytest.fixture(autouse=True)
def routes():
    with forced_profile(LLVMPIPE, "auto"):
        yield


@pytest.fixture
def any_size(monkeypatch):
    monkeypatch.setattr(winograd, "_FEWEST_PATCHES", 1)
    with forced_profile(LLVMPIPE, "auto", winograd_channels=1, winograd_saving=1):
        yield


def uses_winograd(function, *arguments):
    return "Winograd" in str(gb.trace(function, *arguments))


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("pad", ["same", "valid", 2, [[0, 0], [3, 0], [0, 1], [0, 0]]], ids=str)
@pytest.mark.parametrize("shape", [(1, 6, 8, 4), (3, 5, 7, 12), (2, 9, 4, 8)], ids=str)
def test_values_match_float64(shape, pad, rng):
    x, filters = rng.normal(size=shape), rng.normal(size=(3, 3, shape[-1], 8))
    layer = gb.jit(lambda x: gb.relu(gb.conv2d(x, filters, pad=pad) + filters[0, 0, 0]))
    assert uses_winograd(layer, x)
    want = np.maximum(convolve(x, filters, strides=1, pad=pad) + filters[0, 0, 0], 0)
    np.testing.assert_allclose(layer(x), want, atol=1e-6 * want.max())


def test_a_layer_of_real_size_takes_three_passes(rng):
    x, filters = rng.normal(size=(1, 14, 14, 256)), gb.tensor(rng.normal(size=(3, 3, 256, 256)))

    def layer(x):
        return gb.relu(gb.conv2d(x, filters, pad="same") / 48 + x)

    def network(x):
        for _ in range(5):
            x = layer(x)
        return x

    assert not uses_winograd(layer, x)  # alone, it would not repay its shaders
    assert len(gb.trace(network, x).nodes) == 3 * 5
    want = network(gb.tensor(x)).numpy()
    np.testing.assert_allclose(gb.jit(network)(x), want, atol=1e-5 * want.max())


@pytest.mark.usefixtures("any_size")
def test_a_nan_reaches_only_the_pixels_that_see_it(rng):
    x, filters = rng.normal(size=(1, 8, 8, 4)), rng.normal(size=(3, 3, 4, 4))
    x[0, 3, 4, 1] = x[0, 0, 0, 0] = np.nan
    layer = gb.jit(lambda x: gb.conv2d(x, filters, pad="same"))
    assert uses_winograd(layer, x)
    want = np.isnan(gb.conv2d(x, filters, pad="same").numpy())
    np.testing.assert_array_equal(np.isnan(layer(x).numpy()), want)


@pytest.mark.usefixtures("any_size")
def test_what_keeps_the_direct_sums():
    x, filters = gb.ones((1, 8, 8, 4)), np.ones((3, 3, 4, 4), np.float32)
    assert uses_winograd(lambda x: gb.conv2d(x, filters), x)
    assert not uses_winograd(gb.conv2d, x, filters)
    assert not uses_winograd(lambda x: gb.conv2d(x, filters, 2), x)
    assert not uses_winograd(lambda x: gb.conv2d(x, filters, dilations=2), x)
    assert not uses_winograd(lambda x: gb.conv2d(x, filters[..., :3]), x)
    assert not uses_winograd(lambda x: gb.depthwise_conv2d(x, filters), x)
    assert not uses_winograd(gb.jit(lambda x: gb.conv2d(x, filters), precision="float16"), x)
    with forced_profile(GENERIC, "auto"):
        assert not uses_winograd(lambda x: gb.conv2d(x, filters), x)


@pytest.mark.usefixtures("any_size")
def test_integer_convolutions_stay_exact(rng):
    x = rng.integers(250, 256, (1, 224, 4, 4), np.uint8)
    w = rng.integers(250, 256, (4, 224, 3, 3), np.uint8)
    model = load(build("y = ConvInteger(x, w)", {"x": x}, weights={"w": w}))
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(int), (3, 3), (2, 3))
    np.testing.assert_array_equal(model.predict(x), np.einsum("bcyxij,kcij->bkyx", windows, w))
