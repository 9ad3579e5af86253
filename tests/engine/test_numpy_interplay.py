"""A tensor's NumPy methods, DLPack, and what NumPy's own functions do with tensors."""

import numpy as np
import pytest

import glbackend as gb

pytestmark = pytest.mark.filterwarnings("error")

M = np.array([[3, -1, 2], [0, 5, 2]], np.float32)
J = np.array([6, -3, 1], np.int32)


EXPRESSIONS = """
m.all(0); m.any(); m.prod(1); m.std(ddof=1); m.var(0, keepdims=True); m.argmax(); m.argmin(-1)
m.cumsum(); m.cumprod(1); m.argsort(); m.take([2, 0], 1); m.ravel(); m.flatten("F"); m.copy()
m[None].squeeze(); m.swapaxes(0, 1); m.repeat(2, 0); m.diagonal(1); m.trace(); m.dot(j); m.mT
m.clip(0, 2); m.clip(max=1); (m / 3).round(1); (m * 1j).conj(); (m * 1j).imag; m.real
m.nonzero()[1]; m.compress([False, True], 0); (j % 2).choose([1, 7]); m[1, :2].searchsorted(3)
m.sum(where=m > 0); (m > 0).sum(dtype="float32"); m.max(initial=9); m.astype(int, copy=False)
j | 5; 5 ^ j; j & j[::-1]; ~j; j << 2; 1 << abs(j); j >> 1; 99 >> abs(j); ~(j > 0) | (j > 1)
divmod(m, 2)[1]; divmod(7, j)[0]; m.reshape(3, 2, order="F")
"""


@pytest.mark.parametrize("expression", EXPRESSIONS.strip().replace("\n", "; ").split("; "))
def test_methods_and_operators_are_numpys(expression):
    found = eval(expression, {"m": gb.tensor(M), "j": gb.tensor(J)})
    expected = eval(expression, {"m": M, "j": J})
    assert (found.shape, found.dtype.kind) == (expected.shape, expected.dtype.kind)
    np.testing.assert_allclose(found.numpy(), expected, rtol=1e-6)


def test_attributes_and_what_differs_from_an_array():
    m = gb.tensor(M)
    assert (m.nbytes, m.itemsize, m.tobytes()) == (M.nbytes, M.itemsize, M.tobytes())
    assert m.sort().tolist() == np.sort(M).tolist() and m.ptp().item() == 6
    assert (round(m[0, 0] / 2).item(), round(m[0, 0] / 4, 1).item()) == (2, pytest.approx(0.8))
    assert 5 in m and 7 not in m and None not in m and m.block_until_ready() is m
    assert not hasattr(m, "__dict__")


def test_a_dtype_that_tensors_lack_is_refused():
    x = gb.tensor([300.5])
    for dtype in ("uint8", np.float16):
        for convert in (gb.Tensor.astype, gb.cast, gb.tensor):
            with pytest.raises(gb.DTypeError, match=f"there is no {np.dtype(dtype)}"):
                convert(x, dtype)
    assert gb.tensor(np.uint8([200]), np.uint8).tolist() == [200]
    assert [x.astype(dtype).dtype for dtype in (float, "int64")] == ["float32", "int32"]


@pytest.mark.parametrize("values", [M, J, M > 0, M * 1j, M[:0], M[0, 0, ...]])
def test_dlpack_both_ways(values):
    x = gb.numpy.from_dlpack(values)
    copied = np.from_dlpack(x)
    assert (copied.dtype, copied.tolist()) == (values.dtype, values.tolist())
    with pytest.raises(BufferError):
        x.__dlpack__(copy=False)


@pytest.mark.ci("torch")
def test_dlpack_with_torch():
    import torch

    x = gb.numpy.from_dlpack(torch.tensor(M).T)
    assert torch.from_dlpack(x).tolist() == torch.as_tensor(x).tolist() == M.T.tolist()


@pytest.mark.ci("torch")
def test_torch_tensors_that_numpy_refuses():
    import torch

    values = torch.tensor([[1.5, -2.0], [0.25, 8.0]], requires_grad=True)
    for given in (values.T, values.bfloat16(), values.to(torch.float8_e5m2), (values * 1j).conj()):
        assert gb.tensor(given).tolist() == given.tolist()


ON_THE_CPU = [np.exp, np.argmax, np.cumsum, np.std, np.round, np.real, np.squeeze, np.any]
ON_THE_CPU += [np.sort, np.linalg.norm, lambda x: np.clip(x, 0, 1), lambda x: np.add(x, M)]
ON_THE_CPU += [lambda x: np.take(a=x, indices=0), lambda x: np.concatenate([x, x])]
ON_THE_CPU += [lambda x: np.reshape(x, -1)]


def check_numpy_computes_on_the_cpu(x):
    for function in ON_THE_CPU:
        found, expected = function(x), function(M)
        assert type(found) is type(expected) and np.array_equal(found, expected)
    total = np.zeros_like(M)
    assert np.add(total, x, out=total) is total and total.tolist() == M.tolist()
    total += x
    assert total.tolist() == (2 * M).tolist()
    assert all(type(y) is gb.Tensor for y in (M + x, x > M, x > M, np.float32(2) * x, np.sum(x)))


def test_numpy_returns_arrays_for_a_tensor_that_is_not_traced():
    constant = gb.tensor(M)
    check_numpy_computes_on_the_cpu(constant)
    gb.grad(lambda a: check_numpy_computes_on_the_cpu(constant) or a)(1.0)
    gb.jit(lambda a: check_numpy_computes_on_the_cpu(constant) or a)(M)


@pytest.mark.parametrize("transform", [gb.grad, lambda f: gb.jit(gb.grad(f))], ids=["eager", "jit"])
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: np.exp(x) * x, np.exp(M) * (1 + M)),
        (lambda x: np.maximum(0, x), (np.sign(M) + 1) / 2),
        (lambda x: np.concatenate([M, x, x]), M * 0 + 2),
        (lambda x: np.where(np.isnan(x), 0, np.multiply(M, x)), M),
        (lambda x: np.linalg.norm(x=x), M / np.linalg.norm(M)),
        (lambda x: np.fft.fft(x)[:, 0].real, M * 0 + 1),
        (lambda x: np.einsum("ij,ij", x, M) + np.mean(x, axis=(0, 1)), M + 1 / 6),
        (lambda x: M * x + np.float32(2) * x + sum([x], M), M + 3),
    ],
)
def test_under_grad_numpy_goes_to_the_gpu(function, expected, transform):
    np.testing.assert_allclose(transform(lambda x: np.sum(function(x)))(M), expected, 1e-5, 1e-6)


def test_arrays_can_be_filled_and_added_to_under_grad():
    def total(x):
        weights = np.zeros_like(x)
        weights[0] = 2
        result = weights + x * weights
        with pytest.raises(gb.DTypeError, match="out="):
            np.add(weights, x, out=weights)
        with pytest.raises(gb.DTypeError, match=r"total = total \+ x"):
            weights += x
        return result.sum()

    assert gb.jit(gb.grad(total))(M).tolist() == [[2, 2, 2], [0, 0, 0]]


def test_custom_grad_still_gets_arrays():
    @gb.custom_grad
    def exp(x):
        y = np.exp(x)
        assert type(y) is np.ndarray
        return y, lambda dy: dy * y

    np.testing.assert_allclose(gb.grad(lambda x: exp(x).sum())(M), np.exp(M))
