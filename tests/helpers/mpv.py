"""Shows one frame in real mpv with a user shader, and takes a screenshot.

`python tests/helpers/mpv.py MODEL WHITE` checks a model of your own in this way.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from x_server import x_server

import glbackend as gb
from glbackend.cli import main
from glbackend.common.picture_axes import has_channels_first
from glbackend.pictures import read_picture, to_image
from glbackend.tiling.functions import picture_function

TOLERANCE = 1.5  # of 255
VIDEO_OUTPUTS = ("gpu", "gpu-next")

_SCREENSHOT = """
mp.register_event("playback-restart", function()
    mp.commandv("screenshot-to-file", "window.png", "window")
    mp.commandv("quit")
end)
"""
# Software rendering, and nothing between the shader and the window that would change a pixel.
_SETTINGS = """
    no-config pause no-audio no-border osc=no osd-level=0 msg-level=all=error gpu-sw=yes
    gpu-api=opengl gpu-context=x11egl scale=bilinear dither-depth=no deband=no sigmoid-upscaling=no
    screenshot-high-bit-depth=no script=screenshot.lua demuxer=rawvideo fbo-format=rgba32f
"""


def play(shader, frame, size, *, display, output, options=()):
    """`frame` is uint8 with 1 or 3 channels. Returns the window, of `size`, with as many."""
    folder, (height, width, channels) = shader.parent, frame.shape
    (folder / "frame.raw").write_bytes(frame.tobytes())
    (folder / "screenshot.lua").write_text(_SCREENSHOT)
    (folder / "window.png").unlink(missing_ok=True)
    layout = {"w": width, "h": height, "size": frame.size}
    layout["mp-format"] = "rgb24" if channels == 3 else "gray"
    settings = [
        *_SETTINGS.split(),
        *(f"demuxer-rawvideo-{name}={value}" for name, value in layout.items()),
        *(["vf=format:colorlevels=full"] if channels == 1 else []),
        f"vo={output}",
        f"geometry={size[1]}x{size[0]}",
        "keepaspect=no",
        f"glsl-shader={shader.name}",
        *options,
    ]
    done = subprocess.run(
        ["mpv", *(f"--{setting}" for setting in settings), "frame.raw"],
        cwd=folder,
        env={**os.environ, "DISPLAY": display},
        capture_output=True,
        text=True,
        timeout=1200,
    )
    log = (done.stdout + done.stderr).strip()
    assert not done.returncode and not log, log[-3000:]  # mpv exits with 0 after most errors
    with Image.open(folder / "window.png") as window:
        return np.asarray(window.convert("RGB"))[..., :channels]


def check_model(path, white):
    """Export a model whose pictures run from 0 to `white`. Returns its largest error."""
    function = picture_function(gb.load_model(path))
    shape = function.shape or (None,) * 4
    is_first = has_channels_first(shape, function.prefers_channels_first)
    _, rows, columns, channels = (shape[0], *shape[2:], shape[1]) if is_first else shape
    frame = np.asarray(to_image(read_picture(size=(rows or 64, columns or 96))))
    frame = frame[..., 1:2].copy() if channels == 1 else frame
    x = frame[None] * (white / 255)
    x = (x.round() if function.dtype.is_integer else x).astype(function.dtype.numpy)
    result = function.call(x.transpose(0, 3, 1, 2) if is_first else x).numpy()[0]
    result = result.transpose(1, 2, 0) if is_first else result
    wanted, errors = (result * (255 / white)).clip(0, 255), []
    with tempfile.TemporaryDirectory() as folder, x_server() as display:
        shader = Path(folder) / "model.glsl"
        assert not main(["export", path, "--to=mpv", "--range", "0", str(white), f"--out={shader}"])
        for output in VIDEO_OUTPUTS:
            shown = play(shader, frame, wanted.shape[:2], display=display, output=output)
            errors.append(np.abs(shown - wanted).max())
            print(f"{output}: the largest error is {errors[-1]:.2f} of 255")
    return max(errors)


if __name__ == "__main__":
    sys.exit(int(not check_model(sys.argv[1], float(sys.argv[2])) <= TOLERANCE))
