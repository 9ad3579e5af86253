"""What `export_mpv` writes and refuses. test_mpv_playback.py plays the results."""

import re

import numpy as np
import pytest
from graphs import Graph, classifier
from picture_networks import (
    NETWORKS,
    STRIDED_NETWORKS,
    conv,
    enlarged,
    graph_model,
    upscaler,
    weights,
    wide,
)

import glbackend as gb
from glbackend.cli import main
from glbackend.export.mpv import write_shader
from glbackend.tiling.functions import PictureFunction


def passes_of(file):
    return file.read_text().split("//!DESC")[1:]


@pytest.mark.parametrize("network", [*NETWORKS, *STRIDED_NETWORKS])
def test_passes_bind_few_textures_and_only_saved_ones(network, tmp_path):
    saved, read = {"HOOKED"}, set()
    *inner, last = passes = passes_of(gb.export_mpv(network, tmp_path / "net.glsl"))
    for text in passes:
        binds = set(re.findall(r"//!BIND (\w+)", text))
        assert len(binds) <= 15 and binds <= saved
        assert set(re.findall(r"(\w+)_(?:tex|pos|size)", text)) <= binds
        read |= binds
        saved |= set(re.findall(r"//!SAVE (\w+)", text))
    assert read == saved and "//!SAVE" not in last
    assert all("//!COMPONENTS 4" in text for text in inner)


def test_only_convolutions_cost_passes(tmp_path):
    # Two for six features, three for twelve outputs, and one to show the result.
    assert len(passes_of(gb.export_mpv(upscaler, tmp_path / "net.glsl"))) == 6


def test_a_wide_network_needs_one_texture_for_four_channels(tmp_path):
    def compact(x):
        for _ in range(5):
            x = gb.relu(conv(x, 1, 64))
        return conv(x, 1, 3)

    cost = write_shader(compact, file := tmp_path / "net.glsl", "MAIN", False)
    assert cost.bytes_at_1080p == (5 * 16 + 1) * 1920 * 1080 * 8
    assert cost.passes == len(passes_of(file))
    assert len(set(re.findall(r"//!SAVE (\w+)", file.read_text()))) <= 2 * 14  # two layers' worth


def test_brightness_must_still_fit_the_colour(tmp_path):
    with pytest.raises(gb.ArgumentError, match="no longer fit the colour"):
        gb.export_mpv(lambda x: conv(x, 5, 1, pad="valid"), tmp_path / "net.glsl", "LUMA")


def test_no_weight_is_written_twice(tmp_path):
    text = gb.export_mpv(wide, tmp_path / "net.glsl").read_text()
    numbers = re.findall(r"-?[\d.]+(?:e-\d+)?", text)
    assert [numbers.count(str(weight)) for weight in weights(1, 1, 70, 5).flat[::50]] == [1] * 7


def test_a_long_chain_needs_no_recursion(tmp_path):
    def chain(x):
        for _ in range(1100):
            x = x * 0.999
        return x

    fixed = PictureFunction(chain, (1, 8, 8, 3))  # so that it is traced once
    assert len(passes_of(gb.export_mpv(fixed, tmp_path / "net.glsl"))) == 1


