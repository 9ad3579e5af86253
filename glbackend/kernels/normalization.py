"""Softmax and batch normalisation."""

from __future__ import annotations

from dataclasses import dataclass

from ..common.dtypes import FLOAT
from ..common.errors import ArgumentError
from ..common.shapes import Shape, around_axis, as_axis, as_float, broadcasts_to, ceil_div
from ..engine import Backend, Tensor, forms, register_kernel, run_kernel
from ..glsl import Define, GPGPUProgram, Size
from .primitives.elementwise import ElementwiseProgram, TexelFunction, elementwise
from .primitives.reduce import MAX, SUM, reduce
from .reduction import DIVIDE

_EXP_OF_DIFFERENCE = TexelFunction("opExpOfDifference", "normalization/formulas.glsl")
_FACTOR = TexelFunction("opBatchNormFactor", "normalization/formulas.glsl")
_NORMALIZE = TexelFunction("opBatchNorm", "normalization/formulas.glsl")
_CHUNK = 128


class BatchNormProgram(ElementwiseProgram):
    """(x - mean) * factor + offset."""


@dataclass(frozen=True)
class SoftmaxSummaryProgram(GPGPUProgram):
    shader = "normalization/softmax_summary.glsl"
    exact = True  # statistics
    variable_names = logits = ("x",)
    loop_steps = _CHUNK
    output_shape: Shape
    merge: Define[bool]
    extent: Size[int]
    chunks: Size[int]
    chunk_size: Size[int] = _CHUNK


@dataclass(frozen=True)
class SoftmaxRowsProgram(GPGPUProgram):
    shader = "normalization/softmax_rows.glsl"
    variable_names = ("x", "summaries")
    output_shape: Shape
    extent: Size[int]


def _plain_softmax(logits: Tensor, dim: int) -> Tensor:
    powers: Tensor = run_kernel("Exp", [logits - logits.max(dim, True)])
    return powers / powers.sum(dim, True)


@register_kernel(
    "Softmax", dtypes=FLOAT, form=forms.AlongAxes("dim", expansion=forms.Composite(_plain_softmax))
)
def softmax(backend: Backend, logits: Tensor, *, dim: int = -1) -> Tensor:
    axis = as_axis(dim, logits.ndim, "dim")
    rows, extent, inner = around_axis(logits.shape, axis)
    if inner != 1 or extent < 4:
        peaks = reduce(backend, logits, MAX, [axis], keep_dims=True)
        powers = elementwise(backend, _EXP_OF_DIFFERENCE, [logits, peaks])
        totals = reduce(backend, powers, SUM, [axis], keep_dims=True)
        return elementwise(backend, DIVIDE, [powers, totals])

    summaries, count = logits, extent
    while count > 1:
        merge, chunks = summaries is not logits, ceil_div(count, _CHUNK)
        summarize = SoftmaxSummaryProgram((rows, chunks, 4), merge, count, chunks)
        summaries, count = backend.run_webgl_program(summarize, [summaries]), chunks
    program = SoftmaxRowsProgram(logits.shape, extent)
    return backend.run_webgl_program(program, [logits, summaries])


def _plain_batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    variance_epsilon: float,
    offset: Tensor | float = 0.0,
    scale: Tensor | float = 1.0,
) -> Tensor:
    factor: Tensor = run_kernel("Rsqrt", [variance + variance_epsilon]) * scale
    return (x - mean) * factor + offset


_BATCH_NORM_FORM = forms.Elementwise(whole=("x",), expansion=forms.Composite(_plain_batch_norm))


@register_kernel("FusedBatchNorm", dtypes=FLOAT, form=_BATCH_NORM_FORM)
def fused_batch_norm(
    backend: Backend,
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    offset: Tensor | None = None,
    scale: Tensor | None = None,
    *,
    variance_epsilon: float = 0.001,
) -> Tensor:
    parameters = {"mean": mean, "variance": variance, "offset": offset, "scale": scale}
    for name, value in parameters.items():
        if value is not None and not broadcasts_to(value.shape, x.shape):
            raise ArgumentError(f"{name} of shape {value.shape} does not broadcast to {x.shape}")
    epsilon = as_float(variance_epsilon, "variance_epsilon")
    factor = elementwise(backend, _FACTOR, [variance, epsilon, 1.0 if scale is None else scale])
    operands: list[Tensor | float] = [x, mean, factor, 0.0 if offset is None else offset]
    return elementwise(backend, _NORMALIZE, operands, program=BatchNormProgram)
