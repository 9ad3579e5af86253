"""Results that must not depend on how a driver rounds.

llvmpipe rounds as NumPy does, so these bite on a GPU, and in `make platforms ARGS=arithmetic`.
"""

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_array_max_ulp

import glbackend as gb
import glbackend.numpy as gnp

pytestmark = pytest.mark.usefixtures("dispatch")


def spread(rng, decades):
    return np.float32(rng.normal(size=4000) * 10.0 ** rng.uniform(-decades, decades, 4000))


def test_quotients_and_roots_are_the_nearest_floats(rng):
    a, b = spread(rng, 8), spread(rng, 8)
    assert_array_equal(gb.div(a, b), a / b)
    assert_array_equal(gb.reciprocal(a), 1 / a)
    assert_array_equal(gb.sqrt(abs(a)), np.sqrt(abs(a)))


def test_at_the_ends_of_the_range_they_are_within_a_few_bits(rng):
    a, b = np.float32(2.0 ** rng.uniform(-126, 127.9, (2, 20_000)))
    fits = np.abs(np.log2(a) - np.log2(b)) < 125
    assert_array_max_ulp(gb.div(a[fits], b[fits]).numpy(), a[fits] / b[fits], 4)
    assert_array_equal(gb.div(a, a), np.ones_like(a))
    assert_array_max_ulp(gb.sqrt(a).numpy(), np.sqrt(a), 4)


def test_ties_of_a_quantiser_go_to_even():
    scale = np.float32(np.arange(1, 200)[:, None] / 16)
    halves = np.arange(-100, 100, dtype=np.float32) + 0.5
    assert_array_equal(gb.round(gb.div(halves * scale, scale)), np.round(halves + 0 * scale))


def test_whole_roots_are_whole():
    m, n = np.mgrid[1:40, 1:40].astype(np.float32)
    assert_array_equal(gb.sqrt((m * n) ** 2), m * n)
    for scale in (1, 2.0**-100, 2.0**100):
        legs = (m * m - n * n) * scale, 2 * m * n * scale
        assert_array_equal(gnp.hypot(*legs), (m * m + n * n) * scale)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, y: x * y + y,
        lambda x, y: x * y - y,
        lambda x, y: x / y - x,
        lambda x, y: x * y - y * x,
        lambda x, y: gb.sum(x * y, 0),
        lambda x, y: gb.sum(x * y, 1),
        lambda x, y: (x @ y.T) * 0.3 + 1,
    ],
)
def test_fusion_keeps_each_steps_rounding(formula, rng):
    x, y = map(gb.tensor, rng.normal(size=(2, 32, 24)))
    assert_array_equal(gb.jit(formula)(x, y), formula(x, y))


def test_a_masked_row_less_its_maximum_is_zero():
    def weights(scores):
        scaled = scores * 0.3
        return gb.exp(scaled - gb.max(scaled, -1, True))

    masked = np.float32([[-1e9] * 8, [-1e30] * 8, [np.finfo(np.float32).min] * 8])
    assert_array_equal(gb.jit(weights)(masked), np.ones((3, 8)))
