import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gb
from glbackend.parity.rows import pooling as reference
from glbackend.parity.windows import sources_of, windows_of


def gradient(function, x):
    return gb.grad(lambda x: gb.sum(function(x)))(np.asarray(x, np.float32)).numpy()


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@pytest.mark.parametrize("kind", ["max", "avg"])
@given(
    size=pairs(1, 6),
    steps=pairs(1, 4),
    dilate=st.booleans(),
    more=pairs(1, 9),
    channels=st.integers(1, 8),
    pad=st.sampled_from(["same", "valid"]),
)
def test_values_and_gradients_for_any_geometry(kind, size, steps, dilate, more, channels, pad, rng):
    strides, dilations = (1, steps) if dilate else (steps, 1)
    sides = (np.array(size) - 1) * dilations + more
    x = rng.integers(0, 9, (2, *sides, channels)).astype(float)  # with many ties
    y, pullback = gb.vjp(lambda x: gb.pool(x, size, kind, pad, dilations, strides), x)
    dy = rng.standard_normal(y.shape)
    attrs = {"filter_size": size, "strides": strides, "pad": pad, "dilations": dilations}
    assert_allclose(y.numpy(), getattr(reference, f"{kind}_pool")(x, **attrs), rtol=1e-5)
    want = getattr(reference, f"{kind}_pool_grad")(dy, x, **attrs)
    assert_allclose(pullback(dy)[0].numpy(), want, atol=1e-5)


@given(size=pairs(1, 3), strides=pairs(1, 3), dilations=pairs(1, 3), channels=st.integers(1, 5))
def test_dilation_for_any_geometry(size, strides, dilations, channels, rng):
    x, weights = (rng.integers(0, 9, (*s, channels)).astype(float) for s in ((2, 7, 8), size))
    attrs = {"strides": strides, "pad": "same", "dilations": dilations}
    y, pullback = gb.vjp(lambda x, w: gb.dilation2d(x, w, **attrs), x, weights)
    dy = rng.integers(-9, 9, y.shape).astype(float)
    dx, dweights = pullback(dy)
    assert_array_equal(y, reference.dilation2d(x, weights, **attrs))
    assert_array_equal(dx, reference.dilation2d_backprop_input(x, weights, dy, **attrs))
    assert_array_equal(dweights, reference.dilation2d_backprop_filter(x, weights, dy, **attrs))


def test_the_gradient_of_a_padded_mean():
    found = gradient(lambda x: gb.avg_pool(x, (1, 2), 1, "same"), np.ones((1, 2, 1)))
    assert_array_equal(found.ravel(), [0.5, 1.5])
    found = gradient(lambda x: gb.avg_pool3d(x, (1, 1, 2), 1, "same"), np.ones((1, 1, 2, 1)))
    assert_array_equal(found.ravel(), [0.5, 1.5])


def test_a_window_that_is_not_a_cube():
    found = gradient(lambda x: gb.max_pool3d(x, (1, 2, 1)), np.reshape([1, 2], (1, 2, 1, 1)))
    assert_array_equal(found.ravel(), [0, 1])


def test_gradients_follow_the_rounding_mode():
    x = np.arange(9).reshape(3, 3, 1)
    found = gradient(lambda x: gb.max_pool(x, 2, 2, 0, "ceil"), x)
    assert_array_equal(found[..., 0], [[0, 0, 0], [0, 1, 1], [0, 1, 1]])
    found = gradient(lambda x: gb.avg_pool(x, 2, 2, 0, "ceil"), x)
    assert_array_equal(found[..., 0], np.outer([0.5, 0.5, 1], [0.5, 0.5, 1]))


def test_output_sizes_for_uneven_windows_and_strides():
    assert gb.avg_pool(np.ones((1, 3, 1)), (1, 2), 1, 0).shape == (1, 2, 1)
    assert gb.max_pool3d(np.reshape([1.0, 2.0], (1, 1, 2, 1)), 1, 2, "same").item() == 1


def test_max_pooling_skips_nan():
    x = np.reshape([np.nan, -3, np.nan, np.nan, -np.inf, -np.inf], (1, 6, 1))
    values, indices = gb.max_pool_with_argmax(x, (1, 2), 2)
    assert_array_equal(values.numpy().ravel(), [-3, -np.inf, -np.inf])
    assert_array_equal(indices.numpy().ravel(), [1, -1, 4])
    assert_array_equal(gradient(lambda x: gb.max_pool(x, (1, 2), 2), x).ravel(), [0, 1, 0, 0, 1, 0])


