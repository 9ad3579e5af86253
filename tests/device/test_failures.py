"""Drivers that run out of memory late, or lose the context. llvmpipe does neither, so we act it."""

import sys

import moderngl
import numpy as np
import pytest
from contexts import SETTINGS

import glbackend as gb
from glbackend.device import headless
from glbackend.device.binding import current_binding
from glbackend.device.plan import Plan
from glbackend.engine.backends import set_backend


class FailingDriver:
    """While `refuses(output)` holds, a draw does nothing and raises the GL error flag."""

    def __init__(self, monkeypatch):
        self.refuses, self.error, self.flags = lambda output: False, "GL_OUT_OF_MEMORY", []
        real_draw, real_error = Plan.draw, moderngl.Context.error.fget

        def draw(plan, context, programs, inputs, output, clock):
            if self.refuses(output):
                self.flags[:] = [self.error]
            else:
                real_draw(plan, context, programs, inputs, output, clock)

        def error(gl):
            return self.flags.pop() if self.flags else real_error(gl)

        monkeypatch.setattr(Plan, "draw", draw)
        monkeypatch.setattr(moderngl.Context, "error", property(error))


@pytest.fixture
def driver(monkeypatch):
    """It comes with a backend of its own, so that no other test meets what it spoils."""
    usual = set_backend(None)
    context = gb.backend().device.context
    yield FailingDriver(monkeypatch)
    set_backend(usual)
    headless.release_context(context)


def test_a_draw_that_finds_no_memory_is_tried_again_with_the_pool_emptied(driver):
    x, pool = gb.tensor([1.0, 2.0]), gb.backend().device.pool
    gb.ones(1 << 18).numpy()
    assert gb.memory().bytes_pooled >= 1 << 20
    driver.refuses = lambda output: output.is_new and pool.bytes_pooled >= 1 << 20
    assert gb.jit(lambda x: gb.sum(x * x) + x)(x).tolist() == [6, 7]
    assert gb.memory().bytes_pooled < 1 << 20


def test_waiting_draws_keep_their_dropped_inputs_through_a_retry(driver):
    x = gb.tensor([1.0, 2.0])
    ((x + 1) * 2 - 1).numpy()  # compiled, and the textures pooled, so that all three will wait
    first, refusals = x + 1, [True]
    first.storage.buffer.is_new = True
    result = first * 2 - 1
    del first
    driver.refuses = lambda output: bool(refusals and refusals.pop())
    assert result.tolist() == [3, 5] and not refusals


@pytest.mark.parametrize("is_recycled", [False, True])
def test_a_draw_that_fails_for_good_never_gives_stale_values(driver, is_recycled):
    x = gb.tensor([1.0, 2.0])
    if is_recycled:
        (x - 1).numpy()
    failed = x + 1
    texture = failed.storage.buffer
    driver.refuses = lambda output: output is texture
    with pytest.raises(gb.OutOfMemoryError, match="GL_OUT_OF_MEMORY while running"):
        gb.synchronize()
    driver.refuses = lambda output: False
    for spoiled in (failed, failed + failed):
        with pytest.raises(gb.DeviceError, match=r"never computed.*GL_OUT_OF_MEMORY"):
            spoiled.numpy()
    assert x.tolist() == [1, 2]
    del failed, spoiled
    again = [x + 5, gb.tensor([7.0, 8.0]), x + 6]  # in the same textures
    assert [item.tolist() for item in again] == [[6, 7], [7, 8], [7, 8]]


def test_a_lost_context_is_named_until_detach_replaces_it(driver, monkeypatch):
    x = gb.tensor([1.0, 2.0])
    driver.refuses, driver.error = lambda output: True, "GL_CONTEXT_LOST"
    for use in (lambda: (x + 1).numpy(), x.numpy, lambda: gb.tensor([3.0, 4.0]), gb.synchronize):
        with pytest.raises(gb.DeviceError, match=r"lost in a reset of the GPU.*detach\(\)"):
            use()
        driver.refuses = lambda output: False
    gb.detach()
    assert gb.exp(np.zeros(2)).tolist() == [1, 1]
    headless.release_context(gb.backend().device.context)


def test_a_reset_that_raises_no_error_is_noticed_before_a_result_is_returned(driver, monkeypatch):
    context, x = gb.backend().device.context, gb.tensor([1.0, 2.0]) + 1
    monkeypatch.setattr(context, "_reset_status", lambda: 0x8255)
    with pytest.raises(gb.DeviceError, match="lost in a reset of the GPU"):
        x.numpy()


@pytest.mark.parametrize("version", [410, 210])
def test_macos_is_asked_once_and_no_context_leaks(monkeypatch, version):
    alive, create = [], moderngl.create_context

    def create_as_macos(require, **settings):
        gl = create(330, **settings, **SETTINGS)
        alive.append(gl)
        gl.version_code = version
        if version < require:
            raise ValueError(f"Requested OpenGL version {require}, got version {version}")
        return gl

    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        versions = headless._versions_to_ask()
    monkeypatch.setattr(headless, "_versions_to_ask", lambda: versions)
    monkeypatch.setattr(headless, "_USES_EGL", False)
    monkeypatch.setattr(moderngl, "create_context", create_as_macos)
    before = current_binding()
    if version < 330:
        with pytest.raises(gb.DeviceError, match=r"no OpenGL 3\.3"):
            headless.open_context()
    else:
        headless.release_context(headless.open_context())
    assert [type(gl.mglo) for gl in alive] == [moderngl.InvalidObject]
    assert current_binding() == before
