"""`tensor[key]` against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices
from numpy import s_
from numpy.testing import assert_array_equal

import glbackend as gb

X = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)
PAIR = np.array([1, -2])
MASK = X[0, :, :, 0] % 2 == 0


def check(x, key, our_key=None):
    """`x` must hold its own flat indices, so that the result says where each gradient goes."""
    want = np.asarray(x[key])
    got, pullback = gb.vjp(lambda x: x[key if our_key is None else our_key], gb.tensor(x))
    assert_array_equal(got.numpy(), want, strict=True)
    dy = want + 1
    sums = np.bincount(want.astype(int).ravel(), np.ravel(dy), x.size)
    assert_array_equal(pullback(gb.tensor(dy))[0].numpy(), sums.reshape(x.shape))


@settings(max_examples=60)
@given(array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=6), st.data())
def test_basic_subscripts(shape, data):
    x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    check(x, data.draw(basic_indices(shape, allow_newaxis=True)))


@pytest.mark.parametrize(
    "key",
    [
        s_[:: 10**30, -(10**30) : 10**30, :: -(10**12)],
        s_[np.int64(1), np.array(-1)],
        [1, 1, -2],
        [],
        s_[:, [], 0],
        s_[:, np.uint8([[2], [0]])],
        s_[:, PAIR, PAIR],
        s_[:, PAIR[:, None], [0, 3, 3]],
        s_[:, PAIR, :, PAIR],
        s_[0, :, PAIR],
        s_[:, 0, PAIR],
        s_[:, PAIR, None, PAIR],
        s_[:, PAIR, ..., PAIR, :],
        s_[None, ..., ::-2, PAIR],
        X > 50,
        X < 0,
        [True, False],
        s_[:, MASK],
        s_[1, MASK, 1::2],
        s_[PAIR, :, :, np.array([True, False, False, True, False])],
        s_[:, np.array(True)],
        False,
    ],
    ids=lambda key: "".join(str(key).split())[:40],
)
def test_advanced_subscripts(key):
    check(X, key)
    items = key if isinstance(key, tuple) else (key,)
    check(X, key, tuple(gb.tensor(i) if isinstance(i, np.ndarray) else i for i in items))


def test_tensors_of_indices_stay_on_the_gpu():
    pick = gb.jit(lambda x, i: x[i, [i, 0]])
    x = gb.tensor([[1, 2], [3, 4]])
    assert [pick(x, gb.tensor(i)).tolist() for i in (0, -1, 2, -3)] == [
        [1, 1],
        [4, 3],
        [0, 0],
        [0, 0],
    ]


def test_iteration():
    assert [row.tolist() for row in gb.tensor([[1, 2], [3, 4]])] == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (2, r"index 2 is out of range for axis 0 of shape \(2, 3, 4, 5\)"),
        (s_[..., -6], "index -6 is out of range for axis 3"),
        (10**30, "out of range"),
        (s_[:, [0, 3]], "index 3 is out of range for axis 1"),
        (s_[0, 0, 0, 0, 0], "5 indices are too many"),
        (s_[..., ...], "only one Ellipsis"),
        (MASK, r"mask of shape \(3, 4\)"),
        (s_[[0, 1], [0, 1, 2]], "do not broadcast"),
        (1.0, "got float"),
        ("a", "got str"),
        ([[0], [0, 1]], "ragged"),
    ],
)
def test_bad_subscripts_raise_index_errors(key, message):
    with pytest.raises(IndexError, match=message) as raised:
        gb.tensor(X)[key]
    assert isinstance(raised.value, gb.GLBackendError)


@pytest.mark.parametrize(("key", "message"), [(s_[::0], "not be 0"), (s_[0.5:], "an integer")])
def test_bad_slices_are_named(key, message):
    with pytest.raises(gb.ArgumentError, match=message):
        gb.tensor(X)[key]
