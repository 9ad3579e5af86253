"""`x.at[key]` against NumPy's assignment and `ufunc.at`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

import glbackend as gb

X = np.arange(60, dtype=np.float32).reshape(4, 3, 5) / 4 - 7
UFUNCS = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply, "divide": np.divide}
UFUNCS |= {"min": np.minimum, "max": np.maximum}
KEYS = [
    np.s_[1],
    np.s_[:, -1, 1:4],
    np.s_[::-2, None, ..., 1::3],
    np.s_[3:1],
    np.s_[...],
    np.s_[[0, 3, 0, -4, 0]],
    np.s_[[1, 1, 2], :, [4, 4, 0]],
    np.s_[..., [[0, 1], [1, -1]]],
    np.s_[1, [2, 2]],
    np.s_[:, [True, False, True]],
    np.s_[X[:, :, 0] > 0],
    np.s_[[]],
]


def updated_by_numpy(x, key, method, values):
    x = x.copy()
    if method == "set":
        x[key] = values
    else:
        UFUNCS[method].at(x, key, values)
    return x


@pytest.mark.parametrize("method", ["set", *UFUNCS])
@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_values_and_gradients(key, method, rng):
    def update(x, values):
        return getattr(x.at[key], method)(values)

    for shape in ((), X[key].shape):
        values = np.float32(rng.uniform(1, 2, shape))
        result, pullback = gb.vjp(update, X, values)
        np.testing.assert_allclose(result, updated_by_numpy(X, key, method, values), 1e-5, 1e-6)
        weights, dx, dv = (rng.standard_normal(size) for size in (X.shape, X.shape, shape))
        ahead, behind = (
            updated_by_numpy(X + step * dx, key, method, values + step * dv)
            for step in (1e-6, -1e-6)
        )
        for_x, for_values = pullback(weights)
        found = np.sum(for_x.numpy() * dx) + np.sum(for_values.numpy() * dv)
        assert found == pytest.approx(np.sum(weights * (ahead - behind)) / 2e-6, 1e-4, 1e-4)


@given(arrays.basic_indices(X.shape, allow_newaxis=True))
def test_any_basic_key(key):
    values = -np.arange(X[key].size).reshape(X[key].shape)
    assert (
        gb.tensor(X).at[key].set(values).tolist()
        == updated_by_numpy(X, key, "set", values).tolist()
    )


def test_tensors_as_keys_under_jit():
    @gb.jit
    def update(x, position, rows):
        x = x.at[:, position].set(x[:, 0] * 2).at[rows].add(1)
        return x.at[x > 5].set(0).at[rows, 0, 0].max(3)

    expected = X.copy()
    expected[:, -1] = X[:, 0] * 2
    np.add.at(expected, [2, 2], 1)
    expected[expected > 5] = 0
    expected[2, 0, 0] = 3
    assert update(X, np.int32(-1), np.array([2, 9, -2, -5])).tolist() == expected.tolist()


@pytest.mark.parametrize("key", [np.s_[::2], [0, 2, 2]], ids=str)
@pytest.mark.parametrize("dtype", [bool, np.int32, np.complex64])
def test_other_dtypes(dtype, key):
    x, values = np.array([0, 1, 0]).astype(dtype), np.array(1).astype(dtype)
    for method in ("set", "add"):
        result = getattr(gb.tensor(x).at[key], method)(values)
        assert (result.dtype, result.tolist()) == (
            dtype,
            updated_by_numpy(x, key, method, values).tolist(),
        )


def test_whole_quotients_are_whole():
    assert gb.tensor([21.0, 91.0]).at[[0, 1]].divide(7).tolist() == [3, 13]


def test_what_is_subtracted_takes_the_tensors_dtype_first():
    x = gb.tensor([1.0, 0.0])
    assert x.at[:].subtract(x > 0).tolist() == [0, 0]
    assert x.at[1].subtract(2**40).tolist() == [1, -(2**40)]


def test_refusals():
    x = gb.tensor([1, 2, 3])
    assert x.at[1].get().item() == 2 and x.at[1].set(7.9).tolist() == [1, 7, 3]
    with pytest.raises(TypeError, match=r"x\.at\[key\]\.set"):
        x[0] = 1
    with pytest.raises(IndexError, match="out of range"):
        x.at[[3]].set(0)
    with pytest.raises(gb.DTypeError, match="add: float32 results do not fit"):
        x.at[0].add(0.5)
    with pytest.raises(gb.ArgumentError, match=r"set: .*does not broadcast"):
        x.at[:2].set([1, 2, 3])
    with pytest.raises(gb.DTypeError, match="mode='clip' is not supported"):
        x.at[0].set(1, mode="clip")


@pytest.mark.parametrize("key", [slice(None, None, np.uint8(7)), slice(200, None, np.int8(-2))])
def test_a_step_may_be_a_narrow_numpy_integer(key):
    wanted = np.arange(300, dtype=np.float32)
    result = gb.tensor(wanted).at[key].set(-1.0)
    wanted[key] = -1
    np.testing.assert_array_equal(result, wanted)
