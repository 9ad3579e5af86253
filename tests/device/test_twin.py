"""A second thread compiles in a second context, which either keeps its programs or does not."""

import threading

import numpy as np
import pytest

import glbackend as gb
from glbackend.device import headless
from glbackend.device.binding import current_binding
from glbackend.device.plan import Plan
from glbackend.device.rehearsals import Rehearsals
from glbackend.engine.backends import set_backend


@pytest.fixture(params=["keeps", "caches"])
def helped(request, monkeypatch):
    """A new backend. Lists the plans that the helper rehearses, which is some of each capture's."""
    usual = set_backend(None)
    backend = gb.backend()
    plans, has_helped, rehearse = [], threading.Event(), Rehearsals._rehearse

    def in_turn(self, job, program):
        if threading.current_thread().name == "glbackend-compiler":
            plans.append(job.plan)
            has_helped.set()
        elif any(thread.name == "glbackend-compiler" for thread in threading.enumerate()):
            has_helped.wait(10)
        rehearse(self, job, program)

    try:
        if not backend.device._rehearsals:
            pytest.skip("only llvmpipe compiles in a second context")
        backend.dispatch = "auto"
        backend.device._rehearsals._twin.keeps_programs = request.param == "keeps"
        monkeypatch.setattr(Rehearsals, "_rehearse", in_turn)
        yield plans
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


def test_both_threads_compile_and_the_results_are_right(helped, operands):
    before, threads = current_binding(), threading.active_count()
    check_mixed(operands)
    keeps = gb.backend().device._rehearsals._twin.keeps_programs
    assert helped and {bool(plan.program.twin) for plan in helped} == {keeps}
    assert (current_binding(), threading.active_count()) == (before, threads)


def test_programs_of_either_context_can_be_dropped_and_compiled_again(helped, operands):
    device = gb.backend().device
    for capacity in (512, 3, 512):
        device.programs.capacity = capacity
        check_mixed(operands)
        device.call(device.programs.clear)
    assert helped


def test_without_a_thread_to_spare_the_caller_compiles_everything(helped, operands, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    check_mixed(operands)
    assert not helped


def test_an_interrupt_while_compiling_stops_the_helper(helped, operands, monkeypatch):
    threads, rehearse = threading.active_count(), Rehearsals._rehearse

    def interrupted(self, job, program):
        rehearse(self, job, program)
        if threading.current_thread().name != "glbackend-compiler":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Rehearsals, "_rehearse", interrupted)
        check_mixed(operands)
    assert threading.active_count() == threads
    check_mixed(operands)


@pytest.mark.parametrize("helped", ["keeps"], indirect=True)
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
