"""OpenGL ES, as Mesa gives it where desktop OpenGL is too old, like a Raspberry Pi's."""

import sys
from pathlib import Path

import pytest
from support import run_python

import glbackend as gb
from glbackend.device import queries

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or "Mesa" not in gb.backend().device.context.version,
    reason="these need EGL, and Mesa's overrides",
)
SCRIPT = Path(__file__).parents[1] / "helpers" / "es_checks.py"
# Mesa keeps these when it lowers the version, and a bare driver has none of them.
BARE = "-GL_OES_draw_buffers_indexed -GL_EXT_draw_buffers_indexed -GL_OES_texture_float_linear"


def like_a_board(level, **others):
    unset = dict.fromkeys(("GLBACKEND_API", "GLBACKEND_DISPATCH"), "")
    return {
        **unset,
        "MESA_GL_VERSION_OVERRIDE": "3.1",
        "MESA_GLES_VERSION_OVERRIDE": level,
        **others,
    }


@pytest.mark.parametrize(
    ("level", "extensions"),
    [("3.0", BARE), ("3.1", ""), pytest.param("3.2", "", marks=pytest.mark.ci("a process each"))],
    ids=["3.0", "3.1", "3.2"],
)
def test_it_is_chosen_computes_and_shares_a_hosts_context(level, extensions):
    done = run_python(SCRIPT, level, **like_a_board(level, MESA_EXTENSION_OVERRIDE=extensions))
    assert done.returncode == 0, done.stderr


@pytest.mark.ci("a process each")
@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"GLBACKEND_API": "es"}, "API OpenGL ES"),
        (like_a_board("3.0"), "(software, OpenGL ES 3.0"),
        (like_a_board("3.1", GLBACKEND_API="gl"), "no OpenGL 3.3 context"),
        (like_a_board("2.0"), "no OpenGL ES 3.0 context"),
        (like_a_board("3.0", GLBACKEND_DISPATCH="compute"), "OpenGL ES 3.1, which this driver"),
        ({"GLBACKEND_API": "vulkan"}, "GLBACKEND_API"),
        ({"GLCONTEXT_DEVICE_INDEX": "7"}, "In use:"),
    ],
)
def test_info_says_which_api_or_what_is_missing(variables, said):
    done = run_python("-m", "glbackend", "info", **variables)
    assert said in " ".join((done.stdout + done.stderr).split())


def capabilities_of(version, extensions=("GL_EXT_color_buffer_float",)):
    context = gb.backend().device.context
    api = queries.Version("es", version, "ES")
    return gb.backend().device.call(queries.query_capabilities, context.load, api, extensions)


def test_a_driver_without_float_targets_is_refused_by_name():
    with pytest.raises(gb.DeviceError, match="lacks EXT_color_buffer_float"):
        capabilities_of(300, ())


def test_framebuffers_that_the_driver_refuses_lower_the_draw_buffers(monkeypatch):
    monkeypatch.setattr(queries, "_can_draw_floats", lambda _, count: count <= 4)
    assert capabilities_of(300).draw_buffers == 4
    monkeypatch.setattr(queries, "_can_draw_floats", lambda _, count: count <= 2)
    with pytest.raises(gb.DeviceError, match="lacks framebuffers of four"):
        capabilities_of(300)
