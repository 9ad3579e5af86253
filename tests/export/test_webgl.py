"""What `export_webgl` writes and refuses. test_webgl_playback.py runs exports in a browser."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from graphs import Graph, classifier
from picture_networks import graph_model

import glbackend as gb
from glbackend.cli import main

X = np.ones((2, 3), np.float32)


def manifest_in(folder):
    (file,) = folder.glob("manifest-*.json")
    return json.loads(file.read_text())


def names_in(folder):
    manifest = manifest_in(folder)
    return [[port["name"] for port in manifest[side]] for side in ("inputs", "outputs")]


def contents_of(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_the_player_is_small_and_stands_alone(tmp_path):
    assert gb.export_webgl(gb.relu, X, tmp_path / "a" / "b") == tmp_path / "a" / "b" / "model.js"
    (player,) = (tmp_path / "a" / "b").glob("player-*.js")
    assert player.stat().st_size < 15_000
    assert not [line for line in player.read_text().splitlines() if line.startswith("import")]


class Pair(NamedTuple):
    low: object
    high: object


@dataclass
class State:
    weights: dict


@pytest.mark.parametrize(
    ("function", "examples", "inputs", "outputs"),
    [
        (lambda x: -x, X, "x", "output"),
        (lambda a, b: (a + b, [a]), (X, X), "a b", "output.0 output.1.0"),
        (lambda a, *, b: {"sum": a + b}, {"b": X, "a": X}, "b a", "sum"),
        (lambda batch: Pair(batch["a"], batch["b"]), {"a": X, "b": X}, "a b", "low high"),
        (lambda items: items[0] * items[1], [X, X], "items.0 items.1", "output"),
        (lambda *items: items[0], (X, X), "items.0 items.1", "output"),
        (lambda x, axis: gb.sum(x, axis), (X, 1), "x", "output"),
        (gb.value_and_grad(lambda w, x: gb.sum(w * x)), (X, X), "w x", "output.0 output.1"),
        (gb.grad(lambda w, x: gb.sum(w * x)), {"x": X, "w": X}, "x w", "output"),
        (gb.jit(lambda w: w + 1, donate=(0,)), {"w": X}, "w", "output"),
        (lambda s: s, State({"w": X}), "s.weights.w", "weights.w"),
    ],
)
def test_names_follow_parameters_and_trees(tmp_path, function, examples, inputs, outputs):
    gb.export_webgl(function, examples, tmp_path)
    assert names_in(tmp_path) == [inputs.split(), outputs.split()]


@pytest.mark.parametrize(
    ("function", "shape", "sizes"),
    [
        (lambda x: x, (1, 3, 9, 14), (14, 9, 3)),
        (lambda x: x[..., :3], (1, 3, 9, 14), (3, 9, 3)),
        (lambda x: x.transpose(0, 2, 3, 1), (1, 3, 9, 14), (14, 9, 3)),
        (lambda x: x.mean(3), (1, 9, 14, 3), (14, 9, 1)),
        (lambda x: x.reshape(1, -1, 3), (1, 9, 14, 3), None),
        (lambda x: x.mean((1, 2)), (1, 9, 14, 3), None),
    ],
)
def test_an_output_is_a_picture_laid_out_like_the_input(tmp_path, function, shape, sizes):
    gb.export_webgl(function, np.zeros(shape), tmp_path)
    (port,) = manifest_in(tmp_path)["outputs"]
    assert port["isPicture"] == bool(sizes)
    assert not sizes or (port["width"], port["height"], port["channels"]) == sizes


def test_names_stay_text(tmp_path):
    name = "*/ </script><b>`${x}`'\"\\\n\u2028é"
    gb.export_webgl(lambda inputs: {name: -inputs[name]}, {name: X}, tmp_path)
    assert names_in(tmp_path) == [[name], [name]]
    assert "<b>" not in (tmp_path / "index.html").read_text("utf-8")
    assert "<b>" not in (tmp_path / "model.js").read_text() + str(manifest_in(tmp_path)["sources"])
    assert "<b>" not in (tmp_path / "model.d.ts").read_text().replace(f"{json.dumps(name)}: ", "")


def test_passes_share_programs_and_stay_within_the_limits(tmp_path, rng):
    filters = [rng.normal(size=(3, 3, 16, 16)) for _ in range(8)]

    def network(x):
        for item in filters:
            x = gb.relu(gb.conv2d(x, item, pad="same"))
        return x

    gb.export_webgl(network, np.zeros((1, 64, 64, 16)), tmp_path)
    manifest = manifest_in(tmp_path)
    assert len({item["program"] for item in manifest["passes"]}) <= 4 < len(manifest["passes"])
    assert len(set(manifest["sources"])) == len(manifest["sources"])
    assert dict(manifest["limits"])["MAX_DRAW_BUFFERS"] == 4


def test_a_large_tensor_keeps_to_a_phones_textures(tmp_path):
    gb.export_webgl(lambda x: gb.tile(x, [10_000_000, 1]), X, tmp_path)
    assert dict(manifest_in(tmp_path)["limits"])["MAX_TEXTURE_SIZE"] == 4096
    with pytest.raises(gb.LimitError, match="67,108,864"):
        gb.export_webgl(lambda x: gb.tile(x, [12_000_000, 1]), X, tmp_path)


def test_float16_halves_the_weights(tmp_path, rng):
    matrix, sizes = rng.normal(size=(64, 64)), []
    product = gb.jit(lambda x: x @ matrix, precision="float16")
    for precision in ("float32", "float16", None):
        gb.export_webgl(product, np.zeros((8, 64)), tmp_path, precision=precision)
        sizes += [file.stat().st_size for file in tmp_path.glob("weights-*.bin")]
    assert sizes == [4 * matrix.size, 2 * matrix.size, 2 * matrix.size]


@dataclass(frozen=True)
class DesktopProgram(gb.GPGPUProgram):
    variable_names = ("x",)
    user_code = "void main() { setOutput(2 * getXAtOutCoords()); }"
    output_shape: tuple[int, ...]


@pytest.mark.parametrize(
    ("function", "examples", "message"),
    [
        (lambda x: gb.unique(x[0]), X, "Unique is a host kernel.*in JavaScript"),
        (lambda x: x if x.sum() > 0 else -x, X, r"bool\(\).*`where`"),
        (lambda x: x + gb.random_uniform([3]), X, "seed"),
        (lambda x: x, np.array(["a"]), "'x'.*no strings"),
        (lambda x: {"label": gb.tensor("cat")}, X, "'label'.*no strings"),
        (gb.relu, {"x": [1.0, 2.0]}, "no example input is an array"),
        (lambda x: None, X, "returns no tensor"),
        (lambda x: {"a.b": x, "a": {"b": x}}, X, "both be called 'a.b'"),
        (lambda a, b: a, {"a": X}, r"\['a'\].*do not fit.*\(a, b\)"),
        ("model.json", X, "load_model"),
    ],
)
def test_refusals_name_the_cause(tmp_path, function, examples, message):
    with pytest.raises(gb.GLBackendError, match=message):
        gb.export_webgl(function, examples, tmp_path / "web")
    assert not (tmp_path / "web").exists()


@pytest.mark.parametrize(
    "options",
    [
        {"precision": "int8"},
        {"pixel_range": (1, 1)},
        {"pixel_range": 255},
        {"pixel_range": np.array(255)},
        {"outputs": "y"},
        {"std": (1, 0, 1)},
        {"mean": np.nan},
    ],
)
def test_bad_options_are_named(tmp_path, options):
    with pytest.raises(gb.ArgumentError, match=next(iter(options))):
        gb.export_webgl(gb.relu, X, tmp_path, **options)


def test_a_program_that_is_not_glsl_es_is_refused(tmp_path):
    def doubled(x):
        return gb.backend().run_webgl_program(DesktopProgram(x.shape), [x])

    assert (doubled(X).numpy() == 2).all()
    device = gb.backend().device
    if "GL_ARB_ES3_compatibility" not in device.call(lambda: device.context.gl.extensions):
        pytest.skip("this driver cannot compile GLSL ES")
    with pytest.raises(gb.ShaderError, match=r"(?s)DesktopProgram.*GLSL ES.*2 \* getX"):
        gb.export_webgl(doubled, X, tmp_path)


def test_a_detector_is_cut_before_its_nms(tmp_path):
    graph = Graph()
    boxes = graph.Sigmoid(graph.input("x", 5, 4), name="boxes")
    scores = graph.Sum(boxes, [1], name="scores")
    graph.NonMaxSuppressionV3(boxes, scores, 3, 0.5, 0.0, name="kept")
    model, x = gb.load_model(graph.write(tmp_path)), np.zeros((5, 4))
    with pytest.raises(gb.ArgumentError, match=r"kept.*NonMaxSuppressionV3.*`outputs` cuts"):
        gb.export_webgl(model, x, tmp_path / "web")
    gb.export_webgl(model, x, tmp_path / "web", outputs=["boxes", "scores"])
    assert names_in(tmp_path / "web") == [["x"], ["boxes", "scores"]]


@pytest.mark.parametrize("failing_write", range(5))
def test_a_failed_export_leaves_the_earlier_one(tmp_path, monkeypatch, failing_write):
    gb.export_webgl(lambda x: x * np.arange(3.0), X, tmp_path)
    before, fsync, writes = contents_of(tmp_path), os.fsync, iter(range(99))

    def fill_the_disk(descriptor):
        if next(writes) == failing_write:
            raise OSError(28, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(gb.ArgumentError, match="No space left"):
        gb.export_webgl(lambda y: y + np.ones(3), X, tmp_path)
    assert contents_of(tmp_path) == before


def test_a_new_export_replaces_only_its_own_files(tmp_path):
    own = {"index.html": b"<h1>Mine</h1>", "weights.bin": b"mine"}
    for name, content in own.items():
        (tmp_path / name).write_bytes(content)
    gb.export_webgl(lambda x: x * np.arange(3.0), X, tmp_path)
    gb.export_webgl(lambda y: y + np.ones(3), X, tmp_path)
    assert names_in(tmp_path)[0] == ["y"]
    assert len(contents_of(tmp_path)) == 7
    assert own.items() <= contents_of(tmp_path).items()
    with pytest.raises(gb.ArgumentError, match="cannot write"):
        gb.export_webgl(gb.relu, X, tmp_path / "index.html")


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    command = ["export", str(classifier().write(tmp_path / "net")), "--to", "webgl"]
    assert main([*command, "--output=logits", "--output=classes", "--range", "-1", "1"]) == 0
    assert names_in(Path("web")) == [["x"], ["logits", "classes"]]
    (port,) = manifest_in(Path("web"))["inputs"]
    assert (port["shape"], port["picture"]["range"]) == ([1, 6, 6, 3], [-1, 1])
    metadata = {"packageName": "@teachablemachine/image", "labels": ["ant", "bee", "cat"]}
    Path("net/metadata.json").write_text(json.dumps(metadata))
    assert main(command) == 0
    (port,), labels = (manifest_in(Path("web"))[key] for key in ("inputs", "labels"))
    assert (port["crops"], port["picture"]["range"], labels) == (True, [-1, 1], metadata["labels"])

    command = ["export", str(graph_model(tmp_path / "open")), "--to=webgl", "--out=site/model"]
    assert main([*command, "--shape=1,8,10,3", "--precision=float16"]) == 0
    manifest = manifest_in(Path("site/model"))
    assert manifest["outputs"][0]["shape"] == [1, 16, 20, 3]
    assert "RGBA16F" in {texture["storage"] for texture in manifest["textures"]}
    refusals = {
        "--precision=float32": "give --shape for the input 'x'",
        "--shape=y=1,2": "one of ['x']",
        "--shape=1,-1": "such as 1,224,224,3",
        "--shape=1,8,8": "the model takes 'x'",
        "--hook=main": "--hook is for --to mpv",
    }
    for option, message in refusals.items():
        assert main([*command, option]) == 1
        assert message in capsys.readouterr().err
