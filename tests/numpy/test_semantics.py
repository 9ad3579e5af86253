"""What a table of values cannot show: ties and kinks, refusals, and the array API standard."""

import numpy as np
import pytest
from support import run_script

import glbackend as gb
import glbackend.numpy as gnp

X = np.array([-1, 0, 0, 1, 1], np.float32)

# The gradients of each expression's sum at X, as JAX 0.10 gives them.
KINKS = {
    "abs(x)": [-1, 1, 1, 1, 1],
    "maximum(x, 0)": [0, 0.5, 0.5, 1, 1],
    "minimum(x, x[::-1])": [2, 2, 1, 0, 0],
    "fmax(x, 0)": [0, 0, 0, 1, 1],
    "clip(x, 0, 1)": [0, 0.5, 0.5, 0.5, 0.5],
    "max(x)": [0, 0, 0, 0.5, 0.5],
    "max(x, initial=1)": [0, 0, 0, 0.25, 0.25],
    "min(abs(x))": [0, 0.5, 0.5, 0, 0],
    "nanmax(x)": [0, 0, 0, 0.5, 0.5],
    "ptp(x)": [-1, 0, 0, 0.5, 0.5],
    "hypot(x, 0)": [-1, 0.5, 0.5, 1, 1],
    "logaddexp(x, x)": [1, 1, 1, 1, 1],
    "sinc(x)": [1, 0, 0, -1, -1],
    "cbrt(x)": [1 / 3, np.inf, np.inf, 1 / 3, 1 / 3],
    "copysign(x, -1)": [1, -1, -1, -1, -1],
    "sort(x) * arange(5)": [0, 1, 2, 3, 4],
    "quantile(x, 0.6)": [0, 0, 0.6, 0.4, 0],
    "cumprod(x)": [1, -1, 0, 0, 0],
    "linalg.norm(x, 1)": [-1, 1, 1, 1, 1],
    "linalg.norm(x, inf)": [-1 / 3, 0, 0, 1 / 3, 1 / 3],
    "interp(x, [-1, 0, 1], [0, 1, 3])": [1, 2, 2, 2, 2],
}


def evaluate(expression, x):
    return eval(expression, {**vars(gnp), "x": x})


@pytest.mark.parametrize("expression", KINKS)
def test_gradients_at_ties_and_kinks(expression):
    gradient = gb.grad(lambda x: evaluate(expression, x).sum())
    for found in (gradient(X), gb.jit(gradient)(X)):
        np.testing.assert_allclose(found, KINKS[expression], atol=1e-6)


@pytest.mark.parametrize(
    ("expression", "x", "curvature"),
    [
        ("maximum(x, 0) ** 3", 2.0, 12),
        ("max(stack([x, x])) ** 2", 1.0, 2),
        ("abs(x) ** 3", -2.0, 12),
        ("logaddexp(x, 0)", 0.0, 0.25),
        ("sinc(x)", 0.0, -(np.pi**2) / 3),
        ("log2(x)", 2.0, -0.25 / np.log(2)),
    ],
)
def test_second_derivatives(expression, x, curvature):
    assert gb.grad(gb.grad(lambda x: evaluate(expression, x)))(x).item() == pytest.approx(curvature)


def test_nan_stays_out_of_the_gradients_of_what_skips_it():
    x = np.array([1, np.nan, 3], np.float32)
    assert gb.grad(gnp.nanmean)(x).tolist() == [0.5, 0, 0.5]
    assert gb.grad(gnp.nanvar)(x).tolist() == [-1, 0, 1]
    assert gb.grad(gnp.nanmedian)(x).tolist() == [0.5, 0, 0.5]
    assert gb.grad(gnp.linalg.norm)(np.zeros(2)).tolist() == [0, 0]


def test_nextafter_is_exact():
    x = np.array([0, -0.0, 1, -1, 3e38, np.inf, -np.inf, np.nan], np.float32)
    np.testing.assert_array_equal(gnp.nextafter(x[:, None], x), np.nextafter(x[:, None], x))


