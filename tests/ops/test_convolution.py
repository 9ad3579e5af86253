import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gb
from glbackend.parity.rows.convolution import backprop_filter, backprop_input, convolve


def gradients(function, *primals):
    y, pullback = gb.vjp(function, *(gb.tensor(p, "float32") for p in primals))
    return [item.numpy() for item in pullback(np.ones(y.shape, np.float32))]


def assert_close(got, want):
    assert got.shape == want.shape
    assert_allclose(np.asarray(got), want, rtol=1e-4, atol=1e-4)


@st.composite
def calls(draw, rank):
    """The shapes of an input and a filter, and attrs that give at least one output."""

    def per_axis(low, high):
        return [draw(st.integers(low, high)) for _ in range(rank)]

    taps, dilations = per_axis(1, 3), per_axis(1, 3)
    sizes = [(t - 1) * d + more for t, d, more in zip(taps, dilations, per_axis(1, 9), strict=True)]
    pairs = [(0, 0), *zip(per_axis(0, 5), per_axis(0, 5), strict=True), (0, 0)]
    pad = draw(st.sampled_from(["same", "valid", 1, pairs]))
    batch, channels, outputs = (draw(st.integers(1, most)) for most in (2, 9, 5))
    attrs = {"strides": per_axis(1, 4), "pad": pad, "dilations": dilations}
    return (batch, *sizes, channels), (*taps, channels, outputs), attrs


@pytest.mark.parametrize(("name", "rank"), [("conv2d", 2), ("depthwise_conv2d", 2), ("conv3d", 3)])
@given(data=st.data())
def test_values_and_gradients_for_any_geometry(name, rank, data, rng):
    x_shape, filter_shape, attrs = data.draw(calls(rank))
    x, weights = rng.standard_normal(x_shape), rng.standard_normal(filter_shape)
    y, pullback = gb.vjp(lambda x, w: getattr(gb, name)(x, w, **attrs), x, weights)
    dy = rng.standard_normal(y.shape)
    dx, dweights = pullback(dy)
    known = {**attrs, "depthwise": name == "depthwise_conv2d"}
    assert_close(y, convolve(x, weights, **known))
    assert_close(dx, backprop_input(dy, weights, x_shape, **known))
    assert_close(dweights, backprop_filter(x, dy, filter_shape, **known))


@pytest.mark.parametrize("width", [1, 3, 7, 17])
@pytest.mark.parametrize("strides", [1, (2, 3)])
def test_blocks_that_run_on_into_the_next_rows(width, strides, rng):
    x, weights = rng.standard_normal((2, 23, width, 4)), rng.standard_normal((3, 2, 4, 16))
    want = convolve(x, weights, strides=strides, pad="same")
    assert_close(gb.conv2d(x, weights, strides, "same"), want)


def test_a_tap_so_far_outside_that_its_flat_index_wraps_around(rng):
    x, weights = rng.standard_normal((1, 2, 2**16, 4)), rng.standard_normal((3, 1, 4, 8))
    assert_close(gb.conv2d(x, weights, 1, "same", dilations=(2**16, 1)), x @ weights[1, 0])


@pytest.mark.parametrize(("width", "stride"), [(7, 1), (7, 2), (4, 2), (9, 1), (11, 1)])
def test_wide_depthwise_filters(width, stride, rng):
    x, weights = rng.standard_normal((1, 19, 21, 4)), rng.standard_normal((width, width, 4, 1))
    known = {"strides": stride, "pad": "same", "depthwise": True}
    y, pullback = gb.vjp(lambda w: gb.depthwise_conv2d(x, w, stride, "same"), weights)
    assert_close(y, convolve(x, weights, **known))
    dy = rng.standard_normal(y.shape)
    assert_close(pullback(dy)[0], backprop_filter(x, dy, weights.shape, **known))


@pytest.mark.parametrize("name", ["conv2d", "depthwise_conv2d"])
@pytest.mark.parametrize(
    ("size", "attrs"),
    [
        ((9, 8), {"strides": 1, "pad": "valid"}),
        ((15, 8), {"strides": 1, "pad": "valid"}),
        ((10, 9), {"strides": 1, "pad": "valid"}),
        ((10, 9), {"strides": [2, 1], "pad": 1}),
        ((18, 9), {"strides": 1, "pad": "valid", "dilations": [2, 1]}),
    ],
)
def test_input_gradient_of_a_filter_larger_than_the_output(name, size, attrs, rng):
    x, weights = rng.standard_normal((2, *size, 3)), rng.standard_normal((9, 8, 3, 2))
    y, pullback = gb.vjp(lambda x: getattr(gb, name)(x, weights, **attrs), x)
    dy = rng.standard_normal(y.shape)
    want = backprop_input(dy, weights, x.shape, **attrs, depthwise=name == "depthwise_conv2d")
    assert_close(pullback(dy)[0], want)


