"""Reductions, scans, softmax and batch normalisation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gb

shapes = array_shapes(min_dims=1, max_dims=6, max_side=5) | array_shapes(max_dims=2, max_side=600)


def gradient_of_sum(function, *primals):
    result, pullback = gb.vjp(function, *map(gb.tensor, primals))
    return [item.numpy() for item in pullback(gb.ones(result.shape))]


@given(shapes, st.data())
def test_reductions_over_any_axes(shape, data):
    axes = tuple(data.draw(st.sets(st.integers(-len(shape), -1))))
    x = np.random.default_rng(0).integers(-(2**31), 2**31, shape, np.int32)
    assert_array_equal(gb.max(x, axes), x.max(axes))
    assert_array_equal(gb.min(x, axes, keep_dims=True), x.min(axes, keepdims=True))
    assert_array_equal(gb.prod(x | 1, axes), (x | 1).prod(axes, np.int32))
    assert_array_equal(gb.any(x > 2**30, axes), (x > 2**30).any(axes))
    assert_array_equal(gb.all(x < 2**30, axes), (x < 2**30).all(axes))


@given(shapes, st.data(), st.booleans(), st.booleans())
def test_work_along_any_axis(shape, data, exclusive, reverse):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    x = np.random.default_rng(0).integers(-9, 9, shape).astype(np.float32)
    assert_array_equal(gb.argmax(x, axis), x.argmax(axis))
    assert_array_equal(gb.argmin(x, axis), x.argmin(axis))
    sums = np.flip(np.flip(x, axis).cumsum(axis), axis) if reverse else x.cumsum(axis)
    assert_array_equal(gb.cumsum(x, axis, exclusive, reverse), sums - exclusive * x)
    powers = np.exp(x.astype(np.float64))
    assert_allclose(gb.softmax(x, axis), powers / powers.sum(axis, keepdims=True), rtol=1e-5)


@pytest.mark.parametrize("size", [88, 517])
def test_argmax_finds_every_place(size):
    for axis in (0, 1):
        assert_array_equal(gb.argmax(np.eye(size), axis), np.arange(size))


def test_argmax_skips_nan_beside_infinities():
    x = np.full(600, np.nan)
    assert gb.argmax(x).item() == 0
    x[[300, 599]] = -np.inf
    assert gb.argmax(x).item() == gb.argmin(x).item() == 300
    assert gb.argmax([-0.0, 0.0]).item() == gb.argmin([0.0, -0.0]).item() == 0
    assert gb.argmax(np.full(600, -(2**31))).item() == 0


def test_empty_tensors():
    x = np.zeros((2, 0), np.float32)
    assert gb.max(x, 1).tolist() == [-np.inf] * 2
    assert gb.prod(x, 1).tolist() == [1, 1]
    assert gb.logsumexp(x, 1).tolist() == [-np.inf] * 2
    assert gb.norm(x).item() == 0
    assert gb.argmax(x, 0).shape == (0,)
    for function in (gb.softmax, gb.log_softmax, gb.cumsum):
        assert function(x, 1).shape == (2, 0)
        assert function(np.zeros((0, 20)), 1).shape == (0, 20)
    assert gradient_of_sum(lambda x: gb.prod(x, 1), x)[0].shape == (2, 0)


def test_scans_along_a_negative_axis():
    assert gb.cumsum([[1, 2], [3, 4]], -1).tolist() == [[1, 3], [3, 7]]
    assert gb.cumprod([[1, 2], [3, 4]], -1).tolist() == [[1, 2], [3, 12]]


def test_cumsum_gradient_along_the_first_axis():
    _, pullback = gb.vjp(gb.cumsum, gb.zeros((2, 2)))
    assert pullback(gb.tensor([[1.0, 2], [3, 4]]))[0].tolist() == [[4, 6], [3, 4]]


def test_nan_reaches_only_later_running_sums():
    x = np.ones(100, np.float32)
    x[70] = np.nan
    assert_array_equal(gb.cumsum(x), x.cumsum())


@pytest.mark.parametrize(
    ("x", "want"), [([2, 3], [3, 2]), ([2, 0, 3], [0, 6, 0]), ([0, 5, 0], [0, 0, 0])]
)
def test_prod_gradient(x, want):
    assert_array_equal(gradient_of_sum(lambda x: gb.prod(x, -1), np.float32(x))[0], want)


def test_a_zero_factor_outweighs_overflow_but_not_infinity():
    x = np.arange(301.0)
    assert gb.prod(x).item() == 0
    assert not gb.cumprod(x).numpy().any()
    x[-1] = np.inf
    assert np.isnan(gb.prod(x).item())
    assert_array_equal(gb.cumprod(x)[-2:], [0, np.nan])


def test_tied_extremes_share_the_gradient():
    assert_array_equal(gradient_of_sum(gb.max, [3.0, 1, 3])[0], [0.5, 0, 0.5])
    assert_array_equal(gradient_of_sum(gb.min, [1.0, 1, 3])[0], [0.5, 0.5, 0])


def test_softmax_and_its_logarithm_at_extremes():
    assert gb.softmax([-0.03, -1e9, -1e9]).tolist() == [1, 0, 0]
    assert_allclose(gb.log_softmax([1000, 0, -np.inf]), [0, -1000, -np.inf])
    long_rows = np.full((3, 301), -np.inf)
    long_rows[:, 299], long_rows[1, 5] = 1e30, np.nan
    assert_array_equal(gb.softmax(long_rows)[:, 298:], [[0, 1, 0], [np.nan] * 3, [0, 1, 0]])


def test_logsumexp():
    x = [[1000, 1000], [-np.inf, -np.inf], [np.inf, 0], [np.nan, 0]]
    assert_allclose(gb.logsumexp(x, 1), [1000 + np.log(2), -np.inf, np.inf, np.nan])
    assert_allclose(gradient_of_sum(gb.logsumexp, [50.0, 50])[0], [0.5, 0.5])


def test_moments_survive_a_large_mean(rng):
    x = (1e4 + rng.standard_normal((50, 7, 3))).astype(np.float32)
    mean, variance = gb.moments(x, (0, 1))
    assert_allclose(mean, x.mean((0, 1), np.float64), rtol=1e-6)
    assert_allclose(variance, x.var((0, 1), np.float64), rtol=1e-4)


@pytest.mark.parametrize(
    ("order", "axis"),
    [(order, 1) for order in (1, 2, 3, np.inf, -np.inf)]
    + [(order, axis) for order in ("fro", 1, np.inf, -np.inf) for axis in ((0, 2), (2, 1))],
)
def test_norm(order, axis, rng):
    x = rng.standard_normal((3, 5, 7))
    assert_allclose(gb.norm(x, order, axis), np.linalg.norm(x, order, axis), rtol=1e-5)


def test_euclidean_norm_at_extremes():
    x = np.outer([1e-30, 1e30, 0, np.inf, np.nan], [3, -4])
    assert_allclose(gb.norm(x, axis=1), [5e-30, 5e30, 0, np.inf, np.nan], rtol=1e-6)
    (slopes,) = gradient_of_sum(lambda x: gb.norm(x, axis=1), x[:3])
    assert_allclose(slopes, [[0.6, -0.8], [0.6, -0.8], [0, 0]], rtol=1e-6)


def test_batch_norm_without_scale_has_gradients():
    slopes = gradient_of_sum(lambda *a: gb.batch_norm(*a, variance_epsilon=0), [3.0], [1.0], [4.0])
    assert_allclose(np.ravel(slopes), [0.5, -0.5, -0.125])


def test_batch_norm_broadcasts_parameters_of_any_rank():
    x, mean = np.reshape([1, 2, 3, 4], (2, 1, 1, 2)), np.reshape([0, 10], (2, 1, 1, 1))
    assert_array_equal(np.ravel(gb.batch_norm(x, mean, 1, variance_epsilon=0)), [1, 2, -7, -6])
    one = np.ones((1, 1, 1, 1))
    (slope,) = gradient_of_sum(
        lambda mean: gb.batch_norm(np.full((2, 1, 1, 1), 3), mean, 4 * one, None, one, 0), one
    )
    assert_allclose(slope, -one)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gb.max([1, 2], 1), "max: axis 1 is out of range for rank 1"),
        (lambda: gb.argmax(np.zeros((0, 2))), r"argmax: axis 0 of shape \(0, 2\) is empty"),
        (lambda: gb.softmax([1, 2], 3), "softmax: dim 3"),
        (lambda: gb.norm([1, 2], "nuclear"), "norm: ord 'nuclear' .* vector"),
        (lambda: gb.norm([1, 2], None), "norm: ord must be a number"),
        (lambda: gb.norm([[1, 2]], 2, (0, 1)), "norm: ord 2 .* matrix"),
        (lambda: gb.batch_norm([1, 2], [1, 2, 3], 1), r"batch_norm: mean of shape \(3,\)"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(gb.ArgumentError, match=message):
        call()
