"""Exported shaders give our own answer in real mpv."""

import mpv
import numpy as np
import onnx_graphs
import pytest
from layer_files import layer, load, sequential, source
from picture_networks import (
    NETWORKS,
    STRIDED_NETWORKS,
    even_compact,
    graph_model,
    onnx_model,
    padded_u_net,
    to_multiples,
    upscaler,
    weights,
)

import glbackend as gb
from glbackend.cli import main
from glbackend.engine.registry import KERNELS
from glbackend.export.mpv.glsl import library_functions

pytestmark = pytest.mark.ci("mpv")


@pytest.fixture(params=mpv.VIDEO_OUTPUTS)
def assert_plays(request, display, rng):
    def check(shader, function, shape=(22, 38, 3), **options):
        frame = rng.integers(0, 256, shape, np.uint8)
        wanted = 255 * function(gb.tensor(frame[None] / 255)).numpy()[0].clip(0, 1)
        assert wanted.std() > 5, "a flat picture would prove little"
        size = wanted.shape[:2]
        shown = mpv.play(shader, frame, size, display=display, output=request.param, **options)
        np.testing.assert_allclose(shown, wanted, atol=mpv.TOLERANCE)

    return check


@pytest.mark.parametrize("network", NETWORKS)
def test_functions(network, assert_plays, tmp_path):
    assert_plays(gb.export_mpv(network, tmp_path / "net.glsl"), network)


@pytest.mark.parametrize("network", STRIDED_NETWORKS)
def test_strides_at_any_size(network, assert_plays, tmp_path):
    shader = gb.export_mpv(network, tmp_path / "net.glsl")
    for shape in ((24, 37, 3), (35, 42, 3)):
        assert_plays(shader, network, shape)


def test_a_video_is_padded_to_a_size_that_the_function_takes(assert_plays, tmp_path):
    shader = gb.export_mpv(even_compact, tmp_path / "net.glsl")
    assert_plays(shader, to_multiples(even_compact, 2), (23, 38, 3))


def test_strides_on_luma(assert_plays, tmp_path):
    def grey(x):
        return padded_u_net(x)[..., :1]

    assert_plays(gb.export_mpv(grey, tmp_path / "net.glsl", "LUMA"), grey, (23, 37, 1))


def test_other_sizes_and_half_floats(assert_plays, tmp_path):
    shader = gb.export_mpv(upscaler, tmp_path / "net.glsl")
    assert_plays(shader, upscaler, (301, 17, 3), options=["fbo-format=rgba16f"])


def test_luma(assert_plays, tmp_path):
    assert_plays(gb.export_mpv(upscaler, tmp_path / "net.glsl", "LUMA"), upscaler, (22, 38, 1))


@pytest.mark.parametrize(("hook", "channels"), [("MAIN", 3), ("LUMA", 1)])
def test_a_shader_that_runs_only_when_the_video_is_shown_larger(
    assert_plays, tmp_path, hook, channels
):
    shader = gb.export_mpv(upscaler, tmp_path / "net.glsl", hook, when_larger=True)
    assert_plays(shader, upscaler, (22, 38, channels))
    assert_plays(shader, lambda x: x, (22, 38, channels))


def test_an_onnx_model_of_half_floats(assert_plays, tmp_path):
    body = """
        half = Cast <to = 10> (x)
        blurred = Conv <pads = [1, 1, 1, 1]> (half, w)
        y = Cast <to = 1> (blurred)
    """
    given, blur = {"x": weights(1, 3, 8, 8)}, np.full((3, 3, 3, 3), 1 / 27, np.float16)
    message = onnx_graphs.build(body, given, weights={"w": blur})
    message.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 3
    shader = gb.export_mpv(model := onnx_graphs.load(message), tmp_path / "net.glsl")
    assert_plays(shader, lambda x: model.predict(x.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1))


def test_luma_of_a_rotated_video(display, tmp_path, rng):
    shader = gb.export_mpv(upscaler, tmp_path / "net.glsl", "LUMA")
    frame = rng.integers(0, 256, (22, 38, 1), np.uint8)
    wanted = 255 * upscaler(gb.tensor(np.rot90(frame, -1)[None] / 255)).numpy()[0].clip(0, 1)
    options = {"display": display, "output": "gpu", "options": ["video-rotate=90"]}
    shown = mpv.play(shader, frame, wanted.shape[:2], **options)
    np.testing.assert_allclose(shown, wanted, atol=mpv.TOLERANCE)


def test_a_graph_model_of_a_fixed_size_plays_at_another(assert_plays, tmp_path):
    fixed = gb.load_model(graph_model(tmp_path / "fixed", 1, 8, 6, 3))
    free = gb.load_model(graph_model(tmp_path / "free"))
    assert_plays(gb.export_mpv(fixed, tmp_path / "net.glsl"), free.predict)


def test_an_onnx_model(assert_plays, tmp_path):
    shader = gb.export_mpv(model := onnx_model(), tmp_path / "net.glsl")
    assert_plays(shader, lambda x: model.predict(x.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1))


def test_the_command_on_a_layers_model(assert_plays, tmp_path):
    layers = sequential(
        source((None, None, 3)),
        layer("Conv2D", "a", filters=3, kernel_size=3, padding="same", activation="relu"),
        layer("UpSampling2D", "b", size=2),
    )
    model = load(tmp_path, layers, {"a/kernel": weights(3, 3, 3, 3) / 2, "a/bias": [90, 120, 60]})
    out = tmp_path / "net.glsl"
    assert main(["export", str(tmp_path), "--to=mpv", "--range", "0", "255", f"--out={out}"]) == 0
    assert_plays(out, lambda x: model.predict(x * 255) / 255)


def test_every_elementwise_function(assert_plays, tmp_path):
    """Each kernel fills one pixel of a 9 x 9 block, for each pixel of the video."""
    names = sorted(name[2:] for name in library_functions() if name[2:] in KERNELS)
    settings = {
        "Cast": {"dtype": "int32"},
        "ClipByValue": {"clip_value_min": -1.0},
        "Step": {"alpha": 0.25},
    }

    def one(name, x):
        # Off the grid of 255ths, so that no value lies right on a step.
        a, b = x * 6 - 3.001, x[..., ::-1] * 2 + 0.503
        inputs = [a, b][: len(KERNELS[name].inputs)]
        if name == "Select":
            inputs = [a > b, a, b]
        elif name == "RoundMantissa":
            inputs = [a, gb.tensor(2.0)]
        elif name == "Pow":
            inputs = [a, gb.floor(b)]
        elif name.startswith("Logical"):
            inputs = [item > 1 for item in inputs]
        elif name in ("Sqrt", "Rsqrt", "Log", "Log2", "Log10", "Log1p", "Acosh"):
            inputs = [b + (name == "Acosh")]
        elif name in ("Asin", "Acos", "Atanh", "Tan"):
            inputs = [a / 3.1]
        return gb.run_kernel(name, inputs, settings.get(name)).astype("float32")

    def mosaic(x):
        results = gb.concat([one(name, x) for name in (names * 2)[:81]], 3)
        return gb.depth_to_space(results / 6 + 0.5, 9)

    assert 60 < len(names) <= 81
    assert_plays(gb.export_mpv(mosaic, tmp_path / "net.glsl"), mosaic, (10, 12, 3))
