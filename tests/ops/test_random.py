from statistics import NormalDist

import numpy as np
import pytest
from costs import blank, cost_of
from numpy.testing import assert_allclose, assert_array_equal

import glbackend as gb
from glbackend.parity.rows.random import threefry

COUNT = 40_000
normal_cdf = np.vectorize(NormalDist().cdf)


def assert_uniform(values):
    """Kolmogorov and Smirnov's test, at the 0.1% level."""
    assert (
        np.abs(np.sort(values) - np.linspace(0, 1, len(values))).max() < 1.95 / len(values) ** 0.5
    )


def assert_frequencies(draws, chances):
    """Within four standard deviations, which for a chance of 0 is never."""
    expected = len(draws) * np.asarray(chances)
    assert (abs(np.bincount(draws, minlength=len(chances)) - expected) <= 4 * expected**0.5).all()


def test_the_reference_generator_gives_the_published_answers():
    zeros, ones = np.zeros((1, 4)), np.full((1, 4), 2**32 - 1)
    assert threefry([0] * 4, zeros).tolist() == [[0x9C6CA96A, 0xE17EAE66, 0xFC10ECD4, 0x5256A7D8]]
    assert threefry([-1] * 4, ones).tolist() == [[0x2A881696, 0x57012287, 0xF6C7446E, 0xA16A6732]]


def test_continuous_distributions():
    assert_uniform((gb.random_uniform(COUNT, -2, 6, seed=1).numpy() + 2) / 8)
    assert_uniform(normal_cdf((gb.random_normal(COUNT, 3, 2, seed=1).numpy() - 3) / 2))
    truncated = (gb.truncated_normal(COUNT, 3, 2, seed=1).numpy() - 3) / 2
    assert abs(truncated).max() <= 2
    assert_uniform((normal_cdf(truncated) - normal_cdf(-2)) / (1 - 2 * normal_cdf(-2)))


def test_rounding_never_reaches_maxval():
    values = gb.random_uniform(1000, 2**23, 2**23 + 2, seed=0).numpy()
    assert set(values.tolist()) == {2**23, 2**23 + 1}


def test_integers_are_unbiased_over_small_and_huge_ranges():
    assert_frequencies(gb.random_uniform_int(COUNT, -3, 4, seed=2).numpy() + 3, [1 / 7] * 7)
    huge = gb.random_uniform_int(COUNT, -(2**31), 2**30, seed=2).numpy().astype(np.int64) + 2**31
    assert_frequencies(huge % 3, [1 / 3] * 3)
    assert_frequencies(huge >> 30, [1 / 3] * 3)


def test_nearby_seeds_neighbours_and_other_ops_are_unrelated():
    streams = [gb.random_uniform(COUNT, seed=seed).numpy() for seed in (0, 1, 2, -1, 0.5, 2**40)]
    streams += [np.roll(streams[0], shift) for shift in (1, 2, 4)]
    streams += [gb.truncated_normal(COUNT, seed=0), gb.dropout(gb.ones(COUNT), 0.5, seed=0)]
    assert abs(np.corrcoef(streams) - np.eye(len(streams))).max() < 4 / COUNT**0.5


def test_a_seed_repeats_and_no_seed_does_not():
    first = gb.random_normal((3, 5), seed=7).numpy()
    for seed in (7, 7.0, np.int64(7), np.array(7), gb.tensor(7)):
        assert_array_equal(gb.random_normal(15, seed=seed), first.ravel())
    assert gb.random_normal(8).tolist() != gb.random_normal(8).tolist()


@pytest.mark.parametrize(
    "draw", [lambda x, seed: gb.dropout(x, 0.5, seed=seed), lambda x, s: gb.multinomial(x, 20, s)]
)
def test_jit_takes_the_seed_as_an_argument_and_refuses_none(draw):
    x, captured = gb.ones(33), gb.jit(draw)
    for seed in range(3):
        assert_array_equal(captured(x, gb.tensor(seed)), draw(x, seed))
    with pytest.raises(gb.CaptureError, match="need a seed"):
        gb.jit(lambda x: draw(x, None))(x)


def test_multinomial_frequencies():
    chances = np.array([0.5, 0, 0.3, 0.2, 0])
    logits = np.log(chances, where=chances > 0, out=np.full(5, -np.inf)) + 1000
    draws = gb.multinomial([logits, logits], COUNT, seed=3).numpy()
    assert_frequencies(draws[0], chances)
    assert_frequencies((draws[0] == draws[1]).astype(int), [0.62, 0.38])
    assert_frequencies(gb.multinomial(chances, COUNT, 3, normalized=True).numpy(), chances)


def test_multinomial_finds_a_few_classes_among_many():
    chances = np.zeros(100_003)
    chances[[0, 65_536, 100_002]] = 0.2, 0.3, 0.5
    assert_frequencies(gb.multinomial(chances, 5000, 4, normalized=True).numpy(), chances)


def test_multinomial_stays_in_range_on_degenerate_rows():
    rows = [[0, np.inf, 0], [-np.inf] * 3, [np.nan] * 3]
    draws = gb.multinomial(rows, 50, seed=5).tolist()
    assert list(map(set, draws)) == [{1}, {0, 1, 2}, {0}]


def test_dropout_and_its_gradient():
    x = gb.ones(COUNT)
    y, pullback = gb.vjp(lambda x: gb.dropout(x, 0.2, seed=6), x)
    assert set(y.tolist()) == {0, 1.25}
    assert_frequencies((y.numpy() > 0).astype(int), [0.2, 0.8])
    assert_array_equal(pullback(x)[0], y)
    assert_array_equal(gb.dropout(x * np.inf, 0.2, seed=6).numpy() == 0, y.numpy() == 0)


def test_dropout_shares_noise_along_axes():
    y = gb.dropout(gb.ones((40, 3)), 0.5, (None, 1), seed=7)
    assert set(map(tuple, y.tolist())) == {(0, 0, 0), (2, 2, 2)}


def test_gradients_reach_the_mean_and_deviation():
    slopes = gb.grad(lambda p: gb.random_normal(9, *p, seed=8).sum())([gb.ones(()), gb.ones(())])
    assert_allclose([s.item() for s in slopes], [9, gb.random_normal(9, seed=8).sum().item()])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gb.random_uniform(2, 1, 0), "finite and in order"),
        (lambda: gb.random_uniform(2, dtype="bool"), "float32 or int32"),
        (lambda: gb.random_uniform_int(2, 3, 3), r"\[3, 3\) must hold at least one value"),
        (lambda: gb.random_normal(2, seed="7"), "seed must be a number"),
        (lambda: gb.random_normal(2, seed=gb.tensor(1.5)), "seed must be int32"),
        (lambda: gb.random_normal(2, seed=gb.tensor([1, 2])), "seed must have rank 0"),
        (lambda: gb.multinomial(np.zeros((2, 0)), 1), "no classes"),
        (lambda: gb.dropout([1.0], 1), "rate must be at least 0 and below 1"),
        (lambda: gb.dropout([1.0, 2.0], 0.5, (3,)), "does not broadcast"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(gb.GLBackendError, match=message):
        call()


def test_few_classes_are_not_padded_past_the_size_limit():
    _, cost = cost_of(lambda logits: gb.multinomial(logits, 1, seed=1), blank(2**26, 2))
    assert cost.largest == 2**27