def test_filter_gradient_with_many_channels(dispatch, rng):
    x, dy = rng.standard_normal((2, 5, 6, 19)), rng.standard_normal((2, 5, 6, 37))
    attrs = {"filter_shape": (3, 3, 19, 37), "strides": 1, "pad": "same"}
    got = gb.run_kernel("Conv2DBackpropFilter", [x, dy], attrs)
    assert_close(got, backprop_filter(x, dy, **attrs))


@pytest.mark.parametrize(("name", "rank"), [("conv2d", 2), ("depthwise_conv2d", 2), ("conv3d", 3)])
def test_dilated_gradient(name, rank):
    row = (1,) * (rank - 1)
    x, weights = np.reshape([1, 2, 3], (1, *row, 3, 1)), np.ones((*row, 2, 1, 1))
    dx, dweights = gradients(lambda x, w: getattr(gb, name)(x, w, dilations=2), x, weights)
    assert_array_equal(dx.ravel(), [1, 0, 1])
    assert_array_equal(dweights.ravel(), [1, 3])


def test_gradient_follows_the_rounding_mode():
    def rounded_up(x, weights):
        return gb.conv2d(x, weights, 2, 0, dim_rounding_mode="ceil")

    dx, dweights = gradients(rounded_up, np.ones((1, 3, 3, 1)), np.ones((2, 2, 1, 1)))
    assert_array_equal(dx.ravel(), np.ones(9))
    assert_array_equal(dweights.ravel(), [4, 2, 2, 1])


def test_numeric_pad_with_a_filter_that_is_not_square():
    y = gb.conv2d(np.ones((1, 1, 3, 1)), np.ones((1, 2, 1, 1)), 1, 0)
    assert_array_equal(y.numpy().ravel(), [2, 2])


def test_same_padding_with_a_stride_longer_than_the_filter():
    y = gb.conv3d(np.reshape([1, 2], (1, 1, 1, 2, 1)), np.ones((1,) * 5), 2, "same")
    assert y.item() == 1


def test_filter_gradient_over_a_big_batch(rng):
    x, dy = rng.random((128, 28, 28, 1)), rng.random((128, 28, 28, 4))
    attrs = {"filter_shape": (3, 3, 1, 4), "strides": 1, "pad": "same"}
    got = gb.run_kernel("Conv2DBackpropFilter", [x, dy], attrs)
    assert_allclose(got.numpy(), backprop_filter(x, dy, **attrs), rtol=1e-5)


@pytest.mark.parametrize("name", ["conv2d", "depthwise_conv2d"])
def test_results_do_not_depend_on_earlier_calls(name, rng):
    x, weights = rng.standard_normal((1, 5, 7, 3)), rng.standard_normal((3, 3, 3, 1))
    function = getattr(gb, name)
    first = function(x, weights, 1, "same").numpy()
    function(x * np.nan, weights * np.nan, 1, "same").numpy()
    assert_array_equal(function(x, weights, 1, "same").numpy(), first)


def test_nan_stays_in_its_own_channel_and_windows():
    x = np.ones((2, 4, 9, 3))
    x[1, 0, 0, 1] = np.nan
    y = gb.depthwise_conv2d(x, np.ones((3, 3, 3, 1)), 1, "same").numpy()
    want = np.zeros(x.shape, bool)
    want[1, :2, :2, 1] = True
    assert_array_equal(np.isnan(y), want)


def test_third_order(rng):
    x = rng.standard_normal((1, 4, 5, 2))
    weights = rng.standard_normal((2, 2, 2, 3))

    def cubic(t):
        return gb.sum(gb.conv2d(t * t * gb.tensor(x), t * gb.tensor(weights), 2, "same"))

    want = 6 * convolve(x, weights, strides=2, pad="same").sum()
    assert gb.grad(gb.grad(gb.grad(cubic)))(1.5).item() == pytest.approx(want, rel=1e-4)


@pytest.mark.parametrize(("name", "rank"), [("depthwise_conv2d", 2), ("conv3d", 3)])
def test_channels_first(name, rank, rng):
    x, weights = rng.standard_normal((2, *[4] * rank, 3)), rng.standard_normal((*[2] * rank, 3, 2))
    function, first = getattr(gb, name), "NCHW" if rank == 2 else "NCDHW"
    want = gradients(lambda x, w: function(x, w, 2) ** 2, x, weights)
    got = gradients(
        lambda x, w: function(x, w, 2, "valid", first) ** 2, np.moveaxis(x, -1, 1), weights
    )
    assert_close(np.moveaxis(got[0], 1, -1), want[0])
    assert_close(got[1], want[1])


@pytest.mark.parametrize(
    ("pad", "pairs"),
    [("same", "same"), (2, [(0, 0), (2, 2), (0, 0)]), ([(0, 0), (1, 3), (0, 0)],) * 2],
)
def test_conv1d(pad, pairs, rng):
    x, weights = rng.standard_normal((2, 9, 3)), rng.standard_normal((3, 3, 4))
    want = convolve(x, weights, strides=2, pad=pairs, dilations=2)
    assert_close(gb.conv1d(x, weights, 2, pad, dilation=2), want)
    assert_close(gb.conv1d(x[0], weights, 2, pad, dilation=2), want[0])
    moved = [pad[0], pad[2], pad[1]] if isinstance(pad, list) else pad
    assert_close(gb.conv1d(x.mT, weights, 2, moved, "NCW", 2), want.mT)


