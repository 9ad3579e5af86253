"""What `export_mpv` writes and refuses. test_mpv_playback.py plays the results."""

import re

import numpy as np
import pytest
from graphs import Graph, classifier
from picture_networks import NETWORKS, conv, enlarged, graph_model, upscaler, weights, wide

import glbackend as gb
from glbackend.cli import main


def passes_of(file):
    return file.read_text().split("//!DESC")[1:]


@pytest.mark.parametrize("network", NETWORKS)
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


def test_no_weight_is_written_twice(tmp_path):
    text = gb.export_mpv(wide, tmp_path / "net.glsl").read_text()
    numbers = re.findall(r"-?[\d.]+(?:e-\d+)?", text)
    assert [numbers.count(str(weight)) for weight in weights(1, 1, 70, 5).flat[::50]] == [1] * 7


def test_a_long_chain_needs_no_recursion(tmp_path):
    def chain(x):
        for _ in range(1100):
            x = x * 0.999
        return x

    assert len(passes_of(gb.export_mpv(chain, tmp_path / "net.glsl"))) == 1


class Doubling:
    variable_names = ("x",)
    user_code = "void main() { setOutput(2.0 * getXAtOutCoords()); }"

    def __init__(self, shape):
        self.output_shape = shape


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda x: gb.softmax(gb.max_pool(x, 3, 1, "same")), "it uses MaxPool, Softmax"),
        (lambda x: x - x.mean((1, 2), True), "Mean: it works along the picture's rows"),
        (lambda x: conv(x, 3, 3, strides=2), r"Conv2D: its strides are \(2, 2\)"),
        (lambda x: conv(x, 3, 3, pad="valid"), "Conv2D: it changes the picture's size"),
        (lambda x: x[:, ::-1], "Slice: it works along"),
        (lambda x: x[:, :, :1920], "Slice: it works along"),
        (lambda x: gb.concat([x, x], 1), "Concat: it works along"),
        (lambda x: gb.pad(x, [(0, 0), (1, 1), (0, 0), (0, 0)]) + 1, "Add: padding"),
        (lambda x: gb.resize_bilinear(x, (100, 100)), "ResizeBilinear: .* whole number"),
        (lambda x: enlarged(x, 2, 2, align_corners=True), "align_corners"),
        (lambda x: enlarged(x, 2, 2, gb.resize_bicubic, convention="pillow"), "Bicubic.*pillow"),
        (lambda x: x * np.linspace(0, 1, x.shape[2])[:, None], "Multiply: a constant .* varies"),
        (lambda x: x / x.shape[1], "depends on the picture's size"),
        (lambda x: (x.reshape(-1, 3) + 1).reshape(x.shape), "Reshape"),
        (lambda x: x.transpose(0, 2, 1, 3), "no upright picture"),
        (lambda x: conv(x, 1, 5), r"\(1, 48, 64, 5\).* 3 channels"),
        (lambda x: (x, x), "2 results"),
        (lambda x: x * float(x.max()), "cannot be captured"),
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
    assert "Softmax" in capsys.readouterr().err
