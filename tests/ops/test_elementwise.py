import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gb
from glbackend.parity.numeric import error_between
from glbackend.parity.operands import SPECIAL_FLOATS, all_pairs
from glbackend.parity.table import ROWS, whole_range

NAN, INF = np.nan, np.inf
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def slopes(function, *inputs):
    y, pullback = gb.vjp(function, *(gb.tensor(x, "float32") for x in inputs))
    return [found.numpy() for found in pullback(gb.ones(y.shape))]


def assert_identical(got, want):
    """Equal, down to the dtype and the sign of zero."""
    got = got.numpy()
    assert_array_equal(got, want, strict=True)
    assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize(
    ("op", "inputs", "want"),
    [
        (gb.add, (16777216, 1), 16777217),
        (gb.abs, (-16777217,), 16777217),
        (gb.mod, (91, 7), 0),
        (gb.mod, (91.0, 7.0), 0.0),
        (gb.mod, ([-1, -4], [768, 3]), [767, 2]),
        (gb.floor_div, (91, 7), 13),
        (gb.floor_div, ([91.0, 7.5, 1], [7, 2.5, 0.1]), [13.0, 3, 9]),
        (gb.floor_div, ([5, -5], 0), [0, 0]),
        (gb.div, (91, 7), 13.0),
        (gb.pow, ([-4, -1.5, 0], [1.5, 1, 0]), [NAN, -1.5, 1]),
        (gb.pow, ([3.0, 10, 2, 2], [2, 7, 100, -3]), [9, 1e7, 2.0**100, 0.125]),
        (gb.pow, ([3, 2, -1], [19, -1, -3]), [3**19, 0, -1]),
        (gb.pow, ([3, -46340], 2), [9, 46340**2]),
        (gb.relu, ([NAN, -NAN],), [NAN, NAN]),
        (gb.maximum, ([NAN, 1], [1, NAN]), [NAN, NAN]),
        (lambda x: gb.clip_by_value(x, 0, 1), ([NAN, 2],), [NAN, 1]),
        (gb.sign, ([NAN, -3, 0],), [NAN, -1, 0]),
        (gb.tanh, ([-100, 44, 100, NAN, 1e-8],), [-1, 1, 1, NAN, 1e-8]),
        (gb.log_sigmoid, ([-100, -INF],), [-100, -INF]),
        (gb.expm1, (1e-8,), 1e-8),
        (gb.log1p, (1e-8,), 1e-8),
        (gb.sinh, (1e-8,), 1e-8),
        (gb.div_no_nan, ([1, 0, INF, 3], [0, 0, 0, 2]), [0, 0, 0, 1.5]),
        (gb.where, ([True, False], [1, NAN], 2), [1.0, 2]),
        (gb.abs, ([3 + 4j],), [5.0]),
        (gb.cast, ([NAN, 3e9, -3e9, -1.9], "int32"), [0, 2**31 - 1, -(2**31), -1]),
        (gb.cast, ([1 + 0j, 1j], "bool"), [True, False]),
    ],
)
def test_exact_values(op, inputs, want):
    assert_identical(op(*inputs), gb.tensor(want).numpy())


def test_saturating_activations_do_not_overflow():
    denormal = np.finfo(np.float32).tiny  # exp(-100) is one, and only some drivers flush it
    assert_allclose(gb.sigmoid([-100, 44, 100]), [0, 1, 1], rtol=0, atol=denormal)
    assert_allclose(gb.softplus([-100, 44, 100]), [0, 44, 100], rtol=0, atol=denormal)


def test_cos_of_a_large_angle():
    assert gb.cos(100000).item() == pytest.approx(-0.9993608, rel=1e-6)


