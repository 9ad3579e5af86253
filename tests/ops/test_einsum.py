"""Einsum, and the other linear algebra that is not `matmul`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import glbackend as gb


def check(equation, shapes):
    """Small integers keep float32 exact; and a step of 1 finds the slope of a linear function."""
    rng = np.random.default_rng(0)
    arrays = [rng.integers(-2, 3, shape).astype(np.float32) for shape in shapes]
    want = np.einsum(equation, *arrays)
    got, pullback = gb.vjp(lambda *xs: gb.einsum(equation, *xs), *map(gb.tensor, arrays))
    assert_array_equal(got.numpy(), want, strict=True)
    dy = rng.integers(-2, 3, np.shape(want)).astype(np.float32)
    for index, gradient in enumerate(pullback(gb.tensor(dy))):
        direction = rng.integers(1, 9, shapes[index])
        moved = np.einsum(equation, *arrays[:index], direction, *arrays[index + 1 :])
        assert np.vdot(gradient.numpy(), direction) == np.vdot(moved, dy)


@settings(max_examples=40)
@given(st.lists(st.text("ijkl", max_size=3), min_size=1, max_size=4), st.data())
def test_random_equations(terms, data):
    letters = data.draw(st.permutations(sorted(set("".join(terms)))))
    sizes = {letter: data.draw(st.sampled_from([2, 3, 1, 5])) for letter in letters}
    output = "".join(letters[: data.draw(st.integers(0, len(letters)))])
    check(f"{','.join(terms)}->{output}", [[sizes[letter] for letter in term] for term in terms])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ii", [(3, 3)]),
        ("aB", [(2, 3)]),
        (" i j , j -> i ", [(2, 3), (3,)]),
        ("i...i->...i", [(3, 2, 3)]),
        ("...,...", [(2, 1, 3), (5, 1)]),
        ("ij,jk", [(2, 1), (3, 5)]),
        ("ij,jk", [(2, 0), (0, 5)]),
        ("ij,ij->j", [(1, 3), (0, 3)]),
        ("ij,jk", [(0, 2), (2, 5)]),
        (",".join("i" * 18) + "->i", [(2,)] * 18),
    ],
)
def test_notation(equation, shapes):
    check(equation, shapes)


def test_einsum_avoids_a_product_too_large_to_hold():
    ones = gb.ones([50_000])
    assert gb.einsum("i,j,j->i", ones, ones, ones).numpy().min() == 50_000


def test_the_gradient_of_a_diagonal_keeps_infinity_on_the_diagonal():
    gradient = gb.grad(lambda x: gb.einsum("ii,", x, np.inf))(gb.ones([2, 2]))
    assert gradient.tolist() == [[np.inf, 0], [0, np.inf]]


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ij", "1 operands, got 2"),
        ("ij,j", "'j' .* does not fit shape"),
        ("ij,ij", "index 'i' .* different sizes"),
        ("ii,jk", "index 'i' .* different sizes"),
        ("ij,jk->ii", "must occur once"),
        ("ij,jk->l", "must occur once, and in an input"),
        ("i1,jk", "not letters"),
        ("ij,jk->i->k", "not letters"),
        (None, "must be a string"),
    ],
)
def test_bad_equations_are_named(equation, message):
    with pytest.raises(gb.ArgumentError, match=f"^einsum: .*{message}"):
        gb.einsum(equation, gb.ones([2, 3]), gb.ones([3, 2]))


def test_dot_and_outer_product():
    vector, matrix = np.float32([1, 2, 3]), np.arange(9, dtype=np.float32).reshape(3, 3)
    for a, b in ((vector, vector), (vector, matrix), (matrix, vector), (matrix, matrix)):
        assert_array_equal(gb.dot(a, b).numpy(), np.dot(a, b), strict=True)
    assert_array_equal(gb.outer_product(vector, [4, 5]).numpy(), np.outer(vector, [4, 5]))
    with pytest.raises(gb.ArgumentError, match=r"dot: .*\(3,\).*\(1,\)"):
        gb.dot(vector, [1])


@pytest.mark.parametrize(("lower", "upper"), [(0, 0), (1, -1), (-1, 0), (2**40, 2)])
def test_band_part(lower, upper):
    x = np.full((2, 4, 5), np.inf, np.float32)
    want = np.tril(np.triu(x, -lower if 0 <= lower < 4 else -4), upper if upper >= 0 else 5)
    assert_array_equal(gb.band_part(x, lower, upper).numpy(), want)
    gradient = gb.grad(lambda x: gb.band_part(x, lower, upper).sum())(gb.tensor(x))
    assert_array_equal(gradient.numpy(), want > 0)
