"""attach() on the current context, raw names, buffers and to_pixels."""

import ctypes

import moderngl
import numpy as np
import pytest
from contexts import SETTINGS, contents
from hostile import Host
from hypothesis import given
from hypothesis import strategies as st
from support import run_script

import glbackend as gb
from glbackend.device.binding import current_binding, switch
from glbackend.device.linking import CompiledProgram


def test_attach_takes_the_current_context_and_changes_none_of_its_state(new_context):
    ctx = new_context()
    texture, host = ctx.texture((1, 1), 1, b"\xff"), Host(ctx)
    host.make_trouble()
    for name in (0x884F, 0x8F9D):  # moderngl turns these on in any context that it wraps
        host.glDisable(name)
    host.glPrimitiveRestartIndex(7)
    host.glFramebufferTexture(0x8CA9, 0x8CE0, texture.glo, 0)
    before = host.snapshot()
    gb.attach()
    assert gb.from_texture(texture.glo).item() == 1
    assert host.snapshot() == before and moderngl.get_context() is ctx


def test_attaching_the_current_context_again_brings_its_tensors_back(new_context):
    first = new_context()
    gb.attach(first)
    x, binding = gb.tensor([1.0]), current_binding()
    second = new_context()
    gb.attach()
    y = gb.tensor([2.0])
    gb.attach()
    assert (y + y).item() == 4
    gb.detach()
    switch(current_binding(), binding)
    gb.attach()
    assert (x + x).item() == 2 and second is moderngl.get_context()


def test_moderngl_objects_of_the_current_context_are_known_from_others(new_context):
    decoy = new_context().texture((1, 1), 1, b"\0")
    texture, binding = new_context().texture((1, 1), 1, b"\xff"), current_binding()
    gb.attach()
    with pytest.raises(gb.DeviceError, match="another OpenGL context"):
        gb.from_texture(decoy)
    assert gb.from_texture(texture).item() == 1 and current_binding() == binding


def test_attach_needs_a_current_context():
    switch(current_binding(), None)
    with pytest.raises(gb.DeviceError, match="no OpenGL context is current"):
        gb.attach()


@pytest.mark.parametrize("as_name", [int, np.uint32, ctypes.c_uint])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_textures_by_name(ctx, rng, as_name, channels):
    pixels = rng.integers(0, 256, (5, 7, channels), np.uint8)
    source, target = ctx.texture((7, 5), channels, pixels), ctx.texture((7, 5), channels)
    x, name = gb.from_texture(as_name(source.glo)), as_name(target.glo)
    np.testing.assert_allclose(x.numpy(), pixels / 255, atol=1e-6)
    assert x.to_texture(name) is name
    np.testing.assert_array_equal(contents(target), pixels)


def test_rgb_goes_into_rgba_as_opaque(ctx, rng):
    colours = rng.random((5, 7, 3), np.float32)
    texture = gb.tensor(colours).to_texture(ctx.texture((7, 5), 4, dtype="f4"))
    np.testing.assert_array_equal(contents(texture), np.dstack([colours, np.ones((5, 7))]))


def test_names_that_are_refused(ctx):
    array, unfilled = ctx.texture_array((2, 2, 2), 4), ctypes.c_uint()
    Host(ctx).glGenTextures(1, ctypes.byref(unfilled))
    Host(ctx).glBindTexture(0x0DE1, unfilled.value)
    for name, error, message in [
        (True, gb.DTypeError, "integer name, got bool"),
        (1.0, gb.DTypeError, "got float"),
        (0, gb.ArgumentError, "not the name"),
        (2**32 + array.glo, gb.ArgumentError, "not the name"),
        (999, gb.DeviceError, "no texture 999"),
        (unfilled, gb.ArgumentError, "empty"),
        (array.glo, gb.ArgumentError, "not a GL_TEXTURE_2D"),
        (ctx.texture((2, 2), 4, dtype="i4").glo, gb.DTypeError, "integers"),
    ]:
        for use in (gb.from_texture, gb.ones((2, 2, 4)).to_texture):
            with pytest.raises(error, match=message):
                use(name)
    with pytest.raises(gb.ArgumentError, match="depth"):
        gb.ones((2, 2)).to_texture(ctx.depth_texture((2, 2)).glo)
    assert ctx.error == "GL_NO_ERROR"


def test_a_barrier_follows_every_transfer_that_reads_one_of_our_textures(ctx, monkeypatch):
    """The pool hands that texture out again, and a compute pass may then overtake the read."""
    if not gb.backend().device.context.profile.capabilities.has_compute:
        pytest.skip("without compute shaders, nothing stores into a texture")
    x, texture, events = gb.tensor(np.ones((2, 2))), ctx.texture((2, 2), 1), []
    for owner, name in [(CompiledProgram, "draw"), (moderngl.Context, "memory_barrier")]:
        monkeypatch.setattr(owner, name, lambda *_, name=name, **__: events.append(name))
    monkeypatch.setattr(gb.backend().buffers, "_download", lambda *_: events.append("download"))
    x.to_texture(texture)
    assert events[-2:] == ["draw", "memory_barrier"]
    x.to_buffer()
    assert events[-2:] == ["download", "memory_barrier"]


def test_buffers_go_in_and_out_bit_for_bit(both_paths):
    ctx = both_paths

    @given(st.integers(0, 5000), st.integers(0, 3), st.sampled_from(["float32", "int32"]))
    def check(count, skipped, dtype):
        rng = np.random.default_rng(count)
        values = rng.uniform(-(2**31), 2**31, skipped + count + 2).astype(dtype)
        wanted = values[skipped : skipped + count]
        x = gb.from_buffer(ctx.buffer(values), count, dtype, offset=4 * skipped)
        assert x.dtype == dtype and x.numpy().tobytes() == wanted.tobytes()

        target = ctx.buffer(values)
        assert (-x).to_buffer(target.glo, 4 * skipped) == target.glo
        wanted *= -1
        assert target.read() == values.tobytes()

    check()


