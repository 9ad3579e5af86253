import json
import re

import numpy as np
import pytest
from PIL import Image
from support import run_python

import glbackend as gb
from glbackend.cli import main
from glbackend.parity import ROWS
from glbackend.parity.table import Row
from glbackend.pictures import read_picture


def test_demo_recovers_the_default_picture(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path / "out.png")]) == 0
    printed = capsys.readouterr().out
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", printed)]
    assert gb.backend().renderer in printed
    assert losses == sorted(losses, reverse=True) and losses[-1] < losses[0] * 1e-5
    assert float(re.search(r"NumPy: (\S+)", printed)[1]) < 1e-5
    target, result = np.split(read_picture(tmp_path / "out.png"), 2, axis=1)
    np.testing.assert_array_equal(target, read_picture())
    np.testing.assert_allclose(result, target, atol=1.1 / 255)


@pytest.mark.parametrize("size", [(1, 1), (7, 3)])
def test_demo_takes_odd_sizes(tmp_path, size):
    Image.new("RGB", size, (255, 0, 128)).save(tmp_path / "in.png")
    assert main(["demo", str(tmp_path / "in.png"), "--out", str(tmp_path / "out.png")]) == 0
    result = np.asarray(Image.open(tmp_path / "out.png"), int)
    assert result.shape == (size[1], 2 * size[0], 3)
    assert np.abs(result - (255, 0, 128)).max() <= 2


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA", "I;16"])
def test_every_mode_reads_the_same(tmp_path, mode):
    grey = np.arange(0, 255, 17, dtype=np.uint8).reshape(3, 5)
    image = Image.fromarray(grey.astype(np.uint16) * 257 if mode == "I;16" else grey)
    image.convert(mode).save(tmp_path / "in.png")
    np.testing.assert_allclose(read_picture(tmp_path / "in.png"), np.dstack([grey / 255] * 3), 1e-6)


def test_exif_rotation_and_transparency(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (8, 4)).save(tmp_path / "turned.jpg", exif=exif)
    Image.new("RGBA", (2, 2), (9, 9, 9, 0)).save(tmp_path / "clear.png")
    assert read_picture(tmp_path / "turned.jpg").shape == (8, 4, 3)
    assert read_picture(tmp_path / "clear.png").min() == 1


def test_a_bad_picture_is_named(tmp_path, capsys):
    (tmp_path / "notes.png").write_text("not a picture")
    assert main(["demo", str(tmp_path / "notes.png"), "--out", str(tmp_path / "out.png")]) == 1
    assert "notes.png" in capsys.readouterr().err


def test_info_lists_devices_and_limits(capsys):
    assert main(["info"]) == 0
    printed = capsys.readouterr().out
    assert str(gb.devices()[0]) in printed and "largest tensor" in printed
    assert re.search(f"dispatch +{gb.backend().dispatch}", printed)


@pytest.mark.parametrize("command", ["info", "demo"])
@pytest.mark.parametrize("variable", ["GLCONTEXT_LINUX_LIBEGL", "__EGL_VENDOR_LIBRARY_FILENAMES"])
def test_without_a_driver_it_says_what_to_install(tmp_path, command, variable):
    done = run_python("-m", "glbackend", command, cwd=tmp_path, **{variable: str(tmp_path / "no")})
    assert done.returncode == 1
    assert "apt-get install libegl1" in done.stderr and "Traceback" not in done.stderr


def test_a_bad_device_index_lists_the_devices():
    done = run_python("-m", "glbackend", "info", GLBACKEND_DEVICE="99")
    assert done.returncode == 1 and str(gb.devices()[0]) in done.stderr


def test_parity_reports_errors_and_fails_with_a_kernel(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(ROWS, "Neg", Row("Neg", np.abs, ROWS["Neg"].cases, False))
    report = tmp_path / "report.json"
    assert main(["parity", "--kernel", "Expm1"]) == 0
    assert main(["parity", "--kernel", "Expm1,Neg", "--json", str(report)]) == 1
    kernels = json.loads(report.read_text())["kernels"]
    assert kernels["Expm1"]["passed"] and 0 < kernels["Expm1"]["errors"]["values"] < 1e-5
    assert not kernels["Neg"]["passed"]
    assert main(["parity", "--kernel", "Expm"]) == 1
    printed = capsys.readouterr()
    assert "try Expm1" in printed.err
    summary = " ".join(printed.out.split("For a report:")[-1].split())
    assert gb.backend().renderer in summary and summary.endswith("failed Neg 1 passed, 1 failed")
