"""`glbackend run` and `glbackend inspect`."""

import json
import shutil
import zipfile
from pathlib import Path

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
        ((1, 3, 7, 5), "DT_UINT8", [], (1, 3, 8, 10), 255),
        ((-1, 7, 7), "DT_INT32", ["--size", "7"], (1, 7, 7), 106),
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
    np.savez_compressed("both.npz", b=[1, 1], a=[5, 6])
    np.savez("only.npz", [5, 6])
    for words in (["both.npz"], ["only.npz", "one.npy"]):
        assert main(["run", "sub", *words]) == 0
        assert capsys.readouterr().out.endswith("[4., 5.]\n")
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
        ("net orange.png orange.png --out a.npy", "those of 2 inputs"),
        ("net orange.png --out o.psd", "use a suffix such as .png"),
        ("net orange.png --out net", "and that is no picture"),
        ("net orange.png --out o", "use a suffix such as .png"),
        ("copy orange.png --out o.jpg --quality 101", "from 1 to 100"),
        ("copy orange.png --out o.jpg --format png", "--format is for"),
        ("copy orange.png --out o/ --format psd", "use a suffix such as .png"),
        ("copy orange.png --out .", "would overwrite"),
        ("copy net --out o/", "no picture among"),
        ("copy film.mp4", "--out result.mp4"),
        ("copy film.mp4 --out o.avi", "use one of .mp4"),
        ("copy film.mp4 --out o.mp4", "No such file"),
        ("net film.mp4 --out o.mp4", "and that is no picture"),
        ("copy orange.png --size 100000", "past the limit"),
        ("net orange.png --range 0 nan", "finite"),
        ("net torn.npy", "cannot read the array"),
        ("net torn.npz", "cannot read the array"),
        ("net two.npz", "no array named 'x'; it holds ['a', 'b']"),
        ("net loop", "loop"),
        ("loop orange.png", "no such file"),
        ("~nouser/m orange.png", "no such file"),
        ("net depth.tif", "from 900 to 900, so white is unknown"),
        ("net orange.png --labels latin.txt", "line 2 of latin.txt is not UTF-8"),
        ("net orange.png --labels torn.txt", "not valid JSON"),
        ("net orange.png --labels net/model.json", "names no classes"),
    ],
)
def test_mistakes_get_one_clear_line(tmp_path, words, message, capsys):
    np.save("objects.npy", np.array([{}]))
    np.savez("two.npz", a=1, b=2)
    Path("torn.npy").write_bytes(Path("objects.npy").read_bytes().replace(b"}", b"("))
    Path("torn.npz").write_bytes(Path("two.npz").read_bytes()[:-30])
    Path("torn.txt").write_text('[\n"ant",\n"bee",\n')
    Path("latin.txt").write_bytes("ant\nbête\ncat".encode("latin-1"))
    Path("loop").symlink_to("loop")
    Image.new("F", (2, 2), 900).save("depth.tif")
    copier(tmp_path, 1, -1, -1, 3)
    assert main(["run", *words.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    "content",
    [
        " ant \r\n\r\nbée\r\n\r\ncat\r\n\r\n".encode("utf-8-sig"),
        "ant\nbée\ncat".encode("utf-16"),
        ["ant", "bée", "cat"],
        {"2": "cat", "0": "ant", "1": "bée"},
        {"0": ["n1", "ant"], "1": ["n2", "bée"], "2": ["n3", "cat"]},
        {"cat": 2, "ant": 0, "bée": 1},
        {"version": 1, "id2label": {"0": "ant", "1": "bée", "2": "cat"}},
    ],
)
def test_labels_in_every_form(tmp_path, content, capsys):
    copier(tmp_path, 1, 3)
    np.save("scores.npy", [0.2, 0.5, 0.3])
    Path("names").write_bytes(content if type(content) is bytes else json.dumps(content).encode())
    assert main(["run", "copy", "scores.npy", "--labels", "names"]) == 0
    wanted = ["  0.5000  bée (1)", "  0.3000  cat (2)", "  0.2000  ant (0)"]
    assert capsys.readouterr().out.splitlines()[1:] == wanted


@pytest.mark.parametrize(
    "content, message",
    [
        ({"1": "ant", "2": "bee", "3": "cat"}, "numbered from 1"),
        ({"ant": 1, "bee": 2, "cat": 3}, "numbered from 1"),
        ({"0": "ant", "1": "bee", "2": "cat", "version": 2}, "key 'version' is no class's number"),
        ({"ant": 0, "bee": 1, "cat": 2, "by": "me"}, "key 'by' is no class's number"),
        ({"0": "ant", "1": "bee", "3": "cat"}, "no name for class 2"),
        ({"ant": 0, "bee": 1, "cat": 1}, "the same number"),
    ],
)
def test_labels_that_are_numbered_wrongly_say_how(content, message, capsys):
    Path("names.json").write_text(json.dumps(content))
    assert main(["run", "net", "orange.png", "--labels", "names.json"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "names.json" in line and message in line


def test_too_many_labels_are_not_used(capsys):
    Path("names").write_text("name\nant\nbee\ncat")
    assert main(["run", "net", "orange.png", "--labels", "names"]) == 0
    printed = capsys.readouterr().out
    assert "the labels name 4 classes, and this output has 3" in printed and "bee" not in printed


def test_a_zip_from_teachable_machine(tmp_path, capsys):
    copier(tmp_path, 1, 1, 1, 3)
    metadata = {"packageName": "@teachablemachine/image", "labels": ["red", "green", "blue"]}
    Path("copy/metadata.json").write_text(json.dumps(metadata))
    shutil.make_archive("tm", "zip", "copy")
    wide = Image.new("RGB", (90, 10), "blue")
    wide.paste((255, 51, 0), (30, 0, 60, 10))
    wide.save("wide.png")
    assert main(["run", "tm.zip", "wide.png"]) == 0
    wanted = ["  1.0000  red (0)", "  -0.6000  green (1)", "  -1.0000  blue (2)"]
    assert capsys.readouterr().out.splitlines()[1:] == wanted


def test_a_float_picture_keeps_its_values(tmp_path):
    copier(tmp_path, 1, -1, -1, 3)
    Image.new("F", (2, 2), 0.123).save("grey.tif")
    assert main(["run", "copy", "grey.tif", "--out", "out.npy"]) == 0
    assert np.array_equal(np.load("out.npy"), np.full((1, 2, 2, 3), 0.123, np.float32))


def test_names_stay_text_in_archives_and_errors(tmp_path, capsys):
    graph = Graph()
    x = graph.input("x", -1)
    for name in ("../../y", "/a/./b", "c\\d\x1b"):
        graph.Identity(x, name=name)
    graph.write(tmp_path / "odd")
    np.save("x.npy", [1.0])
    assert main(["run", "odd", "x.npy", "--out", "out.npz"]) == 0
    with zipfile.ZipFile("out.npz") as archive:
        assert archive.namelist() == ["%2E./%2E./y.npy", "%2Fa/%2E/b.npy", "c%5Cd%1B.npy"]
    graph.Reshape(x, [7], name="\x1b[2J\nfake")
    with pytest.raises(gb.GLBackendError, match=r"\\x1b\[2J"):
        gb.load_model(graph.write(tmp_path / "odd")).predict([1.0])
    assert main(["run", "odd", "x.npy"]) == 1
    printed = capsys.readouterr()
    assert "\x1b" not in printed.out + printed.err and printed.err.count("\n") == 1