class Doubling:
    variable_names = ("x",)
    user_code = "void main() { setOutput(2.0 * getXAtOutCoords()); }"

    def __init__(self, shape):
        self.output_shape = shape


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda x: gb.cumsum(x, 3), "cumsum: a shader cannot hold the kernel Cumsum"),
        (lambda x: x - x.mean((1, 2), True), "mean: it works along the picture's rows"),
        (lambda x: gb.softmax(x, 1), "softmax: it works along the picture's rows"),
        (lambda x: x[:, ::-1], "index: it flips"),
        (lambda x: gb.concat([x, x], 1), "concat: it works along"),
        (lambda x: x.at[:, 3].set(0), "it works along"),
        (lambda x: gb.max_pool(x, 2, 1, 2), "wholly in the padding"),
        (lambda x: enlarged(x, 2, 2, gb.resize_bicubic, convention="pillow"), "resize_bicubic"),
        (lambda x: x * np.linspace(0, 1, x.shape[2])[:, None], "mul: a constant .* varies"),
        (lambda x: (x.reshape(-1, 3) + 1).reshape(x.shape), "a reshape"),
        (lambda x: x[:, :, :1920], "depends on the picture's size"),
        (lambda x: x[:, -8:], "depends on the picture's size"),
        (lambda x: gb.resize_bilinear(x, (96, 96)), "depends on the picture's size"),
        (lambda x: gb.resize_bilinear(x, (101, 101)), "depends on the picture's size"),
        (lambda x: x / x.shape[1], "depends on the picture's size"),
        (lambda x: x * 2 if x.shape[1] >= 20 else x * 3, "between 384 x 192 and 16 x 16"),
        (lambda x: x * 2 if x.shape[1] == 1080 else x * 3, "and 1920 x 1080"),
        (lambda x: x * 2 if x.size > 2e7 else x * 3, "and 3840 x 2160"),
        (lambda x: x * 2 if 500 < x.shape[2] < 600 else x * 3, "depends on the picture's size"),
        (lambda x: x * 2 if x.shape[1] % 2 else x * 3, "depends on the picture's size"),
        (lambda x: x.transpose(0, 2, 1, 3), "no upright picture"),
        (lambda x: conv(x, 1, 5), r"\(1, 192, 384, 5\).* 3 channels"),
        (lambda x: (x, x), "2 results"),
        (lambda x: x * float(x.max()), "cannot be traced"),
        (lambda x: x * np.nan, "NaN"),
        (lambda x: gb.backend().run_webgl_program(Doubling(x.shape), [x]), "program Doubling"),
    ],
)
def test_the_rest_is_refused_by_name(function, message, tmp_path):
    (file := tmp_path / "net.glsl").write_text("earlier")
    with pytest.raises(gb.ArgumentError, match=message):
        gb.export_mpv(function, file)
    assert file.read_text() == "earlier"


def test_a_model_must_fit_the_hook(tmp_path):
    with pytest.raises(gb.ArgumentError, match="the hook LUMA has 1 channel"):
        gb.export_mpv(gb.load_model(graph_model(tmp_path)), tmp_path / "net.glsl", "LUMA")


def test_a_model_of_integers_is_not_fed_fractions(tmp_path):
    graph = Graph()
    graph.Mul(graph.Cast(graph.input("x", 1, -1, -1, 3, dtype="DT_UINT8"), DstT="DT_FLOAT"), 0.003)
    with pytest.raises(gb.ArgumentError, match="takes int32"):
        gb.export_mpv(gb.load_model(graph.write(tmp_path)), tmp_path / "net.glsl")
    assert main(["export", str(tmp_path), "--to", "mpv", "--out", str(tmp_path / "net.glsl")]) == 0


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    graph = Graph()
    graph.Relu(graph.input("\n//!HOOK OUTPUT", 1, 1, -1, -1), name="*/ //!SAVE")
    assert main(["export", str(graph.write(tmp_path / "grey")), "--to", "mpv"]) == 0
    assert re.findall(r"//!(?:HOOK|SAVE).*", (tmp_path / "shader.glsl").read_text()) == [
        "//!HOOK LUMA"
    ]
    assert main(["export", "grey", "--to", "mpv", "--when-larger"]) == 0
    assert "//!WHEN OUTPUT.w HOOKED.w >" in (tmp_path / "shader.glsl").read_text()
    assert main(["export", str(classifier().write(tmp_path / "net")), "--to", "mpv"]) == 1
    printed = capsys.readouterr()
    assert "1 pass, and 17 MB of textures at 1080p" in printed.out
    assert "Mean node" in printed.err
