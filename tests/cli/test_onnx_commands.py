"""`glbackend run` and `glbackend inspect` on ONNX models."""

import numpy as np
import onnx
import pytest
from onnx_graphs import build, floats
from PIL import Image

from glbackend.cli import main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (10, 8), (255, 51, 0)).save("orange.png")
    onnx.save(build("y = Abs(x)", {"x": floats(1, 3, 8, 10)}), "model.onnx")


def test_inspect(capsys):
    assert main(["inspect", "."]) == 0
    text = capsys.readouterr().out
    assert all(part in text for part in ("onnx", "(None, None, None, None)", "'y'", "1 Abs"))


def test_pictures_are_channels_first_and_normalised():
    options = ["--mean", "0.5,0.1,0.25", "--std", "0.5", "--out", "y.npy"]
    assert main(["run", "model.onnx", "orange.png", *options]) == 0
    expected = np.broadcast_to(np.reshape([1, 0.2, 0.5], (3, 1, 1)), (1, 3, 8, 10))
    np.testing.assert_allclose(np.load("y.npy"), expected, rtol=1e-5)


@pytest.mark.parametrize("channels", ["first", "last"])
def test_a_picture_comes_back_out(channels):
    assert main(["run", ".", "orange.png", "--channels", channels, "--out", "y.png"]) == 0
    assert np.array_equal(Image.open("y.png"), Image.open("orange.png"))


@pytest.mark.parametrize(
    "option, message",
    [(["--mean", "1,2"], "mean has 2 values, for 3 channels"), (["--std", "1,0,1"], "not be 0")],
)
def test_bad_statistics_get_one_line(option, message, capsys):
    assert main(["run", "model.onnx", "orange.png", *option]) == 1
    assert message in capsys.readouterr().err


def test_a_dark_picture_of_integers_is_not_brightened():
    pixels = np.full((1, 3, 8, 10), 40, np.int32)
    np.save("dark.npy", pixels)
    onnx.save(build("y = Abs(x)", {"x": pixels}), "model.onnx")
    assert main(["run", "model.onnx", "dark.npy", "--out", "y.png"]) == 0
    assert np.all(np.asarray(Image.open("y.png")) == 40)


@pytest.mark.parametrize("odd, shown", [(np.inf, 255), (np.nan, 0)])
def test_a_picture_is_stretched_by_its_finite_values(odd, shown, capsys):
    depths = np.float32([[0, 10, 50, odd]])
    np.save("depths.npy", depths)
    onnx.save(build("y = Identity(x)", {"x": depths}), "model.onnx")
    assert main(["run", "model.onnx", "depths.npy", "--out", "y.png"]) == 0
    assert np.asarray(Image.open("y.png")).tolist() == [[0, 51, 255, shown]]
    assert not capsys.readouterr().err


def test_top_says_why_it_ranks_nothing(capsys):
    assert main(["run", "model.onnx", "orange.png", "--top", "2"]) == 0
    assert "--top ranks at most 8 rows, not 24" in capsys.readouterr().out
