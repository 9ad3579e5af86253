"""Random graphs give under jit what they give eagerly. They reach every rewrite and limit."""

import numpy as np
import pytest
from passes import forced_profile

import glbackend as gb
from glbackend.common.packing import PackedArray
from glbackend.compiler import formulas, rewrites
from glbackend.compiler.rewrites import budgets, cleanup, constants, maps, winograd
from glbackend.device.families import LLVMPIPE
from glbackend.engine.packed import PackedWeight

SIZES = [0, 1, 1, 2, 3, 4, 4, 5, 8, 8, 12]
SEEDS = range(40)


def fitted(value, shape):
    """`value`, cut or padded to a matrix of this shape."""
    value = value[: shape[0], : shape[1]]
    return gb.pad(
        value, [(0, wanted - size) for wanted, size in zip(shape, value.shape, strict=True)], 0.5
    )


def weights(*shape):
    return gb.tensor(np.cos(np.arange(np.prod(shape))).reshape(shape) / 4)


def packed(*shape):
    codes = np.arange(np.prod(shape)).reshape(shape) % 7 - 3
    return PackedWeight(gb.backend(), PackedArray(codes.astype(np.int8), 8)).tensor() * 0.5


def convolved(a):
    picture = gb.pad(fitted(a, (3, 4)).reshape(1, 2, 2, 3), [(0, 0), (1, 1), (0, 1), (0, 0)])
    return gb.conv2d(picture, weights(2, 2, 3, 4)).reshape(6, 4)


def filtered(a):
    picture = fitted(a, (6, 8)).reshape(1, 3, 4, 4)
    return gb.conv2d(picture, weights(3, 3, 4, 4), pad="same").reshape(12, 4)


def written(a, b):
    row = fitted(b, (min(1, a.shape[0]), a.shape[1]))
    return gb.dynamic_update_slice(a, row, [gb.cast(gb.sum(b > 0), "int32") % 3, 0])


STEPS = [
    lambda a, b: a + fitted(b, a.shape),
    lambda a, b: a * fitted(b, (1, a.shape[1])) - fitted(b, (a.shape[0], 1)),
    lambda a, b: gb.tanh(a) * gb.tanh(a),
    lambda a, b: gb.where(a > 0.123, a, gb.sum(weights(3) * 2)),
    lambda a, b: a.T,
    lambda a, b: a[::-1, 1:],
    lambda a, b: a.reshape(a.shape[::-1]).T,
    lambda a, b: gb.concat([a, fitted(b, (a.shape[0], 3))], 1),
    lambda a, b: a - gb.sum(a * a, 0, True) / 16,
    lambda a, b: gb.sum(gb.sin(a).T, 1, True),
    lambda a, b: gb.tanh(a @ fitted(b, (8, a.shape[1])).T + weights(8)),
    lambda a, b: a @ (weights(4, a.shape[1]) * 0.5).T,
    lambda a, b: gb.tanh(gb.relu(fitted(a, (3, 4)) @ weights(4, 4)) @ weights(4, 4)) + b.sum(),
    lambda a, b: gb.softmax(fitted(a, (2, 5))) + 1,
    lambda a, b: (fitted(a, (3, 6)) @ weights(6, 5))[::-1],
    lambda a, b: convolved(a),
    lambda a, b: filtered(a),
    lambda a, b: gb.relu(fitted(a, (3, 4)) @ weights(4, 4) + 1) @ weights(4, 4) + 1,
    lambda a, b: fitted(a, (2, 40)) @ packed(40, 28) / 16,
    lambda a, b: fitted(b, (3, 4)) + (weights(4) + fitted(a, (3, 4)) @ weights(4, 4)),
    written,
]


def random_graph(seed):
    rng = np.random.default_rng(seed)
    arrays = [rng.normal(size=rng.choice(SIZES, 2)).astype(np.float32) for _ in range(3)]
    steps = [(STEPS[rng.integers(len(STEPS))], *rng.integers(1, 4, 2)) for _ in range(7)]

    def function(*values):
        values = [written(*values[:2]), *values[1:]]
        for step, first, second in steps:
            values.append(step(values[-first], values[-second]))
        return values[0], values[-1], values[-3]

    return function, arrays


@pytest.fixture(autouse=True)
def winograd_at_any_size(monkeypatch):
    monkeypatch.setattr(winograd, "_FEWEST_PATCHES", 1)
    with forced_profile(LLVMPIPE, "auto", winograd_channels=1, winograd_saving=1):
        yield


def assert_captures_rightly(function, arrays):
    want = function(*map(gb.tensor, arrays))
    for got, wanted in zip(gb.jit(function, donate=0)(*arrays), want, strict=True):
        assert got.shape == wanted.shape
        np.testing.assert_allclose(got.numpy(), wanted.numpy(), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_graph_gives_what_eager_gives(seed):
    assert_captures_rightly(*random_graph(seed))


def describe(graph):
    return [(node.work, node.output.is_half, len(node.inputs)) for node in graph.nodes], [
        (storage.buffer is not None, value.is_inline) for value, storage in graph.constants.items()
    ]


def test_those_graphs_reach_every_rewrite(monkeypatch):
    reached = set()

    def watched(rewrite):
        def run(graph):
            before, result = describe(graph), rewrite(graph)
            assert cleanup.drop_unused(result).nodes == result.nodes, rewrite
            if describe(result) != before:
                reached.add(rewrite)
            return result

        return run

    wanted = {*rewrites.GENERAL_REWRITES, *rewrites.EXACT_REWRITES}
    for name in ("GENERAL_REWRITES", "EXACT_REWRITES"):
        monkeypatch.setattr(rewrites, name, tuple(map(watched, getattr(rewrites, name))))
    # Fragment shaders leave results in blocks, and programs are shared only under "auto".
    for dispatch, precision in (("fragment", "float16"), ("auto", "float32")):
        with forced_profile(gb.backend().device_profile, dispatch):
            for function, arrays in map(random_graph, SEEDS):
                gb.trace(gb.jit(function, donate=0, precision=precision), *arrays)
    assert {rewrite.__name__ for rewrite in wanted - reached} == set()


LIMITS = [
    (formulas, {"_MOST_TERMS": 5}),
    (formulas, {"_MOST_INPUTS": 2}),
    (formulas, {"MAX_INPUTS": 2}),
    (formulas, {"_MOST_VIEW_AXES": 3}),
    (maps, {"_RECOMPUTE_TIMES": 1}),
    (maps, {"_RECOMPUTE_READS": 0}),
    (maps, {"_RECOMPUTE_TERMS": 1}),
    (maps, {"_LEAST_COSTLY_SIZE": 1, "_RECOMPUTE_READS": 1}),
    (budgets, {"_LONG_SHADER": 1}),
    (budgets, {"_MOST_SCATTERED": 0, "_LEAST_SELECTIONS": 1}),
    (constants, {"_LARGEST_FOLDED_SPREAD": 0, "_LEAST_SPREAD": 0}),
]


@pytest.mark.parametrize(("module", "limits"), LIMITS, ids=[next(iter(row[1])) for row in LIMITS])
def test_a_graph_that_meets_a_limit_stays_right(module, limits, monkeypatch):
    """Each limit is lowered until one of the graphs is compiled differently because of it."""
    for function, arrays in map(random_graph, SEEDS):
        usual = str(gb.trace(function, *arrays))
        with monkeypatch.context() as lowered:
            for name, value in limits.items():
                lowered.setattr(module, name, value)
            if str(gb.trace(function, *arrays)) != usual:
                return assert_captures_rightly(function, arrays)
    pytest.fail("no graph meets this limit")
