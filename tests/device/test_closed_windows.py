"""Windows that go while their context is attached. Each test has a process of its own."""

import textwrap

import pytest
from support import run_script

GLFW = """
import glfw

def open_window():
    global window
    assert glfw.init()
    glfw.make_context_current(window := glfw.create_window(32, 32, "host", None, None))
"""
PYGAME = """
import pygame

def open_window():
    pygame.display.init()
    pygame.display.set_mode((32, 32), pygame.OPENGL)
"""
PYGLET = """
import pyglet

def open_window():
    global window
    window = pyglet.window.Window(32, 32)
"""
QT = """
from PySide6 import QtGui
app = QtGui.QGuiApplication(["host", "-platform", "xcb"])

def open_window():
    global window, context
    window, context = QtGui.QWindow(), QtGui.QOpenGLContext()
    window.setSurfaceType(QtGui.QSurface.SurfaceType.OpenGLSurface)
    window.create()
    assert context.create() and context.makeCurrent(window)
"""
toolkit = pytest.mark.ci("pygame, pyglet and Qt")
ENDINGS = [
    pytest.param(GLFW, "glfw.destroy_window(window)", id="glfw-window"),
    pytest.param(GLFW, "glfw.terminate()", id="glfw-library"),
    pytest.param(PYGAME, "pygame.quit()", id="pygame", marks=toolkit),
    pytest.param(PYGLET, "window.close()", id="pyglet", marks=toolkit),
    pytest.param(
        QT, "context.doneCurrent(); window.destroy(); context = None", id="qt", marks=toolkit
    ),
]

SCRIPT = """
import moderngl, pytest

def close_window():
    global context
    {ending}

def expect_gone(*uses):
    for use in uses:
        with pytest.raises(gb.DeviceError, match=r"has gone.*detach"):
            use()

headless = gb.tensor([3.0])
# moderngl keeps no handle for its first context, and keeps one for its second.
for wrap in (moderngl.get_context, moderngl.create_context, lambda: None):
    open_window()
    gb.attach(ctx := wrap())
    x = gb.tensor([1.0, 2.0]) + 1
    assert x.tolist() == [2, 3]
    waiting = x + 1
    close_window()
    expect_gone(lambda: print(x), lambda: gb.tensor([1.0, 2.0]), gb.synchronize)
    assert (headless.item(), gb.detach()) == (3, None)
    assert (headless + 1).item() == 4
    if wrap is moderngl.create_context:
        with pytest.raises(gb.DeviceError, match="has gone"):
            gb.attach(ctx)

# The next window's context may well have the same address, and textures of the same names.
open_window()
gb.attach()
x = gb.tensor([1.0, 2.0])
close_window()
open_window()
expect_gone(x.numpy)
gb.attach()
assert (gb.tensor([5.0, 6.0]) + 1).tolist() == [6, 7]
expect_gone(x.numpy)

close_window()
gb.detach()
print((headless + 2).item())
"""


@pytest.mark.parametrize(("opening", "ending"), ENDINGS)
def test_a_window_that_has_gone(display, opening, ending):
    script = opening + textwrap.dedent(SCRIPT.format(ending=ending))
    assert run_script(script, DISPLAY=display, WAYLAND_DISPLAY="").endswith("5.0\n")


def test_a_window_that_is_destroyed_under_a_current_context(display):
    """Headless work unbinds that context, and cannot bind it again."""
    script = """
        import ctypes
        open_window()
        x11, connection = ctypes.CDLL("libX11.so.6"), ctypes.c_void_p(glfw.get_x11_display())
        x11.XDestroyWindow(connection, ctypes.c_ulong(glfw.get_x11_window(window)))
        print(gb.exp([0.0]).item(), gb.exp([0.0]).item())
    """
    printed = run_script(GLFW + textwrap.dedent(script), DISPLAY=display, WAYLAND_DISPLAY="")
    assert printed == "1.0 1.0\n"


def test_a_context_that_shares_objects_is_not_taken_for_the_attached_one(display):
    script = """
        open_window()
        gb.attach()
        marker = gb.backend().device.context.marker
        print(marker.is_present())
        glfw.make_context_current(glfw.create_window(32, 32, "sharer", None, window))
        print(marker.is_present())
        gb.attach()  # which leaves a marker of its own, and the host makes a query too
        with gb.backend().host.query(time=True):
            pass
        print(marker.is_present())
        glfw.make_context_current(window)
    """
    printed = run_script(GLFW + textwrap.dedent(script), DISPLAY=display, WAYLAND_DISPLAY="")
    assert printed == "True\nFalse\nFalse\n"
