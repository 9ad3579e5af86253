"""A user's own kernel, written each way that there is, and the aids for writing one."""

from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest

import glbackend as gb
from glbackend.engine.registry import GRADIENTS, KERNELS


@pytest.fixture(autouse=True)
def own_registries():
    with mock.patch.dict(KERNELS), mock.patch.dict(GRADIENTS):
        yield


@dataclass(frozen=True)
class InlineCube(gb.GPGPUProgram):
    variable_names = ("x",)
    output_shape: tuple[int, ...]
    gain: gb.Uniform[float]
    user_code = "vec4 computeTexel(int t) { vec4 x = readXTexel(t); return gain * x * x * x; }"


class TfjsCube:
    def __init__(self, shape):
        self.variable_names, self.output_shape = ["X"], list(shape)
        self.custom_uniforms = [{"name": "gain", "type": "float"}]
        self.user_code = """
          void main() {
            ivec2 coords = getOutputCoords();
            float x = getX(coords.x, coords.y);
            setOutput(gain * x * x * getXAtOutCoords());
          }
        """


@pytest.fixture(params=["inline", "file", "tfjs"])
def cube(request, tmp_path):
    """gain * x ** 3, as a registered kernel with a gradient."""
    (tmp_path / "power.glsl").write_text("float cubed(float x) { return x * x * x; }")
    (tmp_path / "cube.glsl").write_text(
        '#include "power.glsl"\nfloat computeValue(int i) { return gain * cubed(readX(i)); }'
    )

    @dataclass(frozen=True)
    class FileCube(InlineCube):
        user_code, shader = None, tmp_path / "cube.glsl"

    @gb.register_kernel("Cube")
    def kernel(backend, x, *, gain):
        if request.param == "tfjs":
            return backend.run_webgl_program(TfjsCube(x.shape), [x], "float32", [[gain]])
        program = InlineCube if request.param == "inline" else FileCube
        return backend.run_webgl_program(program(x.shape, gain), [x])

    @gb.register_gradient("Cube", inputs_to_save=("x",))
    def gradient(dy, x, gain):
        return {"x": lambda: 3 * gain * x * x * dy}

    return lambda x, gain=2.0: gb.run_kernel("Cube", [x], {"gain": gain})


def test_under_grad_and_jit(cube, dispatch, rng):
    both = gb.value_and_grad(lambda x, gain: gb.sum(cube(x + 1, gain) - x))
    for function in (both, gb.jit(both)):
        for gain in (2.0, -0.5, 2.0):
            x = rng.random((3, 5), np.float32)
            value, gradient = function(x, gain)
            np.testing.assert_allclose(value.item(), np.sum(gain * (x + 1) ** 3 - x), rtol=1e-5)
            np.testing.assert_allclose(gradient.numpy(), 3 * gain * (x + 1) ** 2 - 1, rtol=1e-5)
    assert gb.check_gradient(cube, x) < 1e-3
    assert gb.check_gradient(gb.grad(lambda x: cube(x).sum()), x) < 1e-3


def with_gradient(rule):
    return gb.custom_grad(lambda x: (gb.sin(x), lambda dy: rule(x, dy)))


@pytest.mark.parametrize("reduce", [gb.identity, gb.sum])
@pytest.mark.parametrize(
    "rule",
    [
        lambda x, dy: 1.05 * gb.cos(x) * dy,
        lambda x, dy: -gb.cos(x) * dy,
        lambda x, dy: gb.cos(x),
        lambda x, dy: gb.cos(x).T * dy,
        lambda x, dy: 0 * dy,
        lambda x, dy: np.nan * dy,
        lambda x, dy: gb.cos(x) * dy * (np.arange(36).reshape(6, 6) != 35),
    ],
)
def test_check_gradient_catches_mistakes(rule, reduce, rng):
    with pytest.raises(gb.GradientError, match=r"argument 0 .*finite differences give"):
        gb.check_gradient(lambda x: reduce(with_gradient(rule)(x)), rng.random((6, 6)))


@pytest.mark.parametrize(
    ("function", "scale", "shape"),
    [
        (gb.sin, 100, (7,)),
        (gb.sqrt, 1e-6, (7,)),
        (gb.exp, 0, ()),
        (gb.exp, 1, (0,)),
        (gb.floor, 0.1, (5,)),
        (lambda x: gb.relu(x - 1), 1, (50,)),
        (lambda x: gb.sum(x * x), 1, (100, 100)),
        (lambda x: gb.softmax(x).sum(-1) + x[:, 0], 1, (3, 4)),
    ],
)
def test_check_gradient_accepts_right_gradients(function, scale, shape, rng):
    assert gb.check_gradient(function, np.asarray(scale * rng.uniform(0.5, 1.5, shape))) < 1e-2


def test_check_gradient_takes_nested_arguments(rng):
    def function(indices, params, axis):
        return {"y": gb.gather(params["a"], indices, axis), "z": wrong(params["b"])}

    wrong = with_gradient(lambda x, dy: dy)
    params = {"a": rng.random((3, 2)), "b": gb.tensor([1.0, 2.0])}
    with pytest.raises(gb.GradientError, match="item 1 of argument 1"):
        gb.check_gradient(function, np.array([1, 0]), params, 1)
    with pytest.raises(gb.ArgumentError, match="float32 tensor or array"):
        gb.check_gradient(gb.abs, np.array([1, 2]))


def test_shader_source_is_what_runs(dispatch):
    program, x = InlineCube((3,), 2.0), gb.ones(3)
    gb.backend().run_webgl_program(program, [x])
    source = gb.shader_source(program, [x])
    assert program.user_code in source
    assert source in gb.backend().device.programs._programs
    assert gb.shader_source(program, [x], target="es").startswith("#version 300 es")
    with pytest.raises(gb.ArgumentError, match="target"):
        gb.shader_source(program, [x], target="metal")


def test_shader_source_of_a_program_that_does_not_compile():
    program = TfjsCube((2, 2))
    program.user_code = "void main() { nonsense; }"
    assert "nonsense" in gb.shader_source(program, [np.ones((2, 2))], "float32", [1.0])
