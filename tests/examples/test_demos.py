"""The demos in examples/, headless and small."""

import importlib
import json
import re
from unittest import mock

import moderngl
import numpy as np
import pytest
from desktop import needs_desktop, running
from PIL import Image
from support import ROOT, run_python

import glbackend as gb
from glbackend.engine.registry import GRADIENTS, KERNELS
from glbackend.pictures import read_picture, write_picture


@pytest.fixture
def demo(tmp_path, monkeypatch):
    """Runs a demo's `main`, and returns its result and the last frame."""
    monkeypatch.syspath_prepend(ROOT / "examples")

    def run(name, *options, out="out.png"):
        arguments = ["--headless", "--out", tmp_path / out, *options]
        result = importlib.import_module(name).main(list(map(str, arguments)))
        return result, np.asarray(Image.open(tmp_path / out).convert("RGB")) / 255

    with mock.patch.dict(KERNELS), mock.patch.dict(GRADIENTS):
        yield run


def test_kernel_gallery(demo, tmp_path):
    write_picture(path := tmp_path / "small.png", read_picture(size=(20, 27)))
    results, _ = demo("kernel_gallery", path, "--frames", 1)
    x = read_picture(path).astype(np.float64)

    alpha, y, gradient = results["LRN"]
    norm = 0.05 + alpha * np.sum(x * x, -1, keepdims=True)
    np.testing.assert_allclose(y, x / norm**0.5, rtol=1e-4)
    expected = norm**-0.5 - alpha * x * x.sum(-1, keepdims=True) * norm**-1.5
    np.testing.assert_allclose(gradient, expected, atol=1e-4)

    _, y, gradient = results["ResizeNearestNeighbor"]
    np.testing.assert_allclose(x[gradient == 1], y.ravel(), rtol=1e-6)

    _, y, gradient = results["SquaredDifference"]
    np.testing.assert_allclose(y[:, 4:], (x[:, 4:] - x[:, :-4]) ** 2, atol=1e-6)
    np.testing.assert_allclose(gradient[:, 4:], 2 * (x[:, 4:] - x[:, :-4]), atol=1e-6)

    gain, y, gradient = results["Expm1"]
    np.testing.assert_allclose(y, np.expm1(gain * x), rtol=1e-4)
    np.testing.assert_allclose(gradient, gain * np.exp(gain * x), rtol=1e-4)

    dials = [0.5] * 4
    assert importlib.import_module("kernel_gallery").steer(["3", "up", "left"], 0, dials) == 1
    assert dials == [0.5, 0.5, 0.55, 0.5]


def test_learn_picture(demo):
    losses, frame = demo("learn_picture", "--side", 24, "--frames", 40)
    assert losses[-1] < losses[0] / 20
    assert np.abs(frame[32:272, 10:330] - frame[32:272, 340:660]).mean() < 0.03


def test_reaction_diffusion(demo):
    state, _ = demo("reaction_diffusion", "--size", 41, 31, "--frames", 2, out="out.gif")

    expected, (rows, columns) = np.zeros((31, 41, 2)), np.indices((31, 41))
    feed, kill = 0.026 + 0.026 * columns / 41, 0.0565 + 0.006 * columns / 41
    weights = np.array([[0.05, 0.2, 0.05], [0.2, -1, 0.2], [0.05, 0.2, 0.05]])
    for turn in np.repeat([0, np.pi / 30], 16):
        padded = np.pad(expected, [(1, 1), (1, 1), (0, 0)], "edge")
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (0, 1))
        hunger, dye = np.moveaxis(expected + (windows * weights).sum((3, 4)) * [0.7, 0.35], -1, 0)
        eaten = (1 - hunger) * dye**2
        expected = np.stack([hunger * (1 - feed) + eaten, dye * (1 - feed - kill) + eaten], -1)
        row, column = 31 * (0.5 + 0.3 * np.sin(2 * turn)), 41 * (0.5 + 0.4 * np.sin(turn))
        expected[np.hypot(rows - row, columns - column) < 6] = 0.5, 0.25
    np.testing.assert_allclose(state, expected, atol=1e-5)


def test_fit_shader(demo, capsys):
    losses, frame = demo("fit_shader", "--side", 24, "--blobs", 40, "--frames", 40)
    assert "agrees with finite differences" in capsys.readouterr().out
    assert losses[-1] < losses[0] / 5
    start, fitted, target = (frame[32:248, left : left + 288] for left in (10, 308, 606))
    assert np.abs(fitted - target).mean() < np.abs(start - target).mean() / 2


def panels(frame):
    return frame[32:416, 10:394], frame[32:416, 404:788]


@pytest.mark.ci("a long run")
def test_upscale_scene_trains_a_network(demo, capsys):
    _, frame = demo("upscale_scene", "--side", 48, "--steps", 150, "--frames", 2)
    bilinear_psnr, network_psnr = map(float, re.findall(r"(\S+) dB", capsys.readouterr().out))
    assert network_psnr > bilinear_psnr + 0.8
    bilinear, network = panels(frame)
    assert bilinear.std() > 0.1
    assert np.abs(bilinear - network).mean() < 0.03
    assert np.mean(np.diff(network, axis=0) ** 2) > 1.2 * np.mean(np.diff(bilinear, axis=0) ** 2)


@needs_desktop
def test_upscale_scene_draws_and_answers_esc_while_it_trains(display):
    script = ROOT / "examples" / "upscale_scene.py"
    with running(display, "Upscaling", script, "--side", "48", "--steps", "10000000") as user:
        across, seen = [(x, 224) for x in range(404, 788, 8)], set()  # the network's panel
        user.until(lambda: seen.add(tuple(user.pixels(*across))) or len(seen) > 3)
        assert "PSNR" not in user.quit()


def test_upscale_scene_runs_a_model_without_reading_back(demo, tmp_path, monkeypatch):
    config = {
        "name": "invert",
        "batch_input_shape": [None, 384, 384, 3],
        "scale": -1,
        "offset": 255,
    }
    layers = [{"class_name": "Rescaling", "config": config}]
    topology = {"class_name": "Sequential", "config": {"name": "model", "layers": layers}}
    model = tmp_path / "model.json"
    model.write_text(json.dumps({"modelTopology": topology, "weightsManifest": []}))
    monkeypatch.delattr(moderngl.Texture, "read_into")
    monkeypatch.delattr(gb.Tensor, "numpy")
    _, frame = demo("upscale_scene", model, "--range", 0, 255, "--frames", 2)
    rendered, inverted = panels(frame)
    assert rendered.std() > 0.1
    np.testing.assert_allclose(inverted, 1 - rendered, atol=1.1 / 255)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--headless --out"),
        (["--side", "-1"], "a whole number above 0"),
        (["--headless"], "needs --out"),
        (["--out", "a.png", "missing.jpg"], "cannot read the picture missing.jpg"),
    ],
)
def test_a_demo_fails_with_a_message(tmp_path, options, message):
    script = ROOT / "examples" / "learn_picture.py"
    done = run_python(script, *options, cwd=tmp_path, DISPLAY="", WAYLAND_DISPLAY="")
    assert done.returncode != 0
    assert message in done.stderr and "Traceback" not in done.stderr


def test_steer_fluid(demo):
    errors, frame = demo("steer_fluid", "--size", 24, "--blocks", 3, "--frames", 12)
    assert errors[-1] < 0.7 * errors[0] and frame.shape[1] == 5 * frame.shape[0]
