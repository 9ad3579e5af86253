import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

import glbackend as gb

BASE = np.arange(24).reshape(4, 6)


def read_only(array):
    array.flags.writeable = False
    return array


@given(
    arrays.arrays(
        arrays.scalar_dtypes().filter(
            lambda d: d.name in ("float32", "int32", "bool", "complex64")
        ),
        arrays.array_shapes(min_dims=0, max_dims=7, min_side=0, max_side=3),
    )
)
def test_values_come_back_exactly(array):
    tensor = gb.tensor(array)
    assert (tensor.shape, tensor.dtype) == (array.shape, array.dtype.name)
    np.testing.assert_array_equal(tensor.numpy(), array)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (BASE.T, "int32"),
        (BASE[::-1, ::-2], "int32"),
        (np.asfortranarray(BASE / 2), "float32"),
        (read_only(BASE.astype("f4")), "float32"),
        (np.broadcast_to(np.float32(2), (3, 5)), "float32"),
        (np.frombuffer(b"\0" + BASE.astype("f4").tobytes(), "f4", offset=1), "float32"),
        (BASE.astype(">f4"), "float32"),
        (BASE.astype(">i2"), "int32"),
        (BASE.astype("f2"), "float32"),
        (BASE.astype("u1") * 11, "int32"),
        (BASE.astype("u8"), "int32"),
        (BASE.astype(object), "int32"),
        (BASE.tolist(), "int32"),
        ([[1, 2.5], (3, 4)], "float32"),
        ([np.ones(2), np.zeros(2)], "float32"),
        (range(3), "int32"),
        (np.float64(0.5), "float32"),
        (np.int8(-3), "int32"),
        (1j * BASE, "complex64"),
        ([], "float32"),
    ],
)
def test_input_as_people_have_it(value, dtype):
    for result in (gb.add(value, value), gb.tensor(value) * 2):
        assert result.dtype == dtype
        np.testing.assert_array_equal(result.numpy(), np.asarray(value).astype(complex) * 2)


def test_a_tensor_shares_nothing_with_arrays():
    source = np.zeros(5, np.float32)
    tensor = gb.tensor(source)
    source += 1
    tensor.numpy()[:] = 2
    assert tensor.tolist() == [0] * 5


def test_numpy_on_the_left_gives_a_tensor():
    x = gb.tensor([1.0, 2.0])
    results = [np.ones(2) + x, np.float64(3) * x, np.ones((1, 2)) @ x, np.ones(2) < x, 1 - x]
    assert all(isinstance(result, gb.Tensor) for result in results)
    assert [r.tolist() for r in results] == [[2, 3], [3, 6], [3], [False, True], [0, -1]]


def test_numpy_functions_take_tensors():
    x = gb.tensor([[1.0, 2.0], [3.0, 4.0]])
    assert [float(reduce(x)) for reduce in (np.sum, np.mean, np.max, np.min)] == [10, 2.5, 4, 1]
    assert np.sum(x, axis=0, keepdims=True).tolist() == [[4, 6]]
    assert np.transpose(x).tolist() == x.transpose(1, 0).tolist() == [[1, 3], [2, 4]]
    assert np.reshape(x, -1).tolist() == [1, 2, 3, 4] and np.allclose(np.sqrt(x) ** 2, x)
    assert (x > 1).sum(dtype=int).item() == 3 and (x > 1).mean(dtype=float).item() == 0.75
    with pytest.raises(ValueError, match="dtype"):
        np.sum(x, dtype=np.float64)


def test_python_protocols():
    x = gb.tensor([[1.5, 2], [3, 4]])
    assert x.dtype == np.float32 and x.dtype == "float32" and x.dtype != np.int32
    assert (len(x), x.ndim, x.size, float(x.sum()), f"{x.mean():.2f}") == (2, 2, 4, 10.5, "2.62")
    assert "shape=(2, 2), dtype=float32" in repr(x) and "1.5" in repr(x)
    assert np.asarray(x, np.float64).tolist() == [row.tolist() for row in x]
    assert x not in (None, "text") and {x: 1}[x] == 1


@pytest.mark.parametrize("value", [[1.5], 7, [[True]], [1j], ["é", "a\0"], np.zeros((0, 2))])
def test_pickle_and_copy(value):
    tensor = gb.tensor(value)
    for clone in (pickle.loads(pickle.dumps(tensor)), copy.deepcopy(tensor)):
        assert (clone.dtype, clone.shape, clone.tolist()) == (
            tensor.dtype,
            tensor.shape,
            tensor.tolist(),
        )


def test_int32_is_exact_and_big_ints_fit_beside_floats():
    assert (gb.tensor(16777216) + 1).item() == 16777217
    assert (gb.tensor([1.0]) * 2**40).item() == 2**40


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: gb.tensor([[1, 2], [3]]), ValueError, "ragged"),
        (lambda: gb.tensor([2**31]), ValueError, "2147483648 does not fit in int32"),
        (lambda: gb.tensor(2**70), ValueError, "does not fit in int32"),
        (lambda: gb.tensor([np.nan], "int32"), ValueError, "does not fit"),
        (lambda: gb.tensor([1, None]), TypeError, "NoneType"),
        (lambda: gb.tensor([1, "a"]), TypeError, "strings do not mix"),
        (lambda: gb.tensor(1, "float7"), TypeError, "unknown dtype 'float7'"),
        (lambda: gb.ones(2).item(), ValueError, r"shape \(2,\)"),
        (lambda: gb.ones(2) + gb.ones(3), ValueError, r"add: shapes \(2,\) and \(3,\)"),
        (lambda: gb.sum(gb.ones(2), 1), ValueError, "sum: axis 1 is out of range for rank 1"),
        (lambda: gb.reshape(gb.ones(6), [4, -1]), ValueError, r"reshape: .*\(6,\).*\(4, -1\)"),
        (lambda: gb.exp(["a"]), TypeError, "exp: x must be .* got string"),
        (lambda: gb.run_kernel("Expm", {}), ValueError, "try Expm1"),
        (lambda: gb.run_kernel("Exp", {"y": 1.0}), ValueError, "Exp: unknown input 'y'"),
        (lambda: gb.run_kernel("Add", {"a": 1.0}), ValueError, r"missing inputs \['b'\]"),
        (lambda: gb.run_kernel("Sum", [1.0], {"keepDims": True}), ValueError, "keep_dims"),
        (lambda: gb.run_kernel("Reshape", [1.0]), ValueError, r"missing attrs \['shape'\]"),
    ],
)
def test_errors_name_the_cause(call, kind, message):
    with pytest.raises(kind, match=message) as caught:
        call()
    assert isinstance(caught.value, gb.GLBackendError)


def test_a_numpy_type_in_place_of_a_shape_is_named():
    with pytest.raises(gb.ArgumentError, match=r"must be an integer, got <class 'numpy\.int32'>"):
        gb.ones(2).view(np.int32)
