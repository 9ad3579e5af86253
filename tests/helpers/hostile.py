"""A host that leaves its OpenGL context in the worst state that it can, through raw GL calls."""

import ctypes
from ctypes import c_float, c_int, c_void_p
from itertools import product

import moderngl
import numpy as np

import glbackend as gb

VERTEX = """#version 330 core
void main() { gl_Position = vec4(4 * ivec2(gl_VertexID & 1, gl_VertexID >> 1) - 1, 0, 1); }
"""
FRAGMENT = "#version 330 core\nout vec4 color; void main() { color = vec4(0.25, 0.5, 0.75, 1.0); }"
UNITS = range(16)

SWITCHES = [0x0B44, 0x0B71, 0x0B90, 0x8C89, 0x0BF2, 0x0BD0, 0x8DB9, 0x0B41, 0x809E, 0x809F, 0x80A0]
SWITCHES += [0x8E51, 0x0C11, 0x0BE2, *range(0x3000, 0x3008)]
PIXEL_STORE = {0x0CF0: 1, 0x0CF2: 999, 0x0CF3: 2, 0x0CF4: 3, 0x0CF5: 8, 0x806D: 1, 0x806E: 77}
PIXEL_STORE |= {0x0D00: 1, 0x0D02: 999, 0x0D03: 2, 0x0D04: 3, 0x0D05: 8, 0x806B: 1, 0x806C: 77}
# Active unit, program, vertex array, framebuffers, pixel and array buffers, viewport, scissor,
# polygon mode, cull mode, logic op, blend function and read clamping.
QUERIES = [0x84E0, 0x8B8D, 0x85B5, 0x8CA6, 0x8CAA, 0x88ED, 0x88EF, 0x8894, 0x0BA2, 0x0C10, 0x0B40]
QUERIES += [0x0B45, 0x0BF0, 0x80C9, 0x80C8, 0x891C, *SWITCHES, *PIXEL_STORE]
QUERIES += [0x80CB, 0x80CA, 0x884F, 0x8F9D, 0x8F9E, 0x8CA7]  # what moderngl sets as it wraps
ALPHA_TEST, POLYGON_STIPPLE, RED_SCALE, CLAMP_FRAGMENT_COLOR = 0x0BC0, 0x0B42, 0x0D14, 0x891B


