import numpy as np
import pytest
from passes import forced_profile
from shader_rules import broken_rules, without_integer_abs

import glbackend as gb
from glbackend.device.families import LLVMPIPE
from glbackend.device.programs import ProgramCache
from glbackend.engine.registry import GRADIENTS, KERNELS, Gradient
from glbackend.glsl import assemble
from glbackend.glsl.target import Target
from glbackend.parity import ROWS, Result, check_kernel
from glbackend.parity.check import check_baked, check_cases
from glbackend.parity.table import Row, case

BUILT_IN = sorted(KERNELS)
compiled_as_es = set()


def compile_as_es(plan):
    shader, device = plan.shader(Target("fragment", "es")), gb.backend().device
    if shader.text not in compiled_as_es and not plan.description.needs_compute:
        assert broken_rules(shader.text) == []
        strict = shader._replace(text=without_integer_abs(shader.text))
        scratch = ProgramCache(device.context)
        device.call(scratch.compile, strict)
        device.call(scratch.clear)
        compiled_as_es.add(shader.text)


@pytest.fixture
def stale_textures_hold_nan(monkeypatch):
    """Shows up any result that depends on spare lanes or on a recycled texture's contents."""
    device = gb.backend().device
    acquire = device.acquire

    def acquire_poisoned(layout):
        texture = acquire(layout)
        box = (0, 0, *layout[:2]) if layout.planes == 1 else (0, 0, 0, *layout[:3])
        device.call(texture.gl.write, np.full(layout.nbytes // 4, np.nan, np.float32), box)
        return texture

    monkeypatch.setattr(device, "acquire", acquire_poisoned)


@pytest.mark.ci("minutes of compiling; parity on the fragment path runs here")
@pytest.mark.parametrize("kernel", sorted(ROWS))
@pytest.mark.parametrize("mode", ["auto", "compute"])
def test_kernel_matches_on_the_other_paths(kernel, mode, stale_textures_hold_nan, monkeypatch):
    """Under "auto", llvmpipe runs these small passes as vertex shaders."""
    backend = gb.backend()
    monkeypatch.setattr(backend, "device_profile", backend.device_profile.with_dispatch(mode))
    if mode == "auto":
        monkeypatch.setattr(backend, "on_new_plan", compile_as_es)
    result = Result(kernel)
    check_cases(result)
    assert result.passed, "\n".join(result.failures)


@pytest.mark.parametrize(
    "kernel", ["Cast", "Exp", "Expm1", "FFT", "GridSample", "Pow", "ResizeBilinear", "Transpose"]
)
def test_kernel_matches_where_floats_are_converted_by_their_bits(kernel):
    with forced_profile(LLVMPIPE, "fragment", converts_by_bits=True):
        check_cases(result := Result(kernel))
    assert result.passed, "\n".join(result.failures)


@pytest.mark.parametrize("kernel", sorted(ROWS))
@pytest.mark.parametrize("dispatch", ["fragment"], indirect=True)
def test_kernel_matches_on_the_fragment_path(kernel, dispatch, stale_textures_hold_nan):
    """Every driver has this path, and macOS and WebGL have no other."""
    result = Result(kernel)
    check_cases(result)
    assert result.passed, "\n".join(result.failures)
    if kernel in GRADIENTS and KERNELS[kernel].inputs:
        assert "gradient" in result.errors, "no case checks the gradient"


@pytest.mark.parametrize("kernel", sorted(ROWS))
def test_baked_programs_match(kernel, stale_textures_hold_nan):
    """Every baked pass costs a compile, so the other cases are left to `glbackend parity`."""
    result = Result(kernel)
    check_baked(result, most_cases=1)
    assert result.passed, "\n".join(result.failures)


def test_a_fault_that_only_baking_shows_is_caught(monkeypatch):
    declare = assemble.declare

    def declare_wrongly(parameters, inline_names, bake, *others):
        if bake:
            parameters = [p._replace(words=(1,)) if "origin" in p.name else p for p in parameters]
        return declare(parameters, inline_names, bake, *others)

    monkeypatch.setattr(assemble, "declare", declare_wrongly)
    result = check_kernel("Slice")
    assert {failure.split()[0] for failure in result.failures} == {"baked"}
    assert gb.backend().device_profile.costs.work_before_baking


def test_a_small_wrong_element_among_large_ones_is_caught(monkeypatch):
    rows = np.array([[1e6, 2e6], [1e-3, 2e-3]])
    wrong = Row("Sum", lambda x, axis: x.sum(axis) * [1, 1.001], (case(rows, axis=1),), False)
    monkeypatch.setitem(ROWS, "Sum", wrong)
    check_cases(result := Result("Sum"))
    assert result.errors["values"] > 1e-4


def test_every_kernel_has_a_row():
    assert [name for name in BUILT_IN if name not in ROWS or not ROWS[name].cases] == []


def test_a_wrong_gradient_is_caught(monkeypatch):
    monkeypatch.setitem(GRADIENTS, "Neg", Gradient(lambda dy: {"x": lambda: -1.001 * dy}))
    result = check_kernel("Neg")
    assert result.errors["values"] == 0
    assert any(failure.startswith("gradient") for failure in result.failures)
