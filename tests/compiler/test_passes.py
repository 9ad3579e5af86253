"""How many passes captured functions take. Each is checked against its eager result too."""

import cProfile

import numpy as np
import pytest
from passes import checked_passes, forced_profile, passes_of

import glbackend as gb
from benchmarks.mobilenet import INPUT_SHAPE, MobileNet
from glbackend.compiler.memory import assign_textures
from glbackend.device.families import INTEL


def random_move(rng, x):
    axis = int(rng.integers(x.ndim))
    extent, before = x.shape[axis], (slice(None),) * axis
    perm, start = rng.permutation(x.ndim).tolist(), int(rng.integers((extent + 1) // 2))
    pads, value = rng.integers(0, 3, (x.ndim, 2)).tolist(), float(rng.integers(3))
    shape = rng.permutation(x.shape).tolist()
    moves = [
        lambda x: gb.transpose(x, perm),
        lambda x: x[(*before, slice(start, None))],
        lambda x: x[(*before, slice(None, None, 2))],
        lambda x: gb.reverse(x, [axis]),
        lambda x: gb.pad(x, pads, value),
        lambda x: x.reshape(shape),
        lambda x: gb.tanh(x) + 1,
        lambda x: x * gb.sigmoid(x),
    ]
    return moves[rng.integers(len(moves))]


@pytest.mark.parametrize("seed", range(25))
def test_a_chain_of_moves_and_maps_is_one_pass(seed):
    rng = np.random.default_rng(seed)
    start = x = gb.tensor(rng.normal(size=rng.choice([2, 3, 4, 5, 8], 3)))
    moves = []
    for _ in range(6):
        moves.append(random_move(rng, x))
        x = moves[-1](x)

    def chain(x):
        for move in moves:
            x = move(x)
        return x

    assert checked_passes(chain, start) <= 1


@pytest.mark.parametrize(
    "undone",
    [
        lambda x: x.T.T,
        lambda x: x[::-1][::-1],
        lambda x: gb.pad(x, [[1, 2], [3, 0]])[1:-2, 3:],
        lambda x: x.reshape(3, 2, 5).transpose(1, 0, 2).transpose(1, 0, 2),
    ],
)
def test_moves_that_cancel_are_no_pass(undone, rng):
    assert checked_passes(undone, rng.normal(size=(6, 5))) == 0


def network(weights, channels_first):
    """Residuals, pools, a pad, a join and a squeeze-and-excite gate."""
    last, first = (0, 2, 3, 1), (0, 3, 1, 2)
    channels, space = (1, (2, 3)) if channels_first else (3, (1, 2))
    per_channel = (-1, 1, 1) if channels_first else (-1,)
    pads = [[int(axis in space)] * 2 for axis in range(4)]

    def spatial(op, x, *arguments):
        if not channels_first:
            return op(x, *arguments)
        return op(x.transpose(last), *arguments).transpose(first)

    def forward(x):
        for filters, wide, bias in weights:
            y = gb.relu(spatial(gb.conv2d, gb.pad(x, pads), filters) + bias.reshape(per_channel))
            y = y * gb.sigmoid(gb.mean(y, space, True))
            joined = gb.concat([y, spatial(gb.max_pool, x, 3, 1, "same")], channels)
            x = gb.tanh(spatial(gb.conv2d, joined, wide) + x)
        return x

    return forward


@pytest.mark.parametrize("depth", [1, 5])
def test_channels_first_costs_two_passes_at_most(depth, dispatch, rng):
    shapes = [(3, 3, 8, 8), (1, 1, 16, 8), (8,)]
    weights = [[gb.tensor(rng.normal(size=shape) / 4) for shape in shapes] for _ in range(depth)]
    x = rng.normal(size=(2, 12, 14, 8))
    last = checked_passes(network(weights, False), x)
    assert checked_passes(network(weights, True), x.transpose(0, 3, 1, 2)) <= last + 2


@pytest.mark.parametrize(
    "layer",
    [
        lambda x, conv: x + conv(x),
        lambda x, conv: gb.relu(conv(x) + 1) + x,
        lambda x, conv: gb.relu(x + conv(gb.relu(conv(x)))),
        lambda x, conv: x + conv(gb.relu(x)),
    ],
)
def test_a_channels_first_residual_network_costs_two_passes_at_most(layer, rng):
    filters = gb.tensor(rng.normal(size=(3, 3, 8, 8)) / 8)

    def layers(x, data_format):
        for _ in range(5):
            x = layer(x, lambda x: gb.conv2d(x, filters, 1, "same", data_format=data_format))
        return x

    x = rng.normal(size=(1, 8, 8, 8))
    last = len(gb.trace(layers, x, "NHWC").nodes)
    assert checked_passes(lambda x: layers(x, "NCHW"), x) <= last + 2


def test_a_long_chain_is_cut_into_pieces_that_share_a_short_shader(no_programs, rng):
    def chain(x):
        for _ in range(200):
            x = x * 0.99 + gb.sin(x) * 0.01
        return x

    x = gb.tensor(rng.normal(size=64))
    gb.jit(chain)(x).numpy()
    assert gb.memory().programs <= 3
    assert max(len(node.work.epilogue) for node in gb.trace(chain, x).nodes) < 40
    assert checked_passes(chain, x) <= 70


def test_the_work_of_a_capture_grows_with_its_length():
    def calls(steps):
        def unrolled(x):
            for _ in range(steps):
                x = gb.tanh(x @ x) + gb.exp(x)
            return gb.sum(x)

        counter = cProfile.Profile()
        counter.runcall(lambda: assign_textures(gb.trace(gb.grad(unrolled), np.ones((4, 4))).graph))
        return sum(entry.callcount for entry in counter.getstats())

    calls(2)
    assert calls(300) < 11 * calls(30)


@pytest.mark.parametrize(
    "reduce", [gb.sum, gb.mean, gb.max, gb.argmax, lambda x, axis: gb.any(x > 9, axis)]
)
@pytest.mark.parametrize("axis", [0, 1])
def test_a_reduction_computes_its_producer(reduce, axis, rng):
    a, b = rng.normal(size=(2, 30, 22))
    alone = passes_of(gb.jit(lambda a: gb.sum(a, axis)), gb.tensor(a))
    assert checked_passes(lambda a, b: reduce(gb.exp(a - b) * b[0], axis), a, b) == alone


def test_repeated_subexpressions_are_computed_once(rng):
    a, b = rng.normal(size=(2, 16, 16))
    once = checked_passes(lambda a, b: gb.softmax(a @ b) * 2, a, b)
    assert checked_passes(lambda a, b: gb.softmax(a @ b) + gb.softmax(a @ b), a, b) == once


def test_a_stencil_is_not_recomputed_at_every_level(rng):
    def differences(x):
        for _ in range(12):
            x = x[1:] - x[:-1]
        return x

    x = rng.normal(size=(40, 4))
    assert checked_passes(differences, x) <= 12
    assert max(len(node.work.epilogue) for node in gb.trace(differences, x).nodes) < 20


@pytest.mark.parametrize("channels", [3, 64])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("dispatch", ["compute"], indirect=True)
def test_a_convolution_with_all_around_it_is_one_pass(channels, stride, dispatch, rng):
    filters, bias = gb.tensor(rng.normal(size=(3, 3, channels, 8))), gb.tensor(rng.normal(size=8))

    def layer(x, skip):
        padded = gb.pad(x, [[0, 0], [1, 0], [0, 1], [0, 0]])
        return gb.relu(gb.conv2d(padded, filters, stride, "same") + bias) + skip

    x, skip = (
        rng.normal(size=(1, 9, 11, channels)),
        rng.normal(size=(1, 10 // stride, 12 // stride, 8)),
    )
    assert checked_passes(layer, x, skip) == 1
    with forced_profile(INTEL):
        assert checked_passes(layer, x, skip) == 1


@pytest.mark.parametrize("rows", [1, 37])
@pytest.mark.parametrize("dispatch", ["compute"], indirect=True)
def test_a_product_with_all_around_it_is_one_pass(rows, dispatch, rng):
    w, bias = gb.tensor(rng.normal(size=(12, 301))), gb.tensor(rng.normal(size=12))
    x, skip = rng.normal(size=(rows, 301)), rng.normal(size=(rows, 12))
    assert checked_passes(lambda x, skip: gb.relu(x @ w.T + bias) + skip, x, skip) == 1


def test_mobilenet_takes_a_pass_a_layer(dispatch, tmp_path):
    model = gb.load_model(MobileNet().save(tmp_path))
    assert len(gb.trace(model.predict, np.zeros(INPUT_SHAPE, np.float32)).nodes) <= 70


def test_a_trace_and_a_profile_show_shapes(rng):
    def layer(x, w):
        return gb.sum(gb.relu(x @ w), 1)

    x, w = gb.tensor(rng.normal(size=(6, 8))), gb.tensor(rng.normal(size=(8, 12)))
    assert str(gb.trace(layer, x, w)).splitlines() == [
        "graph(x0: float32[6, 8], x1: float32[8, 12]):",
        "  v0: float32[6, 12] = BatchMatMul+Relu(x0[6, 8], x1[8, 12])  # BlockProductProgram",
        "  v1: float32[6] = Sum(v0[6, 12])  # ReduceRowsProgram",
        "  return v1",
    ]
    with gb.profile() as profile:
        gb.jit(layer)(x, w)
    assert "(6, 8), (8, 12) -> (6, 12)" in str(profile)
    assert [timed.output_shape for timed in profile.timeline] == [(6, 12), (6,)]


def test_complex_arithmetic_keeps_its_pairs_under_moves(rng):
    z = (rng.normal(size=(3, 5)) + 1j * rng.normal(size=(3, 5))).astype(np.complex64)
    checked_passes(lambda z: (gb.imag(z * z), gb.real((z.T / z[0, 0])[::-1]) + 1), z)


def test_a_join_takes_in_only_a_few_reads_that_fetch_each_lane_apart():
    def join(*parts):
        return gb.concat([part.T for part in parts], 1)

    rng = np.random.default_rng(0)
    parts = [rng.standard_normal((8, 12), np.float32) for _ in range(4)]
    assert checked_passes(join, *parts[:3]) == 1
    assert checked_passes(join, *parts) == 2
