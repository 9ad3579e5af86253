"""Other threads compile in contexts of their own, which share their programs in three ways."""

import threading

import numpy as np
import pytest

import glbackend as gb
from glbackend.device import compile_threads, headless, twin
from glbackend.device.binding import current_binding
from glbackend.device.linking import CompiledProgram
from glbackend.device.plan import Plan
from glbackend.engine.backends import set_backend


def is_helper(thread):
    return thread.name == "glbackend-compiler"


@pytest.fixture(params=["shares", "keeps", "caches"])
def kind(request):
    return request.param


@pytest.fixture
def helped(kind, monkeypatch):
    """A new backend. Lists the programs that helpers compile, which is some of each capture's."""
    programs, has_helped, start = [], threading.Event(), CompiledProgram.start

    def in_turn(program, shader):
        if is_helper(threading.current_thread()):
            programs.append(program)
            has_helped.set()
        elif any(map(is_helper, threading.enumerate())):
            has_helped.wait(10)
        start(program, shader)

    def twins_of_this_kind(context):
        if kind == "shares" or context.profile.name == "llvmpipe":
            context.profile = context.profile.with_costs(twin=kind)
            return twin.twins_of(context)
        return []

    monkeypatch.setattr(twin.os, "cpu_count", lambda: 8)
    monkeypatch.setattr(compile_threads, "twins_of", twins_of_this_kind)
    usual = set_backend(None)
    backend = gb.backend()
    try:
        if not backend.device._compile_threads._twins:
            pytest.skip("this context has no such twin")
        backend.dispatch = "auto"
        monkeypatch.setattr(CompiledProgram, "start", in_turn)
        yield programs
    finally:
        set_backend(usual)
        headless.release_context(backend.device.context)


def mixed(xp, x, w):
    """Passes in the compute, fragment and vertex stages, each reading one from another."""
    wide = xp.tanh(x @ w)
    sums = xp.cumsum(xp.sum(xp.cumsum(wide, 1), 0), 0)
    return xp.max(xp.sort(wide * sums, 1) @ w.T, 0)


@pytest.fixture
def operands(rng):
    return [rng.standard_normal(shape, np.float32) / 4 for shape in ((256, 32), (32, 64))]


def check_mixed(operands):
    function = gb.jit(lambda x, w: mixed(gb.numpy, x, w))
    for scale in (1, 2, -1):
        x, w = operands[0] * scale, operands[1]
        np.testing.assert_allclose(function(x, w), mixed(np, x, w), rtol=1e-3)


def test_helpers_compile_and_the_results_are_right(helped, kind, operands):
    before, threads = current_binding(), threading.active_count()
    check_mixed(operands)
    assert helped
    for program in helped:
        assert bool(program.last_used) == (kind != "caches")
        assert bool(program.twin) == (kind == "keeps")
    assert (current_binding(), threading.active_count()) == (before, threads)


def test_programs_of_either_context_can_be_dropped_and_compiled_again(helped, operands):
    device = gb.backend().device
    for capacity in (512, 3, 512):
        device.programs.capacity = capacity
        check_mixed(operands)
        device.call(device.programs.clear)
    assert helped


def test_what_fails_in_a_helper_is_compiled_by_the_caller(helped, operands, monkeypatch):
    finish = CompiledProgram.finish

    def failing_in_helpers(program, shader):
        if is_helper(threading.current_thread()):
            raise MemoryError
        finish(program, shader)

    monkeypatch.setattr(CompiledProgram, "finish", failing_in_helpers)
    check_mixed(operands)
    assert helped and not any(program.name for program in helped)


def test_without_a_thread_to_spare_the_caller_compiles_everything(helped, operands, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    check_mixed(operands)
    assert not helped


def test_an_interrupt_while_compiling_stops_the_helpers(helped, operands, monkeypatch):
    threads, start = threading.active_count(), CompiledProgram.start

    def interrupted(program, shader):
        start(program, shader)
        if not is_helper(threading.current_thread()):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(CompiledProgram, "start", interrupted)
        check_mixed(operands)
    assert threading.active_count() == threads
    check_mixed(operands)


@pytest.mark.parametrize("kind", ["keeps"])
def test_an_interrupt_in_the_twin_leaves_no_context_current(helped, operands, monkeypatch):
    check_mixed(operands)
    before, issue = current_binding(), Plan._issue

    def interrupted(plan, context, program, *others):
        issue(plan, context, program, *others)
        if program.twin:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Plan, "_issue", interrupted)
        check_mixed(operands)
    assert current_binding() == before
    check_mixed(operands)


def test_a_users_faulty_shader_is_reported_from_among_the_others(helped, operands):
    class Faulty:
        variable_names, output_shape = ("x",), (32,)
        user_code = "void main() { setOutput(nothing); }"

    function = gb.jit(lambda x, w: gb.backend().run_webgl_program(Faulty, [mixed(gb.numpy, x, w)]))
    with pytest.raises(gb.ShaderError, match="nothing"):
        function(*operands)
    check_mixed(operands)
