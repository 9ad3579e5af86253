"""Running sums and products, in linear time: chunk totals, a scan of those, then each chunk."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..dtypes import INT32, bits_of, promote
from ..engine import Backend, Tensor, register_kernel
from ..glsl import Define, GPGPUProgram, Size, Uniform
from ..shapes import Shape, around_axis, as_axis, in_values
from .drivers.elementwise import cast
from .drivers.reduce import PRODUCT, SUM, Reducer

_CHUNK = 8  # a power of two


@dataclass(frozen=True)
class ScanProgram(GPGPUProgram):
    shader = "reduction/scan.glsl"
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
    backend: Backend, x: Tensor, reducer: Reducer, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    """Scan the middle axis of [outer, extent, inner]."""
    outer, extent, inner = x.shape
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
        carries = _scan(backend, carries, reducer)
    return backend.run_webgl_program(replace(program, carry_count=count), [x, carries])


def _register_scan(name: str, reducer: Reducer) -> None:
    @register_kernel(name)
    def kernel(
        backend: Backend,
        x: Tensor,
        *,
        axis: int = 0,
        exclusive: bool = False,
        reverse: bool = False,
    ) -> Tensor:
        x = cast(backend, x, promote(x.dtype, INT32))
        lines = x.view(around_axis(x.shape, as_axis(axis, x.ndim)))
        return _scan(backend, lines, reducer, bool(exclusive), bool(reverse)).view(x.shape)


_register_scan("Cumsum", SUM)
_register_scan("Cumprod", PRODUCT)
