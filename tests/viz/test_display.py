"""Real windows on a virtual X server. Each runs in a process of its own."""

import sys
import textwrap

import numpy as np
import pytest
from desktop import needs_desktop, running
from support import ROOT, run_script

PRELUDE = f"""
import sys, glfw, moderngl, pytest
sys.path.append({str(ROOT / "tests/helpers")!r})
from contexts import SETTINGS
from glbackend.device.binding import current_binding

def open_window(core=True):
    assert glfw.init()
    if core:
        glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 3)
        glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, 3)
        glfw.window_hint(glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE)
    glfw.make_context_current(window := glfw.create_window(32, 32, "host", None, None))
    return window

def still_draws(ctx):
    ctx.screen.clear(1, 0, 1)
    assert ctx.screen.read((0, 0, 1, 1)) == bytes([255, 0, 255])
"""


@pytest.fixture
def run_host(display):
    return lambda code, **environment: run_script(
        PRELUDE + textwrap.dedent(code), DISPLAY=display, WAYLAND_DISPLAY="", **environment
    )


RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
QUARTERS = "gb.tensor([[[1., 0, 0], [0, 1, 0]], [[0, 0, 1], [1, 1, 1]]])"


@needs_desktop
def test_a_window_shows_tensors_and_follows_keys_mouse_and_size(display):
    script = f"""
import glbackend as gb
from glbackend import viz
with viz.Window("quarters", (200, 200)) as window:
    x = upright = {QUARTERS}
    for _ in window.frames():
        for key in window.keys:  # a key that the X server repeats changes nothing more
            x = {{"f": upright[::-1], "up": upright}}[key]
        if window.pointer:
            x, where = x * 0 + 1, window.pointer
        window.draw(x)
print(*where)
"""
    with running(display, "quarters", "-c", script) as desktop:
        corners = (50, 50), (150, 50), (50, 150), (150, 150)
        desktop.until(lambda: desktop.pixels(*corners) == [RED, GREEN, BLUE, WHITE])
        desktop.until(lambda: desktop.do("getwindowname", desktop.window).endswith(" fps"))
        desktop.do("key", "f")
        desktop.until(lambda: desktop.pixels(*corners) == [BLUE, WHITE, RED, GREEN])
        desktop.do("key", "Up")

        desktop.do("windowsize", desktop.window, 600, 400)  # twice the size, between margins
        corners = (110, 10), (490, 10), (110, 390), (490, 390)
        desktop.until(lambda: desktop.pixels(*corners) == [RED, GREEN, BLUE, WHITE])
        assert max(desktop.pixels((90, 200))[0]) < 40

        desktop.do("mousemove", 200, 300, "mousedown", 1)
        desktop.until(lambda: desktop.pixels(*corners) == [WHITE] * 4)
        desktop.do("mouseup", 1)
        assert desktop.quit().split() == ["50.0", "150.0"]


@needs_desktop
def test_show_leaves_the_backend_as_it_was(display):
    script = f"""
import glbackend as gb
from glbackend import viz
x = 255 * {QUARTERS}
viz.show(x, "shown", value_range=(0, 255))
print(x.sum().item())
"""
    with running(display, "shown", "-c", script) as desktop:
        corners = (9, 9), (500, 9), (9, 500), (500, 500)
        desktop.until(lambda: desktop.pixels(*corners) == [RED, GREEN, BLUE, WHITE])
        assert float(desktop.quit()) == 6 * 255


@needs_desktop
def test_space_clears_and_the_mouse_stirs_the_simulation(display):
    example = ROOT / "examples" / "reaction_diffusion.py"
    with running(display, "Reaction", example, "--size", "64", "48") as desktop:
        places = [(x, y) for x in range(3, 192, 8) for y in range(3, 144, 8)]

        def has_cleared():
            """The demo stirs by itself at first. Once it has stopped, a clear dish stays clear."""
            desktop.do("key", "space")
            return np.allclose(desktop.pixels(*places), (8, 15, 36), atol=2)

        desktop.until(has_cleared)
        desktop.do("mousemove", 3, 3, "mousedown", 1)
        desktop.until(lambda: max(desktop.pixels((3, 3))[0]) > 100)
        desktop.do("mouseup", 1)
        assert "dye covers" in desktop.quit()


