"""`glbackend run` and `glbackend inspect`."""

import numpy as np
import pytest
from graphs import Graph, classifier
from PIL import Image

import glbackend as gb
from glbackend.cli import main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (10, 8), (255, 51, 0)).save("orange.png")
    classifier().write(tmp_path / "net")


def copier(tmp_path, *sizes, dtype="DT_FLOAT"):
    graph = Graph()
    graph.Identity(graph.input("x", *sizes, dtype=dtype), name="file")
    graph.write(tmp_path / "copy")


def test_inspect(capsys):
    assert main(["inspect", "net", "--weights"]) == 0
    text = capsys.readouterr().out
    for part in ("graph-model", "(None, 6, 6, 3)", "'classes'", "1 _FusedConv2D", "dense  (8, 3)"):
        assert part in text


def test_names_cannot_control_the_terminal(tmp_path, capsys):
    graph = Graph()
    graph.constant(1.0, name="\x1b[2J")
    assert main(["inspect", str(graph.write(tmp_path)), "--weights"]) == 0
    assert "\x1b" not in capsys.readouterr().out


def test_run_prints_the_best_classes(tmp_path, capsys):
    (tmp_path / "labels.txt").write_text("ant\nbee\ncat\n")
    assert main(["run", "net", "orange.png", "--labels", "labels.txt", "--top", "1"]) == 0
    scores = gb.load_model("net").predict(np.tile([1, 0.2, 0], (1, 6, 6, 1))).numpy()[0]
    best = f"{scores.max():.4f}  {['ant', 'bee', 'cat'][scores.argmax()]}"
    assert capsys.readouterr().out.splitlines()[1:] == [f"  {best} ({scores.argmax()})"]


@pytest.mark.parametrize(
    "sizes, dtype, options, shape, first",
    [
        ((-1, -1, -1, 3), "DT_FLOAT", [], (1, 8, 10, 3), 1),
        ((1, -1, -1, 3), "DT_FLOAT", ["--size", "2x5", "--range", "1", "-1"], (1, 2, 5, 3), -1),
        ((1, 3, 7, 5), "DT_UINT8", [], (1, 3, 7, 5), 255),
        ((-1, 7, 7), "DT_INT32", [], (1, 7, 7), 106),
    ],
)
def test_pictures_are_fitted_to_the_input(tmp_path, sizes, dtype, options, shape, first):
    copier(tmp_path, *sizes, dtype=dtype)
    assert main(["run", "copy", "orange.png", "--out", "out.npz", *options]) == 0
    result = np.load("out.npz")["file"]
    assert (result.shape, result.flat[0]) == (shape, first)


@pytest.mark.parametrize("options", [[], ["--range", "-1", "1"], ["--range", "0", "255"]])
def test_a_picture_comes_back_in_its_range(tmp_path, options):
    copier(tmp_path, 1, -1, -1, 3)
    assert main(["run", "copy", "orange.png", "--out", "out.png", *options]) == 0
    assert np.array_equal(Image.open("out.png"), Image.open("orange.png"))


def test_arrays_by_name_and_in_turn(tmp_path, capsys):
    graph = Graph()
    graph.Sub(graph.input("a", -1, 2), graph.input("b", -1, 2), name="difference")
    graph.write(tmp_path / "sub")
    np.save("one.npy", [1.0, 1.0])
    np.save("five.npy", [[5, 6]])
    assert main(["run", "sub", "b=one.npy", "five.npy"]) == 0
    assert capsys.readouterr().out == "difference: shape (1, 2), float32, [4., 5.]\n"
    copier(tmp_path, -1, 2)
    assert main(["run", "copy", "one.npy", "five.npy", "--out", "out.npz"]) == 0
    assert np.load("out.npz")["1/file"].tolist() == [[5, 6]]


@pytest.mark.parametrize(
    "words, message",
    [
        ("absent orange.png", "no such file"),
        ("net absent.png", "absent.png"),
        ("net objects.npy", "cannot read the array"),
        ("net orange.png --size 3", "(None, 6, 6, 3)"),
        ("net orange.png --out orange.png", "would overwrite"),
        ("net orange.png --output logits --output classes --out a.png", "--output"),
    ],
)
def test_mistakes_get_one_clear_line(words, message, capsys):
    np.save("objects.npy", np.array([{}]))
    assert main(["run", *words.split()]) == 1
    assert message in capsys.readouterr().err