@pytest.mark.parametrize(
    ("expression", "kind", "message"),
    [
        ("exp(x, out=x)", TypeError, "exp: out= is not supported"),
        ("nansum(x, out=x)", TypeError, "nansum: out= is not supported"),
        ("add(x, x, where=x > 0)", TypeError, "add: the keyword where="),
        ("sum(x, keep_dims=True)", TypeError, "keep_dims=True is not supported"),
        ("zeros(2, order='F')", TypeError, "order='F'"),
        ("zeros(2, 'uint8')", TypeError, "zeros: there is no uint8"),
        ("astype(x, 'float16')", TypeError, "there is no float16"),
        ("arccos(x * 1j)", TypeError, "complex64 is not supported"),
        ("subtract(x > 0, x > 0)", TypeError, "logical_xor"),
        ("invert(x)", TypeError, "must be int32"),
        ("power([2], -1)", ValueError, "negative powers"),
        ("max(x[:0])", ValueError, "give initial="),
        ("max(x, where=x > 0)", ValueError, "needs initial="),
        ("sum(x, 1)", ValueError, "sum: axis 1 is out of range"),
        ("std(x, ddof=1, correction=1)", ValueError, "not both"),
        ("split(x, 2)", ValueError, "array_split"),
        ("take(x, [5])", IndexError, "index 5 is out of range"),
        ("take(x, [0.5])", IndexError, "must be integers"),
        ("choose([-1], [1, 2])", IndexError, "out of range"),
        ("unravel_index(-1, (2, 2))", IndexError, "out of range"),
        ("ravel_multi_index(([-1], [0]), (2, 2))", IndexError, "out of range"),
        ("pad(x, 1, 'reflect', reflect_type='odd')", ValueError, "reflect_type"),
        ("pad(x, 1, 'edge', constant_values=1)", ValueError, "does not take constant_values"),
        ("quantile(x, 50)", ValueError, "between 0 and 1"),
        ("quantile(x, 0.5, method='hazen')", ValueError, "method must be one of"),
        ("histogram(x, 'auto')", ValueError, "not the rule 'auto'"),
        ("histogram(x * nan)", ValueError, "range must be finite"),
        ("bincount([-1])", ValueError, "negative"),
        ("bincount([nan])", TypeError, "must hold integers"),
        ("linalg.norm(eye(2), 2)", ValueError, "singular values"),
        ("asarray([1], copy=False)", ValueError, "must be copied"),
        ("linalg.svd", AttributeError, "its one decomposition"),
    ],
)
def test_refusals_name_their_cause(expression, kind, message):
    with pytest.raises(kind, match=message):
        evaluate(expression, gb.tensor(X))


def test_keywords_that_ask_for_nothing_pass():
    assert gnp.sum(gnp.ones(2, order="C", device=None, like=None), out=None).item() == 2


def test_a_size_that_jit_computes_is_explained():
    with pytest.raises(gb.CaptureError, match="pass size="):
        gb.jit(gnp.nonzero)(X)
    with pytest.raises(gb.CaptureError, match="sets the shape of the result"):
        gb.jit(gnp.arange)(np.int32(3))


STANDARD = """
abs acos acosh add all any arange argmax argmin argsort asarray asin asinh astype atan atan2 atanh
bitwise_and bitwise_invert bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor
broadcast_arrays broadcast_to can_cast ceil clip concat conj copysign cos cosh count_nonzero
cumulative_prod cumulative_sum diff divide e empty empty_like equal exp expand_dims expm1 eye finfo
flip floor floor_divide from_dlpack full full_like greater greater_equal hypot iinfo imag inf
isdtype isfinite isinf isnan less less_equal linspace log log10 log1p log2 logaddexp logical_and
logical_not logical_or logical_xor matmul matrix_transpose max maximum mean meshgrid min minimum
moveaxis multiply nan negative newaxis nextafter nonzero not_equal ones ones_like permute_dims pi
positive pow prod real reciprocal remainder repeat reshape result_type roll round searchsorted sign
signbit sin sinh sort sqrt square squeeze stack std subtract sum take take_along_axis tan tanh
tensordot tile tril triu trunc unique_all unique_counts unique_inverse unique_values unstack var
vecdot where zeros zeros_like
"""


