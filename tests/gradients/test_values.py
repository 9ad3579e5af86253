"""The gradients that are reorganised to be cheap, against their plain definitions."""

import itertools
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gb
from glbackend.engine.registry import GRADIENTS
from glbackend.parity import ROWS

SHAPE = (12, 11, 4)
STEPS = range(-2, 12)

READS = {
    "rows": lambda x, i: x[i],
    "columns": lambda x, i: x[:, i - 1],
    "two axes": lambda x, i: x[i, :, i % 4],
    "overlapping, backwards and empty": lambda x, i: x[i + 1 : i - 2 : -1, 1::4],
    "reshapes": lambda x, i: gb.expand_dims(x, 0).reshape(-1, 4)[3 * i],
    "gather": lambda x, i: gb.gather(x, gb.tensor([i, 3, 99]), 1),
    "batched gather": lambda x, i: gb.gather(x, gb.tensor((np.c_[:12] + i) % 6 - 1), 2, 1),
    "gather_nd": lambda x, i: gb.gather_nd(x, gb.tensor([[i, 2], [1, i]])),
    "dynamic slice": lambda x, i: gb.dynamic_slice(x, [2 * i - 3, -i, 1], [2, 2, 4]),
    "a mixture": lambda x, i: [x[i], gb.gather(x, [abs(i)]), x[1, 1], x * 2][i % 2 + 2 * (i < 0)],
}


@pytest.mark.parametrize("name", READS)
def test_many_reads_of_one_tensor(name, rng):
    """A read of numbered elements tells where each of its cotangents must go."""
    read, size = READS[name], np.prod(SHAPE)
    numbers = gb.tensor(np.arange(1.0, size + 1).reshape(SHAPE))
    results, pullback = gb.vjp(lambda x: [read(x, i) for i in STEPS], numbers)
    dys = [rng.integers(-9, 9, y.shape).astype(float) for y in results]
    want = np.zeros(size + 1)
    for i, y, dy in zip(STEPS, results, dys, strict=True):
        factor = read(gb.ones(SHAPE), i).numpy().max(initial=1)
        np.add.at(want, (y.numpy() / factor).astype(int), dy * factor)
    assert_array_equal(pullback(dys)[0], want[1:].reshape(SHAPE))


def test_iteration_to_second_order_under_jit_and_for_complex_numbers():
    x = np.arange(24, dtype=np.float32).reshape(12, 2)
    slope = gb.grad(lambda x: sum(gb.sum(row * row * row) for row in x))
    assert_array_equal(gb.jit(slope)(x), 3 * x * x)
    assert_array_equal(gb.grad(lambda x: gb.sum(slope(x)))(x), 6 * x)
    rows, pullback = gb.vjp(list, x * 1j)
    assert_array_equal(pullback(rows)[0], x * 1j)


def test_waiting_gradients_hold_no_more_than_the_tensor():
    storages, most = [], 0

    @gb.custom_grad
    def noted(x):
        def pullback(dy):
            nonlocal most
            most = max(most, sum(storage() is not None for storage in storages))
            fresh = dy * 1
            storages.append(weakref.ref(fresh))
            return fresh

        return x, pullback

    gb.grad(lambda x: sum(gb.sum(noted(x[:2])) for _ in range(30)))(np.ones(8))
    assert 1 < most <= 5


@pytest.mark.parametrize(
    "batches", [((3,), ()), ((), (2, 3)), ((2, 1), (1, 3)), ((2, 1, 2), (3, 1)), ((0,), (1,))]
)
def test_products_with_broadcast_batches(batches, rng):
    for flags in itertools.product([False, True], repeat=2):
        a, b = (
            rng.integers(-9, 9, (*n, *s)) * 1.0
            for n, s in zip(batches, [(2, 5), (5, 3)], strict=True)
        )

        def turned(*pair, flags=flags):
            return [
                np.swapaxes(x, -1, -2) if flag else x for x, flag in zip(pair, flags, strict=True)
            ]

        y, pullback = gb.vjp(lambda a, b, flags=flags: gb.matmul(a, b, *flags), *turned(a, b))
        dy = rng.integers(-9, 9, y.shape) * 1.0
        da, db = turned(*(gradient.numpy() for gradient in pullback(dy)))
        assert_array_equal(da, summed_to(dy @ np.swapaxes(b, -1, -2), a.shape))
        assert_array_equal(db, summed_to(np.swapaxes(a, -1, -2) @ dy, b.shape))


def summed_to(x, shape):
    x = x.sum(tuple(range(x.ndim - len(shape))))
    return x.sum(tuple(axis for axis, size in enumerate(shape) if size == 1), keepdims=True)


def test_higher_derivatives_of_cumprod_at_several_zeros():
    def along(function, axis):
        return lambda x: gb.grad(function)(x)[axis]

    def last(x):
        return gb.cumprod(x)[-1]

    assert_allclose(gb.grad(along(last, 2))(np.array([0.0, 3, 0, 5])), [15, 0, 0, 0])
    assert_allclose(gb.grad(along(along(last, 2), 1))(np.array([0.0, 0, 0, 5])), [5, 0, 0, 0])


def test_every_gradient_is_checked_to_second_order():
    assert [name for name, row in ROWS.items() if name in GRADIENTS and not row.second_order] == []


@pytest.mark.parametrize("largest", [gb.max, gb.Tensor.max, gb.numpy.max, np.max])
def test_ties_share_the_gradient_of_max(largest):
    slope = gb.grad(lambda x: (x - largest(x)).sum())(np.float32([1, 1, 0]))
    assert slope.tolist() == [-0.5, -0.5, 1]


def test_ties_share_the_gradient_of_min_along_an_axis():
    slope = gb.grad(lambda x: x.min(1).sum())(np.float32([[0, 0, 0, 0], [3, 2, 2, 5]]))
    assert slope.tolist() == [[0.25] * 4, [0, 0.5, 0.5, 0]]
