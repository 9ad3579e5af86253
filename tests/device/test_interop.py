"""Attached contexts and textures, headless. tests/viz/test_display.py has the windows."""

import gc
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_ubyte, c_uint
from dataclasses import dataclass

import moderngl
import numpy as np
import pytest
from contexts import FORMATS, SETTINGS, contents
from hostile import Host, check_under_trouble
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, run_script

import glbackend as gb
from glbackend.device.binding import current_binding
from glbackend.device.linking import CompiledProgram


def test_every_format_goes_in_and_out(ctx):
    @given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 4), st.sampled_from([*FORMATS]))
    def check(height, width, channels, dtype):
        values = np.random.default_rng(0).uniform(0, 256, (height, width, channels))
        pixels = (values if dtype == "f1" else values - 100).astype(FORMATS[dtype])
        x = gb.from_texture(ctx.texture((width, height), channels, pixels, dtype=dtype))
        assert x.dtype == "float32"
        np.testing.assert_allclose(x.numpy(), pixels / 255 if dtype == "f1" else pixels, rtol=2e-7)

        made = x.to_texture()
        assert made.dtype == "f4"
        np.testing.assert_array_equal(contents(made), x.numpy())
        theirs = ctx.texture((width, height), channels, dtype=dtype)
        assert x.to_texture(theirs) is theirs
        np.testing.assert_array_equal(contents(theirs), pixels)

    check()


def test_nan_and_infinity_stay_in_their_places(ctx):
    values = np.array([np.nan, 1, np.inf, 2, -np.inf, 3e38], np.float32).reshape(1, 2, 3)
    np.testing.assert_array_equal(gb.from_texture(gb.tensor(values).to_texture()).numpy(), values)


def test_the_state_of_a_texture_neither_matters_nor_changes(ctx, rng):
    pixels = rng.integers(0, 256, (8, 8, 4), np.uint8)
    incomplete, mipmapped = (ctx.texture((8, 8), 4, pixels) for _ in range(2))
    incomplete.filter = moderngl.LINEAR_MIPMAP_LINEAR, moderngl.LINEAR
    incomplete.swizzle, incomplete.repeat_x = "B1R0", False
    mipmapped.build_mipmaps(base=0)
    Host(ctx).glTexParameteri(0x0DE1, 0x813C, 2)  # its base level
    srgb = ctx.texture((8, 8), 4, pixels, internal_format=0x8C43)

    def parameters(texture):
        texture.use(0)
        answers = np.zeros((8, 1), np.int32)
        names = (0x2800, 0x2801, 0x2802, 0x813C, *range(0x8E42, 0x8E46))
        for name, answer in zip(names, answers, strict=True):
            Host(ctx).glGetTexParameteriv(0x0DE1, name, answer.ctypes)
        return answers.tolist()

    for texture in (incomplete, mipmapped, srgb):
        before = parameters(texture)
        np.testing.assert_allclose(gb.from_texture(texture).numpy(), pixels / 255, atol=1e-6)
        assert parameters(texture) == before
        np.testing.assert_array_equal(contents(texture), pixels)


def test_a_depth_texture_is_one_channel(ctx):
    depth = ctx.depth_texture((3, 2))
    ctx.framebuffer(depth_attachment=depth).clear(depth=0.25)
    np.testing.assert_allclose(gb.from_texture(depth).numpy(), np.full((2, 3, 1), 0.25), atol=1e-6)


def test_tensors_and_textures_do_not_share_memory(ctx):
    texture = ctx.texture((2, 1), 1, np.float32([1, 2]), dtype="f4")
    x = gb.from_texture(texture)
    doubled = 2 * x  # still in the queue
    texture.write(np.float32([7, 7]))
    made = doubled.to_texture()
    texture.release()
    assert x.tolist() == [[[1], [2]]]
    del x, doubled
    gb.ones((1, 2)).numpy()
    gb.detach()
    assert contents(made).tolist() == [[[2], [4]]]


@dataclass(frozen=True)
class CountProgram(gb.GPGPUProgram):
    variable_names = ()
    output_shape = (5, 3, 3)
    block_texels = 2
    user_code = """void computeBlock(int block, out vec4 results[2]) {
        for (int i = 0; i < 2; i++) results[i] = vec4(laneIndices(2 * block + i));
    }"""