def test_the_array_api_standard():
    assert set(STANDARD.split()) <= set(gnp.__all__)
    x, info = gb.tensor(X), gnp.__array_namespace_info__()
    assert x.__array_namespace__(api_version=gnp.__array_api_version__) is gnp
    assert info.devices() == [x.device] == [info.default_device()] and x.to_device(x.device) is x
    assert gnp.zeros(1, device=x.device).dtype == info.default_dtypes()["real floating"]
    assert list(info.dtypes(kind="integral")) == ["int32"]
    assert info.capabilities()["boolean indexing"]


def test_einops():
    from einops import array_api

    images = np.arange(48, dtype=np.float32).reshape(2, 4, 6)

    def pooled(x):
        patches = array_api.rearrange(x, "b (h p) (w q) -> b (h w) (p q)", p=2, q=3)
        peaks = array_api.repeat(array_api.reduce(patches, "b n c -> b n", "max"), "b n -> b n 2")
        packed, shapes = array_api.pack([peaks, patches], "b *")
        return array_api.unpack(packed, shapes, "b *")[0]

    assert array_api.asnumpy(gb.jit(pooled)(images)).tolist() == pooled(images).tolist()
    assert gb.grad(lambda x: pooled(x).sum())(images).numpy().sum() == 16


def test_the_top_level_points_here_without_importing_it_at_first():
    run_script("""
        import sys
        assert "glbackend.numpy" not in sys.modules and "numpy" not in gb.__all__
        assert gb.numpy.pi == np.pi
    """)
    with pytest.raises(AttributeError, match=r"glbackend\.numpy\.arange"):
        gb.arange  # noqa: B018
    with pytest.raises(AttributeError, match=r"no attribute 'arrange'$"):
        gb.arrange  # noqa: B018
    for name, hint in [("uint8", "the dtypes are"), ("random", "random_normal"), ("put", r"\.at")]:
        with pytest.raises(AttributeError, match=hint):
            getattr(gnp, name)


def test_the_top_level_takes_numpys_keywords():
    x = np.ones((2, 3))
    assert gb.sum(x, 0, keepdims=True).shape == gb.moments(x, 0, keepdims=True)[1].shape == (1, 3)
    assert gb.softmax(x, axis=0).tolist() == gb.softmax(x, dim=0).tolist() == (x / 2).tolist()
    with pytest.raises(gb.ArgumentError, match="sum: give keepdims or keep_dims, not both"):
        gb.sum(x, keepdims=True, keep_dims=True)


@pytest.mark.parametrize("name", ["exp", "sinh", "cosh", "sin", "cos"])
def test_complex_functions_overflow_part_by_part(name):
    z = np.complex64([89, 90j, -90j, -85, 89 + 1.5j, 1.5 + 89j, 500, 500j, 0.5 - 2j])
    with np.errstate(over="ignore"):
        wanted = getattr(np, name)(z.astype(complex)).astype(np.complex64).view(np.float32)
    for function in (getattr(gnp, name), gb.jit(getattr(gnp, name))):
        np.testing.assert_allclose(function(z).numpy().view(np.float32), wanted, rtol=3e-5)


def test_the_power_operator_takes_complex_numbers():
    z, x = np.complex64([1 + 2j, -0.5j]), np.float32([2, 3])
    for a, b in [(z, 2.0), (z, 0.5), (z, -3), (z, z), (x, 1j), (x, z)]:
        np.testing.assert_allclose(gb.tensor(a) ** b, a**b, rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(2 ** gb.tensor(z), 2**z, rtol=1e-5)


def test_frequencies_take_a_dtype():
    assert gnp.fft.fftfreq(4, dtype=gnp.float32).tolist() == [0, 0.25, -0.5, -0.25]
    assert gnp.fft.rfftfreq(4, d=0.5, dtype="float64").tolist() == [0, 0.5, 1]
    with pytest.raises(gb.DTypeError, match="real floating"):
        gnp.fft.fftfreq(4, dtype=int)


@pytest.mark.parametrize("name", ["expand_dims", "sum", "squeeze"])
def test_a_bad_axis_is_an_index_error_too(name):
    with pytest.raises(IndexError, match="axis 3 is out of range") as caught:
        getattr(gnp, name)(gnp.ones(1), axis=3)
    assert isinstance(caught.value, gb.ArgumentError)
