import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gb

NUMBERS = st.integers(-(10**6), 10**6).map(lambda n: n / 1000)


@given(NUMBERS, NUMBERS, st.integers(0, 3000))
def test_linspace_is_accurate_near_zero_and_exact_at_its_ends(start, stop, num):
    got, want = gb.linspace(start, stop, num).numpy(), np.linspace(start, stop, num)
    assert_allclose(got, want, rtol=3e-7, atol=1e-12)
    assert_array_equal(got[:: max(1, num - 1)], np.float32(want[:: max(1, num - 1)]))


def test_range():
    assert_array_equal(gb.range(3).numpy(), np.float32([0, 1, 2]), strict=True)
    assert gb.range(-3).shape == gb.range(3, 0, 0.5).shape == gb.range(0, 3, -1).shape == (0,)
    assert gb.range(3, 0).tolist() == [3, 2, 1]
    assert gb.range(16777216, 16777218.5, dtype="int32").tolist() == [16777216, 16777217, 16777218]
    assert_array_equal(gb.range(0, 1, 0.1).numpy(), np.float32(np.arange(10) / 10))


def test_eye():
    assert_array_equal(gb.eye(3).numpy(), np.eye(3, dtype=np.float32), strict=True)
    want = np.broadcast_to(np.eye(3, 2, dtype=bool), (2, 1, 3, 2))
    assert_array_equal(gb.eye(3, 2, [2, 1], "bool").numpy(), want, strict=True)
    assert gb.eye(0, 2).shape == (0, 2)


@pytest.mark.parametrize("indexing", ["xy", "ij"])
@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_meshgrid(indexing, count):
    vectors = [np.arange(size, dtype=np.int32) + size for size in (2, 3, 5)[:count]]
    grids = gb.meshgrid(*vectors, indexing=indexing)
    for got, want in zip(grids, np.meshgrid(*vectors, indexing=indexing), strict=True):
        assert_array_equal(got.numpy(), want, strict=True)


def test_scalar():
    scalars = [gb.scalar(2), gb.scalar(2, "int32"), gb.scalar(True), gb.scalar("a")]
    assert [item.dtype for item in scalars] == ["float32", "int32", "bool", "string"]
    assert [item.item() for item in scalars] == [2, 2, True, b"a"]


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("range", (0, 1, 0), "step must not be 0"),
        ("range", (0, np.inf), "stop must be finite"),
        ("range", (0, 1, 1e-12), "a tensor may have"),
        ("range", (0, 3, 0.5, "int32"), "step must be an integer"),
        ("range", (2**31 - 1, 2**31 + 1, 1, "int32"), "does not fit in int32"),
        ("range", (0, 3, 1, "bool"), "float32 or int32"),
        ("linspace", (0, 1, -1), "num must be at least 0"),
        ("linspace", (np.nan, 1, 3), "start must be finite"),
        ("eye", (-1,), "num_rows"),
        ("scalar", ([1],), "rank 0"),
        ("one_hot", ([0], 2, 0.9, 0.1), "give dtype float32"),
        ("broadcast_args", ([2], [3]), "do not broadcast"),
    ],
)
def test_bad_arguments_are_named(name, arguments, message):
    with pytest.raises(gb.GLBackendError, match=f"^{name}: .*{message}"):
        getattr(gb, name)(*arguments)
