"""`tiled` gives the untiled result, in the memory of a tile, or says why it cannot."""

import numpy as np
import pytest
from graphs import Graph
from picture_networks import (
    across_channels,
    channels_first,
    conv,
    enlarged,
    enlargements,
    graph_model,
    kinds_of_convolution,
    kinds_of_padding,
    onnx_model,
    shrinking,
    u_net,
    upscaler,
    weights,
    within_a_pixel,
)
from PIL import Image
from support import run_script

import glbackend as gb
from glbackend.cli import main
from glbackend.common.dtypes import FLOAT32
from glbackend.tiling.functions import picture_function
from glbackend.tiling.planning import plan_tiles


def assert_same(got, wanted):
    for a, b in zip(gb.tree_leaves(got), gb.tree_leaves(wanted), strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        np.testing.assert_allclose(a.numpy(), b.numpy(), rtol=1e-4, atol=1e-5)


def several_results(x):
    scores = gb.softmax(conv(x, 3, 4))
    slopes = x[:, 1:] - x[:, :-1]
    return {"classes": gb.argmax(scores, 3)[0], "slopes": slopes.transpose(0, 3, 2, 1)}


def dense_layers(x):
    flat = conv(x, 3, 4).reshape(-1, 4) @ weights(4, 3)
    return gb.einsum("nhwc,dc->nhwd", gb.layer_norm(flat).reshape(x.shape), weights(2, 3))


def unshuffled(x):
    _, height, width, _ = x.shape
    blocks = x.reshape(1, height // 5, 5, width // 2, 2, 3).transpose(0, 1, 3, 2, 4, 5)
    return conv(blocks.reshape(1, height // 5, width // 2, 30), 3, 3)


def patterned(x):
    """A constant that repeats across the picture, and a resize by a table."""
    x = x * (np.arange(x.shape[1]) % 3)[:, None, None]
    table = (np.arange(x.shape[2] * 2)[:, None] // 2 + [-2, 1]).clip(0, x.shape[2] - 1)
    return gb.gather(x, table, 2).sum(3)


def counting_padding(x):
    ones = gb.ones((1, *x.shape[1:3], 1))
    return x / gb.conv2d(ones, np.ones((5, 3, 1, 1)), pad="same")


def by_a_fraction(x):
    return gb.resize_bilinear(x, (x.shape[1] * 2 // 5, x.shape[2] * 3 // 2), False, True)


@pytest.mark.parametrize(
    "function",
    [
        *(upscaler, kinds_of_convolution, kinds_of_padding, enlargements, channels_first),
        *(within_a_pixel, u_net, shrinking, several_results, dense_layers, unshuffled),
        *(patterned, counting_padding, by_a_fraction, across_channels),
    ],
)
def test_the_result_is_the_untiled_one(function, rng):
    x = rng.random((1, 55, 62, 3), np.float32)
    directions = plan_tiles(picture_function(function), x.shape, FLOAT32, tile=16, overlap=None)
    assert all(len(direction.starts) > 1 for direction in directions)
    assert_same(gb.tiled(function, tile=16)(x), function(gb.tensor(x)))


@pytest.mark.parametrize("overlap", [None, 1])
@pytest.mark.parametrize(
    ("shape", "is_first"), [((1, 3, 40, 8), False), ((1, 3, 40, 2), True), ((1, 8, 20, 30), True)]
)
def test_the_channels_are_found_at_either_end(shape, is_first, overlap, rng):
    def function(x):
        return conv(x.transpose(0, 2, 3, 1), 3, 4) if is_first else conv(x, 3, 4)

    x = gb.tensor(rng.random(shape))
    assert_same(gb.tiled(function, tile=8, overlap=overlap)(x), function(x))


@pytest.mark.parametrize(
    "resize, options",
    [
        (gb.resize_bicubic, {}),
        (gb.resize_bicubic, {"half_pixel_centers": False}),
        (gb.resize_bicubic, {"convention": "pillow"}),
        (gb.resize_area, {}),
        (gb.resize_area, {"convention": "tensorflow"}),
    ],
)
def test_cubic_and_area_resizes(resize, options, rng):
    def function(x):
        return resize(conv(x, 3, 1), (x.shape[1] * 2 // 5, x.shape[2] * 3 // 2), **options)

    x = rng.random((1, 75, 42, 3), np.float32)
    assert_same(gb.tiled(function, tile=24)(x), function(gb.tensor(x)))


@pytest.mark.parametrize("height", [64, 57])
def test_a_function_may_pad_its_picture_to_a_multiple(height, rng):
    def function(x):
        _, rows, columns, _ = x.shape
        padded = gb.mirror_pad(x, [(0, 0), (0, -rows % 8), (0, -columns % 8), (0, 0)], "reflect")
        return conv(padded, 3, 3)[:, :rows, :columns]

    x = rng.random((1, height, 150, 3), np.float32)
    directions = plan_tiles(picture_function(function), x.shape, FLOAT32, tile=16, overlap=None)
    assert len(directions[1].starts) > 1
    assert_same(gb.tiled(function, tile=16)(x), function(gb.tensor(x)))


@pytest.mark.parametrize("tile", [4, 16])
def test_a_mirrored_margin_may_be_wider_than_a_tile(tile, rng):
    def function(x):
        return gb.mirror_pad(conv(x, 7, 3), [(0, 0), (18, 2), (0, 18), (0, 0)], "reflect")

    x = rng.random((1, 44, 45, 3), np.float32)
    assert_same(gb.tiled(function, tile)(x), function(gb.tensor(x)))


@pytest.mark.parametrize("function, overlap", [(np.tanh, None), (lambda x: np.tanh(x.numpy()), 2)])
def test_a_function_may_return_an_array(function, overlap, rng):
    x = rng.random((1, 20, 20, 3), np.float32)
    for tile in (16, 32):
        assert_same(gb.tiled(function, tile, overlap)(x), gb.tanh(x))


def test_a_function_that_returns_nothing_is_refused():
    with pytest.raises(gb.ArgumentError, match="returns nothing"):
        gb.tiled(lambda x: None, overlap=2)(np.ones((1, 9, 9, 3)))


def test_the_slope_of_an_activation_is_local(rng):
    function = gb.grad(lambda x: (gb.sigmoid(x) + gb.tanh(x) + gb.elu(x)).sum())
    x = rng.random((1, 20, 20, 3), np.float32)
    assert_same(gb.tiled(function, tile=16)(x), function(gb.tensor(x)))


@pytest.mark.parametrize("seed", range(12))
def test_random_chains_of_windows(seed):
    random = np.random.default_rng(seed)
    steps = [(random.integers(4), *map(int, random.integers(1, 4, 3))) for _ in range(3)]

    def chain(x):
        for kind, size, stride, gap in steps:
            if kind == 0:
                x = conv(x, size + 1, 1, strides=(stride, 1), dilations=(1, gap))
            elif kind == 1:
                x = conv(gb.pad(x, [(0, 0), (gap, 0), (0, size), (0, 0)]), 3, 1, pad="valid")
            elif kind == 2:
                shape = (1, x.shape[1] * stride - gap % stride, x.shape[2], 1)
                x = gb.conv2d_transpose(x, weights(size + 1, 2, 1, 1), shape, (stride, 1), "same")
            else:
                x = x[:, gap::stride, :-size]
        return x

    x = gb.tensor(random.random((1, *random.integers(70, 100, 2), 1)))
    assert_same(gb.tiled(chain, tile=int(random.integers(9, 40)))(x), chain(x))


@pytest.mark.parametrize("shape", [(30, 1), (30, 41, 3), (3, 30, 41), (2, 3, 30, 41), (2, 9, 9, 3)])
def test_other_layouts(shape, rng):
    x = rng.integers(0, 256, shape, np.uint8)
    assert_same(gb.tiled(lambda x: x * 2, tile=16)(x), gb.tensor(x) * 2)


def test_models_of_free_and_of_fixed_size(tmp_path, rng):
    x = rng.random((1, 40, 52, 3), np.float32)
    free = gb.load_model(graph_model(tmp_path / "free"))
    fixed = gb.load_model(graph_model(tmp_path / "fixed", 1, 20, 24, 3))
    for tiled in (gb.tiled(free, 16), gb.tiled(free.predict, 16), gb.tiled(fixed)):
        assert_same(tiled(x), free.predict(x))
    with pytest.raises(gb.ArgumentError, match="cannot cover a side of 10"):
        gb.tiled(fixed)(x[:, :10])


def test_an_onnx_model(rng):
    model, x = onnx_model(), rng.random((1, 3, 30, 41), np.float32)
    assert_same(gb.tiled(model, tile=16)(x), model.predict(x))


def test_under_jit_and_grad(rng):
    x, filters = gb.tensor(rng.random((1, 20, 21, 3))), gb.tensor(weights(3, 3, 3, 2))

    def loss(wrap):
        return lambda pair: gb.square(
            wrap(lambda x: gb.conv2d(x, pair[1], pad="same"))(pair[0])
        ).mean()

    wanted = gb.grad(loss(lambda f: f))((x, filters))
    slopes = gb.grad(loss(lambda f: gb.tiled(f, tile=12)))
    assert_same(slopes((x, filters)), wanted)
    assert_same(gb.jit(slopes)((x, filters)), wanted)


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda x: x - x.mean((1, 2), True), "mean: it works along whole rows"),
        (lambda x: gb.cumsum(x, 2), "cumsum"),
        (lambda x: x[:, ::-1], "flips the picture"),
        (lambda x: x[:, -8:], "index: what it does depends on the picture's size"),
        (lambda x: gb.concat([x[:, 1:], x[:, :1]], 1), "concat"),
        (lambda x: gb.resize_bilinear(x, (32, 32)), "resize_bilinear: what it does depends"),
        (lambda x: enlarged(x, 2, 2, align_corners=True), "align_corners"),
        (lambda x: x / x.shape[1], "div: what it does depends"),
        (lambda x: gb.clip_by_value(x, 0, x.shape[1]), "clip_by_value: what it does depends"),
        (lambda x: x * np.arange(x.shape[2])[:, None], "a constant .* varies"),
        (lambda x: x * np.arange(40)[:, None], "a constant .* varies"),
        (lambda x: x * np.ones((40, 1)), "fails at another size"),
        (lambda x: x + x.transpose(0, 2, 1, 3), "different parts of the picture"),
        (lambda x: gb.gather(x, np.arange(x.shape[1])[::-1], 1), "from anywhere"),
        (lambda x: x.at[:, 3].set(0), "it works along whole rows"),
        (lambda x: x.reshape(-1, 3), "has no rows and columns"),
        (lambda x: x * x.numpy().max(), "cannot be traced"),
        (lambda x: gb.real(gb.fft(gb.complex(x, x).transpose(0, 1, 3, 2))), "fft: it works along"),
        (lambda x: gb.rotate_with_offset(x, 1.0), "RotateWithOffset is not known to be local"),
    ],
)
def test_a_function_that_is_not_local_is_refused(function, message):
    with pytest.raises(gb.ArgumentError, match=f"{message}.*overlap="):
        gb.tiled(function, tile=16)(np.ones((1, 40, 40, 3)))


@pytest.mark.parametrize(
    "large, small",
    [
        (lambda x: x * 2, lambda x: x * 3),
        (lambda x: x * 2, lambda x: x + 2),
        (lambda x: x - gb.exp(x), lambda x: gb.exp(x) - x),
        (lambda x: x[..., :1], lambda x: x[..., 1:2]),
        (lambda x: x[..., ::-1], lambda x: x[..., :3]),
        (lambda x: gb.max_pool(x, 3, 1, "same"), lambda x: gb.avg_pool(x, 3, 1, "same")),
        (lambda x: x.astype("int32"), lambda x: x.astype("bool")),
        (lambda x: gb.tile(x, (1, 1, 1, 2)), lambda x: gb.tile(x, (1, 1, 1, 3))),
        (lambda x: [x, -x], lambda x: [-x, x]),
        (lambda x: {"a": x}, lambda x: {"b": x}),
    ],
)
@pytest.mark.parametrize("is_large", [lambda h, w: h >= 100, lambda h, w: h > w + 70])
def test_a_tile_may_not_take_another_branch_than_the_picture(large, small, is_large):
    function = gb.tiled(lambda x: (large if is_large(*x.shape[1:3]) else small)(x), tile=64)
    with pytest.raises(gb.ArgumentError, match="depends on the picture's size"):
        function(np.ones((1, 200, 70, 3), np.float32))


def test_a_branch_that_the_picture_and_its_tiles_agree_on_is_no_obstacle():
    function = gb.tiled(lambda x: x * 2 if x.shape[1] < 100 else x * 3, tile=16)
    assert (function(np.ones((1, 60, 60, 3))).numpy() == 2).all()


def test_a_refusal_names_the_layer(tmp_path):
    graph = Graph()
    x = graph.input("x", 1, -1, -1, 3)
    graph.Sub(x, graph.Mean(x, [1, 2], keep_dims=True, name="squeeze_excite"), name="y")
    with pytest.raises(gb.ArgumentError, match=r"squeeze_excite.* whole rows"):
        gb.tiled(gb.load_model(graph.write(tmp_path)), tile=16)(np.ones((1, 40, 40, 3)))


def test_jit_sees_what_a_tiled_function_reads():
    factor = 2.0
    function = gb.jit(gb.tiled(lambda x: x * factor, tile=16))
    assert function(x := np.ones((1, 20, 20, 1))).numpy().min() == 2
    factor = 3.0
    assert function(x).numpy().min() == 3


@pytest.mark.parametrize("channels", [1, 512])  # with the latter, past the limit on a tensor
def test_what_shows_only_at_full_size_is_seen(channels):
    cropping = gb.tiled(lambda x: gb.tile(x, (1, 1, 1, channels))[:, :, :2000])
    with pytest.raises(gb.ArgumentError, match="depends on the picture's size"):
        cropping(np.zeros((1, 2160, 3840, 1), np.uint8))


def test_with_an_overlap_any_picture_function_runs(rng):
    x = rng.random((1, 41, 50, 3), np.float32)

    def opaque(x):
        return gb.tensor(conv(upscaler(x), 3, 2, pad="valid").numpy()[0])

    assert_same(gb.tiled(opaque, tile=16, overlap=3)(x), opaque(gb.tensor(x)))
    assert_same(gb.tiled(upscaler, tile=16, overlap=2)(x), upscaler(gb.tensor(x)))
    with pytest.raises(gb.ArgumentError, match="is no picture"):
        gb.tiled(lambda x: x.mean((1, 2)), tile=16, overlap=3)(x)


def test_working_memory_does_not_grow_with_the_picture():
    script = """
        filters = np.ones((1, 1, 1, 16), np.float32)
        f = gb.tiled(lambda x: gb.conv2d(x, filters).max(3), tile=64)
        for side in (128, 512):
            result = f(np.ones((1, side, side, 1), np.float32))
            print(gb.memory().peak_bytes)"""
    small, large = map(int, run_script(script).split())
    assert large - small < 1.5 * 4 * 512 * 512  # the result, and no more


def test_a_wide_network_gets_smaller_tiles():
    def tile_sides(channels):
        function = picture_function(lambda x: conv(conv(x, 3, channels), 3, 3))
        directions = plan_tiles(function, (1, 1024, 1024, 3), FLOAT32, tile=512, overlap=None)
        return [direction.length for direction in directions]

    assert tile_sides(16) == [514, 514] and tile_sides(64) == [259, 259]


def test_a_limit_on_a_picture_points_to_tiled():
    with pytest.raises(gb.LimitError, match=r"tiled\(f\)"):
        gb.conv2d(np.ones((1, 600, 600, 1)), np.ones((1, 1, 1, 4096)))


def test_the_command_tiles_large_pictures(tmp_path, monkeypatch, capsys, rng):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(rng.integers(0, 256, (40, 52, 3), np.uint8)).save("in.png")
    graph_model(tmp_path / "local")
    graph = Graph()
    x = graph.input("x", 1, -1, -1, 3)
    graph.Sub(x, graph.Mean(x, [1, 2], keep_dims=True), name="y")
    graph.write(tmp_path / "centring")

    def run(words):
        assert main(["run", *words.split(), "--out", "out.npy"]) == 0
        return np.load("out.npy"), "tile" in capsys.readouterr().err

    for model, is_local in (("local", True), ("centring", False)):
        whole, _ = run(f"{model} in.png")
        result, showed_progress = run(f"{model} in.png --tile 16")
        np.testing.assert_allclose(result, whole, atol=1e-5)
        assert showed_progress == is_local
    result, showed_progress = run("centring in.png --tile 16 --overlap 4")
    assert showed_progress and 0 < np.abs(result - whole).max() < 0.1
