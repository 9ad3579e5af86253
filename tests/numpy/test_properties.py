"""Random shapes, axes and dtypes, empty ones included, against NumPy."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import glbackend.numpy as gnp

# Few distinct values, so that ties are common and sums are exact.
ELEMENTS = {
    "float32": st.sampled_from([-2, -0.5, -0.0, 0, 1, 1.5, 3, np.nan]),
    "int32": st.integers(-3, 3),
    "bool": st.booleans(),
}


@st.composite
def samples(draw, min_dims=1, min_side=0, dtypes=tuple(ELEMENTS)):
    dtype = draw(st.sampled_from(dtypes))
    shapes = arrays.array_shapes(min_dims=min_dims, max_dims=3, min_side=min_side, max_side=5)
    return draw(arrays.arrays(dtype, shapes, elements=ELEMENTS[dtype], fill=st.nothing()))


def an_axis(x):
    return st.integers(-x.ndim, x.ndim - 1)


def agree(name, *arguments, **options):
    """Both give the same, or both refuse."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            expected = getattr(np, name)(*arguments, **options)
    except (ValueError, IndexError):
        with pytest.raises((ValueError, IndexError)):
            getattr(gnp, name)(*arguments, **options)
        return
    found = getattr(gnp, name)(*arguments, **options)
    pairs = zip(found, expected, strict=True) if type(expected) is tuple else [(found, expected)]
    for got, want in pairs:
        assert (got.shape, got.dtype.kind) == (want.shape, want.dtype.kind)
        np.testing.assert_allclose(got.numpy(), want, rtol=1e-5, atol=1e-6)


@given(samples(min_dims=0), st.booleans(), st.data())
def test_reductions(x, keepdims, data):
    axis = data.draw(st.none() | arrays.valid_tuple_axes(x.ndim))
    for name in ("sum", "prod", "mean", "var", "max", "all", "count_nonzero", "nanmean", "nanmin"):
        if name != "count_nonzero" or axis is not None:
            agree(name, x, axis, keepdims=keepdims)


@given(samples(), st.data())
def test_along_one_axis(x, data):
    axis = data.draw(st.none() | an_axis(x))
    for name in ("argmax", "argmin", "cumsum", "flip"):
        agree(name, x, axis=axis)
    for name in ("sort", "argsort"):
        agree(name, x, axis=axis, stable=True)
    agree("roll", x, data.draw(st.integers(-7, 7)), axis)
    agree("repeat", x, data.draw(st.integers(0, 2)), axis)
    agree("take", x, data.draw(st.lists(st.integers(-6, 6), min_size=1, max_size=3)), axis)


@given(samples(min_side=1, dtypes=("float32", "int32")), st.floats(0, 1), st.data())
def test_quantiles(x, q, data):
    axis = data.draw(st.none() | an_axis(x))
    agree(
        "quantile", x, [q], axis, method=data.draw(st.sampled_from(["linear", "lower", "nearest"]))
    )
    agree("nanmedian", x, axis)


@given(samples(), st.sampled_from(["constant", "edge", "wrap", "reflect", "symmetric"]), st.data())
def test_pad(x, mode, data):
    pair = st.tuples(st.integers(0, 7), st.integers(0, 7))
    agree("pad", x, data.draw(st.lists(pair, min_size=x.ndim, max_size=x.ndim)), mode)


@given(samples())
def test_selections_and_sets(x):
    agree("nonzero", x)
    agree("unique", x, True, True, True)
    agree("isin", x, x.ravel()[::3])


@given(samples(min_dims=2), st.integers(-6, 6))
def test_diagonals_and_triangles(x, k):
    for name in ("diagonal", "trace", "tril", "triu"):
        agree(name, x, k)
    agree("triu_indices", x.shape[0], k, x.shape[1])
