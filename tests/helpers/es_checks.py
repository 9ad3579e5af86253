"""Run with the level of OpenGL ES that the driver has been limited to, such as 3.0."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hostile import Host

import glbackend as gb
from glbackend import viz
from glbackend.device.headless import open_context

RNG = np.random.default_rng(0)
# Culling, depth, stencil, discard, dither, coverage, scissor and blending.
SWITCHES = [0x0B44, 0x0B71, 0x0B90, 0x8C89, 0x0BD0, 0x809E, 0x80A0, 0x0C11, 0x0BE2]
PIXEL_STORE = {0x0CF2: 999, 0x0CF3: 2, 0x0CF4: 3, 0x0D02: 999, 0x0D03: 2, 0x0D04: 3, 0x0D05: 8}
# The colour mask, blend function, viewport, scissor, program, vertex array, framebuffers,
# renderbuffer, pixel buffers, active unit, primitive restart and that unit's texture.
QUERIES = [0x0C23, 0x80C9, 0x80C8, 0x0BA2, 0x0C10, 0x8B8D, 0x85B5, 0x8CA6, 0x8CAA, 0x8CA7]
QUERIES += [0x88ED, 0x88EF, 0x84E0, 0x8D69, 0x8069, *SWITCHES, *PIXEL_STORE]


def check_computing(level):
    a, b = RNG.standard_normal((2, 40, 40), np.float32)
    for gb.backend().dispatch in ["auto", "fragment", *["compute"] * (level != "3.0")]:
        np.testing.assert_allclose((gb.tensor(a) @ b).numpy(), a @ b, atol=1e-4)
        assert (gb.tensor([2**30, -5]) + 1).tolist() == [2**30 + 1, -4]
        halves = gb.jit(lambda x: (x @ b) @ b, precision="float16")(a).numpy()
        np.testing.assert_allclose(halves, a @ b @ b, atol=0.3)
        update = gb.jit(gb.dynamic_update_slice, donate=0)
        patched = update(gb.tensor(a), gb.tensor(b[:1]), gb.tensor([3, 0])).numpy()
        np.testing.assert_array_equal(patched, np.concatenate([a[:3], b[:1], a[4:]]))
    gb.backend().dispatch = "auto"


def check_in_a_hosts_context(level):
    context = open_context()
    context.binding.bind()
    ctx, host = context.gl, Host(context.gl, is_legacy=False)
    pixels = RNG.integers(0, 256, (9, 7, 3), np.uint8)
    source, target = ctx.texture((7, 9), 3, pixels), ctx.texture((7, 9), 4, dtype="f4")
    integers, depth = ctx.texture((2, 2), 4, dtype="i4"), ctx.texture((2, 2), 1)
    host.glTexStorage2D(0x0DE1, 1, 0x81A5, 2, 2)  # moderngl cannot make a depth texture in ES
    values = RNG.standard_normal(999, np.float32)
    buffer = ctx.buffer(values)
    for name in SWITCHES:
        host.glEnable(name)
    for name, value in PIXEL_STORE.items():
        host.glPixelStorei(name, value)
    host.glColorMask(1, 0, 1, 0)
    host.glBlendFunc(0, 1)
    host.glScissor(1, 1, 0, 0)
    host.glBindBuffer(0x88EB, ctx.buffer(reserve=16).glo)
    ctx.clear_errors()
    before = list(map(host.ask, QUERIES))

    for wrapper, name_of in ((None, lambda item: item.glo), (ctx, lambda item: item)):
        gb.attach(wrapper)
        assert gb.backend().device.context.dialect == "es"
        check_computing(level)
        (10 * gb.from_texture(name_of(source)) - 4).to_texture(name_of(target))
        fresh = gb.from_texture(name_of(target))[..., :3].to_texture()
        got = gb.from_texture(fresh).numpy()
        np.testing.assert_allclose(got[..., :3], pixels / 25.5 - 4, atol=1e-5)
        moved = (gb.from_buffer(name_of(buffer)) + 1).to_buffer()
        np.testing.assert_array_equal(gb.from_buffer(moved).numpy(), values + 1)
        with pytest.raises(gb.DTypeError, match="integers"):
            gb.from_texture(name_of(integers))
        with pytest.raises(gb.ArgumentError, match="depth"):
            gb.zeros((2, 2)).to_texture(name_of(depth))
        gb.detach()
        assert list(map(host.ask, QUERIES)) == before
        assert ctx.error == "GL_NO_ERROR"


def check_recording():
    with (
        tempfile.TemporaryDirectory() as folder,
        viz.Recording(Path(folder, "frame.png"), (8, 8)) as canvas,
    ):
        for _ in canvas.frames():
            canvas.draw(gb.ones((4, 4, 3)) * [255, 0, 51], value_range=(0, 255))
        assert canvas.screenshot().getpixel((4, 4)) == (255, 0, 51)


if __name__ == "__main__":
    level = sys.argv[1]
    (device, *_) = gb.devices()
    assert device.api == "es" and device.version.startswith(f"ES {level}"), device
    check_computing(level)
    check_recording()
    check_in_a_hosts_context(level)