def test_any_real_tensor_becomes_a_texture(both_paths):
    planar = gb.backend().run_webgl_program(CountProgram(), [])
    inline = gb.tensor(2.5).reshape(1, 1)
    for x in (planar, inline, gb.tensor([[1, -2]]), gb.tensor([[True]]), gb.ones((1, 2, 3, 4))):
        np.testing.assert_array_equal(contents(x.to_texture()).ravel(), x.numpy().ravel())


def test_a_frame_loop_allocates_nothing_and_reads_nothing_back(both_paths, monkeypatch):
    ctx = both_paths
    frame, output = ctx.texture((33, 17), 4), ctx.texture((33, 17), 4, dtype="f2")
    framebuffer = ctx.framebuffer(frame)
    effect = gb.jit(gb.grad(lambda x: gb.sum(x * x)))

    def run(frames):
        for index in range(frames):
            framebuffer.clear(index / 255, 0, 1, 0)
            effect(gb.from_texture(frame)).to_texture(output)
        return gb.memory()

    warm = run(3)
    with monkeypatch.context() as patch:
        patch.delattr(CompiledProgram, "start")
        for name in ("texture", "texture_array", "framebuffer"):
            patch.delattr(moderngl.Context, name)
        for name in ("read", "read_into", "write"):
            patch.delattr(moderngl.Texture, name)
        assert run(52) == warm
    np.testing.assert_allclose(contents(output)[5, 7], [0.4, 0, 2, 0], atol=1e-3)


def test_hostile_state(both_paths):
    check_under_trouble(both_paths)


def test_hostile_state_under_auto_dispatch(ctx):
    """On llvmpipe, that has routes of its own, which must spare the host's image units."""
    check_under_trouble(ctx)


def test_hostile_state_on_opengl_33():
    script = f"""
        import sys, moderngl
        sys.path.append({str(ROOT / "tests/helpers")!r})
        from hostile import check_under_trouble
        gb.attach(ctx := moderngl.create_context(standalone=True, **{SETTINGS}))
        check_under_trouble(ctx)
    """
    run_script(script, MESA_GL_VERSION_OVERRIDE="3.3", GLBACKEND_DISPATCH="auto")


def test_the_host_draws_on_as_if_nothing_had_happened(ctx):
    framebuffer = ctx.simple_framebuffer((4, 1), dtype="f4")
    framebuffer.use()
    framebuffer.clear(1, 1, 1, 1)
    ctx.viewport, ctx.scissor = (1, 0, 3, 1), (0, 0, 3, 1)
    ctx.enable(moderngl.BLEND)
    ctx.blend_func = moderngl.ADDITIVE_BLENDING
    triangle = Host(ctx).triangle()
    gb.ones((9, 9)).to_texture()
    triangle.render(vertices=3)
    assert np.frombuffer(framebuffer.read(components=1, dtype="f4"), "f4").tolist() == [
        1, 1.25, 1.25, 1
    ]  # fmt: skip


def test_a_program_deleted_while_in_use_leaves_no_error(ctx):
    ctx.simple_framebuffer((1, 1)).use()
    triangle = Host(ctx).triangle()
    triangle.render(vertices=3)
    triangle.program.release()
    assert gb.exp([0.0]).tolist() == [1]
    assert ctx.error == "GL_NO_ERROR"


def test_state_comes_back_after_an_error(ctx):
    class Broken:
        variable_names, output_shape, user_code = (), (2,), "void main() { nonsense; }"

    host = Host(ctx)
    host.make_trouble()
    before = host.snapshot()
    with pytest.raises(gb.ShaderError):
        gb.backend().run_webgl_program(Broken(), [])
    assert host.snapshot() == before


def test_a_context_that_is_not_current(new_context):
    first = new_context()
    texture = first.texture((1, 1), 1, np.float32([3]), dtype="f4")
    second = new_context()
    decoy = second.texture((1, 1), 1, np.float32([5]), dtype="f4")
    current = current_binding()
    gb.attach(first)
    assert (gb.from_texture(texture) + 1).item() == 4
    assert current_binding() == current
    assert contents(decoy).item() == 5
    with pytest.raises(gb.DeviceError, match="another OpenGL context"):
        gb.from_texture(decoy)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: gb.from_texture(texture).item()).result() == 3


def test_a_context_that_is_current_on_another_thread(ctx):
    x = gb.tensor([1.0]) + 1
    with ThreadPoolExecutor(1) as pool, pytest.raises(gb.DeviceError, match="another thread"):
        pool.submit(x.numpy).result()
    assert x.tolist() == [2]