@pytest.mark.parametrize(
    "kernel",
    "Abs Neg Sign Floor Ceil Round Sqrt Rsqrt Reciprocal Expm1 Log1p Erf Sin Tan Asin Atan Sinh "  # noqa: SIM905
    "Tanh Asinh Atanh Add Sub Multiply RealDiv FloorDiv Mod Pow Atan2".split(),
)
def test_zeros_have_numpys_sign(kernel):
    values = np.float32(SPECIAL_FLOATS[:-1])
    is_binary = len(ROWS[kernel].cases[0].inputs) == 2
    inputs = all_pairs(values) if is_binary else [values]
    want = ROWS[kernel].reference(*(x.astype(float) for x in inputs))
    got = gb.run_kernel(kernel, list(inputs)).numpy()
    assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize(
    ("op", "slope"),
    [
        (gb.tanh, lambda x: np.cosh(x) ** -2),
        (gb.sigmoid, lambda x: (2 * np.cosh(x / 2)) ** -2),
        (gb.softplus, lambda x: 1 / (1 + np.exp(-x))),
        (gb.log_sigmoid, lambda x: 1 / (1 + np.exp(x))),
        (gb.elu, lambda x: np.exp(np.minimum(x, 0))),
        (gb.erf, lambda x: 2 / np.sqrt(np.pi) * np.exp(-x * x)),
        (gb.asinh, lambda x: 1 / np.hypot(x, 1)),
        (gb.acosh, lambda x: 1 / (np.sqrt(x - 1) * np.sqrt(x + 1))),
        (gb.atanh, lambda x: 1 / (1 - x * x)),
        (gb.asin, lambda x: 1 / np.sqrt(1 - x * x)),
        (gb.atan, lambda x: 1 / (1 + x * x)),
        (gb.tan, lambda x: np.cos(x) ** -2),
        (gb.rsqrt, lambda x: -0.5 / np.sqrt(x) ** 3),
        (lambda x: gb.atan2(x, 1e-25), lambda x: 1e-25 / (x * x + 1e-50)),
        (lambda x: x**3, lambda x: 3 * x * x),
    ],
)
def test_slopes_are_accurate_over_the_whole_range(op, slope, rng):
    x = np.float32(whole_range()(rng))
    x = x[np.isfinite(x) & (x != 0)]
    got, want = slopes(op, x)[0], slope(x.astype(float))
    clear_of_flush = ~(np.abs(want) < 1e-37)
    assert error_between(got[clear_of_flush], want[clear_of_flush], floor=0) < 1e-5


@pytest.mark.parametrize(
    ("op", "inputs", "want"),
    [
        (gb.pow, (0, 2), [0, 0]),
        (gb.pow, (0, 0), [0, 0]),
        (gb.pow, (0, 1), [1, 0]),
        (gb.pow, (-2, 3), [12, 0]),
        (gb.floor_div, (7, 2), [0, 0]),
        (gb.div_no_nan, (1, 0), [0, 0]),
        (gb.maximum, (1, 1), [1, 0]),
        (gb.minimum, (1, 1), [1, 0]),
        (gb.prelu, (0, 0.25), [0.25, 0]),
        (gb.abs, (0,), [-1]),
        (gb.relu, (0,), [0]),
        (gb.relu6, ([0, 6],), [[0, 1]]),
        (lambda x: gb.leaky_relu(x, 0.5), (0,), [0.5]),
        (lambda x: gb.clip_by_value(x, 0.1, 2), ([0, 0.1, 2, 3],), [[0, 1, 1, 0]]),
        (lambda a, b: gb.abs(gb.complex(a, b)), (0, 0), [0, 0]),
    ],
)
def test_slopes_at_kinks_and_singular_points(op, inputs, want):
    assert_array_equal(slopes(op, *inputs), want)


@pytest.mark.parametrize(
    ("op", "da", "db"),
    [(gb.squared_difference, [-2, 4], -2), (gb.maximum, [0, 2], 1), (gb.minimum, [1, 0], 2)],
)
def test_gradients_under_broadcasting(op, da, db):
    _, pullback = gb.vjp(op, gb.tensor([1.0, 3.0]), gb.tensor(2.0))
    assert [found.tolist() for found in pullback(gb.tensor([1.0, 2.0]))] == [da, db]


def test_higher_derivatives():
    def derivative(function):
        return gb.grad(lambda x: function(x).sum())

    curvature = derivative(derivative(gb.tanh))(gb.tensor([2.0, 3.0, 100.0]))
    assert_allclose(curvature, [-0.1362187, -0.0196345, 0], rtol=1e-5)
    function, found = (lambda x: x**3), []
    for _ in range(4):
        function = derivative(function)
        found.append(function(gb.tensor(0.0)).item())
    assert found == [0, 0, 6, 0]


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, y: x - x,
        lambda x, y: x + -x,
        lambda x, y: x * 0,
        lambda x, y: x / x,
        lambda x, y: (x + y) - y,
        lambda x, y: x * y - x * y,
        lambda x, y: x * (y > 1).astype("float32"),
        lambda x, y: x == x,
        lambda x, y: ~(x < y),
    ],
)
def test_fusion_does_not_simplify_away_nan_or_rounding(formula):
    x, y = all_pairs(np.float32([NAN, INF, -INF, 0, 1e-9, 0.3, 1, 7]))
    assert_array_equal(gb.jit(formula)(gb.tensor(x), gb.tensor(y)), formula(x, y))


