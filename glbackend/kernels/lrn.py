"""Local response normalisation across the last axis, and its gradient."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..common.dtypes import FLOAT, FLOAT32
from ..common.errors import ArgumentError
from ..common.shapes import Shape, as_float, as_int, ceil_div, check_shape
from ..engine import Backend, Tensor, forms, register_kernel
from ..glsl import LOOP_BUDGET, Define, GPGPUProgram, Size, Uniform
from .primitives.elementwise import TexelFunction, elementwise, fill

# The one-pass gradient costs the square of the radius. Past this, separate window sums win.
_WIDEST_IN_ONE_PASS = 16


@dataclass(frozen=True)
class _DepthWindowProgram(GPGPUProgram):
    output_shape: Shape
    depth_radius: Define[int]
    bias: Uniform[float]
    alpha: Uniform[float]
    beta: Uniform[float]
    depth: Size[int] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "depth", self.output_shape[-1])

    @property
    def window_texels(self) -> int:
        return 2 * ceil_div(self.depth_radius, 4) + 1


@dataclass(frozen=True)
class LRNProgram(_DepthWindowProgram):
    """`LRNProgram(shape, depth_radius, bias, alpha, beta)`, run on [x]."""

    shader = "normalization/lrn.glsl"
    variable_names = ("x",)

    @property
    def loop_steps(self) -> int:
        return self.window_texels


@dataclass(frozen=True)
class LRNGradProgram(_DepthWindowProgram):
    """`LRNGradProgram(shape, depth_radius, bias, alpha, beta)`, run on [x, y, dy]."""

    shader = "normalization/lrn_grad.glsl"
    variable_names = ("x", "y", "dy")

    @property
    def loop_steps(self) -> int:
        return self.window_texels * (self.window_texels + 1)


@dataclass(frozen=True)
class WindowSumProgram(GPGPUProgram):
    shader = "normalization/window_sum.glsl"
    exact = True  # sums of squares
    variable_names = ("values", "partial")
    output_shape: Shape
    depth: Size[int]
    radius: Size[int]
    offsets: Size[tuple[int, int]]

    @property
    def loop_steps(self) -> int:
        return self.offsets[1] - self.offsets[0]


@register_kernel("LRN", dtypes=FLOAT, form=forms.LastAxes())
def lrn(
    backend: Backend, x: Tensor, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Tensor:
    radius, bias, alpha, beta = _check(x, depth_radius, bias, alpha, beta)
    if radius <= _WIDEST_IN_ONE_PASS:
        return backend.run_webgl_program(LRNProgram(x.shape, radius, bias, alpha, beta), [x])
    return _formula(backend, "opLrn", x, _wide_norm(backend, x, radius, bias, alpha), beta)


@register_kernel("LRNGrad", dtypes=FLOAT, form=forms.LastAxes())
def lrn_grad(
    backend: Backend,
    x: Tensor,
    y: Tensor,
    dy: Tensor,
    *,
    depth_radius: int,
    bias: float,
    alpha: float,
    beta: float,
) -> Tensor:
    radius, bias, alpha, beta = _check(x, depth_radius, bias, alpha, beta)
    check_shape(y.shape, "y", x.shape)
    check_shape(dy.shape, "dy", x.shape)
    if radius <= _WIDEST_IN_ONE_PASS and not backend.device_profile.costs.has_few_registers:
        program = LRNGradProgram(x.shape, radius, bias, alpha, beta)
        return backend.run_webgl_program(program, [x, y, dy], x.dtype)
    norm = _wide_norm(backend, x, radius, bias, alpha)
    shares = _window_sum(backend, _formula(backend, "opLrnShare", dy, y, norm), radius)
    return _formula(backend, "opLrnGrad", x, dy, norm, shares, alpha, beta)


@register_kernel("LRNWindowSum", dtypes=FLOAT, form=forms.LastAxes())
def lrn_window_sum(backend: Backend, x: Tensor, *, depth_radius: int) -> Tensor:
    """The sum over each channel's window, with which LRNGrad is written out to differentiate it."""
    return _window_sum(backend, x, _radius(x, depth_radius))


def _radius(x: Tensor, radius: int) -> int:
    if not x.ndim:
        raise ArgumentError("x needs a last axis to normalise across, got a scalar")
    return min(as_int(radius, "depth_radius", minimum=0), x.shape[-1])


def _check(
    x: Tensor, radius: int, bias: float, alpha: float, beta: float
) -> tuple[int, float, float, float]:
    radius = _radius(x, radius)
    return radius, as_float(bias, "bias"), as_float(alpha, "alpha"), as_float(beta, "beta")


def _formula(backend: Backend, name: str, *operands: Tensor | float) -> Tensor:
    return elementwise(backend, TexelFunction(name, "normalization/lrn_formulas.glsl"), operands)


def _wide_norm(backend: Backend, x: Tensor, radius: int, bias: float, alpha: float) -> Tensor:
    squares = elementwise(backend, TexelFunction("opSquare", "elementwise/arithmetic.glsl"), [x])
    return _formula(backend, "opLrnNorm", _window_sum(backend, squares, radius), bias, alpha)


def _window_sum(backend: Backend, values: Tensor, radius: int) -> Tensor:
    reach, stretch = ceil_div(radius, 4), LOOP_BUDGET // 8
    total = fill(backend, values.shape, 0, FLOAT32)
    for first in range(-reach, reach + 1, stretch):
        offsets = (first, min(first + stretch, reach + 1))
        program = WindowSumProgram(values.shape, values.shape[-1], radius, offsets)
        total = backend.run_webgl_program(program, [values, total])
    return total
