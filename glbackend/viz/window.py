"""A glfw window. glfw is imported only when one opens."""

from __future__ import annotations

import itertools
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from ..common.errors import DeviceError
from ..common.shapes import as_int
from ..device.headless import allowed_dialects
from ..device.hosts import wrap_current_context
from ..device.painter import Painter
from ..device.process import note_driver_use
from .canvas import Canvas, picture_array

_RATE_SECONDS = 0.5
_SHOWN_SIDES = (512, 1024)  # `show` enlarges a picture towards the one, and shrinks it to the other


class Window(Canvas):
    """A resizable window, with the frame rate in its title. Esc closes it.

    `frames` ends the loop after that many. Without `attached`, work stays in the context that
    it was in, and pictures reach the window through the CPU. Use it on the main thread.
    """

    def __init__(
        self,
        title: str = "glbackend",
        size: Sequence[int] = (640, 480),
        *,
        frames: int | None = None,
        attached: bool = True,
    ) -> None:
        super().__init__(size, attached)
        self._title = title
        self._frame_count = None if frames is None else as_int(frames, "frames", minimum=1)
        self._pressed: list[str] = []

    def _open(self, cleanup: ExitStack) -> Painter:
        note_driver_use()
        self._glfw = glfw = _start_glfw()
        cleanup.callback(glfw.make_context_current, glfw.get_current_context() or None)
        self._window = _create_window(glfw, self._title, self.size)
        cleanup.callback(glfw.destroy_window, self._window)
        glfw.make_context_current(self._window)
        glfw.swap_interval(1)
        glfw.set_key_callback(self._window, self._on_key)
        glfw.set_char_callback(self._window, lambda _, code: self._pressed.append(chr(code)))
        self.ctx = wrap_current_context()
        cleanup.callback(self.ctx.release)
        return Painter(self.ctx, self.ctx.screen)

    def frames(self) -> Iterator[int]:
        self._clear()  # refuses a window that is not open
        glfw, window = self._glfw, self._window
        since, counted = time.perf_counter(), 0
        for frame in itertools.islice(itertools.count(), self._frame_count):
            glfw.poll_events()
            while not (all(glfw.get_framebuffer_size(window)) or glfw.window_should_close(window)):
                glfw.wait_events_timeout(0.1)  # minimised
            if glfw.window_should_close(window):
                return
            self._pixels = glfw.get_framebuffer_size(window)
            self.keys, self._pressed = self._pressed, []
            self.pointer = self._find_pointer()
            self._clear()
            yield frame
            glfw.swap_buffers(window)
            counted += 1
            if (seconds := time.perf_counter() - since) >= _RATE_SECONDS:
                glfw.set_window_title(window, f"{self._title} - {counted / seconds:.1f} fps")
                since, counted = since + seconds, 0

    def _on_key(self, window: Any, key: int, scancode: int, action: int, modifiers: int) -> None:
        glfw = self._glfw
        if action == glfw.RELEASE:
            return
        if key == glfw.KEY_ESCAPE:
            glfw.set_window_should_close(window, True)
        arrows = ("up", "down", "left", "right")
        self._pressed += [name for name in arrows if key == getattr(glfw, f"KEY_{name.upper()}")]

    def _find_pointer(self) -> tuple[float, float] | None:
        glfw, window = self._glfw, self._window
        if glfw.get_mouse_button(window, glfw.MOUSE_BUTTON_LEFT) != glfw.PRESS:
            return None
        # On HiDPI screens the cursor counts in the window's units, which are not pixels.
        cursor, units = glfw.get_cursor_pos(window), glfw.get_window_size(window)
        x, y = (
            (cursor[i] * self._pixels[i] / units[i] - self._margins[i]) / self._scale
            for i in (0, 1)
        )
        return x, y


def show(
    picture: Any, title: str = "glbackend", *, value_range: tuple[float, float] = (0.0, 1.0)
) -> None:
    """Show a tensor or array of [height, width] or [height, width, 1 to 4] until Esc is pressed.

    `value_range` goes from black to white. The backend in use and its tensors are not disturbed.
    """
    values = picture_array(picture).astype("f4", order="C")
    longest = max(values.shape[:2])
    zoom = min(max(1, _SHOWN_SIDES[0] // longest), _SHOWN_SIDES[1] / longest)
    size = [max(1, round(zoom * side)) for side in values.shape[1::-1]]
    with Window(title, size, attached=False) as window:
        height, width, channels = values.shape
        texture = window.ctx.texture((width, height), channels, values, dtype="f4")
        for _ in window.frames():
            window.draw(texture, value_range=value_range)
            time.sleep(0.02)


def _start_glfw() -> Any:
    try:
        import glfw
    except ImportError as error:
        raise _no_window(str(error)) from None
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        if not glfw.init():
            raise _no_window("; ".join(str(item.message) for item in complaints))
    return glfw


def _create_window(glfw: Any, title: str, size: tuple[int, int]) -> Any:
    core = {glfw.OPENGL_PROFILE: glfw.OPENGL_CORE_PROFILE, glfw.OPENGL_FORWARD_COMPAT: True}
    es = {glfw.CLIENT_API: glfw.OPENGL_ES_API}
    # The first of each pair of versions brings compute shaders.
    requests = {"gl": [(4, 3, core), (3, 3, core)], "es": [(3, 1, es), (3, 0, es)]}
    try:
        with warnings.catch_warnings(record=True) as complaints:
            warnings.simplefilter("always")
            for major, minor, hints in (r for name in allowed_dialects() for r in requests[name]):
                glfw.default_window_hints()
                version = {glfw.CONTEXT_VERSION_MAJOR: major, glfw.CONTEXT_VERSION_MINOR: minor}
                for hint, value in {glfw.SCALE_TO_MONITOR: True, **version, **hints}.items():
                    glfw.window_hint(hint, value)
                if window := glfw.create_window(*size, title, None, None):
                    return window
    finally:
        glfw.default_window_hints()
    raise _no_window("; ".join(str(item.message) for item in complaints[-1:]))


def _no_window(cause: str) -> DeviceError:
    return DeviceError(
        f"cannot open a window: {cause}\nWith no display, run an example with --headless --out "
        "FILE, or draw on a viz.Recording instead"
    )
