"""Fourier transforms of any length, in O(n log n): mixed-radix Stockham, or else Bluestein."""

from __future__ import annotations

from dataclasses import dataclass

from ..common.dtypes import COMPLEX64, FLOAT32
from ..common.errors import ArgumentError, LimitError
from ..common.shapes import Shape, ceil_div
from ..engine import Backend, Tensor, forms, register_kernel
from ..glsl import Define, GPGPUProgram, Size, Uniform
from .complex import pairs_of
from .primitives.elementwise import TexelFunction, elementwise

_FORWARD, _INVERSE = -1, 1  # the sign of the exponent
# Even ones go first, since they let every later pass read whole texels. A pass's work and its
# rounding error grow with the radix, so larger primes are left to Bluestein's method.
_RADICES = (8, 4, 6, 2, 9, 3, 5, 7, 11, 13, 17, 19, 23)
_LONGEST_CHIRP = 2**26  # past it, chirp.glsl's squares are not exact
_MULTIPLY = TexelFunction("opComplexMultiply", "elementwise/complex.glsl", mixes_lanes=True)


@dataclass(frozen=True)
class _SpectralProgram(GPGPUProgram):
    variable_names = ("x",)
    output_shape: Shape
    direction: Size[int]
    scale: Uniform[float]


@dataclass(frozen=True)
class StockhamProgram(_SpectralProgram):
    shader = "spectral/stockham.glsl"
    exact = True  # rounding would build up over the stages
    radix: Size[int]
    span: Size[int]
    groups: Size[int]
    even_span: Define[bool]

    @property
    def loop_steps(self) -> int:
        return self.radix


@dataclass(frozen=True)
class ChirpProgram(_SpectralProgram):
    shader = "spectral/chirp.glsl"
    exact = True  # rounding would build up over the stages
    size: Size[int]
    old_width: Size[int]
    new_width: Size[int]
    is_filter: Size[bool] = False


@register_kernel("FFT", dtypes=(COMPLEX64,), form=forms.LastAxes())
def fft(backend: Backend, input: Tensor) -> Tensor:
    return _transform(backend, input, _FORWARD)


@register_kernel("IFFT", dtypes=(COMPLEX64,), form=forms.LastAxes())
def ifft(backend: Backend, input: Tensor) -> Tensor:
    return _transform(backend, input, _INVERSE)


def _transform(backend: Backend, x: Tensor, direction: int) -> Tensor:
    if not x.ndim:
        raise ArgumentError("input must have at least one axis")
    pairs = pairs_of(backend, x)
    if x.size:
        size = x.shape[-1]
        rows = pairs.read_as((x.size // size, size, 2), FLOAT32)
        method = _bluestein if _radices(size) is None else _stockham
        pairs = method(backend, rows, direction, 1 / size if direction == _INVERSE else 1)
    return pairs.read_as(x.shape, COMPLEX64)


def _radices(size: int) -> list[int] | None:
    factors = []
    for radix in _RADICES:
        while size % radix == 0:
            factors.append(radix)
            size //= radix
    return factors if size == 1 else None


def _stockham(backend: Backend, rows: Tensor, direction: int, scale: float = 1) -> Tensor:
    size, span = rows.shape[1], 1
    for radix in _radices(size) or ():
        groups = size // (span * radix)
        program = StockhamProgram(rows.shape, direction, scale, radix, span, groups, span % 2 == 0)
        rows = backend.run_webgl_program(program, [rows])
        span, scale = span * radix, 1
    return rows


def _bluestein(backend: Backend, rows: Tensor, direction: int, scale: float) -> Tensor:
    """Since 2jk = j^2 + k^2 - (k - j)^2, the transform is a convolution, which may be padded."""
    count, size, _ = rows.shape
    if size > _LONGEST_CHIRP:
        raise LimitError(
            f"a length with a prime factor above {_RADICES[-1]} may be at most "
            f"{_LONGEST_CHIRP:,}, got {size:,}"
        )
    width = min(odd << (ceil_div(2 * size - 1, odd) - 1).bit_length() for odd in (1, 3, 5))

    def spectrum(program: ChirpProgram, source: Tensor) -> Tensor:
        return _stockham(backend, backend.run_webgl_program(program, [source]), _FORWARD)

    signal = spectrum(ChirpProgram((count, width, 2), direction, 1, size, size, width), rows)
    # The filter reads nothing from its input; a constant one lets jit compute it only once.
    filter_program = ChirpProgram((1, width, 2), -direction, 1 / width, size, 0, width, True)
    response = spectrum(filter_program, backend.upload(0.0))
    convolved = _stockham(backend, elementwise(backend, _MULTIPLY, [signal, response]), _INVERSE)
    program = ChirpProgram(rows.shape, direction, scale, size, width, size)
    return backend.run_webgl_program(program, [convolved])
