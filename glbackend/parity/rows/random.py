from __future__ import annotations

import math
from statistics import NormalDist

import numpy as np

from ...common.dtypes import Array
from ...common.shapes import Shape
from ..table import case, normal, row, uniform

_ROTATIONS = [(10, 26), (11, 21), (13, 27), (23, 5), (6, 20), (17, 11), (25, 10), (18, 20)]


def threefry(key: list[int], counters: Array) -> Array:
    """Threefry-4x32-20 of each row of `counters`."""
    keys = np.array(key).astype(np.uint32)
    keys = np.append(keys, np.bitwise_xor.reduce(keys) ^ np.uint32(0x1BD11BDA))
    words: Array = counters.astype(np.uint32) + keys[:4]
    for step in range(20):
        partners = (3, 1) if step % 2 else (1, 3)
        for a, b, bits in zip((0, 2), partners, _ROTATIONS[step % 8], strict=True):
            words[:, a] += words[:, b]
            words[:, b] = (words[:, b] << bits | words[:, b] >> 32 - bits) ^ words[:, a]
        if step % 4 == 3:
            words += np.roll(keys, -(step // 4 + 1))[:4]
            words[:, 3] += step // 4 + 1
    return words


def _bits(seed: Array | int, stream: int, count: int, draw: int = 0) -> Array:
    counters = np.array([(position, draw, 0, 0) for position in range(count)])
    return threefry([int(seed), stream, 0, 0], counters)


def _fractions(seed: Array | int, stream: int, count: int, draw: int = 0) -> Array:
    return (_bits(seed, stream, count, draw) >> 8) / 2**24


def _first(values: Array, shape: Shape) -> Array:
    return values.ravel()[: math.prod(shape)].reshape(shape)


@row(
    "RandomUniform",
    case(7, shape=(3, 67)),
    case(-(2**31), shape=(5,), minval=-3e38, maxval=3e38),
)
def random_uniform(seed: Array, shape: Shape, minval: float = 0, maxval: float = 1) -> Array:
    return minval + (maxval - minval) * _first(_fractions(seed, 0, math.prod(shape)), shape)


@row(
    "RandomUniformInt",
    case(7, shape=(3, 67), minval=-2, maxval=5),
    case(8, shape=(99,), minval=-(2**31), maxval=2**30 + 12_345),
    case(9, shape=(5,), minval=-(2**31), maxval=2**31),
)
def random_uniform_int(seed: Array, shape: Shape, minval: int, maxval: int) -> Array:
    high, low = (_bits(seed, 1, math.prod(shape), draw).astype(object) for draw in (0, 1))
    return _first(minval + ((high << 32 | low) * (maxval - minval) >> 64), shape).astype(np.int64)


@row("RandomStandardNormal", case(7, shape=(3, 667)), case(-1, shape=()))
def random_standard_normal(seed: Array, shape: Shape) -> Array:
    radial, angular = _fractions(seed, 2, math.prod(shape)).reshape(-1, 2).T
    points = np.sqrt(-2 * np.log1p(-radial)) * np.exp(2j * np.pi * angular)
    return _first(points.view(np.float64), shape)


@row("TruncatedNormal", case(7, shape=(3, 667)))
def truncated_normal(seed: Array, shape: Shape) -> Array:
    tail, fractions = NormalDist().cdf(-2), _first(_fractions(seed, 3, math.prod(shape)), shape)
    return np.asarray(np.vectorize(NormalDist().inv_cdf)(tail + (1 - 2 * tail) * fractions))


@row("RandomBernoulli", case(7, shape=(3, 67), probability=0.25))
def random_bernoulli(seed: Array, shape: Shape, probability: float) -> Array:
    return _first(_fractions(seed, 4, math.prod(shape)), shape) < probability


@row(
    "Multinomial",
    case(normal(3, 5), num_samples=21, seed=7),
    case(uniform(0, 1, 2, 37), num_samples=9, seed=-1, normalized=True),
    case(normal(1, 70_001), num_samples=9, seed=7),
)
def multinomial(logits: Array, num_samples: int, seed: int, normalized: bool = False) -> Array:
    """Picks each index's base-4 digits in turn, two with every draw of the generator."""
    weights = logits if normalized else np.exp(logits)
    levels = max(1, math.ceil((logits.shape[1] - 1).bit_length() / 4))
    draws = [_fractions(seed, 5, len(logits) * num_samples, level) for level in range(levels)]
    result = np.zeros((len(logits), num_samples), int)
    for sample, place in enumerate(np.ndindex(result.shape)):
        for digit in reversed(range(2 * levels)):
            starts = result[place] + 4**digit * np.arange(4)
            ends = np.cumsum([weights[place[0], at : at + 4**digit].sum() for at in starts])
            target = ends[-1] * draws[digit // 2][sample, 1 - digit % 2]
            result[place] = starts[np.searchsorted(ends, target, side="right")]
    return result