def test_operators_on_bools_ints_and_strings():
    a, b = all_pairs(np.array([True, False]))
    for apply in (operator.and_, operator.or_, operator.xor):
        assert_identical(apply(gb.tensor(a), b), apply(a, b))
    assert_identical(~gb.tensor(a), ~a)
    assert (6 & gb.tensor([3, -1])).tolist() == [2, 6]
    assert (gb.tensor(["a", "b"]) == "b").tolist() == [False, True]


@pytest.mark.parametrize("count", [1, 2, 5, 17, 33, 65])
def test_add_n_takes_more_inputs_than_there_are_texture_units(count, rng):
    terms = rng.integers(-(2**25), 2**25, (count, 7), np.int32)
    assert_identical(gb.add_n(list(terms)), terms.sum(0, np.int32))


def test_complex_arithmetic():
    a, b = np.complex64([3e30 + 4e30j, 1e-30j, 1]), np.complex64([1e30 - 2e30j, 3e-30, 2j])
    assert_allclose(gb.div(a, b), a.astype(complex) / b, rtol=1e-6)
    assert_allclose(gb.add_n([a, b, a.real]), a + b + a.real, rtol=1e-6)
    assert (gb.tensor(2j) * 3j + 1).item() == -5
    assert gb.mul(np.zeros((0, 3), complex), a).shape == (0, 3)
    assert gb.real(np.zeros((2, 0), complex)).shape == (2, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gb.add([1, 2], [1, 2, 3]), r"add: shapes \(2,\) and \(3,\)"),
        (lambda: gb.mul([1j, 2], [1, 2, 3]), r"mul: shapes \(2,\) and \(3,\)"),
        (lambda: gb.add_n([]), "add_n: .*at least one"),
        (lambda: gb.add_n(3), "add_n: .*list"),
        (lambda: gb.add_n([[1], [1, 2]]), r"tensor 1 must have shape \(1,\), got \(2,\)"),
        (lambda: gb.clip_by_value(0.0, 2, 1), "2.0 must not exceed clip_value_max 1.0"),
        (lambda: gb.leaky_relu(1.0, "x"), "alpha must be a number"),
        (lambda: gb.where([1], 2, 3), "condition must be bool, got int32"),
        (lambda: gb.tensor(1.0) | 2, "must be int32 or bool, got float32"),
        (lambda: gb.logical_xor(1, 2), "must be bool, got int32"),
        (lambda: ~gb.tensor(1.0), "must be int32, got float32"),
        (lambda: gb.tensor(1.0) & 2, "must be int32 or bool, got float32"),
        (lambda: gb.sin(1j), "sin: .*got complex64"),
        (lambda: gb.cast("1", "int32"), "cannot cast string to int32"),
        (lambda: gb.equal("1", 1), "strings do not mix with numbers"),
    ],
)
def test_errors_name_their_cause(call, message):
    with pytest.raises(gb.GLBackendError, match=message):
        call()


@given(mutually_broadcastable_shapes(num_shapes=2, max_dims=6, min_side=0, max_side=4))
def test_operands_broadcast(shapes):
    rng = np.random.default_rng(0)
    a, b = (np.asarray(rng.integers(-9, 9, shape), np.float32) for shape in shapes.input_shapes)
    assert_array_equal(gb.sub(a, b).numpy(), a - b, strict=True)
    assert_array_equal(gb.complex(a, b).numpy(), a + 1j * b, strict=True)


@given(st.integers(0, 2**32 - 1))
def test_floor_division_is_exact(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(-(2**31), 2**31, (2, 999), np.int32) >> rng.integers(0, 31, (2, 999), "i4")
    assert_identical(gb.floor_div(a, b), a // b)
    assert_identical(gb.mod(a, b), a % b)
    a, b = np.float32(rng.standard_normal((2, 999)) * 10 ** rng.uniform(-20, 37, (2, 999)))
    assert_identical(gb.mod(a, b), a % b)
    a = np.float32(np.float64(b) / 2**24 * rng.integers(-(2**24), 2**24, 999))
    b = b / np.float32(2**24)
    assert_identical(gb.floor_div(a, b), np.float32(np.float64(a) // b))


def test_step_keeps_integers_whole_unless_alpha_is_a_fraction():
    x = gb.tensor([-1, 2])
    assert [str(gb.step(x, alpha).dtype) for alpha in (0, 3.0, 0.5)] == [
        "int32",
        "int32",
        "float32",
    ]