def test_a_window_taken_in_stages_skips_nan_and_prefers_the_first_of_equals(rng):
    x = rng.choice([np.nan, -np.inf, 0, 1], (1, 20, 20, 3), p=[0.9, 0.06, 0.02, 0.02])
    x[0, :6, :6] = np.nan
    seen = windows_of(x, 9, 1, "same", fill=np.nan)
    is_best = seen == np.fmax.reduce(seen, -1, keepdims=True)
    want = np.where(is_best, sources_of(x.shape, 9, 1, "same"), x.size).min(-1)
    _, indices = gb.max_pool_with_argmax(x, 9, 1, "same")
    assert_array_equal(indices, np.where(want < x.size, want, -1))
    wins = np.bincount(want.ravel(), minlength=x.size + 1)[:-1]
    assert_array_equal(gradient(lambda x: gb.max_pool(x, 9, 1, "same"), x).ravel(), wins)


def test_argmax_at_the_edges_of_a_split_window():
    x = np.eye(600).reshape(600, 20, 30, 1)
    _, indices = gb.max_pool_with_argmax(x, (20, 30))
    assert_array_equal(indices.numpy().ravel(), np.arange(600))


def test_an_input_in_more_windows_than_a_shader_may_loop_over():
    taps = 70_001
    pad = [(0, 0), (0, 0), (taps - 1, taps - 1), (0, 0)]
    for function in (gb.max_pool, gb.avg_pool):
        found = gradient(lambda x, f=function: f(x, (1, taps), 1, pad), np.ones((1, 1, 1, 1)))
        assert found.item() == taps


def test_windows_that_hold_only_padding():
    assert gb.max_pool(np.ones((1, 1, 1)), 1, 1, 1).numpy()[0, 0, 0] == -np.inf
    assert np.isnan(gb.avg_pool(np.ones((1, 1, 1)), 1, 1, 1).numpy()[0, 0, 0])
    assert gradient(lambda x: gb.avg_pool(x, 1, 1, 1), np.ones((1, 1, 1))).item() == 1


@pytest.mark.parametrize("name", ["max_pool3d", "avg_pool3d"])
def test_channels_first(name, rng):
    x, function = rng.standard_normal((2, 4, 3, 5, 3)), getattr(gb, name)
    want = gradient(lambda x: function(x, 2, 2, "same") ** 2, x)
    got = gradient(lambda x: function(x, 2, 2, "same", None, "NCDHW") ** 2, np.moveaxis(x, -1, 1))
    assert_array_equal(np.moveaxis(got, 1, -1), want)


@pytest.mark.parametrize("name", ["max_pool", "avg_pool"])
@pytest.mark.parametrize("shape", [(0, 4, 4, 2), (1, 1, 4, 2), (1, 4, 4, 0), (1, 0, 4, 2)])
def test_empty_results_have_zero_gradients(name, shape):
    assert_array_equal(gradient(lambda x: getattr(gb, name)(x, 2), np.ones(shape)), np.zeros(shape))


IMAGE = np.ones((1, 4, 4, 3))


@pytest.mark.parametrize("data_format", ["NHWC", "NCHW"])
def test_higher_orders_through_a_maximum(data_format):
    x = np.reshape([1, 2, 4, 3], (1, 1, 4, 1) if data_format == "NHWC" else (1, 1, 1, 4))
    first = gb.grad(lambda x: gb.sum(gb.max_pool(x, (1, 2), 2, data_format=data_format) ** 3))
    second = gb.grad(lambda x: gb.sum(first(x)))
    assert_allclose(gradient(first, x).ravel(), [0, 12, 24, 0], rtol=1e-5)
    assert_allclose(gradient(second, x).ravel(), [0, 6, 6, 0], rtol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gb.max_pool(IMAGE, (2, 2, 2)), "max_pool: filter_size must have 2 entries"),
        (lambda: gb.avg_pool(IMAGE[0, 0], 2), r"avg_pool: x must have rank 3 or 4.*\(4, 3\)"),
        (lambda: gb.pool(IMAGE, 2, "min"), "pool: pooling_type must be one of max, avg"),
        (lambda: gb.pool(IMAGE, 2, "avg", "same", 2, 2), "strides 2 or dilations 2 must be 1"),
        (lambda: gb.dilation2d(IMAGE, np.ones((2, 2, 4))), r"\(2, 2, 4\) differ in channels"),
        (
            lambda: gb.run_kernel("AvgPoolGrad", [IMAGE, IMAGE], {"filter_size": 2}),
            r"dy must have shape \(1, 3, 3, 3\)",
        ),
    ],
)
def test_errors_name_the_op_and_the_values(call, message):
    with pytest.raises(gb.ArgumentError, match=message):
        call()