@pytest.mark.parametrize("core", [True, False], ids=["core", "compatibility"])
def test_hostile_state_in_a_window(run_host, core):
    run_host(f"""
        from hostile import check_under_trouble
        open_window({core})
        gb.attach(ctx := moderngl.create_context())
        check_under_trouble(ctx)
    """)


@pytest.mark.parametrize("backend_first", [True, False])
def test_headless_beside_a_window_and_a_standalone_context(run_host, backend_first):
    run_host(f"""
        early = gb.tensor([1., 2.]) if {backend_first} else [1., 2.]
        open_window()
        ctx, theirs = moderngl.create_context(), current_binding()
        x = gb.square(early)
        assert x.tolist() == [1, 4] and current_binding() == theirs
        assert moderngl.get_context() is ctx
        still_draws(ctx)

        glfw.make_context_current(None)
        other = moderngl.create_context(standalone=True, **SETTINGS)
        texture = other.texture((1, 1), 1, b"a")
        assert (x + 1).tolist() == [2, 5] and texture.read() == b"a"
    """)


def test_a_window_that_is_not_current(run_host):
    run_host("""
        from concurrent.futures import ThreadPoolExecutor
        first = open_window()
        found = moderngl.create_context()  # moderngl keeps no handle for its first context
        texture = found.texture((1, 1), 1, b"\\xff")
        glfw.make_context_current(None)
        with pytest.raises(gb.DeviceError, match="make_context_current"):
            gb.attach(found)
        glfw.make_context_current(first)
        gb.attach(found)

        open_window()
        second, theirs = moderngl.create_context(), current_binding()
        other = second.texture((1, 1), 1, b"\\0")
        assert gb.from_texture(texture).item() == 1 and current_binding() == theirs
        still_draws(second)

        glfw.make_context_current(first)
        theirs = current_binding()
        gb.attach(second)
        assert gb.from_texture(other).item() == 0 and current_binding() == theirs
        still_draws(found)

        gb.attach(found)
        with ThreadPoolExecutor(1) as pool, pytest.raises(gb.DeviceError, match="another thread"):
            pool.submit(gb.synchronize).result()
    """)


def test_a_legacy_window_is_told_the_hints(run_host):
    script = """
        open_window(core=False)
        with pytest.raises(gb.DeviceError, match="(?s)legacy.*OPENGL_CORE_PROFILE.*FORWARD_COMPAT"):
            gb.attach(moderngl.get_context())
    """
    run_host(script, MESA_GL_VERSION_OVERRIDE="2.1")


def test_our_window_inside_someone_elses_program(run_host):
    run_host("""
        from glbackend import viz
        window = open_window()
        gb.attach(ctx := moderngl.create_context())
        x = gb.ones((2, 2))
        with viz.Window(size=(8, 8), frames=1) as ours:
            for _ in ours.frames():
                ours.draw(x)
                shot = ours.screenshot()  # Windows makes no window as narrow as we asked
                assert shot.getpixel((shot.width // 2, shot.height // 2)) == (255, 255, 255)
        assert (x + x).to_texture().ctx is ctx is moderngl.get_context()
        still_draws(ctx)
        glfw.swap_buffers(window)
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Mesa's overrides")
def test_a_window_takes_opengl_es_where_desktop_opengl_is_too_old(run_host):
    script = """
        from glbackend import viz
        with viz.Window(size=(32, 32), frames=1) as window:
            for _ in window.frames():
                window.draw(gb.ones((4, 4, 3)) * [1.0, 0.0, 0.2])
                print(gb.backend().device.context.dialect, window.screenshot().getpixel((16, 16)))
    """
    printed = run_host(script, MESA_GL_VERSION_OVERRIDE="3.1")
    assert "es (255, 0, 51)" in printed
