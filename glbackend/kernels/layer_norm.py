"""Layer and RMS normalisation: one pass for each row's moments, and one to apply them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..common.dtypes import FLOAT
from ..common.errors import ArgumentError
from ..common.shapes import Shape, as_float, ceil_div, check_shape, in_values
from ..engine import Backend, Tensor, forms, register_kernel, run_kernel
from ..glsl import Define, GPGPUProgram, Size, Uniform

# One invocation reads a chunk of a row twice, and this size keeps that within the loop budget.
# The moments of a longer row's chunks are merged by further passes, so many at a time.
_CHUNK_ELEMENTS = 32_000
_MERGED_CHUNKS = 1024


@dataclass(frozen=True)
class RowMomentsProgram(GPGPUProgram):
    shader = "normalization/row_moments.glsl"
    exact = True  # statistics
    variable_names = ("x",)
    output_shape: Shape
    merge: Define[bool]
    centered: Define[bool]
    extent: Size[int]
    chunks: Size[int]
    chunk_size: Size[int]

    @property
    def loop_steps(self) -> int:
        length = min(self.extent, self.chunk_size)
        return 2 * (length if self.merge else length // 4 + 2)


@dataclass(frozen=True)
class LayerNormProgram(GPGPUProgram):
    shader = "normalization/layer_norm.glsl"
    output_shape: Shape
    extent: Size[int]
    vectorized: bool
    has_scale: Define[bool]
    has_offset: Define[bool]
    epsilon: Uniform[float]

    @property
    def variable_names(self) -> tuple[str, ...]:
        return ("x", "moments", *["scale"] * self.has_scale, *["offset"] * self.has_offset)


def _scaled_afterwards(
    x: Tensor, scale: Tensor | None = None, offset: Tensor | None = None, **attrs: Any
) -> Any:
    y = run_kernel("LayerNorm", [x], attrs)
    y = y if scale is None else y * scale
    return y if offset is None else y + offset


def _plain(x: Tensor, epsilon: float, centered: bool, scale: Any = 1.0, offset: Any = 0.0) -> Any:
    x = x - x.mean(-1, True) if centered else x
    return x * run_kernel("Rsqrt", [(x * x).mean(-1, True) + epsilon]) * scale + offset


_FORM = forms.LastAxes(
    shared=("scale", "offset"),
    otherwise=forms.Composite(_scaled_afterwards),
    expansion=forms.Composite(_plain),
)


@register_kernel("LayerNorm", dtypes=FLOAT, form=_FORM)
def layer_norm(
    backend: Backend,
    x: Tensor,
    scale: Tensor | None = None,
    offset: Tensor | None = None,
    *,
    epsilon: float = 1e-5,
    centered: bool = True,
) -> Tensor:
    """`scale` and `offset` are vectors. Without `centered`, this is RMS normalisation."""
    if not x.ndim:
        raise ArgumentError("x must have at least one axis")
    epsilon = as_float(epsilon, "epsilon")
    given = {"scale": scale, "offset": offset}
    parameters = {name: value for name, value in given.items() if value is not None}
    for name, value in parameters.items():
        check_shape(value.shape, name, x.shape[-1:])
    if not x.size:
        return x
    program = LayerNormProgram(
        x.shape,
        *in_values(x.shape[-1]),
        has_scale=scale is not None,
        has_offset=offset is not None,
        epsilon=epsilon,
    )
    moments = _row_moments(backend, x, bool(centered))
    return backend.run_webgl_program(program, [x, moments, *parameters.values()])


def _row_moments(backend: Backend, x: Tensor, centered: bool) -> Tensor:
    extent, merge = x.shape[-1], False
    rows = x.size // extent
    while not merge or extent > 1:
        chunk_size = _MERGED_CHUNKS if merge else _CHUNK_ELEMENTS
        chunks = ceil_div(extent, chunk_size)
        program = RowMomentsProgram(
            (rows, chunks, 4),
            merge=merge,
            centered=centered,
            extent=extent,
            chunks=chunks,
            chunk_size=chunk_size,
        )
        x, extent, merge = backend.run_webgl_program(program, [x]), chunks, True
    return x
