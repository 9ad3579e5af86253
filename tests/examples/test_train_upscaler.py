"""The upscaler tutorial, with a few steps on tiny pictures."""

import importlib

import numpy as np
import pytest
from PIL import Image
from support import ROOT


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    main = importlib.import_module("train_upscaler").main
    return lambda *arguments: main([*map(str, arguments), "--out", str(tmp_path / "out")])


def blocks(seed):
    """Squares of random colours, 65 high and 50 wide."""
    colours = np.random.default_rng(seed).integers(256, size=(13, 10, 3), dtype=np.uint8)
    return Image.fromarray(colours.repeat(5, 0).repeat(5, 1))


def test_it_beats_bicubic_on_an_unseen_picture_and_exports(run, tmp_path, capsys):
    exif = Image.Exif()
    exif[0x0112] = 6  # a quarter turn
    blocks(0).save(tmp_path / "a.JPG", exif=exif, quality=95, subsampling=0)
    blocks(1).convert("L").save(tmp_path / "b.png")
    blocks(2).convert("RGBA").save(tmp_path / "c.png")
    (tmp_path / "notes.txt").write_text("not a picture")
    run(tmp_path, "--steps", 150)

    printed, out = capsys.readouterr().out, tmp_path / "out"
    assert "train on: 2. Held out: 1." in printed
    bicubic, network, _ = next(s for s in printed.splitlines() if s.endswith("mean")).split()
    assert float(network) > float(bicubic) + 0.2
    with Image.open(out / "small.png") as small:
        assert small.size == (32, 25)
    assert "//!HOOK MAIN" in (out / "upscaler.glsl").read_text()
    assert all((out / name).is_file() for name in ("comparison.png", "web/model.js"))
    with Image.open(out / "enlarged" / "a.JPG") as large:
        assert large.size == (130, 100)

    weights, photo = out / "weights.safetensors", tmp_path / "b.png"
    blocks(1).save(twin := out / "b.jpg")  # out/ is no part of the pictures
    run(tmp_path, "--weights", weights, "--enlarge", photo, twin)
    again = capsys.readouterr().out
    assert "train on" not in again and f"{network}  mean" in again
    with Image.open(out / "enlarged" / "b.png") as large:
        assert (large.size, large.mode) == ((100, 130), "L")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--web-size", 4000, 4000], "67,108,864"),
        (["--enlarge", "absent.jpg"], "cannot read"),
        (["--enlarge", "out/small.png"], "would be overwritten"),
        (["--weights", "absent"], "absent"),
    ],
)
def test_options_are_checked_before_training(run, tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit):
        run(*options)
    printed = capsys.readouterr()
    assert message in printed.err and "train on" not in printed.out


@pytest.mark.parametrize(
    ("second", "message"),
    [("copy.png", "two different"), ("tiny.png", "too small"), ("text.png", "cannot read")],
)
def test_unusable_pictures_are_explained(run, tmp_path, capsys, second, message):
    blocks(0).save(tmp_path / "first.png")
    blocks(0).save(tmp_path / "copy.png")
    blocks(1).resize((47, 90)).save(tmp_path / "tiny.png")
    (tmp_path / "text.png").write_text("not a picture")
    with pytest.raises(SystemExit):
        run(tmp_path / "first.png", tmp_path / second)
    assert message in capsys.readouterr().err