@pytest.mark.parametrize(("name", "rank"), [("conv2d_transpose", 2), ("conv3d_transpose", 3)])
def test_transposed_convolution(name, rank, rng):
    x, weights = rng.standard_normal((1, *[3] * rank, 2)), rng.standard_normal((*[3] * rank, 5, 2))
    shape = (1, *[6] * rank, 5)
    want = backprop_input(x, weights, shape, strides=2, pad="same")
    assert_close(getattr(gb, name)(x, weights, shape, 2, "same"), want)
    assert_close(getattr(gb, name)(x[0], weights, shape[1:], 2, "same"), want[0])


def test_separable_convolution(rng):
    x, depthwise, pointwise = map(rng.standard_normal, [(1, 6, 5, 3), (3, 3, 3, 2), (1, 1, 6, 4)])
    want = convolve(x, depthwise, depthwise=True, strides=2, pad="same") @ pointwise[0, 0]
    assert_close(gb.separable_conv2d(x, depthwise, pointwise, 2, "same"), want)


def test_fused_ops_match_their_parts(rng):
    x, weights, bias = map(rng.standard_normal, [(5, 4, 3), (2, 2, 3, 1), (1,)])
    for name in ("conv2d", "depthwise_conv2d"):
        fused = getattr(gb, f"fused_{name}")(x, weights, bias=bias, activation="relu")
        assert_close(fused, np.maximum(getattr(gb, name)(x, weights).numpy() + bias, 0))
    product = x[0] @ x[1].T
    fused = gb.fused_matmul(x[0], x[1], transpose_b=True, activation="leakyrelu")
    assert_close(fused, np.maximum(product, 0.2 * product))


def test_fused_relu6_has_the_slopes_of_relu6():
    inputs = [[0], [3], [6], [7]]
    (found,) = gradients(lambda a: gb.fused_matmul(a, [[1]], activation="relu6"), inputs)
    assert_array_equal(found.ravel(), [0, 1, 1, 0])


@pytest.mark.parametrize("name", ["conv2d", "depthwise_conv2d"])
@pytest.mark.parametrize(
    ("x_shape", "filter_shape"),
    [
        ((0, 4, 4, 2), (2, 2, 2, 3)),
        ((1, 1, 4, 2), (2, 2, 2, 3)),
        ((1, 4, 4, 0), (2, 2, 0, 3)),
        ((1, 4, 4, 2), (2, 2, 2, 0)),
    ],
)
def test_empty_tensors_have_zero_gradients(name, x_shape, filter_shape):
    dx, dweights = gradients(getattr(gb, name), np.ones(x_shape), np.ones(filter_shape))
    assert_array_equal(dx, np.zeros(x_shape))
    assert_array_equal(dweights, np.zeros(filter_shape))


@pytest.mark.usefixtures("no_programs")
def test_one_depthwise_program_serves_every_size():
    def run(side, channels):
        gb.depthwise_conv2d(
            np.ones((side, side, channels)), np.ones((3, 3, channels, 1)), 1, "same"
        )

    run(9, 8)
    before = gb.memory().programs
    for side, channels in [(7, 96), (14, 32), (28, 24), (5, 4)]:
        run(side, channels)
    assert gb.memory().programs == before


IMAGE, FILTER = np.ones((1, 4, 4, 3)), np.ones((2, 2, 3, 5))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gb.conv2d(IMAGE, FILTER.mT), r"conv2d: .*3 channels.*\(2, 2, 5, 3\) takes 5"),
        (lambda: gb.conv1d(IMAGE[0], FILTER[0].mT), r"conv1d: x of shape \(4, 4, 3\)"),
        (lambda: gb.conv3d(IMAGE, FILTER), "conv3d: the filter must have rank 5"),
        (lambda: gb.depthwise_conv2d(IMAGE, FILTER, 0), "strides must be at least 1, got 0"),
        (lambda: gb.conv2d(IMAGE, FILTER, data_format="HWC"), "one of NHWC, NCHW; got 'HWC'"),
        (lambda: gb.conv2d_transpose(IMAGE, FILTER.mT, (1, 9, 9, 5)), r"gives \(1, 8, 8, 3\)"),
        (lambda: gb.conv2d_transpose(IMAGE, FILTER.mT, (5, 5)), "must have the rank of x"),
        (lambda: gb.separable_conv2d(IMAGE, FILTER, FILTER), "pointwise_filter must be"),
        (lambda: gb.fused_conv2d(IMAGE, FILTER, bias=[1, 2]), r"bias of shape \(2,\)"),
        (lambda: gb.fused_conv2d(IMAGE, FILTER, activation="prelu"), "needs prelu_activation"),
        (lambda: gb.fused_matmul(IMAGE, IMAGE.mT, activation="tan"), "fused_matmul: .*'tan'"),
    ],
)
def test_errors_name_the_op_and_the_values(call, message):
    with pytest.raises(gb.ArgumentError, match=message):
        call()
