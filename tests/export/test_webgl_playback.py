"""Exports, run in Chromium."""

import numpy as np
import pytest

import glbackend as gb

pytestmark = pytest.mark.ci("a browser")


def test_a_convolution_matches(browser, rng):
    filters, x = rng.normal(size=(3, 3, 8, 16)), rng.normal(size=(1, 20, 24, 8))

    def network(x):
        return gb.relu(gb.conv2d(x, filters, pad="same"))

    found = browser.predict(browser.export(network, x * 0), {"x": x})
    np.testing.assert_allclose(found["output"], network(x).numpy(), atol=1e-4)
