"""Solvers at their edges: singular, badly scaled, empty and large matrices, and what they cost."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import glbackend as gb
from glbackend.numpy import linalg


@pytest.mark.parametrize("size", [2, 3, 4, 9, 40])
def test_a_singular_matrix_is_never_a_plausible_number(rng, size):
    count = 4000 // size**2
    thin = rng.normal(size=(2, count, size, size - 1))
    links = rng.random((count, size, size))
    sparse = rng.normal(size=links.shape) * (links < 0.5)
    sparse[:, -1] = 3 * sparse[:, 0]
    singular = [
        np.arange(1, size**2 + 1).reshape(1, size, size) * (size > 2),
        thin[0] @ thin[1].mT,
        thin[0, ..., :1] @ thin[1, ..., :1].mT,
        links - np.eye(size) * links.sum(-1, keepdims=True),
        sparse,
    ]
    a = np.concatenate([*singular, [2 * np.eye(size)]])
    sign, logarithm = (part.numpy() for part in linalg.slogdet(a))
    assert not sign[:-1].any() and (logarithm[:-1] == -np.inf).all()
    assert linalg.det(a).tolist() == [0] * (len(a) - 1) + [2**size]
    for result in (linalg.inv(a).numpy(), linalg.solve(a, np.eye(size)).numpy()):
        assert np.isnan(result[:-1]).all() and np.array_equal(result[-1], np.eye(size) / 2)


@pytest.mark.parametrize("size", [3, 4, 9])
def test_scale_is_not_singularity(rng, size):
    rows, columns = 10.0 ** rng.integers(-8, 9, (size, 1)), 10.0 ** rng.integers(-2, 3, size)
    plain = rng.normal(size=(size, size)) + 3 * np.eye(size)[::-1]
    steep = np.eye(size) + 1000 * np.eye(size, k=1)
    a = np.stack([rows * plain * columns, steep, 1e30 * plain, 1e-30 * plain]).astype(np.float32)
    assert_allclose(linalg.inv(a), np.linalg.inv(a), rtol=1e-3)
    assert_allclose(linalg.slogdet(a), np.linalg.slogdet(a.astype(float)), rtol=1e-5)
    diagonal = np.diag([1e30, 1e30, *[1] * (size - 3), 1e-30])
    assert linalg.det(diagonal).item() == pytest.approx(1e30)


@pytest.mark.parametrize("size", [3, 9])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_what_is_not_finite_spoils_its_own_matrix(size, value):
    a = np.stack([np.eye(size)] * 2)
    a[0, -1, 0] = value
    for function in (linalg.inv, linalg.det, linalg.cholesky, lambda a: linalg.slogdet(a).sign):
        spoilt, whole = function(a).numpy()
        assert np.isnan(spoilt).all() and np.isfinite(whole).all()


@pytest.mark.parametrize("size", [3, 9])
def test_cholesky_needs_a_positive_definite_matrix(size):
    a = [np.ones((size, size)) / 3, -np.eye(size), np.diag([*[1] * (size - 1), 0])]
    assert np.isnan(linalg.cholesky(a).numpy()).all()


@pytest.mark.parametrize("size", [4, 9])
def test_a_semidefinite_matrix_gives_nan_or_a_true_factor(rng, size):
    columns = rng.integers(-9, 10, (50, size, size - 1))
    a = (columns @ columns.mT).astype(np.float32)
    factors = linalg.cholesky(a).numpy()
    found = ~np.isnan(factors).all((1, 2))
    assert_allclose(factors[found] @ factors[found].mT, a[found], atol=1e-6 * a.max())


def test_a_large_system_has_a_small_residual(rng):
    a, b = rng.normal(size=(101, 101)).astype(np.float32), rng.normal(size=101)
    x = gb.jit(linalg.solve)(a, b).numpy().astype(float)
    assert np.abs(a @ x - b).max() < 1e-6 * np.abs(a).sum(1).max() * np.abs(x).max()
    assert_allclose(linalg.slogdet(a), np.linalg.slogdet(a.astype(float)), rtol=1e-5)


def test_a_small_singular_determinant_has_a_gradient():
    gradient = gb.grad(linalg.det)(np.arange(1.0, 10).reshape(3, 3))
    assert_allclose(gradient, [[-3, 6, -3], [6, -12, 6], [-3, 6, -3]], rtol=1e-5)


@pytest.mark.parametrize("shape", [(0, 0), (2, 0, 0), (0, 3, 3), (0, 9, 9)])
@pytest.mark.parametrize("name", ["inv", "det", "cholesky", "solve"])
def test_empty_matrices_and_batches(name, shape):
    arguments = [np.ones(shape)] * (1 + (name == "solve"))
    ours, numpys = getattr(linalg, name), getattr(np.linalg, name)
    assert ours(*arguments).tolist() == numpys(*arguments).tolist()
    assert gb.grad(lambda *given: ours(*given).sum())(*arguments).shape == shape


@pytest.mark.parametrize("function", [linalg.inv, linalg.det, linalg.cholesky, linalg.solve])
def test_small_matrices_take_one_pass(function):
    arguments = [gb.ones((100, 4, 4))] * (1 + (function is linalg.solve))
    with gb.profile() as profile:
        function(*arguments)
    assert profile.passes == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linalg.inv(np.ones((2, 3))), "inv: .*square matrices, got shape"),
        (lambda: linalg.det(np.ones(3)), "det: .*square"),
        (lambda: linalg.solve(np.eye(3), np.ones(2)), "solve: b must have 3 rows"),
        (lambda: linalg.cholesky(np.eye(2) * 1j), "cholesky: complex64"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(gb.GLBackendError, match=message):
        call()