def test_a_particle_loop_stays_on_the_gpu_and_feeds_a_draw(both_paths, monkeypatch):
    ctx = both_paths
    vertices = ctx.buffer(np.float32([[-0.875, 0, 0], [-0.625, 0, 0]]))
    program = ctx.program(
        "#version 330\nin vec3 place; void main() { gl_Position = vec4(place, 1); }",
        "#version 330\nout vec4 color; void main() { color = vec4(1); }",
    )
    points, framebuffer = (
        ctx.vertex_array(program, vertices, "place"),
        ctx.simple_framebuffer((8, 1)),
    )
    framebuffer.use()
    framebuffer.clear()
    velocity = gb.tensor([0.5, 0, 0])
    with monkeypatch.context() as patch:
        for owner in (moderngl.Texture, moderngl.Buffer):
            for name in ("read", "read_into", "write"):
                patch.delattr(owner, name)
        for _ in range(3):
            (gb.from_buffer(vertices, (-1, 3)) + velocity).to_buffer(vertices)
    points.render(moderngl.POINTS)
    assert list(framebuffer.read(components=1)) == [0] * 6 + [255] * 2


def test_scalars_and_special_values_become_new_buffers(ctx):
    for x in (gb.tensor(2.5), gb.tensor(2**30 + 1), gb.tensor([np.nan, -np.inf, -0.0])):
        assert x.to_buffer().read() == x.numpy().tobytes()


def test_buffers_on_opengl_33():
    script = f"""
        import moderngl
        ctx = moderngl.create_context(standalone=True, **{SETTINGS})
        gb.attach()
        values = np.arange(999, dtype="f4")
        doubled = (2 * gb.from_buffer(ctx.buffer(values), (333, 3))).to_buffer(ctx.buffer(values))
        assert doubled.read() == (2 * values).tobytes()
        print(ctx.version_code)
    """
    printed = run_script(script, MESA_GL_VERSION_OVERRIDE="3.3", GLBACKEND_DISPATCH="auto")
    assert printed.strip() == "330" or "Mesa" not in gb.backend().device.context.version


def test_buffers_that_are_refused(ctx):
    buffer, mapped = ctx.buffer(reserve=24), ctx.buffer(reserve=24)
    Host(ctx).glMapBuffer(0x8892, 0x88BA)
    for use, error, message in [
        (lambda: gb.from_buffer(buffer, (2, 4)), gb.ArgumentError, "8 values.*24 bytes"),
        (lambda: gb.from_buffer(buffer, (-1, 4)), gb.ArgumentError, r"\(6,\)"),
        (lambda: gb.from_buffer(buffer, 1, offset=2), gb.ArgumentError, "multiple of 4"),
        (lambda: gb.from_buffer(buffer, 6, "bool"), gb.DTypeError, "float32 or int32"),
        (lambda: gb.from_buffer(b"1234", 1), gb.DTypeError, "got bytes"),
        (lambda: gb.from_buffer(999, 1), gb.DeviceError, "no buffer 999"),
        (lambda: gb.from_buffer(mapped, 6), gb.ArgumentError, "mapped"),
        (lambda: gb.ones(6).to_buffer(mapped), gb.ArgumentError, "mapped"),
        (lambda: gb.ones(6).to_buffer(buffer, 4), gb.ArgumentError, "do not fit"),
        (lambda: gb.ones(0).to_buffer(), gb.ArgumentError, "empty"),
        (lambda: gb.tensor([1j]).to_buffer(), gb.DTypeError, "complex64"),
        (lambda: gb.jit(gb.Tensor.to_buffer)(gb.ones(2)), gb.CaptureError, "to_buffer"),
    ]:
        with pytest.raises(error, match=message):
            use()


@pytest.mark.parametrize("leave", [gb.Tensor.to_buffer, gb.to_pixels])
def test_a_watched_tensor_leaves_with_a_warning(ctx, leave):
    def loss(x):
        leave(x)
        return x.sum()

    with pytest.raises(gb.GradientError, match=leave.__name__):
        assert gb.grad(loss)(gb.ones(2)).tolist() == [1, 1]


@pytest.mark.parametrize("shape", [(), (0, 3), (1, 1), (7, 5, 3), (1, 9, 33, 4)])
def test_to_pixels_clamps_and_rounds(dispatch, rng, shape):
    values = rng.uniform(-0.2, 1.2, shape).astype(np.float32)
    pixels = gb.to_pixels(gb.tensor(values))
    assert pixels.dtype == np.uint8 and pixels.shape == shape
    np.testing.assert_array_equal(pixels, np.round(values.clip(0, 1) * np.float32(255)))


def test_to_pixels_of_other_values(rng):
    picture = rng.integers(0, 256, (3, 5, 3), np.uint8)
    np.testing.assert_array_equal(gb.to_pixels(gb.from_pixels(picture)), picture)
    assert gb.to_pixels([np.nan, np.inf, -np.inf]).tolist() == [0, 255, 0]
    assert gb.to_pixels([-1, 300]).tolist() == [0, 255]
    assert gb.to_pixels([True, False]).tolist() == [255, 0]
    with pytest.raises(gb.DTypeError, match="string"):
        gb.to_pixels(["red"])
    with pytest.raises(gb.CaptureError, match="to_pixels"):
        gb.jit(gb.to_pixels)(gb.ones(2))
