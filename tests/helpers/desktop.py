"""Plays the user of a program that has a window on a virtual X server."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

import pytest
from PIL import ImageGrab
from support import ROOT

needs_desktop = pytest.mark.skipif(
    not (shutil.which("Xvfb") and shutil.which("xdotool")) and not os.environ.get("CI"),
    reason="needs Xvfb and xdotool",
)


class Desktop:
    """Someone at the screen, keyboard and mouse, with one program running."""

    def __init__(self, display, program, title):
        self.display, self.program = display, program
        find = partial(self.do, "search", "--onlyvisible")
        # SDL sets no title that xdotool can read, unless there is a window manager.
        self.window = self.until(lambda: find("--name", title) or find("--pid", program.pid))
        self.do("windowmove", self.window, 0, 0, "windowfocus", "--sync", self.window)

    def do(self, *words):
        environment = {**os.environ, "DISPLAY": self.display}
        command = ["xdotool", *map(str, words)]
        return subprocess.run(command, env=environment, capture_output=True).stdout.decode().strip()

    def pixels(self, *places):
        screen = ImageGrab.grab(xdisplay=self.display)
        return [screen.getpixel(place)[:3] for place in places]

    def until(self, condition):
        deadline = time.monotonic() + 120
        while not (result := condition()):
            assert self.program.poll() is None, self.program.stderr.read()
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.1)
        return result

    def quit(self):
        self.do("key", "Escape")
        output, errors = self.program.communicate(timeout=120)
        assert self.program.returncode == 0, errors
        return output


@contextmanager
def running(display, title, *arguments):
    environment = {**os.environ, "DISPLAY": display, "WAYLAND_DISPLAY": "", "PYTHONPATH": str(ROOT)}
    environment["QT_QPA_PLATFORM"] = "xcb"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *arguments], env=environment, **pipes) as program:
        try:
            yield Desktop(display, program, title)
        finally:
            program.kill()
