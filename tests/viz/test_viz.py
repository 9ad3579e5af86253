"""Canvases without a display. tests/viz/test_display.py has the windows."""

import numpy as np
import pytest
from PIL import Image
from support import run_script

import glbackend as gb
from glbackend import viz


def test_pictures_of_every_kind_land_in_their_boxes(tmp_path):
    headless, outside = gb.backend(), gb.tensor([[[0.0, 1.0, 0.0]]])
    with viz.Recording(tmp_path / "out.png", (5, 2)) as canvas:
        canvas.draw(gb.tensor([[0.2], [1.0]]), (0, 0, 1, 2))
        canvas.draw(outside, (1, 0, 1, 1))
        canvas.draw(np.uint8([[[0, 0, 255]]]), (2, 0, 1, 1), value_range=(0, 255))
        canvas.draw(canvas.ctx.texture((1, 1), 3, b"\xff\0\0"), (3, 0, 1, 1))
        canvas.draw([[1.0]], (4, 0, 1, 1))
        canvas.draw(gb.tensor([[[0.0, 0.0, 0.0, 0.8]]]), (4, 0, 1, 1))
    pixels = np.asarray(Image.open(tmp_path / "out.png")).tolist()
    assert pixels[0] == [[51] * 3, [0, 255, 0], [0, 0, 255], [255, 0, 0], [51] * 3]
    assert pixels[1][0] == [255] * 3
    assert gb.backend() is headless


def test_text_and_curves(tmp_path):
    with viz.Recording(tmp_path / "out.png", (100, 80)) as canvas:
        canvas.text("<Hi>", 50, 0, 20, (1, 1, 1))
        for values in ([], [0.0], [float("nan"), 1.0], np.geomspace(1, 1e-6, 999)):
            canvas.plot(values, (0, 30, 100, 50), log=True)
        red = np.asarray(canvas.screenshot())[..., 0]
    assert red[:30, :50].max() < 40 and red[:30, 50:].max() > 200
    np.testing.assert_allclose(red[30:].argmax(0), np.linspace(4, 46, 100), atol=1.5)


def test_a_gif_has_evenly_spaced_frames_up_to_the_last(tmp_path):
    with viz.Recording(tmp_path / "out.gif", (1, 1), frames=250) as canvas:
        for frame in canvas.frames():
            canvas.draw([[frame]], value_range=(0, 255))
            canvas.text(str(frame), 5, 5)
        assert len(canvas._painter._textures) <= 3
    with Image.open(tmp_path / "out.gif") as gif:
        shades = [gif.seek(i) or gif.convert("L").getpixel((0, 0)) for i in range(gif.n_frames)]
    assert shades == list(range(0, 250, 3))


def test_refusals(tmp_path):
    for path, message in [("a.mp4", r"\.png or a \.gif"), ("no/a.png", "no such folder")]:
        with pytest.raises(gb.ArgumentError, match=message):
            viz.Recording(tmp_path / path)
    canvas = viz.Recording(tmp_path / "out.png")
    with pytest.raises(gb.ArgumentError, match="a picture is"), canvas:
        canvas.draw(gb.ones(3))
    assert not list(tmp_path.iterdir())
    with pytest.raises(gb.DeviceError, match="`with` block"):
        canvas.draw([[1.0]])


def test_with_no_display_the_error_points_to_headless():
    script = """
        import sys, pytest
        from glbackend import viz
        assert "glfw" not in sys.modules
        with pytest.raises(gb.DeviceError, match="--headless"):
            viz.show(gb.ones((2, 2)))
        assert gb.ones(2).sum().item() == 2
    """
    run_script(script, DISPLAY="", WAYLAND_DISPLAY="")


def test_a_failed_save_keeps_the_old_recording(tmp_path, monkeypatch):
    def fill_the_disk(image, stream, *_, **__):
        stream.write(b"half")
        raise OSError("No space left on device")

    (path := tmp_path / "out.png").write_bytes(b"old")
    monkeypatch.setattr(Image.Image, "save", fill_the_disk)
    with pytest.raises(gb.ArgumentError, match="No space"), viz.Recording(path, (2, 2)):
        pass
    assert path.read_bytes() == b"old"