def test_tensors_belong_to_their_context(new_context):
    headless, double = gb.backend(), gb.jit(lambda x: 2 * x)
    outside = double(gb.tensor([[1.0]]))
    gb.attach(first := new_context())
    inside = double(gb.tensor([[2.0]]))
    for misuse in (gb.exp, double, gb.Tensor.to_texture):
        with pytest.raises(gb.DeviceError, match="another OpenGL context"):
            misuse(outside)
    assert outside.item() == 2

    gb.attach(new_context())
    with pytest.raises(gb.DeviceError, match="another OpenGL context"):
        inside + 1
    gb.attach(first)
    assert double(inside).item() == 8

    gb.detach()
    assert gb.backend() is headless
    assert double(outside).item() == 4
    with pytest.raises(gb.DeviceError, match="closed"):
        inside.numpy()


def test_detach_frees_our_objects_and_no_others(new_context):
    ctx = new_context()
    ctx.gc_mode = "auto"
    theirs = ctx.texture((1, 1), 1, b"\x07")
    gb.attach(ctx)
    x = gb.from_texture(theirs) + 1
    names = theirs.glo, x.storage.buffer.gl.glo
    is_texture = gb.backend().device.context.load("glIsTexture", c_uint, result=c_ubyte)
    gb.detach()
    assert list(map(is_texture, names)) == [1, 0]
    del x
    gc.collect()
    assert theirs.read() == b"\x07"
    theirs.release()


def test_a_released_context(ctx):
    x = gb.tensor([1.0, 2.0])
    ctx.release()
    with pytest.raises(gb.DeviceError, match=r"released.*detach"):
        x.numpy()
    with pytest.raises(gb.DeviceError, match="released"):
        gb.attach(ctx)
    gb.detach()
    assert gb.exp([0.0]).tolist() == [1]


def test_the_headless_backend_leaves_another_context_alone(new_context):
    x = gb.tensor([1.0, 2.0])
    host = Host(new_context())
    host.make_trouble()
    before, current = host.snapshot(), current_binding()
    assert (x * x).tolist() == [1, 4]
    assert (host.snapshot(), current_binding()) == (before, current)


def test_the_headless_backend_outlives_a_context_released_while_current(new_context):
    x = gb.tensor([3.0])
    new_context().release()
    assert (x * x).tolist() == [9]


def test_textures_need_attach():
    with pytest.raises(gb.DeviceError, match=r"attach\(ctx\)"):
        gb.ones((2, 2)).to_texture()
    with pytest.raises(gb.DTypeError, match=r"moderngl\.Context, got str"):
        gb.attach("window")


def test_refusals(ctx):
    texture, released = ctx.texture((3, 2), 4), ctx.texture((1, 1), 4)
    released.release()
    for value, error, message in [
        (np.zeros((2, 2)), gb.DTypeError, "got ndarray"),
        (released, gb.ArgumentError, "released"),
        (ctx.texture((2, 2), 4, dtype="u1"), gb.DTypeError, "integers.*'f1'"),
        (ctx.texture((2, 2), 4, samples=4), gb.ArgumentError, "multisampled"),
        (ctx.external_texture(999, (2, 2), 4, 0, "f1"), gb.DeviceError, "no texture 999"),
    ]:
        with pytest.raises(error, match=message):
            gb.from_texture(value)
    for shape in [(), (4,), (2, 2, 5), (2, 2, 2, 3), (0, 2)]:
        with pytest.raises(gb.ArgumentError, match="a picture is"):
            gb.ones(shape).to_texture()
    for shape in [(3, 2, 4), (3, 2, 3), (2, 3, 2)]:
        with pytest.raises(gb.ArgumentError, match=r"does not fit.*\(2, 3, 4\)"):
            gb.ones(shape).to_texture(texture)
    with pytest.raises(gb.DTypeError, match="complex64"):
        gb.tensor([[1j]]).to_texture()
    with pytest.raises(gb.LimitError, match="sides stop"):
        gb.ones((1, 100_000)).to_texture()
    with pytest.raises(gb.CaptureError, match=r"from_texture.*outside"):
        gb.jit(lambda x: x + gb.from_texture(texture))(gb.ones(4))
    with pytest.raises(gb.CaptureError, match=r"to_texture.*outside"):
        gb.jit(lambda x: x.to_texture())(gb.ones((2, 2)))
    assert ctx.error == "GL_NO_ERROR"