class Host:
    def __init__(self, ctx, is_legacy=None):
        self.ctx = ctx
        self.is_legacy = self.ask(0x9126)[0] != 1 if is_legacy is None else is_legacy

    def __getattr__(self, name):
        def call(*arguments):
            types = [{int: c_int, float: c_float}.get(type(a), c_void_p) for a in arguments]
            address = self.ctx.mglo._context.load_opengl_function(name)
            return ctypes.CFUNCTYPE(None, *types)(address)(*arguments)

        return call

    def ask(self, name, index=None):
        answer = (c_int * 4)()
        if index is None:
            self.glGetIntegerv(name, answer)
        else:
            self.glGetIntegeri_v(name, index, answer)
        return list(answer)

    def triangle(self):
        return self.ctx.vertex_array(self.ctx.program(VERTEX, FRAGMENT), [])

    def make_trouble(self):
        ctx = self.ctx
        ctx.simple_framebuffer((8, 8)).use()
        self.triangle().render(vertices=3)
        self.glBindFramebuffer(0x8CA8, ctx.simple_framebuffer((4, 4)).glo)
        self.glBindFramebuffer(0x8CA9, ctx.fbo.glo)
        textures = [(ctx.texture((2, 2), 4), ctx.texture_array((2, 2, 2), 4)) for _ in UNITS]
        for unit, (plain, array) in enumerate(textures):
            plain.use(unit)
            array.use(unit)
            ctx.sampler(filter=(moderngl.LINEAR_MIPMAP_LINEAR, moderngl.LINEAR)).use(unit)
        ctx.default_texture_unit = 2
        self.glActiveTexture(0x84C0 + 5)
        for target in (0x88EB, 0x88EC):
            self.glBindBuffer(target, ctx.buffer(reserve=16).glo)
        for name, value in PIXEL_STORE.items():
            self.glPixelStorei(name, value)
        for name in SWITCHES:
            self.glEnable(name)
        self.glDisablei(0x0BE2, 1)
        for draw_buffer in range(8):
            self.glColorMaski(draw_buffer, draw_buffer & 1, 0, 1, 0)
        self.glBlendFunc(0, 1)
        self.glCullFace(0x0408)
        self.glLogicOp(0x1500)
        self.glPolygonMode(0x0408, 0x1B01)
        self.glClampColor(0x891C, 1)
        self.glViewport(1, 2, 3, 4)
        self.glScissor(1, 1, 0, 0)
        if ctx.version_code >= 450:
            for unit in (0, 2, 3):
                textures[unit + 3][0].bind_to_image(unit, write=False)
            self.glViewportIndexedf(1, 5.0, 6.0, 7.0, 8.0)
            self.glScissorIndexed(1, 4, 3, 2, 1)
            self.glDisablei(0x0C11, 2)
            self.glClipControl(0x8CA2, 0x935F)
        if self.is_legacy:
            self.glEnable(ALPHA_TEST)
            self.glAlphaFunc(0x0200, 0.0)
            self.glPixelTransferf(RED_SCALE, 3.0)
            self.glClampColor(CLAMP_FRAGMENT_COLOR, 1)
        assert ctx.error == "GL_NO_ERROR"

    def snapshot(self):
        ctx = self.ctx
        names = QUERIES + [ALPHA_TEST, RED_SCALE, CLAMP_FRAGMENT_COLOR] * self.is_legacy
        state = {name: self.ask(name) for name in names}
        indexed = [(name, index) for name in (0x0BE2, 0x0C23) for index in range(8)]
        if ctx.version_code >= 450:
            indexed += product((*range(0x8F3A, 0x8F3F), 0x906E), range(8))
            indexed += [(name, index) for name in (0x0BA2, 0x0C10) for index in range(3)]
            state["clip"] = self.ask(0x935C), self.ask(0x935D)
        state |= {question: self.ask(*question) for question in indexed}
        for unit in UNITS:
            self.glActiveTexture(0x84C0 + unit)
            state["unit", unit] = [self.ask(name) for name in (0x8069, 0x8C1D, 0x8919)]
        self.glActiveTexture(state[0x84E0][0])
        state["moderngl"] = ctx.fbo, ctx.viewport, ctx.scissor, ctx.default_texture_unit
        assert ctx.error == "GL_NO_ERROR"
        return state


def check_under_trouble(ctx):
    """Everything that touches GL gives right results, and leaves the state as it was."""
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (9, 7, 3), np.uint8)
    source, target = ctx.texture((7, 9), 3, pixels), ctx.texture((7, 9), 3, dtype="f4")
    a, b = rng.standard_normal((2, 40, 40), np.float32)
    vertices = ctx.buffer(a)
    host = Host(ctx)
    host.make_trouble()
    before = host.snapshot()

    host.glEnable(0)  # an error that the host never collects
    np.testing.assert_allclose((gb.tensor(a) @ b).numpy(), a @ b, atol=1e-4)
    np.testing.assert_array_equal((gb.tensor([2**30, -5]) + 1).numpy(), [2**30 + 1, -4])
    many = gb.add_n([gb.tensor(a + i) for i in range(15)])
    np.testing.assert_allclose(many.numpy(), 15 * a + 105, rtol=1e-5)
    gb.jit(lambda x: 10 * x - 4)(gb.from_texture(source)).to_texture(target)
    fresh = gb.from_texture(target).to_texture()
    np.testing.assert_allclose(gb.from_texture(fresh).numpy(), pixels / 25.5 - 4, atol=1e-5)
    moved = (gb.from_buffer(vertices.glo, (333, 3)) + 1).to_buffer()
    np.testing.assert_array_equal(gb.from_buffer(moved).numpy(), a.ravel()[:999] + 1)
    assert host.snapshot() == before

    gb.detach()
    assert host.snapshot() == before
