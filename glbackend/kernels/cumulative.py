"""Running sums and products, in linear time: chunk totals, a scan of those, then each chunk."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from ..common.dtypes import INT32, bits_of, promote
from ..common.shapes import Shape, around_axis, as_axis, in_values
from ..engine import Backend, Tensor, forms, register_kernel
from ..glsl import Define, GPGPUProgram, Size, Uniform
from .primitives.elementwise import cast
from .primitives.reduce import SUM, Reducer
from .reduction import multiply_in_parts

_CHUNK = 8  # a power of two


@dataclass(frozen=True)
class ScanProgram(GPGPUProgram):
    shader = "reduction/scan.glsl"
    exact = True  # running totals
    variable_names = ("x", "carries")
    loop_steps = _CHUNK
    output_shape: Shape
    combine: Define[str]
    identity_bits: Uniform[int]
    exclusive: Size[bool]
    reverse: Size[bool]
    extent: Size[int]
    count: Size[int]
    inner: Size[int]
    vectorized: bool
    spacing: Size[int] = 1
    carry_count: Size[int] = 0
    chunk_size: Define[int] = _CHUNK


def _scan(
    backend: Backend, x: Tensor, reducer: Reducer, axis: int, exclusive: bool, reverse: bool
) -> Tensor:
    outer, extent, inner = around_axis(x.shape, axis)
    identity = bits_of(reducer.identity(x.dtype), x.dtype)
    program = ScanProgram(
        x.shape, reducer.function, identity, exclusive, reverse, extent, extent, *in_values(inner)
    )
    if extent <= _CHUNK:
        return backend.run_webgl_program(program, [x, x])
    count = (extent - 1) // _CHUNK  # nothing follows the last chunk
    totals = replace(
        program, output_shape=(outer, count, inner), count=count, spacing=_CHUNK, exclusive=False
    )
    carries = backend.run_webgl_program(totals, [x, x])
    if count > 1:
        carries = _scan(backend, carries, reducer, axis=1, exclusive=False, reverse=False)
    return backend.run_webgl_program(replace(program, carry_count=count), [x, carries])


@register_kernel("Cumsum", form=forms.AlongAxes("axis"))
def cumsum(
    backend: Backend, x: Tensor, *, axis: int = 0, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    x = cast(backend, x, promote(x.dtype, INT32))
    return _scan(backend, x, SUM, as_axis(axis, x.ndim), exclusive, reverse)


@register_kernel("Cumprod", form=forms.AlongAxes("axis"))
def cumprod(
    backend: Backend, x: Tensor, *, axis: int = 0, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    scan = partial(_scan, backend, axis=as_axis(axis, x.ndim), exclusive=exclusive, reverse=reverse)
    return multiply_in_parts(backend, x, scan)
